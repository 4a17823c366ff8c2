"""CSV files, read as spreadsheets save them and written so that spreadsheets cannot run them."""

import csv
import io
import math
import re
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, atomic

T = TypeVar("T")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows
_LABEL_WORD = re.compile(
    r"(?:\d[-_ ]?)?(?:(?P<real>reals?)|fakes?|(?:ai[-_ ]?)?generated)"
    r"(?:[-_ ]?(?:videos?|clips?|frames))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
# A spreadsheet set to another separator starts a new cell at these places inside a text.
_INNER_START, _FORMULA_NEXT = r"(?<=[;\t\r\n])", r"""(?= *['"=+\-@])"""
_ESCAPE_INNER = re.compile(_INNER_START + _FORMULA_NEXT)
_UNESCAPE_INNER = re.compile(f"{_INNER_START}'{_FORMULA_NEXT}")


@dataclass(frozen=True, slots=True)
class Row:
    """`row[column]` is the cell's text: "" if it is empty or its optional column is absent."""

    file: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]

    def parse(self, column: str, parser: Callable[[str], T]) -> T:
        """`parser(row[column])`, with the file and line added to its error."""
        try:
            return parser(self[column])
        except CfiError as error:
            raise self.error(str(error)) from None

    def error(self, message: str) -> CfiError:
        return CfiError(f"{self.file}, line {self.line}: {message}")


def read_table(
    path: StrPath, *, required: Sequence[str], optional: Sequence[str] = ()
) -> list[Row]:
    """The rows below the first row that names every `required` column. Others are ignored."""
    path = Path(path)
    text = read_text(path)
    separator, header_line, header = _find_header(path, text, required)
    wanted = (*required, *optional)
    if twice := [name for name in wanted if header.count(name.casefold()) > 1]:
        raise CfiError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    columns = {name: header.index(name.casefold()) for name in wanted if name.casefold() in header}
    first = header.index(required[0].casefold())
    width = max(index for index, name in enumerate(header) if name) + 1
    blank = dict.fromkeys(wanted, "")
    rows = []
    for line, cells in _records(path, text, separator):
        if line <= header_line or not "".join(cells).strip():
            continue
        like_header = len(cells) >= width and _heading(cells[first]) == header[first]
        if like_header and list(map(_heading, cells)) == header:
            continue  # files joined end to end repeat their header
        given = {name: _unescape(cells[at]) for name, at in columns.items() if at < len(cells)}
        row = Row(path, line, blank | given)
        if "".join(cells[len(header) :]).strip():
            raise row.error(
                f"it has {len(cells)} cells and the header has {len(header)}. "
                f"Put double quotes around a cell that holds {separator!r}."
            )
        rows.append(row)
    return rows


def read_text(path: Path) -> str:
    """A user's text file: Unicode with a byte-order mark, UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    try:
        if not stat.S_ISREG(path.stat().st_mode):  # a pipe or a device might never end
            raise CfiError(f"{path} is not a file. Check the path.")
        data = path.read_bytes()
    except OSError as error:
        raise CfiError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise CfiError(f'{path} is not a text file. Save a table as "CSV UTF-8".')
    return text


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise CfiError(
            f"{path}, line {line}: {error}. Check the double quotes in this row."
        ) from None


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line and its headings."""
    missing = list(required)
    for separator in _SEPARATORS:
        with suppress(CfiError):  # quoted cells do not parse with the wrong separator
            for line, cells in islice(_records(path, text, separator), _HEADER_WITHIN):
                header = list(map(_heading, cells))
                absent = [name for name in required if name.casefold() not in header]
                if not absent:
                    return separator, line, header
                missing = min(missing, absent, key=len)
    raise CfiError(
        f"{path} has no column named {' or '.join(missing)}. "
        f"Start the file with a header row such as {','.join(required)}."
    )


def _heading(cell: str) -> str:
    return cell.lstrip("\ufeff").strip().casefold()


def label_word(text: str) -> int | None:
    """0 for a word such as `Real` or `0_real`, 1 for `fake` or `generated`, else None."""
    match = _LABEL_WORD.fullmatch(text)
    return None if match is None else int(match["real"] is None)


def parse_label(text: str) -> int:
    """0 for real, 1 for generated. `true` and `yes` could mean either, so they are refused."""
    text = text.strip()
    if re.fullmatch(r"[01](?:[.,]0+)?(?:[eE][-+]?0+)?", text):
        return int(text[0])
    if (label := label_word(text)) is None:
        raise CfiError(f"{text[:40]!r} is not a label. Write 0 or real, 1 or generated.")
    return label


def parse_name(text: str) -> str:
    """A source, group or caption, spelled so that texts which look alike are equal."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_number(text: str) -> float:
    """A finite number, with a decimal point or comma and an optional percent sign."""
    digits = text.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    scale = 100 if digits.endswith("%") else 1
    digits = digits.removesuffix("%").rstrip()
    if not (_NUMBER.fullmatch(digits) and math.isfinite(value := float(digits))):
        raise CfiError(
            f"{text[:40]!r} is not a finite number. Write one like 0.25, without digit grouping."
        )
    return value / scale


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV atomically. Pass numbers as numbers: only strings and paths are escaped."""
    with atomic(Path(path)) as file:
        text = io.StringIO(newline="")
        writer = csv.writer(text)
        writer.writerow(map(_escape, header))
        writer.writerows(map(_escape, row) for row in rows)
        file.write(text.getvalue().encode(errors="backslashreplace"))


def _needs_apostrophe(text: str) -> bool:
    """It starts like a formula or like an escape, or has blanks that reading would trim."""
    return text.startswith(("=", "+", "-", "@", "'")) or text != text.strip()


def _escape(value: object) -> object:
    if not isinstance(value, str | Path):
        return value
    text = _ESCAPE_INNER.sub("'", str(value))
    return f"'{text}" if _needs_apostrophe(text) else text


def _unescape(cell: str) -> str:
    if "'" not in cell:
        return cell.strip()
    escaped = cell.startswith("'") and _needs_apostrophe(cell[1:])
    return _UNESCAPE_INNER.sub("", cell[1:] if escaped else cell.strip())
