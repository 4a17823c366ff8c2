"""What the loaders of all families need."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from cfi.base.files import sha256
from cfi.base.seeds import digest
from cfi.models.checkpoints import check_keys, load_strictly

Network = TypeVar("Network", bound=nn.Module)
WidthOf = Callable[[str], int]  # the output channels of a checkpoint's layer, by the layer's name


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
