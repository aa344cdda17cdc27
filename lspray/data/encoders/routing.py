"""Which reader takes data that an encoder is to see, when the sweep file or the saved model leaves that open."""

import re
from dataclasses import replace
from typing import Any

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

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".arff")
_SUFFIXES = FILE_KINDS["images"].suffixes + FILE_KINDS["texts"].suffixes


def read_encoded(location: Any, request: Request) -> RawData | None:
    """`location` may be a DataFrame. None leaves it to the usual readers."""
    spec, trained = request.spec, request.reading
    frame = location if hasattr(location, "columns") else None
    file = File(location if frame is None else "DataFrame", spec.encoding)
    if spec.text is not None and spec.file is not None:
        raise InputError("give either 'text', a column of texts, or 'file', a column that names files")
    if frame is None and trained.files and trained.files.kind == "images" and is_voc(file, request):
        return read_voc(file, request)
    found = None
    if spec.text is None and spec.file is None and (frame is not None or _is_table(file, request)):
        found = trained.input or _input_column(file if frame is None else frame, request)
        spec = spec.model_copy(update={"file": found.file, "text": found.text})
        request = replace(request, spec=spec)
    if spec.text is not None and (frame is not None or request.labelled or not _is_documents(file, spec.text)):
        examples = read_text_column(file if frame is None else frame, request)
    elif spec.text is not None:
        as_files = replace(trained, files=FileLayout("texts"))
        examples = read_files(file, replace(request, spec=spec.model_copy(update={"text": None}), reading=as_files))
    elif spec.file is not None or trained.files:
        examples = read_files(file, request, frame)
    elif frame is None and not spec.loader:
        examples = formats.read(location, request)
        if examples.content == "tokens":
            examples.content = "numbers"
            examples = with_token_vectors(examples, examples.rows.tolist(), request)
    else:
        return None
    examples.reading = replace(examples.reading, input=found)
    return examples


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


def _input_column(source: Any, request: Request) -> InputColumn:
    """The one column that names images or text files, or else the one that holds prose."""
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
