"""Loading weights strictly, and without running anything that a checkpoint holds."""

import pickle
from collections.abc import Collection, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from cfi.base.errors import CfiError


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """A safetensors file, or a torch file with the tensors bare or under `state_dict`."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
        return dict(state.get("state_dict", state))
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, AttributeError) as e:
        raise CfiError(
            f"{path} is damaged, or holds more than plain tensors. Fetch it again, or save its "
            "tensors alone as safetensors."
        ) from e


def check_keys(source: object, **faults: Collection[str]) -> None:
    """Raise if any of the named lists of keys (`missing=`, `unexpected=`, ...) is not empty."""
    found = [f"{len(keys)} {kind}, such as {min(keys)}" for kind, keys in faults.items() if keys]
    if found:
        raise CfiError(
            f"The weights in {source} do not fit the model ({'; '.join(found)}). "
            "Check that they are for this model."
        )


def load_strictly(module: nn.Module, state: Mapping[str, Tensor], source: object) -> None:
    own = module.state_dict()
    check_keys(
        source,
        missing=own.keys() - state.keys(),
        unexpected=state.keys() - own.keys(),
        misshapen=[key for key in own.keys() & state.keys() if own[key].shape != state[key].shape],
    )
    module.load_state_dict(state)
