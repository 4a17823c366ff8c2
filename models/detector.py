"""A backbone, a readout and a head, as one network."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cfi.base.errors import CfiError
from cfi.base.pixels import to_float
from cfi.models.backbones import Backbone
from cfi.models.backbones.base import Midway, Transformer, Within
from cfi.models.heads import DualHead, Output, SingleHead
from cfi.models.probe import Probe
from cfi.models.readouts import VPVP, LayerStream, layer_statistics, neuron_statistics
from cfi.settings import Head, Readout

_LAYERS_READ = (4, 5, 6, 7, 8, 9)  # of 12; other depths are read at the same shares
# Beside the layer statistics. At full strength V-PVP learns the training videos' subjects first.
_VPVP_SHARE = 0.1
_STATES_PROBED, _NEURONS_PROBED = (2, 4, 6, 8, 10, 12), (5, 6, 7, 8, 9, 10)
_CPU_TOKENS = 2048  # a CPU takes a batch in parts of about this size, which stay in its cache


class Encoded(NamedTuple):
    """All that the readouts need of a batch. While the backbone is frozen, it can be kept."""

    pooled: Tensor
    tokens: Tensor | None
    statistics: Tensor | None

    def each(self, change: Callable[[Tensor], Tensor]) -> "Encoded":
        tokens, statistics = (None if t is None else change(t) for t in self[1:])
        return Encoded(change(self.pooled), tokens, statistics)


class Stem(NamedTuple):
    """A batch after the blocks that never train, and their statistics. It can always be kept."""

    state: Tensor
    layers: Tensor
    classes: Tensor
    neurons: Tensor

    def each(self, change: Callable[[Tensor], Tensor]) -> "Stem":
        return Stem(*map(change, self))


Held = TypeVar("Held", Encoded, Stem)


class Reading(NamedTuple):
    """What is left of each clip once its tokens are read. From here on, clips meet."""

    feature: Tensor
    statistics: Tensor | None


def join(parts: Sequence[Held]) -> Held:
    """Concatenate batches. A field that one of them lacks is left out."""
    if len(parts) == 1:
        return parts[0]
    fields: list[Any] = [
        None if any(t is None for t in ts) else torch.cat(ts) for ts in zip(*parts, strict=True)
    ]
    return type(parts[0])(*fields)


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

    `chunk` clips pass through the backbone at a time. The activations of the blocks that train are
    then computed again in the backward pass, so that the memory barely grows with the batch.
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

    @property
    def stem_depth(self) -> int:
        return self.backbone.frozen_depth if isinstance(self.backbone, Transformer) else 0

    @torch.no_grad()
    def begin(self, clips: Tensor) -> Stem:
        """The first part of `encode`, for a detector with a `stem_depth`."""
        return join([self._begin(clips[part]) for part in self._parts(clips)])

    def encode(self, clips: Tensor, stem: Stem | None = None) -> Encoded:
        encode: Callable[[Tensor, Stem | None], Encoded] = self._encode
        if len(clips) > (self.chunk or len(clips)) and torch.is_grad_enabled():
            encode = partial(checkpoint, self._encode, use_reentrant=False)
            stem = stem or (self.begin(clips) if self.stem_depth else None)
        return join(
            [encode(clips[at], stem and stem.each(itemgetter(at))) for at in self._parts(clips)]
        )

    def _parts(self, clips: Tensor) -> list[slice]:
        size, backbone = self.chunk or len(clips), self.backbone
        if clips.is_cpu and isinstance(backbone, Transformer):
            size = min(size, max(1, _CPU_TOKENS // (backbone.steps * backbone.patches)))
        return [slice(at, at + size) for at in range(0, len(clips), size)]

    def _begin(self, clips: Tensor) -> Stem:
        backbone, own = self.backbone, self.classifier
        assert isinstance(backbone, Transformer)
        with self._autocast(clips):
            pixels = backbone.normalised(to_float(clips))
            midway, within = backbone.begin(pixels, own.layers, own.neurons)
        return Stem(midway.state, *self._statistics(within, midway.state))

    def _encode(self, clips: Tensor, stem: Stem | None) -> Encoded:
        backbone, own = self.backbone, self.classifier
        with self._autocast(clips):
            if stem and isinstance(backbone, Transformer):
                start = Midway(backbone.frozen_depth, stem.state)
                pixels = backbone.normalised(to_float(clips))
                found = backbone.features(pixels, own.layers, own.neurons, start)
            else:
                found = backbone.tap(to_float(clips), own.layers, own.neurons)
        pooled = found.pooled.float()
        tokens = None if found.tokens is None else found.tokens.float()
        if not own.layers:
            return Encoded(pooled, tokens, None)
        kinds = self._statistics(found[2:], pooled)
        if stem:
            kinds = [kind for pair in zip(stem[1:], kinds, strict=True) for kind in pair]
        return Encoded(pooled, tokens, torch.cat(kinds, dim=1))

    def _statistics(self, within: Within, like: Tensor) -> list[Tensor]:
        """Of the states, the class tokens and the neurons. A kind that is not read has width 0."""
        layers, classes, neurons = within
        nothing = like.new_empty(len(like), 0, dtype=torch.float32)
        return [
            layer_statistics(layers) if layers else nothing,
            torch.cat(classes, dim=1) if classes and self.classifier.probe else nothing,
            neuron_statistics(neurons) if neurons else nothing,
        ]

    def _autocast(self, clips: Tensor) -> torch.autocast:
        return torch.autocast(clips.device.type, self.dtype, enabled=self.dtype != torch.float32)
