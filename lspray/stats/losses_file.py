"""A user's table of fold losses: the columns method, fold and loss, and optionally repeat, dataset and condition."""

import math
import warnings
from collections import defaultdict
from statistics import median
from unicodedata import normalize

from lspray.data.numerals import Numbers, is_number, number
from lspray.data.raw import plain
from lspray.data.readers.delimited import Record, Sheet
from lspray.data.readers.files import File
from lspray.data.spec import DataSpec
from lspray.errors import InputError

_REQUIRED = ("method", "fold", "loss")
_KNOWN = (*_REQUIRED, "repeat", "dataset", "condition")
_OF_REPEAT = " of repeat "

FoldLosses = dict[str, dict[str, float]]  # by method, then by fold


def read_losses(location: str, decimal: str | None = None) -> tuple[dict[str, FoldLosses], dict[str, str]]:
    """Return the losses of each condition, and its data set. "default" is the only one if the file names none."""
    sheet = Sheet(File(location), DataSpec(path=location), _REQUIRED)
    columns, records = _columns(sheet), list(sheet.records())
    for name in "repeat", "dataset":
        if name in columns and len({_name(record.cells[columns[name]]) for record in records}) == 1:
            del columns[name]  # it tells no rows apart
    for record in records:
        for name, j in columns.items():
            if not record.cells[j].strip():
                raise InputError(f"{sheet.at(record.line, j)}: the {name} is empty; fill it in or remove its row")
    folds = _folds(sheet, records, columns["fold"]) if "fold" in columns else ["0"] * len(records)
    if "repeat" in columns:
        repeats = _folds(sheet, records, columns["repeat"])
        folds = [_OF_REPEAT.join(pair) for pair in zip(folds, repeats, strict=True)]
    places = [columns[name] for name in ("dataset", "condition") if name in columns]
    conditions = [", ".join(_name(record.cells[j]) for j in places) or "default" for record in records]
    values = _values(sheet, records, columns["loss"], decimal)
    _check_units(sheet, columns["loss"], conditions, records, values)
    losses: dict[str, FoldLosses] = defaultdict(lambda: defaultdict(dict))
    for (line, cells), condition, fold, value in zip(records, conditions, folds, values, strict=True):
        method = _name(cells[columns["method"]])
        if fold in losses[condition][method]:
            which = f"for fold {fold}" if "fold" in columns else "here; add a column 'fold'"
            raise InputError(f"{sheet.file.at(line)}: {method!r} already has a loss {which}")
        losses[condition][method][fold] = value
    data_sets = [_name(record.cells[columns["dataset"]]) for record in records] if "dataset" in columns else conditions
    return losses, dict(zip(conditions, data_sets, strict=True))


def count_repeats(losses: FoldLosses) -> int:
    return len({fold.partition(_OF_REPEAT)[2] for folds in losses.values() for fold in folds})


def _name(cell: str) -> str:
    return normalize("NFC", cell.strip())


def _columns(sheet: Sheet) -> dict[str, int]:
    """With a dataset column, a method may have a single loss on each, and no fold."""
    header, where = [plain(name) for name in sheet.header or ()], sheet.file.at(sheet.header_line)
    for name in _KNOWN:
        if header.count(name) > 1:
            raise InputError(f"{where}: two columns are called '{name}'")
        if name not in header and name in _REQUIRED and not (name == "fold" and "dataset" in header):
            raise InputError(f"{where}: no column '{name}'; the header must name method, fold and loss")
    return {name: header.index(name) for name in _KNOWN if name in header}


def _check_units(sheet: Sheet, j: int, conditions: list[str], records: list[Record], values: list[float]) -> None:
    """Beside 10%, a bare 0.2 is 20%, as in a spreadsheet. A bare number that is likelier a percentage is refused."""
    sides: dict[str, dict[bool, list[tuple[Record, float]]]] = defaultdict(lambda: defaultdict(list))
    for condition, record, value in zip(conditions, records, values, strict=True):
        if value:
            sides[condition][record.cells[j].strip().endswith("%")].append((record, abs(value)))
    for side in sides.values():
        if len(side) == 2:
            record, largest = max(side[False], key=lambda pair: pair[1])
            cell, marked = record.cells[j].strip(), side[True][0][0]
            mixed = f"{sheet.at(record.line, j)}: '{cell}' has no % sign, but line {marked.line} has one"
            if largest > 1 or math.log10(largest / median(value for _, value in side[True])) >= 1:
                raise InputError(f"{mixed}; write every loss with it, or none")
            warnings.warn(f"{mixed}; it is read as {100 * largest:g}%", stacklevel=2)


def _folds(sheet: Sheet, records: list[Record], j: int) -> list[str]:
    """Folds are all numbers or all names, which keeps a row of means from passing for one."""
    cells = [record.cells[j].strip() for record in records]
    numbered = [is_number(cell) for cell in cells]
    if any(numbered) and not all(numbered):
        i = numbered.index(False)
        raise InputError(
            f"{sheet.at(records[i].line, j)}: {cells[i]!r} is not a number like the other folds; "
            "remove any row of totals or means"
        )
    return [cell if (value := number(cell, ".")) is None else f"{value:.15g}" for cell in cells]


def _values(sheet: Sheet, records: list[Record], j: int, decimal: str | None) -> list[float]:
    cells = [record.cells[j].strip() for record in records]
    bare = [cell.removesuffix("%") for cell in cells]
    numbers = Numbers(decimal, usual="," if sheet.delimiter == ";" else ".")
    # This checks the cells and settles the decimal mark, but its single precision would hide a constant difference.
    numbers.convert(bare, lambda i: sheet.at(records[i].line, j))
    values = (number(text, numbers.mark or ".") or 0.0 for text in bare)
    return [value / 100 if cell.endswith("%") else value for cell, value in zip(cells, values, strict=True)]
