"""The vision towers of CLIP and X-CLIP."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from cfi.models.backbones.base import mean_over_frames
from cfi.models.backbones.hub.pretrained import HubBackbone
from cfi.models.backbones.inputs import ANY_FRAMES, IMAGENET, OPENAI, Rule, Rules
from cfi.models.backbones.source import Config, Source


def _vision(config: Config) -> Config:
    """OpenAI's published configs override part of the tower's settings under a second key."""
    return config.get("vision_config", {}) | (config.get("vision_config_dict") or {})


class Clip(HubBackbone):
    blocks_path = "vision_model.encoder.layers"
    lora_targets = ("self_attn.q_proj", "self_attn.v_proj")
    pooling_paths: ClassVar[tuple[str, ...]] = ("vision_model.post_layernorm", "visual_projection")
    unused_keys = r"text_model\.|text_projection\.|logit_scale$|.*\.position_ids$"
    usual_normalisation = OPENAI
    first_norm: ClassVar[str] = "pre_layrnorm"  # sic

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return Rules(ANY_FRAMES, Rule(_vision(config).get("image_size", 224)))

    def build(self, source: Source, config: Config) -> None:
        self.model = self.load_towers(source, config)
        vision = self.model.vision_model.config
        self.dim, self.patches = vision.hidden_size, (self.size // vision.patch_size) ** 2
        self.pooled_dim = self.model.visual_projection.out_features

    def load_towers(self, source: Source, config: Config) -> Any:
        from transformers import CLIPVisionModelWithProjection

        # The vision config has a projection_dim of its own, which the checkpoint does not follow.
        width = {"projection_dim": config.get("projection_dim", 512)}
        return self.load(source, CLIPVisionModelWithProjection, _vision(config) | width)

    def embed(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
        vision = self.model.vision_model
        hidden = vision.get_submodule(self.first_norm)(vision.embeddings(pixels.flatten(0, 1)))
        return hidden, {"attention_mask": None}

    def class_tokens(self, hidden: Tensor) -> Tensor:
        return self.model.vision_model.post_layernorm(hidden[:, 0])

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        return mean_over_frames(self.model.visual_projection(self.class_tokens(hidden)), batch)


class XClip(Clip):
    pooling_paths: ClassVar[tuple[str, ...]] = (*Clip.pooling_paths, "mit")
    usual_normalisation = IMAGENET
    first_norm = "pre_layernorm"

    @classmethod
    def rules(cls, config: Config) -> Rules:
        # With any other frame count, its cross-frame attention would mix the clips of a batch.
        frames = _vision(config).get("num_frames", 8)
        return super().rules(config)._replace(frames=Rule(frames))

    def load_towers(self, source: Source, config: Config) -> Any:
        from transformers import XCLIPModel

        # XCLIPVisionModel would find none of its keys in the checkpoint.
        model = self.load(source, XCLIPModel, config)
        del model.text_model, model.text_projection, model.logit_scale, model.prompts_generator
        del model.prompts_visual_layernorm, model.prompts_visual_projection
        return model

    def pool(self, hidden: Tensor, batch: int, earlier: Mapping[int, Tensor]) -> Tensor:
        frames = self.model.visual_projection(self.class_tokens(hidden))
        return self.model.mit(frames.unflatten(0, (batch, -1))).pooler_output
