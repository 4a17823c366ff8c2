"""What a job has scored so far, kept so that it can go on after it was stopped."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cfi.base.files import plain
from cfi.base.seeds import digest
from cfi.base.team import ALONE, Team
from cfi.shards.datasets import Entry

if TYPE_CHECKING:
    from cfi.train.runs import Scorer

_NAME = ".journal*.jsonl"


class Journal:
    """One line of JSON for each video. A result is found again only for the same detectors, the
    same unchanged file and the same `context`, so nothing stale is ever used.

    Each process of a team writes a file of its own, and the leader reads them all.
    """

    def __init__(self, folder: Path, context: object, team: Team = ALONE) -> None:
        self._path = folder / _NAME.replace("*", f"-{team.rank}" if team.rank else "")
        self._context = plain(context)
        self._kept = team.once(self._read)
        folder.mkdir(parents=True, exist_ok=True)  # on a machine that does not share it

    def _read(self) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for path in self._path.parent.glob(_NAME):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # cut short by the stop
                    kept.update(json.loads(line))
        return kept

    def get(self, step: str, scorers: Sequence["Scorer"], entry: Entry) -> Any:
        return self._kept.get(self._key(step, scorers, entry)) if self._kept else None

    def put(self, step: str, scorers: Sequence["Scorer"], entry: Entry, result: object) -> None:
        line = json.dumps({self._key(step, scorers, entry): result}, default=np.ndarray.tolist)
        with self._path.open("a") as file:
            file.write(f"\n{line}")

    def discard(self) -> None:
        for path in self._path.parent.glob(_NAME):
            path.unlink(missing_ok=True)

    def _key(self, step: str, scorers: Sequence["Scorer"], entry: Entry) -> str:
        version = None
        with suppress(OSError):  # reading it will say what is wrong
            status = entry.path.stat()
            version = status.st_size, status.st_mtime_ns
        identities = [scorer.identity for scorer in scorers]
        return digest(step, self._context, identities, entry.name, version)
