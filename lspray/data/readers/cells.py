"""The cells of delimited text as arrays: by pyarrow if the table is tall and plain, and otherwise row by row."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.numerals import LARGEST, Numbers, is_word
from lspray.data.raw import objects
from lspray.data.readers.delimited import Record, Sheet

_BATCH = 200_000  # cells held as text at once
# pyarrow takes 0.1 s to import, and has a cost for each column that only many rows repay.
_TALL_BYTES, _TALL_LINES = 1 << 20, 500
Texts = dict[int, NDArray[Any]]  # the cells of some columns, by position
Cells = tuple[NDArray[Any], Texts, Index]


def read_features(sheet: Sheet, features: list[int], texts: Iterable[int], numbers: Numbers) -> Cells:
    """The `features` columns as numbers, the `texts` columns as they are, and the line of each row."""
    texts = list(texts)
    tall = sheet.file.size >= _TALL_BYTES and sheet.file.n_lines >= _TALL_LINES
    return (tall and _by_column(sheet, features, texts, numbers)) or _by_row(sheet, features, texts, numbers)


def _by_row(sheet: Sheet, features: list[int], texts: list[int], numbers: Numbers) -> Cells:
    most = min(sheet.file.n_lines, limits.VALUES // max(len(features), 1))
    rows, lines, count = np.empty((most, len(features)), numbers.dtype), np.empty(most, np.int64), 0
    values_of: dict[int, list[str]] = {j: [] for j in texts}
    distinct: dict[str, str] = {}  # one object for each text, however often it occurs
    records = sheet.records()
    while batch := list(islice(records, max(_BATCH // sheet.width, 1))):
        span, count = slice(count, count + len(batch)), count + len(batch)
        limits.check_dense(count, len(features), sheet.file.name)
        rows[span], lines[span] = _features(sheet, batch, features, numbers), [record.line for record in batch]
        for j, values in values_of.items():
            values += [distinct.setdefault(text := record.cells[j].strip(), text) for record in batch]
    return rows[:count], {j: objects(values) for j, values in values_of.items()}, lines[:count]


def _features(sheet: Sheet, batch: list[Record], features: list[int], numbers: Numbers) -> NDArray[Any]:
    def where(i: int) -> str:
        return sheet.at(batch[i // len(features)].line, features[i % len(features)])

    cells = [cells[j] for _, cells in batch for j in features]
    maybe_header = sheet.header is None and batch[0] is sheet.sample[0] and any(map(is_word, cells[: len(features)]))
    advice = "; if this line is a header, set 'header: true'" if maybe_header else ""
    return numbers.convert(cells, where, advice).reshape(len(batch), len(features))


def _by_column(sheet: Sheet, features: list[int], texts: list[int], numbers: Numbers) -> Cells | None:
    """None unless every line is a row and every number is plain. pyarrow cannot say on which line a fault is."""
    import pyarrow as pa
    from pyarrow import csv

    start, first = sheet.sample[0]
    n_rows = sheet.file.n_lines - start + 1
    blank = [*sheet.blank, *range(sheet.width, len(first))]
    mark = numbers.mark or numbers.plain_mark([cells[j] for _, cells in sheet.sample for j in features])
    if n_rows * len(features) > limits.VALUES:
        return None
    types = {j: pa.bool_() if first[j].lower() in ("true", "false") else pa.float64() for j in features}
    types |= dict.fromkeys([*texts, *blank], pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(sheet.file.content),
            csv.ReadOptions(
                use_threads=False,
                block_size=max(1 << 20, 2000 * sheet.file.size // sheet.file.n_lines),
                skip_rows=start - 1,
                column_names=list(map(str, range(len(first)))),
                encoding=sheet.file.encoding,
            ),
            csv.ParseOptions(delimiter=sheet.delimiter),
            csv.ConvertOptions(
                column_types={str(j): kind for j, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=["", "NA", "N/A", "#N/A", "NULL", "null", "None", "?", "-"] if numbers.gaps else [],
                decimal_point=mark,
            ),
        )
    except (ValueError, OverflowError, pa.ArrowException):
        return None
    if table.num_rows != n_rows:
        return None
    rows = np.empty((len(features), n_rows), numbers.dtype)
    for k, j in enumerate(features):
        with np.errstate(over="ignore"):
            rows[k] = table[str(j)].cast(pa.float64()).to_numpy()
        if np.any(np.abs(rows[k]) > LARGEST) or (not numbers.gaps and np.isnan(rows[k]).any()):
            return None
    values_of = {}
    for j in (*texts, *blank):
        coded = table[str(j)].combine_chunks().dictionary_encode()
        distinct = [text.strip() for text in coded.dictionary.to_pylist()]
        if any(distinct) if j in blank else any(text.startswith('"') for text in distinct):
            return None
        values_of[j] = objects(distinct)[coded.indices.to_numpy()]
    if numbers.gaps or not features:
        unfilled = np.flatnonzero(np.isnan(rows).all(axis=0))
        if any(not any(values_of[j][row] for j in texts) for row in unfilled):  # perhaps a row of separators alone
            return None
    if numbers.mark is None and np.any(rows[:, :1000] % 1 > 0):
        numbers.mark = mark
    return rows.T, {j: values_of[j] for j in texts}, start + np.arange(n_rows)
