"""Tables whose columns have types: Parquet files and pandas DataFrames, both as Arrow arrays."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lspray.data import limits
from lspray.data.raw import RawData, Request, objects
from lspray.data.readers.columns import assign
from lspray.data.readers.files import File
from lspray.data.readers.numerals import Numbers
from lspray.data.readers.table import table_examples
from lspray.errors import InputError


def read_parquet(file: File, request: Request) -> RawData:
    with file.opened_as("Parquet") as stream:
        stored = parquet.ParquetFile(stream)
        limits.check_dense(stored.metadata.num_rows, stored.metadata.num_columns, file.name)
        table = stored.read(use_threads=False)
    return _examples(table.columns, table.column_names, request, file.name, typed=True)


def read_frame(frame: Any, request: Request) -> RawData:
    """Columns that are all numbered have no names, like those of a file without a header."""
    named = any(isinstance(name, str) for name in frame.columns)
    header = [str(name).strip() for name in frame.columns] if named else None
    return _examples([_array(column) for _, column in frame.items()], header, request, "the DataFrame", typed=False)


def _array(column: Any) -> Any:
    try:
        return pa.array(np.asarray(column) if column.dtype == "category" else column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # values of several types
        return pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)


def _examples(arrays: Sequence[Any], header: list[str] | None, request: Request, source: str, typed: bool) -> RawData:
    """Unless the table is `typed`, a feature's numbers may be written as text."""
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    if not arrays or not len(arrays[0]):
        raise InputError(f"{source} has no rows")
    index = "__index_level_" if typed else "Unnamed: 0"  # what pandas calls an index that it saved without a name
    unused = [j for j, name in enumerate(header or ()) if name.startswith(index)]
    columns = assign(header, len(arrays), unused, request, source)

    def where(row: int, j: int) -> str:
        return f"{source}, row {row + 1}, column {j + 1}" + (f" ('{header[j]}')" if header else "")

    rows = np.empty((len(arrays[0]), len(columns.features)), np.float32)
    for k, j in enumerate(columns.features):
        if any(is_kind(arrays[j].type) for is_kind in numeric):
            rows[:, k] = arrays[j].cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
        elif typed:
            raise InputError(
                f"{where(0, j)}: the column holds {arrays[j].type}, not numbers; leave it out with 'ignore'"
            )
        else:
            rows[:, k] = Numbers().convert(_texts(arrays[j]).tolist(), partial(where, j=j))
    for row, k in np.argwhere(~np.isfinite(rows))[:1]:
        raise InputError(f"{where(row, columns.features[k])}: the value is missing, not finite or too large")
    values_of = {j: _texts(arrays[j], typed) for role in columns.roles.values() for j in role}
    return table_examples(rows, values_of, columns, request, source, where)


def _texts(array: Any, typed: bool = False) -> Any:
    texts = ("" if value is None or value != value else str(value) for value in array.to_pylist())
    return objects(texts if typed else map(str.strip, texts))
