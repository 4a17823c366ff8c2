"""Image transformers, run on each frame alone. The clip feature is the mean class token."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cfi.models.backbones.base import mean_over_frames
from cfi.models.backbones.hub.pretrained import HubBackbone
from cfi.models.backbones.inputs import ANY_FRAMES, CENTRED, Rule, Rules
from cfi.models.backbones.source import Config, Source


class ImageBackbone(HubBackbone):
    lora_targets = ("attention.q_proj", "attention.v_proj")
    pooling_paths = ("layernorm",)

    def adopt(self, model: Any) -> None:
        self.model = model
        self.dim = self.pooled_dim = model.config.hidden_size
        self.patches = (self.size // model.config.patch_size) ** 2
        self.leading = 1 + getattr(model.config, "num_register_tokens", 0)
        model.embeddings.mask_token = None  # only pretraining uses it

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        return self.model.embeddings(pixels.flatten(0, 1)), {}

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        norm = self.model.get_submodule(self.pooling_paths[0])
        return mean_over_frames(norm(hidden[:, 0]), batch)


def _any_size(config: Config, usual_patch: int) -> Rules:
    patch = config.get("patch_size", usual_patch)
    size = min(224, config.get("image_size", 224))
    return Rules(ANY_FRAMES, Rule(size - size % patch, multiple_of=patch))


class Dinov2(ImageBackbone):
    blocks_path = "encoder.layer"

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return _any_size(config, usual_patch=14)

    def build(self, source: Source, config: Config) -> None:
        import transformers

        registers = config["model_type"] == "dinov2_with_registers"
        name = "Dinov2WithRegistersModel" if registers else "Dinov2Model"
        self.adopt(self.load(source, getattr(transformers, name), config))
        # Resize the position table once, here; the model would otherwise do so at every call.
        embeddings = self.model.embeddings
        with torch.no_grad():
            like = torch.empty(1, 1 + self.patches, self.dim)
            table = embeddings.interpolate_pos_encoding(like, self.size, self.size)
        embeddings.position_embeddings = nn.Parameter(table)


class Dinov3(ImageBackbone):
    blocks_path = "model.layer"
    pooling_paths = ("norm",)

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return _any_size(config, usual_patch=16)

    def build(self, source: Source, config: Config) -> None:
        from transformers import DINOv3ViTModel

        self.adopt(self.load(source, DINOv3ViTModel, config))

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        frames = pixels.flatten(0, 1)
        return self.model.embeddings(frames), {"position_embeddings": self.model.rotary_emb(frames)}


class Vit(ImageBackbone):
    blocks_path = "layers"
    unused_keys = r"classifier\.|(vit\.)?pooler\."
    usual_normalisation = CENTRED

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return Rules(ANY_FRAMES, Rule(config.get("image_size", 224)))

    def build(self, source: Source, config: Config) -> None:
        from transformers import ViTModel

        self.adopt(self.load(source, ViTModel, config, add_pooling_layer=False))
