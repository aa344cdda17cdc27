"""Tables as delimited text, and what all tables share: a row per example, candidate or frame."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import DataWarning
from lspray.data.raw import RawData, Request, gather, objects
from lspray.data.readers.columns import Columns, assign, wanted
from lspray.data.readers.delimited import Record, Sheet, rough_rows
from lspray.data.readers.files import File, most
from lspray.data.readers.numerals import Numbers, is_number, is_word
from lspray.errors import InputError

_BATCH = 200_000  # cells held as text at once
Texts = dict[int, NDArray[Any]]  # the cells of some columns, by position


def read_csv(file: File, request: Request) -> RawData:
    spec = request.spec
    names = [name for columns in wanted(spec).values() for name in columns if isinstance(name, str)]
    sheet = Sheet(file, spec, [*names, *(request.feature_names or ())])
    unused = sheet.blank + ([0] if _has_row_numbers(sheet) else [])
    columns = assign(sheet.header, sheet.width, unused, request, file.at(sheet.header_line))
    _refuse_text_columns(sheet, columns.features)
    numbers = Numbers(spec.decimal, usual="," if sheet.delimiter == ";" else ".")
    texts = {j for role in columns.roles.values() for j in role}
    rows, values_of, lines = read_features(sheet, columns.features, texts, numbers)
    if sheet.header is None and spec.header is None:
        for j in columns.roles.get("label", ()):
            _warn_if_header(values_of[j], sheet.at(lines[0], j))
    return table_examples(rows, values_of, columns, request, file.name, lambda row, j: sheet.at(lines[row], j))


def read_features(
    sheet: Sheet, features: list[int], texts: Iterable[int], numbers: Numbers
) -> tuple[NDArray[np.float32], Texts, list[int]]:
    """The `features` columns as numbers, the `texts` columns as they are, and the line of each row."""
    blocks, lines = [], []
    values_of: dict[int, list[str]] = {j: [] for j in texts}
    records = sheet.records()
    while batch := list(islice(records, max(_BATCH // sheet.width, 1))):
        blocks.append(_features(sheet, batch, features, numbers))
        lines += [record.line for record in batch]
        limits.check_dense(len(lines), len(features), sheet.file.name)
        for j, values in values_of.items():
            values += [record.cells[j].strip() for record in batch]
    return np.concatenate(blocks), {j: objects(values) for j, values in values_of.items()}, lines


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
    if 1 not in (spec.label, spec.bag, spec.group, spec.fold):
        changes["ignore"] = (*spec.ignore, 1)
    return read_csv(file, replace(request, spec=spec.model_copy(update=changes)))


def table_examples(
    rows: Any, values_of: Texts, columns: Columns, request: Request, source: str, where: Callable[[int, int], str]
) -> RawData:
    """`where(row, column)` names a cell's place."""
    for role, positions in columns.roles.items():
        for j in positions:
            for row in np.flatnonzero(values_of[j] == "")[:1]:
                raise InputError(f"{where(row, j)}: the {role} is empty; fill it in or remove its row")
    first = {role: positions[0] for role, positions in columns.roles.items()}
    several = isinstance(request.spec.label, tuple) and len(request.spec.label) > 1
    if several and "bag" in first and request.labelled:
        raise InputError(f"{source}: with several label columns each row is an example, so there can be no bag")
    values = {role: values_of[j] for role, j in first.items()}
    examples = gather(rows, values, request.spec.structure, source, lambda row, role: where(row, first[role]))
    examples.feature_names = columns.feature_names
    if several:
        examples.structure = "multilabel"
        if request.labelled:
            examples.labels = np.column_stack([values_of[j] for j in columns.roles["label"]])
    return examples


def _features(sheet: Sheet, batch: list[Record], features: list[int], numbers: Numbers) -> NDArray[np.float32]:
    def where(i: int) -> str:
        return sheet.at(batch[i // len(features)].line, features[i % len(features)])

    cells = [cells[j] for _, cells in batch for j in features]
    maybe_header = sheet.header is None and batch[0] is sheet.sample[0] and any(map(is_word, cells[: len(features)]))
    advice = "; if this line is a header, set 'header: true'" if maybe_header else ""
    return numbers.convert(cells, where, advice).reshape(len(batch), -1)


def _refuse_text_columns(sheet: Sheet, features: list[int]) -> None:
    for j in features:
        if all(is_word(record.cells[j]) for record in sheet.sample):
            line, cells = sheet.sample[0]
            name = repr(sheet.header[j]) if sheet.header and sheet.header[j] else j
            raise InputError(
                f"{sheet.at(line, j)}: the column holds text, such as {cells[j][:40]!r}, and features must be numbers; "
                f"make it the bag or the group, or leave it out with ignore: [{name}]"
            )


def _warn_if_header(labels: NDArray[Any], place: str) -> None:
    """A header of numbers, such as wavelengths, shows only by a label that no other row has."""
    if is_word(labels[0]) and [label for label, count in Counter(labels).items() if count == 1] == [labels[0]]:
        message = f"{place}: only this row has the label '{labels[0]}'; if it is a header, set 'header: true'"
        warnings.warn(message, DataWarning, stacklevel=2)


def _has_row_numbers(sheet: Sheet) -> bool:
    """The unnamed first column that pandas and R write. In a sorted table it would give the label away."""
    cells = {record.cells[0].strip() for record in sheet.sample}
    unnamed = sheet.header is not None and sheet.header[0] in ("", "Unnamed: 0")
    return unnamed and len(cells) == len(sheet.sample) and all(map(str.isdecimal, cells))
