"""`evidence.csv`: a row for each example, class and candidate. A thousand slides give millions, so Arrow writes it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from lspray.pipeline.explanation import CandidateTable
from lspray.report.cells import guard
from lspray.support.files import replacing

_ROWS = 30_000  # that are written at a time


def write_table(path: Path, tables: Iterable[CandidateTable]) -> set[str]:
    """Write tables that have the same columns as one file, and return the texts that were guarded for spreadsheets."""
    guarded: set[str] = set()
    with replacing(path, binary=True) as file:
        for number, block in enumerate(_in_blocks(tables)):
            cells = _joined(block, guarded)
            if number == 0:
                file.write(f"{','.join(cells.column_names)}\n".encode())
            csv.write_csv(cells, file, csv.WriteOptions(include_header=False))
    return guarded


def _in_blocks(tables: Iterable[CandidateTable]) -> Iterator[list[CandidateTable]]:
    """Gather small tables, since each call of Arrow has a cost of its own."""
    block, n_rows = [], 0
    for table in tables:
        block.append(table)
        n_rows += table.n_rows
        if n_rows >= _ROWS:
            yield block
            block, n_rows = [], 0
    if block:
        yield block


def _joined(block: list[CandidateTable], guarded: set[str]) -> pa.Table:
    """Return the tables end to end. An example's name and its class are converted once, and then repeated."""
    owners = np.repeat(np.arange(len(block)), [table.n_rows for table in block])
    cells = {
        "example": _cells(np.array([table.example for table in block], object), guarded).take(owners),
        "class": _cells(np.array([table.label for table in block], object), guarded).take(owners),
    }
    for name in block[0].columns:
        cells[name] = _cells(np.concatenate([table.columns[name] for table in block]), guarded)
    return pa.table(cells)


def _cells(column: NDArray[Any], guarded: set[str]) -> pa.Array:
    """Return whole numbers without a point, and texts with their guard. The texts that needed one join `guarded`."""
    if column.dtype.kind == "f" and (column == column.round()).all() and abs(column).max() < 1e15:
        return pa.array(column.astype(np.int64))
    if column.dtype.kind in "iuf":
        return pa.array(column)
    coded = pa.array(column.astype(str) if column.dtype.kind in "Mm" else column).cast(pa.string()).dictionary_encode()
    texts = coded.dictionary.to_pylist()
    written = [guard(text) for text in texts]
    guarded.update(text for text, cell in zip(texts, written, strict=True) if cell != text)
    return pa.array(written, pa.string()).take(coded.indices)
