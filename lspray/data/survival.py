"""Survival outcomes. While a file is read they are labels, spelt as is usual: 12 for an event, and 12+ if censored.

A `Dataset` holds them as scikit-survival does, in a structured array with the fields `event` and `time`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

OUTCOME = np.dtype([("event", bool), ("time", np.float64)])


def written_outcome(time: float, event: bool) -> str:
    return f"{time:.15g}" if event else f"{time:.15g}+"


def read_outcomes(texts: Sequence[str]) -> NDArray[np.void]:
    """Return the outcomes that `written_outcome` spelt."""
    return np.array([(not text.endswith("+"), float(text.removesuffix("+"))) for text in texts], OUTCOME)
