"""Tables whose columns have types: Parquet files and pandas DataFrames, both as Arrow arrays."""

import json
import warnings
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lspray.data import limits
from lspray.data.findings import DataWarning
from lspray.data.numerals import LARGEST, Numbers, is_word
from lspray.data.raw import RawData, Request, objects, plain
from lspray.data.readers.columns import USUAL_NAMES, assign, expected_names
from lspray.data.readers.files import File
from lspray.data.readers.tabular import joined, table_examples
from lspray.errors import InputError, listed, shown

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
_UNNAMED = "__index_level_"  # what pandas calls an index that it saved without a name
_LEVELS = b"lspray.index"


class Table(NamedTuple):
    """`levels` are those of pandas' index, by name. Unless the table is `typed`, text is stripped of spaces."""

    arrays: list[Any]
    header: list[str] | None
    levels: dict[str, Any]
    typed: bool


def is_parquet(file: File, _: Request) -> bool:
    return not file.is_folder or bool(_parts(file))


def read_parquet(file: File, request: Request) -> RawData:
    return _examples(parquet_table(file), request, file.name)


def read_frame(frame: Any, request: Request) -> RawData:
    return _examples(frame_table(frame), request, "the DataFrame")


def parquet_table(file: File) -> Table:
    """One file, or a folder of parts as Spark, Dask and pandas write them."""
    tables, n_rows = [], 0
    for part in _parts(file) if file.is_folder else [file]:
        with part.opened_as("Parquet") as stream:
            stored = parquet.ParquetFile(stream)
            n_rows += stored.metadata.num_rows
            limits.check_dense(n_rows, stored.metadata.num_columns, file.name)
            table = stored.read(use_threads=False)
        for folder in part.location.removeprefix(file.location).split("/")[:-1]:
            key, is_partition, value = map(unquote, folder.partition("="))
            if is_partition and key not in table.column_names:
                value = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
                table = table.append_column(key, pa.repeat(value, len(table)))
        tables.append(table)
        if set(table.column_names) != set(tables[0].column_names):
            raise InputError(f"{part.name} has other columns than the files before it; name one file")
    try:
        table = tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{file.name}: its files are not parts of one table: {error}") from None
    own = json.loads((table.schema.metadata or {}).get(_LEVELS, "[]"))
    levels = (table.schema.pandas_metadata or {}).get("index_columns", own)
    index = {name: table[name] for name in table.column_names if name in levels or name.startswith(_UNNAMED)}
    for level in levels:  # a plain count is described, not stored
        if isinstance(level, dict) and level.get("name") and not file.is_folder:
            index[str(level["name"])] = pa.array(level["start"] + level["step"] * np.arange(n_rows))
    kept = [j for j, name in enumerate(table.column_names) if name not in levels and not name.startswith(_UNNAMED)]
    header = table.column_names
    return Table([table.column(j) for j in kept], [header[j] for j in kept], index, typed=not file.is_folder)


def frame_table(frame: Any) -> Table:
    """Columns that are all numbered have no names, like those of a file without a header."""
    named = any(isinstance(name, str) for name in frame.columns)
    header = [str(name).strip() for name in frame.columns] if named else None
    index = {
        f"{_UNNAMED}{level}__" if name is None else str(name): _array(frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
    }
    return Table([_array(column) for _, column in frame.items()], header, index, typed=False)


def parquet_content(table: Table) -> bytes:
    """A file that `parquet_table` reads as this table."""
    stored = pa.table([*table.arrays, *table.levels.values()], [*(table.header or ()), *table.levels])
    content = pa.BufferOutputStream()
    parquet.write_table(stored.replace_schema_metadata({_LEVELS: json.dumps(list(table.levels))}), content)
    return content.getvalue().to_pybytes()


def texts(array: Any, typed: bool = False) -> Any:
    """As a text file would have them; a missing value is empty."""
    whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    codes: Any = slice(None)
    if is_numeric(whole) or pa.types.is_string(whole.type) or pa.types.is_large_string(whole.type):
        coded = whole.dictionary_encode(null_encoding="encode")
        whole, codes = coded.dictionary, coded.indices.to_numpy()
    written = ("" if value is None or value != value else str(value) for value in whole.to_pylist())
    return objects(written if typed else map(str.strip, written))[codes]


def _parts(folder: File) -> list[File]:
    below = (child for child in folder.children() if "/_" not in child.location.removeprefix(folder.location))
    return [child for child in below if child.suffix in (".parquet", ".parq", ".pq")]


def _array(column: Any) -> Any:
    try:
        return pa.array(np.asarray(column) if column.dtype == "category" else column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # values of several types
        return pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)


def is_numeric(array: Any) -> bool:
    return any(is_kind(array.type) for is_kind in _NUMERIC)


def _examples(table: Table, request: Request, source: str) -> RawData:
    arrays, header, index, typed = table
    if not arrays or not len(arrays[0]):
        raise InputError(f"{source} has no rows")
    unused = [j for j, name in enumerate(header or ()) if name == "Unnamed: 0" and not typed]
    if header:  # a level of the index is a column if a role or the model asks for it
        wanted = set(map(plain, expected_names(request))).union(*USUAL_NAMES.values()).difference(map(plain, header))
        asked = [name for name in index if plain(name) in wanted]
        unused += range(len(header), len(header) + len(asked))
        arrays, header = arrays + [index[name] for name in asked], header + asked
    columns = assign(header, len(arrays), unused, request, source)

    def where(row: int, j: int) -> str:
        return f"{source}, row {row + 1}, column {j + 1}" + (f" ({shown(header[j])})" if header else "")

    narrow = all(arrays[j].type == pa.float32() for j in columns.numbers)
    rows = np.empty((len(columns.numbers), len(arrays[0])), np.float32 if narrow else np.float64)
    gaps = bool(request.spec.missing)
    for k, j in enumerate(columns.numbers):
        if is_numeric(arrays[j]) or pa.types.is_null(arrays[j].type):
            kind = pa.float32() if narrow or pa.types.is_decimal(arrays[j].type) else pa.float64()
            rows[k] = arrays[j].cast(kind, safe=False).to_numpy(zero_copy_only=False)
        elif is_word(first := next(filter(None, cells := texts(arrays[j])), "")):
            raise InputError(
                f"{where(0, j)}: the column holds {shown(first)}, not numbers; set 'categorical' or 'ignore'"
            )
        else:
            rows[k] = Numbers(dtype=np.float64, gaps=gaps).convert(cells.tolist(), partial(where, j=j))
        for row in np.flatnonzero(np.isnan(rows[k]))[:1] if not gaps else ():
            raise InputError(f"{where(row, j)}: the value is missing; fill it in, or set 'missing: fill'")
        for row in np.flatnonzero(np.abs(rows[k]) > LARGEST)[:1]:
            raise InputError(f"{where(row, j)}: the value is not finite, or too large")
    values_of = {j: texts(arrays[j], typed) for j in columns.texts}
    examples = table_examples(rows.T, values_of, columns, request, source, where)
    if "bag" not in columns.roles:
        used = {header[j] for role in columns.roles.values() for j in role} if header else set()
        _name_by_index(examples, index, used, "group" not in columns.roles and request.labelled)
    return examples


def _name_by_index(examples: RawData, index: dict[str, Any], used: set[str], ungrouped: bool) -> None:
    """The index gives the examples' ids, unless it is only pandas' numbering of the rows."""
    levels = {
        name: texts(array) for name, array in index.items() if not (name.startswith(_UNNAMED) and is_numeric(array))
    }
    if levels and examples.names is None and len(set(names := joined(list(levels.values())))) == len(examples):
        examples.names = names
    repeated = [name for name, values in levels.items() if name not in used and len(set(values)) < len(values)]
    if repeated and ungrouped:
        message = (
            f"{examples.source}: the index ({listed(repeated)}) is not read as a feature, and its values repeat; "
            "if it says which rows belong together, name it as 'bag' or 'group'"
        )
        warnings.warn(message, DataWarning, stacklevel=2)
