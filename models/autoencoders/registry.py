"""One row per autoencoder. Loading, `cfi list`, the docs and the tests all read this table."""

from dataclasses import dataclass

REAL = "real weights"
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
    "kvae": _video("kandinskylab/KVAE-3D-1.0", "AutoencoderKLKVAEVideo", _SEE_CARD),
    "minimax-h3": _video("MiniMaxAI/MiniMax-H3", "AutoencoderKLMiniMaxH3", _SEE_CARD),
    "kandinsky6-sr": _video(
        "kandinskylab/Kandinsky-6.0-VSR-distilled2steps-5s-Diffusers",
        "Kandinsky6SRVAE",
        _SEE_CARD,
    ),
}
