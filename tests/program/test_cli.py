import errno
import json
import shutil
import subprocess
import sys

import pytest
import torch
from PIL import Image

import cfi
from cfi.cli import app, main
from support.jobs import TINY

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def cli(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as caught:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert caught.value.code == status, err
        return out or err

    return run


def test_help_and_listing_import_no_torch():
    code = (
        "import sys, cfi.cli\n"
        "for words in (['--help'], ['train', '--help'], ['list']):\n"
        "    cfi.cli.app(words, standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", [c.name or c.callback.__name__ for c in app.registered_commands])
def test_each_command_explains_itself_with_an_example(cli, name):
    assert f"  cfi {name}" in cli(name, "--help").split("Example")[1]


def test_the_main_job(cli, made, tmp_path):
    shards, run, report = (tmp_path / name for name in ("a=b [red]", "run", "report"))
    small = ("--preset", "small", *TINY)
    assert "a=b [red] holds 36 videos" in cli("generate", made / "footage", "--out", shards, *small)
    assert "cam-0 (12)" in cli("train", shards, "--out", run, *small)
    printed = cli("evaluate", run, made / "test", "--out", report)
    assert all(word in printed for word in ("gen-a", "new", "cam-1", "AUC", "AP", "F1"))
    assert (
        (report / "scores.csv").read_text("utf-8-sig").startswith("path,label,source,group,score")
    )
    kinds = cli("inspect", shards, run, report, made / "test", "--json", "--no-audit").splitlines()
    assert [json.loads(line)["kind"] for line in kinds] == ["shard set", "run", "report", "dataset"]
    both = cli(
        "evaluate",
        run,
        made / "run",
        made / "test",
        "--compare",
        report / "scores.csv",
        "--out",
        tmp_path / "all",
        "--json",
    )
    assert len(json.loads(both)["runs"]) == 3


def test_predict_gives_a_line_for_each_file(cli, made, tmp_path):
    video = shutil.copy(made / "test/fake/new/501.mp4", tmp_path / "[red]a=b.mp4")
    lines = cli("predict", made / "run", tmp_path / "gone.mp4", video, "--json", status=1)
    missing, found = map(json.loads, lines.splitlines())
    assert set(missing) == {"path", "error"}
    expected = cfi.load_detector(made / "run").predict(video)
    assert (found["path"], found["score"], found["verdict"]) == (
        str(video),
        expected.score,
        "generated",
    )
    assert "[red]a=b.mp4: generated" in cli(
        "predict", made / "run", video, "--draw", tmp_path / "t.png"
    )
    assert Image.open(tmp_path / "t.png").width > 400
    assert len(cli("predict", made / "run", made / "test").splitlines()) == 16


def test_inspect(cli, made, tmp_path):
    video = json.loads(cli("inspect", made / "test/fake/new/501.mp4", "--json"))
    assert (video["width"], video["height"], video["frames"]) == (48, 32, 8)
    assert "counterfactual (24)" in cli("inspect", made / "shards", "--draw", tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").size == (768, 1134)
    audit = json.loads(cli("inspect", made / "footage", "--against", made / "shards", "--json"))[
        "audit"
    ]
    assert audit["in_training"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("generate nowhere --out o", "nowhere"),
        ("generate {made}/footage", "Missing option '--out'"),
        ("generate {made}/footage --out o --preset smal", "Did you mean 'small'"),
        ("generate {made}/footage --out o vae.pool=wan2", "Did you mean 'wan2."),
        ("generate {made}/footage --out o --device abacus", "Unknown device"),
        ("generate {made}/footage --out o clip.frames=100", "16383 rows"),
        ("generate seed=1 --out o", "Only settings"),
        ("train {made}/shards {made}/footage --out o", "is not a shard set"),
        ("train {made}/shards --out {made}/shards", "holds other files"),
        ("train {made}/shards --out o --config gone.yaml", "gone.yaml"),
        ("evaluate {made}/shards {made}/test --out o", "has no run.json"),
        ("evaluate {made}/run {made}/test --out o clip.frames=2", "no effect"),
        ("predict {made}/test/fake/new/501.mp4 {made}/run", ""),
        ("inspect {made}/run --draw a.png", "shard set"),
        ("list models", "Unknown kind"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(words, message, made, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as caught:
        main([word.format(made=made) for word in words.split()])
    out, err = capsys.readouterr()
    assert caught.value.code in (1, 2) and not out
    assert err.startswith("Error: ") and err.count("\n") == 1 and message in err


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (OSError(errno.ENOSPC, "No space"), "Free some space"),
        (torch.OutOfMemoryError(), "Lower train.chunk"),
    ],
)
def test_a_full_disk_or_device_ends_with_the_next_step(
    cli, made, tmp_path, monkeypatch, error, advice
):
    def fail(*_):
        raise error

    monkeypatch.setattr("cfi.generation.worker.add_counterfactuals", fail)
    assert advice in cli(
        "generate", made / "footage", "--out", tmp_path, "--preset", "small", status=1
    )


def test_the_demo_runs_twice_and_says_what_it_does_not_show(cli, tmp_path, monkeypatch):
    from cfi.train.demo import job

    monkeypatch.setattr(job, "SCENES", {split: scenes[:3] for split, scenes in job.SCENES.items()})
    monkeypatch.setattr(job, "_OVERRIDES", TINY)
    for _ in range(2):
        assert "What it does not show" in cli("demo", "--out", tmp_path)
    assert (tmp_path / "report/report.html").is_file()
