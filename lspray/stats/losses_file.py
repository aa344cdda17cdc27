"""A user's table of fold losses: the columns method, fold and loss, and optionally condition."""

from collections import defaultdict
from unicodedata import normalize

from lspray.data.raw import plain
from lspray.data.readers.delimited import Record, Sheet
from lspray.data.readers.files import File
from lspray.data.readers.numerals import Numbers, is_number, number
from lspray.data.spec import DataSpec
from lspray.errors import InputError

_REQUIRED = ("method", "fold", "loss")

FoldLosses = dict[str, dict[str, float]]  # by method, then by fold


def read_losses(location: str, decimal: str | None = None) -> dict[str, FoldLosses]:
    """The losses of each condition; "default" is the only one if the file names none."""
    sheet = Sheet(File(location), DataSpec(path=location), _REQUIRED)
    columns, records = _columns(sheet), list(sheet.records())
    for record in records:
        for name, j in columns.items():
            if not record.cells[j].strip():
                raise InputError(f"{sheet.at(record.line, j)}: the {name} is empty; fill it in or remove its row")
    folds, values = _folds(sheet, records, columns["fold"]), _values(sheet, records, columns["loss"], decimal)
    losses: dict[str, FoldLosses] = defaultdict(lambda: defaultdict(dict))
    for (line, cells), fold, value in zip(records, folds, values, strict=True):
        condition = _name(cells[columns["condition"]]) if "condition" in columns else "default"
        method = _name(cells[columns["method"]])
        if fold in losses[condition][method]:
            raise InputError(f"{sheet.file.at(line)}: {method!r} already has a loss for fold {fold}")
        losses[condition][method][fold] = value
    return losses


def _name(cell: str) -> str:
    return normalize("NFC", cell.strip())


def _columns(sheet: Sheet) -> dict[str, int]:
    header, where = [plain(name) for name in sheet.header or ()], sheet.file.at(sheet.header_line)
    for name in (*_REQUIRED, "condition"):
        if header.count(name) > 1:
            raise InputError(f"{where}: two columns are called '{name}'")
        if name not in header and name in _REQUIRED:
            raise InputError(f"{where}: no column '{name}'; the header must name method, fold and loss")
    return {name: header.index(name) for name in (*_REQUIRED, "condition") if name in header}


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
