"""Tiny random checkpoints, each in the format in which its backbone is published."""

import json
import zlib
from pathlib import Path

import torch
from safetensors.torch import save_file

from cfi.models.backbones.inputs import CENTRED, IMAGENET, OPENAI
from cfi.models.backbones.rebuilt.uniformer import FILE
from cfi.models.backbones.registry import BACKBONES

SIZE, PATCH, FRAMES, DIM, DEPTH = 32, 8, 4, 32, 2
BLOCKS = {"hidden_size": DIM, "num_hidden_layers": DEPTH, "num_attention_heads": 2}
IMAGE = BLOCKS | {"intermediate_size": 32, "image_size": SIZE, "patch_size": PATCH}
VIDEO = IMAGE | {"num_frames": FRAMES}
TEXT = BLOCKS | {"intermediate_size": 32, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 2}

# One registry name for each family, and those of them that have pretrained blocks.
ONE_OF_EACH = list({spec.family: name for name, spec in reversed(BACKBONES.items())}.values())[::-1]
PRETRAINED = [name for name in ONE_OF_EACH if BACKBONES[name].repo]


def save_tiny(name, weights_folder):
    """Write the registry's `name` where CFI_WEIGHTS=weights_folder finds it; return its folder.

    Every model has 2 blocks and takes size 32 and 4 frames, though one that is free in its frames
    keeps its usual number as the default. NPR has no weights, so its default size stays 224.
    """
    spec = BACKBONES[name]
    folder = Path(weights_folder) / spec.repo
    if not spec.repo or folder.exists():
        return folder
    folder.mkdir(parents=True)
    family = spec.family.removeprefix("demamba-")
    if family == "uniformerv2":
        state = {key: seeded(key, shape) for key, shape in uniformer_shapes().items()}
        torch.save({f"backbone.{key}": value for key, value in state.items()}, folder / FILE)
        return folder

    model, (mean, std) = tiny_model(family)
    if family == "qwen3_vl":
        _save_qwen(model, folder)
    else:
        model.save_pretrained(folder)
    processor = "video_preprocessor_config" if family == "vjepa2" else "preprocessor_config"
    (folder / f"{processor}.json").write_text(json.dumps({"image_mean": mean, "image_std": std}))
    return folder


def random_clips(frames, size=SIZE, batch=2):
    return torch.rand(batch, frames, 3, size, size, generator=torch.Generator().manual_seed(0))


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def seeded(key, shape):
    """Values that depend on the key and the shape alone, at a scale that keeps activations sane."""
    values = torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(key.encode())))
    if len(shape) > 1:
        return values / values[0].numel() ** 0.5
    return 0.1 * values + key.endswith(("weight", "running_var", "lambda1"))


def fill(module):
    """Replace every weight, since a fresh model's zero biases would hide one that fails to load."""
    state = module.state_dict()
    floats = {key: value for key, value in state.items() if value.is_floating_point()}
    module.load_state_dict(state | {key: seeded(key, value.shape) for key, value in floats.items()})
    return module.eval()


def tiny_model(family):
    """The whole published model, unused heads included, and its normalisation."""
    import transformers as hf

    match family:
        case "dinov2":
            model = hf.Dinov2Model(hf.Dinov2Config(**BLOCKS, image_size=SIZE, patch_size=PATCH))
        case "dinov3_vit":
            model = hf.DINOv3ViTModel(hf.DINOv3ViTConfig(**IMAGE, num_register_tokens=4))
        case "vit":
            return fill(hf.ViTForImageClassification(hf.ViTConfig(**IMAGE))), CENTRED
        case "clip":
            config = hf.CLIPConfig(text_config=TEXT, vision_config=IMAGE, projection_dim=16)
            return fill(hf.CLIPModel(config)), OPENAI
        case "xclip":
            mit = {"mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
            config = hf.XCLIPConfig(
                text_config=TEXT, vision_config=VIDEO | mit, projection_dim=16, prompt_layers=1
            )
            model = hf.XCLIPModel(config)
        case "videomae":
            model = hf.VideoMAEForVideoClassification(hf.VideoMAEConfig(**VIDEO))
        case "timesformer":
            model = hf.TimesformerForVideoClassification(hf.TimesformerConfig(**VIDEO))
            return fill(model), ((0.45,) * 3, (0.225,) * 3)
        case "vivit":
            config = hf.VivitConfig(**VIDEO, tubelet_size=[2, PATCH, PATCH])
            return fill(hf.VivitForVideoClassification(config)), CENTRED
        case "vjepa2":
            predictor = {f"pred_{key}": value for key, value in BLOCKS.items()}
            config = hf.VJEPA2Config(
                **BLOCKS, **predictor, crop_size=SIZE, patch_size=PATCH, frames_per_clip=FRAMES
            )
            model = hf.VJEPA2Model(config)
        case "qwen3_vl":
            config = hf.Qwen3VLVisionConfig(
                depth=DEPTH,
                hidden_size=DIM,
                intermediate_size=32,
                num_heads=2,
                patch_size=PATCH,
                out_hidden_size=16,
                num_position_embeddings=16,
                deepstack_visual_indexes=[0],
            )
            return fill(hf.Qwen3VLVisionModel(config)), CENTRED
    return fill(model), IMAGENET


def _save_qwen(tower, folder):
    """Two bfloat16 shards. The first, all language model, is listed but left out."""
    state = {f"model.visual.{key}": value.bfloat16() for key, value in tower.state_dict().items()}
    state["lm_head.weight"] = torch.zeros(8, 16, dtype=torch.bfloat16)
    first, second = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
    save_file(state, folder / second)
    places = {"model.language_model.embed_tokens.weight": first} | dict.fromkeys(state, second)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    vision = tower.config.to_dict() | {"model_type": "qwen3_vl"}
    config = {"model_type": "qwen3_vl", "vision_config": vision}
    (folder / "config.json").write_text(json.dumps(config))


def uniformer_shapes(dim=128, patch=PATCH, size=SIZE, depth=DEPTH, gathers=2, classes=400):
    """The keys and shapes of the authors' network."""

    def layer(name, *shape):
        return {f"{name}weight": shape, f"{name}bias": shape[:1]}

    def block(name, *norms):
        shapes = layer(f"{name}.attn.in_proj_", 3 * dim, dim)
        shapes |= layer(f"{name}.attn.out_proj.", dim, dim)
        shapes |= layer(f"{name}.mlp.c_fc.", 4 * dim, dim)
        shapes |= layer(f"{name}.mlp.c_proj.", dim, 4 * dim)
        for norm in norms:
            shapes |= layer(f"{name}.{norm}.", dim)
        return shapes

    shapes = layer("ln_pre.", dim) | {
        "conv1.weight": (dim, 3, 1, patch, patch),
        "class_embedding": (dim,),
        "positional_embedding": ((size // patch) ** 2 + 1, dim),
        "transformer.temporal_cls_token": (1, 1, dim),
        "transformer.balance": (dim,),
    }
    for index in range(depth):
        shapes |= block(f"transformer.resblocks.{index}", "ln_1", "ln_2")
    for index in range(gathers):
        shapes |= block(f"transformer.dec.{index}", "ln_1", "ln_2", "ln_3")
        shapes |= layer(f"transformer.dpe.{index}.", dim, 1, 3, 3, 3)
    return shapes | layer("transformer.proj.0.", dim) | layer("transformer.proj.2.", classes, dim)
