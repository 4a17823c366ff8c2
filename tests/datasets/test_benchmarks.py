import shutil
from collections import Counter

import pytest

from cfi.base.errors import CfiError
from cfi.shards.datasets import borrow_reals, find_videos
from support import layouts
from support.layouts import AIGVD_IDS, GVF_IDS, facts, make_files


def counts(dataset):
    return Counter(facts(dataset).values())


def each(count, *, real=(), generated=()):
    return {(label, name): count for label, names in enumerate([real, generated]) for name in names}


def groups(dataset):
    return Counter(entry.group for entry in dataset.entries)


def test_genvidbench(tmp_path):
    root = layouts.genvidbench(tmp_path)
    train, test = (find_videos(root, split=split) for split in ("train", "test"))
    generators = ["modelscope", "pika", "text2video-zero", "videocrafter2"]
    assert counts(train) == each(2, real=["vript"], generated=generators)
    assert groups(train) == {None: 2, "0f0000-aa": 4, "0f0001-aa": 4}
    generators = ["cogvideo", "mora", "musev", "svd"]
    assert counts(test) == each(2, real=["hd-vg-130m"], generated=generators)
    assert groups(test) == {"00000": 5, "00001": 5}
    assert (test.protocol.name, test.protocol.split, test.labelled) == ("GenVidBench", "test", True)
    for path in (tmp_path, root / "Pair2", root / "Pair2_labels.txt"):
        assert counts(find_videos(path, split="test")) == counts(test)


def test_genvidbench_keeps_to_its_label_files(tmp_path, capsys):
    root = make_files(layouts.genvidbench(tmp_path), "Pair2/svd/extra.mp4")
    assert counts(find_videos(root, split="test"))[1, "svd"] == 2
    assert "Left out 1 videos" in capsys.readouterr().err
    (root / "Pair2_labels.txt").unlink()
    assert counts(find_videos(root, split="test"))[1, "svd"] == 3


def test_genvideo(tmp_path):
    root = layouts.genvideo(tmp_path / "Gen-Video").parent
    make_files(root, "train_OpenSora/a.mp4", "Kinetics-400/train/a.mp4")
    test = find_videos(root, split="test")
    generators = ["videocrafter1", "show1", "wildscrape", "sora"]
    assert counts(test) == {(0, "msr-vtt"): 2} | each(1, generated=generators)
    assert test.protocol.name == "GenVideo" and "recall" in test.protocol.metrics
    train = find_videos(root, split="train")
    assert counts(train) == each(1, real=["kinetics-400"], generated=["opensora"])


@pytest.mark.parametrize("build", [layouts.genvideo, layouts.gvd_videos])
def test_a_test_only_benchmark_is_not_trained_on_unasked(tmp_path, build):
    with pytest.raises(CfiError, match=r"no train split.*data\.split=test"):
        find_videos(build(tmp_path), split="train")


@pytest.mark.parametrize("split", AIGVD_IDS)
def test_aigvdbench(tmp_path, split):
    root = layouts.aigvdbench(tmp_path)
    closed = ["ClosedSource/kling"] if split == "test" else []
    generators = ["T2V/Open-Sora", "T2V/LTX", "I2V/LTX", *closed]
    for path in (root, root / "AIGVDBench"):
        dataset = find_videos(path, split=split)
        assert counts(dataset) == each(1, real=["openvid-hd"], generated=generators)
        paired = [entry.caption for entry in dataset.entries if entry.group == AIGVD_IDS[split]]
        assert paired == [f"a cat in {split}."] * 4
        assert dataset.protocol.metrics[0] == "mean_auc"


def test_aigvdbench_training_protocol_is_two_inputs(tmp_path):
    root = layouts.aigvdbench(tmp_path) / "AIGVDBench"
    dataset = find_videos([root / "Real", root / "OpenSource/T2V/Open-Sora"], split="train")
    assert counts(dataset) == each(1, real=["openvid-hd"], generated=["T2V/Open-Sora"])
    assert groups(dataset) == {AIGVD_IDS["train"]: 2}
    assert dataset.protocol.name == "AIGVDBench"


def test_aigvdbench_frame_folders(tmp_path):
    root = layouts.aigvdbench_frames(tmp_path)
    dataset = find_videos(root, split="test")
    assert counts(dataset) == each(1, real=["openvid-hd"], generated=["T2V/Wan2.1", "V2V/LTX"])
    assert groups(dataset) == {AIGVD_IDS["test"]: 3}
    assert all(entry.path.is_dir() for entry in dataset.entries)


def test_aigvdbench_needs_sound_split_lists(tmp_path):
    root = layouts.aigvdbench(tmp_path)
    (root / "Split/val.jsonl").write_text('{"Video_id": "a.mp4"}\n{"Video_')
    with pytest.raises(CfiError, match=r"val\.jsonl, line 2"):
        find_videos(root, split="test")
    shutil.rmtree(root / "Split")
    with pytest.raises(CfiError, match="Download Split/"):
        find_videos(root, split="test")
    assert len(find_videos(root).entries) == 13


def test_gvd_frames_leave_out_optical_flow(tmp_path):
    root = layouts.gvd_frames(tmp_path)
    assert facts(find_videos(root, split="train")) == {
        "train/trainset_1/0_real/video_00000": (0, "real"),
        "train/trainset_1/1_fake/video_00000": (1, "trainset_1"),
    }
    test = find_videos(root, split="test")
    assert facts(test) == {
        "test/original/hotshot/0_real/video_00000": (0, "real"),
        "test/original/hotshot/1_fake/video_00000": (1, "hotshot"),
    }
    assert test.protocol.name == "GVD" and groups(test) == {None: 2}


def test_gvd_has_no_reals_and_borrows_them(tmp_path):
    gvd, genvideo = layouts.gvd_videos(tmp_path), layouts.genvideo(tmp_path)
    alone = find_videos(gvd, split="test")
    assert counts(alone) == each(1, generated=["pika-t2v", "pika-i2v", "sora", "emu"])
    expected = {(0, "msr-vtt"): 2, **counts(alone)}
    for both in (
        borrow_reals(alone, genvideo),
        find_videos([gvd, genvideo / "Real"], split="test"),
    ):
        assert counts(both) == expected
        assert both.protocol == alone.protocol and "GenVideo" in both.layout
    assert find_videos([gvd, genvideo]).protocol is None


@pytest.mark.parametrize("order", ["{generator}/{split}", "{split}/{generator}"])
def test_gvf_frames_count_each_real_once(tmp_path, order):
    root = layouts.gvf_frames(tmp_path, order=order)
    for split, real in (("train", "msr-vtt"), ("test", "msvd")):
        dataset = find_videos(root, split=split)
        assert counts(dataset) == each(1, real=[real], generated=["text2video-zero", "show1"])
        assert groups(dataset) == {GVF_IDS[split]: 3}
        assert {entry.caption for entry in dataset.entries} == {f"a dog in {split}"}
        assert dataset.protocol.name == "GVF"


def test_gvf_videos_follow_the_split_lists(tmp_path):
    root = layouts.gvf_videos(tmp_path)
    assert facts(find_videos(root, split="val")) == {
        "Real/video7002.mp4": (0, "msr-vtt"),
        "ZeroScope/video7002.mp4": (1, "zeroscope"),
    }
    test = find_videos(root, split="test")
    assert counts(test) == each(1, real=["msvd"], generated=["zeroscope", "sora"])


@pytest.mark.parametrize(
    ("name", "benchmark", "real", "generated", "group"),
    [
        ("genvidbench-143k-pair2", "GenVidBench", ["hd-vg-130m"], ["svd"], "00007"),
        ("genvideo-2271k", "GenVideo", ["msr-vtt"], ["videocrafter1"], None),
        ("gvd-11k", "GVD", [], ["pika-t2v"], None),
        ("gvf-2.8k", "GVF", ["msvd"], ["show1"], GVF_IDS["test"]),
    ],
)
def test_g2vd_metadata_and_its_bare_folders(tmp_path, name, benchmark, real, generated, group):
    lists = layouts.g2vd(tmp_path)
    for path in (lists / name, tmp_path / name.removesuffix("-pair2")):
        dataset = find_videos(path, split="test")
        assert counts(dataset) == each(1, real=real, generated=generated)
        assert set(groups(dataset)) == {group}
        assert dataset.protocol.name == benchmark
    with pytest.raises(CfiError, match=r"data\.split=test"):
        find_videos(lists / name, split="train")


def test_single_g2vd_files(tmp_path):
    lists = layouts.g2vd(tmp_path)
    train = find_videos(sorted((lists / "genvidbench-143k-pair1").iterdir()), split="train")
    assert counts(train) == each(1, real=["vript"], generated=["modelscope"])
    (entry,) = find_videos(lists / "gvf-2.8k/msvd_metadata.json").entries
    assert (entry.name, entry.caption) == (f"gvf-2.8k/msvd/{GVF_IDS['test']}.avi", "a dog swims")


def test_g2vd_metadata_finds_videos_in_the_official_download(tmp_path):
    download = layouts.genvideo(tmp_path / "elsewhere")
    paths = [f"genvideo-2271k/videocrafter1/Crafter_{index}.mp4" for index in (1, 2)]
    file = tmp_path / "dataset_metadata/genvideo-2271k/videocrafter1_metadata.json"
    layouts.g2vd_list(file, paths, generator="videocrafter1")
    with pytest.raises(CfiError, match="Link the dataset"):
        find_videos(file)
    (tmp_path / "genvideo-2271k").symlink_to(download)
    found, missing = find_videos(file).entries
    assert found.path.samefile(download / "Fake/Crafter/Crafter_1.mp4")
    assert [found.name, missing.name] == paths and not missing.path.exists()


@pytest.mark.parametrize(
    "text", ["{}", "[1]", "[{", '[{"video_path": "a/b.mp4", "info_dict": {"base_label": "2"}}]']
)
def test_damaged_g2vd_metadata_is_named(tmp_path, text):
    with pytest.raises(CfiError, match="not G2VD metadata"):
        find_videos(layouts.make_text(tmp_path / "x_metadata.json", [text]))


@pytest.mark.parametrize(
    "build",
    [
        *(layouts.genvidbench, layouts.genvideo, layouts.aigvdbench, layouts.aigvdbench_frames),
        *(layouts.gvd_frames, layouts.gvd_videos, layouts.gvf_frames, layouts.gvf_videos),
    ],
)
def test_any_part_of_a_benchmark_keeps_its_labels(tmp_path, build):
    root = build(tmp_path)
    for index, entry in enumerate(find_videos(root).entries):
        link = tmp_path / f"link{index}"
        link.symlink_to(entry.path.parent)
        above = [path for path in entry.path.parents if path.is_relative_to(root)]
        for path in (entry.path, link, link / entry.path.name, *above):
            same = [e for e in find_videos(path).entries if e.path.samefile(entry.path)]
            assert [(e.label, e.source) for e in same] == [(entry.label, entry.source)], path


def test_a_benchmark_with_other_videos_in_it_is_refused(tmp_path):
    root = make_files(layouts.genvidbench(tmp_path), "mine/a.mp4")
    with pytest.raises(CfiError, match=r"GenVidBench and also mine/a\.mp4"):
        find_videos(root)


@pytest.mark.parametrize("name", ["GenVidBench", "genvideo", "gvd", "gvf", "data"])
def test_own_folders_are_not_taken_for_a_benchmark(tmp_path, name):
    names = ("real/videos/a.mp4", "fake/pika/a.mp4", "fake/ClosedSource/veo/a.mp4")
    dataset = find_videos(make_files(tmp_path / name, *names), split="train")
    assert dataset.protocol is None
    assert counts(dataset) == each(1, real=["videos"], generated=["pika", "ClosedSource"])
