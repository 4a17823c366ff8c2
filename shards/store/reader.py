"""Reading a shard set."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from cfi.base.errors import CfiError
from cfi.base.files import StrPath
from cfi.base.places import as_place, read_range
from cfi.shards.store.manifest import MANIFEST, Shard
from cfi.shards.store.members import Tally, read_members
from cfi.shards.store.receipts import read_progress
from cfi.shards.store.sample import Record, Sample
from cfi.shards.store.strips import decode_strip


class Span(NamedTuple):
    """Where in its shard a view lies."""

    start: int
    size: int


def is_shard_set(path: Path) -> bool:
    """A folder of videos may have a manifest.json of its own, so that alone does not decide."""
    started = (path / MANIFEST).is_file() and (path / "config.yaml").is_file()
    return started or any(path.glob("shard-*.tar"))


class ShardSet:
    def __init__(self, folder: StrPath) -> None:
        self.folder = as_place(folder)
        if not (self.folder / MANIFEST).is_file():
            raise CfiError(f"{folder} has no {MANIFEST}. Give the --out folder of `cfi generate`.")
        self.manifest, _ = read_progress(self.folder)
        sampling = self.manifest.sampling
        self._shape = (sampling.frames, 3, sampling.size, sampling.size)

    def __iter__(self) -> Iterator[Sample]:
        for shard in self.manifest.shards:
            yield from self.read(shard)

    def verify(self, shard: Shard) -> None:
        """Most changes to a tar's contents read without an error, so check its hash."""
        if fault := shard.fault(self.folder):
            raise self._damaged(shard, fault)

    def read(self, shard: Shard) -> Iterator[Sample]:
        return (sample for sample, _ in self._read(shard, verify=False))

    def index(self, shard: Shard) -> list[tuple[Record, dict[str, Span]]]:
        """Each record and where its views lie, from one pass that also checks the hash."""
        try:
            return [
                (s.record, {k: Span(at[f"{k}.webp"], len(data)) for k, data in s.strips.items()})
                for s, at in self._read(shard, verify=True)
            ]
        except CfiError:
            self.verify(shard)  # it names the simpler cause, if there is one
            raise

    def pixels(self, shard: Shard, span: Span) -> Tensor:
        """One view, with no other byte read."""
        try:
            return decode_strip(read_range(self.folder / shard.name, *span), self._shape)
        except ValueError as error:
            raise self._damaged(shard, f"unreadable: {error}") from error

    def _read(self, shard: Shard, *, verify: bool) -> Iterator[tuple[Sample, dict[str, int]]]:
        path, shape, count = self.folder / shard.name, self._shape, 0
        if not path.is_file():  # a named pipe would block
            raise self._damaged(shard, "missing")
        with path.open("rb") as file:
            try:
                for members, offsets in read_members(stream := Tally(file)):
                    sample = Sample.from_members(members)
                    if any(view.shape != shape for view in sample.record.views.values()):
                        raise ValueError(f"a view does not have the manifest's shape, {shape}")
                    count += 1
                    yield sample, offsets
            except ValueError as error:
                raise self._damaged(shard, f"unreadable: {error}") from error
            while verify and stream.size <= shard.size and stream.read(2**20):
                pass
        if count != shard.samples:
            raise self._damaged(shard, f"altered: it holds {count} of {shard.samples} samples")
        if verify and stream.hash.hexdigest() != shard.sha256:
            raise self._damaged(shard, "altered")

    def _damaged(self, shard: Shard, fault: str) -> CfiError:
        return CfiError(
            f"{self.folder / shard.name} is {fault}. Restore it, or run the same `cfi generate` "
            "command again to remake it."
        )
