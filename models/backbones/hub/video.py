"""Transformers that attend across the frames of a clip."""

from collections.abc import Mapping
from typing import Any, ClassVar

from einops import rearrange
from torch import Tensor, nn

from cfi.base.errors import CfiError
from cfi.models.backbones.hub.pretrained import HubBackbone
from cfi.models.backbones.inputs import CENTRED, Normalisation, Rule, Rules
from cfi.models.backbones.source import Config, Source


class VideoBackbone(HubBackbone):
    """Unless a subclass says otherwise: a fixed input, and the class token as the clip feature."""

    blocks_path = "encoder.layer"
    pooling_paths: ClassVar[tuple[str, ...]] = ("layernorm",)
    usual_frames: ClassVar[int]

    @classmethod
    def rules(cls, config: Config) -> Rules:
        frames = config.get("num_frames", cls.usual_frames)
        return Rules(Rule(frames), Rule(config.get("image_size", 224)))

    def adopt(self, model: Any, *, tubelet: int, patch: int) -> None:
        self.model = model
        self.dim = self.pooled_dim = model.config.hidden_size
        self.steps, self.patches = self.frames // tubelet, (self.size // patch) ** 2

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        return self.model.embeddings(pixels), {}

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return self.model.layernorm(hidden[:, 0])


class VideoMae(VideoBackbone):
    lora_targets = ("attention.attention.query", "attention.attention.value")
    mlp_path = "output"
    pooling_paths = ("layernorm", "fc_norm")
    unused_keys = r"decoder\.|encoder_to_decoder\.|mask_token$"
    usual_frames = 16
    leading = 0

    def build(self, source: Source, config: Config) -> None:
        from transformers import VideoMAEForVideoClassification, VideoMAEModel

        # A fine-tuned checkpoint normalises after the mean, with weights that its classifier owns.
        if "VideoMAEForVideoClassification" in (config.get("architectures") or ()):
            classifier = self.load(source, VideoMAEForVideoClassification, config)
            model, fc_norm = classifier.videomae, classifier.fc_norm
        else:
            model, fc_norm = self.load(source, VideoMAEModel, config), None
        model.layernorm, model.fc_norm = model.layernorm or nn.Identity(), fc_norm or nn.Identity()
        # As a plain attribute the table would be copied to the GPU at every call.
        table = vars(model.embeddings).pop("position_embeddings")
        model.embeddings.register_buffer("position_embeddings", table, persistent=False)
        self.adopt(model, tubelet=model.config.tubelet_size, patch=model.config.patch_size)

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        embeddings = self.model.embeddings
        return embeddings.patch_embeddings(pixels) + embeddings.position_embeddings, {}

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return self.model.fc_norm(self.model.layernorm(hidden).mean(1))


class TimeSformer(VideoBackbone):
    lora_targets = ("attention.attention.qkv", "temporal_attention.attention.qkv")
    mlp_path = "output"
    usual_normalisation = Normalisation((0.45,) * 3, (0.225,) * 3)
    usual_frames = 8
    attention = "eager"  # it has no other

    def build(self, source: Source, config: Config) -> None:
        from transformers import TimesformerModel

        if config.get("attention_type", "divided_space_time") != "divided_space_time":
            raise CfiError(
                f"{source.repo} has {config['attention_type']} attention. Use a TimeSformer with "
                "divided_space_time attention."
            )
        model = self.load(source, TimesformerModel, config)
        self.adopt(model, tubelet=1, patch=model.config.patch_size)

    def patch_tokens(self, hidden: Tensor, batch: int) -> Tensor:
        return rearrange(hidden[:, 1:], "b (p t) d -> b t p d", p=self.patches)


class Vivit(VideoBackbone):
    blocks_path = "layers"
    lora_targets = ("attention.q_proj", "attention.v_proj")
    unused_keys = r"classifier\.|(vivit\.)?pooler\."
    usual_normalisation = CENTRED
    default_processing: ClassVar[Config] = {"rescale_factor": 1 / 127.5, "offset": True}
    usual_frames = 32

    def build(self, source: Source, config: Config) -> None:
        from transformers import VivitModel

        model = self.load(source, VivitModel, config, add_pooling_layer=False)
        tubelet, patch, _ = model.config.tubelet_size
        self.adopt(model, tubelet=tubelet, patch=patch)


class VJepa2(VideoBackbone):
    lora_targets = ("attention.query", "attention.value")
    pooling_paths = ("encoder.layernorm",)
    unused_keys = r"classifier\.|pooler\."
    leading = 0

    @classmethod
    def rules(cls, config: Config) -> Rules:
        frames = min(16, config.get("frames_per_clip", 64))
        return Rules(
            Rule(frames, multiple_of=config.get("tubelet_size", 2)),
            Rule(config.get("crop_size", 256), multiple_of=config.get("patch_size", 16)),
        )

    def build(self, source: Source, config: Config) -> None:
        from transformers import VJEPA2Model

        # Its attention finds a token's row and frame from crop_size, whatever it is fed.
        model = self.load(source, VJEPA2Model, config | {"crop_size": self.size})
        del model.predictor
        self.adopt(model, tubelet=model.config.tubelet_size, patch=model.config.patch_size)

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        return self.model.encoder.embeddings(pixels), {}

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return self.model.encoder.layernorm(hidden).mean(1)
