"""Awkward files, pipes and secrets, through every command."""

import csv
import json
import os
import re
import shutil

import pytest

from cfi.cli import main
from cfi.shards.store import ShardSet
from support.jobs import TINY

pytestmark = pytest.mark.usefixtures("tiny")
SMALL = ("--preset", "small", *TINY)
QUICK = ("evaluate.resamples=100", "evaluate.analysis_videos=4", "evaluate.mistakes=1")


@pytest.fixture
def cli(capfd):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as caught:
            main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert caught.value.code == status, printed.err
        return printed

    return run


def write_list(path, videos):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(video, index % 2, f"s{index % 2}") for index, video in enumerate(videos)]
        csv.writer(file).writerows([("path", "label", "source"), *rows])
    return path


def test_every_awkward_file(cli, made, shared, tmp_path):
    with (shared / "awkward/expected.csv").open(encoding="utf-8") as file:
        rows = {row["file"]: row["right_result"] for row in csv.DictReader(file)}
    listed = write_list(tmp_path / "list.csv", [shared / "awkward" / name for name in rows])
    cli("generate", listed, "--out", tmp_path / "shards", *SMALL)
    cli("evaluate", made / "run", listed, "--out", tmp_path / "report", *QUICK)
    shards = ShardSet(tmp_path / "shards")
    records = {each.record.file.rpartition("/")[2]: each.record for each in shards}
    with (tmp_path / "report/scores.csv").open(encoding="utf-8-sig") as file:
        scores = {row["path"].rpartition("/")[2]: row["score"] for row in csv.DictReader(file)}
    lines = cli("predict", made / "run", listed, "--json", status=1).out.splitlines()
    predicted = {os.path.basename(p["path"]): p for p in map(json.loads, lines)}  # noqa: PTH119

    for name, result in rows.items():
        path = shared / "awkward" / name
        if not (size := re.search(r"(\d+)x(\d+)", result)):
            (line,) = cli("inspect", path, status=1).err.splitlines()
            (skipped,) = shards.manifest.skipped
            assert all(result in text for text in (line, skipped.reason, predicted[name]["error"]))
            assert result in (tmp_path / "report/metrics.json").read_text("utf-8")
            assert not scores.get(name)
            continue
        found, size = json.loads(cli("inspect", path, "--json").out), tuple(map(int, size.groups()))
        assert (found["width"], found["height"]) == size, name
        assert found["frames"] == int(re.search(r", (\d+) frames", result)[1]), name
        assert (records[name].width, records[name].height) == size, name
        assert predicted[name]["score"] == pytest.approx(float(scores[name])), name


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_device_is_skipped_without_waiting(cli, made, tmp_path):
    videos = shutil.copytree(made / "test", tmp_path / "videos")
    odd = [videos / "real/cam-0/pipe.mp4", videos / "real/cam-0/zero.mp4"]
    os.mkfifo(odd[0])
    odd[1].symlink_to("/dev/zero")
    for command in (
        ("generate", videos, "--out", tmp_path / "shards", *SMALL),
        ("evaluate", made / "run", videos, "--out", tmp_path / "report", *QUICK),
    ):
        assert cli(*command).err.count("Skipped real/cam-0/") == 2
    assert cli("predict", made / "run", *odd, status=1).out.count("a device or a pipe") == 2
    assert "a device or a pipe" in cli("inspect", odd[0], status=1).err


def test_a_signed_url_in_a_list_is_refused_unquoted(cli, made, tmp_path):
    url = "https://user:SECRET@videos.invalid/a.mp4?signature=SECRET"
    listed = write_list(tmp_path / "list.csv", [*sorted((made / "test").rglob("*.mp4")), url])
    for command in (["generate"], ["train"], ["evaluate", made / "run"]):
        printed = cli(*command, listed, "--out", tmp_path / "out", status=1)
        assert "URL" in printed.err and "SECRET" not in printed.out + printed.err
    assert not list(tmp_path.glob("out/[!.]*"))


def test_nothing_shared_holds_a_token_or_the_home_folder(cli, made, tmp_path, monkeypatch):
    home = tmp_path / "SECRET"
    videos = shutil.copytree(made / "test", home / "videos")
    (videos / "real/cam-0/broken.mp4").write_bytes(b"https://videos.invalid/a?token=SECRET")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("HF_TOKEN", "hf_SECRET")
    listed = write_list(home / "list.csv", [*sorted(videos.rglob("*.mp4")), home / "gone.mp4"])
    out = home / "out"
    cli("generate", listed, "--out", out / "shards", *SMALL)
    cli("train", out / "shards", "--out", out / "run", *SMALL)
    cli("evaluate", out / "run", listed, "--out", out / "report", *QUICK)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert len(files) > 10
    assert [path.name for path in files if b"SECRET" in path.read_bytes()] == []


def test_a_file_named_after_a_signed_url_is_stored_without_the_signature(cli, made, tmp_path):
    """wget keeps the query in the name."""
    videos = [tmp_path / f"{n}.mp4?Expires=1&Signature=SECRET{n}" for n in range(2)]
    for video, source in zip(videos, sorted((made / "test").rglob("*.mp4")), strict=False):
        shutil.copy(source, video)
    listed = write_list(tmp_path / "list.csv", videos)
    cli("generate", listed, "--out", tmp_path / "shards", *SMALL)
    assert not [path.name for path in tmp_path.glob("shards/*") if b"SECRET" in path.read_bytes()]


def test_another_detectors_signed_urls_stay_out_of_the_report(cli, tmp_path):
    rows = [f"https://u:SECRET@videos.invalid/{n}.mp4?sig=SECRET,{n % 2},0.{n}" for n in range(8)]
    (tmp_path / "theirs.csv").write_text("\n".join(["path,label,score", *rows]))
    cli("evaluate", tmp_path / "theirs.csv", "--out", tmp_path / "report", *QUICK)
    files = [path for path in (tmp_path / "report").rglob("*") if path.is_file()]
    assert files and not [path.name for path in files if b"SECRET" in path.read_bytes()]
