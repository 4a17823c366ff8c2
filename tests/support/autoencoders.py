"""Tiny random-weight checkpoints of every autoencoder, in their upstream formats."""

from pathlib import Path

import torch

from cfi.models.autoencoders import AUTOENCODERS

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


def tiny_diffusers(class_name, **changes):
    import diffusers

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return getattr(diffusers, class_name)(**TINY_CLASSES[class_name] | changes).eval()


def save_tiny(name, weights_folder):
    """Write a checkpoint of the registry row `name` where CFI_WEIGHTS=weights_folder finds it."""
    spec = AUTOENCODERS[name]
    folder = Path(weights_folder, spec.weights)
    subfolder = "" if spec.family == "image VAE" else "diffusers" if name == "kvae" else "vae"
    tiny_diffusers(spec.class_name, **_TINY_ROWS.get(name, {})).save_pretrained(folder / subfolder)
    return folder
