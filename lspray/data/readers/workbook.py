"""Tables in Excel workbooks, read by openpyxl. A formula has the value that Excel last saved for it."""

import warnings
import zipfile
from collections.abc import Iterable
from datetime import datetime, time

import numpy as np
import openpyxl
import pyarrow as pa

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.tables.sheets import Row, find_top, table_below
from lspray.data.tables.table import Table
from lspray.errors import InputError, listed, shown, suggest


def is_xlsx(file: File, _: Request) -> bool:
    with file.opened() as stream:
        return zipfile.is_zipfile(stream) and "xl/workbook.xml" in zipfile.ZipFile(stream).namelist()


def read_xlsx(file: File, request: Request) -> Table:
    """Return the table on the sheet that `sheet` names, or else on the fullest one that is not hidden."""
    wanted = request.spec.sheet
    with file.opened_as("Excel") as stream, warnings.catch_warnings(action="ignore"):  # of styles that it cannot keep
        size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        limits.check(size, limits.TEXT_BYTES, "bytes of text", file.name)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible" or sheet.title == wanted]
        if wanted is not None and wanted not in names and request.labelled:
            raise InputError(f"{file.name} has no sheet {shown(wanted)}; {suggest(wanted, names)}")
        name, rows = "", list[Row]()
        for title in [title for title in names if title == wanted] or names:
            book[title].reset_dimensions()  # those that the file states may be wrong
            own = _rows(book[title].iter_rows(values_only=True), file.name)
            if _count_cells(own) > _count_cells(rows):
                name, rows = title, own
    if rows and len(names) > 1 and wanted not in names:
        message = (
            f"{file.name}: read {shown(name)}, the fullest of the sheets {listed(names, 8)}; for another, set 'sheet'."
        )
        request.findings.append(Finding(FindingKind.LAYOUT, Action.READ_AS, message, key="sheet"))
    top = find_top(rows, request, file.name, "row")
    rows = [row for row in rows if row.number >= top.rows[0].number]
    for row in rows:
        if row.filled > top.width:
            raise top.wrong_width(row.number, row.filled)
    limits.check_dense(len(rows), top.width, file.name)
    columns = [[row.cells[j] or None if j < len(row.cells) else None for row in rows] for j in range(top.width)]
    cells = pa.table([pa.array(column, pa.string()) for column in columns], list(map(str, range(top.width))))
    return table_below(top, cells, np.array([row.number for row in rows]), request)


def _rows(values: Iterable[tuple[object, ...]], source: str) -> list[Row]:
    """Return the rows that are not blank, as text."""
    rows, size = [], 0
    for number, cells in enumerate(values, 1):
        row = Row(number, list(map(_as_text, cells)))
        size += len(cells) + sum(map(len, row.cells))
        limits.check(size, limits.TEXT_BYTES, "bytes of text", source)
        limits.check(number, limits.ROWS, "rows", source)
        if row.filled:
            rows.append(Row(number, row.cells[: row.filled]))
    return rows


def _count_cells(rows: list[Row]) -> int:
    return sum(len(row.cells) for row in rows)


def _as_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()
