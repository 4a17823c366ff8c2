"""DeMamba (Chen et al., 2024) on CLIP or X-CLIP, in the form that G2VD's figures used."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn

from cfi.models.backbones.base import mean_over_frames
from cfi.models.backbones.hub.clip import Clip, XClip
from cfi.models.backbones.rebuilt.mamba import MambaBlock
from cfi.models.backbones.source import Config, Source

_FEATURE = 512


class DeMambaClip(Clip):
    needs_pooled = True
    pooling_paths: ClassVar[tuple[str, ...]] = ("vision_model.post_layernorm",)
    zone: ClassVar[int] = 2

    def build(self, source: Source, config: Config) -> None:
        super().build(source, config)
        for name, _ in list(self.model.named_children()):
            if name != "vision_model":
                delattr(self.model, name)
        sequences = self.patches // self.zone**2
        self.mamba = MambaBlock(self.dim)
        self.global_norm = nn.LayerNorm(self.dim)
        self.mamba_norm = nn.LayerNorm(sequences * self.dim)
        self.feature_projection = nn.Linear((1 + sequences) * self.dim, _FEATURE)
        self.pooled_dim = _FEATURE

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        whole = mean_over_frames(self.class_tokens(hidden), batch)
        local = self.mamba(scan_sequences(self.patch_tokens(hidden, batch), self.zone))
        parts = self.global_norm(whole), self.mamba_norm(local.reshape(batch, -1))
        return self.feature_projection(torch.cat(parts, dim=1))


class DeMambaXClip(DeMambaClip, XClip):
    zone = 1


def scan_sequences(tokens: Tensor, zone: int) -> Tensor:
    """(B, T, P, D) to (B·P/zone², zone²·T, D), in the authors' order.

    The paper describes each sequence as one zone×zone square followed through time. The code
    instead cuts the frame into zone×zone blocks, lists the tokens by block, frame, row and column,
    and cuts that list into runs. A run is thus neighbouring patches, from one frame or two. It is
    then reordered as if it were a square through time: down one column and up the next.
    """
    _, frames, patches, _ = tokens.shape
    block = round(patches**0.5) // zone
    listed = rearrange(tokens, "b t (i y j x) d -> (b i j t y x) d", i=zone, j=zone, y=block)
    runs = rearrange(
        listed, "(n t row column) d -> n column row t d", t=frames, row=zone, column=zone
    )
    snake = [run.flip(1) if column % 2 else run for column, run in enumerate(runs.unbind(1))]
    return torch.cat(snake, dim=1).flatten(1, 2)
