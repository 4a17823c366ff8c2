import pytest
import torch
import transformers as hf
from peft import PeftModel
from safetensors.torch import load_file, save_file

from cfi.base.errors import CfiError
from cfi.models.adaptation import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    WEIGHTS,
    adapt,
    load_adaptation,
    save_adaptation,
)
from cfi.models.backbones import BACKBONES
from support.backbones import FRAMES, PRETRAINED, edit_json, random_clips, seeded

CLIPS = random_clips(FRAMES)


def trainable(backbone):
    return {key: value for key, value in backbone.named_parameters() if value.requires_grad}


def backward(backbone):
    with torch.autocast("cpu", torch.bfloat16):
        pooled = backbone.train()(CLIPS).pooled
    (pooled * seeded("target", pooled.shape)).sum().backward()


def trained(backbone, mode, **options):
    """The backbone after one step of descent, in eval mode."""
    adapt(backbone, mode, **options)
    if parameters := list(trainable(backbone).values()):
        backward(backbone)
        torch.optim.Adam(parameters, lr=0.01).step()
    return backbone.eval()


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", PRETRAINED)
def test_lora_trains_each_target_of_the_last_blocks_and_no_other_pretrained_weight(tiny, name):
    backbone = tiny(name)
    before = backbone(CLIPS)
    adapt(backbone, "lora", rank=2, blocks=1)
    torch.testing.assert_close(backbone(CLIPS), before)
    assert not backbone(CLIPS, [1]).layers[0].requires_grad  # the backward pass stops here
    backward(backbone)
    adapters = {key: p for key, p in trainable(backbone).items() if key.startswith("model.")}
    assert adapters.keys() == {
        f"model.{backbone.blocks_path}.1.{target}.lora_{matrix}.default.weight"
        for target in backbone.lora_targets
        for matrix in "AB"
    }
    assert all(p.grad.any() for key, p in adapters.items() if "lora_B" in key)


@pytest.mark.parametrize("blocks", [None, 1])
@pytest.mark.parametrize("name", [*PRETRAINED, "npr"])
def test_full_tuning_leaves_no_trainable_weight_without_a_gradient(tiny, name, blocks):
    backbone = tiny(name)
    adapt(backbone, "full", blocks=blocks)
    backward(backbone)
    assert not [key for key, p in trainable(backbone).items() if p.grad is None and p.numel()]
    everything = len(trainable(backbone)) == len(list(backbone.parameters()))
    assert everything == (blocks is None or name == "npr")


@pytest.mark.parametrize("name", [*PRETRAINED, "npr"])
def test_frozen_trains_only_what_has_no_pretrained_weights(tiny, name):
    backbone = tiny(name)
    adapt(backbone, "frozen")
    new = {key for key, _ in backbone.named_parameters() if not key.startswith("model.")}
    assert trainable(backbone).keys() == new
    assert bool(new) == backbone.needs_pooled == name.startswith(("demamba", "npr"))


@pytest.mark.parametrize(
    ("mode", "options", "repeats"),
    [
        ("frozen", {}, True),
        ("lora", {}, True),
        ("full", {"blocks": 1}, True),
        ("lora", {"dropout": 0.5}, False),
        ("full", {}, False),
    ],
)
def test_dinov3_jitters_its_positions_only_when_all_of_it_trains(tiny, mode, options, repeats):
    backbone = trained(tiny("dinov3-small"), mode, **options).train()
    assert torch.equal(backbone(CLIPS).tokens, backbone(CLIPS).tokens) == repeats
    backbone.eval()
    assert torch.equal(backbone(CLIPS).tokens, backbone(CLIPS).tokens)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("frozen", {}), ("lora", {"rank": 2, "alpha": 3.0}), ("full", {}), ("full", {"blocks": 1})],
)
@pytest.mark.parametrize("name", PRETRAINED)
def test_what_was_trained_comes_back_exactly(tiny, tmp_path, name, mode, options):
    backbone = trained(tiny(name), mode, **options)
    save_adaptation(backbone, tmp_path)
    expected = {WEIGHTS} if mode == "full" or backbone.needs_pooled else set()
    expected |= {ADAPTER_CONFIG, ADAPTER_WEIGHTS} if mode == "lora" else set()
    assert files_in(tmp_path) == expected
    restored = tiny(name)
    assert torch.equal(restored(CLIPS).pooled, backbone(CLIPS).pooled) == (not expected)
    load_adaptation(restored, mode, tmp_path)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(restored(CLIPS), backbone(CLIPS), rtol=0, atol=0)


@pytest.mark.parametrize("mode", ["frozen", "full"])
def test_npr_comes_back_with_its_batch_statistics(tiny, tmp_path, mode):
    backbone, restored = trained(tiny("npr"), mode), tiny("npr")
    save_adaptation(backbone, tmp_path)
    load_adaptation(restored, mode, tmp_path)
    assert backbone.bn1.running_mean.any()
    assert torch.equal(restored(CLIPS).pooled, backbone(CLIPS).pooled)


@pytest.mark.parametrize(
    ("name", "stock_class"),
    [
        ("dinov2-small", "Dinov2Model"),
        ("dinov3-small", "DINOv3ViTModel"),
        ("vit", "ViTModel"),
        ("clip", "CLIPModel"),
        ("xclip", "XCLIPModel"),
        ("videomae", "VideoMAEModel"),
        ("timesformer", "TimesformerModel"),
        ("vivit", "VivitModel"),
        ("vjepa2", "VJEPA2Model"),
    ],
)
def test_stock_peft_loads_the_adapter(tiny, tiny_weights, tmp_path, name, stock_class):
    backbone = trained(tiny(name), "lora", rank=2, alpha=5.0, blocks=1)
    save_adaptation(backbone, tmp_path)
    assert str(tiny_weights) not in (tmp_path / ADAPTER_CONFIG).read_text()
    stock = getattr(hf, stock_class).from_pretrained(tiny_weights / BACKBONES[name].repo)
    merged = PeftModel.from_pretrained(stock, tmp_path / "adapter").merge_and_unload()
    for target in backbone.lora_targets:
        layer = backbone.blocks[1].get_submodule(target)
        delta = layer.get_delta_weight("default")
        assert delta.any()
        weight = merged.get_submodule(f"{backbone.blocks_path}.1.{target}").weight
        torch.testing.assert_close(weight, layer.weight + delta)


def test_more_blocks_than_there_are_means_all(tiny):
    backbone = trained(tiny("vit"), "lora", blocks=99)
    assert len(trainable(backbone)) == 2 * 2 * 2


def test_a_save_replaces_one_made_in_another_mode(tiny, tmp_path):
    save_adaptation(trained(tiny("vit"), "lora"), tmp_path)
    save_adaptation(trained(tiny("vit"), "full"), tmp_path)
    assert files_in(tmp_path) == {WEIGHTS}


@pytest.mark.parametrize(
    ("name", "mode", "options", "message"),
    [
        ("npr", "lora", {}, "no pretrained weights"),
        ("vit", "lore", {}, "Did you mean 'lora'"),
        ("vit", "lora", {"blocks": 0}, "at least 1"),
    ],
)
def test_an_adaptation_that_makes_no_sense_is_refused(tiny, name, mode, options, message):
    with pytest.raises(CfiError, match=message):
        adapt(tiny(name), mode, **options)


def test_adapting_twice_is_refused(tiny):
    with pytest.raises(CfiError, match="adapted already"):
        adapt(trained(tiny("vit"), "lora"), "full")


@pytest.mark.parametrize(("mode", "file"), [("lora", ADAPTER_WEIGHTS), ("full", WEIGHTS)])
def test_stored_weights_load_strictly(tiny, tmp_path, mode, file):
    save_adaptation(trained(tiny("vit"), mode), tmp_path)
    state = {key: value.clone() for key, value in load_file(tmp_path / file).items()}
    *_, first, second = sorted(state)
    del state[first]
    save_file(state | {second: torch.ones(3), "stray": torch.ones(1)}, tmp_path / file)
    with pytest.raises(CfiError, match=r"1 missing.*1 unexpected.*1 misshapen"):
        load_adaptation(tiny("vit"), mode, tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(CfiError, match="is missing"):
        load_adaptation(tiny("vit"), mode, tmp_path)


@pytest.mark.parametrize(
    ("name", "mode", "message"), [("clip", "lora", "another backbone"), ("vit", "frozen", "unexp")]
)
def test_an_adapter_for_something_else_is_refused(tiny, tmp_path, name, mode, message):
    save_adaptation(trained(tiny("vit"), "lora"), tmp_path)
    with pytest.raises(CfiError, match=message):
        load_adaptation(tiny(name), mode, tmp_path)


def test_an_adapter_config_chooses_neither_code_nor_the_base_model(tiny, tmp_path):
    backbone, restored = trained(tiny("vit"), "lora"), tiny("vit")
    save_adaptation(backbone, tmp_path)
    edit_json(
        tmp_path / ADAPTER_CONFIG,
        base_model_name_or_path="someone/else",
        auto_mapping={"parent_library": "absent", "base_model_class": "Model"},
        megatron_config={"on": True},
        megatron_core="absent",
    )
    load_adaptation(restored, "lora", tmp_path)
    assert torch.equal(restored(CLIPS).pooled, backbone(CLIPS).pooled)
    edit_json(tmp_path / ADAPTER_CONFIG, use_rslora=True)
    with pytest.raises(CfiError, match="use_rslora"):
        load_adaptation(tiny("vit"), "lora", tmp_path)
