"""A table's feature columns as an array: the numbers, with NaN in their gaps, then the categories as codes.

Nothing is filled in here, and no category is expanded: each fit learns that from its own training rows.
"""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import LARGEST, complaint, is_missing, is_number, number, unit_of
from lspray.data.raw import whole_number
from lspray.data.tables.dates import count_days
from lspray.data.tables.numbers import ColumnNumbers
from lspray.data.tables.profile import Column, ColumnType, Profile
from lspray.errors import InputError, shown

UNSEEN = -1  # the code of a category that the training file does not have


class Gaps(Enum):
    """What becomes of a cell that holds no number."""

    REFUSED = auto()
    REFUSED_WITH_ADVICE = auto()  # the refusal names the data keys that would help
    KEPT = auto()  # it is NaN


def number_columns(
    profile: Profile,
    positions: Sequence[int],
    gaps: Gaps = Gaps.REFUSED,
    findings: list[Finding] | None = None,
    dates: Collection[int] = (),
) -> NDArray[np.floating[Any]]:
    """Return the columns as (rows, columns) numbers, or refuse the first cell that is none.

    Where gaps are kept, a stray word is one too, provided that there are `findings` to tell of it. The
    columns in `dates` may hold dates, which are counted in days.
    """
    table, columns = profile.table, profile.at(positions)
    limits.check_dense(len(table), len(columns), table.source)
    profile.decimal.check(table, positions)
    values = [_checked(column, gaps, findings, dates) for column in columns]
    return np.stack(values).T if values else np.empty((len(table), 0), np.float32)


def categories_of(column: Column) -> list[str]:
    """Return the sorted names of a column's categories."""
    return sorted(set(map(category_name, column.table.distinct(column.position)[0])) - {""})


def category_codes(column: Column, known: Sequence[str], findings: list[Finding]) -> NDArray[np.float32]:
    """Return each row's position in `known`: NaN for a gap, unless "" is known, and UNSEEN for a new category."""
    code_of: dict[str, float] = {"": np.nan} | {name: code for code, name in enumerate(known)}
    texts, rows = column.table.distinct(column.position)
    names = [category_name(text) for text in texts]
    _check_spelling_is_kept(column, names, known)
    if not code_of.keys() >= set(names):
        code_of |= _by_value(names, known) | code_of
    codes = np.array([code_of.get(name, UNSEEN) for name in names], np.float32)[rows]
    unseen = np.flatnonzero(codes == UNSEEN)
    if len(unseen):
        message = (
            f"{column.table.source}: {len(unseen):,} of the rows have a category of {column} that training never saw, "
            f"such as {shown(texts[rows[unseen[0]]])}; they get none of its features."
        )
        findings.append(Finding(FindingKind.UNSEEN_CATEGORY, Action.LEFT_OUT, message, (str(column.key),)))
    return codes


def category_name(text: str) -> str:
    """Return one spelling for 3 and 3.0, for red, Red and red., and "" for every way to write a gap.

    "none" is an ordinary word, and the codes a and A differ. Saved models hold these names, so they must not change.
    """
    if is_missing(text) and text.lower() not in ("none", "-"):
        return ""
    word = whole_number(text) or normalize("NFKC", text)
    return word.casefold().removesuffix(".") if len(word) > 2 or word.lower() == "no" else word


def _check_spelling_is_kept(column: Column, names: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a cell that is typed as a number if two categories have its value, as 1.1 and 1.10 do."""
    kind = column.table.cells.schema.field(column.position).type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return
    given, first_with = {number(name, ".") for name in names} - {None}, dict[float | None, str]()
    for name in known:
        value = number(name, ".")
        if value in given and first_with.setdefault(value, name) != name:
            raise InputError(
                f"{column.table.source}: {column} holds the number {value:g}, which could be the category "
                f"{shown(first_with[value])} or {shown(name)}; give that column as text"
            )


def _by_value(names: Sequence[str], known: Sequence[str]) -> dict[str, float]:
    """Match numbers by their value, where only one category has it: pandas reads the code 02 as 2 when it is alone."""
    codes: dict[float | None, list[int]] = {}
    for code, name in enumerate(known):
        codes.setdefault(number(name, "."), []).append(code)
    matches = {name: codes.get(value, []) for name in names if (value := number(name, ".")) is not None}
    return {name: found[0] for name, found in matches.items() if len(found) == 1}


def _checked(
    column: Column, gaps: Gaps, findings: list[Finding] | None, dates: Collection[int]
) -> NDArray[np.floating[Any]]:
    origin, numbers = column.table.origin, column.numbers
    if numbers is None and column.type is ColumnType.DATE and column.position in dates:
        days = count_days(column.texts, lambda row: origin.cell(row, column.position))
        numbers = ColumnNumbers(days, np.empty(0, np.int64))
    if numbers is None:
        row = int(np.argmax([not is_missing(text) and not is_number(text) for text in column.texts]))
        advice = (
            f"; make it the id, the bag or the group, or set categorical: [{column.key!r}] or ignore: [{column.key!r}]"
        )
        raise InputError(
            f"{origin.cell(row, column.position)}: the column holds text, such as {shown(column.texts[row])}, "
            f"not numbers{'' if gaps is Gaps.REFUSED else advice}"
        )
    values = numbers.values
    if np.abs(values).max() <= LARGEST:  # false if there is a NaN
        return values
    # A number with another mark or unit is no gap: the whole column may be misread.
    misread = [row for row in numbers.odd if findings is None or is_number(column.texts[row])]
    refused = [*misread, *np.flatnonzero(np.abs(values) > LARGEST)[:1]]
    if gaps is not Gaps.KEPT:
        refused.append(int(np.argmax(np.isnan(values))) if np.isnan(values).any() else refused[0])
    if refused:
        raise InputError(f"{origin.cell(min(refused), column.position)}: {_fault(column, min(refused), gaps)}")
    if len(numbers.odd) and findings is not None:
        row, more = numbers.odd[0], len(numbers.odd) - 1
        message = (
            f"{origin.cell(row, column.position)}: {shown(column.texts[row])} is not a finite number, so it is read as "
            f"a gap{f', like {more:,} more cells of this column' if more else ''}."
        )
        findings.append(Finding(FindingKind.ODD_CELLS, Action.FILLED, message, (str(column.key),), key="missing"))
    return values


def _fault(column: Column, row: int, gaps: Gaps) -> str:
    text = column.texts[row]
    value = number(text, column.mark)
    if value is not None and abs(value) <= LARGEST:
        return f"{shown(text)} has {'another' if unit_of(text) else 'no'} unit, unlike the rest of its column"
    if not text and column.table.origin.unit != "line":
        fault = "the value is missing; fill it in or remove its row"
    else:
        fault = complaint(text, column.mark)
    if gaps is Gaps.REFUSED_WITH_ADVICE and not is_number(text):
        fault += ", or set 'missing: fill'" if "fill it in" in fault else "; correct it, or set 'missing: fill'"
    if column.table.header is None and row == 0 and "not a number" in fault:
        fault += "; if this line is a header, set 'header: true'"
    return fault
