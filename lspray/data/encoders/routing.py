"""Which reader takes data that an encoder is to see, when the sweep file or the saved model leaves that open."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lspray.data.encoders.texts import read_text_column, with_token_vectors
from lspray.data.raw import RawData, Request, plain
from lspray.data.readers import formats
from lspray.data.readers.files import File
from lspray.data.readers.listing import read_files
from lspray.data.readers.voc import is_voc, read_voc
from lspray.data.reading import FileLayout, InputColumn
from lspray.data.registry import FILE_KINDS, READERS
from lspray.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".arff")
_SUFFIXES = FILE_KINDS["images"].suffixes + FILE_KINDS["texts"].suffixes


def read_encoded(location: Any, request: Request) -> RawData | None:
    """Return the examples at a path or in a DataFrame, encoded. Return None if they are a loader's to read."""
    spec, trained = request.spec, request.reading
    frame = location if hasattr(location, "columns") else None
    file = File(location if frame is None else "DataFrame", spec.encoding)
    if spec.text is not None and spec.file is not None:
        raise InputError("give either 'text', a column of texts, or 'file', a column that names files")
    if frame is None and trained.files and trained.files.kind == "images" and is_voc(file, request):
        return read_voc(file, request)
    if spec.text is not None or spec.file is not None:
        return _by_column(file, frame, request)
    if frame is not None or _is_table(file, request):
        column = trained.input or _input_column(file if frame is None else frame, request)
        named = spec.model_copy(update={"file": column.file, "text": column.text})
        examples = _by_column(file, frame, replace(request, spec=named))
        examples.reading = replace(examples.reading, input=column)
        return examples
    if trained.files:
        return read_files(file, request)
    if spec.loader:
        return None
    examples = formats.read(location, request)
    if examples.content != "tokens":  # a folder's reader has encoded its files
        return examples
    return with_token_vectors(replace(examples, content="numbers"), examples.rows.tolist(), request)


def _by_column(file: File, frame: "DataFrame | None", request: Request) -> RawData:
    """The key `file` or `text` is set. For a trained model, `file` may also be a document or a folder of them."""
    spec = request.spec
    if spec.text is None:
        return read_files(file, request, frame)
    if frame is not None:
        return read_text_column(frame, request)
    if request.labelled or not _is_documents(file, spec.text):
        return read_text_column(file, request)
    as_files = replace(request.reading, files=FileLayout("texts"))
    return read_files(file, replace(request, spec=spec.model_copy(update={"text": None}), reading=as_files))


def _is_table(file: File, request: Request) -> bool:
    trained = request.reading
    if trained.input and trained.input.text is not None:
        return True
    if trained.files or trained.input:
        return file.suffix in _TABLES
    return READERS[formats.format_of(file, request)].is_table


def _is_documents(file: File, column: str | int) -> bool:
    """A model of a table's texts also predicts a text file, or a folder of them."""
    if file.is_folder or file.suffix not in FILE_KINDS["texts"].suffixes:
        return file.is_folder
    return isinstance(column, str) and not (
        file.head and plain(column) in map(plain, re.split("[,;|\t]", file.head[0]))
    )


def _input_column(source: "File | DataFrame", request: Request) -> InputColumn:
    """Return the one column that names images or text files, or else the one that holds prose."""
    table = formats.read_joined_table(source, replace(request, findings=[]))
    samples = {table.key_of(j): table.texts(j)[:200] for j in table.used}
    samples.pop(request.spec.label, None)  # type: ignore[arg-type]
    files = [name for name, cells in samples.items() if all(cell.lower().endswith(_SUFFIXES) for cell in cells)]
    prose = [name for name, cells in samples.items() if np.median([len(cell.split()) for cell in cells]) >= 3]
    if len(files or prose) != 1:
        raise InputError(
            f"{table.source}: which column is the encoder to read? Set 'file' to one that names images or text files, "
            "or 'text' to one that holds the text itself"
        )
    return InputColumn(file=files[0]) if files else InputColumn(text=prose[0])
