"""Choosing which of a backbone's weights train, and storing those alone."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import torch
from pydantic import Field
from safetensors.torch import save
from torch import Tensor

from cfi.base.errors import CfiError, unknown
from cfi.base.files import atomic, read_json, write_text
from cfi.models.backbones.base import Backbone, Transformer
from cfi.models.checkpoints import check_state, read_state_dict
from cfi.settings import Adaptation

WEIGHTS = "backbone.safetensors"
ADAPTER_WEIGHTS = "adapter/adapter_model.safetensors"
ADAPTER_CONFIG = "adapter/adapter_config.json"


def adapt(
    backbone: Backbone,
    mode: Adaptation,
    *,
    rank: int = 8,
    alpha: float = 16.0,
    dropout: float = 0.0,
    blocks: int | None = None,
) -> None:
    """Make a freshly loaded backbone trainable, in place.

    `blocks` limits LoRA or full tuning to that many of the last blocks, so that the backward pass
    stops early. Parts with no pretrained weights train in every mode.
    """
    if mode not in get_args(Adaptation):
        raise unknown("adaptation", mode, get_args(Adaptation))
    if blocks is not None and blocks < 1:
        raise CfiError(f"{blocks} blocks cannot be adapted. Give at least 1, or leave it unset.")
    if not isinstance(backbone, Transformer):
        if mode == "lora":
            raise CfiError("This backbone has no pretrained weights for LoRA to adapt. Use full.")
        return
    if backbone.tuned:
        raise CfiError("This backbone is adapted already. Load it again to adapt it another way.")

    first = max(0, backbone.depth - (blocks or backbone.depth))
    if mode == "lora":
        _add_lora(backbone, first, rank=rank, alpha=alpha, dropout=dropout)
    elif mode == "full":
        after = map(backbone.model.get_submodule, backbone.pooling_paths)
        backbone.tuned = [*backbone.blocks[first:], *after] if first else [backbone.model]
        for module in backbone.tuned:
            module.requires_grad_(True)
    backbone.train(backbone.training)


def save_adaptation(backbone: Backbone, folder: Path) -> None:
    """Write what trains: LoRA in peft's format under `adapter/`, and the rest as safetensors."""
    for name, tensors in _trained(backbone).items():
        if tensors:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            plain = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
            with atomic(folder / name) as file:
                file.write(save(plain, metadata={"format": "pt"}))
        else:
            (folder / name).unlink(missing_ok=True)  # from an earlier save in another mode
    if isinstance(backbone, Transformer) and hasattr(backbone.model, "peft_config"):
        config = backbone.model.peft_config["default"].to_dict() | {
            "base_model_name_or_path": backbone.hub_id,
            "revision": backbone.revision,
            "inference_mode": True,
        }
        write_text(folder / ADAPTER_CONFIG, json.dumps(config, indent=1, sort_keys=True) + "\n")
    else:
        (folder / ADAPTER_CONFIG).unlink(missing_ok=True)


def load_adaptation(backbone: Backbone, mode: Adaptation, folder: Path) -> None:
    """Adapt a freshly loaded backbone as it was for training, and restore what trained.

    LoRA is not merged: bfloat16 would round small updates away, and the scores would then differ
    from those that set the threshold.
    """
    stored = {
        name: read_state_dict(folder / name)
        for name in (WEIGHTS, ADAPTER_WEIGHTS)
        if (folder / name).is_file()
    }
    if mode == "lora" and isinstance(backbone, Transformer):
        _restore_lora(backbone, folder, stored.get(ADAPTER_WEIGHTS, {}))
    else:
        adapt(backbone, mode, blocks=_count_blocks(backbone, stored.get(WEIGHTS, {})))

    for name, own in _trained(backbone).items():
        if own and name not in stored:
            raise _incomplete(folder / name)
        state = stored.get(name, {})
        check_state(own, state, folder / name)
        with torch.no_grad():
            for key, tensor in own.items():
                tensor.copy_(state[key])


def _add_lora(
    backbone: Transformer, first: int, *, rank: int, alpha: float, dropout: float
) -> None:
    from peft import LoraConfig, inject_adapter_in_model
    from peft.tuners.lora import LoraLayer

    targets = _lora_pattern(backbone, first)
    config = LoraConfig(r=rank, lora_alpha=alpha, lora_dropout=dropout, target_modules=targets)
    inject_adapter_in_model(config, backbone.model)
    # peft is content with a single match, so look each target up.
    layers = [b.get_submodule(t) for b in backbone.blocks[first:] for t in backbone.lora_targets]
    if not all(isinstance(layer, LoraLayer) for layer in layers):
        raise RuntimeError(f"peft did not adapt every module of {targets}")
    backbone.tuned = [layer.get_submodule("lora_dropout") for layer in layers]


def _lora_pattern(backbone: Transformer, first: int) -> str:
    """Whole paths: bare names would also match X-CLIP's text tower or V-JEPA 2's predictor."""
    numbers = "|".join(map(str, range(first, backbone.depth)))
    targets = "|".join(map(re.escape, backbone.lora_targets))
    return rf"{re.escape(backbone.blocks_path)}\.({numbers})\.({targets})"


@dataclass(frozen=True)
class _StoredLora:
    """All that is read of an adapter's config. The rest could name code or another base model."""

    lora_alpha: Annotated[float, Field(allow_inf_nan=False)]
    lora_dropout: Annotated[float, Field(ge=0, le=1)]
    target_modules: str
    # Either would change the scale of the update without changing a tensor.
    use_rslora: Literal[False]
    alpha_pattern: Annotated[dict[str, float], Field(max_length=0)]


def _restore_lora(backbone: Transformer, folder: Path, state: Mapping[str, Tensor]) -> None:
    for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
        if not (folder / name).is_file():
            raise _incomplete(folder / name)
    config = read_json(folder / ADAPTER_CONFIG, _StoredLora)
    patterns = [_lora_pattern(backbone, first) for first in range(backbone.depth)]
    ranks = {len(a) for key, a in state.items() if "lora_A" in key and a.ndim == 2 and a.numel()}
    if config.target_modules not in patterns or not ranks:
        raise CfiError(f"The adapter in {folder} is for another backbone. Restore the run.")
    adapt(
        backbone,
        "lora",
        rank=min(ranks),
        alpha=config.lora_alpha,
        dropout=config.lora_dropout,
        blocks=backbone.depth - patterns.index(config.target_modules),
    )


def _count_blocks(backbone: Backbone, keys: Collection[str]) -> int | None:
    """How many blocks have weights among `keys`; None if no block has."""
    if not isinstance(backbone, Transformer):
        return None
    prefix = f"model.{backbone.blocks_path}."
    numbers = {key.removeprefix(prefix).split(".")[0] for key in keys if key.startswith(prefix)}
    return len(numbers) or None


def _trained(backbone: Backbone) -> dict[str, dict[str, Tensor]]:
    """The live tensors that training changes, by file and by their key in it."""
    files: dict[str, dict[str, Tensor]] = {WEIGHTS: {}, ADAPTER_WEIGHTS: {}}
    for key, tensor in backbone.state_dict(keep_vars=True).items():
        if ".lora_" in key:
            files[ADAPTER_WEIGHTS]["base_model." + key.replace(".default.", ".")] = tensor.detach()
        elif tensor.requires_grad or not key.startswith("model."):
            files[WEIGHTS][key] = tensor.detach()
    return files


def _incomplete(path: Path) -> CfiError:
    return CfiError(f"{path} is missing. Copy the whole run, or train it again.")
