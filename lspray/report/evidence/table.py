"""`evidence.csv`: a row for each example, class and candidate. A thousand slides give millions, so Arrow writes it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from lspray.pipeline.explanation import Columns
from lspray.report.cells import guard
from lspray.support.files import replacing

_ROWS = 200_000  # that are written at a time


def write_table(path: Path, tables: Iterable[Columns]) -> set[str]:
    """Write tables that have the same columns as one file, and return the texts that were guarded for spreadsheets."""
    guarded: set[str] = set()
    with replacing(path, binary=True) as file:
        for number, block in enumerate(_in_blocks(tables)):
            if number == 0:
                file.write(f"{','.join(block)}\n".encode())
            cells = pa.table({name: _cells(column, guarded) for name, column in block.items()})
            csv.write_csv(cells, file, csv.WriteOptions(include_header=False))
    return guarded


def _in_blocks(tables: Iterable[Columns]) -> Iterator[Columns]:
    def joined(some: list[Columns]) -> Columns:
        return {name: np.concatenate([table[name] for table in some]) for name in some[0]}

    waiting: list[Columns] = []
    rows = 0
    for table in tables:
        waiting.append(table)
        rows += len(table["candidate"])
        if rows >= _ROWS:
            yield joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield joined(waiting)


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
