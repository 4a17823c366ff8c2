"""A decoder that hangs or crashes costs one video. The signals are real, to the tests' workers."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import torch

import cfi
from cfi import CfiError, VideoError
from cfi.shards.video import (
    Sampling,
    count_frames,
    probe,
    read_footage,
    read_window,
    read_windows,
    repeated_share,
)
from cfi.shards.video.decoding import pool
from support import decoders, jobs
from support.videos import make_video, numbered, numbers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
SECOND = Sampling(frames=2, seconds=1, size=40)
ALL = [[0, 12], [24, 36], [48, 60]]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("decoders") / "a.mp4", numbered(72))


@pytest.fixture
def worker(video):
    """The process that will decode the next video."""
    probe(video)
    return pool._idle[-1].process


def read(video):
    return [numbers(window.pixels) for window in read_windows(video, SECOND)]


@pytest.mark.parametrize("reader", [read_windows, read_footage])
@pytest.mark.parametrize(
    ("name", "cause"),
    [("SIGSEGV", r"crashed \(SIGSEGV\)"), ("SIGKILL", "was killed"), ("SIGSTOP", "hung for 1 s")],
)
def test_a_fault_costs_one_video(video, worker, monkeypatch, reader, name, cause):
    windows = reader(video, SECOND)
    next(windows)
    worker.send_signal(signal.Signals[name])
    with monkeypatch.context() as patch, pytest.raises(VideoError, match=cause):
        patch.setattr(pool, "STALL_SECONDS", 1)
        list(windows)
    assert worker.poll() is not None
    assert read(video) == ALL


@pytest.mark.parametrize(
    "call", [probe, count_frames, repeated_share, lambda path: read_window(path, SECOND).times]
)
def test_a_worker_killed_between_videos_is_replaced(video, worker, call):
    expected = call(video)
    worker.kill()
    assert call(video) == expected
    assert worker.poll() is not None


def test_signals_to_stop_are_left_to_the_parent(video, worker):
    windows = read_windows(video, SECOND)
    next(windows)
    worker.send_signal(signal.SIGINT)
    worker.send_signal(signal.SIGTERM)
    assert len(list(windows)) == 2


def test_a_long_decode_that_makes_progress_is_no_hang(video, worker, monkeypatch):
    monkeypatch.setattr(pool, "STALL_SECONDS", 1.5)
    assert list(pool.isolated(decoders.count_slowly, video, 0.04)) == [72]


def test_time_between_windows_is_no_hang(video, worker, monkeypatch):
    windows = read_windows(video, SECOND)
    next(windows)
    monkeypatch.setattr(pool, "STALL_SECONDS", 1)
    time.sleep(2)
    assert len(list(windows)) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_memory_is_capped(video):
    with pytest.raises(VideoError, match=r"more memory than a decoder has \(8 GiB\)"):
        list(pool.isolated(decoders.reserve, video, 9 * 2**30))


def test_any_error_in_a_worker_is_one_videos_and_names_no_path(video):
    with pytest.raises(VideoError) as caught:
        list(pool.isolated(decoders.fail, video))
    assert str(caught.value) == "the decoder failed on it (KeyError)"


def test_a_worker_that_cannot_start_is_not_blamed_on_the_video(video, monkeypatch):
    monkeypatch.setattr(pool, "_idle", [])
    monkeypatch.setattr(pool, "_PROGRAM", "raise SystemExit(3)")
    with pytest.raises(CfiError, match="No process to decode videos will start") as caught:
        probe(video)
    assert not isinstance(caught.value, VideoError)


def test_workers_import_nothing_heavy(video):
    (modules,) = pool.isolated(decoders.modules, video)
    assert "av" in modules and not {"torch", "pydantic", "pytest"} & modules


def test_an_abandoned_video_frees_its_worker(video, worker):
    next(read_windows(video, SECOND))
    assert pool._idle[-1].process is worker
    assert read(video) == ALL


def test_ctrl_c_leaves_no_reply_for_the_next_video(video, worker):
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        list(pool.isolated(decoders.hang, video))
    signal.signal(signal.SIGINT, before)
    assert read(video) == ALL


def test_videos_may_be_open_together_and_move_between_threads(video):
    streams = [read_windows(video, SECOND) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        firsts = list(threads.map(next, streams))
    for first, rest in zip(firsts, streams, strict=True):
        assert [numbers(window.pixels) for window in (first, *rest)] == ALL
    assert all(not torch.equal(a.pixels.zero_(), b.pixels) for a, b in pairwise(firsts))


def test_paths_follow_the_working_folder(video, worker, monkeypatch):
    monkeypatch.chdir(video.parent)
    assert read(video.name) == ALL


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_gets_workers_of_its_own(video, worker):
    windows = read_windows(video, SECOND)
    next(windows)
    probe(video)

    def child():
        windows.close()
        sys.exit(read(video) != ALL)

    # Daemonic, as a DataLoader's workers are.
    fork = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    fork.start()
    fork.join()
    assert fork.exitcode == 0
    assert [numbers(window.pixels) for window in windows] == ALL[1:]
    assert read(video) == ALL


def test_a_hung_worker_dies_with_its_parent_and_never_runs_its_script(video, tmp_path):
    (tmp_path / "unguarded.py").write_text(
        "import sys\n"
        f"sys.path += {sys.path!r}\n"
        "from cfi.shards.video.decoding.pool import isolated\n"
        "from support.decoders import hang\n"
        "print('script', file=sys.stderr, flush=True)\n"
        "list(isolated(hang, 'a.mp4'))\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "unguarded.py"], stderr=-1) as parent:
        assert [parent.stderr.readline() for _ in range(2)] == [b"script\n", b"hanging\n"]
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the worker holds this pipe till it ends


def test_generate_skips_a_video_that_crashes_its_decoder(tiny, tmp_path, monkeypatch):
    footage = jobs.make_footage(tmp_path / "footage")
    monkeypatch.setattr("cfi.shards.video.decoding.tasks.windows", decoders.windows_or_crash)
    manifest = cfi.generate_shards(footage, out=tmp_path / "shards", settings=jobs.settings())
    assert [(each.file, each.reason) for each in manifest.skipped] == [
        ("real/cam-1/3.mp4", "the decoder crashed (SIGSEGV)")
    ]
    assert manifest.counts["videos"] == 5
