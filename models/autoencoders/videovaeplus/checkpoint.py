"""Loading the VideoVAE+ weights that the user has put in `CFI_WEIGHTS`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.models.autoencoders.base import Autoencoder, ShapeRule, multiples
from cfi.models.autoencoders.files import WidthOf, files_revision, restore
from cfi.models.autoencoders.registry import VideoVaePlusSpec
from cfi.models.autoencoders.videovaeplus.attention import TextWidths
from cfi.models.autoencoders.videovaeplus.captions import CaptionEncoder, find_text_encoder
from cfi.models.autoencoders.videovaeplus.network import VideoVaePlus
from cfi.models.checkpoints import read_state_dict
from cfi.models.weights import local_weights


class VideoVaePlusAutoencoder(Autoencoder):
    def __init__(
        self, network: VideoVaePlus, text_encoder: CaptionEncoder | None, dtype: torch.dtype
    ) -> None:
        super().__init__(network, ShapeRule.square(multiples(4), 8), dtype)
        self.text_encoder = text_encoder
        self.requires_grad_(False).eval()

    def round_trip(self, clips: Tensor, captions: Sequence[str]) -> Tensor:
        text = None if self.text_encoder is None else self.text_encoder(captions)
        pixels = (2 * clips - 1).to(self.dtype).transpose(1, 2).contiguous()
        return (self.network(pixels, text).transpose(1, 2).float() + 1) / 2


class VideoVaePlusCheckpoint:
    def __init__(self, spec: VideoVaePlusSpec) -> None:
        file = local_weights(f"{Path(spec.file).stem}.safetensors") or local_weights(spec.file)
        if file is None:
            raise CfiError(
                f"cfi does not fetch the VideoVAE+ weights ({spec.licence}). Download {spec.file} "
                "through the links at https://github.com/VideoVerses/VideoVAEPlus, and set "
                "CFI_WEIGHTS to the folder that holds it."
            )
        self.spec, self.file = spec, file
        self.text = find_text_encoder() if spec.captions else None

    def provenance(self) -> dict[str, str | None]:
        record: dict[str, str | None] = {
            "class": self.spec.family,
            "revision": files_revision([self.file]),
            "tiling": "off",
        }
        return record | ({"text_encoder_revision": self.text.revision} if self.text else {})

    def load(self, device: torch.device, dtype: torch.dtype) -> Autoencoder:
        state = read_state_dict(self.file)
        state = {key: value for key, value in state.items() if not key.startswith("loss.")}
        text_encoder = CaptionEncoder(self.text.folder, dtype) if self.text else None

        def build(width_of: WidthOf) -> VideoVaePlus:
            widths = [width_of(f"encoder.down.{i}.block.0.conv1") for i in range(4)]
            time_widths = [
                width_of(f"encoder_temporal.{layer}.conv")
                for layer in ("conv_in", "mid_blocks.0.down", "mid_blocks.1.down")
            ]
            text = None
            if text_encoder is not None:
                attention = width_of("encoder.down.0.attn.0.to_q")
                text = TextWidths(text_encoder.model.config.d_model, attention)
            return VideoVaePlus(self.spec.latent_channels, widths, time_widths, text)

        return VideoVaePlusAutoencoder(restore(build, state, self.file, dtype), text_encoder, dtype)
