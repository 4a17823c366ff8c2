from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cfi.shards.datasets import Entry
from cfi.shards.video import VideoInfo
from cfi.train.audit.detector import audit_detector
from cfi.train.audit.facts import Facts, sample
from cfi.train.audit.shortcuts import TOGETHER, find_shortcuts, shortcut_finding

SIZES = {(0, "camera"): 50, (0, "phone"): 50, **{(1, f"g{n}"): 20 for n in range(5)}}


def untidy(seed, sizes=SIZES):
    """Videos whose every property varies, in the same way for all sources."""
    random, videos = np.random.default_rng(seed), []
    for (label, source), count in sizes.items():
        for index in range(count):
            info = VideoInfo(
                *[(640, 360), (1280, 720), (512, 512)][random.integers(3)],
                fps=random.choice([12.0, 30.0]),
                duration=random.uniform(2, 10),
                codec=str(random.choice(["h264", "vp9"])),
                bit_rate=int(random.lognormal(13, 1)),
            )
            entry = Entry(Path(), f"{source}/{index}", label, source)
            videos.append(Facts(entry, info, "", random.beta(1, 20)))
    return videos


def changed(video, **info):
    return replace(video, info=replace(video.info, **info))


def alarms(videos):
    return {each.name: each for each in find_shortcuts(videos, seed=0) if each.alarm}


@pytest.mark.parametrize("sizes", [SIZES, {(0, "real"): 15, (1, "fake"): 15}])
@pytest.mark.parametrize("seed", range(4))
def test_a_clean_set_raises_no_alarm(seed, sizes):
    """By design about one clean set in a hundred does, so this is no property of every seed."""
    assert shortcut_finding(find_shortcuts(untidy(seed, sizes), seed=0)).level == "good"


def test_one_generator_is_caught_while_the_pooled_figure_looks_harmless():
    found = alarms([changed(v, fps=8.0) if v.entry.source == "g3" else v for v in untidy(0)])
    assert found.keys() == {"frame rate", TOGETHER}
    assert found["frame rate"].pooled.auc < 0.65
    assert found["frame rate"].exposed == ["g3"]


def test_a_class_between_two_values_of_the_other_is_caught():
    found = alarms([changed(v, fps=24.0) if v.entry.label else v for v in untidy(0)])
    assert found["frame rate"].pooled.auc == 1


def test_two_properties_that_tell_only_together_are_caught():
    videos = [
        changed(v, codec="h264" if (v.info.fps == 30) == v.entry.label else "vp9")
        for v in untidy(0)
    ]
    assert alarms(videos).keys() == {TOGETHER}
    assert "in combination" in shortcut_finding(find_shortcuts(videos, seed=0)).text


def test_a_missing_bit_rate_is_a_shortcut_too():
    assert "bit rate" in alarms(
        [changed(v, bit_rate=None) if v.entry.label else v for v in untidy(0)]
    )


def test_cuts_of_one_film_are_one_piece_of_evidence():
    def cuts(grouped):
        return [
            replace(
                v,
                entry=replace(v.entry, name=f"{v.entry.name}-{n}", group=grouped and v.entry.name),
            )
            for v in untidy(0, {(0, "real"): 12, (1, "fake"): 12})
            for n in range(8)
        ]

    assert alarms(cuts(None))
    assert not alarms(cuts(True))


def test_too_few_videos_are_not_called_clean():
    finding = shortcut_finding(find_shortcuts(untidy(0, {(0, "real"): 4, (1, "fake"): 4}), seed=0))
    assert (finding.level, finding.text[:11]) == ("caution", "Not checked")


def test_a_sample_is_balanced_seeded_and_keeps_small_sources():
    sizes = {(0, "real"): 300, (1, "large"): 300, (1, "medium"): 100, (1, "small"): 5}
    entries = [video.entry for video in untidy(0, sizes)]
    chosen = sample(entries, 65, seed=0)
    counts = Counter(entry.source for entry in chosen)
    assert (len(chosen), counts["small"]) == (65, 5)
    assert counts["real"] == pytest.approx(3 * counts["large"], abs=3)
    assert set(chosen) == set(sample(entries[::-1], 65, seed=0)) != set(sample(entries, 65, seed=1))


@pytest.mark.parametrize(
    ("lean", "topics"),
    [
        (lambda video: 0, []),
        (lambda video: 3 * (video.entry.source == "phone"), ["Real against real"]),
        (lambda video: -video.info.duration, ["Follows the file"]),
    ],
)
def test_a_detector_that_responds_to_source_or_file_is_caught(lean, topics):
    random = np.random.default_rng(0)
    scored = [(video, lean(video) + random.normal()) for video in untidy(0)]
    reals = {
        source: np.array([score for video, score in scored if video.entry.source == source])
        for source in ("camera", "phone")
    }
    audit = audit_detector(reals, scored, fingerprints={}, training=())
    assert [finding.topic for finding in audit.findings if finding.level != "good"] == [
        *topics,
        "Leaks",
    ]
    if topics == ["Real against real"]:
        assert (audit.real_sources.higher, audit.real_sources.lower) == ("phone", "camera")
