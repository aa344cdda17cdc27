"""A user's table of fold losses: the columns method, fold and loss, and optionally repeat, dataset and condition."""

import math
import warnings
from collections import defaultdict
from statistics import median
from unicodedata import normalize

from lspray.data.numerals import Numbers, is_number, number
from lspray.data.raw import Request, plain
from lspray.data.readers.files import File
from lspray.data.readers.formats import read_table
from lspray.data.spec import DataSpec
from lspray.data.tables.table import Table
from lspray.errors import InputError

_REQUIRED = ("method", "fold", "loss")
_KNOWN = (*_REQUIRED, "repeat", "dataset", "condition")
_OF_REPEAT = " of repeat "

FoldLosses = dict[str, dict[str, float]]  # by method, then by fold


def read_losses(location: str, decimal: str | None = None) -> tuple[dict[str, FoldLosses], dict[str, str]]:
    """Return the losses of each condition, and its data set. "default" is the only one if the file names none."""
    table = read_table(File(location), Request(DataSpec(path=location), column_names=_REQUIRED))
    columns = _columns(table)
    cells = {name: [normalize("NFC", text) for text in table.texts(j)] for name, j in columns.items()}
    for name in "repeat", "dataset":
        if name in cells and len(set(cells[name])) == 1:
            del cells[name]  # it tells no rows apart
    for name, texts in cells.items():
        if "" in texts:
            where = table.origin.cell(texts.index(""), columns[name])
            raise InputError(f"{where}: the {name} is empty; fill it in or remove its row")
    folds = _folds(table, columns["fold"]) if "fold" in cells else ["0"] * len(table)
    if "repeat" in cells:
        folds = [_OF_REPEAT.join(pair) for pair in zip(folds, _folds(table, columns["repeat"]), strict=True)]
    parts = [cells[name] for name in ("dataset", "condition") if name in cells]
    conditions = [", ".join(part[row] for part in parts) or "default" for row in range(len(table))]
    numbers = Numbers(decimal, table.usual_decimal, float)
    values = numbers.convert(cells["loss"], lambda row: table.origin.cell(row, columns["loss"])).tolist()
    _check_units(table, columns["loss"], conditions, values)
    losses: dict[str, FoldLosses] = defaultdict(lambda: defaultdict(dict))
    for row, (condition, method, fold) in enumerate(zip(conditions, cells["method"], folds, strict=True)):
        if fold in losses[condition][method]:
            which = f"for fold {fold}" if "fold" in cells else "here; add a column 'fold'"
            raise InputError(f"{table.origin.row(row)}: {method!r} already has a loss {which}")
        losses[condition][method][fold] = values[row]
    return losses, dict(zip(conditions, cells.get("dataset", conditions), strict=True))


def count_repeats(losses: FoldLosses) -> int:
    return len({fold.partition(_OF_REPEAT)[2] for folds in losses.values() for fold in folds})


def _columns(table: Table) -> dict[str, int]:
    """With a dataset column, a method may have a single loss on each, and no fold."""
    header, where = [plain(name) for name in table.header or ()], table.origin.top
    for name in _KNOWN:
        if header.count(name) > 1:
            raise InputError(f"{where}: two columns are called '{name}'")
        if name not in header and name in _REQUIRED and not (name == "fold" and "dataset" in header):
            raise InputError(f"{where}: no column '{name}'; the header must name method, fold and loss")
    return {name: header.index(name) for name in _KNOWN if name in header}


def _check_units(table: Table, j: int, conditions: list[str], values: list[float]) -> None:
    """Beside 10%, a bare 0.2 is 20%, as in a spreadsheet. A bare number that is likelier a percentage is refused."""
    texts = table.texts(j)
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, condition in enumerate(conditions):
        if values[row]:
            rows_of[condition].append(row)
    for rows in rows_of.values():
        marked = [row for row in rows if texts[row].endswith("%")]
        bare = [row for row in rows if not texts[row].endswith("%")]
        if marked and bare:
            row = max(bare, key=lambda row: abs(values[row]))
            largest, other = abs(values[row]), table.origin.row(marked[0]).rpartition(", ")[2]
            mixed = f"{table.origin.cell(row, j)}: '{texts[row]}' has no % sign, but {other} has one"
            if largest > 1 or math.log10(largest / median(abs(values[row]) for row in marked)) >= 1:
                raise InputError(f"{mixed}; write every loss with it, or none")
            warnings.warn(f"{mixed}; it is read as {100 * largest:g}%", stacklevel=2)


def _folds(table: Table, j: int) -> list[str]:
    """Folds are all numbers or all names, which keeps a row of means from passing for one."""
    cells = table.texts(j).tolist()
    numbered = [is_number(cell) for cell in cells]
    if any(numbered) and not all(numbered):
        row = numbered.index(False)
        raise InputError(
            f"{table.origin.cell(row, j)}: {cells[row]!r} is not a number like the other folds; "
            "remove any row of totals or means"
        )
    return [cell if (value := number(cell, ".")) is None else f"{value:.15g}" for cell in cells]
