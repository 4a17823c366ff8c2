import csv
import io
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cfi.base.errors import CfiError
from cfi.shards.tables import parse_label, parse_number, read_table, write_table

CLEAN = 'path,label\nseñor.mp4,0\n"b, c; d.mp4",1\n'
SEMICOLONS = 'path;label\r\nseñor.mp4;0\r\n"b, c; d.mp4";1\r\n'
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "utf-16 with tabs": "path\tlabel\r\nseñor.mp4\t0\r\nb, c; d.mp4\t1\r\n".encode("utf-16"),
    "carriage returns": CLEAN.replace("\n", "\r").encode(),
    "separator line": f"sep=;\r\n{SEMICOLONS}".encode(),
    "title rows": f"My clips, May;\r\n;\r\n{SEMICOLONS};\r\n\r\n".encode(),
    "all quoted": '"path";"label"\n"señor.mp4";"0"\n"b, c; d.mp4";"1"'.encode(),
    "case, order and blanks": ' Label , PATH,note\n0, señor.mp4 \n1, "b, c; d.mp4",x,,\n'.encode(),
    "index column": ',path,label\n0,señor.mp4,0\n1,"b, c; d.mp4",1\n'.encode(),
    "joined files": 'path,label\nseñor.mp4,0\n\ufeffpath,label\n"b, c; d.mp4",1\n'.encode(),
}


def read(folder, data, **columns):
    (folder / "t.csv").write_bytes(data)
    return read_table(folder / "t.csv", required=["path", "label"], **columns)


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_same_cells(tmp_path, form):
    rows = read(tmp_path, SAVED[form], optional=["group"])
    cells = [(row["path"], row["label"], row["group"]) for row in rows]
    assert cells == [("señor.mp4", "0", ""), ("b, c; d.mp4", "1", "")]


def test_errors_name_the_line_on_which_a_row_starts(tmp_path):
    rows = read(tmp_path, b'title\npath,label\n"two\nlines",0\n\nb,maybe\n')
    assert [row.line for row in rows] == [3, 6]
    with pytest.raises(CfiError, match=r"t.csv, line 6: 'maybe' is not a label"):
        rows[1].parse("label", parse_label)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no column named path or label"),
        (b"path;class\na;0\n", "no column named label"),
        (b"path,label,Label\na,0,1\n", "two columns named label"),
        (b"path,label\na, b.mp4,0\n", "line 2: it has 3 cells"),
        (b'path,label\n"a,0\nb,1\n', "line 2: .* Check the double quotes"),
        (b"path,label\n" + b"a" * 200_000, "line 2: field larger"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(CfiError, match=message):
        read(tmp_path, data)


@given(st.binary(max_size=60) | st.text('a0,;"\r\n\t', max_size=30).map(str.encode))
@settings(max_examples=200)
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, data):
    with suppress(CfiError):
        rows = read(tmp_path_factory.getbasetemp(), b"path,label\n" + data)
        assert all(row.line > 1 and set(row.cells) == {"path", "label"} for row in rows)


TEXTS = st.text("=+-@'\" \t\r\n;,aé", max_size=8) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=8
)


@given(st.lists(TEXTS, max_size=5))
@example(["=cmd|' /C calc'!A0", "-abc.mp4", "a;=1+1", "'=x", "'tis", " a "])
@settings(max_examples=300)
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["id", "text"], enumerate(texts))
    assert [row["text"] for row in read_table(path, required=["id", "text"])] == texts
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), delimiter=separator)
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for row in rows for cell in row)


def test_numbers_are_written_bare_and_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "scores.csv"
    write_table(path, ["path", "group", "score"], [["a.mp4", None, -0.5]])
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["score"], ([1 / n] for n in (1, 0)))
    assert path.read_bytes() == b"path,group,score\r\na.mp4,,-0.5\r\n"
    assert list(tmp_path.iterdir()) == [path]


def test_labels():
    assert {parse_label(text) for text in ("0", "0,0", "0E+00", " Real", "0_real")} == {0}
    assert {parse_label(text) for text in ("1", "1.00", "FAKE", "AI-generated")} == {1}
    for text in ("", "2", "-1", "0.5", "true", "yes", "1e1", "not real"):
        with pytest.raises(CfiError, match="not a label"):
            parse_label(text)


def test_numbers():
    assert {parse_number(text) for text in ("0.25", "0,25", "2,5E-01", "25 %", "+.25")} == {0.25}
    assert parse_number("\N{MINUS SIGN}3") == -3
    for text in ("", "nan", "inf", "1e999", "1,234.5", "1_0", "n/a"):
        with pytest.raises(CfiError, match="not a finite number"):
            parse_number(text)
