"""Three processes, started by two torchruns as on two machines, against one process."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import cfi
from support.cluster import run_in_own_network
from support.jobs import contents, make_footage, settings
from support.team_jobs import TRAININGS

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def jobs(made, tiny_weights, tmp_path_factory):
    root = tmp_path_factory.mktemp("torchrun")
    shutil.copytree(made, root / "made")
    flawed = make_footage(root / "made/flawed", reals=7, fakes=4)
    for name in ("real/cam-0/bad.mp4", "fake/gen-a/bad.mp4"):
        (flawed / name).write_text("no video")
    job = f'"{TESTS}/support/team_jobs.py" made'
    torchrun = f'"{sys.executable}" -m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1'
    script = f"""mkdir alone team
    "{sys.executable}" {job} alone > /dev/null 2>&1 & alone=$!
    {torchrun} --node-rank 1 --nproc-per-node 1 {job} team & second=$!
    {torchrun} --node-rank 0 --nproc-per-node 2 {job} team
    wait $alone
    wait $second"""
    environment = {"CFI_WEIGHTS": str(tiny_weights), "PYTHONPATH": str(TESTS)}
    return root / "alone", root / "team", run_in_own_network(script, cwd=root, **environment)


def test_the_shards_are_the_same_bytes_and_one_process_speaks(jobs):
    alone, team, done = jobs
    assert contents(team / "shards", "*") == contents(alone / "shards", "*")
    (line,) = done.stdout.splitlines()
    assert (json.loads(line)["videos"], len(json.loads(line)["skipped"])) == (11, 2)
    assert done.stderr.count("Skipped real/cam-0/bad.mp4") == 2  # by generate and by evaluate


@pytest.mark.parametrize("name", TRAININGS)
def test_training_finds_the_gradient_and_the_losses_of_one_process(jobs, name):
    alone, team = (load_file(folder / f"{name}.gradient") for folder in jobs[:2])
    largest = max(gradient.abs().max() for gradient in alone.values())
    torch.testing.assert_close(team, alone, rtol=1e-2, atol=1e-3 * largest)
    alone, team = (json.loads((folder / name / "history.json").read_text()) for folder in jobs[:2])
    assert [e["loss"] for e in team] == pytest.approx([e["loss"] for e in alone], rel=0.02)


def test_a_signal_to_one_process_stops_all_and_the_job_goes_on(jobs):
    _, team, done = jobs
    assert done.stderr.count("Resuming from") == 1
    stopped, whole = (load_file(team / run / "head.safetensors") for run in ("stopped", "default"))
    torch.testing.assert_close(stopped, whole, rtol=0.05, atol=2e-3)


def test_evaluation_scores_each_video_once_and_gives_the_same_files(jobs):
    alone, team, _ = jobs
    for name in ("scores.csv", "metrics.json"):
        assert (team / "report" / name).read_bytes() == (alone / "report" / name).read_bytes()
    assert len((team / "report/scores.csv").read_text().splitlines()) == 1 + 11
    assert not list((team / "report").glob(".journal*"))


def test_the_leaders_refusal_reaches_every_process(jobs):
    refusals = [path.read_text() for path in jobs[1].glob("refusal-*")]
    assert ["holds a finished run" in text for text in refusals] == [True] * 3


def test_a_command_for_one_process_refuses_a_team(made, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(cfi.CfiError, match="without torchrun"):
        cfi.run_grid(made / "shards", out=tmp_path, settings=settings())
