"""What a worker leaves beside each shard, until the manifest takes it over.

Workers so share no file, and need no lock.
"""

from dataclasses import dataclass
from pathlib import Path

from cfi.base.files import read_json, write_json
from cfi.base.skips import Skipped
from cfi.shards.store.manifest import Manifest, Shard


@dataclass(frozen=True)
class Receipt:
    shard: Shard | None  # None if none of its videos could be used
    skipped: list[Skipped]

    def write(self, folder: Path, name: str) -> None:
        write_json(receipt_path(folder, name), self)

    @classmethod
    def read(cls, folder: Path, name: str) -> "Receipt":
        return read_json(receipt_path(folder, name), cls)


def receipt_path(folder: Path, name: str) -> Path:
    return folder / f".{name}.json"


def receipt_names(folder: Path) -> set[str]:
    """The shards that have one."""
    return {path.name[1:].removesuffix(".json") for path in folder.glob(".shard-*.tar.json")}


def read_progress(folder: Path) -> tuple[Manifest, set[str]]:
    """The manifest with all that is made so far, and the names that ended with no shard."""
    manifest, empty = Manifest.read(folder), set()
    if not manifest.complete:
        shards = {shard.name: shard for shard in manifest.shards}
        skipped = {each.file: each for each in manifest.skipped}
        for name in sorted(receipt_names(folder)):
            receipt = Receipt.read(folder, name)
            skipped |= {each.file: each for each in receipt.skipped}
            if receipt.shard:
                shards[name] = receipt.shard
            else:
                empty.add(name)
        manifest.shards, manifest.skipped = list(shards.values()), list(skipped.values())
    return manifest, empty
