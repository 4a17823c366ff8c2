"""Folders of frames and image files as videos."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, functional

from cfi.base.errors import VideoError
from cfi.shards.video import Sampling, count_frames, probe, read_clip, read_window, repeated_share
from support.videos import make_video, numbered, numbers, scene


def save_frames(folder, frames, name="frame_{}.png"):
    for index, pixels in enumerate(frames):
        Image.fromarray(pixels).save(folder / name.format(index))
    return folder


def test_a_folder_is_read_in_number_order_at_eight_frames_a_second(tmp_path):
    save_frames(tmp_path, numbered(24), "Frame_{}.PNG")
    for clutter in ("._Frame_1.PNG", ".hidden.png", ".DS_Store", "caption.txt"):
        (tmp_path / clutter).write_text("not a frame")
    info = probe(tmp_path)
    assert (info.width, info.height, info.fps, info.duration, info.codec) == (96, 64, 8, 3, "png")
    assert count_frames(tmp_path) == 24
    assert numbers(read_clip(tmp_path, size=40, start=1)) == list(range(8, 24, 2))


@pytest.mark.parametrize(("height", "width", "count"), [(61, 96, 40), (97, 64, 5)])
def test_square_is_the_input_of_the_published_vpvp_heads(tmp_path, height, width, count):
    save_frames(tmp_path, scene(count, height, width), "{:03}.jpg")
    side = min(height, width)
    box = ((height - side) // 2, (width - side) // 2, side, side)
    expected = []
    for step in range(16):
        index = step * (count - 1) // 15 if count >= 16 else min(step, count - 1)
        with Image.open(tmp_path / f"{index:03}.jpg") as image:
            image = functional.resized_crop(image, *box, [48, 48], InterpolationMode.BICUBIC)
        expected.append(functional.pil_to_tensor(image))
    window = read_window(tmp_path, Sampling(16, None, 48, "square"))
    assert torch.equal(window.pixels, torch.stack(expected))


def test_frames_and_their_lossless_video_give_the_same_pixels(tmp_path):
    frames = scene(16)
    video = make_video(tmp_path / "a.mkv", frames, fps=8, codec="ffv1", pix_fmt="bgr0")
    assert torch.equal(read_clip(save_frames(tmp_path, frames), size=40), read_clip(video, size=40))


def test_a_still_is_one_upright_frame(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(scene(1)[0]).save(path := tmp_path / "a.png", exif=exif)
    window = read_window(path, Sampling(size=64, fit="short"))
    assert (count_frames(path), repeated_share(path), set(window.times)) == (1, 1, {0})
    assert np.array_equal(window.pixels[7].permute(1, 2, 0), np.rot90(scene(1)[0], -1))


@pytest.mark.parametrize(
    ("mode", "colour", "level"),
    [("L", 100, 100), ("I;16", 100 * 257, 100), ("RGBA", (200, 200, 200, 128), 100), ("1", 1, 255)],
)
def test_image_modes(tmp_path, mode, colour, level):
    Image.new(mode, (8, 8), colour).save(tmp_path / "a.png")
    assert read_clip(tmp_path / "a.png", size=8).unique().tolist() == [level]


@pytest.mark.parametrize("name", ["a.webp", "a.png"])
def test_an_animated_image_keeps_its_frames_and_times(tmp_path, name):
    first, *rest = map(Image.fromarray, numbered(4))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[250, 1000, 250, 500])
    assert numbers(read_clip(tmp_path / name, size=40)) == [0, 1, 1, 1, 1, 2, 3, 3]


def test_an_empty_folder_and_a_cut_off_frame(tmp_path):
    with pytest.raises(VideoError, match="no frames"):
        probe(tmp_path)
    frame = save_frames(tmp_path, scene(3)) / "frame_2.png"
    frame.write_bytes(frame.read_bytes()[:500])
    with pytest.raises(VideoError, match="cut off"):
        read_clip(tmp_path)
