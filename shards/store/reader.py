"""Reading a shard set."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

from webdataset.tariterators import group_by_keys, tar_file_expander

from cfi.base.errors import CfiError
from cfi.base.files import StrPath
from cfi.shards.store.manifest import MANIFEST, Manifest, Shard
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
        """A tar that is cut between two members reads without an error, so check its hash."""
        if fault := shard.fault(self.folder):
            raise self._damaged(shard, fault)

    def read(self, shard: Shard) -> Iterator[Sample]:
        # WebDataset gets an open file. Given a name, it would expand braces, cut at `#` and run
        # anything after `pipe:`.
        with (self.folder / shard.name).open("rb") as stream:
            try:
                files = tar_file_expander([{"url": shard.name, "stream": stream}])
                yield from map(Sample.from_members, group_by_keys(files))
            except (tarfile.TarError, KeyError, ValueError) as error:
                raise self._damaged(shard, f"unreadable ({type(error).__name__})") from error

    def _damaged(self, shard: Shard, fault: str) -> CfiError:
        return CfiError(
            f"{self.folder / shard.name} is {fault}. Restore it, or run the same `cfi generate` "
            "command again to remake it."
        )
