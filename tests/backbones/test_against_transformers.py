"""Each backbone against the stock model's own forward pass and processor."""

from pathlib import Path

import pytest
import torch
import transformers as hf
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file
from torch.testing import assert_close

from cfi.models.backbones import BACKBONES, load_backbone
from support.backbones import BLOCKS, FRAMES, PATCH, SIZE, VIDEO, fill, random_clips, tiny_model

CLIPS = random_clips(FRAMES)


def normalised(backbone, clips):
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (backbone.mean, backbone.std))
    return (clips - mean) / std


def assert_same_tokens(backbone, clips, states, leading):
    features = backbone(clips, layers=[1])
    for mine, stock in ((features.layers[0], states[1]), (features.tokens, states[-1])):
        assert_close(mine, stock[:, leading:].reshape(mine.shape), rtol=1e-4, atol=1e-4)


def assert_same_image_model(backbone, stock, clips, leading):
    output = stock(normalised(backbone, clips).flatten(0, 1), output_hidden_states=True)
    assert_same_tokens(backbone, clips, output.hidden_states, leading)
    classes = output.last_hidden_state[:, 0].unflatten(0, (len(clips), -1))
    assert_close(backbone(clips).pooled, classes.mean(1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("size", [SIZE, 24, 48])
@pytest.mark.parametrize(("name", "leading"), [("dinov2-small", 1), ("dinov3-small", 5)])
def test_dino_at_any_size(tiny, name, leading, size):
    stock, _ = tiny_model(BACKBONES[name].family)
    assert_same_image_model(tiny(name, size=size), stock, random_clips(3, size), leading)


def test_dinov2_with_registers_from_a_folder(tmp_path):
    config = hf.Dinov2WithRegistersConfig(**BLOCKS, image_size=48, patch_size=PATCH)
    stock = fill(hf.Dinov2WithRegistersModel(config))
    stock.save_pretrained(tmp_path)
    assert_same_image_model(load_backbone(str(tmp_path), size=SIZE), stock, CLIPS, leading=5)


def test_vit_from_a_classifier_and_from_a_bare_model(tiny, tmp_path):
    stock = tiny_model("vit")[0].vit
    assert_same_image_model(tiny("vit"), stock, CLIPS, leading=1)
    stock = fill(hf.ViTModel(stock.config))
    stock.save_pretrained(tmp_path)
    assert_same_image_model(load_backbone(str(tmp_path)), stock, CLIPS, leading=1)


@pytest.mark.parametrize("name", ["dinov2-small", "vit"])
def test_real_weights(name):
    cached = try_to_load_from_cache(BACKBONES[name].repo, "model.safetensors")
    if not isinstance(cached, str):
        pytest.skip(f"needs {BACKBONES[name].repo} in the hub's cache")
    folder, clips = Path(cached).parent, random_clips(1, 224, batch=1)
    backbone = load_backbone(str(folder))
    assert_same_image_model(backbone, hf.AutoModel.from_pretrained(folder), clips, leading=1)
    processor = hf.AutoImageProcessor.from_pretrained(folder)
    assert backbone.mean + backbone.std == pytest.approx(processor.image_mean + processor.image_std)


def test_clip_projects_each_frame_and_averages(tiny):
    backbone, (stock, _) = tiny("clip"), tiny_model("clip")
    frames = normalised(backbone, CLIPS).flatten(0, 1)
    output = stock.get_image_features(frames, output_hidden_states=True)
    assert_same_tokens(backbone, CLIPS, output.hidden_states, leading=1)
    assert_close(backbone(CLIPS).pooled, output.pooler_output.view(2, FRAMES, -1).mean(1))


def test_xclip_has_its_weights_and_integrates_the_frames(tiny):
    backbone, (stock, _) = tiny("xclip"), tiny_model("xclip")
    output = stock.get_video_features(normalised(backbone, CLIPS), output_hidden_states=True)
    assert_same_tokens(backbone, CLIPS, output.hidden_states, leading=1)
    assert_close(backbone(CLIPS).pooled, output.pooler_output)


@pytest.mark.parametrize(("name", "leading"), [("videomae", 0), ("vivit", 1), ("timesformer", 1)])
def test_a_video_model_pools_what_its_classifier_read(tiny, name, leading):
    backbone, (stock, _) = tiny(name), tiny_model(name)
    stock.classifier = torch.nn.Identity()
    output = stock(normalised(backbone, CLIPS), output_hidden_states=True)
    states = output.hidden_states
    if name == "timesformer":  # patch-major
        states, leading = [s[:, 1:].unflatten(1, (-1, FRAMES)).transpose(1, 2) for s in states], 0
    assert_same_tokens(backbone, CLIPS, states, leading)
    assert_close(backbone(CLIPS).pooled, output.logits)


def test_videomae_loads_the_published_names_of_its_biases(own_copy):
    stored = load_file(own_copy("videomae") / "model.safetensors")
    attention = load_backbone("videomae").blocks[0].attention.attention
    prefix = "videomae.encoder.layer.0.attention.attention"
    assert torch.equal(attention.query.bias, stored[f"{prefix}.q_bias"])
    assert torch.equal(attention.value.bias, stored[f"{prefix}.v_bias"])


def test_a_videomae_that_was_only_pretrained_gives_tokens_before_its_final_norm(tmp_path):
    decoder = {f"decoder_{key}": value for key, value in BLOCKS.items()}
    config = hf.VideoMAEConfig(**VIDEO, **decoder, use_mean_pooling=False)
    stock = fill(hf.VideoMAEForPreTraining(config))
    stock.save_pretrained(tmp_path)
    backbone = load_backbone(str(tmp_path))
    output = stock.videomae(normalised(backbone, CLIPS), output_hidden_states=True)
    assert_same_tokens(backbone, CLIPS, output.hidden_states, leading=0)
    assert_close(backbone(CLIPS).pooled, output.last_hidden_state.mean(1))


def test_vivit_is_normalised_as_its_processor_does(tiny):
    pixels = (CLIPS[0] * 255).byte()
    processor = hf.VivitImageProcessor(do_resize=False, do_center_crop=False)
    stock = processor(list(pixels.permute(0, 2, 3, 1).numpy()), return_tensors="pt").pixel_values
    assert_close(normalised(tiny("vivit"), pixels / 255), stock[0])


@pytest.mark.parametrize("size", [SIZE, 48])
def test_vjepa2_places_tokens_by_the_size_that_it_is_fed(tiny, size):
    backbone, clips = tiny("vjepa2", size=size), random_clips(6, size)
    config = tiny_model("vjepa2")[0].config
    config.crop_size = size
    stock = fill(hf.VJEPA2Model(config))
    output = stock(normalised(backbone, clips), skip_predictor=True, output_hidden_states=True)
    assert_same_tokens(backbone, clips, output.hidden_states, leading=0)
    assert_close(backbone(clips).pooled, output.last_hidden_state.mean(1))


@pytest.mark.parametrize("size", [SIZE, 48])
def test_qwen_against_its_processor_and_tower(tiny, size):
    backbone, clips = tiny("qwen3-vl", size=size), random_clips(FRAMES, size)
    stock, _ = tiny_model("qwen3_vl")
    stock.load_state_dict({key: value.bfloat16() for key, value in stock.state_dict().items()})
    processor = hf.Qwen3VLVideoProcessor(
        patch_size=PATCH, do_resize=False, do_rescale=False, do_sample_frames=False
    )
    inputs = processor(videos=list(clips), return_tensors="pt")
    output = stock(inputs.pixel_values_videos, inputs.video_grid_thw)
    half = size // PATCH // 2
    raster = output.last_hidden_state.view(2, 2, half, half, 2, 2, -1).transpose(3, 4)
    tokens, pooled, _ = backbone(clips)
    assert_close(tokens, raster.reshape(tokens.shape))
    assert_close(pooled, output.pooler_output.view(2, -1, backbone.pooled_dim).mean(1))
