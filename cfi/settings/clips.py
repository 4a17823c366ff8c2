"""Which videos are read, how clips are cut from them, and how those are stored."""

from typing import Annotated, Literal

from pydantic import Field

from cfi.base.errors import CfiError, unknown
from cfi.settings.section import Count, Fraction, Natural, Positive, Several, section


@section
class DataSettings:
    split: Literal["train", "val", "test", "all"] | None = None
    fraction: Fraction = 1.0
    validation: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    sources: Several[str] = ()
    exclude: Several[str] = ()
    vaes: Several[str] = ()

    def chosen_sources(self, present: set[str]) -> set[str]:
        """A misspelt name is refused: it would leave a held-out generator in training."""
        for name in self.sources + self.exclude:
            if name not in present:
                raise unknown("source", name, sorted(present))
        if not (chosen := set(self.sources or present) - set(self.exclude)):
            raise CfiError("data.sources and data.exclude leave no videos. Keep a source.")
        return chosen


@section
class ClipSettings:
    frames: Count | None = None
    size: Count | None = None
    seconds: Positive | None = 2.0
    fit: Literal["crop", "squash", "square"] = "crop"


@section
class ShardSettings:
    videos_per_shard: Count = 64
    windows: Count = 1
    counterfactuals: Natural = 1
    reconstructions: bool = False
    native: bool = True
