"""CSV that a spreadsheet opens without running any of it.

Text that would be computed as a formula gets a leading apostrophe, and so does text that already looks guarded, which
makes `unguard` an exact inverse. Numbers are left alone, and so are signs and signed words, such as "+" and "-ve".
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lspray.support.files import replacing

_OPENS_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)")
# With no other characters than these, a formula can call nothing. It can still read a cell, or do a sum.
_WORDS = re.compile(r"=|[\w .,%/+\-@]*")
_COMPUTED = re.compile(r"\b(?:[a-z]{1,3}\d+|r\d*c\d*|true|false)\b|\d[ .%]*[+\-/][ +\-.]*\d|[+-] *[+-][ .]*\d", re.I)
_HARMLESS = {int, float, bool, type(None)}  # the types whose values need no guard
_REMEMBERED = 1024  # texts whose guard is not worked out again, as names of methods and classes come on every row


def guard(text: str) -> str:
    inert = not _may_be_guarded(text) or (_WORDS.fullmatch(text) and not _COMPUTED.search(text))
    return text if inert else f"'{text}"


def unguard(cell: str) -> str:
    """Return the text that a cell stands for. Any text that opens as a formula does may have been guarded."""
    return cell[1:] if cell.startswith("'") and _may_be_guarded(cell[1:]) else cell


def guard_notice(guarded: Collection[str]) -> str:
    """What to tell the user about the texts that `write_csv` guarded."""
    shown = ", ".join(repr(text[:40]) for text in sorted(guarded)[:3])
    more = f" and {len(guarded) - 3:,} more" if len(guarded) > 3 else ""
    return (
        f"CSV output puts an apostrophe before text that a spreadsheet would run as a formula: {shown}{more}. "
        "lspray.report.cells.read_csv reads it back unchanged."
    )


def write_csv(target: str | PathLike[str] | IO[str], header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> set[str]:
    """Write to an open text file, or replace the file at a path in one step. Returns the texts that were guarded.

    None is an empty cell.
    """
    if isinstance(target, str | PathLike):
        with replacing(Path(target)) as file:
            return write_csv(file, header, rows)
    guarded = set()

    @lru_cache(maxsize=_REMEMBERED)
    def as_cell(text: str) -> str:
        if (written := guard(text)) != text:
            guarded.add(text)
        return written

    def cells(row: Iterable[Any]) -> list[Any]:
        return [value if type(value) in _HARMLESS else as_cell(str(value)) for value in row]

    writer = csv.writer(_UnixLines(target))
    writer.writerow(cells(header))
    writer.writerows(map(cells, rows))
    return guarded


def read_csv(path: str | PathLike[str]) -> Iterator[dict[str, str]]:
    """The rows of a file from `write_csv`, as text by column name."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        header = [unguard(name) for name in next(reader, [])]
        for row in reader:
            yield dict(zip(header, map(unguard, row), strict=True))


def _may_be_guarded(text: str) -> bool:
    return bool(_OPENS_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


class _UnixLines:
    """Ends rows with LF. Told to do so itself, the writer of an early Python 3.11 leaves a CR in a cell unquoted."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file

    def write(self, row: str) -> int:
        return self.file.write(row.removesuffix("\r\n") + "\n")
