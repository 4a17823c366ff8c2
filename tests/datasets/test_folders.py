import os
import subprocess
import sys

import pytest

from cfi.base.errors import CfiError
from cfi.shards.datasets import borrow_reals, find_videos
from support.layouts import facts, frames, make_files

TREE = {"fake/sora/a.mp4": (1, "sora"), "real/cam/a.mp4": (0, "cam")}


@pytest.fixture
def data(tmp_path):
    return make_files(tmp_path / "data", *TREE)


@pytest.mark.parametrize(
    ("name", "label", "source"),
    [
        ("real/cam/2024/a.mp4", 0, "cam"),
        ("Real/a.MP4", 0, "real"),
        ("0_real/cam/a.mp4", 0, "cam"),
        ("1_fake/a.mp4", 1, "generated"),
        ("generated/wan2.1/{a}, b. 視頻.webm", 1, "wan2.1"),
        ("Fake Videos/sora/a.mp4", 1, "sora"),
        ("sora/1_fake/a.mp4", 1, "sora"),
        ("sora/0_real/a.mp4", 0, "real"),
    ],
)
def test_folders_give_label_and_source(tmp_path, name, label, source):
    dataset = find_videos(make_files(tmp_path, name))
    assert facts(dataset) == {name: (label, source)}
    assert dataset.labelled and dataset.protocol is None
    assert dataset.entries[0].path == tmp_path / name


def test_a_plain_folder_is_all_real_and_clutter_is_passed_over(tmp_path):
    clutter = (".DS_Store", "._a.mp4", "__MACOSX/a.mp4", ".cache/a.mp4", "notes.txt", "cover.png")
    root = make_files(tmp_path / "footage", "a.mp4", "day.mp4/a.mp4", "test/b.mov", *clutter)
    dataset = find_videos(root, split="train")
    assert facts(dataset) == dict.fromkeys(["a.mp4", "day.mp4/a.mp4", "test/b.mov"], (0, "footage"))
    assert not dataset.labelled


@pytest.mark.parametrize("inner", ["fake", "fake/sora", "fake/sora/part", "fake/sora/part/a.mp4"])
def test_generated_videos_stay_generated_from_wherever_one_points(tmp_path, inner, monkeypatch):
    make_files(tmp_path, "fake/sora/part/a.mp4")
    (tmp_path / "link").symlink_to(tmp_path / inner)
    monkeypatch.chdir(tmp_path / "fake/sora/part")
    for path in (tmp_path / inner, os.path.relpath(tmp_path / inner), tmp_path / "link"):
        assert list(facts(find_videos(path)).values()) == [(1, "sora")]


def test_label_folders_inside_the_input_beat_those_above_it(tmp_path):
    assert facts(find_videos(make_files(tmp_path / "generated", *TREE))) == TREE


@pytest.mark.parametrize(
    ("stray", "message"),
    [("veo/a.mp4", "outside real/ and fake/"), ("real/fake/a.mp4", "both real and generated")],
)
def test_an_unclear_label_is_refused_unless_labels_are_not_needed(data, stray, message):
    make_files(data, stray)
    with pytest.raises(CfiError, match=message):
        find_videos(data)
    assert set(facts(find_videos(data, labels=False))) == {*TREE, stray}


@pytest.mark.parametrize("form", ["{split}/{place}", "{place}/{split}"])
def test_splits_are_kept_apart(tmp_path, form, capsys):
    for split in ("Train", "validation", "test"):
        for place in ("real/cam", "fake/sora"):
            make_files(tmp_path / form.format(split=split, place=place), f"{split}.mp4")
    for split, name in (("train", "Train"), ("val", "validation"), ("test", "test")):
        dataset = find_videos(tmp_path, split=split)
        assert {entry.path.stem for entry in dataset.entries} == {name}
        assert list(facts(dataset).values()) == list(TREE.values())
    assert len(find_videos(tmp_path).entries) == 6
    assert "train and val and test splits" in capsys.readouterr().err


def test_a_missing_split_and_a_video_in_none_are_refused(tmp_path):
    make_files(tmp_path / "test", *TREE)
    with pytest.raises(CfiError, match=r"no train split.*data\.split=test"):
        find_videos(tmp_path, split="train")
    assert facts(find_videos(tmp_path / "test", split="train")) == TREE
    with pytest.raises(CfiError, match=r"real/b\.mp4 is in none"):
        find_videos(make_files(tmp_path, "real/b.mp4"), split="test")


def test_a_folder_of_frames_is_one_video(tmp_path):
    names = frames("real/cam/clip", "fake/clip", "real/cam", form="{}.PNG")
    make_files(tmp_path, *names, "real/cam/poster/1.png")
    assert facts(find_videos(tmp_path)) == {
        "fake/clip": (1, "generated"),
        "real/cam/clip": (0, "cam"),
    }
    assert facts(find_videos(tmp_path / "fake/clip")) == {"clip": (1, "generated")}


def test_links_are_followed_but_nothing_counts_twice(data, tmp_path):
    make_files(tmp_path, "store/b.mp4", "unrelated.mp4")
    for link, target in {
        "fake/wan": tmp_path / "store",
        "fake/again": "sora",
        "real/cam/0.mp4": "a.mp4",
        "real/cam/loop": "..",
        "real/cam/up": tmp_path,
        "real/cam/self": "self",
        "real/cam/gone.mp4": "nowhere.mp4",
        "../store/back": data / "fake",
    }.items():
        (data / link).symlink_to(target)
    expected = TREE | {"fake/wan/b.mp4": (1, "wan"), "real/cam/gone.mp4": (0, "cam")}
    assert facts(find_videos(data)) == expected
    assert len(find_videos([data, data, data / "real"]).entries) == 4


def test_one_file_under_both_labels_is_refused(data):
    (data / "real/more").symlink_to(data / "fake/sora")
    with pytest.raises(CfiError, match="both as real and as generated"):
        find_videos(data)


def test_names_survive_a_move_and_another_spelling(data, tmp_path, monkeypatch):
    moved = data.rename(tmp_path / "moved")
    monkeypatch.chdir(moved)
    for path in (".", "../moved/", "real/..", moved):
        assert facts(find_videos(path)) == TREE


def test_only_clashing_names_grow_and_never_into_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    make_files(tmp_path, "alice/a.mp4", "one/day/a.mp4", "two/day/a.mp4", "two/day/b.mp4")
    inputs = [tmp_path / "alice/a.mp4", tmp_path / "one/day", tmp_path / "two/day"]
    dataset = find_videos(inputs)
    assert list(facts(dataset)) == ["a.mp4", "b.mp4", "one/day/a.mp4", "two/day/a.mp4"]
    assert find_videos(inputs[::-1]) == dataset


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are any bytes")
def test_names_are_valid_composed_unicode(tmp_path):
    make_files(tmp_path, os.fsdecode(b"caf\xe9.mp4"), "sen\u0303or.mp4")
    dataset = find_videos(tmp_path)
    assert list(facts(dataset)) == ["caf\\xe9.mp4", "señor.mp4"]
    assert all(entry.path.exists() for entry in dataset.entries)


def test_a_named_file_is_kept_whatever_it_is(data, tmp_path):
    make_files(tmp_path, "notes.txt", "clips.zip")
    dataset = find_videos([data, tmp_path / "notes.txt", tmp_path / "clips.zip"])
    assert facts(dataset) == TREE | dict.fromkeys(["notes.txt", "clips.zip"], (0, "files"))
    assert not dataset.labelled


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent", {}, "does not exist"),
        ("photos", {}, "no videos"),
        ("list.xlsx", {}, "workbook"),
        ("clips.zip", {}, "archive"),
        ("data", {"split": "tset"}, "Did you mean 'test'"),
        ("data", {"fraction": 0}, "above 0"),
        ("data", {"fraction": 10}, "at most 1"),
    ],
)
def test_mistakes_are_named(data, tmp_path, name, options, message):
    make_files(tmp_path, "list.xlsx", "clips.zip", *frames("photos/real"))
    with pytest.raises(CfiError, match=message):
        find_videos(tmp_path / name, **options)


@pytest.mark.parametrize("inputs", [[], ""])
def test_no_input_is_not_the_working_folder(inputs):
    with pytest.raises(CfiError, match="No input"):
        find_videos(inputs)


def test_borrowing_adds_only_new_reals_and_renames_nothing(data, tmp_path):
    other = make_files(tmp_path / "other", *TREE)
    dataset = borrow_reals(find_videos(data), [other, data])
    assert facts(dataset) == TREE | {"other/real/cam/a.mp4": (0, "cam")}
    with pytest.raises(CfiError, match="no real videos to borrow"):
        borrow_reals(dataset, other / "fake")


def test_listing_opens_no_video_and_imports_no_heavy_library(data):
    script = """
import sys
from cfi.shards.datasets import find_videos
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
assert len(find_videos(sys.argv[1]).entries) == 2
assert not any(name.endswith(".mp4") for name in opened)
assert not {"torch", "av"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, data], check=True)


def test_the_real_corpus(shared):
    train = find_videos(shared / "corpus/train", split="train")
    assert facts(train)["real/ucf101/000.mp4"] == (0, "ucf101")
    parent = find_videos(shared / "corpus", split="train")
    assert [entry.path for entry in parent.entries] == [entry.path for entry in train.entries]
