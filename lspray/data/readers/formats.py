"""Tell a file's format from its content and name, and hand it to that reader."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from lspray.data.raw import RawData, Request
from lspray.data.readers.files import WORKBOOK, File
from lspray.data.registry import FOLDER, RAW_SLIDE, READERS, SCAN_SUFFIXES, TEXT
from lspray.errors import InputError, listed

_REFUSED = {
    rb"\x80[\x02-\x05]": "is a pickle, which lspray never loads; save the arrays with numpy.savez",
    rb"\x93NUMPY": "is a single array; save X and y together with numpy.savez",
    rb"\x89HDF": "is an HDF5 file; save the arrays with numpy.savez, or write a loader",
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"version https://": "is a Git LFS pointer; fetch the data with git lfs pull",
}
_COLUMNS = ("csv", "musk", "ocr", "conll", "ucr")


def read(location: str, request: Request) -> RawData:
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
    examples = _function("read", name)(file, request)
    examples.reading = replace(examples.reading, format=name)
    if not stored and file.encoding != "utf-8":
        examples.encoding = file.encoding
        examples.reading = replace(examples.reading, encoding=file.encoding)
    return examples


def format_of(file: File, request: Request) -> str:
    return _stored_format(file, request) or request.spec.format or _text_format(file, request)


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
        held = f"name one of its files: {listed(inside, 5)}" if inside else "it is empty"
        raise InputError(f"{file.name} is a folder, and not one of a kind that lspray reads as a whole; {held}")
    if file.suffix in SCAN_SUFFIXES:
        raise InputError(f"{file.name} is {RAW_SLIDE}")
    for pattern in filter(file.starts_with, _REFUSED):
        raise InputError(f"{file.name} {_REFUSED[pattern]}")
    return None


def _text_format(file: File, request: Request) -> str:
    for name, reader in READERS.items():
        if file.suffix in reader.suffixes.split():
            return name
    if file.suffix == ".tagstream":
        raise InputError(f"{file.name} holds only a recording's action points; name its folder")
    if file.sample and file.sample[0].lower().startswith("@relation"):
        raise InputError(f"{file.name} is in the ARFF format; use the .ts or CSV copy of this data")
    tests = ((name, _function("is", name)) for name, reader in READERS.items() if file.sample and TEXT in reader.forms)
    found = next((name for name, recognises in tests if recognises and recognises(file, request)), "csv")
    # The formats of text in columns are told apart by how their cells look, which a short file may not show.
    trained = request.reading.format
    return trained if trained in _COLUMNS and found in _COLUMNS else found
