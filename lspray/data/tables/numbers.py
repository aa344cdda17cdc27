"""The numbers in a table's columns, and the one decimal mark that they share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.numerals import OTHER_MARK, ambiguity, is_missing, is_number, number, possible_marks, unit_of
from lspray.data.tables.table import Table
from lspray.errors import InputError

_VOTERS = 25  # columns that are enough to settle the decimal mark
_MOST_TRIED = 2000  # different cells of each
_COMMON_GAPS = ["", "NA", "N/A", "#N/A", "NULL", "null", "None", "?", "-"]
_BATCH_CELLS = 50_000
_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Decimal:
    """A table's decimal mark. It `is_shown` if the user or some number told it.

    If nothing told it, `doubts` has the columns in which that matters, each with a cell that has two values.
    """

    mark: str
    is_shown: bool = True
    doubts: Mapping[int, str] = field(default_factory=dict)

    def check(self, table: Table, columns: Iterable[int]) -> None:
        """Refuse to read these columns as numbers, if their values depend on a mark that nothing shows."""
        for j in columns:
            if j in self.doubts:
                row = int(np.argmax(table.texts(j) == self.doubts[j]))
                raise InputError(f"{table.origin.cell(row, j)}: {ambiguity(self.doubts[j])}")


@dataclass(frozen=True)
class ColumnNumbers:
    """`values` is NaN in the gaps, and in the `odd` rows, whose cells are neither gaps nor finite numbers."""

    values: NDArray[np.floating[Any]]
    odd: Index


def find_decimal(table: Table, columns: list[int], given: str | None, trained: str | None) -> Decimal:
    """Return the mark of most of the columns that have a number, such as 1.5, that can be read in only one way.

    If there is none, it is the mark of the training file, or else the usual one for the table's separator.
    """
    if given:
        return Decimal(given)
    votes: Counter[str] = Counter()
    doubts: dict[int, str] = {}
    has_marks = False
    for j in columns:
        for cell in _marked_cells(table.cells.column(j)):
            marks = possible_marks(cell)
            has_marks = has_marks or bool(marks)
            if len(marks) == 1:
                votes[marks[0]] += 1
                break
            if marks and table.usual_decimal not in cell:
                doubts.setdefault(j, cell if table.is_verbatim else cell.strip())
        if votes.total() == _VOTERS:
            break
    usual = trained or table.usual_decimal
    if votes:
        return Decimal(usual if votes[usual] >= votes[OTHER_MARK[usual]] else OTHER_MARK[usual])
    return Decimal(usual) if trained else Decimal(usual, has_marks and not doubts, doubts)


class TableNumbers:
    """Reads a table's columns as numbers. Short columns are tried many at once, as Arrow has a cost for each call."""

    def __init__(self, table: Table, mark: str) -> None:
        self.table, self.mark = table, mark
        self._step = min(_BATCH_CELLS // len(table), 500)
        self._batches: dict[int, NDArray[np.float64] | None] = {}

    def of(self, column: int) -> ColumnNumbers | None:
        """Return the column as numbers, or None if most of its cells are words."""
        if self._step > 1 and self.table.width > 2 * self._step:
            batch, k = divmod(column, self._step)
            if batch not in self._batches:
                self._batches[batch] = self._plain(batch * self._step)
            if (values := self._batches[batch]) is not None:
                return ColumnNumbers(values[k], _NO_ROWS)
        return read_numbers(self.table, column, self.mark)

    def _plain(self, start: int) -> NDArray[np.float64] | None:
        """Return a row for each column of a batch, if all are text with nothing but plain numbers and gaps."""
        cells = self.table.cells
        batch = cells.select(range(start, min(start + self._step, cells.num_columns)))
        if batch.column(0).type != pa.string() or len(set(batch.schema.types)) > 1:
            return None
        joined = pa.concat_arrays([chunk for column in batch.columns for chunk in column.chunks])
        values = _by_arrow(pa.chunked_array([joined]), self.mark)
        return None if values is None or np.isinf(values).any() else values.reshape(-1, len(self.table))


def read_numbers(table: Table, column: int, mark: str) -> ColumnNumbers | None:
    """Return the column as numbers, or None if most of its cells are words."""
    array = table.cells.column(column)
    if pa.types.is_dictionary(array.type) and _is_numeric(array.type.value_type):
        array = array.cast(array.type.value_type)
    if array.type == pa.float32():
        return _finite(array.to_numpy())
    if _is_numeric(array.type):
        return _finite(array.cast(pa.float64(), safe=False).to_numpy())
    if _is_text(array.type):
        if len(array) > 1000 and not _starts_with_numbers(array):
            return None
        if (values := _by_arrow(array, mark)) is not None:
            return _finite(values)
    elif not pa.types.is_dictionary(array.type):
        return None
    return _by_cell(table, column, mark)


def _is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null
    return any(test(kind) for test in tests)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _starts_with_numbers(array: pa.ChunkedArray) -> bool:
    """Whether the first cells leave it open that the column holds numbers: they are not all words."""
    return any(is_number(cell or "") or is_missing(cell or "") for cell in array.slice(0, 3).to_pylist()) or any(
        is_number(cell or "") for cell in array.take(np.linspace(0, len(array) - 1, 20, dtype=int)).to_pylist()
    )


def _has(array: pa.ChunkedArray, character: str) -> bool:
    """Whether any cell may hold this character. Searching the bytes at once is far quicker than cell by cell."""
    buffers = (chunk.buffers()[2] for chunk in array.chunks)
    return any(character.encode() in buffer.to_pybytes() for buffer in buffers if buffer is not None)


def _marked_cells(array: pa.ChunkedArray) -> Iterator[str]:
    """Yield the cells that hold a point or a comma, if the column is of text that starts with numbers."""
    if _is_text(array.type) and (_has(array, ".") or _has(array, ",")) and _starts_with_numbers(array):
        for part in array.slice(0, 100), array.slice(100):
            marked = part.filter(pc.match_substring_regex(part, "[.,]"))
            yield from pc.unique(marked).slice(0, _MOST_TRIED).to_pylist()


def _by_arrow(array: pa.ChunkedArray, mark: str) -> NDArray[np.float64] | None:
    """Return the values if every cell is a plain number or a common way to write a gap."""
    if mark == ",":
        if _has(array, "."):
            return None
        array = pc.replace_substring(array, ",", ".")
    try:
        return np.asarray(array.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        array = pc.utf8_trim_whitespace(array)
    is_gap = pc.is_in(array, pa.array(_COMMON_GAPS))
    try:
        return np.asarray(pc.if_else(is_gap, None, array).cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None


def _finite(values: NDArray[np.floating[Any]]) -> ColumnNumbers:
    infinite = np.isinf(values)
    if infinite.any():
        return ColumnNumbers(np.where(infinite, np.nan, values), np.flatnonzero(infinite))
    return ColumnNumbers(values, _NO_ROWS)


def _by_cell(table: Table, column: int, mark: str) -> ColumnNumbers | None:
    texts, rows = table.distinct(column)
    counts = np.bincount(rows)
    values = np.array([number(text, mark) for text in texts], np.float64)
    is_value = np.isfinite(values)
    # Dollars beside euros, or 75 beside 75%, are not on one scale. A bare number may be in any currency.
    units = np.array([unit_of(text) for text in texts])
    signs = Counter(units[rows][is_value[rows]]) if any(units) else Counter[str]()
    if "%" not in signs:
        signs.pop("", None)
    if len(signs) > 1:
        usual = signs.most_common(1)[0][0]
        is_value &= (units == usual) | (values == 0) | ((units == "") & ("%" not in signs))
    is_odd = np.array([not is_missing(text) for text in texts]) & ~is_value
    looks_like_number = is_value | np.array([odd and is_number(text) for odd, text in zip(is_odd, texts, strict=True)])
    if counts[is_odd & ~looks_like_number].sum() > counts[looks_like_number].sum():
        return None
    return ColumnNumbers(np.where(is_value, values, np.nan)[rows], np.flatnonzero(is_odd[rows]))
