import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file

from cfi.base.errors import CfiError
from cfi.models.autoencoders import AUTOENCODERS, load_autoencoder, locate_autoencoder
from cfi.models.autoencoders.registry import TinySpec
from support.autoencoders import (
    save_state,
    save_tiny,
    seeded,
    seeded_fill,
    skeleton,
    tiny_diffusers,
)

CLIPS = seeded("clips", 1, 2, 3, 16, 16)
FILE = "diffusion_pytorch_model.safetensors"


def load(name):
    return load_autoencoder(str(name), device=torch.device("cpu"), dtype=torch.float32)


@pytest.fixture
def hub(tmp_path, weights, monkeypatch):
    """A folder that stands for a hub repository, and the cache that downloads from it fill."""
    remote, cache = tmp_path / "remote", tmp_path / "c0ffee"

    def snapshot_download(repo, *, allow_patterns, **_):
        files = [path.relative_to(remote).as_posix() for path in remote.rglob("*.*")]
        for file in filter_repo_objects(files, allow_patterns=allow_patterns):
            (cache / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(remote / file, cache / file)
        return str(cache)

    monkeypatch.setattr("cfi.models.weights.snapshot_download", snapshot_download)
    monkeypatch.setattr("cfi.models.weights._hub_answers", lambda **_: True)
    return remote, cache


def test_the_registry_imports_no_torch():
    code = "import sys, cfi.models.autoencoders; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_docs_list_the_registry():
    page = (Path(__file__).parents[2] / "docs/autoencoders.md").read_text(encoding="utf-8")
    table = page.partition("\n## Models\n")[2].partition("\n## ")[0]
    assert [line for line in table.splitlines() if line.startswith("| `")] == [
        f"| `{name}` | {spec.family} | {spec.weights} | {spec.licence} | {spec.checked} |"
        for name, spec in AUTOENCODERS.items()
    ]


def test_only_the_vae_of_a_pipeline_is_downloaded_and_in_one_format(hub):
    remote, cache = hub
    model = tiny_diffusers("AutoencoderKL")
    for options in ({}, {"variant": "fp16"}, {"safe_serialization": False}):
        model.save_pretrained(remote / "vae", **options)
    model.save_pretrained(remote / "transformer")
    provenance = locate_autoencoder("someone/pipeline")
    assert provenance == {"class": "AutoencoderKL", "revision": "c0ffee", "tiling": "off"}
    assert sorted(cache.rglob("*.*")) == [cache / "vae/config.json", cache / "vae" / FILE]


@pytest.mark.parametrize("subfolder", ["", "vae"])
@pytest.mark.parametrize(
    "options", [{}, {"max_shard_size": "20KB"}, {"variant": "fp16"}, {"safe_serialization": False}]
)
def test_every_way_to_save_a_vae_loads_the_same(options, subfolder, hub, tiny, capfd):
    remote, _ = hub
    tiny_diffusers("AutoencoderKL").save_pretrained(remote / subfolder, **options)
    expected = tiny("sd-vae-ft-mse")(CLIPS)
    capfd.readouterr()
    assert torch.equal(load("someone/model")(CLIPS), expected)
    assert torch.equal(load(remote)(CLIPS), expected)
    assert capfd.readouterr() == ("", "")


def test_a_tiny_autoencoder_is_fetched_once_from_a_fixed_commit(weights, tmp_path, monkeypatch):
    remote, fetched = save_tiny("taew2_1", tmp_path / "remote"), []

    def download_url_to_file(url, path, **_):
        fetched.append(url)
        shutil.copy(remote / Path(url).name, path)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.hub, "download_url_to_file", download_url_to_file)
    locate_autoencoder("taew2_1")
    assert load("taew2_1")(CLIPS).shape == CLIPS.shape
    assert fetched == list(AUTOENCODERS["taew2_1"].files)
    for spec in AUTOENCODERS.values():
        if isinstance(spec, TinySpec):
            assert all(re.search(r"/madebyollin/\w+/[0-9a-f]{40}/", url) for url in spec.files)


@pytest.mark.parametrize("name", ["wan2.1", "taef2", "taehv", "videovaeplus_4zcap"])
def test_provenance_follows_the_weights_and_not_their_place(name, weights, tmp_path, monkeypatch):
    save_tiny(name, weights)
    before = locate_autoencoder(name)
    moved = weights.rename(tmp_path / "moved")
    monkeypatch.setenv("CFI_WEIGHTS", str(moved))
    assert locate_autoencoder(name) == before
    assert tmp_path.name not in json.dumps(before)
    for file in moved.rglob("*"):
        if file.suffix in {".safetensors", ".pth", ".ckpt"}:
            file.write_bytes(file.read_bytes()[:100])
    assert locate_autoencoder(name)["revision"] != before["revision"]
    with pytest.raises(CfiError, match="Fetch it again"):
        load(name)


def test_taehv_loads_from_pth_and_takes_the_last_rows_of_a_longer_time_layer(weights, tiny):
    state = seeded_fill(skeleton("taehv", tiny=True))
    rows = state["decoder.7.conv.weight"]
    torch.save(state | {"decoder.7.conv.weight": torch.cat([-rows, rows])}, weights / "taehv.pth")
    assert torch.equal(load("taehv")(CLIPS), tiny("taehv")(CLIPS))


def spoil(state, fault):
    key = max(key for key in state if key.startswith("encoder") and key.endswith("bias"))
    if fault == "missing":
        return {other: value for other, value in state.items() if other != key}
    return state | {key if fault == "misshapen" else "encoder.extra": torch.zeros(77)}


@pytest.mark.parametrize("fault", ["missing", "unexpected", "misshapen"])
@pytest.mark.parametrize("name", ["sd-vae-ft-mse", "taef2", "taesdv", "taehv", "videovaeplus_16z"])
def test_loading_is_strict(name, fault, weights, capfd):
    if name == "sd-vae-ft-mse":
        file = save_tiny(name, weights) / FILE
        save_file(spoil({k: v.clone() for k, v in load_file(file).items()}, fault), file)
    else:
        save_state(name, spoil(seeded_fill(skeleton(name, tiny=True)), fault), weights)
    with pytest.raises(CfiError, match=f"1 {fault}"):
        load(name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("saved", "file", "name", "as_file"),
    [
        ("taew2_2", "taew2_2.safetensors", "taew2_1", "taew2_1.safetensors"),
        ("taeltx2_3", "taeltx2_3.safetensors", "taeltx2_3_wide", "taeltx2_3_wide.safetensors"),
        ("taesdv", "taesdv.pth", "taehv", "taehv.pth"),
        ("videovaeplus_4zcap", "sota-4-4z-text.ckpt", "videovaeplus_4z", "sota-4-4z.ckpt"),
        ("taesd", "madebyollin/taesd", "wan2.1", "Wan2.1-T2V-1.3B-Diffusers"),
    ],
)
def test_the_weights_of_another_model_are_refused(saved, file, name, as_file, weights):
    save_tiny(saved, weights)
    (weights / file).rename(weights / as_file)
    with pytest.raises(CfiError, match="do not fit"):
        load(name)


def test_a_damaged_config_does_not_leave_torch_in_bfloat16(weights):
    config = save_tiny("sd-vae-ft-mse", weights) / "config.json"
    config.write_text(config.read_text().replace("DownEncoderBlock2D", "Nonsense"))
    with pytest.raises(CfiError, match="Nonsense"):
        load_autoencoder("sd-vae-ft-mse", device=torch.device("cpu"), dtype=torch.bfloat16)
    assert torch.get_default_dtype() == torch.float32


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "neither config.json nor vae/config.json"),
        ("{", "names no diffusers class"),
        ('{"model_type": "dinov2"}', "names no diffusers class"),
        ('{"_class_name": "VQModel"}', "VQModel, which is not supported"),
        ('{"_class_name": "AutoencoderKL"}', f"has no {FILE}"),
    ],
)
def test_a_folder_without_a_usable_vae_is_explained(config, message, tmp_path):
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(CfiError, match=message):
        locate_autoencoder(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wan21", "Did you mean 'wan2.1'"),
        ("", "Unknown autoencoder"),
        (__file__, "is a file"),
        ("videovaeplus_16zcap", r"Download sota-4-16z-text.ckpt .* CFI_WEIGHTS"),
    ],
)
def test_a_name_that_cannot_be_used_is_explained(name, message, weights):
    with pytest.raises(CfiError, match=message):
        locate_autoencoder(name)
