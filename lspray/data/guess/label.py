"""Which column of a table is the label."""

from collections.abc import Sequence

import numpy as np

from lspray.data.guess.survival import refuse_if_survival
from lspray.data.raw import plain
from lspray.data.tables.defaults import nearly_fixes
from lspray.data.tables.names import LABELS
from lspray.data.tables.profile import Column, ColumnType
from lspray.errors import InputError, listed

_LIKELY_NAMES = {"outcome", "response", "diagnosis", "result", "groundtruth", "truth", "gt", "tag", "sentiment"}


def find_label(
    columns: Sequence[Column], absent_from_test: Sequence[Column], last_is_label: bool
) -> tuple[Column, str]:
    """Return the label, and the reason for taking it. `columns` are those that have no role yet."""
    if len(absent_from_test) == 1:
        return absent_from_test[0], "the test file lacks it"
    if named := _named_like_labels(columns):
        first = named[0].partition
        if all(nearly_fixes(first, other.partition) and nearly_fixes(other.partition, first) for other in named[1:]):
            return named[0], "of its name"
        raise _unclear(columns, named)
    refuse_if_survival(columns)
    last = columns[-1]
    if last_is_label:
        return last, "this format puts the label last"
    likely = list(filter(_could_be_classes, columns))
    texts = [column for column in likely if not column.is_numeric]
    # Identifiers often come before a leading label.
    leading = next((column for column in columns if not column.could_name or column.partition.has_repeats), None)
    ends = [column for column in likely if column is leading or column is last]
    if len(likely) == len(ends) == 1:
        return likely[0], "no other column has so few values"
    if len(texts) == 1 and texts[0] in ends and (len(ends) == 1 or not texts[0].name or texts[0] is last):
        return texts[0], "it is the only column of words that repeat"
    if len(ends) == 1 and (not ends[0].name or (ends[0] is last and last.count == 2)):
        return ends[0], f"it is the {'last' if ends[0] is last else 'first'} column, and has few values"
    raise _unclear(columns, ends if len(ends) > 1 and not ends[0].name else likely)


def _named_like_labels(columns: Sequence[Column]) -> list[Column]:
    """Return the columns that have the surest sort of name that any has."""

    def called(names: set[str]) -> list[Column]:
        return [column for column in columns if plain(column.name) in names]

    y_is_a_coordinate = bool(called({"x"})) and len(columns) > 2
    return (
        called({"label"})
        or called(LABELS)
        or [column for column in called({"y"}) if not y_is_a_coordinate or _could_be_classes(column)]
        or [column for column in columns if LABELS.intersection(column.words[:1] + column.words[-1:])]
        or called(_LIKELY_NAMES)
    )


def _could_be_classes(column: Column) -> bool:
    """Whether it has few values, and few gaps. Numbers must be numbered as codes are."""
    if not column.could_name or column.partition.n_filled < 0.9 * len(column.table) - 1:
        return False
    if not 2 <= column.count <= min(max(len(column.table) // 5, 2), 100 if column.is_numeric else 1000):
        return False
    if not column.is_numeric:
        return column.type is not ColumnType.DATE
    sizes = column.partition.sizes
    is_thin = column.count > 5 and np.count_nonzero(sizes < 3) > 1
    return bool(np.nanmax(column.values) - np.nanmin(column.values) <= column.count) and not is_thin


def _unclear(columns: Sequence[Column], candidates: Sequence[Column]) -> InputError:
    among = f"It could be {listed(candidates, 8)}. " if candidates else ""
    return InputError(
        f"{columns[0].table.source}: which column is the label? {among}"
        "Give its name, or its index from 0, as the label (--label)"
    )
