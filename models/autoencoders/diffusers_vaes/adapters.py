"""Each diffusers class's layout, pixel range, shape rule and quirks.

The rules are stated here because the classes' own ratio attributes are missing or wrong, and a
clip that breaks a rule mostly comes back shorter, shifted or black, without an error.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cfi.models.autoencoders.base import (
    Autoencoder,
    Lengths,
    ShapeRule,
    channels_last,
    multiples,
)
from cfi.models.autoencoders.diffusers_vaes.tuning import tune


class VideoAdapter(Autoencoder):
    """(B, C, T, H, W) in [-1, 1]. Latents are never scaled, and never sampled."""

    network: Any
    tiling = "off"

    def round_trip(self, clips: Tensor, captions: Sequence[str]) -> Tensor:
        black, white = self.pixel_range(clips)
        pixels = (clips * (white - black) + black).to(self.dtype)
        return (self.reconstruct(pixels).float() - black) / (white - black)

    def pixel_range(self, like: Tensor) -> tuple[float | Tensor, float | Tensor]:
        return -1.0, 1.0

    def reconstruct(self, pixels: Tensor) -> Tensor:
        return self.decode(self.encode(pixels.transpose(1, 2).contiguous())).transpose(1, 2)

    def encode(self, pixels: Tensor) -> Tensor:
        latents = self.network.encode(pixels)[0]  # the Tiny and DC classes have no distribution
        return latents if isinstance(latents, Tensor) else latents.mode()

    def decode(self, latents: Tensor) -> Tensor:
        return self.network.decode(latents).sample


class ImageAdapter(VideoAdapter):
    per_frame = True

    def __init__(self, network: Any, rule: ShapeRule, dtype: torch.dtype) -> None:
        super().__init__(channels_last(tune(network)), rule, dtype)

    def reconstruct(self, pixels: Tensor) -> Tensor:
        frames = pixels[:, 0].clone(memory_format=torch.channels_last)
        latents = self.encode(frames).contiguous(memory_format=torch.channels_last)
        return self.decode(latents).unsqueeze(1)


class TemporalDecoder(VideoAdapter):
    def reconstruct(self, pixels: Tensor) -> Tensor:
        latents = self.encode(pixels.flatten(0, 1))
        frames = self.network.decode(latents, num_frames=pixels.shape[1]).sample
        return frames.unflatten(0, pixels.shape[:2])


class HunyuanVideo(VideoAdapter):
    def __init__(self, network: Any, rule: ShapeRule, dtype: torch.dtype) -> None:
        # On by default, this cuts clips past 16 frames into tiles and cross-fades them.
        network.use_framewise_encoding = network.use_framewise_decoding = False
        super().__init__(network, rule, dtype)


class HunyuanVideo15(VideoAdapter):
    batch_pixels = 0  # its attention mask has the wrong shape for more than one clip


class Ltx(VideoAdapter):
    def decode(self, latents: Tensor) -> Tensor:
        conditioned = self.network.config.timestep_conditioning
        timestep = latents.new_zeros(len(latents)) if conditioned else None

        # Some decoders inject noise. Their blocks take a generator, but `decode` passes none on.
        noise = {"generator": torch.Generator(latents.device).manual_seed(0)}
        decoder = self.network.decoder
        with ExitStack() as hooks:
            for block in (decoder.mid_block, *decoder.up_blocks):
                hooks.enter_context(
                    block.register_forward_pre_hook(
                        lambda _, args, kwargs: (args, kwargs | noise), with_kwargs=True
                    )
                )
            return self.network.decode(latents, timestep).sample


class Magvit(VideoAdapter):
    def reconstruct(self, pixels: Tensor) -> Tensor:
        try:
            return super().reconstruct(pixels)
        finally:
            self.network._clear_conv_cache()  # or one failure would spoil every later clip


class Allegro(VideoAdapter):
    tiling = "spatial and temporal"
    batch_pixels = 0  # its tiling takes one clip at a time

    def __init__(self, network: Any, rule: ShapeRule, dtype: torch.dtype) -> None:
        network.enable_tiling()
        super().__init__(network, rule, dtype)

    def decode(self, latents: Tensor) -> Tensor:
        return super().decode(latents).transpose(1, 2)  # it alone returns (B, T, C, H, W)


class MiniMaxH3(VideoAdapter):
    tiling = "spatial"

    def pixel_range(self, like: Tensor) -> tuple[Tensor, Tensor]:
        imagenet = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
        mean, deviation = like.new_tensor(imagenet).view(2, 3, 1, 1)
        return -mean / deviation, (1 - mean) / deviation


class Kandinsky6(VideoAdapter):
    def pixel_range(self, like: Tensor) -> tuple[float, float]:
        return -1.0, 255 / 128 - 1


class VidTok(VideoAdapter):
    def reconstruct(self, pixels: Tensor) -> Tensor:
        # Only `forward` pads for the causal warm-up and trims it again.
        output = self.network(pixels.transpose(1, 2), sample_posterior=False)
        return output.sample.transpose(1, 2)


@dataclass(frozen=True)
class DiffusersClass:
    adapter: type[VideoAdapter]
    rule: Callable[[Any], ShapeRule]  # from the loaded network
    float32_on: tuple[str, ...] = ()  # device types that lack its half-precision kernels


def _causal(step: int, stride: int) -> Callable[[Any], ShapeRule]:
    return lambda _: ShapeRule.square(Lengths(1, step), stride)


def _halving(widths: str) -> Callable[[Any], ShapeRule]:
    """Any number of frames, with the size halved between the levels that `widths` lists."""
    return lambda vae: ShapeRule.square(multiples(1), 2 ** (len(vae.config[widths]) - 1))


def _wan(vae: Any) -> ShapeRule:
    return ShapeRule.square(Lengths(1, 4), 8 * (vae.config.patch_size or 1))


def _cosmos(vae: Any) -> ShapeRule:
    return ShapeRule.square(Lengths(1, 8), vae.config.spatial_compression_ratio)


def _vidtok(vae: Any) -> ShapeRule:
    return ShapeRule.square(multiples(1), 2 ** len(vae.encoder.spatial_ds))


def _whole_tiles(vae: Any) -> ShapeRule:
    return ShapeRule(*map(Lengths, vae.kernel, vae.stride))


CLASSES = {
    "AutoencoderKL": DiffusersClass(ImageAdapter, _halving("block_out_channels")),
    "AutoencoderKLFlux2": DiffusersClass(ImageAdapter, _halving("block_out_channels")),
    "AutoencoderTiny": DiffusersClass(ImageAdapter, _halving("encoder_block_out_channels")),
    "AutoencoderDC": DiffusersClass(ImageAdapter, _halving("encoder_block_out_channels")),
    "AutoencoderKLTemporalDecoder": DiffusersClass(TemporalDecoder, _halving("block_out_channels")),
    "AutoencoderKLWan": DiffusersClass(VideoAdapter, _wan),
    # 4k + 1 is not enough: an even number of latents decodes to three extra frames at the start.
    "AutoencoderKLCogVideoX": DiffusersClass(VideoAdapter, _causal(8, 8)),
    "AutoencoderKLHunyuanVideo": DiffusersClass(HunyuanVideo, _causal(4, 8)),
    "AutoencoderKLHunyuanVideo15": DiffusersClass(HunyuanVideo15, _causal(4, 16)),
    "AutoencoderKLLTXVideo": DiffusersClass(Ltx, _causal(8, 32)),
    "AutoencoderKLLTX2Video": DiffusersClass(Ltx, _causal(8, 32)),
    "AutoencoderKLMochi": DiffusersClass(VideoAdapter, _causal(6, 8)),
    "AutoencoderKLCosmos": DiffusersClass(VideoAdapter, _cosmos, float32_on=("cpu",)),
    "AutoencoderKLAllegro": DiffusersClass(Allegro, _whole_tiles),
    "AutoencoderKLMagvit": DiffusersClass(Magvit, _causal(4, 8)),
    "AutoencoderKLKVAEVideo": DiffusersClass(VideoAdapter, _causal(8, 8)),
    "AutoencoderKLMiniMaxH3": DiffusersClass(
        MiniMaxH3, lambda _: ShapeRule.square(Lengths(22, 17), 16)
    ),
    "Kandinsky6SRVAE": DiffusersClass(Kandinsky6, _causal(4, 16)),
    "AutoencoderVidTok": DiffusersClass(VidTok, _vidtok),
}
