"""Output that is whole or absent, in folders that belong to one job."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from cfi.base.errors import CfiError
from cfi.base.places import StrPath as StrPath
from cfi.base.places import as_place, is_url

T = TypeVar("T")
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


def as_paths(given: StrPath | Sequence[StrPath], *, urls: bool = False) -> list[Path]:
    """With `urls`, a place in object storage may be among them."""
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not listed or "" in listed:  # Path("") would be the working folder
        raise CfiError("No input was given. Give videos, a folder or a CSV list.")
    return [as_place(path) if urls else Path(path) for path in listed]


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the name `path` only once it is complete and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if not is_url(path):
                file.flush()
                os.fsync(file.fileno())
        (partial.rename if is_url(path) else partial.replace)(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def plain(value: Any) -> Any:
    """`value`, with its dataclasses and paths as the dicts, lists and strings of JSON."""
    return _ANYTHING.dump_python(value, mode="json")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(plain(value), indent=1) + "\n")


def read_json(path: Path, kind: type[T], *, newest_version: int | None = None) -> T:
    """Read a file as the dataclass `kind`, refusing a `format_version` above `newest_version`."""
    try:
        data = json.loads(path.read_bytes())
        if newest_version and (version := data["format_version"]) > newest_version:
            raise CfiError(
                f"{path} has format version {version}, and this cfi reads up to "
                f"{newest_version}. Upgrade cfi."
            )
        return TypeAdapter(kind).validate_python(data)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = repr(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise CfiError(
            f"{path} is damaged or was not written by cfi ({cause}). Restore it or make it again."
        ) from error


def portable(name: str) -> str:
    """A folder as an absolute path that hides the home directory. Other names stay as they are."""
    path = Path(name).expanduser()
    if not path.is_dir():
        return name
    path, home = path.resolve(), Path.home().resolve()
    return ("~" / path.relative_to(home) if path.is_relative_to(home) else path).as_posix()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def claim_folder(folder: Path, *, marker: str) -> Iterator[None]:
    """Hold `folder` for one job. It must be new, empty, or hold this kind of job's `marker`.

    A hidden marker is written here. Any other is a file that the job writes first, and checks.
    """
    if isinstance(folder, Path) and is_url((*folder.parts, "")[0] + "//"):  # Path drops a slash
        raise CfiError("Only shard sets can be written to a URL. Give a folder with --out.")
    if folder.exists() and not folder.is_dir():
        raise CfiError(f"{folder} is a file. Give a folder with --out.")
    if is_url(folder) and not (bucket := [folder, *folder.parents][-1]).exists():
        raise CfiError(f"There is no {bucket}. Check its name, or create it first.")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / marker).exists() and any(folder.glob("[!.]*")):
        raise CfiError(f"{folder} holds other files. Give a new or empty folder with --out.")
    with _lock(folder):
        if (folder / marker).exists():
            for partial in folder.glob(".*.partial"):  # of a job that was killed
                partial.unlink()
        if marker.startswith("."):
            (folder / marker).touch()
        yield


def _lock(folder: Path) -> AbstractContextManager[object]:
    if is_url(folder):  # object storage has no lock that ends with its holder
        return nullcontext()
    try:
        return FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise CfiError(
            f"Another job is writing to {folder}. Wait for it, or give another --out."
        ) from None
