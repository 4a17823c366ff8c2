import csv
from dataclasses import replace
from pathlib import Path

import pytest

from cfi.base.errors import CfiError
from cfi.shards.datasets import Dataset, Entry
from cfi.train.evaluation import Row, read_scores, write_scores
from support.scores import random_table

NAMES = ("fake/alpha/0.mp4", "fake/alpha/1.mp4", "real/camera/0.mp4", "real/camera/2.mp4")
DATASET = Dataset(
    tuple(Entry(Path(name), name, int("fake" in name), name.split("/")[1]) for name in NAMES),
    "folders",
    labelled=True,
)


@pytest.fixture
def read(tmp_path):
    def read(text, dataset=None, encoding="utf-8"):
        (tmp_path / "other.csv").write_text(text, encoding=encoding)
        return read_scores(tmp_path / "other.csv", dataset)

    return read


def test_scores_survive_the_file_exactly_and_hold_no_formula(tmp_path):
    rows = [Row("=1+1.mp4", 1, "@sum", "-2", 1 / 3), Row("a,b.mp4", 0, "+x", None, 1e-300)]
    write_scores(tmp_path / "scores.csv", replace(random_table(0), rows=rows))
    header, *lines = csv.reader((tmp_path / "scores.csv").read_text().splitlines())
    assert header == ["path", "label", "source", "group", "score"]
    assert not any(cell.startswith(tuple("=+-@")) for line in lines for cell in line)
    table = read_scores(tmp_path / "scores.csv")
    assert (table.rows, table.name) == (rows, tmp_path.name)


def test_a_spreadsheet_gives_the_same_table_as_a_clean_file(read):
    clean = read("path,label,score\na/x.mp4,1,0.75\nb.mp4,0,0.25\n")
    saved = "Score;Path;Label\r\n0,25;./b.mp4;Real\r\n75%;a\\x.mp4;fake\r\n;;\r\n"
    assert read(saved, encoding="utf-16").rows == clean.rows
    assert [row.source for row in clean.rows] == ["generated", "real"]


def test_home_folders_stay_out(read):
    table = read("path,label,score\n/home/me/set/a.mp4,1,1\nC:\\Users\\me\\set\\b.mp4,0,0\n")
    assert [row.name for row in table.rows] == ["set/a.mp4", "set/b.mp4"]


def test_rows_find_their_videos_wherever_their_paths_start(read):
    text = "path,score\n/data/fake/alpha/0.mp4,3\n1.mp4,2\ncamera/0.mp4,-1\nelse/7.mp4,0\n"
    table = read(text, DATASET)
    assert [(row.name, row.score) for row in table.rows] == [*zip(NAMES, [3, 2, -1], strict=False)]
    assert [failure.file for failure in table.failures] == ["real/camera/2.mp4"]


def test_a_missing_score_is_a_failed_video(read):
    table = read("path,label,score\na,1,NaN\nb,1,0.9\nc,0,0.1\nd,0,\n")
    assert [failure.file for failure in table.failures] == ["a", "d"]


@pytest.mark.parametrize(
    ("text", "dataset", "message"),
    [
        ("path,score\na,1\n", None, "no column named label"),
        ("path,label,score\n", None, "has no rows"),
        ("path,label,score\na,1,1\n./a,1,0\n", None, "line 3: a is also on line 2"),
        ("path,label,score\na,1,high\n", None, "line 2: 'high' is not a finite number"),
        ("path,label,score\n,1,1\n", None, "the path is empty"),
        ("path,score\n0.mp4,1\n", DATASET, "may be fake/alpha/0.mp4 or real/camera/0.mp4"),
        ("path,score\n1.mp4,1\nalpha/1.mp4,1\n", DATASET, "both end in fake/alpha/1.mp4"),
        ("path,label,score\n1.mp4,0,1\n", DATASET, "is generated in the dataset"),
        ("path,score\n1.mp4,1\n", DATASET, "no score for 3 of 4 videos"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(read, text, dataset, message):
    with pytest.raises(CfiError, match=message):
        read(text, dataset)
