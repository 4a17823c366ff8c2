"""Jobs that are killed or run out of disk end, when run again, as if nothing had happened."""

import signal
import sys

import pytest

from support.faults import run_apart
from support.jobs import TINY, make_footage

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")


class Job:
    def __init__(self, folder, *arguments):
        self.arguments = (*arguments, "--preset", "small", *TINY, "shards.videos_per_shard=2")
        self.finish(folder)
        self.unbroken = self.files(folder)

    def run(self, out, **faults):
        return run_apart(*self.arguments, "--out", out, **faults)

    def finish(self, out, **options):
        status, output = self.run(out, **options)
        assert status == 0, output
        return output

    def files(self, out, pattern="*"):
        return {p.relative_to(out): p.read_bytes() for p in out.rglob(pattern) if p.is_file()}


@pytest.fixture(scope="module", autouse=True)
def weights(tiny_weights):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFI_WEIGHTS", str(tiny_weights))
        yield


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generate")
    return Job(folder / "shards", "generate", make_footage(folder / "footage"))


@pytest.fixture(scope="module")
def train(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    return Job(folder / "run", "train", made / "shards", "adaptation=lora")


# It writes the manifest, the config, three times a shard and its receipt, and the manifest.
@pytest.mark.parametrize("moments", [[1], [2, 3], [6], [5, 4], [9]])
def test_generate_after_kill_9(generate, tmp_path, moments):
    for moment in moments:
        assert generate.run(tmp_path, kill_at=moment)[0] == -signal.SIGKILL
        assert generate.files(tmp_path, "*.partial")
    generate.finish(tmp_path)
    assert generate.files(tmp_path) == generate.unbroken


def test_train_after_kill_9_between_saves(train, tmp_path):
    for moment in (3, 6):
        assert train.run(tmp_path, kill_at=moment, eager=True)[0] == -signal.SIGKILL
    assert "Resuming" in train.finish(tmp_path, eager=True)
    assert train.files(tmp_path) == train.unbroken


def test_train_after_kill_9_while_it_stores_the_run(train, tmp_path):
    assert train.run(tmp_path, kill_at=5)[0] == -signal.SIGKILL
    train.finish(tmp_path)
    assert train.files(tmp_path) == train.unbroken


def test_a_half_written_checkpoint_does_not_stay(train, tmp_path):
    assert train.run(tmp_path, kill_at=2, eager=True)[0] == -signal.SIGKILL
    train.finish(tmp_path)
    assert train.files(tmp_path).keys() == train.unbroken.keys()


@pytest.mark.parametrize("name", ["generate", "train"])
def test_a_full_disk(name, request, tmp_path):
    job = request.getfixturevalue(name)
    for fault, cause in (({"file_bytes": 8000}, "too large"), ({"full_at": 5}, "Free some space")):
        status, output = job.run(tmp_path, eager=True, **fault)
        last = output.splitlines()[-1]
        assert status == 1 and "Traceback" not in output
        assert cause in last and last.endswith("run the same command again.")
        assert not job.files(tmp_path, "*.partial")
    job.finish(tmp_path)
    assert job.files(tmp_path) == job.unbroken
