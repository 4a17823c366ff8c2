"""Frames come out as a player shows them."""

from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from cfi.shards.video import Sampling, count_frames, probe, read_clip, read_window
from support.videos import as_clip, make_video, plain, scene

RED = (200, 30, 60)
LOSSLESS = {"codec": "ffv1", "pix_fmt": "bgr0"}


def first_frame(path, size, fit="short"):
    return read_window(path, Sampling(1, size=size, fit=fit)).pixels[0].permute(1, 2, 0).numpy()


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_and_mirroring(tmp_path, degrees, mirror):
    frames = scene(2)
    path = make_video(
        tmp_path / "a.mp4",
        frames,
        codec="png",
        pix_fmt="rgb24",
        prepare=lambda s: s.set_display_rotation(degrees, hflip=mirror),
    )
    upright = np.rot90(frames[0], degrees // 90)[:, :: -1 if mirror else 1]
    assert (probe(path).height, probe(path).width) == upright.shape[:2]
    assert np.array_equal(first_frame(path, 64), upright)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_non_square_pixels(tmp_path, suffix):
    frames = scene(2, 64, 128)
    path = make_video(tmp_path / f"a{suffix}", frames[:, :, ::2], sample_aspect_ratio=Fraction(2))
    assert (probe(path).width, probe(path).height) == (128, 64)
    assert error(first_frame(path, 64, "crop"), frames[0, :, 32:96]) < 8


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p", "yuv422p10le"])
@pytest.mark.parametrize("levels", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize(
    ("matrix", "tag"), [("ITU601", 2), ("ITU601", 3), ("ITU709", 1), ("BT2020", 9)]
)
def test_colour_matrix_and_range(tmp_path, pix_fmt, levels, matrix, tag):
    convert = {"dst_colorspace": matrix, "dst_color_range": levels}
    tags = {"colorspace": tag, "color_range": levels, "pix_fmt": pix_fmt}
    path = make_video(tmp_path / "a.mp4", plain(RED), convert=convert, **tags)
    assert np.abs(first_frame(path, 32).astype(int) - RED).max() <= 2


@pytest.mark.parametrize("size", [24, 64, 100])
@pytest.mark.parametrize("fit", ["crop", "square"])
def test_no_pixel_format_shifts_the_brightness(tmp_path, size, fit):
    frames = scene(1)
    reference = first_frame(make_video(tmp_path / "a.mkv", frames, **LOSSLESS), size, fit)
    for pix_fmt in ("yuv420p", "yuv444p", "yuv420p10le"):
        path = make_video(tmp_path / "b.mkv", frames, codec="ffv1", pix_fmt=pix_fmt)
        assert first_frame(path, size, fit).mean() == pytest.approx(reference.mean(), abs=0.3)


@pytest.mark.parametrize(
    ("transfer", "signal", "level"),
    # Mid grey (26 nits), paper white (203 nits) and the peak, from ITU-R BT.2408.
    [(16, 0.38, 108), (16, 0.58, 232), (16, 1, 255), (18, 0.38, 108), (18, 0.75, 232)],
)
def test_hdr_is_tone_mapped(tmp_path, transfer, signal, level):
    frames = np.full((2, 64, 96, 3), signal * 65535, np.uint16)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "pix_fmt": "yuv420p10le"}
    path = make_video(tmp_path / "a.mp4", frames, convert={"dst_colorspace": "BT2020"}, **tags)
    assert np.abs(first_frame(path, 32).astype(int) - level).max() <= 3


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"), [("a.webm", "libvpx-vp9", "yuva420p"), ("a.mov", "png", "rgba")]
)
def test_what_alpha_hides_is_black(tmp_path, name, codec, pix_fmt):
    frames = plain((*RED, 255))
    frames[:, :, 48:, 3] = 0
    frame = first_frame(make_video(tmp_path / name, frames, codec=codec, pix_fmt=pix_fmt), 64)
    assert error(frame[:, :40], RED) < 3 and frame[:, 56:].max() <= 2


def test_interlaced_video_is_not_combed(tmp_path):
    frames = plain(RED, 4)
    frames[:, 1::2] = 255 - frames[:, 1::2]
    options = {"flags": "+ildct+ilme", "x264-params": "tff=1"}
    convert = {"dst_colorspace": "ITU709"}
    tags = {"pix_fmt": "yuv422p", "colorspace": 1}
    path = make_video(tmp_path / "a.mp4", frames, options=options, convert=convert, **tags)
    assert (probe(path).width, probe(path).height) == (96, 64)
    assert error(first_frame(path, 64), RED) < 3


@pytest.mark.parametrize("suffix", [".h264", ".ts"])
@pytest.mark.parametrize(("fit", "width"), [("short", 48), ("crop", 32)])
def test_a_change_of_size(tmp_path, suffix, fit, width):
    parts = [plain(RED, 24), plain((0, 200, 0), 24, 48, 32)]
    files = [make_video(tmp_path / f"{i}{suffix}", part) for i, part in enumerate(parts)]
    path = tmp_path / f"joined{suffix}"
    path.write_bytes(b"".join(file.read_bytes() for file in files))
    window = read_window(path, Sampling(4, size=32, fit=fit))
    assert window.pixels.shape == (4, 3, 32, width) and count_frames(path) == 48
    assert error(window.pixels[:, :, 0, 0], [RED, RED, (0, 200, 0), (0, 200, 0)]) < 3


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 2), (5, 7), (121, 161)])
def test_tiny_and_odd_frames_are_scaled_up(tmp_path, height, width):
    path = make_video(tmp_path / "a.mkv", plain(RED, 1, height, width), codec="ffv1")
    clip = read_clip(path)
    assert clip.shape == (8, 3, 224, 224) and error(clip, as_clip(plain(RED, 1, 1, 1))) < 2


@pytest.mark.parametrize(
    ("fit", "scaled", "left"), [("crop", 48, 8), ("short", 48, 0), ("squash", 32, 0)]
)
def test_downscaling_is_antialiased_bicubic(tmp_path, fit, scaled, left):
    noise = np.random.default_rng(0).integers(0, 256, (1, 128, 192, 3), np.uint8)
    frame = first_frame(make_video(tmp_path / "a.mkv", noise, **LOSSLESS), 32, fit)
    expected = np.asarray(Image.fromarray(noise[0]).resize((scaled, 32), Image.Resampling.BICUBIC))
    assert error(frame, expected[:, left : scaled - left]) < 1.5
