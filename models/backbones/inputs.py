"""What a backbone can be fed: how many frames, of which size, normalised how."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

from cfi.base.errors import CfiError


@dataclass(frozen=True)
class Rule:
    """The values that a frame count or a size may take."""

    default: int
    multiple_of: int | None = None  # None allows the default alone

    def __post_init__(self) -> None:
        operator.index(self.default)  # it comes from a config, where it may be a pair or null

    def allows(self, value: int) -> bool:
        if self.multiple_of is None:
            return value == self.default
        return value > 0 and value % self.multiple_of == 0

    def choose(self, value: int | None, *, backbone: str, setting: str) -> int:
        if value is None:
            return self.default
        if not self.allows(value):
            allowed = f"a positive multiple of {self.multiple_of}, such as {self.default}"
            raise CfiError(
                f"The backbone {backbone} cannot take {setting}={value}. "
                f"Use {allowed if self.multiple_of else self.default}, or leave it unset."
            )
        return value


class Rules(NamedTuple):
    frames: Rule
    size: Rule


class Normalisation(NamedTuple):
    """Per channel, for pixels in [0, 1]."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


ANY_FRAMES = Rule(8, multiple_of=1)

IMAGENET = Normalisation((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
OPENAI = Normalisation((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
CENTRED = Normalisation((0.5,) * 3, (0.5,) * 3)
