"""From a registry name, a hub id or a folder to a backbone."""

from cfi.base.errors import CfiError, unknown
from cfi.models.backbones.base import Backbone
from cfi.models.backbones.hub.clip import Clip, XClip
from cfi.models.backbones.hub.image import Dinov2, Dinov3, Vit
from cfi.models.backbones.hub.qwen import Qwen3Vl
from cfi.models.backbones.hub.video import TimeSformer, VideoMae, Vivit, VJepa2
from cfi.models.backbones.rebuilt.demamba import DeMambaClip, DeMambaXClip
from cfi.models.backbones.rebuilt.npr import Npr
from cfi.models.backbones.rebuilt.uniformer import UniFormerV2
from cfi.models.backbones.registry import BACKBONES
from cfi.models.backbones.source import Config, Source
from cfi.models.weights import local_folder

# A stranger's run.json chooses these, and attention's cost grows with their square.
MAX_SIZE = 1024
MAX_CLIP_PIXELS = 2**25

MODEL_TYPES: dict[str, type[Backbone]] = {
    "clip": Clip,
    "dinov2": Dinov2,
    "dinov2_with_registers": Dinov2,
    "dinov3_vit": Dinov3,
    "qwen3_vl": Qwen3Vl,
    "timesformer": TimeSformer,
    "videomae": VideoMae,
    "vit": Vit,
    "vivit": Vivit,
    "vjepa2": VJepa2,
    "xclip": XClip,
}
_FAMILIES = MODEL_TYPES | {
    "demamba-clip": DeMambaClip,
    "demamba-xclip": DeMambaXClip,
    "npr": Npr,
    "uniformerv2": UniFormerV2,
}


def backbone_input(
    name: str, *, frames: int | None = None, size: int | None = None
) -> tuple[int, int]:
    """The frames and size that `name` will be fed; None asks for the model's own.

    It downloads no weights, and for a registry name nothing at all.
    """
    family, source = _find(name, None)
    readable = name not in BACKBONES or _is_local(source.repo)
    return _choose(name, family, family.read_config(source) if readable else {}, frames, size)


def load_backbone(
    name: str, *, revision: str | None = None, frames: int | None = None, size: int | None = None
) -> Backbone:
    """The backbone in float32 and eval mode, with its pretrained weights frozen."""
    family, source = _find(name, revision)
    config = family.read_config(source)
    return family(source, config, *_choose(name, family, config, frames, size)).eval()


def _find(name: str, revision: str | None) -> tuple[type[Backbone], Source]:
    if spec := BACKBONES.get(name):
        return _FAMILIES[spec.family], Source(spec.repo, revision if spec.repo else None)
    if "/" not in name and not _is_local(name):
        raise unknown("backbone", name, BACKBONES, advice="A hub id or a folder also works.")
    source = Source(name, revision)
    if (kind := str(source.config.get("model_type"))) not in MODEL_TYPES:
        raise CfiError(
            f"{name} is a model of type {kind!r}, which cannot be a backbone. "
            f"Use one of these types: {', '.join(MODEL_TYPES)}."
        )
    return MODEL_TYPES[kind], source


def _is_local(repo: str) -> bool:
    return bool(repo) and local_folder(repo) is not None


def _choose(
    name: str, family: type[Backbone], config: Config, frames: int | None, size: int | None
) -> tuple[int, int]:
    try:
        rules = family.rules(config)
    except (TypeError, AttributeError, ZeroDivisionError) as error:
        raise CfiError(
            f"The config of {name} does not give its frames, image size and patch size as single "
            "whole numbers. Correct its config.json."
        ) from error
    frames = rules.frames.choose(frames, backbone=name, setting="frames")
    size = rules.size.choose(size, backbone=name, setting="size")
    if size > MAX_SIZE or frames * size**2 > MAX_CLIP_PIXELS:
        raise CfiError(
            f"{frames} frames of size {size} pass a backbone's limits: size {MAX_SIZE}, and "
            f"{MAX_CLIP_PIXELS:,} pixels a clip. Use fewer or smaller frames."
        )
    return frames, size
