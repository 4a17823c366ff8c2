"""Fetching and loading the tiny autoencoders, whose files are bare state dicts."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor, nn

from cfi.models.autoencoders.base import Autoencoder, Lengths, ShapeRule, channels_last, multiples
from cfi.models.autoencoders.files import WidthOf, files_revision, restore
from cfi.models.autoencoders.registry import TaehvSpec, TinySpec
from cfi.models.autoencoders.tiny.layers import TimeGrow
from cfi.models.autoencoders.tiny.taehv import Taehv
from cfi.models.autoencoders.tiny.taesd import Taef2, Taesdv
from cfi.models.checkpoints import read_state_dict
from cfi.models.weights import download, local_weights

_TAESD_CLASSES = {"TAESD": Taef2, "TAESDV": Taesdv}


class TinyAutoencoder(Autoencoder):
    """Frames in [0, 1], with no latent scaling and no sampling."""

    batch_pixels = 2**23

    def __init__(self, network: nn.Module, rule: ShapeRule, dtype: torch.dtype) -> None:
        super().__init__(channels_last(network), rule, dtype)
        self.per_frame = isinstance(network, Taef2)

    def round_trip(self, clips: Tensor, captions: Sequence[str]) -> Tensor:
        layout = torch.channels_last
        frames = [x.to(self.dtype, copy=True, memory_format=layout) for x in clips.unbind(1)]
        return torch.stack(list(self.network(frames)), 1)


class TinyCheckpoint:
    def __init__(self, spec: TinySpec) -> None:
        self.spec = spec
        # The author publishes every model as .pth too, and that is the file most people have.
        self.files = [
            local_weights(f"{PurePosixPath(url).stem}.pth") or download(url, sha256=sha256)
            for url, sha256 in spec.files.items()
        ]

    def provenance(self) -> dict[str, str | None]:
        return {"class": self.spec.family, "revision": files_revision(self.files), "tiling": "off"}

    def load(self, device: torch.device, dtype: torch.dtype) -> Autoencoder:
        spec, state = self.spec, _read(self.files)
        if not isinstance(spec, TaehvSpec):
            kind = _TAESD_CLASSES[spec.family]
            network = restore(
                lambda width_of: kind(width_of("encoder.0"), spec.latent_channels),
                state,
                self.files[0],
                dtype,
            )
            return TinyAutoencoder(network, ShapeRule.square(multiples(1), 8), dtype)

        def build(width_of: WidthOf) -> Taehv:
            taehv = Taehv(spec, width_of("encoder.0"), _decoder_widths(spec, width_of))
            _keep_last_rows(taehv, state)
            return taehv

        rule = ShapeRule.square(Lengths(*spec.frames), 8 * spec.patch)
        return TinyAutoencoder(restore(build, state, self.files[0], dtype), rule, dtype)


def _read(files: list[Path]) -> dict[str, Tensor]:
    """One file with the whole model, or an encoder's and a decoder's."""
    prefixes = ("",) if len(files) == 1 else ("encoder.", "decoder.")
    return {
        f"{prefix}{key}": tensor
        for prefix, path in zip(prefixes, files, strict=True)
        for key, tensor in read_state_dict(path).items()
    }


def _decoder_widths(spec: TaehvSpec, width_of: WidthOf) -> list[int]:
    if spec.decoder == "super":
        return [width_of("decoder.0"), *(width_of(f"decoder.{i}") // 4 for i in (4, 11, 18))]
    return [width_of(f"decoder.{i}") for i in (1, 8, 14, 20)]


def _keep_last_rows(network: Taehv, state: dict[str, Tensor]) -> None:
    """Some files store a time layer that makes more frames than the model uses: the last count."""
    for name, layer in network.named_modules():
        if isinstance(layer, TimeGrow) and (key := f"{name}.conv.weight") in state:
            state[key] = state[key][-layer.conv.out_channels :]
