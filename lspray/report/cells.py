"""CSV that a spreadsheet opens without running any of it.

Text that would be read as a formula gets a leading apostrophe, and so does text that already looks guarded, which
makes `unguard` an exact inverse. Numbers are left alone, whether given as numbers or as text such as "+1".
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lspray.support.files import replacing

_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)")


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell


def write_csv(target: str | PathLike[str] | IO[str], header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write to an open text file, or replace the file at a path in one step. None is an empty cell."""
    if isinstance(target, str | PathLike):
        with replacing(Path(target)) as file:
            return write_csv(file, header, rows)
    writer = csv.writer(_UnixLines(target))
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def read_csv(path: str | PathLike[str]) -> Iterator[dict[str, str]]:
    """The rows of a file from `write_csv`, as text by column name."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        header = [unguard(name) for name in next(reader, [])]
        for row in reader:
            yield dict(zip(header, map(unguard, row), strict=True))


def _cell(value: Any) -> str:
    return "" if value is None else guard(str(value))


class _UnixLines:
    """Ends rows with LF. Told to do so itself, the writer of an early Python 3.11 leaves a CR in a cell unquoted."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file

    def write(self, row: str) -> int:
        return self.file.write(row.removesuffix("\r\n") + "\n")
