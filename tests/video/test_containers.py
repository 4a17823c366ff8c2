"""Odd timing, headers and streams."""

import csv
import re
import struct
from fractions import Fraction

import av
import pytest
from av.stream import Disposition
from PIL import Image

from cfi.base.errors import VideoError
from cfi.shards.video import Sampling, count_frames, probe, read_clip, read_window, read_windows
from support.videos import (
    add_video,
    make_video,
    mux_silence,
    mux_video,
    numbered,
    numbers,
    plain,
    remux,
)


def shown(path, **arguments):
    return numbers(read_clip(path, size=40, **arguments))


def shifted(ticks):
    def edit(packets):
        for packet in packets:
            packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
        return packets

    return edit


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_frame_rate(tmp_path, suffix):
    path = make_video(tmp_path / f"a{suffix}", numbered(7), times=[0, 0.01, 0.02, 0.6, 1.5, 1.6, 3])
    assert shown(path) == [0, 2, 2, 3, 3, 3, 4, 5]


def test_a_very_low_frame_rate(tmp_path):
    path = make_video(tmp_path / "a.mp4", numbered(4), times=[0, 5, 10, 15])
    assert shown(path, start=4) == [0, 0, 0, 0, 1, 1, 1, 1]
    assert probe(path).fps == 0.2


def test_a_gif_with_uneven_delays(tmp_path):
    first, *rest = map(Image.fromarray, numbered(4))
    first.save(
        tmp_path / "a.gif", save_all=True, append_images=rest, duration=[250, 1000, 250, 500]
    )
    assert shown(tmp_path / "a.gif") == [0, 1, 1, 1, 1, 2, 3, 3]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_time_counts_from_the_first_frame_of_a_late_stream(tmp_path, suffix):
    source = make_video(tmp_path / "a.mp4", numbered(72))
    path = remux(source, tmp_path / f"b{suffix}", shifted(512 * 24 * 100))
    assert shown(path, start=1) == list(range(24, 72, 6))
    assert probe(path).duration == pytest.approx(3, abs=0.002)


@pytest.mark.parametrize("count", [53, 605])
def test_an_edit_list_hides_frames_and_their_keyframe(tmp_path, count):
    source = make_video(tmp_path / "a.mp4", numbered(count))
    path = remux(source, tmp_path / "b.mp4", shifted(-5 * 512))
    assert shown(path) == list(range(5, 53, 6))
    assert count_frames(path) == round(24 * probe(path).duration) == count - 5


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_stream_that_starts_mid_gop(tmp_path, codec):
    source = make_video(tmp_path / "a.ts", numbered(72), codec=codec)
    path = remux(source, tmp_path / "b.ts", lambda packets: packets[3:])
    assert shown(path) == list(range(12, 60, 6))
    assert count_frames(path) == 60


@pytest.mark.parametrize("seconds", [0.2, 100_000])
def test_a_wrong_duration_in_the_header(tmp_path, seconds):
    path = make_video(tmp_path / "a.mkv", numbered(48))
    data = bytearray(path.read_bytes())
    at = data.index(b"\x44\x89\x88") + 3
    data[at : at + 8] = struct.pack(">d", seconds * 1000)
    path.write_bytes(data)
    assert probe(path).duration == pytest.approx(2, abs=0.002)
    assert shown(path) == list(range(0, 48, 6))


def test_a_header_that_counts_only_the_first_fragment(tmp_path):
    path = make_video(tmp_path / "a.mp4", numbered(48), muxer={"movflags": "frag_keyframe"})
    with av.open(path) as container:
        assert container.streams.video[0].frames == 12
    assert count_frames(path) == 48 and shown(path) == list(range(0, 48, 6))


def test_a_live_recording_declares_no_length(tmp_path):
    path = make_video(tmp_path / "a.mkv", numbered(48), muxer={"live": "1"})
    assert shown(path) == list(range(0, 48, 6))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("default", [0, 1])
def test_the_default_of_several_streams_beside_longer_audio(tmp_path, suffix, default):
    clips = [numbered(24), numbered(24, 80, 128)]
    with av.open(path := tmp_path / f"a{suffix}", "w") as output:
        audio = output.add_stream("aac", 8000, layout="mono")
        streams = [add_video(output, clip) for clip in clips]
        streams[default].disposition = Disposition.default
        mux_silence(output, audio, 4)
        for stream, clip in zip(streams, clips, strict=True):
            mux_video(output, stream, clip)
    assert probe(path).width == (96, 128)[default]
    assert probe(path).duration == pytest.approx(1, abs=0.002)
    assert shown(path) == list(range(0, 24, 3))


@pytest.mark.parametrize("video", [True, False])
def test_cover_art_is_not_the_video(tmp_path, video):
    art = plain((9, 9, 9), 1, 200, 200)
    with av.open(path := tmp_path / "a.mp4", "w") as output:
        cover = add_video(output, art, codec="png", pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        audio = output.add_stream("aac", 8000, layout="mono")
        if video:
            mux_video(output, add_video(output, numbered(24)), numbered(24))
        mux_video(output, cover, art)
        mux_silence(output, audio, 1)
    if video:
        assert (probe(path).width, count_frames(path)) == (96, 24)
    else:
        with pytest.raises(VideoError, match="no video stream"):
            probe(path)


@pytest.mark.parametrize("suffix", [".mkv", ".flv", ".ts"])
def test_a_pause_among_audio_packets_is_no_damage(tmp_path, suffix):
    with av.open(path := tmp_path / f"a{suffix}", "w") as output:
        audio = output.add_stream("aac", 44100, layout="mono")
        stream = add_video(output, numbered(5), time_base=Fraction(1, 1000))
        mux_silence(output, audio, 3)
        mux_video(output, stream, numbered(5), times=[0, 0.25, 0.5, 1.75, 2])
    assert shown(path) == [0, 1, 2, 2, 2, 2, 2, 3]


def test_metadata_in_another_encoding(tmp_path):
    path = make_video(tmp_path / "a.mkv", prepare=lambda s: s.metadata.update(title="cafe"))
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert count_frames(path) == 24


def test_info_and_times(tmp_path):
    path = make_video(tmp_path / "a.mp4", numbered(48))
    info = read_window(path, Sampling()).info
    assert (info.width, info.height, info.fps, info.duration) == (96, 64, 24, 2)
    with av.open(path) as container:
        stated = container.streams.video[0].codec_context.bit_rate
    assert (info.codec, info.bit_rate) == ("h264", stated)


def test_the_awkward_files(shared):
    with (shared / "awkward" / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        path = shared / "awkward" / row["file"]
        expected = re.search(r"(\d+)x(\d+).*?, (\d+) frames", row["right_result"])
        if not expected:
            with pytest.raises(VideoError, match=row["right_result"]):
                probe(path)
            continue
        info = probe(path)
        assert (info.width, info.height, count_frames(path)) == tuple(map(int, expected.groups()))
        assert info.duration < 14
        for window in read_windows(path, Sampling()):
            assert window.pixels.shape == (8, 3, 224, 224)
