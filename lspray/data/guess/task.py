"""Whether labels that are numbers are the codes of classes, or a quantity to predict.

They are a quantity if there are over 10 values, and these have fractions, are thinly spread or rise to one peak. Whole
numbers are classes in a UCR file or a column called `class`, or if they count from 0 or 1 and are about equally common.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError

_FEW = 10  # different values, which are classes however they are spread
_CLASS_WORDS = {"class", "category", "type", "kind", "code", "cluster", "digit", "species", "id"}
_QUANTITY_WORDS = {
    *("age", "count", "amount", "total", "price", "cost", "score", "size", "length", "weight", "height"),
    *("duration", "time", "days", "months", "years", "rate"),
}


def is_quantity(labels: NDArray[Any], words: Sequence[str], subject: str) -> bool:
    """Return whether these labels, one for each example, are a quantity. Raise InputError if that is unclear.

    `words` are those of the labels' name, and `subject` starts the message. Every rule looks at how most of the labels
    behave, so that a gap, a mistyped label or a rare class never changes the answer.
    """
    labels = labels[~np.isnan(labels)]
    values, counts = np.unique(labels, return_counts=True)
    if len(values) <= _FEW:
        is_all_different = len(values) > 5 and np.median(counts) == 1
        return bool(is_all_different or (len(values) > 5 and _QUANTITY_WORDS.intersection(words)))
    if np.count_nonzero(labels % 1) > max(1, len(labels) // 100):
        return True
    usual = float(np.median(counts))
    if _CLASS_WORDS.intersection(words) and usual > 1:
        return False
    if _QUANTITY_WORDS.intersection(words) or usual < 3:
        return True
    common = values[counts > 1]
    is_numbered = common[0] in (-1, 0, 1) and np.ptp(common) < 1.5 * len(common)
    is_even = counts.max() <= 3 * usual
    if is_numbered and (is_even or {"label", "labels"}.intersection(words)):
        return False
    # The counts of a quantity rise to a peak and fall again. Those of classes go up and down.
    has_one_peak = np.abs(np.diff(counts)).sum() < 3 * counts.max()
    if len(values) > 100 or (has_one_peak and not is_even) or (not is_numbered and (usual < 5 or not is_even)):
        return True
    raise InputError(
        f"{subject} has {len(values):,} whole numbers, from {values[0]:g} to {values[-1]:g}. Are they classes, or a "
        "quantity? Set data.task to classification or to regression (--set data.task=regression)"
    )
