"""An ensemble's weights, from its candidates' out-of-fold predictions (Caruana et al., 2004)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lspray.metrics.sampling import even_sample

_BAGS, _STEPS = 20, 10
_MOST_ROWS, _FEW_ROWS = 50_000, 5000
_LEAST_SHARE = 0.01


def mix_weights(tables: Sequence[Any], labels: Any, most: int) -> dict[int, float]:
    """Weights for at most `most` of the tables, which hold probabilities or real-valued predictions.

    A mix grows by whichever candidate lowers its loss most, with repeats allowed. On few examples that follows the
    noise, so many mixes are grown, each on a bootstrap sample and from half of the candidates, and averaged.
    """
    rows, random = even_sample(len(labels), _MOST_ROWS), np.random.default_rng(0)
    is_real = labels.dtype.kind == "f"
    parts = np.array([table[rows] - labels[rows] if is_real else table[rows, labels[rows]] for table in tables])
    counts = np.zeros(len(tables))
    if len(rows) > _FEW_ROWS:
        counts += _greedy(parts, 2 * _STEPS, is_real)
    for _ in range(_BAGS * (len(rows) <= _FEW_ROWS)):
        some = np.sort(random.permutation(len(tables))[: max(_STEPS, len(tables) // 2)])
        counts[some] += _greedy(parts[some][:, random.integers(len(rows), size=len(rows))], _STEPS, is_real)
    kept = [int(i) for i in np.argsort(-counts, kind="stable")[:most] if counts[i] >= _LEAST_SHARE * counts.sum()]
    return {i: float(counts[i] / counts[kept].sum()) for i in kept}


def _greedy(parts: Any, steps: int, is_real: bool) -> Any:
    """How often each candidate is taken. `parts` are errors, or probabilities of the true class."""
    counts, total = np.zeros(len(parts)), np.zeros(parts.shape[1])
    for step in range(1, steps + 1):
        mixes = (total + parts) / step
        losses = (mixes**2 if is_real else -np.log(mixes)).mean(axis=1)
        # Rounded, so that near ties go to the earlier candidate on any processor.
        chosen = np.argmin(np.round(losses / (losses.min() or 1), 9))
        counts[chosen] += 1
        total += parts[chosen]
    return counts
