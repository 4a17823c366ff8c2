"""Reading a shard set."""

from collections.abc import Iterator
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.files import StrPath
from cfi.shards.store.manifest import MANIFEST, Manifest, Shard
from cfi.shards.store.members import read_members
from cfi.shards.store.sample import Sample


def is_shard_set(path: Path) -> bool:
    """A folder of videos may have a manifest.json of its own, so that alone does not decide."""
    started = (path / MANIFEST).is_file() and (path / "config.yaml").is_file()
    return started or any(path.glob("shard-*.tar"))


class ShardSet:
    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).is_file():
            raise CfiError(f"{folder} has no {MANIFEST}. Give the --out folder of `cfi generate`.")
        self.manifest = Manifest.read(self.folder)

    def __iter__(self) -> Iterator[Sample]:
        for shard in self.manifest.shards:
            yield from self.read(shard)

    def verify(self, shard: Shard) -> None:
        """Most changes to a tar's contents read without an error, so check its hash."""
        if fault := shard.fault(self.folder):
            raise self._damaged(shard, fault)

    def read(self, shard: Shard) -> Iterator[Sample]:
        path, sampling, count = self.folder / shard.name, self.manifest.sampling, 0
        if not path.is_file():  # a named pipe would block
            raise self._damaged(shard, "missing")
        shape = (sampling.frames, 3, sampling.size, sampling.size)
        with path.open("rb") as stream:
            try:
                for sample in map(Sample.from_members, read_members(stream)):
                    if any(view.shape != shape for view in sample.record.views.values()):
                        raise ValueError(f"a view does not have the manifest's shape, {shape}")
                    count += 1
                    yield sample
            except ValueError as error:
                raise self._damaged(shard, f"unreadable: {error}") from error
        if count != shard.samples:
            raise self._damaged(shard, f"altered: it holds {count} of {shard.samples} samples")

    def _damaged(self, shard: Shard, fault: str) -> CfiError:
        return CfiError(
            f"{self.folder / shard.name} is {fault}. Restore it, or run the same `cfi generate` "
            "command again to remake it."
        )
