"""Tiny random-weight checkpoints of every autoencoder, in their upstream formats."""

import hashlib
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from cfi.models.autoencoders import AUTOENCODERS
from cfi.models.autoencoders.registry import DiffusersSpec, TaehvSpec, VideoVaePlusSpec
from cfi.models.autoencoders.tiny.taehv import Taehv
from cfi.models.autoencoders.tiny.taesd import Taef2, Taesdv
from cfi.models.autoencoders.videovaeplus.attention import TextWidths
from cfi.models.autoencoders.videovaeplus.captions import TEXT_ENCODER
from cfi.models.autoencoders.videovaeplus.network import VideoVaePlus

# Every registry row, and the supported classes that no row has.
EVERY_MODEL = [*AUTOENCODERS, "AutoencoderKLFlux2", "AutoencoderVidTok"]

_C4 = (8,) * 4
_BASE = {"block_out_channels": _C4, "layers_per_block": 1, "norm_num_groups": 2}
_BLOCKS_2D = {
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
}

# The smallest arguments that keep each class's real compression ratios.
TINY_CLASSES = {
    "AutoencoderKL": _BASE | _BLOCKS_2D,
    "AutoencoderKLFlux2": _BASE | _BLOCKS_2D,
    "AutoencoderTiny": {"encoder_block_out_channels": _C4, "decoder_block_out_channels": _C4},
    "AutoencoderDC": {
        "latent_channels": 4,
        "encoder_block_out_channels": (8,) * 6,
        "decoder_block_out_channels": (8,) * 6,
        "encoder_layers_per_block": (1,) * 6,
        "decoder_layers_per_block": (1,) * 6,
    },
    "AutoencoderKLTemporalDecoder": {
        "block_out_channels": (32,) * 4,
        "down_block_types": _BLOCKS_2D["down_block_types"],
    },
    "AutoencoderKLWan": {"base_dim": 4, "num_res_blocks": 1},
    "AutoencoderKLCogVideoX": _BASE | {"latent_channels": 4},
    "AutoencoderKLHunyuanVideo": _BASE | {"latent_channels": 4},
    "AutoencoderKLHunyuanVideo15": {
        "block_out_channels": (8,) * 5,
        "layers_per_block": 1,
        "latent_channels": 4,
    },
    "AutoencoderKLLTXVideo": {
        "block_out_channels": _C4,
        "decoder_block_out_channels": _C4,
        "layers_per_block": (1,) * 5,
        "decoder_layers_per_block": (1,) * 5,
        "latent_channels": 4,
    },
    "AutoencoderKLLTX2Video": {
        "block_out_channels": (8, 16, 32, 64),
        "decoder_block_out_channels": (8, 16, 32),
        "layers_per_block": (1,) * 5,
        "decoder_layers_per_block": (1,) * 4,
        "latent_channels": 4,
    },
    "AutoencoderKLMochi": {
        "encoder_block_out_channels": (32,) * 4,
        "decoder_block_out_channels": (32,) * 4,
        "layers_per_block": (1,) * 5,
    },
    "AutoencoderKLCosmos": {
        "encoder_block_out_channels": _C4,
        "decode_block_out_channels": _C4,
        "num_layers": 1,
        "latent_channels": 4,
    },
    "AutoencoderKLAllegro": _BASE | {"block_out_channels": (4,) * 4, "sample_size": 128},
    "AutoencoderKLMagvit": _BASE | {"latent_channels": 4},
    "AutoencoderKLKVAEVideo": {"ch": 32, "ch_mult": (1,) * 4, "num_res_blocks": 1, "z_channels": 4},
    "AutoencoderKLMiniMaxH3": _BASE
    | {"block_out_channels": (8,) * 6, "decoder_num_layers": 1, "decoder_num_attention_heads": 1},
    "Kandinsky6SRVAE": {
        "encoder_block_out_channels": (8,) * 5,
        "decoder_block_out_channels": (8,) * 5,
        "layers_per_block": 1,
        "latent_channels": 4,
    },
    "AutoencoderVidTok": {"ch": 8, "ch_mult": [1] * 4, "num_res_blocks": 1},
}
_TINY_ROWS = {
    "wan2.2": {
        "is_residual": True,
        "patch_size": 2,
        "in_channels": 12,
        "out_channels": 12,
        "scale_factor_spatial": 16,
    }
}


_TINY_TEXT = TextWidths(tokens=16, attention=8)
_WORDS = ["<pad>", "</s>", "<unk>", "▁a", "▁cat", "▁dog", "▁runs", "▁sleeps"]


def seeded(label, *shape):
    """Uniform in [0, 1), and the same for the same label everywhere."""
    generator = np.random.default_rng(zlib.crc32(label.encode()))
    return torch.from_numpy(generator.random(shape, dtype=np.float32))


def seeded_fill(state):
    """Weights that follow from the keys and shapes alone, and that keep a signal alive."""
    filled = {}
    for key, tensor in state.items():
        values = 2 * seeded(key, *tensor.shape) - 1
        if tensor.ndim > 1:
            filled[key] = values * (3.5 / tensor[0].numel()) ** 0.5
        else:
            filled[key] = 0.02 * values + key.endswith("weight")
    return filled


def layout(state):
    """All keys and shapes of a state dict, in one line."""
    listing = repr(sorted((key, tuple(tensor.shape)) for key, tensor in state.items()))
    values = sum(tensor.numel() for tensor in state.values())
    return (
        f"{len(state)} keys, {values} values, {hashlib.sha256(listing.encode()).hexdigest()[:16]}"
    )


def skeleton(name, *, tiny):
    """The state dict, without values, of a model that cfi implements: tiny, or as published."""
    spec = AUTOENCODERS[name]
    with torch.device("meta"):
        if isinstance(spec, VideoVaePlusSpec):
            text = (_TINY_TEXT if tiny else TextWidths()) if spec.captions else None
            widths = {"widths": (32,) * 4, "time_widths": (32,) * 3} if tiny else {}
            return VideoVaePlus(spec.latent_channels, text=text, **widths).state_dict()
        if isinstance(spec, TaehvSpec):
            first = {"base": 256, "super": 512, "wide": 1024}[spec.decoder]
            widths = (8,) * 4 if tiny else (first, first // 2, first // 4, 64)
            return Taehv(spec, 8 if tiny else 64, widths).state_dict()
        kind = Taef2 if name == "taef2" else Taesdv
        return kind(8 if tiny else 64, spec.latent_channels).state_dict()


def save_state(name, state, folder):
    """Write a state dict into the file or files that its authors publish."""
    spec = AUTOENCODERS[name]
    if isinstance(spec, VideoVaePlusSpec):
        torch.save({"state_dict": state | {"loss.logvar": torch.zeros(())}}, folder / spec.file)
    elif name == "taef2":
        for part in ("encoder", "decoder"):
            half = {k.removeprefix(f"{part}."): v for k, v in state.items() if k.startswith(part)}
            torch.save(half, folder / f"taef2_{part}.pth")
    elif name == "taesdv":
        torch.save(state, folder / "taesdv.pth")
    else:
        save_file(state, folder / f"{name}.safetensors")


def save_text_encoder(weights_folder, width=_TINY_TEXT.tokens):
    """A whole tiny T5, decoder and all, as the hub holds FLAN-T5."""
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    folder = Path(weights_folder, TEXT_ENCODER)
    sizes = {"d_model": width, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(_WORDS), **sizes)
    with torch.device("meta"):
        state = seeded_fill(T5ForConditionalGeneration(config).state_dict())
    state = {key: value for key, value in state.items() if "embed_tokens" not in key}
    config.save_pretrained(folder)
    save_file(state, folder / "model.safetensors", {"format": "pt"})
    T5Tokenizer(vocab=[(word, -1.0) for word in _WORDS], extra_ids=0).save_pretrained(folder)


def tiny_diffusers(class_name, **changes):
    import diffusers

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return getattr(diffusers, class_name)(**TINY_CLASSES[class_name] | changes).eval()


def save_tiny(name, weights_folder):
    """Write a checkpoint of the registry row `name` where CFI_WEIGHTS=weights_folder finds it."""
    spec, folder = AUTOENCODERS[name], Path(weights_folder)
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(spec, DiffusersSpec):
        inner = "" if spec.family == "image VAE" else "diffusers" if name == "kvae" else "vae"
        model = tiny_diffusers(spec.class_name, **_TINY_ROWS.get(name, {}))
        model.save_pretrained(folder / spec.weights / inner)
        return folder / spec.weights
    save_state(name, seeded_fill(skeleton(name, tiny=True)), folder)
    if isinstance(spec, VideoVaePlusSpec) and spec.captions:
        save_text_encoder(folder)
    return folder
