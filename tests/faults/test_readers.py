"""Runs, tables and configs from strangers give a right result or CfiError."""

import json
import os
import shutil
from contextlib import suppress

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import cfi
from cfi import CfiError
from cfi.models.checkpoints import read_state_dict
from cfi.shards.tables import parse_label, parse_number, read_table
from cfi.train.runs.folder import read_clips
from support import jobs
from support.faults import altered, changed, scrambled

TABLE = 'path,label,score\r\n"a, b.mp4",real,0.5\r\nвидео.mp4,1,25%\r\n'.encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


@pytest.fixture(scope="module")
def run(made, tiny_weights, folder):
    """Writes a file into a fresh copy of a LoRA run, and returns the folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFI_WEIGHTS", str(tiny_weights))
        patch.setattr("cfi.models.weights._hub_answers", lambda **_: False)
        lora = jobs.settings("adaptation=lora")
        cfi.train_detector(made / "shards", out=folder / "run", settings=lora)

        def copy_with(name, data):
            copy = shutil.copytree(folder / "run", folder / "copy", dirs_exist_ok=True)
            (copy / name).write_bytes(data if type(data) is bytes else json.dumps(data).encode())
            return copy

        yield copy_with


def stored(folder, name):
    return json.loads((folder / "run" / name).read_bytes())


def check_run(path, made):
    with suppress(CfiError):
        assert cfi.inspect(path).kind == "run"
        assert all(clip.label in (0, 1) for clip in read_clips(path))
        found = cfi.load_detector(path, device="cpu").predict(made / "test/fake/new/501.mp4")
        assert 0 <= found.score <= 1 and 0 <= found.threshold <= 1


@pytest.mark.parametrize("name", ["run.json", "training_clips.json", "adapter/adapter_config.json"])
@settings(max_examples=40)
@given(st.data())
def test_any_value_in_a_run(run, folder, made, name, data):
    check_run(run(name, data.draw(altered(stored(folder, name)))), made)


@pytest.mark.parametrize(
    "name", ["run.json", "head.safetensors", "adapter/adapter_model.safetensors"]
)
@settings(max_examples=20)
@given(st.data())
def test_any_bytes_in_a_run(run, folder, made, name, data):
    check_run(run(name, data.draw(scrambled((folder / "run" / name).read_bytes(), 2000))), made)


@pytest.mark.parametrize(("frames", "size"), [(1, 2048), (1024, 256), (10**9, 32)])
def test_a_run_cannot_ask_for_huge_clips(run, folder, frames, size):
    sampling = {"frames": frames, "size": size}
    path = run("run.json", changed(stored(folder, "run.json"), ("model", "sampling"), sampling))
    with pytest.raises(CfiError, match=r"limits|whole number"):
        cfi.load_detector(path, device="cpu")


@pytest.mark.parametrize(
    "name", ["x" * 5000, "~no-such-user/a", "a\0/b"], ids=lambda n: repr(n[:6])
)
def test_a_run_may_name_any_backbone(run, folder, name):
    path = run("run.json", changed(stored(folder, "run.json"), ("model", "backbone"), name))
    with pytest.raises(CfiError):
        cfi.load_detector(path, device="cpu")


@pytest.mark.parametrize("way", [("curve", "offset"), ("curve", "slope"), ("real_logits", 0)])
@pytest.mark.parametrize("number", ["nan", "inf"])
def test_a_calibration_is_finite(run, folder, way, number):
    path = run(
        "run.json", changed(stored(folder, "run.json"), ("calibration", *way), float(number))
    )
    with pytest.raises(CfiError, match="damaged"):
        cfi.load_detector(path, device="cpu")


@pytest.mark.parametrize("zipped", [True, False])
@settings(max_examples=60)
@given(st.data())
@pytest.mark.filterwarnings("ignore")
def test_any_bytes_in_a_torch_file(folder, zipped, data):
    path = folder / "head.pt"
    torch.save({"fc.weight": torch.ones(2)}, path, _use_new_zipfile_serialization=zipped)
    path.write_bytes(data.draw(scrambled(path.read_bytes(), 400)))
    with suppress(CfiError):
        assert all(isinstance(value, torch.Tensor) for value in read_state_dict(path).values())


@settings(max_examples=200)
@given(scrambled(TABLE) | st.text('path,label;score"\n\r\t\0 01', max_size=60).map(str.encode))
def test_any_table(folder, data):
    (folder / "a.csv").write_bytes(data)
    with suppress(CfiError):
        for row in read_table(folder / "a.csv", required=("path", "label"), optional=("score",)):
            assert row.parse("label", parse_label) in (0, 1)
            assert abs(row.parse("score", parse_number)) < float("inf")


def test_a_wide_header_does_not_widen_every_row(tmp_path):
    (tmp_path / "a.csv").write_text("path" + "," * 10**6 + "label\n" + "a\n" * 50_000)
    assert len(read_table(tmp_path / "a.csv", required=("path", "label"))) == 50_000


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_device_is_no_table(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "device.csv").symlink_to(os.devnull)
    for path in tmp_path.iterdir():
        with pytest.raises(CfiError, match="not a file"):
            read_table(path, required=("path",))


def load_config(folder, data):
    (folder / "a.yaml").write_bytes(data)
    return cfi.load_settings(config=folder / "a.yaml")


@settings(max_examples=50)
@given(st.data())
def test_any_config(made, folder, data):
    with suppress(CfiError):
        text = (made / "shards/config.yaml").read_bytes()
        assert load_config(folder, data.draw(scrambled(text))).seed >= 0


def bomb(levels):
    lists = [f"&a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(levels)]
    return f"seed: [{', '.join(lists)}]"


def merge_bomb(levels):
    merges = [f"- &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(levels)]
    return "\n".join(["seed:", "- &a0 {x: 1}", *merges])


@pytest.mark.parametrize("text", [bomb(6), merge_bomb(17)], ids=["lists", "merges"])
def test_an_alias_bomb_is_not_expanded(folder, text):
    with pytest.raises(CfiError, match="aliases"):
        load_config(folder, text.encode())


@pytest.mark.parametrize(
    "text",
    [
        bomb(4),
        "seed: &a [*a]",
        "seed: " + "[" * 2000,
        "seed: " + "9" * 5000,
        "seed: 2001-13-45",
        "seed: !!int x",
        "seed: !!bool x",
        "seed: !!timestamp x",
        "seed: !!python/object/apply:os.getpid []",
        "_target_: os.getpid",
        "seed: ${oc.env:HOME}",
    ],
    ids=lambda text: text[:24],
)
def test_a_hostile_config_is_refused_in_a_line(folder, text):
    with pytest.raises(CfiError) as caught:
        load_config(folder, text.encode())
    assert len(str(caught.value)) < 3000


@pytest.mark.parametrize(
    "data",
    [b"[" * 100_000, b'{"format_version": 1, "model": "\\ud800"}'],
    ids=["deep", "surrogate"],
)
def test_hostile_json_is_refused(run, data):
    with pytest.raises(CfiError, match="damaged"):
        cfi.inspect(run("run.json", data))
