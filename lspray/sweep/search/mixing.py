"""An ensemble's weights, from its candidates' out-of-fold predictions (Caruana et al., 2004)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_STEPS = 20
_MOST_ROWS = 50_000


def mix_weights(tables: Sequence[Any], labels: Any, most: int) -> dict[int, float]:
    """Weights for at most `most` of the tables, which hold probabilities or real-valued predictions.

    The mix grows by whichever candidate lowers its loss most, again and again, with repeats allowed.
    """
    rows = np.arange(0, len(labels), -(-len(labels) // _MOST_ROWS))
    if labels.dtype.kind == "f":
        candidates = np.array([table[rows] - labels[rows] for table in tables])
    else:
        candidates = np.array([table[rows, labels[rows]] for table in tables])
    counts, total = np.zeros(len(tables)), np.zeros(len(rows))
    for step in range(1, _STEPS + 1):
        mixes = (total + candidates) / step
        losses = (mixes**2 if labels.dtype.kind == "f" else -np.log(mixes)).mean(axis=1)
        if np.count_nonzero(counts) == most:
            losses[counts == 0] = np.inf
        # Rounded, so that near ties go to the earlier candidate on any processor.
        chosen = int(np.argmin(np.round(losses / (losses.min() or 1), 9)))
        counts[chosen] += 1
        total += candidates[chosen]
    return {int(i): float(counts[i] / _STEPS) for i in np.flatnonzero(counts)}
