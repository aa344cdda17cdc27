"""Tell a file's format from its content and name, and hand it to that reader."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lspray.data.raw import RawData, Request
from lspray.data.readers.files import File, guessed_code_page
from lspray.data.registry import FOLDER, RAW_SLIDE, READERS, SCAN_SUFFIXES, TEXT
from lspray.data.spec import DataSpec
from lspray.data.tables.examples import listed_examples, table_examples
from lspray.data.tables.frames import from_frame
from lspray.data.tables.joins import join_tables, joins_for, joins_to_keep
from lspray.data.tables.roles import Role, expected_names
from lspray.data.tables.table import Table, Texts
from lspray.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

_REFUSED = {
    rb"\x80[\x02-\x05]": "is a pickle, which lspray never loads; save the arrays with numpy.savez",
    rb"\x93NUMPY": "is a single array; save X and y together with numpy.savez",
    rb"\x89HDF": "is an HDF5 file; save the arrays with numpy.savez, or write a loader",
    rb"\xd0\xcf\x11\xe0": "is a workbook in Excel's old format; save the sheet as CSV, or the workbook as .xlsx",
    rb"version https://": "is a Git LFS pointer; fetch the data with git lfs pull",
}
_COLUMNS = ("csv", "musk", "ocr", "conll", "ucr")


def read(location: str, request: Request) -> RawData:
    """Return the examples in a file or folder of any format."""
    spec = request.spec
    file = File(location, spec.encoding, request.reading.encoding)
    stored, given = _stored_format(file, request), spec.format
    if given and not request.labelled and (stored or TEXT not in READERS[given].forms):
        given = None  # it was the training data's, and this file cannot have it
    name = given or stored or _text_format(file, request)
    if stored and name != stored:
        raise InputError(f"{file.name} is in the {stored} format, not {name}; remove 'format'")
    if request.labelled:
        spec.check_keys(name, f"{file.name}: ")
    found = _function("read", name)(file, request)
    examples = table_examples(_with_joined(found, request), request) if READERS[name].is_table else found
    examples.reading = replace(examples.reading, format=name, joins=joins_to_keep(spec))
    if file.has_guessed_code_page:
        request.findings.append(guessed_code_page(file.name, file.encoding))
    if not stored and file.encoding != "utf-8":
        examples.encoding = file.encoding
        examples.reading = replace(examples.reading, encoding=file.encoding)
    return examples


def read_frame(frame: "pd.DataFrame", request: Request) -> RawData:
    """Return the examples in a DataFrame."""
    return table_examples(read_joined_table(frame, request), request)


def read_listed_table(source: "File | pd.DataFrame", request: Request, role: Role) -> tuple[RawData, Texts]:
    """Return the examples of a table that names a file or holds a text for each, as `listed_examples` does."""
    examples, cells = listed_examples(read_joined_table(source, request), request, role)
    examples.reading = replace(examples.reading, joins=joins_to_keep(request.spec))
    return examples, cells


def read_table(source: "File | pd.DataFrame", request: Request) -> Table:
    """Return what must be a table. Text that is in no other format of tables is taken to be delimited."""
    if not isinstance(source, File):
        return from_frame(source)
    name = _stored_format(source, request) or _text_format(source, request, only_tables=True)
    if not READERS[name].is_table:
        raise InputError(f"{source.name} is in the {name} format, but a table is needed here")
    table: Table = _function("read", name)(source, request)
    if source.has_guessed_code_page:
        request.findings.append(guessed_code_page(source.name, source.encoding))
    return table


def read_joined_table(source: "File | pd.DataFrame", request: Request) -> Table:
    """Return a table with the columns that the data key `join` adds to it."""
    return _with_joined(read_table(source, request), request)


def format_of(file: File, request: Request) -> str:
    """Return the name of the file's format. With the key `file` or `text`, a text file is a table."""
    spec = request.spec
    only_tables = spec.file is not None or spec.text is not None
    return _stored_format(file, request) or spec.format or _text_format(file, request, only_tables)


def _with_joined(table: Table, request: Request) -> Table:
    for join in joins_for(table, request):
        names = (*expected_names(request), *join.by, *(table.header or ()))
        own_request = Request(DataSpec(path=join.path), findings=request.findings, column_names=names)
        other = read_table(File(join.path), own_request)
        table = join_tables(table, other, join.by, request.findings, may_not_match=request.is_later_file)
    return table


def _function(verb: str, name: str) -> Any:
    return getattr(import_module(f"lspray.data.readers.{READERS[name].module}"), f"{verb}_{name}", None)


def _stored_format(file: File, request: Request) -> str | None:
    """The format of a folder or a binary file; None for text."""
    for name, reader in READERS.items():
        fits = FOLDER in reader.forms if file.is_folder else any(map(file.starts_with, reader.forms))
        if fits and ((recognises := _function("is", name)) is None or recognises(file, request)):
            return name
    if file.is_folder:
        inside = [child.name.removeprefix(f"{file.name}/") for child in file.children()]
        if slides := [name for name in inside if name.lower().endswith(SCAN_SUFFIXES)]:
            raise InputError(f"{file.name}/{slides[0]} is {RAW_SLIDE}")
        held = f"name one of its files: {listed(inside, 5)}" if inside else "it is empty"
        raise InputError(f"{file.name} is a folder, and not one of a kind that lspray reads as a whole; {held}")
    if file.suffix in SCAN_SUFFIXES:
        raise InputError(f"{file.name} is {RAW_SLIDE}")
    for pattern in filter(file.starts_with, _REFUSED):
        raise InputError(f"{file.name} {_REFUSED[pattern]}")
    return None


def _text_format(file: File, request: Request, only_tables: bool = False) -> str:
    readers = {name: reader for name, reader in READERS.items() if reader.is_table or not only_tables}
    for name, reader in readers.items():
        if file.suffix in reader.suffixes.split():
            return name
    if file.suffix == ".tagstream":
        raise InputError(f"{file.name} holds only a recording's action points; name its folder")
    tests = ((name, _function("is", name)) for name, reader in readers.items() if file.sample and TEXT in reader.forms)
    found = next((name for name, recognises in tests if recognises and recognises(file, request)), "csv")
    # The formats of text in columns are told apart by how their cells look, which a short file may not show.
    trained = request.reading.format
    return trained if trained in readers and trained in _COLUMNS and found in _COLUMNS else found
