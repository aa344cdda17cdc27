"""Find the table in a sheet that people laid out: below its titles, above its totals, between its blank rows.

Delimited text and workbooks are such sheets. A damaged row must never pass for a title, or it would be lost unseen.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import is_number, is_word, number
from lspray.data.raw import Request, plain
from lspray.data.tables.roles import expected_names
from lspray.data.tables.table import Origin, Table
from lspray.errors import InputError, shown

_SAMPLE = 50  # rows that the layout is judged from; fewer, if they are very wide
_WIDE = 200  # cells of each that are enough
_HEADER_WORDS = {"label", "class", "bagid", "example"}
_TOTAL = re.compile(r"(?i)(?P<total>(grand )?totals?|summe|gesamt)\W*|(sum|mean|average)\W*")


class Row(NamedTuple):
    """The cells of one row, stripped, and the number of its line in the file."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells, up to the last that is not blank."""
        return next((j + 1 for j in reversed(range(len(self.cells))) if self.cells[j]), 0)


@dataclass(frozen=True)
class Top:
    """How a sheet starts. `origin` has its header, if any, and `rows` are the first rows of data."""

    origin: Origin
    width: int
    rows: list[Row]

    def wrong_width(self, number: int, count: int) -> InputError:
        """Return the error for a row that has `count` cells."""
        origin = self.origin
        model = f"the header on {origin.unit} {origin.header_number} has" if origin.header else "other rows have"
        return InputError(
            f"{origin.source}, {origin.unit} {number}, column {min(count, self.width) + 1}: "
            f"this row has {count} cells, but {model} {self.width}; correct or remove the row"
        )


def find_top(sheet: Iterable[Row], request: Request, source: str, unit: str) -> Top:
    """Return the header and the width of the table, judged from the start of a sheet's rows that are not blank."""
    rest = iter(sheet)
    rows = list(islice(rest, 10))
    if all(len(row.cells) < 10 * _WIDE for row in rows):
        rows += islice(rest, _SAMPLE - len(rows))
    if not rows:
        raise InputError(f"{source} is empty")
    known = _HEADER_WORDS | set(map(plain, expected_names(request)))
    rows = rows[_count_titles(rows, known) :]
    origin = Origin(source, None, unit, header_number=rows[0].number)
    has_header = request.spec.header
    if has_header is None:
        has_header = _has_header(rows, known, request, origin.top)
    if not has_header:
        return Top(origin, _usual_width(rows), rows)
    header = rows[0].cells[: rows[0].filled]
    header[0] = header[0].removeprefix("# ")  # as numpy.savetxt writes it
    rows = rows[1:]
    if not rows:
        raise InputError(f"{source} has a header but no rows")
    if _holds_units(rows):
        message = f"{source}, {unit} {rows[0].number}: this row has units in place of numbers, so it was left out."
        request.findings.append(Finding(FindingKind.LAYOUT, Action.LEFT_OUT, message))
        rows = rows[1:]
    return Top(replace(origin, header=header), len(header), rows)


def table_below(top: Top, cells: pa.Table, numbers: NDArray[np.int64], request: Request, decimal: str = ".") -> Table:
    """Return the table of all the rows below the header. `cells` may be too wide; `numbers` are its rows' lines."""
    for j in range(top.width, cells.num_columns):
        filled = np.flatnonzero(~_is_blank(cells.column(j)))
        if len(filled):
            raise top.wrong_width(numbers[filled[0]], j + 1)
    table = Table(cells.select(range(top.width)), replace(top.origin, numbers=numbers), usual_decimal=decimal)
    table = _without_totals(_without_blank_rows(table), request)
    unnamed = [j for j, cell in enumerate(top.rows[0].cells[: top.width]) if not cell and not table.name(j)]
    blank = tuple(j for j in unnamed if _is_blank(table.cells.column(j)).all())
    return replace(table, blank=blank, row_names=(0,) if _has_row_names(top) else ())


def _is_blank(array: pa.ChunkedArray) -> NDArray[np.bool_]:
    blank = pc.utf8_is_space(array).fill_null(True) if pa.types.is_string(array.type) else array.is_null()
    return np.asarray(blank.to_numpy(), bool)


def _without_blank_rows(table: Table) -> Table:
    blank = np.ones(len(table), bool)
    for j in range(table.width):
        blank &= _is_blank(table.cells.column(j))
        if not blank.any():
            return table
    return table.only(~blank)


def _without_totals(table: Table, request: Request) -> Table:
    """A last row that starts with "Total" sums up the others. "Mean" may also be a class, so it needs a blank cell."""
    last = [table.cells.column(j)[-1].as_py() for j in range(min(table.width, _WIDE))]
    texts = ["" if cell is None else str(cell).strip() for cell in last]
    j = next(j for j, text in enumerate([*texts, "end"]) if text)
    word = _TOTAL.fullmatch(texts[j]) if j < len(texts) else None
    if not word or len(table) < 3 or not (word["total"] or "" in texts):
        return table
    if any(map(is_word, texts[j + 1 :])) or np.count_nonzero(table.texts(j) == texts[j]) > 1:
        return table
    message = f"{table.origin.row(len(table) - 1)}: the row {shown(texts[j])} sums up the others, so it was left out."
    request.findings.append(Finding(FindingKind.LAYOUT, Action.LEFT_OUT, message))
    return table.only(np.arange(len(table)) < len(table) - 1)


def _has_row_names(top: Top) -> bool:
    """The unnamed first column that pandas and R write. In a sorted table its numbers would give the label away."""
    if top.origin.header is None or top.origin.header[0] not in ("", "Unnamed: 0"):
        return False
    names = {row.cells[0] for row in top.rows}
    return len(names) == len(top.rows) and (all(map(str.isdecimal, names)) or all(map(is_word, names)))


def _usual_width(rows: list[Row]) -> int:
    """A last cell that is left empty is a gap, and not a shorter row, if most rows fill it."""
    counts = Counter(row.filled for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _count_titles(rows: list[Row], known: set[str]) -> int:
    """Return how many rows come before the table."""
    width = _usual_width([row for row in rows if any(map(is_number, row.cells[:_WIDE]))] or rows)

    def size(row: Row) -> int:
        return len(row.cells) - row.cells.count("")

    def is_full(row: Row) -> bool:
        is_remark = row.cells[0].startswith("#") and row.filled != width
        return row.filled >= width and size(row) >= min(width, 2) and not is_remark

    def merit(row: Row) -> tuple[int, int]:
        return len(known.intersection(map(plain, row.cells))), len(set(row.cells) - {""})

    first = next((i for i, row in enumerate(rows) if is_full(row)), 0)
    while _is_header(rows[first:], known):
        # A title can be as wide as the table, but then a header follows it that is no less likely.
        is_followed = len(rows) > first + 2 and _is_header(rows[first + 1 :], known)
        if not is_followed or merit(rows[first + 1]) < merit(rows[first]):
            return first
        first += 1
    for i, row in enumerate(rows[:first]):
        could_be_data = size(row) > 1 or not any(map(is_word, row.cells))
        if could_be_data and not row.cells[0].startswith("#"):
            return i
    return first


def _has_header(rows: list[Row], known: set[str], request: Request, place: str) -> bool:
    trained = request.reading.columns
    trained_without_header = trained is not None and not trained.names
    if len(rows) > 1 and len(rows[0].cells) > 1 and _is_count(rows[0].cells):
        return not trained_without_header and _is_pandas_header(rows, request, place)
    if _is_header(rows, known):
        return True
    return not trained_without_header and (_heads_words(rows) or _heads_spectra(rows))


def _below(rows: list[Row], j: int) -> list[str]:
    return [row.cells[j] for row in rows[1:] if j < len(row.cells)]


def _above_numbers(rows: list[Row]) -> list[str]:
    """Return the cells of the first row that have numbers below them."""
    columns = [_below(rows[:6], j) for j in range(min(len(rows[0].cells), _WIDE))]
    return [rows[0].cells[j] for j, column in enumerate(columns) if 2 * sum(map(is_number, column)) > len(column)]


def _is_header(rows: list[Row], known: set[str]) -> bool:
    """Whether the first row has words above every column of numbers, or an expected name that no row below repeats."""
    first = rows[0].cells
    if len(first) > 4 and _is_count(first if first[0] else first[1:]):
        return True
    if len(rows) == 1:
        return all(is_word(cell) for cell in first if cell)
    for j, cell in enumerate(first):
        if plain(cell.removeprefix("# ")) in known and is_word(cell) and cell not in _below(rows[:6], j):
            return True
    names = list(filter(None, _above_numbers(rows)))
    return bool(names) and all(map(is_word, names))


def _heads_words(rows: list[Row]) -> bool:
    """Above columns of words that repeat, a header shows by words that no row repeats."""
    first = rows[0].cells[: rows[0].filled]
    if not all(map(is_word, first)) or len(set(first)) < len(first):
        return False
    columns = [set(_below(rows, j)) for j in range(len(first))]
    repeating = [j for j, values in enumerate(columns) if 3 * len(values) < len(rows)]
    return bool(repeating) and not any(first[j] in columns[j] for j in repeating)


def _heads_spectra(rows: list[Row]) -> bool:
    """A header of wavelengths has a word that no row repeats, and numbers in order that are far from those below."""
    first = rows[0].cells[:_WIDE]
    words = [j for j, cell in enumerate(first) if is_word(cell)]
    marks = {j: value for j, cell in enumerate(first) if (value := number(cell, ".")) is not None}
    if len(rows) < 5 or not words or len(marks) < 2 or any(first[j] in _below(rows, j) for j in words):
        return False
    if {np.sign(later - earlier) for earlier, later in pairwise(marks.values())} not in ({1}, {-1}):
        return False
    for j, mark in marks.items():
        values = [value for cell in _below(rows, j) if (value := number(cell, ".")) is not None]
        if not values or abs(mark - np.mean(values)) <= 5 * np.ptp(values) or not np.ptp(values):
            return False
    return True


def _holds_units(rows: list[Row]) -> bool:
    """Whether the first row below a header has no number, but dashes, or words such as "kg" above numbers."""
    first = rows[0].cells[:_WIDE]
    if len(rows) < 3 or any(map(is_number, first)):
        return False
    if set("".join(rows[0].cells)) <= set("-–—="):
        return True
    units = list(filter(is_word, _above_numbers(rows)))
    repeats_a_value = any(cell and cell in _below(rows, j) for j, cell in enumerate(first))
    return bool(units) and not repeats_a_value and (len(units) > 1 or "" in first or units[0][0] in "([")


def _is_count(cells: list[str]) -> bool:
    return all(cell == str(j) for j, cell in enumerate(cells))


def _is_pandas_header(rows: list[Row], request: Request, place: str) -> bool:
    """Whether a first row of 0, 1, 2, ... is the header that pandas writes for columns without names, or is data."""
    width = len(rows[0].cells)
    misfits = 0  # columns in which the first cell would be unlike the values below it
    for j in range(min(width, _WIDE)):
        cells = _below(rows, j)
        if cells and all(map(is_word, cells)) and width > 4:
            return True
        values = [value for cell in cells if (value := number(cell, ".")) is not None]
        if not (values and min(values) <= j <= max(values) and any(value % 1 == 0 for value in values)):
            misfits += 1
    is_header = width > 4
    if is_header and width <= 16 and 2 * misfits < width and request.reading.columns is None:
        raise InputError(
            f"{place}: the row 0, 1, 2, ... could be data, or the names that pandas gives to columns; "
            "set 'header: false' or 'header: true'"
        )
    if misfits < 8 and (is_header or (2 * misfits > width and len(rows[1].cells) == width)):
        taken, other = ("a header", "false") if is_header else ("data", "true")
        message = f"{place}: the row 0, 1, ... is read as {taken}; if it is not, set 'header: {other}'."
        request.findings.append(Finding(FindingKind.LAYOUT, Action.READ_AS, message, key="header"))
    return is_header
