"""The files in a shard, sample by sample, within limits that hold for writing and reading."""

import hashlib
import tarfile
from collections.abc import Iterator
from typing import IO

MAX_RECORD_BYTES = 2**22
MAX_SAMPLE_BYTES = 2**30

_BLOCK = tarfile.BLOCKSIZE


class Tally:
    """A file that counts and hashes the bytes that pass."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size, self.hash = file, 0, hashlib.sha256()

    def read(self, size: int) -> bytes:
        return self._count(self._file.read(size))

    def write(self, data: bytes) -> int:
        return self._file.write(self._count(data))

    def _count(self, data: bytes) -> bytes:
        self.size += len(data)
        self.hash.update(data)
        return data


def check_size(field: str, size: int, before: int) -> None:
    """Raise if a sample that has `before` bytes has no room for one more member."""
    if field == "json" and size > MAX_RECORD_BYTES:
        raise ValueError(f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    if before + size > MAX_SAMPLE_BYTES:
        raise ValueError(f"a sample is over the limit of {MAX_SAMPLE_BYTES >> 30} GiB")


def read_members(stream: Tally) -> Iterator[tuple[dict[str, bytes], dict[str, int]]]:
    """Each sample's members by field, and their offsets, from a tar of plain files.

    Any other tar raises ValueError. `tarfile.open`, and so WebDataset, would inflate a compressed
    tar or a sparse member, and read an extended header of any size.
    """
    members: dict[str, bytes] = {}
    offsets: dict[str, int] = {}
    current, held = "", 0
    while (block := stream.read(_BLOCK)) != bytes(_BLOCK):
        try:
            header = tarfile.TarInfo.frombuf(block, "ascii", "replace")
        except tarfile.HeaderError as error:
            raise ValueError("it is cut short, or no uncompressed tar") from error
        key, _, field = header.name.partition(".")
        if key != current and members:
            yield members, offsets
            members, offsets, held = {}, {}, 0
        if header.type != tarfile.REGTYPE or header.size < 0 or field in members:
            raise ValueError("a member is repeated, or no plain file")
        check_size(field, header.size, held)
        offsets[field] = stream.size
        members[field] = stream.read(header.size)
        current, held = key, held + header.size
        if len(members[field]) + len(stream.read(-header.size % _BLOCK)) < header.size:
            raise ValueError("it is cut short")
    if members:
        yield members, offsets
