"""Tables as delimited text."""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.findings import DataWarning
from lspray.data.numerals import Numbers, is_number, is_word
from lspray.data.raw import RawData, Request
from lspray.data.readers.cells import read_features
from lspray.data.readers.columns import assign, expected_names, wanted
from lspray.data.readers.delimited import Sheet, rough_rows
from lspray.data.readers.files import File, most
from lspray.data.readers.tabular import table_examples
from lspray.errors import InputError, shown


def read_csv(file: File, request: Request) -> RawData:
    spec = request.spec
    sheet = Sheet(file, spec, expected_names(request), request.reading.columns)
    row_names = has_row_names(sheet)
    columns = assign(sheet.header, sheet.width, sheet.blank + [0] * row_names, request, file.at(sheet.header_line))
    if row_names and is_word(sheet.sample[0].cells[0]) and not {"id", "bag"}.intersection(columns.roles):
        columns.roles["id"] = [0]
    _refuse_text_columns(sheet, columns.numbers)
    usual = "," if sheet.delimiter == ";" else "."
    numbers = Numbers(spec.decimal, usual, np.float64, bool(spec.missing), request.reading.decimal)
    rows, values_of, lines = read_features(sheet, columns.numbers, columns.texts, numbers)
    if sheet.header is None and spec.header is None:
        for j in columns.roles.get("label", ()):
            _warn_if_header(values_of[j], sheet.at(lines[0], j))
    where = partial(_cell, file.name, sheet.header, lines)
    examples = table_examples(rows, values_of, columns, request, file.name, where, numbers.mark)
    examples.reading = replace(examples.reading, decimal=numbers.mark)
    return examples


def is_musk(file: File, request: Request) -> bool:
    spec, rows = request.spec, rough_rows(file)
    own_layout = isinstance(spec.label, str) or spec.label in (0, 1) or 0 in spec.ignore
    alike = most(len(cells) > 3 and is_word(cells[0]) and is_word(cells[1]) and is_number(cells[2]) for cells in rows)
    return not own_layout and alike and (file.suffix == ".data" or "MUSK-" in rows[0][0])


def read_musk(file: File, request: Request) -> RawData:
    """UCI's layout: molecule, conformation, features, class."""
    spec = request.spec
    usual = {"label": -1, "bag": 0}
    changes: dict[str, Any] = {key: column for key, column in usual.items() if getattr(spec, key) is None}
    if not any(1 in columns for columns in wanted(spec).values()):
        changes["ignore"] = (*spec.ignore, 1)
    return read_csv(file, replace(request, spec=spec.model_copy(update=changes)))


def has_row_names(sheet: Sheet) -> bool:
    """The unnamed first column that pandas and R write. In a sorted table its numbers would give the label away."""
    cells = {record.cells[0].strip() for record in sheet.sample}
    unnamed = sheet.header is not None and sheet.header[0] in ("", "Unnamed: 0")
    return unnamed and len(cells) == len(sheet.sample) and (all(map(str.isdecimal, cells)) or all(map(is_word, cells)))


def _cell(source: str, header: list[str] | None, lines: Index, row: int, j: int) -> str:
    """As `Sheet.at`, but without keeping the file's text in memory."""
    return f"{source}, line {lines[row]}, column {j + 1}" + (f" ({shown(header[j])})" if header else "")


def _refuse_text_columns(sheet: Sheet, features: list[int]) -> None:
    for j in features:
        if all(is_word(record.cells[j]) for record in sheet.sample):
            line, cells = sheet.sample[0]
            name = shown(sheet.header[j]) if sheet.header and sheet.header[j] else j
            raise InputError(
                f"{sheet.at(line, j)}: the column holds text, such as {cells[j][:40]!r}, and features must be numbers; "
                f"make it the id, the bag or the group, or set categorical: [{name}] or ignore: [{name}]"
            )


def _warn_if_header(labels: NDArray[Any], place: str) -> None:
    """A header of numbers, such as wavelengths, shows only by a label that no other row has."""
    if is_word(labels[0]) and [label for label, count in Counter(labels).items() if count == 1] == [labels[0]]:
        message = f"{place}: only this row has the label {shown(labels[0])}; if it is a header, set 'header: true'"
        warnings.warn(message, DataWarning, stacklevel=2)
