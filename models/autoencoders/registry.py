"""One row per autoencoder. Loading, `cfi list`, the docs and the tests all read this table."""

from dataclasses import dataclass
from typing import Literal

REAL = "real weights"
MATCHED = "matched to upstream with random weights"
LOADED = "tiny random checkpoint"


@dataclass(frozen=True, kw_only=True)
class AutoencoderSpec:
    family: str
    weights: str  # where they come from
    licence: str  # of the weights
    checked: str


@dataclass(frozen=True, kw_only=True)
class DiffusersSpec(AutoencoderSpec):
    """A diffusers class. `weights` is the hub id."""

    class_name: str
    revision: str | None = None


@dataclass(frozen=True, kw_only=True)
class TinySpec(AutoencoderSpec):
    """One of Ollin Boer Bohan's tiny autoencoders, fetched from a fixed commit."""

    files: dict[str, str | None]  # URL: SHA-256, where it is known
    latent_channels: int
    licence: str = "MIT"
    checked: str = MATCHED


@dataclass(frozen=True, kw_only=True)
class TaehvSpec(TinySpec):
    patch: int
    time_factor: int
    frames: tuple[int, int]  # the shortest length that it keeps, and the step to the next
    decoder: Literal["base", "wide", "super"]
    chunked: bool  # whether each step of `frames` is encoded on its own


@dataclass(frozen=True, kw_only=True)
class VideoVaePlusSpec(AutoencoderSpec):
    file: str
    latent_channels: int
    captions: bool


def _github(repo: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/madebyollin/{repo}/{commit}/{path}"


_TAESD_COMMIT = "5cccb12dc72074a4be35680c3b108548a7c69978"
_TAESDV_COMMIT = "1b2655e57693c2bf2bd016451f86f5cbf5aa5169"
_TAEHV_COMMIT = "1f14a568f24bf8811e0a0ac601613e04fc1581e8"
_TAEHV_WIDE_COMMIT = "32ac0146b11007cda5a57b60a3b35653361fb8a4"  # on a side branch


def _taehv(
    name: str,
    latent_channels: int = 16,
    patch: int = 1,
    time_factor: int = 4,
    *,
    frames: tuple[int, int] | None = None,
    decoder: Literal["base", "wide", "super"] = "base",
    chunked: bool = False,
) -> dict[str, AutoencoderSpec]:
    commit = _TAEHV_WIDE_COMMIT if decoder == "wide" else _TAEHV_COMMIT
    spec = TaehvSpec(
        family="TAEHV",
        weights=f"github.com/madebyollin/taehv@{commit[:7]}",
        files={_github("taehv", commit, f"safetensors/{name}.safetensors"): None},
        latent_channels=latent_channels,
        patch=patch,
        time_factor=time_factor,
        frames=frames or (1, time_factor),
        decoder=decoder,
        chunked=chunked,
    )
    return {name: spec}


def _videovaeplus(latent_channels: int, *, captions: bool = False) -> VideoVaePlusSpec:
    file = f"sota-4-{latent_channels}z{'-text' if captions else ''}.ckpt"
    return VideoVaePlusSpec(
        family="VideoVAE+",
        weights=f"you supply {file}",
        licence="CC BY-NC-ND 4.0",
        checked=MATCHED,
        file=file,
        latent_channels=latent_channels,
        captions=captions,
    )


def _video(repo: str, class_name: str, licence: str) -> DiffusersSpec:
    return DiffusersSpec(
        family="video VAE", weights=repo, class_name=class_name, licence=licence, checked=LOADED
    )


def _image(repo: str, class_name: str, licence: str) -> DiffusersSpec:
    return DiffusersSpec(
        family="image VAE", weights=repo, class_name=class_name, licence=licence, checked=LOADED
    )


_APACHE = "Apache-2.0"
_HUNYUAN = "Tencent Hunyuan Community"
_SEE_CARD = "see the model card"

AUTOENCODERS: dict[str, AutoencoderSpec] = {
    "sd-vae-ft-mse": DiffusersSpec(
        family="image VAE",
        weights="stabilityai/sd-vae-ft-mse",
        revision="31f26fdeee1355a5c34592e401dd41e45d25a493",
        class_name="AutoencoderKL",
        licence="MIT",
        checked=REAL,
    ),
    "taesd": _image("madebyollin/taesd", "AutoencoderTiny", "MIT"),
    "dc-ae": _image("mit-han-lab/dc-ae-f32c32-sana-1.0-diffusers", "AutoencoderDC", _SEE_CARD),
    "wan2.1": _video("Wan-AI/Wan2.1-T2V-1.3B-Diffusers", "AutoencoderKLWan", _APACHE),
    "wan2.2": _video("Wan-AI/Wan2.2-TI2V-5B-Diffusers", "AutoencoderKLWan", _APACHE),
    "cogvideox": _video("THUDM/CogVideoX-2b", "AutoencoderKLCogVideoX", _APACHE),
    "hunyuanvideo": _video(
        "hunyuanvideo-community/HunyuanVideo", "AutoencoderKLHunyuanVideo", _HUNYUAN
    ),
    "hunyuanvideo1.5": _video(
        "hunyuanvideo-community/HunyuanVideo-1.5-480p_t2v", "AutoencoderKLHunyuanVideo15", _HUNYUAN
    ),
    "ltx-video": _video("Lightricks/LTX-Video", "AutoencoderKLLTXVideo", _SEE_CARD),
    "ltx-2": _video("Lightricks/LTX-2", "AutoencoderKLLTX2Video", "LTX-2 Community"),
    "mochi": _video("genmo/mochi-1-preview", "AutoencoderKLMochi", _APACHE),
    "svd": _video(
        "stabilityai/stable-video-diffusion-img2vid-xt",
        "AutoencoderKLTemporalDecoder",
        "Stability AI Community",
    ),
    "cosmos": _video(
        "nvidia/Cosmos-1.0-Diffusion-7B-Text2World", "AutoencoderKLCosmos", "NVIDIA Open Model"
    ),
    "allegro": _video("rhymes-ai/Allegro", "AutoencoderKLAllegro", _APACHE),
    "easyanimate": _video(
        "alibaba-pai/EasyAnimateV5.1-7b-zh-diffusers", "AutoencoderKLMagvit", _APACHE
    ),
    "kvae": _video("kandinskylab/KVAE-3D-1.0", "AutoencoderKLKVAEVideo", "MIT"),
    "minimax-h3": _video("MiniMaxAI/MiniMax-H3", "AutoencoderKLMiniMaxH3", _SEE_CARD),
    "kandinsky6-sr": _video(
        "kandinskylab/Kandinsky-6.0-VSR-distilled2steps-5s-Diffusers",
        "Kandinsky6SRVAE",
        _SEE_CARD,
    ),
    "taef2": TinySpec(
        family="TAESD",
        weights=f"github.com/madebyollin/taesd@{_TAESD_COMMIT[:7]}",
        files={
            _github("taesd", _TAESD_COMMIT, "taef2_encoder.pth"): (
                "10a4e1021e89d7551eaf161352da8dbd0b1aa83872ae28b150c1df1ce2f147b6"
            ),
            _github("taesd", _TAESD_COMMIT, "taef2_decoder.pth"): (
                "0a44a31e1ae59eb9dbf9359d24942fd3ef5928162c1800d97a28c61d51be0ab5"
            ),
        },
        latent_channels=32,
        checked=f"{REAL}, matched to upstream",
    ),
    "taesdv": TinySpec(
        family="TAESDV",
        weights=f"github.com/madebyollin/taesdv@{_TAESDV_COMMIT[:7]}",
        files={_github("taesdv", _TAESDV_COMMIT, "taesdv.pth"): None},
        latent_channels=4,
    ),
    **_taehv("taehv"),
    **_taehv("taehv1_5", 32, 2),
    **_taehv("taehv1_5_super", 32, 2, decoder="super"),
    **_taehv("taecvx", frames=(1, 8)),  # like CogVideoX, it needs an odd number of latents
    **_taehv("taew2_1"),
    **_taehv("taew2_2", 48, 2),
    **_taehv("taew2_2_super", 48, 2, decoder="super"),
    **_taehv("taeos1_3"),
    **_taehv("taeltx_2", 128, 4, 8),
    **_taehv("taeltx2_3", 128, 4, 8),
    **_taehv("taeltx2_3_wide", 128, 4, 8, decoder="wide"),
    **_taehv("taeh3", 24, 2, frames=(5, 17), chunked=True),
    "videovaeplus_4z": _videovaeplus(4),
    "videovaeplus_16z": _videovaeplus(16),
    "videovaeplus_4zcap": _videovaeplus(4, captions=True),
    "videovaeplus_16zcap": _videovaeplus(16, captions=True),
}
