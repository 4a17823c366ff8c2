"""One video's score along time, and where V-PVP's gate looks in its most suspect window."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, atomic

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure
    from torch import Tensor

    from cfi.shards.video import Window
    from cfi.train.runs import Prediction, Scorer

_FORMATS = ("png", "pdf", "svg")
_MOST_STEPS = 8


def draw_timeline(scorer: "Scorer", path: StrPath, prediction: "Prediction", out: StrPath) -> None:
    """Write the picture for `scorer.predict(path)` to `out`, a .png, .pdf or .svg file."""
    from matplotlib.figure import Figure

    from cfi.shards.video import read_window
    from cfi.train.report.style import label, plot_style, render

    out = Path(out)
    if (kind := out.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise CfiError(f"Cannot draw to {out}. Give a name that ends in .png, .pdf or .svg.")
    highest = max(prediction.windows, key=lambda span: span.score)
    window = read_window(path, scorer.sampling, highest.start)
    gate = scorer.score(window.pixels, details=True).gate

    with plot_style():
        figure = Figure(figsize=(9, 2.8 if gate is None else 5.8), layout="constrained")
        parts = figure.subfigures(1 if gate is None else 2, 1, squeeze=False)[:, 0]
        axes = parts[0].add_subplot()
        _draw_scores(axes, prediction)
        title = f"{label(Path(path).name, 60)}: {prediction.verdict}, score {prediction.score:.2f}"
        axes.set_title(title, loc="left")
        if gate is not None:
            _draw_gate(parts[1], window, gate)
        content = render(figure, kind)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out) as file:
        file.write(content)


def _draw_scores(axes: "Axes", prediction: "Prediction") -> None:
    from cfi.train.report.style import GENERATED, REAL

    spans = prediction.windows
    starts, ends, scores = np.array([(span.start, span.end, span.score) for span in spans]).T
    axes.hlines(scores, starts, ends, color=REAL, linewidth=2.5, label="score of a window")
    if flagged := [(s.start, s.end - s.start) for s in spans if s.score > prediction.threshold]:
        shade: dict = {"facecolor": GENERATED, "alpha": 0.2, "zorder": 0}
        axes.broken_barh(flagged, (0, 1), label="looks generated", **shade)
    axes.axhline(
        prediction.threshold, color="black", linestyle="--", linewidth=1, label="threshold"
    )
    axes.set(xlabel="Seconds", ylabel="Score", xlim=(0, ends.max()), ylim=(-0.03, 1.03))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def gate_maps(gate: "Tensor", height: int, width: int) -> np.ndarray:
    """(steps, P) weights that sum to 1, as (steps, rows, columns) in which 1 is an even share."""
    patches = gate.shape[1]
    ideal = math.sqrt(patches * height / width)
    rows = min((n for n in range(1, patches + 1) if patches % n == 0), key=lambda n: abs(n - ideal))
    return gate.float().cpu().numpy().reshape(len(gate), rows, -1) * patches


def _draw_gate(part: "SubFigure", window: "Window", gate: "Tensor") -> None:
    frames = window.pixels.permute(0, 2, 3, 1).numpy()
    height, width = frames.shape[1:3]
    maps = gate_maps(gate, height, width)
    steps = np.linspace(0, len(maps) - 1, min(len(maps), _MOST_STEPS)).round().astype(int)
    grid = part.subplots(2, len(steps), squeeze=False)
    extent = (0, width, height, 0)
    for (above, below), step in zip(grid.T, steps, strict=True):
        frame = step * len(frames) // (len(maps) + 1)  # a video backbone joins frames in pairs
        above.imshow(frames[frame], extent=extent)
        above.set_title(f"{window.times[frame]:.2f} s", fontsize=8)
        # Faint, or a dark part of the frame would read as a low weight.
        below.imshow(frames[frame].mean(axis=2), cmap="gray", vmin=-128, vmax=383, extent=extent)
        # The scale starts at 0 and spans at least twice the even share, so an even gate looks even.
        top = max(2.0, float(maps.max()))
        heat = below.imshow(maps[step], cmap="magma", vmin=0, vmax=top, alpha=0.7, extent=extent)
        above.set_axis_off()
        below.set_axis_off()
    part.colorbar(heat, ax=grid, label="Gate weight (1 = even)", fraction=0.03, pad=0.02)
    part.suptitle(
        "The highest-scoring window. The gate shows what the readout weighs, not what is fake.",
        fontsize=9,
    )
