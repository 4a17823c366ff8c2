"""Folders on a disk or, through fsspec, in object storage."""

import os
import re
from pathlib import Path
from traceback import walk_tb
from typing import Any, cast

from cfi.base.errors import CfiError

StrPath = str | os.PathLike[str]

_URL = re.compile(r"([a-z][a-z\d+]+)://", re.IGNORECASE)
_UNFIT = re.compile(r"::|[?*[]|://[^/]*:[^/]*@")
_EXTRAS = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs"}


def is_url(place: object) -> bool:
    return bool(_URL.match(str(place)))


def as_place(given: StrPath) -> Path:
    """A path, or for a URL an object with a path's methods."""
    if "://" in str(given) and _UNFIT.search(str(given)):  # not quoted: it may hold a secret
        raise CfiError(
            "A folder's URL cannot hold a password, `::`, `?`, `*` or `[`. Give keys through the "
            "environment."
        )
    if not (url := _URL.match(str(given))):
        return Path(given)
    if not isinstance(given, str):
        return cast(Path, given)
    from upath import UPath

    try:
        # Other processes write there too, so a listing is never kept.
        place = UPath(given.rstrip("/"), use_listings_cache=False)
        place.exists()
    except ImportError:
        package = _EXTRAS.get(url[1], "its fsspec package")
        raise CfiError(f"{url[0]} needs {package}. Install it with pip.") from None
    except Exception as error:  # each store's client has errors of its own
        raise CfiError(
            f"Cannot reach the {url[0]} folder ({type(error).__name__}). Check its address, and "
            "the endpoint and keys in the environment."
        ) from error
    return cast(Path, place)


def raised_by_storage(error: Exception) -> bool:
    """The stores' clients share no class of error, but all are reached through these packages."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(module.split(".")[0] in ("fsspec", "upath") for module in modules)


def read_range(path: Path, start: int, size: int) -> bytes:
    if is_url(path):  # an open file would read far ahead
        remote: Any = path
        try:
            return remote.fs.cat_file(remote.path, start=start, end=start + size)
        except Exception as error:
            raise CfiError(
                f"Cannot read {path} ({type(error).__name__}). Run the same command again."
            ) from error
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)
