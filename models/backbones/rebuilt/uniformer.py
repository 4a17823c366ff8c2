"""UniFormerV2 (Li et al., 2022), as the Kinetics checkpoint that V-PVP used has it.

That checkpoint has no local temporal modules, so its patch tokens come from a CLIP ViT run on each
frame alone. Only the clip feature crosses time: one query gathers it from the last few blocks.
"""

import math
import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from cfi.models.backbones.attention import attend
from cfi.models.backbones.base import Transformer, mean_over_frames
from cfi.models.backbones.inputs import ANY_FRAMES, OPENAI, Rule, Rules
from cfi.models.backbones.source import Config, Source
from cfi.models.checkpoints import check_keys, load_strictly, read_state_dict

FILE = "k400+k710_uniformerv2_b16_8x224.pyth"
_HEAD_WIDTH = 64
_RENAMED = {
    r"^backbone\.": "",
    r"^transformer\.resblocks\.": "blocks.",
    r"^transformer\.proj\.0\.": "gather.norm.",
    r"^transformer\.": "gather.",
    r"\.in_proj_": ".in_proj.",  # a Linear, so that LoRA can wrap it
}
_CLASSIFIER = "gather.proj.2."


class UniFormerV2(Transformer):
    blocks_path = "blocks"
    lora_targets = ("attn.in_proj",)
    pooling_paths = ("gather",)
    usual_normalisation = OPENAI

    @classmethod
    def read_config(cls, source: Source) -> Config:
        """The checkpoint has no config, so the sizes come from its tensors."""
        state = {_rename(key): value for key, value in read_state_dict(source.file(FILE)).items()}
        check_keys(source.repo, missing={"conv1.weight", "positional_embedding"} - state.keys())
        patch = state["conv1.weight"].shape[-1]
        positions, dim = state["positional_embedding"].shape
        return {
            "state": {key: state[key] for key in state if not key.startswith(_CLASSIFIER)},
            "image_size": math.isqrt(positions - 1) * patch,
            "network": {
                "dim": dim,
                "patch": patch,
                "positions": positions,
                "depth": sum(key.endswith(".ln_1.bias") and "blocks" in key for key in state),
                "gathers": sum(key.endswith(".ln_3.bias") for key in state),
            },
        }

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return Rules(ANY_FRAMES, Rule(config.get("image_size", 224)))

    def build(self, source: Source, config: Config) -> None:
        sizes = config["network"]
        with torch.device("meta"):
            network = Network(**sizes)
        self.model = network.to_empty(device="cpu")
        load_strictly(self.model, config["state"], source.repo)
        self.dim = self.pooled_dim = sizes["dim"]
        self.patches = sizes["positions"] - 1
        self.pooling_layers = range(1, self.depth + 1)[-sizes["gathers"] :]

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        model = self.model
        patches = rearrange(model.conv1(pixels.transpose(1, 2)), "b d t h w -> (b t) (h w) d")
        tokens = torch.cat([model.class_embedding.expand(len(patches), 1, -1), patches], dim=1)
        return model.ln_pre(tokens + model.positional_embedding), {}

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return self.model.gather([earlier[layer] for layer in self.pooling_layers], batch)


def _rename(key: str) -> str:
    for pattern, replacement in _RENAMED.items():
        key = re.sub(pattern, replacement, key)
    return key


class Network(nn.Module):
    def __init__(self, *, dim: int, patch: int, positions: int, depth: int, gathers: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(3, dim, (1, patch, patch), (1, patch, patch), bias=False)
        self.class_embedding = nn.Parameter(torch.empty(dim))
        self.positional_embedding = nn.Parameter(torch.empty(positions, dim))
        self.ln_pre = nn.LayerNorm(dim)
        self.blocks = nn.ModuleList(Block(dim) for _ in range(depth))
        self.gather = Gather(dim, gathers)


class Attention(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(dim, 3 * dim)
        self.out_proj = nn.Linear(dim, dim)

    def forward(self, hidden: Tensor, context: Tensor | None = None) -> Tensor:
        parts: Iterable[Tensor]
        if context is None:
            parts = self.in_proj(hidden).chunk(3, dim=-1)
        else:
            weights, biases = self.in_proj.weight.chunk(3), self.in_proj.bias.chunk(3)
            parts = map(F.linear, (hidden, context, context), weights, biases)
        query, key, value = (rearrange(x, "n l (h d) -> n h l d", d=_HEAD_WIDTH) for x in parts)
        return self.out_proj(attend(query, key, value, scale=_HEAD_WIDTH**-0.5).flatten(2))


class QuickGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(1.702 * x)


class Block(nn.Module):
    """Self-attention, or with `cross` attention to a context; then an MLP."""

    def __init__(self, dim: int, *, cross: bool = False) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.ln_3 = nn.LayerNorm(dim) if cross else nn.Identity()
        self.attn = Attention(dim)
        self.mlp = nn.Sequential(
            OrderedDict(
                c_fc=nn.Linear(dim, 4 * dim), gelu=QuickGelu(), c_proj=nn.Linear(4 * dim, dim)
            )
        )

    def forward(self, hidden: Tensor, context: Tensor | None = None) -> Tensor:
        hidden = hidden + self.attn(self.ln_1(hidden), self.ln_3(context))
        return hidden + self.mlp(self.ln_2(hidden))


class Gather(nn.Module):
    """The global blocks: a learned query reads all frames, and is mixed with their class tokens."""

    def __init__(self, dim: int, depth: int) -> None:
        super().__init__()
        self.temporal_cls_token = nn.Parameter(torch.empty(1, 1, dim))
        self.dpe = nn.ModuleList(
            nn.Conv3d(dim, dim, 3, padding=1, groups=dim) for _ in range(depth)
        )
        self.dec = nn.ModuleList(Block(dim, cross=True) for _ in range(depth))
        self.balance = nn.Parameter(torch.empty(dim))
        self.norm = nn.LayerNorm(dim)

    def forward(self, states: Sequence[Tensor], batch: int) -> Tensor:
        """states: (B·T, 1 + P, D) each. Returns (B, D)."""
        query = self.temporal_cls_token.expand(batch, 1, -1)
        for hidden, positions, block in zip(states, self.dpe, self.dec, strict=True):
            side = math.isqrt(hidden.shape[1] - 1)
            volume = rearrange(hidden[:, 1:], "(b t) (h w) d -> b d t h w", b=batch, h=side)
            patches = rearrange(volume + positions(volume), "b d t h w -> b (t h w) d")
            classes = hidden[:, 0].unflatten(0, (batch, -1))
            query = block(query, torch.cat([classes, patches], dim=1))
        per_frame = mean_over_frames(states[-1][:, 0], batch)
        return self.norm(torch.lerp(query[:, 0], per_frame, self.balance.sigmoid()))
