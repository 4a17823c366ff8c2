"""How counterfactuals are made."""

from typing import Annotated, Literal

from pydantic import Field

from cfi.settings.section import Count, Fraction, Positive, Range, Several, Share, section


@section
class VaeSettings:
    pool: Annotated[Several[str], Field(min_length=1)] = (
        "wan2.1",
        "cogvideox",
        "hunyuanvideo",
        "ltx-video",
        "sd-vae-ft-mse",
    )
    weights: Several[Positive] = ()
    memory_gb: Positive = 4.0
    batch_size: Count = 4

    def __post_init__(self) -> None:
        if self.weights and len(self.weights) != len(self.pool):
            raise ValueError(f"give vae.weights one number for each of the {len(self.pool)} VAEs")


@section
class FusionSettings:
    high_fraction: Range[Share] = (0.0, 0.5)
    blend: Range[Share] = (0.0, 0.5)


@section
class FaithfulSettings:
    enabled: bool = True
    sizes: Annotated[Several[Count], Field(min_length=1)] = (256, 360, 480)
    fps: Annotated[float, Field(ge=1, le=120)] = 16.0
    scale: Range[Fraction] = (0.5, 1.0)
    repeats: Share = 0.2
    codecs: Annotated[Several[Literal["h264", "h265"]], Field(min_length=1)] = ("h264", "h265")
    crf: Range[Annotated[int, Field(ge=0, le=51)]] = (18, 28)
