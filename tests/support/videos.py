"""Small video files for tests, written with PyAV directly and not by the code under test."""

from fractions import Fraction

import av
import numpy as np
import torch

# x264's mbtree and x265's cutree and large blocks make small files differ from run to run.
X265 = "log-level=none:pools=none:frame-threads=1:ctu=32:cutree=0"
ENCODER_OPTIONS = {
    "libx264": {"crf": "16", "x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0:mbtree=0"},
    "libx265": {"x265-params": f"{X265}:keyint=12:b-adapt=0:scenecut=0:crf=16"},
    "libvpx-vp9": {"g": "12", "deadline": "realtime", "crf": "10"},
    "mpeg2video": {"g": "12", "bf": "2", "qmax": "3"},
    "mpeg4": {"g": "12", "bf": "2", "qmax": "3"},
}


def scene(count=24, height=64, width=96, seed=0):
    """uint8 frames (T, H, W, 3) of a smooth random pattern that pans one pixel a frame."""
    coarse = np.random.default_rng(seed).random((1, 3, height // 8 + 2, (width + count) // 8 + 2))
    wide = torch.nn.functional.interpolate(
        torch.from_numpy(coarse), (height, width + count), mode="bilinear"
    )
    pixels = (wide[0].permute(1, 2, 0) * 255).byte().numpy()
    return np.stack([pixels[:, shift : shift + width] for shift in range(count)])


def plain(colour, count=3, height=64, width=96):
    return np.full((count, height, width, len(colour)), colour, np.uint8)


def numbered(count, height=64, width=96):
    """Frames that show their own index as ten black or white bands. `numbers` reads them."""
    bits = (np.arange(count)[:, None] >> np.arange(10)) & 1
    rows = (bits[:, np.arange(height) * 10 // height] * 255).astype(np.uint8)
    return np.broadcast_to(rows[:, :, None, None], (count, height, width, 3)).copy()


def numbers(clip):
    """The indices that a clip (T, C, H, W) of `numbered` frames shows."""
    rows = ((np.arange(10) + 0.5) * clip.shape[2] / 10).astype(int)
    bits = clip[:, 0, :, clip.shape[3] // 2].numpy()[:, rows] > 127
    return (bits << np.arange(10)).sum(axis=1).tolist()


def as_clip(frames):
    return torch.from_numpy(np.ascontiguousarray(frames)).permute(0, 3, 1, 2)


def add_video(output, frames, *, fps=24, codec="libx264", pix_fmt="yuv420p", options=None, **tags):
    stream = output.add_stream(codec, fps, {**ENCODER_OPTIONS.get(codec, {}), **(options or {})})
    stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
    stream.codec_context.pix_fmt = pix_fmt
    stream.codec_context.thread_count = 1
    for name, value in tags.items():
        setattr(stream.codec_context, name, value)
    return stream


def mux_video(output, stream, frames, *, times=None, convert=None):
    for index, pixels in enumerate(frames):
        layout = "rgba" if pixels.shape[2] == 4 else "rgb48le" if pixels.itemsize == 2 else "rgb24"
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)
        frame = frame.reformat(format=stream.codec_context.pix_fmt, threads=1, **(convert or {}))
        frame.pts = index if times is None else round(times[index] * 1000)
        output.mux(stream.encode(frame))
    output.mux(stream.encode(None))


def make_video(path, frames=None, *, times=None, convert=None, prepare=None, muxer=None, **stream):
    """Encode frames (T, H, W, C), by default a one-second `scene`, and return `path`.

    `times` are each frame's seconds, `convert` goes to `reformat`, `prepare` is given the stream
    before anything is written, `muxer` holds container options, and the rest goes to `add_video`.
    """
    frames = scene() if frames is None else frames
    if times is not None:
        stream["time_base"] = Fraction(1, 1000)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=muxer) as output:
        video = add_video(output, frames, **stream)
        if prepare:
            prepare(video)
        mux_video(output, video, frames, times=times, convert=convert)
    return path


def remux(source, path, edit):
    """Copy a video's packets to another file, by way of `edit(packets) -> packets`."""
    with av.open(source) as container, av.open(path, "w") as output:
        stream = output.add_stream_from_template(container.streams.video[0])
        for packet in edit([packet for packet in container.demux(video=0) if packet.size]):
            packet.stream = stream
            output.mux(packet)
    return path


def mux_silence(output, stream, seconds):
    samples = np.zeros((1, round(seconds * stream.codec_context.rate)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = stream.codec_context.rate, 0
    output.mux(stream.encode(frame) + stream.encode(None))
