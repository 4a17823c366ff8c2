import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from cfi.base.files import plain
from cfi.shards.datasets import find_videos
from cfi.shards.video import fingerprint, write_video
from cfi.train.audit import audit_dataset
from support.scores import scene, write_scene

EACH = 10


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    root = tmp_path_factory.mktemp("clean")
    for index in range(EACH):
        write_scene(root / f"real/camera/{index}.mp4", index)
        write_scene(root / f"fake/alpha/{index}.mp4", 100 + index)
    return root


@pytest.fixture
def videos(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "videos")


def test_a_clean_set_raises_no_alarm(clean):
    audit = audit_dataset(find_videos(clean), training=[])
    assert [finding.level for finding in audit.findings] == ["good"] * 3
    assert (audit.sources[0].size, audit.sources[0].fps) == ("48×48", 8)


@pytest.mark.parametrize(
    ("name", "frames", "options"),
    [
        ("frame rate", lambda seed: scene(seed, frames=12), {"fps": 12}),
        ("size", lambda seed: scene(seed, size=64), {}),
        ("duration", lambda seed: scene(seed, frames=12), {}),
        ("codec", lambda seed: scene(seed, size=64), {"codec": "h265"}),
        ("bit rate", scene, {"crf": 4}),
        ("repeated frames", lambda seed: scene(seed, frames=4).repeat_interleave(2, 0), {}),
    ],
)
def test_each_planted_shortcut_is_caught(videos, name, frames, options):
    for index in range(EACH):
        write_video(videos / f"fake/alpha/{index}.mp4", frames(100 + index), **{"fps": 8} | options)
    audit = audit_dataset(find_videos(videos))
    found = {shortcut.name for shortcut in audit.shortcuts if shortcut.alarm}
    assert {name, "all together"} <= found
    # Nearly any change moves the bit rate, and x265 needs the larger frames.
    assert found <= {name, "all together", "bit rate", "size" if name == "codec" else name}
    assert name in audit.findings[0].text


def test_duplicates_are_found_across_labels_and_in_training(videos):
    write_scene(videos / "fake/alpha/copy.mp4", 3, size=96, crf=26)
    shutil.copy(videos / "real/camera/5.mp4", videos / "real/camera/copy.mp4")
    clip = SimpleNamespace(name="train/a.mp4", fingerprint=fingerprint(scene(107, size=64)))
    audit = audit_dataset(find_videos(videos), training=[clip])
    assert plain([audit.across_labels, audit.within_labels, audit.in_training]) == [
        [{"name": "real/camera/3.mp4", "other": "fake/alpha/copy.mp4"}],
        [{"name": "real/camera/copy.mp4", "other": "real/camera/5.mp4"}],
        [{"name": "fake/alpha/7.mp4", "other": "train/a.mp4"}],
    ]
    worrying = [finding.topic for finding in audit.findings if finding.level != "good"]
    assert worrying == ["Duplicates across labels", "Leaks"]


def test_a_pair_may_look_alike_but_not_be_one_file(videos):
    write_video(videos / "fake/alpha/1.mp4", scene(1)[[0, 0, 0, 1, 1, 1, 2, 2]], fps=8)
    shutil.copy(videos / "real/camera/2.mp4", videos / "fake/alpha/2.mp4")
    dataset = find_videos(videos)
    assert len(audit_dataset(dataset).across_labels) == 2
    paired = replace(dataset, entries=[replace(e, group=e.path.name) for e in dataset.entries])
    assert [twin.other for twin in audit_dataset(paired).across_labels] == ["fake/alpha/2.mp4"]


def test_a_plain_folder_is_described_and_its_broken_files_named(videos):
    (videos / "real/camera/broken.mp4").write_bytes(b"")
    audit = audit_dataset(find_videos(shutil.move(videos / "real/camera", videos.parent / "clips")))
    assert (audit.videos, audit.examined, audit.shortcuts) == (EACH + 1, EACH, [])
    assert "broken.mp4" in audit.findings[0].text
