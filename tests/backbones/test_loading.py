import json
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from cfi.base.errors import CfiError
from cfi.models import weights
from cfi.models.adaptation import ADAPTER_CONFIG, adapt, save_adaptation
from cfi.models.backbones import BACKBONES, backbone_input, load_backbone
from cfi.models.backbones.inputs import Rule
from cfi.models.backbones.loading import MODEL_TYPES
from support.backbones import FRAMES, PRETRAINED, SIZE, edit_json, random_clips, save_tiny

COMMIT = "c" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in that serves `hub.remote`, and notes the files and revisions asked for."""

    class Hub:
        def __init__(self):
            self.remote, self.files, self.revisions = tmp_path / "remote", set(), []

        def download(self, repo, *, revision, allow_patterns, **_):
            self.revisions.append(revision)
            (folder := tmp_path / "cache" / COMMIT).mkdir(parents=True, exist_ok=True)
            for path in (self.remote / repo).iterdir():
                if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                    self.files.add(path.name)
                    if not (folder / path.name).exists():
                        shutil.copy(path, folder)
            return str(folder)

    hub = Hub()
    monkeypatch.delenv("CFI_WEIGHTS", raising=False)
    monkeypatch.setattr(weights, "snapshot_download", hub.download)
    monkeypatch.setattr(weights, "_hub_answers", lambda **_: True)
    return hub


def rewrite(folder, change):
    state = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    save_file(change(state), folder / "model.safetensors")


def test_the_registry_needs_neither_torch_nor_transformers():
    code = (
        "import sys; from cfi.models.backbones import BACKBONES;"
        "assert not {'torch', 'transformers', 'peft'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_docs_follow_the_registry():
    page = (Path(__file__).parents[2] / "docs/backbones.md").read_text()
    table = page.partition("## The models")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `.*", table, flags=re.MULTILINE) == [
        f"| `{name}` | {s.weights} | {s.frames} × {s.size}² | {s.licence} | {s.checked} |"
        for name, s in BACKBONES.items()
    ]
    assert all(f"`{kind}`" in table for kind in MODEL_TYPES)


@pytest.mark.parametrize("name", BACKBONES)
def test_the_input_of_a_registry_name_is_known_without_the_network(hub, name):
    assert backbone_input(name) == (BACKBONES[name].frames, BACKBONES[name].size)
    assert not hub.revisions


@pytest.mark.parametrize("name", BACKBONES)
def test_every_row_loads_and_takes_the_input_of_its_local_copy(tiny, name):
    backbone = tiny(name, frames=None, size=None)
    assert (backbone.frames, backbone.size) == backbone_input(name)
    assert backbone.size == (SIZE if BACKBONES[name].repo else 224)
    assert backbone.revision is None and not backbone.training
    assert {parameter.dtype for parameter in backbone.parameters()} == {torch.float32}


@pytest.mark.parametrize(
    ("name", "asked", "advice"),
    [
        ("videomae", {"frames": 8}, "Use 16,"),
        ("vivit", {"frames": 33}, "Use 32,"),
        ("timesformer", {"frames": 16}, "Use 8,"),
        ("timesformer", {"size": 448}, "Use 224,"),
        ("demamba-xclip", {"frames": 16}, "Use 8,"),
        ("clip", {"size": 256}, "Use 224,"),
        ("vjepa2", {"frames": 7}, "multiple of 2,"),
        ("qwen3-vl", {"size": 240}, "multiple of 32,"),
        ("dinov2-small", {"size": 256}, "multiple of 14,"),
        ("dinov2-small", {"frames": 0}, "positive"),
        ("npr", {"size": 223}, "multiple of 2,"),
    ],
)
def test_an_input_that_the_model_cannot_take_is_refused(hub, name, asked, advice):
    with pytest.raises(CfiError, match=advice):
        backbone_input(name, **asked)


@given(step=st.integers(1, 32), times=st.integers(1, 20), off=st.integers(0, 31))
def test_a_rule_allows_exactly_the_positive_multiples(step, times, off):
    rule = Rule(step, multiple_of=step)
    assert rule.allows(times * step + off % step) == (off % step == 0)
    assert not rule.allows((1 - times) * step)


def test_the_input_of_a_hub_id_comes_from_its_config_alone(hub):
    save_tiny("videomae", hub.remote)
    assert backbone_input(BACKBONES["videomae"].repo) == (FRAMES, SIZE)
    assert all(name.endswith(".json") for name in hub.files)


def test_all_files_come_from_one_commit_which_the_adapter_names(hub, tmp_path):
    (save_tiny("vit", hub.remote) / "pytorch_model.bin").write_text("a second copy")
    backbone = load_backbone("vit", revision="v1")
    assert hub.revisions == ["v1", COMMIT] and backbone.revision == COMMIT
    assert "pytorch_model.bin" not in hub.files
    adapt(backbone, "lora")
    save_adaptation(backbone, tmp_path / "run")
    config = json.loads((tmp_path / "run" / ADAPTER_CONFIG).read_text())
    assert config["base_model_name_or_path"] == BACKBONES["vit"].repo
    assert config["revision"] == COMMIT


def test_only_the_files_of_qwens_tower_are_downloaded(hub):
    folder = save_tiny("qwen3-vl", hub.remote)
    (folder / "model-00001-of-00002.safetensors").write_text("the language model")
    load_backbone("qwen3-vl")
    weight_files = {name for name in hub.files if name.endswith(".safetensors")}
    assert weight_files == {"model-00002-of-00002.safetensors"}


@pytest.mark.parametrize("name", ["clip", "xclip", "timesformer", "vivit"])
def test_a_model_published_only_as_a_torch_file_loads(hub, tmp_path, name):
    folder = save_tiny(name, hub.remote)
    expected = load_backbone(str(shutil.copytree(folder, tmp_path / "copy")))
    state = load_file(folder / "model.safetensors")
    if "clip" in name:  # as older releases saved them
        state["vision_model.embeddings.position_ids"] = torch.arange(17)[None]
        state["text_model.embeddings.position_ids"] = torch.arange(77)[None]
    torch.save(state, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    clips = random_clips(FRAMES)
    torch.testing.assert_close(load_backbone(name)(clips), expected(clips))


@pytest.mark.parametrize("name", sorted(set(PRETRAINED) - {"uniformerv2", "qwen3-vl"}))
def test_missing_unexpected_and_misshapen_weights_are_errors(own_copy, name):
    def spoil(state):
        first, second = [key for key in state if ".1." in key and "text" not in key][-2:]
        del state[first]
        return state | {second: torch.ones(3), "stray": torch.ones(1)}

    rewrite(own_copy(name), spoil)
    with pytest.raises(CfiError, match=r"1 missing.*1 unexpected.*1 misshapen"):
        load_backbone(name)


def test_clips_second_vision_config_wins(own_copy):
    path = own_copy("clip") / "config.json"
    vision = json.loads(path.read_text())["vision_config"]
    edit_json(path, vision_config=vision | {"patch_size": 32}, vision_config_dict=vision)
    assert load_backbone("clip").patches == 16


def test_a_half_precision_file_gives_a_float32_model(own_copy):
    folder = own_copy("vit")
    rewrite(folder, lambda state: {key: value.half() for key, value in state.items()})
    edit_json(folder / "config.json", dtype="float16")
    assert {parameter.dtype for parameter in load_backbone("vit").parameters()} == {torch.float32}


def test_normalisation_comes_from_the_checkpoint(own_copy):
    path = own_copy("videomae") / "preprocessor_config.json"
    edit_json(path, image_mean=[0.1, 0.2, 0.3], image_std=0.4)
    backbone = load_backbone("videomae")
    assert backbone.mean + backbone.std == pytest.approx((0.1, 0.2, 0.3, 0.4, 0.4, 0.4))
    edit_json(path, do_normalize=False)
    assert load_backbone("videomae").std == (1, 1, 1)
    path.unlink()  # then it is the published model's, not the processor class's 0.5
    assert load_backbone("videomae").mean == (0.485, 0.456, 0.406)


def test_a_config_cannot_choose_the_code_that_runs(own_copy):
    path = own_copy("vit") / "config.json"
    expected = load_backbone("vit")(random_clips(1))
    edit_json(
        path,
        attn_implementation="someone/kernel",
        _attn_implementation="someone/kernel",
        quantization_config={"quant_method": "gptq", "bits": 4},
        auto_map={"AutoModel": "other.Model"},
    )
    torch.testing.assert_close(load_backbone("vit")(random_clips(1)), expected)


def test_loading_prints_nothing(own_copy, capfd):
    own_copy("clip")
    capfd.readouterr()
    load_backbone("clip")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "{", "is damaged"),
        ("config.json", {"model_type": "bert"}, "type 'bert'.*dinov2"),
        ("config.json", {"image_size": [32, 64]}, "single whole numbers"),
        ("config.json", {"hidden_size": "wide"}, "hidden_size"),
        ("config.json", {"attention_type": "space_only"}, "divided_space_time"),
        ("model.safetensors", None, "absent"),
        ("model.safetensors", "version https://git-lfs", "damaged"),
    ],
)
def test_a_faulty_folder_gets_one_line(own_copy, file, content, message):
    path = own_copy("timesformer") / file
    if content is None:
        path.unlink()
    elif isinstance(content, dict):
        edit_json(path, **content)
    else:
        path.write_text(content)
    with pytest.raises(CfiError, match=message) as caught:
        load_backbone(str(path.parent))
    assert "\n" not in str(caught.value)


def test_a_torch_file_with_more_than_tensors_is_refused(own_copy):
    folder = own_copy("vit")
    (folder / "model.safetensors").unlink()
    torch.save({"object": Rule(1)}, folder / "pytorch_model.bin")
    with pytest.raises(CfiError, match="more than plain tensors"):
        load_backbone("vit")


def test_a_misspelt_name_gets_a_suggestion(hub):
    with pytest.raises(CfiError, match="Did you mean 'videomae'"):
        load_backbone("videomea")
