import os
import sys

import pytest

import cfi
from cfi import CfiError
from cfi.generation import slurm, worker
from cfi.generation.worker import make_parts
from support.cluster import one_node_slurm, run_in_own_network
from support.jobs import TINY, contents, make_footage, settings

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def footage(tmp_path):
    return make_footage(tmp_path / "footage", reals=6, fakes=2)


def generate(footage, out, *overrides):
    own = settings("shards.videos_per_shard=2", *overrides)
    return cfi.generate_shards(footage, out=footage.parent / out, settings=own)


def test_a_real_array_with_a_requeued_task_makes_the_same_shards(footage, tmp_path):
    options = "slurm.tasks=2 slurm.gpu=false slurm.cpus=1 slurm.memory_gb=2"
    command = f'"{sys.executable}" -m cfi generate footage --preset small {" ".join(TINY)}'
    # Both in the script, since the bytes depend on the number of threads.
    script = f"""{command} --out alone shards.videos_per_shard=2 & alone=$!
    {one_node_slurm(tmp_path)}
    {command} --out array shards.videos_per_shard=2 {options} &
    command=$!
    until task=$(squeue -h -t running -o %i | grep _0$); do kill -0 $command; sleep 0.2; done
    scontrol requeue "$task"
    until squeue -h -t pending -o %i | grep -q _0$; do kill -0 $command; sleep 0.2; done
    sleep 1 && scontrol update "JobId=$task" StartTime=now
    wait $command
    wait $alone"""
    run_in_own_network(script, cwd=tmp_path)
    assert "Requeuing JobId" in (tmp_path / "controller.log").read_text()
    for pattern in ("*.tar", "manifest.json"):
        assert contents(tmp_path / "array", pattern) == contents(tmp_path / "alone", pattern)


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Stand-ins for Slurm's commands. The queue shows what the file that is returned holds."""
    (tmp_path / "bin").mkdir()
    for name, line in {
        "sbatch": "exit 1",
        "srun": "",
        "squeue": f"cat {tmp_path / 'queue'}",
    }.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "queue").touch()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "queue"


def test_a_task_that_starts_again_makes_only_what_it_lacks(footage, queue, monkeypatch):
    written, write = [], worker.write_shard
    monkeypatch.setattr(worker, "write_shard", lambda p, s: written.append(p.name) or write(p, s))

    def submit(parts, out, own, *_):
        for share in (parts[1:2], parts[1::2], parts[::2], parts[::2]):
            make_parts(share, out, own)

    monkeypatch.setattr(slurm, "_submit", submit)
    assert generate(footage, "array", "slurm.tasks=2").counts["videos"] == 8
    assert [name[-5] for name in written] == ["1", "3", "0", "2"]


def test_an_array_that_is_left_running_is_not_raced(footage, queue, tmp_path, monkeypatch):
    def submit_and_die(parts, out, own, *_):
        make_parts(parts[1:2], out, own)
        raise SystemExit

    monkeypatch.setattr(slurm, "_submit", submit_and_die)
    with pytest.raises(SystemExit):
        generate(footage, "array", "slurm.tasks=2")
    queue.write_text("1_0 running")
    with pytest.raises(CfiError, match="may still be writing"):
        generate(footage, "array")
    queue.write_text("")
    generate(footage, "array")
    generate(footage, "alone")
    assert contents(tmp_path / "array", "*") == contents(tmp_path / "alone", "*")


def test_failed_tasks_and_a_refused_array_are_named(footage, queue, monkeypatch):
    with pytest.raises(CfiError, match="Slurm refused"):
        generate(footage, "array", "slurm.tasks=2")
    monkeypatch.setattr(slurm, "_submit", lambda *_: None)
    with pytest.raises(CfiError, match=r"4 of 4 shards unmade\. See why in slurm-logs"):
        generate(footage, "array", "slurm.tasks=2")


def test_options_may_be_flags_and_numbers():
    options = settings("slurm.options={exclusive:true,nodes:1,nice:100,qos:low}").slurm.options
    assert repr(options) == "{'exclusive': True, 'nodes': '1', 'nice': '100', 'qos': 'low'}"
