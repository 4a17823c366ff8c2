"""What the loaders of all families need."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub.utils import disable_progress_bars
from torch import Tensor, nn

from cfi.base.files import sha256
from cfi.base.seeds import digest
from cfi.models.checkpoints import check_keys, load_strictly
from cfi.models.weights import Snapshot, snapshot

Network = TypeVar("Network", bound=nn.Module)
WidthOf = Callable[[str], int]  # the output channels of a checkpoint's layer, by the layer's name


def fetch(repo: str, files: Sequence[str], revision: str | None, *, bar: bool = False) -> Snapshot:
    """The hub draws a progress bar even for cached files, so ask for it only before a download."""
    with nullcontext() if bar else disable_progress_bars():
        return snapshot(repo, files=files, revision=revision)


def files_revision(files: Iterable[Path]) -> str:
    """Stands in for a hub commit: it follows the contents of the files, not their place."""
    return f"files:{digest(*map(sha256, files))}"


def restore(
    build: Callable[[WidthOf], Network],
    state: Mapping[str, Tensor],
    source: Path,
    dtype: torch.dtype,
) -> Network:
    """Build a network as wide as its checkpoint, and load that strictly."""

    def width_of(layer: str) -> int:
        key = f"{layer}.weight"
        check_keys(source, missing={key} - state.keys())
        return len(state[key])

    with torch.device("meta"):  # initial weights would only be overwritten
        network = build(width_of)
    load_strictly(network.to(dtype).to_empty(device="cpu"), state, source)
    return network


@contextmanager
def quiet(logging: Any) -> Iterator[None]:
    """Silence the `logging` of diffusers or transformers. What it warns of is an error here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
