"""Which frames a window takes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfi.base.errors import CfiError, VideoError
from cfi.shards.video import Sampling, probe, read_clip, read_window, read_windows, window_starts
from cfi.shards.video.sampling import choose, shown_between
from support.videos import make_video, numbered, numbers


@pytest.fixture(scope="module")
def five_seconds(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("video") / "five.mp4", numbered(120))


def test_a_window_has_the_frames_on_display(five_seconds):
    window = read_window(five_seconds, Sampling(size=32), start=1.1)
    assert numbers(window.pixels) == [26, 32, 38, 44, 50, 56, 62, 68]
    assert window.times == pytest.approx([index / 24 for index in numbers(window.pixels)])
    assert (window.start, window.end) == (1.1, 3.1)
    assert window.pixels.shape == (8, 3, 32, 32)
    assert window.pixels.dtype == torch.uint8 and window.pixels.is_contiguous()


@pytest.mark.parametrize("fps", [8, 16, 24, 25, 30, 60])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_timestamp_rounding_changes_no_choice(tmp_path, fps, suffix):
    path = make_video(tmp_path / f"a{suffix}", numbered(2 * fps + 3), fps=fps)
    assert numbers(read_clip(path, frames=16, size=32)) == [i * fps // 8 for i in range(16)]
    assert probe(path).fps == fps


def test_a_short_video_is_spread_over_the_window(tmp_path):
    window = read_window(make_video(tmp_path / "a.mp4", numbered(4)), Sampling(size=32))
    assert numbers(window.pixels) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert window.end == pytest.approx(4 / 24)


def test_the_end_of_a_video_is_spread_too(five_seconds):
    assert numbers(read_clip(five_seconds, size=32, start=4)) == list(range(96, 120, 3))


def test_whole_video_sampling_takes_whole_indices(five_seconds, tmp_path):
    sampling = Sampling(frames=6, seconds=None, size=32)
    (window,) = read_windows(five_seconds, sampling)
    assert numbers(window.pixels) == [0, 23, 47, 71, 95, 119]
    short = make_video(tmp_path / "a.mp4", numbered(4))
    assert numbers(read_window(short, sampling).pixels) == [0, 1, 2, 3, 3, 3]


@pytest.mark.parametrize(
    ("duration", "limit", "starts"),
    [
        (0.1, None, [0]),
        (2.9, None, [0]),
        (3, None, [0, 1]),
        (3.9995, None, [0, 2]),
        (7.5, None, [0, 2, 4, 5.5]),
        (7.5, 1, [0]),
        (10, 3, [0, 4, 8]),
        (4, 9, [0, 2]),
    ],
)
def test_window_starts(duration, limit, starts):
    assert window_starts(duration, 2, limit) == starts


@given(st.floats(0.01, 500), st.floats(0.1, 10), st.integers(1, 20))
def test_windows_cover_the_video_and_a_limit_thins_them(duration, seconds, limit):
    starts = window_starts(duration, seconds)
    assert starts[0] == 0 and starts == sorted(set(starts)) and starts[-1] < duration
    assert duration - (starts[-1] + seconds) < seconds / 2
    few = window_starts(duration, seconds, limit)
    assert few[0] == 0 and set(few) <= set(starts) and len(set(few)) == min(limit, len(starts))


@given(
    st.lists(st.floats(0.001, 1), min_size=1, max_size=40), st.floats(0, 0.99), st.integers(1, 20)
)
def test_each_chosen_frame_is_on_display_at_its_moment(lengths, share, frames):
    edges = np.cumsum([0, *lengths])
    start, end = share * edges[-1], edges[-1]
    times = shown_between(edges[:-1], start, end)
    chosen = times[choose(times, Sampling(frames), start, end)]
    moments = np.linspace(start, end, frames, endpoint=False)
    assert (chosen <= moments + 0.0026).all()
    assert (edges[np.searchsorted(edges, chosen) + 1] > moments).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frames": 0}, "frames is 0"),
        ({"frames": 2.5}, "frames is 2.5"),
        ({"size": 10**6}, "size is 1000000"),
        ({"frames": 1000, "size": 4000}, "pixels a window"),
        ({"seconds": -1}, "seconds is -1"),
        ({"seconds": float("nan")}, "seconds is nan"),
        ({"seconds": 10**6}, "to 600"),
        ({"start": -1}, "start is -1"),
        ({"start": "1"}, "start is '1'"),
    ],
)
def test_bad_arguments_are_named(five_seconds, arguments, message):
    with pytest.raises(CfiError, match=message):
        read_clip(five_seconds, **arguments)


def test_a_start_past_the_end_and_an_unknown_fit(five_seconds):
    with pytest.raises(VideoError, match=r"ends at 5\.00 s"):
        read_clip(five_seconds, start=5)
    with pytest.raises(CfiError, match="Did you mean 'squash'"):
        Sampling(fit="squish")
