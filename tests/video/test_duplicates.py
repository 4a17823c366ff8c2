"""Videos that repeat each other, and frames that do."""

import numpy as np
import pytest

from cfi.base.errors import CfiError
from cfi.shards.video import (
    Sampling,
    fingerprint,
    near_duplicates,
    read_window,
    repeated_share,
    write_video,
)
from support.videos import as_clip, make_video, plain, scene


def test_the_definition_of_a_fingerprint_is_fixed():
    t, c, y, x = np.indices((4, 3, 48, 64))
    pixels = ((x + 3 * t) ** 2 // 7 + y * y // 5 + x * y // 3 + 40 * c) % 256
    assert fingerprint(as_clip(pixels.astype(np.uint8).transpose(0, 2, 3, 1))) == (
        "000014668bdcea5a0c5726e368b99c86d0001464cbd5eb7aca51a5693a8db8b3"
    )


def test_copies_match_and_other_videos_do_not(tmp_path):
    originals, copies = [], []
    for seed in range(4):
        path = make_video(tmp_path / "a.mp4", scene(48, 128, 192, seed))
        originals.append(fingerprint(read_window(path, Sampling()).pixels))
        smaller = read_window(path, Sampling(24, size=96, fit="short")).pixels
        write_video(tmp_path / "b.mp4", smaller, fps=12, crf=28)
        for sampling in (Sampling(16, size=112, fit="short"), Sampling(5, None, 64, "square")):
            copies.append(fingerprint(read_window(tmp_path / "b.mp4", sampling).pixels))
    assert near_duplicates(originals, copies) == [(j // 2, j) for j in range(8)]


def test_flat_clips_match_nothing_and_a_fade_in_still_matches():
    noise = np.random.default_rng(0).integers(0, 4, (3, 64, 96, 3), np.uint8)
    fade_ins = [scene(8, seed=seed) for seed in (0, 1)]
    for frames in fade_ins:
        frames[0] = 0
    clips = [plain((0, 0, 0)), plain((255, 255, 255)), noise, *fade_ins]
    prints = [fingerprint(as_clip(frames)) for frames in clips]
    assert near_duplicates(prints, prints) == [(3, 3), (4, 4)]


def test_pairs_are_found_across_blocks():
    random = np.random.default_rng(0)
    a, b = ([random.bytes(32).hex() for _ in range(count)] for count in (2500, 1500))
    b[1400], b[3] = a[2400], "00" + a[1024][2:32] + b[3][32:]
    assert near_duplicates(a, b) == [(1024, 3), (2400, 1400)]
    assert near_duplicates([], b) == near_duplicates(a, []) == []
    with pytest.raises(CfiError, match="64 hex digits"):
        near_duplicates(["abc"], b)


@pytest.mark.parametrize("crf", ["16", "28"])
@pytest.mark.parametrize(("repeats", "share"), [(1, 0), (2, 24 / 47), (3, 32 / 47), (48, 1)])
def test_repeated_frames_are_counted_through_codec_noise(tmp_path, crf, repeats, share):
    frames = scene(200, 192, 256)[::4].repeat(repeats, axis=0)[:50]
    path = make_video(tmp_path / "a.mp4", frames, options={"crf": crf, "preset": "veryfast"})
    assert repeated_share(path) == pytest.approx(share, abs=0.1)
