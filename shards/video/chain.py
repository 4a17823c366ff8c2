"""The codec chain: what lies between a generator or a camera, and the file that is posted."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from cfi.shards.video.encoding import Codec
from cfi.shards.video.footage import Footage, reencode, rescale, retime


@dataclass(frozen=True, kw_only=True)
class Chain:
    """One draw. Applied to both members of a pair, it leaves them differing only as before."""

    scale: float
    repeats: int  # each kept frame is shown so many times
    codec: Codec
    crf: int

    @classmethod
    def draw(
        cls,
        seed: int,
        *,
        scale: tuple[float, float],
        repeats: float,
        codecs: Sequence[Codec],
        crf: tuple[int, int],
    ) -> "Chain":
        """`scale` and `crf` are ranges, and `repeats` is the chance that frames are repeated."""
        rng = random.Random(seed)
        return cls(
            scale=round(rng.uniform(*scale), 2),
            repeats=2 if rng.random() < repeats else 1,
            codec=rng.choice(codecs),
            crf=rng.randint(*crf),
        )

    @property
    def steps(self) -> tuple[str, ...]:
        return f"scale={self.scale:g}", f"repeats={self.repeats}", f"{self.codec}={self.crf}"

    def __call__(self, footage: Footage) -> Footage:
        if self.repeats > 1:
            footage = retime(retime(footage, footage.info.fps / self.repeats), footage.info.fps)
        return reencode(rescale(footage, self.scale), codec=self.codec, crf=self.crf)
