"""What cannot be read says why, and what comes from strangers opens nothing else."""

import os
import socket
from contextlib import suppress

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cfi.base.errors import VideoError
from cfi.shards.video import Sampling, count_frames, probe, read_clip, read_windows, repeated_share
from support.videos import make_video, numbered, numbers, plain, scene

KINDS = {
    "a.mp4": {"muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mp4": {"codec": "libx265"},
    "a.mkv": {"muxer": {"cluster_time_limit": "300"}},
    "a.webm": {"codec": "libvpx-vp9"},
    "a.avi": {"codec": "mpeg4"},
    "a.ts": {},
    "a.flv": {},
    "a.h264": {},
    "a.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / request.param
    noise = np.random.default_rng(0).integers(0, 40, (48, 64, 96, 3), np.uint8)
    return make_video(path, scene(48) // 2 + noise, **KINDS[request.param])


def saved(data, whole):
    path = whole.with_stem("changed")
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_file_that_is_cut_off(whole, share):
    data = whole.read_bytes()
    path = saved(data[: int(len(data) * share) | 1], whole)
    with pytest.raises(VideoError, match=r"cut off|damaged") as caught:
        read_clip(path, seconds=0.1)
    assert "changed" not in str(caught.value)


@pytest.mark.parametrize("whole", [name for name in KINDS if name != "a.gif"], indirect=True)
def test_damage_partway(whole):
    data = bytearray(whole.read_bytes())
    middle, length = len(data) // 2, len(data) // 10
    data[middle : middle + length] = np.random.default_rng(0).bytes(length)
    path = saved(data, whole)
    with pytest.raises(VideoError, match="damaged"):
        count_frames(path)
    with pytest.raises(VideoError, match="damaged"):
        list(read_windows(path, Sampling(frames=24, seconds=1, size=16)))


def test_damage_has_the_same_outcome_at_every_reading(whole):
    def outcome(path):
        with suppress(VideoError):
            return hash(read_clip(path, size=16).numpy().tobytes())

    data, rng = whole.read_bytes(), np.random.default_rng(1)
    for at in rng.integers(len(data) // 10, len(data) - 20, 8):
        path = saved(data[:at] + rng.bytes(20) + data[at + 20 :], whole)
        assert len({outcome(path) for _ in range(4)}) == 1


@given(st.lists(st.tuples(st.floats(0, 0.999), st.binary(min_size=1, max_size=8)), max_size=6))
def test_any_change_gives_a_clip_or_a_video_error(whole, changes):
    data = bytearray(whole.read_bytes())
    for place, replacement in changes:
        at = int(place**4 * len(data))  # mostly in the header
        data[at : at + len(replacement)] = replacement
    path = saved(data, whole)
    with suppress(VideoError):
        assert read_clip(path, size=16).shape == (8, 3, 16, 16)
        assert 0 <= repeated_share(path, 0.2) <= 1


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.mp4", None, "no such file"),
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"<html>Not found</html>", "not a video"),
        ("a.mp4", b"version https://git-lfs.github.com/spec/v1\n", "not a video"),
        ("a.txt", b"words\n" * 500, "not a video"),
        ("a.png", b"%!PS-Adobe-3.0 EPSF-3.0\n", "unknown format"),
    ],
)
def test_files_that_hold_no_video(tmp_path, name, data, reason):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(VideoError, match=reason):
        probe(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_bytes_after_the_end_are_no_damage(tmp_path, name):
    path = make_video(tmp_path / name, numbered(24))
    path.write_bytes(path.read_bytes() + bytes(1000))
    assert numbers(read_clip(path, size=40)) == list(range(0, 24, 3))


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")
    with pytest.raises(VideoError, match="pipe"):
        probe(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile {}\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_file_and_no_address(tmp_path, name, script):
    make_video(tmp_path / "private.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("private.ts", f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"):
            (tmp_path / name).write_text(script.format(target))
            with pytest.raises(VideoError, match="not a video"):
                probe(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "name", ["concat:other.mp4", "file:other.mp4", "data:a.mp4", "%d.mp4", "видео {1}, ?#.MP4"]
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    make_video(tmp_path / "other.mp4", numbered(3))
    make_video(tmp_path / "made.mp4", numbered(8)).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert numbers(read_clip(name, size=40)) == list(range(8))


def test_an_image_name_is_no_pattern(tmp_path):
    for name in ("0.png", "1.png", "%d.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    assert count_frames(tmp_path / "%d.png") == 1


def test_limits(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "large.png")
    with av.open(tmp_path / "large.mov", "w") as output:
        stream = output.add_stream("png", 1, width=9000, height=9000, pix_fmt="monob")
        packet = av.Packet((tmp_path / "large.png").read_bytes())
        packet.stream, packet.pts, packet.dts = stream, 0, 0
        output.mux(packet)
    make_video(tmp_path / "thin.mp4", plain((0, 0, 0), 1, 2, 2000))
    make_video(tmp_path / "long.mkv", numbered(2), times=[0, 50 * 3600])
    for name in ("large.png", "large.mov", "thin.mp4", "long.mkv"):
        with pytest.raises(VideoError, match="over the limit"):
            probe(tmp_path / name)
