"""How counterfactuals are made."""

from typing import Annotated

from pydantic import Field

from cfi.settings.section import Count, Positive, Range, Several, Share, section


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
