"""The vision tower of Qwen3-VL, without its language model."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from einops import rearrange
from torch import Tensor

from cfi.models.backbones.hub.pretrained import HubBackbone
from cfi.models.backbones.inputs import CENTRED, Rule, Rules
from cfi.models.backbones.source import INDEX, Config, Source
from cfi.models.checkpoints import read_state_dict

_PREFIX = "model.visual."


class Qwen3Vl(HubBackbone):
    """Tokens run through it as one list: time slices, then 2×2 windows, then a window's patches."""

    blocks_path = "blocks"
    leading = 0
    lora_targets = ("attn.qkv",)
    pooling_paths = ("merger",)
    usual_normalisation = CENTRED

    @classmethod
    def rules(cls, config: Config) -> Rules:
        vision = config.get("vision_config", {})
        patch = vision.get("patch_size", 16)
        own_size = math.isqrt(vision.get("num_position_embeddings", 2304)) * patch
        return Rules(
            Rule(16, multiple_of=vision.get("temporal_patch_size", 2)),
            Rule(min(224, own_size), multiple_of=patch * vision.get("spatial_merge_size", 2)),
        )

    def build(self, source: Source, config: Config) -> None:
        from transformers import Qwen3VLVisionModel

        vision = config.get("vision_config", {})
        self.model = self.load(source, Qwen3VLVisionModel, vision, _tower_weights(source))
        del self.model.deepstack_merger_list  # these feed the language model
        own = self.model.config
        self.dim, self.pooled_dim = own.hidden_size, own.out_hidden_size
        self.steps, self.side = self.frames // own.temporal_patch_size, self.size // own.patch_size
        self.patches = self.side**2

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        from transformers import vision_utils

        model, own = self.model, self.model.config
        merge, patch, tubelet = own.spatial_merge_size, own.patch_size, own.temporal_patch_size
        patches = rearrange(
            pixels,
            "b (t f) c (h i y) (w j x) -> (b t h w i j) (c f y x)",
            **{"f": tubelet, "i": merge, "j": merge, "y": patch, "x": patch},
        )
        # Every time slice has the same positions, and no attention leaves its slice.
        slices = len(patches) // self.patches
        grid = torch.tensor([[1, self.side, self.side]], device=pixels.device)
        corners, weights = vision_utils.get_vision_interpolation_indices_and_weights(
            grid,
            num_grid_per_side=model.num_grid_per_side,
            mode=model.interpolation_mode,
            align_corners=model.interpolation_align_corners,
            spatial_merge_size=merge,
        )
        table = (model.pos_embed(corners) * weights[..., None]).sum(1)
        hidden = model.patch_embed(patches) + table.repeat(slices, 1)
        positions = vision_utils.get_vision_position_ids(grid, merge).repeat(slices, 1)
        return hidden, {
            "cu_seqlens": torch.arange(slices + 1) * self.patches,
            "position_embeddings": model.rotary_emb(hidden, positions),
        }

    def patch_tokens(self, hidden: Tensor, batch: int) -> Tensor:
        merge = self.model.config.spatial_merge_size
        sizes = {"h": self.side // merge, "w": self.side // merge, "i": merge, "j": merge}
        return rearrange(hidden, "(b t h w i j) d -> b t (h i w j) d", b=batch, **sizes)

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return self.model.merger(hidden).unflatten(0, (batch, -1)).mean(1)


def _tower_weights(source: Source) -> dict[str, Tensor]:
    """Read the tower's tensors, and download only the files that hold some."""
    places = source.json(INDEX).get("weight_map", {_PREFIX: "model.safetensors"})
    files = {Path(file).name for key, file in places.items() if key.startswith(_PREFIX)}
    return {
        key.removeprefix(_PREFIX): tensor
        for file in sorted(files)
        for key, tensor in read_state_dict(source.file(file)).items()
        if key.startswith(_PREFIX)
    }
