"""Numbers as people and spreadsheets write them: either decimal mark, grouped thousands, a typeset minus."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError

LARGEST = float(np.finfo(np.float32).max)
_GROUPING = " '\u2019\u00a0\u202f\u2009"
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in (".,", ",.")}
_TRUTH = {"true": 1.0, "false": 0.0}
_MISSING = re.compile(
    r"(?i)|na|n\.a\.|n/a|<na>|-?nan|nat|null|none|\\n|[?-]|#(n/a|na|nv|null!|value!|div/0!|ref!|num!|name\?)"
)
_INFINITE = re.compile(r"(?i)[+-]?inf(inity)?")


def number(cell: str, mark: str) -> float | None:
    """The value of `cell` with this decimal mark, or None if it has none."""
    text = cell.strip().replace("\u2212", "-")
    return float(text.translate(_PLAIN[mark])) if _PATTERNS[mark].fullmatch(text) else _TRUTH.get(text.lower())


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    """Empty, or what some program writes for a value that it lacks."""
    return bool(_MISSING.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Neither a number nor a way of leaving one out."""
    return not (is_missing(cell) or is_number(cell) or _INFINITE.fullmatch(cell.strip()))


class Numbers:
    """Converts one file's cells, a batch at a time, holding all of them to one decimal mark.

    With no `mark`, the first cell that can be read in only one way settles it. If none can, as with 1.234, `usual` is
    taken, provided that it is the mark the cells have; or `known`, the mark of the training file. With `gaps`, a
    missing value is NaN; it is None where the user has no such choice.
    """

    def __init__(
        self,
        mark: str | None = ".",
        usual: str = ".",
        dtype: Any = np.float32,
        gaps: bool | None = None,
        known: str | None = None,
    ) -> None:
        self.mark, self.usual, self.dtype, self.gaps, self.known = mark, usual, dtype, gaps, known

    def convert(self, cells: Sequence[str], where: Callable[[int], str], advice: str = "") -> NDArray[Any]:
        """`where(i)` names the place of `cells[i]`; `advice` follows a complaint about text."""
        text = "\0".join(cells)
        if self.mark is None and ("." in text or "," in text):
            self.mark = self._find_mark(cells, where)
        mark = self.mark or "."
        # pyarrow's cast knows no grouped thousands; pandas must be told the marks, and takes 0.5 s to import.
        # Python's float() would take 1_000, and the other mark needs a closer look.
        if "_" not in text and ("," if mark == "." else ".") not in text:
            try:
                values = np.array(cells if mark == "." else text.replace(",", ".").split("\0"), np.float64)
                if len(values) == len(cells) and np.all(np.abs(values) <= LARGEST):
                    return values.astype(self.dtype, copy=False)
            except ValueError:
                pass
        value_of = {cell: math.nan if self.gaps and is_missing(cell) else number(cell, mark) for cell in set(cells)}
        if wrong := {cell for cell, value in value_of.items() if value is None or abs(value) > LARGEST}:
            i = next(i for i, cell in enumerate(cells) if cell in wrong)
            offer = ", or set 'missing: fill'" * (self.gaps is False and is_missing(cells[i]))
            raise InputError(f"{where(i)}: {_complaint(cells[i].strip(), mark, advice)}{offer}")
        return np.fromiter(map(value_of.__getitem__, cells), self.dtype, len(cells))

    def plain_mark(self, cells: Sequence[str]) -> str:
        """The mark to try on a file that starts with these cells: it is right if no cell holds the other one."""
        marked = (cell for cell in cells if "." in cell or "," in cell)
        sure = (marks[0] for cell in marked if len(marks := _possible_marks(cell)) == 1)
        return next(sure, self.known or self.usual)

    def _find_mark(self, cells: Sequence[str], where: Callable[[int], str]) -> str | None:
        doubtful, seen = None, False
        for i, cell in enumerate(cells):
            if "." in cell or "," in cell:
                marks = _possible_marks(cell)
                if len(marks) == 1:
                    return marks[0]
                seen = seen or bool(marks)
                if marks and self.usual not in cell and doubtful is None:
                    doubtful = i
        if self.known or not seen:
            return self.known if seen else None
        if doubtful is not None:
            cell = cells[doubtful].strip()
            raise InputError(
                f"{where(doubtful)}: '{cell}' could be {number(cell, '.'):g} or {number(cell, ','):g}; "
                "set decimal: '.' or decimal: ','"
            )
        return self.usual


def _possible_marks(cell: str) -> list[str]:
    return [mark for mark in ".," if number(cell, mark) is not None]


def _complaint(cell: str, mark: str, advice: str) -> str:
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "…")
    if not cell:
        return "the cell is empty; fill it in or remove its row"
    if number(cell, mark) is not None:
        return f"{shown} is too large; the limit is {LARGEST:.1e}"
    if is_number(cell):
        return f"{shown} does not use this file's decimal mark, '{mark}'"
    if not is_word(cell):
        return f"{shown} is not a finite number; fill it in or remove its row"
    return f"{shown} is not a number{advice}"
