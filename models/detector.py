"""A backbone, a readout and a head, as one network."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cfi.base.errors import CfiError
from cfi.base.pixels import to_float
from cfi.models.backbones import Backbone
from cfi.models.heads import DualHead, Output, SingleHead
from cfi.models.readouts import VPVP, LayerStream, layer_statistics
from cfi.settings import Head, Readout

_LAYERS_READ = (4, 5, 6, 7, 8, 9)  # of 12; other depths are read at the same shares
# Beside the layer statistics. At full strength V-PVP learns the training videos' subjects first.
_VPVP_SHARE = 0.1


class Encoded(NamedTuple):
    """All that the readouts need of a batch. While the backbone is frozen, it can be kept."""

    pooled: Tensor
    tokens: Tensor | None
    statistics: Tensor | None

    def each(self, change: Callable[[Tensor], Tensor]) -> "Encoded":
        tokens, statistics = (None if t is None else change(t) for t in self[1:])
        return Encoded(change(self.pooled), tokens, statistics)


def join(parts: Sequence[Encoded]) -> Encoded:
    """Concatenate batches. A field that one of them lacks is left out."""
    if len(parts) == 1:
        return parts[0]
    pooled, *optional = zip(*parts, strict=True)
    tokens, statistics = (None if any(t is None for t in ts) else torch.cat(ts) for ts in optional)
    return Encoded(torch.cat(pooled), tokens, statistics)


class Classifier(nn.Module):
    """The readout and the head. They run in float32, as velocities are small differences."""

    def __init__(self, backbone: Backbone, readout: Readout, head: Head) -> None:
        super().__init__()
        if readout != "pooled" and (backbone.needs_pooled or not backbone.has_tokens):
            raise CfiError("This backbone is read through its own feature. Add readout=pooled.")
        self.readout = readout
        self.layers: list[int] = []
        self.vpvp = self.stream = None
        self.width = backbone.pooled_dim if readout == "pooled" else backbone.dim
        if readout.startswith("vpvp"):
            if backbone.steps < 2:
                raise CfiError("V-PVP reads motion. Raise clip.frames, or add readout=mean.")
            self.vpvp, self.width = VPVP(backbone.dim), VPVP.width
        if readout == "vpvp-layers":
            self.layers = sorted({math.ceil(backbone.depth * n / 12) for n in _LAYERS_READ})
            self.stream = LayerStream(3 * len(self.layers) * backbone.dim)
        self.head = self.new_head(head)

    def new_head(self, head: Head) -> nn.Module:
        if head == "dual":
            return DualHead(self.width)
        return SingleHead(self.width, dropout=0.3 if self.vpvp else 0.0)

    def forward(self, encoded: Encoded) -> Output:
        with torch.autocast(encoded.pooled.device.type, enabled=False):
            return self.head(self._feature(encoded))

    def _feature(self, encoded: Encoded) -> Tensor:
        if self.readout == "pooled" or encoded.tokens is None:
            return encoded.pooled
        if self.vpvp is None:  # tokens come before the backbone's final norm, at any scale
            return nn.functional.layer_norm(encoded.tokens.mean(dim=(1, 2)), (self.width,))
        feature = self.vpvp(encoded.tokens)
        if self.stream is None:
            return feature
        return _VPVP_SHARE * feature + self.stream(encoded.statistics)


class Detector(nn.Module):
    """Clips (B, T, C, H, W) to logits. The backbone runs in `dtype`, under autocast.

    `chunk` clips pass through the backbone at a time. Their activations are then computed again
    in the backward pass, so that the memory does not grow with the batch.
    """

    def __init__(
        self,
        backbone: Backbone,
        *,
        readout: Readout,
        head: Head,
        dtype: torch.dtype = torch.float32,
        chunk: int | None = None,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.classifier = Classifier(backbone, readout, head)
        self.dtype = dtype
        # False for a backbone with parts that start from random weights, and so always train.
        self.pretrained = all(name.startswith("model.") for name, _ in backbone.named_parameters())
        # A network with no tokens has batch norms, which must see the whole batch.
        self.chunk = chunk if backbone.has_tokens else None

    def forward(self, clips: Tensor | Encoded) -> Output:
        return self.classifier(clips if isinstance(clips, Encoded) else self.encode(clips))

    def encode(self, clips: Tensor) -> Encoded:
        chunks = clips.split(self.chunk or len(clips))
        if len(chunks) > 1 and torch.is_grad_enabled():
            return join([checkpoint(self._encode, chunk, use_reentrant=False) for chunk in chunks])
        return join([self._encode(chunk) for chunk in chunks])

    def _encode(self, clips: Tensor) -> Encoded:
        with torch.autocast(clips.device.type, self.dtype, enabled=self.dtype != torch.float32):
            tokens, pooled, layers = self.backbone(to_float(clips), self.classifier.layers)
        return Encoded(
            pooled.float(),
            None if tokens is None else tokens.float(),
            layer_statistics(layers) if layers else None,
        )
