"""A picture of real clips, their counterfactuals and the difference."""

from itertools import islice
from pathlib import Path

import torch
from einops import rearrange
from PIL import Image, ImageDraw, ImageFont

from cfi.base.errors import CfiError
from cfi.base.files import atomic
from cfi.shards.store import Sample, ShardSet

_ROWS = 4
_GAIN = 8
_SIDE = 256
_LINE = 22


def draw_sheet(shards: ShardSet, out: Path) -> None:
    if out.suffix.lower() != ".png":
        raise CfiError(f"Cannot draw to {out}. Give a name that ends in .png.")
    found = (
        (sample, name)
        for sample in shards
        for name, view in sample.record.views.items()
        if view.role == "counterfactual"
    )
    if not (pairs := list(islice(found, _ROWS))):
        raise CfiError(f"{shards.folder} holds no counterfactuals. Generate it from real videos.")

    sheet = Image.new("RGB", (3 * _SIDE, _LINE + len(pairs) * (_SIDE + _LINE)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for column, title in enumerate(("real", "counterfactual", f"difference x {_GAIN}")):
        pen.text((column * _SIDE + 4, 3), title, fill="black", font=font)
    for row, (sample, name) in enumerate(pairs):
        top, view = _LINE + row * (_SIDE + _LINE), sample.record.views[name]
        sheet.paste(_side_by_side(sample, name), (0, top))
        made = f"{view.vae}, high fraction {view.high_fraction:.2f}, blend {view.blend:.2f}"
        pen.text((4, top + _SIDE + 2), f"{made}: {sample.record.file}", fill="black", font=font)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out) as file:
        sheet.save(file, "PNG")


def _side_by_side(sample: Sample, name: str) -> Image.Image:
    """The middle frame. Grey means no difference."""
    real, made = (clip[len(clip) // 2] for clip in (sample.pixels(), sample.pixels(name)))
    difference = (128 + _GAIN * (made.int() - real.int())).clamp(0, 255).to(torch.uint8)
    row = rearrange([real, made, difference], "n c h w -> h (n w) c").numpy()
    return Image.fromarray(row).resize((3 * _SIDE, _SIDE), Image.Resampling.NEAREST)
