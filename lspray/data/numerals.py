"""Numbers as people and spreadsheets write them.

A number may have either decimal mark, grouped thousands, full-width digits, a currency sign or a per cent sign. Its
minus may be typeset, may follow it, or may be a pair of brackets, as in accounts.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lspray.errors import InputError

LARGEST = float(np.finfo(np.float32).max)
OTHER_MARK = {".": ",", ",": "."}

_GROUPING = " '\u2019\u00a0\u202f\u2009"
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in OTHER_MARK.items()}
# The full-width forms of ASCII, and the typeset minus.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_CURRENCIES = "$€£¥₹₩₽₺₪฿₫₱￥"
_UNIT = re.compile(rf"(?:(?<=^)|(?<=^[-+(]))[{_CURRENCIES}]\s?|\s?[{_CURRENCIES}%](?=[-)]?$)")
_TRAILING_MINUS = re.compile(r"\((?P<bracketed>[\d.,][^()]*)\)|(?P<followed>[\d.,].*)-")
_TRUTH = {"true": 1.0, "false": 0.0}
_MISSING = re.compile(
    r"(?i)|na|n\.a\.|n/a|<na>|-?nan|nat|null|none|\\n|[?-]|#(n/a|na|nv|null!|value!|div/0!|ref!|num!|name\?)"
)
_INFINITE = re.compile(r"(?i)[+-]?(inf(inity)?|∞)")


def number(cell: str, mark: str) -> float | None:
    """Return the value of `cell` with this decimal mark, or None if it is no number. 75% is 0.75, and true is 1."""
    text = cell.strip()
    if _PATTERNS[mark].fullmatch(text):
        return float(text.translate(_TO_PYTHON[mark]))
    text = text.translate(_TO_ASCII)
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    divisor = 100 if unit_of(text) == "%" else 1
    text = _UNIT.sub("", text, count=1)
    if negative := _TRAILING_MINUS.fullmatch(text):
        text = "-" + (negative["bracketed"] or negative["followed"])
    if _PATTERNS[mark].fullmatch(text):
        return float(text.translate(_TO_PYTHON[mark])) / divisor
    return None


def unit_of(cell: str) -> str:
    """Return the currency sign or per cent sign that stands beside a number, or "" if there is none."""
    found = _UNIT.search(cell.strip())
    return found[0].strip() if found else ""


def possible_marks(cell: str) -> list[str]:
    """Return the decimal marks with which `cell` is a number: both for 12 and for 1.234, but only "." for 1.5."""
    return [mark for mark in OTHER_MARK if number(cell, mark) is not None]


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty, or is what some program writes for a value that it lacks."""
    return bool(_MISSING.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Return whether `cell` is neither a number, nor infinity, nor a gap."""
    return not (is_missing(cell) or is_number(cell) or _INFINITE.fullmatch(cell.strip()))


def complaint(cell: str, mark: str, advice: str = "") -> str:
    """Say why `cell` cannot be used as a number. `advice` is added if the reason is that it holds words."""
    quoted = repr(cell if len(cell) <= 40 else cell[:40] + "…")
    if not cell:
        return "the cell is empty; fill it in or remove its row"
    if number(cell, mark) is not None:
        return f"{quoted} is too large; the limit is {LARGEST:.1e}"
    if is_number(cell):
        return f"{quoted} does not use this file's decimal mark, '{mark}'"
    if not is_word(cell):
        return f"{quoted} is not a finite number; fill it in or remove its row"
    return f"{quoted} is not a number{advice}"


def ambiguity(cell: str) -> str:
    """Say that `cell` has two values, one for each decimal mark."""
    return f"'{cell}' could be {number(cell, '.'):g} or {number(cell, ','):g}; set decimal: '.' or decimal: ','"


class Numbers:
    """Converts the cells of one file, a batch at a time, and holds all of them to one decimal mark.

    If `mark` is None, the first cell that can be read in only one way settles it. If no cell can, as with 1.234, the
    mark is `usual`, provided that it is the one which the cells have.
    """

    def __init__(self, mark: str | None = ".", usual: str = ".", dtype: DTypeLike = np.float32) -> None:
        self.mark, self.usual, self.dtype = mark, usual, dtype

    def convert(self, cells: Sequence[str], where: Callable[[int], str], advice: str = "") -> NDArray[Any]:
        """Return the cells as finite numbers. `where(i)` names the place of `cells[i]`, for a refusal."""
        text = "\0".join(cells)
        if self.mark is None and ("." in text or "," in text):
            self.mark = self._find_mark(cells, where)
        mark = self.mark or "."
        # NumPy is quick with plain numbers. It would also take 1_000, and the other mark needs a closer look.
        if "_" not in text and OTHER_MARK[mark] not in text:
            try:
                values = np.array(cells if mark == "." else text.replace(",", ".").split("\0"), np.float64)
                if len(values) == len(cells) and np.all(np.abs(values) <= LARGEST):
                    return values.astype(self.dtype, copy=False)
            except ValueError:
                pass
        value_of = {cell: number(cell, mark) for cell in set(cells)}
        for i, cell in enumerate(cells):
            value = value_of[cell]
            if value is None or not math.fabs(value) <= LARGEST:
                raise InputError(f"{where(i)}: {complaint(cell.strip(), mark, advice)}")
        return np.fromiter(map(value_of.__getitem__, cells), self.dtype, len(cells))

    def _find_mark(self, cells: Sequence[str], where: Callable[[int], str]) -> str | None:
        doubtful = []
        for i, cell in enumerate(cells):
            marks = possible_marks(cell) if "." in cell or "," in cell else []
            if len(marks) == 1:
                return marks[0]
            if marks:
                doubtful.append(i)
        for i in doubtful:
            if self.usual not in cells[i]:
                raise InputError(f"{where(i)}: {ambiguity(cells[i].strip())}")
        return self.usual if doubtful else None
