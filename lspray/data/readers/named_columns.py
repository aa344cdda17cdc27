"""A table that holds no features: only the columns that the sweep file names are read, all as text."""

import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data.findings import DataWarning
from lspray.data.raw import RawData, Request, objects, plain
from lspray.data.readers.columns import add_usual, expected_names, find_column, wanted
from lspray.data.readers.delimited import Sheet
from lspray.data.readers.files import File
from lspray.data.readers.tabular import Where, _check_filled, examples_of_rows
from lspray.errors import InputError

_PERSON = re.compile(r"(case|patient|subject|participant|donor|group)(id|barcode)?")


class TextTable(NamedTuple):
    header: list[str] | None
    width: int
    column: Callable[[int], NDArray[Any]]
    where: Where
    source: str


def read_named_columns(source: Any, request: Request, key: str) -> tuple[RawData, NDArray[Any]]:
    """The examples of a `File` or DataFrame, and the cells of the column that the data key `key` names.

    Each row of the examples holds its own position among those cells.
    """
    spec = request.spec
    named = getattr(spec, key)
    table = text_table(source, request, named)
    header, present = table.header, set(map(plain, table.header or ()))
    own = find_column(key, named, header, table.width, table.source)
    roles = {}
    for role, columns in wanted(spec).items():
        needed = request.labelled or role == "bag" or (role == "id" and all(plain(str(c)) in present for c in columns))
        if needed and role != "ignore":
            roles[role] = [find_column(role, column, header, table.width, table.source) for column in columns]
    if request.labelled and "label" not in roles:
        usual = {"ignore": [own]}
        add_usual(usual, header, request)
        if "label" not in usual:
            raise InputError(f"{table.source}: which column is the label? Set 'label' to its name or its index from 0")
        roles["label"] = usual["label"]
    if own in roles.get("label", ()):
        raise InputError(f"{table.source}, column {own + 1}: 'label' and '{key}' are the same column")
    if request.labelled and not (request.is_later_file or roles.keys() & {"group", "bag", "fold"}):
        _warn_of_groups(table, roles["label"])
    values_of = {j: table.column(j) for j in {own}.union(*roles.values())}
    _check_filled(values_of[own], key, own, table.where)
    rows = np.arange(len(values_of[own]))[:, None]
    return examples_of_rows(rows, values_of, roles, request, table.source, table.where, spec.decimal), values_of[own]


def text_table(source: Any, request: Request, named: str | int) -> TextTable:
    """`named` is a column that it must have."""
    if isinstance(source, File) and not source.starts_with(rb"PAR1\x15"):
        return _delimited(source, request, named)
    from lspray.data.readers import parquet

    stored = isinstance(source, File)
    arrays, header, index, _ = parquet.parquet_table(source) if stored else parquet.frame_table(source)
    name = source.name if stored else "the DataFrame"
    if not arrays or not len(arrays[0]):
        raise InputError(f"{name} has no rows")
    arrays, header = (arrays + list(index.values()), header + list(index)) if header else (arrays, header)

    def where(row: int, j: int) -> str:
        return f"{name}, row {row + 1}, column {j + 1}"

    return TextTable(header, len(arrays), lambda j: parquet.texts(arrays[j]), where, name)


def _warn_of_groups(table: TextTable, labels: list[int]) -> None:
    for j, name in enumerate(table.header or ()):
        if _PERSON.fullmatch(plain(name)) and j not in labels and len(set(cells := table.column(j))) < len(cells):
            message = (
                f"{table.source}: some examples share a '{name}', and scores will be too good if they fall on both "
                f"sides of a split; set 'group: {name}'"
            )
            warnings.warn(message, DataWarning, stacklevel=2)


def _delimited(file: File, request: Request, named: str | int) -> TextTable:
    if file.starts_with(rb"PK\x03\x04|\xd0\xcf\x11\xe0"):
        raise InputError(f"{file.name} is not a table in text or Parquet; save the sheet as CSV")
    spec = request.spec
    if spec.delimiter is None:  # it is usually told by the numbers that it sets apart, and here there may be none
        lines = [line.replace('"', "") for line in file.head[:20] if line]
        marks = [m for m in ",\t;| " if any(plain(str(named)) in map(plain, line.split(m)) for line in lines)]
        marks = marks or [m for m in "\t;,|" if all(m in line for line in lines)]
        spec = spec.model_copy(update={"delimiter": marks[0]}) if marks and isinstance(named, str) else spec
    sheet = Sheet(
        file, spec, [*expected_names(request), *([named] if isinstance(named, str) else [])], request.reading.columns
    )
    records = list(sheet.records())
    lines_of, at = [record.line for record in records], file.at
    return TextTable(
        sheet.header,
        sheet.width,
        lambda j: objects(record.cells[j].strip() for record in records),
        lambda row, j: at(lines_of[row], j),
        file.name,
    )
