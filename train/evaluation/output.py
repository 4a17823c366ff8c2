"""The folder that an evaluation writes to."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.files import claim_folder, read_json, write_json

METRICS = "metrics.json"
# Lists the files of the last evaluation, so that overwriting removes those and no others.
_FILES = ".files.json"


@contextmanager
def claim_output(out: Path, *, overwrite: bool) -> Iterator[None]:
    with claim_folder(out, marker=".cfi-report"):
        if (out / METRICS).exists() and not overwrite:
            raise CfiError(f"{out} holds an evaluation. Give another --out, or add --overwrite.")
        yield


def make_room(out: Path, names: Iterable[str]) -> None:
    """Remove the last evaluation's files, and note that `names` are about to be written."""
    if (out / _FILES).exists():
        earlier = read_json(out / _FILES, list[str])
        (out / METRICS).unlink(missing_ok=True)
        for path in [*out.glob("*"), *out.glob("plots/*")]:
            if path.relative_to(out).as_posix() in earlier:
                path.unlink()
    list_files(out, names)
    (out / "plots").mkdir(exist_ok=True)


def list_files(out: Path, names: Iterable[str]) -> None:
    write_json(out / _FILES, sorted(names))


class Stopwatch:
    """Seconds by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        """The time since the last lap was spent on `stage`."""
        before, self._last = self._last, time.perf_counter()
        self.seconds[stage] += self._last - before
