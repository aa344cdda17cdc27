"""What each column of a table holds, judged once for `auto`, `check` and `run` alike.

A column is looked at only as far as it is asked about, so that a table of 20,000 measurements is quick to read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.numerals import is_missing, is_number
from lspray.data.raw import encode, objects
from lspray.data.registry import FILE_KINDS, SCAN_SUFFIXES
from lspray.data.tables import names
from lspray.data.tables.dates import is_date
from lspray.data.tables.numbers import ColumnNumbers, Decimal, TableNumbers, find_decimal
from lspray.data.tables.table import Table, Texts
from lspray.errors import shown

FEW = 20  # rows, among which anything can happen by chance
_ENDS = 20  # columns at either end of a table, which is where unnamed identifiers are looked for
_SUFFIXES = (*(suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes), *SCAN_SUFFIXES)


class ColumnType(StrEnum):
    NUMBER = auto()
    DATE = auto()
    CATEGORY = auto()
    TEXT = auto()  # sentences
    FILE = auto()  # names of files
    IDENTIFIER = auto()  # another name or number in each row


@dataclass(frozen=True)
class Partition:
    """The rows of a table, sorted into sets that have one value. `codes` counts from 0, and is -1 in a gap."""

    codes: Index

    @cached_property
    def sizes(self) -> Index:
        return np.bincount(self.codes[self.codes >= 0])

    @property
    def count(self) -> int:
        """The number of different values."""
        return len(self.sizes)

    @property
    def n_filled(self) -> int:
        return int(self.sizes.sum())

    @property
    def has_repeats(self) -> bool:
        return self.count < self.n_filled

    @cached_property
    def first_rows(self) -> Index:
        """The first row of each value."""
        filled = np.flatnonzero(self.codes >= 0)
        return filled[np.unique(self.codes[filled], return_index=True)[1]]

    @property
    def is_in_runs(self) -> bool:
        """Whether the rows of each value are next to each other."""
        return np.count_nonzero(np.diff(self.codes[self.codes >= 0])) == self.count - 1

    def crossed(self, other: "Partition") -> "Partition":
        """Return the sets of rows that agree in both."""
        codes = np.full(len(self.codes), -1)
        filled = (self.codes >= 0) & (other.codes >= 0)
        codes[filled] = np.unique(self.codes[filled] * other.count + other.codes[filled], return_inverse=True)[1]
        return Partition(codes)

    def divided_by(self, other: "Partition") -> int:
        """Return how many of these sets have more than one value of `other`."""
        return int(np.count_nonzero(np.bincount(self.codes[self.crossed(other).first_rows]) > 1))

    def fixes(self, other: "Partition") -> bool:
        """Return whether rows that agree here always agree in `other`, gaps apart."""
        return self.divided_by(other) == 0


class Column:
    """One column of a table."""

    def __init__(self, reader: TableNumbers, position: int) -> None:
        self._reader, self.position = reader, position
        self.table, self.mark, self.name = reader.table, reader.mark, reader.table.name(position)

    def __str__(self) -> str:
        return shown(self.name) if self.name else f"column {self.position}"

    @property
    def key(self) -> int | str:
        """How a sweep file gives this column."""
        return self.table.key_of(self.position)

    @cached_property
    def words(self) -> list[str]:
        return names.words(self.name)

    @cached_property
    def texts(self) -> Texts:
        return self.table.texts(self.position)

    @cached_property
    def numbers(self) -> ColumnNumbers | None:
        """The cells as numbers, unless most of them are words."""
        return self._reader.of(self.position)

    @property
    def values(self) -> NDArray[np.floating[Any]]:
        """The numbers of a column that `is_numeric`, with NaN for gaps and odd cells."""
        assert self.numbers is not None
        return self.numbers.values

    @property
    def is_declared_category(self) -> bool:
        """Whether the file itself says that the column holds named categories."""
        return self.position in self.table.declared_categories

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers. A stray word does not change that, but codes such as 1, 2 and X9 are no numbers."""
        if self.numbers is None or self.is_declared_category:
            return False
        if not len(self.numbers.odd):
            return True
        n_words = sum(not is_number(text) for text in self.texts[self.numbers.odd])
        filled = self.values[~np.isnan(self.values)]
        if n_words <= max(1, len(filled) // 100):
            return True
        n_values = len(np.unique(filled))
        return n_values > FEW and 4 * n_words < len(filled)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.is_numeric and not np.any(self.values[:50] % 1 > 0) and not np.any(self.values % 1 > 0)

    @property
    def could_name(self) -> bool:
        """Whether its values could be names of things: they are words or whole numbers."""
        return self.is_whole or not self.is_numeric

    @property
    def is_near_an_end(self) -> bool:
        return self.position < _ENDS or self.position >= self.table.width - _ENDS

    @cached_property
    def partition(self) -> Partition:
        if self.is_numeric:
            filled = ~np.isnan(self.values)
            codes = np.full(len(filled), -1)
            codes[filled] = np.unique(self.values[filled], return_inverse=True)[1]
            return Partition(codes)
        texts, rows = self.table.distinct(self.position)
        # Among names, "none" and "-" are names too.
        filled = np.array([not is_missing(text) or text.lower() in ("none", "-") for text in texts])
        codes = np.full(len(texts), -1)
        codes[filled] = encode(objects(texts)[filled])[0]
        return Partition(codes[rows])

    @property
    def count(self) -> int:
        """The number of different values, gaps apart."""
        return self.partition.count

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any() if self.is_numeric else np.any(self.partition.codes < 0))

    @cached_property
    def sample(self) -> list[str]:
        """Up to some hundreds of its cells, spread over the table, that are not gaps."""
        filled = np.flatnonzero(self.partition.codes >= 0)
        return list(self.texts[filled[:: max(len(filled) // 100, 1)]])

    @cached_property
    def type(self) -> ColumnType:
        if self.is_numeric:
            if "date" in self.words and not np.any((self.values < 10_000) | (self.values > 80_000)):
                return ColumnType.DATE  # as a spreadsheet counts days
            return ColumnType.IDENTIFIER if self._numbers_each_row() else ColumnType.NUMBER
        if not self.sample:
            return ColumnType.CATEGORY
        if sum(map(is_date, self.sample)) > 0.8 * len(self.sample):
            return ColumnType.DATE
        if all(text.lower().endswith(_SUFFIXES) for text in self.sample):
            return ColumnType.FILE
        n_filled = self.partition.n_filled
        # Chinese and Japanese have no spaces, and about three characters to a word.
        lengths = [
            len(text.split()) if text.isascii() else max(len(text.split()), len(text) // 3) for text in self.sample
        ]
        if np.mean(lengths) >= 4 and 2 * self.count > n_filled and not names.is_id_name(self.name):
            return ColumnType.TEXT
        if self.count > 0.9 * n_filled and (n_filled >= FEW or names.is_id_name(self.name)):
            return ColumnType.IDENTIFIER
        return ColumnType.CATEGORY

    def _numbers_each_row(self) -> bool:
        is_named = names.is_id_name(self.name)
        if not (is_named or self.is_near_an_end) or not self.is_whole:
            return False
        start = self.values[:1000]
        if len(np.unique(start, equal_nan=False)) < len(start) or self.partition.has_repeats or self.count < 2:
            return False
        values = self.values[~np.isnan(self.values)]
        if is_named:
            return True
        if (names.TIMES | names.PERIODS).intersection(self.words):
            return False  # years and timestamps also count up without repeating
        return is_numbering(values, is_first=self.position == self.table.used[0], has_name=bool(self.name))


def is_numbering(values: NDArray[Any], is_first: bool, has_name: bool) -> bool:
    """Return whether whole numbers that never repeat are serial numbers, and not measurements."""
    if len(values) < FEW:
        return False
    if len(values) > 15 * np.median(np.diff(np.sort(values))):
        return True  # measurements that lay this close together would sometimes be equal
    steps = np.diff(values)
    is_sorted = steps.min() > 0 or steps.max() < 0
    is_long = len(values) >= 100 and values.min() >= 1000
    return is_first and bool(is_sorted or (is_long and not has_name))


@dataclass(frozen=True)
class Profile:
    """A table, its decimal mark, and a `Column` for each of its columns."""

    table: Table
    decimal: Decimal
    columns: list[Column]

    @staticmethod
    def of(table: Table, decimal: str | None = None, trained: str | None = None) -> "Profile":
        """Profile a table. `decimal` is the user's decimal mark, and `trained` that of the training file."""
        found = find_decimal(table, table.used, decimal, trained)
        reader = TableNumbers(table, found.mark)
        return Profile(table, found, [Column(reader, j) for j in range(table.cells.num_columns)])

    def at(self, positions: Iterable[int]) -> list[Column]:
        return [self.columns[j] for j in positions]

    def partition(self, positions: Sequence[int]) -> Partition | None:
        """Return the sets of rows that agree in all these columns, or None if there are no columns."""
        found = None
        for column in self.at(positions):
            found = column.partition if found is None else found.crossed(column.partition)
        return found
