"""A table's columns as they are before any has a role."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.findings import DataWarning
from lspray.data.numerals import Numbers, is_missing, is_number, is_word
from lspray.data.raw import Request, encode, plain
from lspray.data.readers.cells import read_features
from lspray.data.readers.columns import expected_names
from lspray.data.readers.delimited import Sheet
from lspray.data.readers.files import File
from lspray.data.readers.table import has_row_names
from lspray.data.spec import Column, DataSpec
from lspray.data.suspects import words
from lspray.errors import InputError, shown

_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)(?![\d.]*\.\d+\.)([ T:].*)?")


@dataclass(eq=False)
class Field:
    """One column. `values` are floats with NaN in the gaps, or else texts. `key` names it in a sweep file."""

    key: Column
    name: str
    values: NDArray[Any]

    def __str__(self) -> str:
        return shown(self.name) if self.name else f"column {self.key}"

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object

    @cached_property
    def words(self) -> list[str]:
        return words(self.name)

    @cached_property
    def codes(self) -> Index:
        return np.unique(self.values, return_inverse=True)[1] if self.is_numeric else encode(self.values)[0]

    @cached_property
    def first(self) -> Index:
        """The first row of each value."""
        return np.unique(self.codes, return_index=True)[1]

    @property
    def count(self) -> int:
        return len(self.first)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any()) if self.is_numeric else "" in set(self.values)

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and not np.any(self.values % 1 > 0)

    @cached_property
    def sample(self) -> list[str]:
        """Some of its texts that are not gaps."""
        spread = () if self.is_numeric else self.values[:: max(len(self.values) // 200, 1)]
        return [text for text in spread if not is_missing(text)]

    @property
    def is_date(self) -> bool:
        return bool(self.sample) and all(map(_DATE.fullmatch, self.sample))

    @property
    def is_prose(self) -> bool:
        lengths = [max(len(text.split()), len(text) // 3 * (not text.isascii())) for text in self.sample]
        return bool(lengths) and bool(np.mean(lengths) >= 4) and 2 * self.count > len(self.values)

    @property
    def is_in_runs(self) -> bool:
        """Whether the rows of each value are next to each other."""
        return np.count_nonzero(np.diff(self.codes)) == self.count - 1

    def fixes(self, other: "Field") -> bool:
        """Whether rows that agree in this column always agree in the other."""
        return np.array_equal(other.codes, other.codes[self.first][self.codes])


class Profile(NamedTuple):
    """`fields` are by position, without the columns that the reader passes over. `keys` are needed to read it so."""

    source: str
    header: list[str] | None
    width: int
    fields: dict[int, Field]
    keys: dict[str, Any]

    def holds_series(self) -> bool:
        """A label and then values that are padded at the end, or that change little from one to the next."""
        fields = list(self.fields.values())
        if self.header or len(fields) < 5 or not all(field.is_numeric for field in fields) or not fields[0].is_whole:
            return False
        values = np.column_stack([field.values[:500] for field in fields[1:]])
        if fields[1].is_whole or 2 * fields[0].count > len(fields[0].values):
            return False
        if (gaps := np.isnan(values)).any():
            return bool(np.all(gaps[:, 1:] >= gaps[:, :-1]) and gaps[:, -2].any())
        values -= values.mean(axis=0)
        return len(fields) > 24 and bool(np.mean(np.diff(values) ** 2) < 0.3 * values.var())


def read_profile(file: File, spec: DataSpec, name: str) -> Profile:
    """`name` is the format: csv or parquet."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # loading gives them
        header, width, columns, keys = _typed_columns(file) if name == "parquet" else _text_columns(file, spec)
    names = header or [""] * width
    counts = Counter(map(plain, names))
    fields = {
        j: Field(names[j] if names[j] and counts[plain(names[j])] == 1 else j, names[j], columns[j])
        for j in sorted(columns)
    }
    return Profile(file.name, header, width, fields, keys)


def _text_columns(file: File, spec: DataSpec) -> tuple[list[str] | None, int, dict[int, Any], dict[str, Any]]:
    sheet, keys = Sheet(file, spec, expected_names(Request(spec))), {}
    if spec.header is None and sheet.header is None and _first_row_is_apart(sheet):
        keys = {"header": True}
        sheet = Sheet(file, spec := spec.model_copy(update=keys))
    used = [j for j in range(has_row_names(sheet), sheet.width) if j not in sheet.blank]
    numeric = [j for j in used if not any(is_word(record.cells[j]) for record in sheet.sample[:10])]
    numbers = Numbers(spec.decimal, "," if sheet.delimiter == ";" else ".", np.float64, gaps=True)
    try:
        rows, texts, _ = read_features(sheet, numeric, set(used).difference(numeric), numbers)
    except InputError:  # words further down; any other fault is raised again
        numeric, sheet = [], Sheet(file, spec, expected_names(Request(spec)))
        rows, texts, _ = read_features(sheet, [], used, numbers)
    columns = {j: _numbers_if_all_are(values, numbers) for j, values in texts.items()}
    return sheet.header, sheet.width, columns | dict(zip(numeric, rows.T, strict=True)), keys


def _first_row_is_apart(sheet: Sheet) -> bool:
    """Above columns of words, a header shows by words that no row repeats."""
    first, *below = (record.cells[: sheet.width] for record in sheet.sample)
    repeating = [j for j in range(sheet.width) if 3 * len({cells[j] for cells in below}) <= len(below)]
    unseen = all(first[j] not in {cells[j] for cells in below} for j in repeating)
    return bool(repeating) and unseen and all(map(is_word, first)) and len(set(first)) == len(first)


def _typed_columns(file: File) -> tuple[list[str] | None, int, dict[int, Any], dict[str, Any]]:
    from lspray.data.readers import parquet

    table, columns = parquet.parquet_table(file), {}
    if not table.arrays or not len(table.arrays[0]):
        raise InputError(f"{file.name} has no rows")
    for j, array in enumerate(table.arrays):
        if parquet.is_numeric(array):
            columns[j] = array.cast("float64", safe=False).to_numpy(zero_copy_only=False)
        else:
            columns[j] = _numbers_if_all_are(parquet.texts(array), Numbers(dtype=np.float64, gaps=True))
    return table.header, len(table.arrays), columns, {}


def _numbers_if_all_are(texts: NDArray[Any], numbers: Numbers) -> NDArray[Any]:
    if not all(is_number(text) or is_missing(text) for text in texts[:100]):
        return texts
    try:
        return numbers.convert(texts.tolist(), str)
    except InputError as error:
        if "set decimal" in str(error):
            return np.zeros(len(texts))  # they are numbers; loading says which cell is in doubt
        return texts
