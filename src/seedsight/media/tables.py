"""Reading CSV tables as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from seedsight.errors import InputError
from seedsight.files import read_text

MAX_TABLE_BYTES = 20_000_000
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 1000
Column = str | tuple[str, ...]
"""A column's name, or several names that it may go by."""

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-"})
_UNIT = re.compile(r"[(\[].*[)\]]|-|%|[nmck]?[mg]|s|a\.?u\.?|pcs|")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_EXPONENT = r"([eE](-\d{1,3}|\+?0?\d{1,2}))?"
_NUMBER_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([, ']\d{3})+|(?=\.\d))(\.\d*)?" + _EXPONENT),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([. ']\d{3})+|(?=,\d))(,\d*)?" + _EXPONENT),
}


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    """In lower case, with underscores between words. A name may occur twice."""
    rows: list[tuple[str, ...]]
    """Trimmed text, as wide as the header."""
    lines: list[int]
    """Each row's line in the file, for messages."""
    delimiter: str

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, column: Column) -> list[int]:
        """Return the position of every column of that name, ignoring case and a unit in brackets."""
        return _positions(self.header, column)

    def texts(self, column: Column | int) -> list[str]:
        position = self._position(column)
        return [row[position] for row in self.rows]

    def numbers(self, column: Column | int) -> np.ndarray:
        """Return a column as floats, with NaN for blanks. A value that could be read two ways is refused."""
        position = self._position(column)
        return np.array([self._number(row, position) for row in range(len(self))])

    def whole_numbers(self, column: Column | int) -> list[int]:
        """Return a column of counts or indices, none of which may be blank."""
        position = self._position(column)
        # A count such as 1,250 can only be in thousands, which settles 3,000 in the same column.
        marks = {t[-4] for t in self.texts(position) if _EITHER_WAY.fullmatch(t) and not t.endswith("000")}
        numbers = [self._number(row, position, thousands_marks=marks) for row in range(len(self))]
        for row, number in enumerate(numbers):
            if not number.is_integer():
                raise self.error(row, position, "is not a whole number")
        return list(map(int, numbers))

    def error(self, row: int, column: Column | int, cause: str) -> InputError:
        """Return an error that names the file, line, column and value."""
        position = self._position(column)
        value = self.rows[row][position]
        return InputError(
            f"{self.path}: line {self.lines[row]}: {self.header[position]} {value!r:.40} {cause}"
        )

    def _position(self, column: Column | int) -> int:
        positions = [column] if isinstance(column, int) else self.find(column)
        if len(positions) != 1:
            raise InputError(f"{self.path}: needs one column called {_spoken(column)}, not {len(positions)}")
        return positions[0]

    def _number(self, row: int, position: int, thousands_marks: Container[str] = ()) -> float:
        text = self.rows[row][position]
        if text.lower() in _BLANKS:
            return float("nan")
        readings = _readings(text)
        if _EITHER_WAY.fullmatch(text):
            if self._decimal_mark:
                return readings[self._decimal_mark]
            if text[-4] in thousands_marks:
                return max(readings.values(), key=abs)
            if self.delimiter == "," and "." in text:
                return readings["."]
            raise self.error(
                row, position, "may hold a decimal or a thousands mark; add a digit or drop the mark"
            )
        if not readings:
            raise self.error(row, position, "is not a number")
        return next(iter(readings.values()))

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark used by all numbers in the table that can be read only one way."""
        readings = (_readings(cell) for row in self.rows for cell in row)
        marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
        return marks.pop() if len(marks) == 1 else None


def read_table(path: Path, required_columns: Sequence[Column], *, may_be_empty: bool = False) -> Table:
    """Read a table separated by commas, semicolons or tabs, whose header has the required columns.

    Rows that are blank or hold a title, a comment, units, the header again or a total are passed over.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save the sheet as CSV (UTF-8) first")
    text = read_text(path, MAX_TABLE_BYTES)
    for delimiter in ",;\t|":
        records = _records(path, text, delimiter)
        for _, cells in islice(records, MAX_TITLE_ROWS + 1):
            header = _header(cells)
            if len(header) >= len(required_columns) and all(_positions(header, c) for c in required_columns):
                table = _table(path, header, records, delimiter)
                if not table.rows and not may_be_empty:
                    raise InputError(f"{path}: no rows below the header")
                return table
    raise InputError(
        f"{path}: found no header row with the columns {', '.join(map(_spoken, required_columns))}"
    )


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells[MAX_COLUMNS:])):
                raise InputError(
                    f"{path}: line {reader.line_num} is over the limit of {MAX_COLUMNS:,} columns"
                )
            del cells[MAX_COLUMNS:]  # a spreadsheet may save thousands of blank ones
            if any(map(str.strip, cells)):
                yield reader.line_num, [" ".join(cell.split()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from error


def _table(
    path: Path, header: tuple[str, ...], records: Iterator[tuple[int, list[str]]], delimiter: str
) -> Table:
    rows: list[tuple[str, ...]] = []
    lines = []
    for line, cells in records:
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        is_units = not rows and all(map(_UNIT.fullmatch, cells))
        if is_comment or is_units or (_name(cells[0]) == header[0] and _header(cells) == header):
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}: line {line} has more values than the header has columns")
        # The apostrophe is what write_csv puts before text that would run as a formula.
        cells = [cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell for cell in cells]
        rows.append(tuple((cells + [""] * len(header))[: len(header)]))
        lines.append(line)
    if rows and _name(next(filter(None, rows[-1]))) in ("total", "totals", "grand_total", "sum"):
        del rows[-1], lines[-1]
    return Table(path, header, rows, lines, delimiter)


def _header(cells: list[str]) -> tuple[str, ...]:
    last = max(position for position, cell in enumerate(cells) if cell)
    return tuple(map(_name, cells[: last + 1]))


def _name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip(" #*:").casefold())


def _positions(header: tuple[str, ...], column: Column) -> list[int]:
    bare = tuple(re.sub(r"_?[(\[][^;|,()\[\]]*[)\]]$", "", name) for name in header)
    for wanted in map(_name, (column,) if isinstance(column, str) else column):
        for names in (header, bare):
            if positions := [at for at, name in enumerate(names) if _same(name, wanted)]:
                return positions
    return []


def _same(name: str, wanted: str) -> bool:
    return name.replace("_", "") == wanted.replace("_", "")


def _spoken(column: Column | int) -> str:
    return " or ".join(column) if isinstance(column, tuple) else str(column)


def _readings(text: str) -> dict[str, float]:
    """Return the value under each decimal mark that fits the text."""
    text = text.replace("\N{MINUS SIGN}", "-")
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
        if pattern.fullmatch(text)
    }
