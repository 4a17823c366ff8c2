"""Finding weights: in a folder that the user names, in `CFI_WEIGHTS`, or at their publisher."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError

from cfi.base.errors import CfiError


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    revision: str | None  # the hub commit; None for a local folder


def local_weights(name: str) -> Path | None:
    """`$CFI_WEIGHTS/owner/name` or `$CFI_WEIGHTS/name`, if there is one."""
    if not (root := os.environ.get("CFI_WEIGHTS")):
        return None
    candidates = (Path(root).expanduser() / part for part in (name, Path(name).name))
    return next((path for path in candidates if path.exists()), None)


def snapshot(repo: str, *, files: Sequence[str], revision: str | None = None) -> Snapshot:
    """The folder of a model, given as a folder or a hub id. Only `files` (globs) are downloaded."""
    if (folder := Path(repo).expanduser()).is_dir():
        return Snapshot(folder, None)
    if found := local_weights(repo):
        return Snapshot(found, None)
    try:
        folder = Path(snapshot_download(repo, revision=revision, allow_patterns=list(files)))
    except HFValidationError:
        raise CfiError(f"{repo} is neither a folder nor a hub id. Check the path.") from None
    except GatedRepoError as error:
        raise CfiError(
            f"{repo} is gated. Accept its terms at https://huggingface.co/{repo} and run "
            "`hf auth login`."
        ) from error
    except OSError as error:
        raise CfiError(
            f"{repo} is no folder here and could not be downloaded ({type(error).__name__}). "
            f"Check the name and the network, or put a copy in $CFI_WEIGHTS/{repo}."
        ) from error
    return Snapshot(folder, folder.name)


def download(url: str, *, sha256: str | None = None) -> Path:
    """One file from its authors' address, unless `CFI_WEIGHTS` or the cache holds it."""
    owner_path, _, name = url.partition("://")[2].rpartition("/")
    if found := local_weights(name):
        return found
    path = Path(torch.hub.get_dir(), "cfi", owner_path, name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path), hash_prefix=sha256)
        except (OSError, RuntimeError) as error:
            raise CfiError(
                f"{url} could not be downloaded ({error}). Check the network, or put the file "
                f"in $CFI_WEIGHTS/{name}."
            ) from error
    return path
