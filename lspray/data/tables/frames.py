"""A pandas DataFrame as a `Table`, and a `Table` as the Arrow table that a Parquet file holds, index and all."""

import json
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lspray.data.tables.table import Origin, Table

if TYPE_CHECKING:
    import pandas as pd

_UNNAMED = "__index_level_"  # what pandas calls a level of an index that has no name
_LEVELS = b"lspray.index"


def from_frame(frame: "pd.DataFrame") -> Table:
    """Return the frame's columns, then the levels of its index. Columns that are all numbered have no header."""
    has_header = any(isinstance(name, str) for name in frame.columns)
    columns = [(str(name).strip(), _array(column)) for name, column in frame.items()]
    levels = [
        (f"{_UNNAMED}{level}__" if name is None else str(name), _array(frame.index.get_level_values(level)))
        for level, name in enumerate(frame.index.names)
    ]
    return _with_index(columns, levels, "the DataFrame", has_header, is_verbatim=False)


def from_stored(stored: pa.Table, source: str, is_whole: bool) -> Table:
    """Return the table in a Parquet file. Unless the file `is_whole`, an index that only counts rows means nothing."""
    own_levels = json.loads((stored.schema.metadata or {}).get(_LEVELS, "[]"))
    described = (stored.schema.pandas_metadata or {}).get("index_columns", own_levels)
    columns, levels = [], []
    for name, array in zip(stored.column_names, stored.columns, strict=True):
        if name in described or name.startswith(_UNNAMED):
            levels.append((name, array))
        else:
            columns.append((name, array))
    for level in described:
        if isinstance(level, dict) and level.get("name") and is_whole:  # a plain count is described, not stored
            levels.append((str(level["name"]), pa.array(level["start"] + level["step"] * np.arange(len(stored)))))
    return _with_index(columns, levels, source, has_header=True, is_verbatim=is_whole)


def to_stored(table: Table) -> pa.Table:
    """Return what `from_stored` reads as this table."""
    levels = table.cells.column_names[table.width :]
    return table.cells.replace_schema_metadata({_LEVELS: json.dumps(levels)})


def _with_index(
    columns: list[tuple[str, pa.Array]],
    levels: list[tuple[str, pa.Array]],
    source: str,
    has_header: bool,
    is_verbatim: bool,
) -> Table:
    """An unnamed level of numbers is only pandas' numbering of the rows, and is dropped."""
    levels = [(name, array) for name, array in levels if not (name.startswith(_UNNAMED) and _holds_numbers(array))]
    names = [name for name, _ in columns + levels]
    numbering = [j for j, (name, _) in enumerate(columns) if name == "Unnamed: 0" and not is_verbatim]
    return Table(
        pa.table([array for _, array in columns + levels], names),
        Origin(source, names if has_header else None),
        own_width=len(columns),
        row_names=(*numbering, *range(len(columns), len(names))),
        is_verbatim=is_verbatim,
    )


def _holds_numbers(array: pa.Array) -> bool:
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def _array(column: "pd.Series | pd.Index") -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # values of several types
        return pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)
