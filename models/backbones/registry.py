"""One row per backbone. Loading, `cfi list`, the docs and the tests all read this table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BackboneSpec:
    family: str  # the model type of transformers, or the name of a network written here
    repo: str  # the hub id; empty for a network with no pretrained weights
    licence: str  # of the weights
    checked: str
    frames: int = 8
    size: int = 224

    @property
    def weights(self) -> str:
        return self.repo or "none; trains from scratch"


_REAL = "real weights, against transformers"
_RANDOM = "random weights, against transformers"
_G2VD = "random weights, against G2VD's code"
_AUTHORS = "random weights, against its authors' code"

_APACHE = "Apache-2.0"
_NON_COMMERCIAL = "CC BY-NC 4.0"
_CLIP = "openai/clip-vit-base-patch16"
_XCLIP = "microsoft/xclip-base-patch16"


def _dinov3(letter: str) -> BackboneSpec:
    repo = f"facebook/dinov3-vit{letter}16-pretrain-lvd1689m"
    return BackboneSpec("dinov3_vit", repo, "DINOv3 License, gated", _RANDOM)


BACKBONES = {
    "dinov2-small": BackboneSpec("dinov2", "facebook/dinov2-small", _APACHE, _REAL),
    "dinov2-base": BackboneSpec("dinov2", "facebook/dinov2-base", _APACHE, _RANDOM),
    "dinov2-large": BackboneSpec("dinov2", "facebook/dinov2-large", _APACHE, _RANDOM),
    "dinov3-small": _dinov3("s"),
    "dinov3-base": _dinov3("b"),
    "dinov3-large": _dinov3("l"),
    "vit": BackboneSpec("vit", "google/vit-base-patch16-224", _APACHE, _REAL),
    "clip": BackboneSpec("clip", _CLIP, "MIT", _RANDOM),
    "xclip": BackboneSpec("xclip", _XCLIP, "MIT", _RANDOM),
    "demamba-clip": BackboneSpec("demamba-clip", _CLIP, "MIT", _G2VD),
    "demamba-xclip": BackboneSpec("demamba-xclip", _XCLIP, "MIT", _G2VD),
    "videomae": BackboneSpec(
        "videomae", "MCG-NJU/videomae-base-finetuned-kinetics", _NON_COMMERCIAL, _RANDOM, frames=16
    ),
    "timesformer": BackboneSpec(
        "timesformer", "facebook/timesformer-base-finetuned-k400", _NON_COMMERCIAL, _RANDOM
    ),
    "vivit": BackboneSpec("vivit", "google/vivit-b-16x2-kinetics400", "MIT", _RANDOM, frames=32),
    "uniformerv2": BackboneSpec("uniformerv2", "Andy1621/uniformerv2", _APACHE, _AUTHORS),
    "qwen3-vl": BackboneSpec("qwen3_vl", "Qwen/Qwen3-VL-8B-Instruct", _APACHE, _RANDOM, frames=16),
    "vjepa2": BackboneSpec(
        "vjepa2", "facebook/vjepa2-vitl-fpc64-256", "MIT", _RANDOM, frames=16, size=256
    ),
    "npr": BackboneSpec("npr", "", "no weights", _G2VD),
}
