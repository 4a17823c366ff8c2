"""Seeking and skipping give the frames that decoding everything gives, for less work."""

from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfi.shards.video import Sampling, count_frames, probe, read_clip, read_window, read_windows
from cfi.shards.video.pictures import SCALING
from cfi.shards.video.sources.decoder import Decoder
from support.videos import X265, as_clip, make_video, numbered, numbers, remux, scene

OPEN_GOP = {"x264-params": "keyint=14:bframes=3:b-adapt=0:scenecut=0:open-gop=1:mbtree=0"}
LAYERS = {"x265-params": f"{X265}:keyint=14:temporal-layers=3"}
SOUGHT = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.ts": {},
    "h264.flv": {},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open-gop.mp4": {"options": OPEN_GOP},
    "open-gop.mkv": {"options": OPEN_GOP},
    "open-gop.ts": {"options": OPEN_GOP},
    "hevc.mp4": {"codec": "libx265"},
    "hevc-layers.mp4": {"codec": "libx265", "options": LAYERS},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "mpeg2.ts": {"codec": "mpeg2video"},
    "mpeg4.mp4": {"codec": "mpeg4"},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "0"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}
DECODED = {
    "raw.h264": {},
    "raw.hevc": {"codec": "libx265"},
    "h264.avi": {},
    "b-frames.avi": {"codec": "mpeg4"},
    "mpeg2.mpg": {"codec": "mpeg2video"},
    "refresh.mp4": {"options": {"x264-params": "keyint=12:intra-refresh=1:mbtree=0"}},
}


@pytest.fixture(scope="module", params=[*SOUGHT, *DECODED])
def video(request, tmp_path_factory):
    """A three-second file, and all of its frames by plain decoding."""
    name = request.param
    path = make_video(tmp_path_factory.mktemp("v") / name, scene(72), **(SOUGHT | DECODED)[name])
    with av.open(path) as container:
        frames = [
            frame.to_ndarray(format="rgb24", interpolation=SCALING, threads=1)
            for frame in container.decode(video=0)
        ]
    return path, as_clip(np.stack(frames))


@given(first=st.integers(0, 71), step=st.integers(1, 15), frames=st.integers(1, 8))
def test_any_window_equals_plain_decoding(video, first, step, frames):
    path, everything = video
    frames = max(1, min(frames, (72 - first) // step))
    window = read_window(path, Sampling(frames, frames * step / 24, 64, "short"), first / 24)
    assert torch.equal(window.pixels, everything[first::step][:frames])


def test_counts_and_rates(video):
    info = probe(video[0])
    assert (count_frames(video[0]), info.fps) == (72, 24)
    assert info.duration == pytest.approx(3, abs=0.002)


@pytest.fixture
def in_process(monkeypatch):
    """Decode where the tests' patches apply."""
    monkeypatch.setattr("cfi.shards.video.reading.isolated", lambda task, *given: task(*given))


def test_all_windows_in_one_pass_equal_each_alone(video, in_process, monkeypatch):
    path, _ = video
    if path.name in SOUGHT:
        monkeypatch.delattr(Decoder, "all_frames")
    sampling = Sampling(frames=5, seconds=0.8, size=32)
    windows = list(read_windows(path, sampling))
    assert [window.start for window in windows] == pytest.approx([0, 0.8, 1.6, 2.2], abs=0.002)
    for window in windows:
        alone = read_window(path, sampling, window.start)
        assert torch.equal(window.pixels, alone.pixels) and window.times == alone.times


@pytest.fixture
def work(in_process, monkeypatch):
    """Counts of the frames decoded and the packets read."""
    counts = {"_decode_from": 0, "packets": 0}
    for name in counts:

        def counted(*arguments, name=name, method=getattr(Decoder, name)):  # noqa: B008
            for item in method(*arguments):
                counts[name] += 1
                yield item

        monkeypatch.setattr(Decoder, name, counted)
    return counts


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_unwanted_frames_are_not_decoded(tmp_path, work, codec):
    read_clip(
        make_video(tmp_path / "a.mp4", scene(96), codec=codec), frames=2, seconds=0.9, start=3
    )
    assert 3 <= work["_decode_from"] <= 9  # of the 83 up to the last one taken


@pytest.mark.parametrize("options", [{}, OPEN_GOP])
def test_a_long_mp4_is_read_only_where_needed(tmp_path, work, options):
    path = make_video(tmp_path / "a.mp4", numbered(1000, 40, 40), fps=25, options=options)
    window = read_window(path, Sampling(frames=10, size=40), start=20)
    assert numbers(window.pixels) == list(range(500, 550, 5))
    assert work["packets"] < 400
    assert (window.info.fps, window.info.duration) == (25, 40)
    firsts = [numbers(window.pixels)[0] for window in read_windows(path, Sampling(size=40))]
    assert firsts == list(range(0, 1000, 50))
    assert numbers(read_window(path, Sampling(2, None, 40)).pixels) == [0, 999]


def test_timestamps_in_stored_order_do_not_shuffle_the_frames(tmp_path):
    def in_stored_order(packets):
        for packet in packets:
            packet.pts = packet.dts = packet.dts + 1024
        return packets

    path = remux(make_video(tmp_path / "a.mp4", numbered(48)), tmp_path / "b.mp4", in_stored_order)
    assert numbers(read_clip(path, frames=16, size=32)) == list(range(0, 48, 3))


def test_threads_read_at_once(tmp_path):
    path = make_video(tmp_path / "a.mp4", scene(48))
    with ThreadPoolExecutor(4) as pool:
        clips = list(pool.map(lambda _: read_window(path, Sampling(size=32)).pixels, range(16)))
    assert all(torch.equal(clip, read_clip(path, size=32)) for clip in clips)
