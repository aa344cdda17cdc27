"""Tables in Parquet: one file, or a folder of parts as Spark, Dask and pandas write them."""

import re
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from lspray.data import limits
from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.tables.frames import from_stored
from lspray.data.tables.table import Table
from lspray.errors import InputError

_BATCH_BYTES = 64 << 20


def is_parquet(file: File, _: Request) -> bool:
    return not file.is_folder or bool(_parts(file))


def read_parquet(file: File, _: Request) -> Table:
    """Return the table, once it is known to be within the limits: a few kilobytes of Parquet can hold gigabytes."""
    n_rows, n_bytes, schemas = 0, 0, []
    for part in _parts(file) if file.is_folder else [file]:
        with part.opened_as("Parquet") as stream:
            stored = parquet.ParquetFile(stream)
            n_rows += stored.metadata.num_rows
            limits.check_dense(n_rows, stored.metadata.num_columns, file.name)
            n_bytes = _with_text_bytes(n_bytes, stream, stored.metadata, file.name)
            schemas.append(stored.schema_arrow)
            if set(schemas[-1].names) != set(schemas[0].names):
                raise InputError(f"{part.name} has other columns than the files before it; name one file")
            if not file.is_folder:
                return from_stored(stored.read(use_threads=False), file.name, is_whole=True)
    return from_stored(_read_parts(file, schemas), file.name, is_whole=False)


def _parts(folder: File) -> list[File]:
    below = (child for child in folder.children() if "/_" not in child.location.removeprefix(folder.location))
    return [child for child in below if child.suffix in (".parquet", ".parq", ".pq")]


def _read_parts(folder: File, schemas: list[pa.Schema]) -> pa.Table:
    """A folder called label=cat gives its files a column. It is text, so that the label 007 stays as it is."""
    from pyarrow import dataset

    system, root = folder.on_system
    paths = [part.on_system[1] for part in _parts(folder)]
    keys = [key for key in re.findall(r"/([^/=]+)=[^/]*(?=/)", paths[0][len(root) :]) if key not in schemas[0].names]
    in_folders = pa.schema([(key, pa.string()) for key in keys])
    try:
        parts = dataset.dataset(
            paths,
            pa.unify_schemas([*schemas, in_folders], promote_options="permissive"),
            filesystem=system,
            partitioning=dataset.partitioning(in_folders, flavor="hive"),
            partition_base_dir=root,
        )
        return parts.to_table()
    except pa.ArrowException as error:
        raise InputError(f"{folder.name}: its files are not parts of one table: {error}") from None


def _with_text_bytes(total: int, stream: IO[bytes], metadata: parquet.FileMetaData, source: str) -> int:
    """Add the size of a file's text to `total`, and refuse it past the limit, without ever holding all that text."""
    n_values = 0
    for j in range(metadata.num_columns):
        chunks = [metadata.row_group(k).column(j) for k in range(metadata.num_row_groups)]
        column, count = metadata.schema.column(j), sum(chunk.num_values for chunk in chunks)
        n_values += count  # a cell may be a long list
        limits.check(n_values, limits.VALUES, "values", source)
        if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
            total += count * column.length
        elif column.physical_type == "BYTE_ARRAY" and chunks:
            packed = sum(chunk.total_uncompressed_size for chunk in chunks)
            limits.check(total + packed, limits.TEXT_BYTES, "bytes of text", source)
            # As a dictionary, a text is held once however often it repeats. Arrow cannot read delta encodings so.
            is_delta = any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings)
            stored = parquet.ParquetFile(stream, metadata=metadata, read_dictionary=None if is_delta else [column.path])
            rows = max(_BATCH_BYTES // max(packed, 1), 16) if is_delta else 65536
            for batch in stored.iter_batches(rows, columns=[column.path], use_threads=False):
                total += sum(map(_text_bytes, batch.columns))
                limits.check(total, limits.TEXT_BYTES, "bytes of text", source)
        limits.check(total, limits.TEXT_BYTES, "bytes of text", source)
    return total


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
