"""What every backbone offers, and the walk through the blocks that the transformers share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import get_ident
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from cfi.base.errors import CfiError
from cfi.models.backbones.inputs import IMAGENET, Normalisation, Rules
from cfi.models.backbones.source import Config, Source


class Features(NamedTuple):
    tokens: Tensor | None  # (B, T', P, D): the last block's patches, raster order, no final norm
    pooled: Tensor  # (B, pooled_dim): the backbone's own clip feature
    layers: tuple[Tensor, ...]  # like `tokens`, after each requested block


class Taps(NamedTuple):
    """`Features`, and more from within the blocks."""

    tokens: Tensor | None
    pooled: Tensor
    layers: tuple[Tensor, ...]
    classes: tuple[Tensor, ...] = ()  # (B, D): those blocks' class tokens, if the model has any
    neurons: tuple[Tensor, ...] = ()  # (B, T', P, N): the hidden activations of requested MLPs


Within = tuple[tuple[Tensor, ...], ...]  # the last three fields of `Taps`


class Midway(NamedTuple):
    """Clips on their way through a transformer."""

    blocks: int  # that they have passed
    state: Tensor  # (B, ...)


class Backbone(nn.Module):
    """Clips in, features out. Pretrained weights live in `model`, and all others beside it."""

    has_tokens: ClassVar[bool] = False
    # True where the pooled feature is the point of the model, so that no other readout makes sense.
    needs_pooled: ClassVar[bool] = False
    usual_normalisation: ClassVar[Normalisation] = IMAGENET  # for a copy that names none

    dim: int
    pooled_dim: int
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, source: Source, config: Config, frames: int, size: int) -> None:
        super().__init__()
        self.frames, self.size, self.steps = frames, size, frames
        self._frame_rule = self.rules(config).frames
        self.mean, self.std = self.read_normalisation(source)
        for name, values in (("pixel_mean", self.mean), ("pixel_std", self.std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        self.build(source, config)
        self.revision = source.revision
        self.hub_id = source.repo if source.revision else None

    @classmethod
    def read_config(cls, source: Source) -> Config:
        return source.config

    @classmethod
    def rules(cls, config: Config) -> Rules:
        """What the model can take. An empty config stands for the registry's checkpoint."""
        raise NotImplementedError

    def read_normalisation(self, source: Source) -> Normalisation:
        return self.usual_normalisation

    def build(self, source: Source, config: Config) -> None:
        """Make the modules, load their weights and set the dimensions."""
        raise NotImplementedError

    def features(self, pixels: Tensor, layers: Sequence[int], neurons: Sequence[int]) -> Taps:
        raise NotImplementedError

    @property
    def depth(self) -> int:
        """The number of blocks whose tokens can be asked for."""
        return 0

    def forward(self, clips: Tensor, layers: Sequence[int] = ()) -> Features:
        """clips: (B, T, C, H, W), float in [0, 1]. layers: block numbers, from 1 to `depth`."""
        return Features(*self.tap(clips, layers, ())[:3])

    def tap(self, clips: Tensor, layers: Sequence[int], neurons: Sequence[int]) -> Taps:
        if wrong := [layer for layer in (*layers, *neurons) if not 1 <= layer <= self.depth]:
            advice = f"Choose from 1 to {self.depth}." if self.depth else "Ask for none."
            raise CfiError(f"The backbone has no block {wrong[0]}. {advice}")
        return self.features(self.normalised(clips), layers, neurons)

    def normalised(self, clips: Tensor) -> Tensor:
        if not (
            clips.is_floating_point()
            and clips.shape[2:] == (3, self.size, self.size)
            and self._frame_rule.allows(clips.shape[1])
        ):
            raise CfiError(
                f"The backbone got {clips.dtype} clips of shape {tuple(clips.shape)}. Give floats "
                f"in [0, 1] of shape (B, {self.frames}, 3, {self.size}, {self.size})."
            )
        return (clips - self.pixel_mean).div_(self.pixel_std).to(self.pixel_std.dtype)


class Transformer(Backbone):
    """A pretrained stack of blocks, run one by one so that only the wanted states are kept."""

    has_tokens = True
    blocks_path: ClassVar[str]  # the list of blocks, within `model`
    lora_targets: ClassVar[tuple[str, ...]]  # the query and value projections, within a block
    mlp_path: ClassVar[str] = "mlp"  # within a block; its last projection follows the neurons
    pooling_paths: ClassVar[tuple[str, ...]]  # what comes after the blocks, within `model`

    model: Any
    patches: int  # P
    leading: int = 1  # class and register tokens
    pooling_layers: Sequence[int] = ()  # the blocks before the last that `pool` reads

    def __init__(self, source: Source, config: Config, frames: int, size: int) -> None:
        super().__init__(source, config, frames, size)
        self.model.requires_grad_(False)
        self.tuned: list[nn.Module] = []  # the parts of `model` that follow `train()`

    @property
    def blocks(self) -> nn.ModuleList:
        return self.model.get_submodule(self.blocks_path)

    @property
    def depth(self) -> int:
        return len(self.blocks)

    @property
    def frozen_depth(self) -> int:
        """How many of the first blocks never train, and are not needed by `pool`."""
        trained = (
            number
            for number, block in enumerate(self.blocks, 1)
            if any(weight.requires_grad for weight in block.parameters())
        )
        return min([*trained, *self.pooling_layers, self.depth]) - 1

    def mlp_output(self, layer: int) -> nn.Linear:
        """The projection whose input is a block's neurons."""
        mlp = self.blocks[layer - 1].get_submodule(self.mlp_path)
        return [module for module in mlp.modules() if isinstance(module, nn.Linear)][-1]

    def train(self, mode: bool = True) -> Self:
        """Frozen parts stay in eval mode: DINOv3, for one, jitters its positions otherwise."""
        super().train(mode)
        self.model.eval()
        for module in self.tuned:
            module.train(mode)
        return self

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """The first block's input, and the keyword arguments of every block."""
        raise NotImplementedError

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        """The clip feature, from the last block's state and those of `pooling_layers`."""
        raise NotImplementedError

    def patch_tokens(self, hidden: Tensor, batch: int) -> Tensor:
        return hidden[:, self.leading :].reshape(batch, -1, self.patches, hidden.shape[-1])

    def features(
        self,
        pixels: Tensor,
        layers: Sequence[int],
        neurons: Sequence[int],
        start: Midway | None = None,
    ) -> Taps:
        """From `start`, the blocks before it are left out, and so are their taps."""
        kept, taps = self._walk(pixels, layers, neurons, start, self.depth)
        last, batch = kept[self.depth], len(pixels)
        pooled = self.pool(last, batch, kept).to(pixels.dtype)
        return Taps(self.patch_tokens(last, batch), pooled, *taps)

    def begin(
        self, pixels: Tensor, layers: Sequence[int], neurons: Sequence[int]
    ) -> tuple[Midway, Within]:
        """The clips after `frozen_depth` blocks, and the taps of those."""
        stop = self.frozen_depth
        kept, taps = self._walk(pixels, layers, neurons, None, stop)
        return Midway(stop, kept[stop].unflatten(0, (len(pixels), -1))), taps

    def _walk(
        self,
        pixels: Tensor,
        layers: Sequence[int],
        neurons: Sequence[int],
        start: Midway | None,
        stop: int,
    ) -> tuple[dict[int, Tensor], Within]:
        hidden, arguments = self.embed(pixels)
        # Under autocast the running sum stays in float32: readouts take small differences of it.
        hidden = start.state.flatten(0, 1) if start else hidden.to(pixels.dtype)
        kept, batch = {}, len(pixels)
        with self._watching(neurons) as seen:
            for n in range(start.blocks + 1 if start else 1, stop + 1):
                output = self.blocks[n - 1](hidden, **arguments)
                hidden = output[0] if isinstance(output, tuple) else output
                if n in (*layers, *self.pooling_layers, stop):
                    kept[n] = hidden
        states = [kept[n] for n in layers if n in kept]
        return kept, (
            tuple(self.patch_tokens(state, batch) for state in states),
            tuple(mean_over_frames(state[:, 0], batch) for state in states if self.leading),
            tuple(self.patch_tokens(seen[n], batch) for n in neurons if n in seen),
        )

    @contextmanager
    def _watching(self, layers: Sequence[int]) -> Iterator[dict[int, Tensor]]:
        """The neurons of these blocks, as they pass in this thread."""
        seen: dict[int, Tensor] = {}
        thread = get_ident()

        def keep(layer: int, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if get_ident() == thread:
                seen[layer] = inputs[0]

        with ExitStack() as hooks:
            for n in layers:
                hooks.enter_context(self.mlp_output(n).register_forward_pre_hook(partial(keep, n)))
            yield seen


def mean_over_frames(features: Tensor, batch: int) -> Tensor:
    """(B·T, D) to (B, D)."""
    return features.unflatten(0, (batch, -1)).mean(1)
