from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfi.base.errors import CfiError
from cfi.shards.datasets import Entry, find_videos
from cfi.shards.tables import write_table
from support.layouts import facts, make_files, make_text


def listed(folder, *rows, header="path,label,source", **options):
    return find_videos(make_text(folder / "list.csv", [header, *rows]), **options)


def test_a_list_from_excel_on_windows(tmp_path):
    make_files(tmp_path, "clips/café.mp4", "clips/b.mp4")
    rows = [
        "Clips;;;;",
        "Path;Label;Source;Caption;Group",
        ".\\clips\\café.mp4;Real;phone\xa0camera;a dog, running;7",
        ";;;;",
        "clips\\b.mp4;1;Sora;;7",
        "missing.mp4;generated;sora;;",
        "clips/b.mp4;1;Sora;;7",
    ]
    (tmp_path / "LIST.CSV").write_bytes("\r\n".join(rows).encode("cp1252"))
    dataset = find_videos(tmp_path / "LIST.CSV", split="train")
    assert dataset.labelled
    assert dataset.entries == (
        Entry(tmp_path / "clips/b.mp4", "clips/b.mp4", 1, "Sora", "7", ""),
        Entry(
            tmp_path / "clips/café.mp4", "clips/café.mp4", 0, "phone camera", "7", "a dog, running"
        ),
        Entry(tmp_path / "missing.mp4", "missing.mp4", 1, "Sora", None, ""),
    )


def test_accents_typed_in_either_form_find_the_file_and_one_source(tmp_path):
    make_files(tmp_path, "é1.mp4", "e\u03012.mp4")
    dataset = listed(tmp_path, "e\u03011.mp4,0,e\u0301", "é2.mp4,0,é")
    assert facts(dataset) == {"é1.mp4": (0, "é"), "é2.mp4": (0, "é")}
    assert all(entry.path.exists() for entry in dataset.entries)


def test_names_hold_no_absolute_or_home_path(tmp_path):
    paths = [
        f"{tmp_path}/lists/inside/a.mp4",
        "../videos/b.mp4",
        "/home/user1/c.mp4",
        "/home/user2/c.mp4",
        "C:\\Users\\user3\\d.mp4",
        "/Users/user4/work/clips/e.mp4",
        "D:\\Users\\user5\\x\\f.mp4",
        "C:\\Users\\user6\\x\\f.mp4",
    ]
    dataset = listed(tmp_path / "lists", *(f"{path},0," for path in paths))
    names = ["c.mp4", "c.mp4 (2)", "clips/e.mp4", "d.mp4", "inside/a.mp4", "videos/b.mp4"]
    assert facts(dataset) == dict.fromkeys([*names, "x/f.mp4", "x/f.mp4 (2)"], (0, "real"))


def test_a_split_column_is_obeyed(tmp_path):
    rows = ("a.mp4,0,x,Train", "b.mp4,0,x,test")
    dataset = listed(tmp_path, *rows, header="path,label,source,split", split="test")
    assert list(facts(dataset)) == ["b.mp4"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.mp4,yes,x,", "line 3: 'yes' is not a label"),
        (",0,x,", "line 3: the path names no video"),
        ("b.mp4,0,x,dev", "line 3: 'dev' is not a split"),
        ("./a.mp4,1,x,", "both as real and as generated"),
        ("https://example.invalid/a.mp4?token=SECRET,0,x,", "line 3: the path is a URL"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, row, message):
    with pytest.raises(CfiError, match=message) as error:
        listed(tmp_path, "a.mp4,0,x,", row, header="path,label,source,split")
    assert "SECRET" not in str(error.value)


@given(st.lists(st.text("ab./\\: é~", max_size=9) | st.just("a" * 5000), min_size=1, max_size=6))
@settings(max_examples=200)
def test_any_paths_give_unique_relative_names_or_a_message(tmp_path_factory, paths):
    file = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    write_table(file, ["path", "label", "source"], [[path, 0, "x"] for path in paths])
    with suppress(CfiError):
        names = [entry.name for entry in find_videos(file).entries]
        assert names == sorted(set(names))
        assert not any({"", ".", ".."} & set(name.split("/")) for name in names)
