"""Which column of a table is the label, and whether it holds classes or a quantity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.guess.profile import Field
from lspray.data.raw import plain
from lspray.errors import InputError, listed

LABEL_WORDS = ("label", "labels", "class", "target")
# From the surest to the least sure.
_NAMES = (
    {"label"},
    {"labels", "class", "target"},
    {"y"},
    {"outcome", "response", "diagnosis", "result", "groundtruth", "truth", "gt", "tag", "sentiment"},
)


def find_label(fields: Sequence[Field], absent_from_test: Sequence[Field], source: str) -> tuple[Field, str]:
    """The label, and the reason for taking it. `fields` are the columns that have no role yet."""
    if len(absent_from_test) == 1:
        return absent_from_test[0], "the test file lacks it"
    coordinates = any(plain(field.name) == "x" for field in fields)
    tiers = [[field for field in fields if plain(field.name) in names] for names in _NAMES]
    tiers[2] = [field for field in tiers[2] if not coordinates or _could_be_classes(field) or len(fields) == 2]
    tiers.insert(3, [field for field in fields if set(field.words[:1] + field.words[-1:]).intersection(LABEL_WORDS)])
    if named := next(filter(None, tiers), None):
        if all(field.fixes(named[0]) and named[0].fixes(field) for field in named[1:]):
            return named[0], "of its name"
        raise _unclear(source, named)
    likely = list(filter(_could_be_classes, fields))
    texts = [field for field in likely if not field.is_numeric]
    # Identifiers often come before a leading label.
    first = next((field for field in fields if field.count < len(field.values) or not _could_name_rows(field)), None)
    ends = [field for field in likely if field is first or field is fields[-1]]
    if len(likely) == len(ends) == 1:
        return likely[0], "no other column has so few values"
    if len(texts) == 1 and texts[0] in ends and (len(ends) == 1 or not texts[0].name or texts[0] is fields[-1]):
        return texts[0], "it is the only column of words that repeat"
    if len(ends) == 1 and (not ends[0].name or (ends[0] is fields[-1] and ends[0].count == 2)):
        return ends[0], f"it is the {'last' if ends[0] is fields[-1] else 'first'} column, and has few values"
    raise _unclear(source, ends if len(ends) > 1 and not ends[0].name else likely)


def is_quantity(labels: NDArray[Any]) -> bool:
    """Whether these numbers, one for each example, are better predicted as a number than as classes."""
    values, counts = np.unique(labels, return_counts=True)
    if len(values) > 10 and np.any(values % 1):
        return True
    if len(values) > 15:  # classes are numbered without gaps, and none is very rare
        return bool(counts.min() < 5 or np.ptp(values) > 2 * len(values) or counts.max() > 20 * counts.min())
    return len(values) > 5 and counts.min() < 3 < counts.max()


def _could_name_rows(field: Field) -> bool:
    return field.is_whole or not field.is_numeric


def _could_be_classes(field: Field) -> bool:
    if field.is_numeric and (not field.is_whole or field.has_gaps):
        return False
    most = max(len(field.values) // 5, 2)
    if not field.is_numeric:
        return 2 <= field.count <= min(most, 1000) and not (field.has_gaps or field.is_date)
    return 2 <= field.count <= min(most, 100) and np.ptp(field.values) <= field.count and not is_quantity(field.values)


def _unclear(source: str, candidates: Sequence[Field]) -> InputError:
    among = f"It could be {listed(candidates, 8)}. " if candidates else ""
    return InputError(
        f"{source}: which column is the label? {among}Give its name, or its index from 0, as the label (--label)"
    )
