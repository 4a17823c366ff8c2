"""Loading weights strictly, and without running anything that a checkpoint holds."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from cfi.base.errors import CfiError


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """A safetensors file, or a torch file with the tensors bare or under `state_dict`."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
        state = dict(state.get("state_dict", state))
        if not all(isinstance(k, str) and isinstance(t, Tensor) for k, t in state.items()):
            raise TypeError("not tensors by name")
        return state
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # on damaged bytes, torch's restricted unpickler raises anything
        raise CfiError(
            f"{path} is damaged, or holds more than plain tensors. Fetch it again, or save its "
            "tensors alone as safetensors."
        ) from error


def check_keys(source: object, **faults: Collection[str]) -> None:
    """Raise if any of the named lists of keys (`missing=`, `unexpected=`, ...) is not empty."""
    found = [f"{len(keys)} {kind}, such as {min(keys)}" for kind, keys in faults.items() if keys]
    if found:
        raise CfiError(
            f"The weights in {source} do not fit the model ({'; '.join(found)}). "
            "Check that they are for this model."
        )


def check_state(own: Mapping[str, Tensor], state: Mapping[str, Tensor], source: object) -> None:
    """Raise unless `state` has exactly the keys and shapes of `own`."""
    check_keys(
        source,
        missing=own.keys() - state.keys(),
        unexpected=state.keys() - own.keys(),
        misshapen=[key for key in own.keys() & state.keys() if own[key].shape != state[key].shape],
    )


def load_strictly(module: nn.Module, state: Mapping[str, Tensor], source: object) -> None:
    check_state(module.state_dict(), state, source)
    module.load_state_dict(state)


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
