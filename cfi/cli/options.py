"""The options that the commands share, and the settings that follow their paths."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from cfi.base.errors import CfiError

THEN = " Then any settings, as name=value."

Out = Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where to write.")]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="default (one GPU), small (a CPU), g2vd or vpvp.")
]
Config = Annotated[Path | None, Option(metavar="FILE", help="Your own settings, as YAML.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of all that is random.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results in --out.")]
FalseAlarmRate = Annotated[
    float | None,
    Option(metavar="RATE", help="The share of real videos that may be flagged, such as 0.01."),
]


def split_arguments(
    arguments: list[str] | None, *, needs: str | None
) -> tuple[list[str], list[str]]:
    """Paths and overrides. A file called `a=b.mp4` is still a path."""
    paths: list[str] = []
    overrides: list[str] = []
    for argument in arguments or ():
        is_override = re.match(r"[+~]*[\w.]+=", argument) and not os.path.lexists(argument)
        (overrides if is_override else paths).append(argument)
    if needs and not paths:
        raise CfiError(f"Only settings were given. Put {needs} before them.")
    return paths, overrides
