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
from cfi.models.backbones.base import Transformer
from cfi.models.heads import DualHead, Output, SingleHead
from cfi.models.probe import Probe
from cfi.models.readouts import VPVP, LayerStream, layer_statistics, neuron_statistics
from cfi.settings import Head, Readout

_LAYERS_READ = (4, 5, 6, 7, 8, 9)  # of 12; other depths are read at the same shares
# Beside the layer statistics. At full strength V-PVP learns the training videos' subjects first.
_VPVP_SHARE = 0.1
_STATES_PROBED, _NEURONS_PROBED = (2, 4, 6, 8, 10, 12), (5, 6, 7, 8, 9, 10)


class Encoded(NamedTuple):
    """All that the readouts need of a batch. While the backbone is frozen, it can be kept."""

    pooled: Tensor
    tokens: Tensor | None
    statistics: Tensor | None

    def each(self, change: Callable[[Tensor], Tensor]) -> "Encoded":
        tokens, statistics = (None if t is None else change(t) for t in self[1:])
        return Encoded(change(self.pooled), tokens, statistics)


class Reading(NamedTuple):
    """What is left of each clip once its tokens are read. From here on, clips meet."""

    feature: Tensor
    statistics: Tensor | None


def join(parts: Sequence[Encoded]) -> Encoded:
    """Concatenate batches. A field that one of them lacks is left out."""
    if len(parts) == 1:
        return parts[0]
    pooled, *optional = zip(*parts, strict=True)
    tokens, statistics = (None if any(t is None for t in ts) else torch.cat(ts) for ts in optional)
    return Encoded(torch.cat(pooled), tokens, statistics)


def _blocks(backbone: Backbone, of_twelve: Sequence[int]) -> list[int]:
    return sorted({math.ceil(backbone.depth * n / 12) for n in of_twelve})


class Classifier(nn.Module):
    """The readout and the head. They run in float32, as velocities are small differences.

    Beside a probe, the head moves the logit by at most `vote`.
    """

    vote: Tensor

    def __init__(self, backbone: Backbone, readout: Readout, head: Head, vote: float) -> None:
        super().__init__()
        if readout != "pooled" and (backbone.needs_pooled or not backbone.has_tokens):
            raise CfiError("This backbone is read through its own feature. Add readout=pooled.")
        self.readout = readout
        self.layers: list[int] = []  # the blocks whose states are read
        self.neurons: list[int] = []  # and those whose MLPs are
        self.vpvp = self.stream = self.probe = None
        self.width = backbone.pooled_dim if readout == "pooled" else backbone.dim
        if readout.startswith("vpvp"):
            if backbone.steps < 2:
                raise CfiError("V-PVP reads motion. Raise clip.frames, or add readout=mean.")
            self.vpvp, self.width = VPVP(backbone.dim), VPVP.width
        if readout == "vpvp-layers":
            self.layers = _blocks(backbone, _LAYERS_READ)
            self.stream = LayerStream(3 * len(self.layers) * backbone.dim)
        if readout == "vpvp-neurons":
            assert isinstance(backbone, Transformer)
            self.layers = _blocks(backbone, _STATES_PROBED)
            self.neurons = _blocks(backbone, _NEURONS_PROBED)
            self.probe = Probe(
                (3 + bool(backbone.leading)) * len(self.layers) * backbone.dim,
                2 * sum(backbone.mlp_output(n).in_features for n in self.neurons),
            )
            self.register_buffer("vote", torch.tensor(vote))
        self.head = self.new_head(head)

    def new_head(self, head: Head) -> nn.Module:
        if head == "dual":
            return DualHead(self.width)
        return SingleHead(self.width, dropout=0.3 if self.vpvp else 0.0)

    def forward(self, encoded: Encoded) -> Output:
        return self.decide(self.read(encoded))

    def read(self, encoded: Encoded) -> Reading:
        with torch.autocast(encoded.pooled.device.type, enabled=False):
            return Reading(self._feature(encoded), encoded.statistics if self.layers else None)

    def decide(self, reading: Reading) -> Output:
        feature, statistics = reading
        with torch.autocast(feature.device.type, enabled=False):
            if self.stream is not None:
                feature = _VPVP_SHARE * feature + self.stream(statistics)
            output = self.head(feature)
            if self.probe is None:
                return output
            probed = self.probe(statistics)
            logit = probed + self.vote * (output.logit / 2).tanh()
            return output._replace(logit=logit, parts=(probed, output.logit))

    def _feature(self, encoded: Encoded) -> Tensor:
        if self.readout == "pooled" or encoded.tokens is None:
            return encoded.pooled
        if self.vpvp is None:  # tokens come before the backbone's final norm, at any scale
            return nn.functional.layer_norm(encoded.tokens.mean(dim=(1, 2)), (self.width,))
        return self.vpvp(encoded.tokens)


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
        vote: float = 0.0,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.classifier = Classifier(backbone, readout, head, vote)
        self.dtype = dtype
        # Autocast would convert the frozen weights at every call.
        for module in backbone.blocks.modules() if isinstance(backbone, Transformer) else ():
            if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.to(dtype)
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
            found = self.backbone.tap(
                to_float(clips), self.classifier.layers, self.classifier.neurons
            )
        statistics = layer_statistics(found.layers) if found.layers else None
        if statistics is not None and found.neurons:
            statistics = torch.cat(
                [statistics, *found.classes, neuron_statistics(found.neurons)], 1
            )
        tokens = None if found.tokens is None else found.tokens.float()
        return Encoded(found.pooled.float(), tokens, statistics)
