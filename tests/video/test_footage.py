"""Writing video, and degrading footage in memory."""

import numpy as np
import pytest
import torch

from cfi.base.errors import CfiError
from cfi.shards.video import (
    Sampling,
    probe,
    read_clip,
    read_footage,
    read_window,
    read_windows,
    reencode,
    rescale,
    retime,
    write_video,
)
from cfi.shards.video.decoding import tasks
from support.videos import as_clip, make_video, numbered, numbers, plain, scene

SMALL = Sampling(size=40)
CODECS = ["h264", "h265"]


def footage_of(tmp_path, frames, sampling=SMALL):
    path = make_video(tmp_path / "a.mkv", frames, codec="ffv1", pix_fmt="bgr0")
    return next(read_footage(path, sampling))


def error(a, b):
    return (a.float() - b.float()).abs().mean()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("name", "height"), [("a.mp4", 128), ("a.MKV", 129)])
def test_written_video_keeps_its_colours_and_size(tmp_path, codec, name, height):
    frames, path = as_clip(plain((200, 30, 60), 4, height, 160)), tmp_path / name
    write_video(path, frames, fps=12.5, codec=codec)
    info = probe(path)
    assert (info.width, info.height, info.fps, info.duration) == (160, height, 12.5, 0.32)
    assert error(read_clip(path, frames=4, size=8), frames[:, :, :8, :8]) < 1


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("height", [64, 128])
def test_the_same_frames_give_the_same_bytes(tmp_path, codec, height):
    noise = np.random.default_rng(0).integers(0, 40, (24, height, 136, 3), np.uint8)
    files = set()
    for _ in range(3):
        write_video(
            tmp_path / "a.mp4", as_clip(scene(24, height, 136) // 2 + noise), fps=24, codec=codec
        )
        files.add((tmp_path / "a.mp4").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codec": "av1"}, "Unknown codec"),
        ({"codec": "h265", "frames": as_clip(scene(2, 32))}, "64 pixels or more"),
        ({"crf": 99}, "crf is 99"),
        ({"fps": 0}, "fps is 0"),
        ({"frames": torch.zeros(2, 3, 8, 8)}, "Give uint8"),
    ],
)
def test_a_refused_write_leaves_no_file(tmp_path, change, message):
    with pytest.raises(CfiError, match=message):
        write_video(tmp_path / "a.mp4", **{"frames": as_clip(scene(2)), "fps": 8, **change})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("room", [1000, 20])
@pytest.mark.parametrize("sampling", [SMALL, Sampling(4, None, 32, "square")])
def test_footage_gives_the_same_windows(tmp_path, monkeypatch, sampling, room):
    monkeypatch.setattr(tasks, "MAX_WINDOW_PIXELS", room * 64 * 96)
    path = make_video(tmp_path / "a.mp4", scene(130), prepare=lambda s: s.set_display_rotation(90))
    pairs = zip(read_footage(path, sampling), read_windows(path, sampling), strict=True)
    for footage, window in pairs:
        again = footage.window(sampling)
        assert torch.equal(again.pixels, window.pixels)
        assert (again.times, again.start, again.end) == (window.times, window.start, window.end)
        assert footage.pixels.shape[1:] == (3, 96, 64)
        assert len(footage.frames) <= min(room, 64)
        assert retime(footage, 5).window(sampling).pixels.shape == window.pixels.shape


def test_footage_holds_every_frame_of_its_window(tmp_path):
    _, second = read_footage(make_video(tmp_path / "a.mp4", numbered(120)), SMALL, limit=2)
    assert numbers(second.pixels) == list(range(72, 120))
    assert second.times == pytest.approx([index / 24 for index in range(72, 120)])


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("height", "width"), [(64, 96), (65, 97), (9, 12)])
def test_reencoding_is_repeatable_and_loses_more_at_a_higher_crf(tmp_path, codec, height, width):
    footage = footage_of(tmp_path, scene(8, height, width))
    fine, coarse = (reencode(footage, codec=codec, crf=crf) for crf in (10, 45))
    assert fine.pixels.shape == footage.pixels.shape and fine.times == footage.times
    assert error(fine.pixels, footage.pixels) < min(8, error(coarse.pixels, footage.pixels))
    shift = (fine.pixels.float() - footage.pixels).mean(dim=(0, 2, 3))
    assert shift.abs().max() < 1
    assert coarse.info.bit_rate < fine.info.bit_rate
    assert torch.equal(reencode(footage, codec=codec, crf=45).pixels, coarse.pixels)


def test_rescaling_keeps_the_picture(tmp_path):
    footage = footage_of(tmp_path, scene(8))
    half = rescale(footage, 0.5)
    assert half.pixels.shape == (8, 3, 32, 48) and (half.info.width, half.info.height) == (48, 32)
    assert 0 < error(half.window(SMALL).pixels, footage.window(SMALL).pixels) < 4
    with pytest.raises(CfiError, match="factor is 0"):
        rescale(footage, 0)


def test_retiming_drops_or_repeats_frames(tmp_path):
    footage = footage_of(tmp_path, numbered(48))
    assert numbers(retime(footage, 6).pixels) == list(range(0, 48, 4))
    assert numbers(retime(footage, 2).window(SMALL).pixels) == [0, 0, 12, 12, 24, 24, 36, 36]
    assert numbers(retime(footage, 48).pixels) == [index // 2 for index in range(96)]
    same = retime(footage, 24).window(SMALL)
    assert torch.equal(same.pixels, read_window(tmp_path / "a.mkv", SMALL).pixels)
    with pytest.raises(CfiError, match="fps is 0"):
        retime(footage, 0)
