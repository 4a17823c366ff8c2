"""Finding weights: in a folder that the user names, in `CFI_WEIGHTS`, or at their publisher."""

import errno
import logging
import os
import re
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants, get_session, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RevisionNotFoundError
from huggingface_hub.utils import tqdm

from cfi.base.errors import CfiError

SILENCE_SECONDS = 10.0  # a server that says nothing for this long counts as out of reach

_REVISION = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")  # the hub client opens it as a path in its cache


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    revision: str | None  # the hub commit; None for a local folder


def local_weights(name: str) -> Path | None:
    """`$CFI_WEIGHTS/owner/name` or `$CFI_WEIGHTS/name`, if there is one."""
    if not (root := os.environ.get("CFI_WEIGHTS")):
        return None
    candidates = (Path(root).expanduser() / part for part in (name, Path(name).name))
    return next((path for path in candidates if os.path.exists(path)), None)  # noqa: PTH110


def local_folder(repo: str) -> Path | None:
    """The folder that `repo` names, or else its copy in `CFI_WEIGHTS`."""
    # A stranger's run chooses the name, and Path raises on one too long or on an unknown `~user`.
    folder = os.path.expanduser(repo)  # noqa: PTH111
    return Path(folder) if os.path.isdir(folder) else local_weights(repo)  # noqa: PTH112


def snapshot(repo: str, *, files: Sequence[str], revision: str | None = None) -> Snapshot:
    """The folder of a model, given as a folder or a hub id. Only `files` (globs) are downloaded."""
    if "://" in repo:  # not quoted in the message: it may hold a token
        raise CfiError("A model is given as a URL. Give its hub id, as owner/name, or a folder.")
    if found := local_folder(repo):
        return Snapshot(found, None)
    if revision is not None and not _REVISION.fullmatch(revision):
        raise CfiError(f"The revision of {repo} is no commit, branch or tag. Restore the run.")
    try:
        folder = _from_hub(repo, files, revision)
    except HFValidationError:
        raise CfiError(f"{repo} is neither a folder nor a hub id. Check the path.") from None
    except GatedRepoError as error:
        raise CfiError(
            f"{repo} is gated. Accept its terms at https://huggingface.co/{repo} and run "
            "`hf auth login`."
        ) from error
    except RevisionNotFoundError as error:
        raise CfiError(
            f"{repo} has no revision {revision}. Put a copy of that in $CFI_WEIGHTS/{repo}."
        ) from error
    except Exception as error:  # the client's transports share no class of error
        raise _failed(f"{repo} is no folder here and", repo, error) from error
    return Snapshot(folder, folder.name)


def download(url: str, *, sha256: str | None = None) -> Path:
    """One file from its authors' address, unless `CFI_WEIGHTS` or the cache holds it."""
    owner_path, _, name = url.partition("://")[2].rpartition("/")
    if found := local_weights(name):
        return found
    path = Path(torch.hub.get_dir(), "cfi", owner_path, name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        before = socket.getdefaulttimeout()
        try:
            socket.setdefaulttimeout(SILENCE_SECONDS)  # torch sets none
            torch.hub.download_url_to_file(url, str(path), hash_prefix=sha256)
        except Exception as error:
            raise _failed(url, name, error) from error
        finally:
            socket.setdefaulttimeout(before)
    return path


def _from_hub(repo: str, files: Sequence[str], revision: str | None) -> Path:
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)  # it warns of globs that match nothing, and quotes signed URLs
    try:
        folder = snapshot_download(
            repo,
            revision=revision,
            allow_patterns=list(files),
            local_files_only=not _hub_answers(minute=time.monotonic() // 60),
            tqdm_class=_DownloadBar,
        )
    finally:
        log.setLevel(level)
    return Path(folder)


@lru_cache(1)
def _hub_answers(*, minute: float) -> bool:
    """Where packets are dropped, the client would wait without end, even for a cached model."""
    try:
        get_session().head(constants.ENDPOINT, timeout=SILENCE_SECONDS, follow_redirects=False)
    except Exception:
        return False
    return True


class _DownloadBar(tqdm):
    """Drawn only if there are bytes to fetch. The client's own are drawn for cached files too."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False})

    def display(self, *arguments: Any, **options: Any) -> bool:
        return bool(self.unit == "B" and self.total and super().display(*arguments, **options))


def _failed(subject: str, name: str, error: Exception) -> CfiError:
    """It names only the class of `error`, whose text may hold a signed URL."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return CfiError(f"The disk is too full for {name}. Free some space, then try again.")
    return CfiError(
        f"{subject} could not be downloaded ({type(error).__name__}). "
        f"Check the name and the network, or put a copy in $CFI_WEIGHTS/{name}."
    )
