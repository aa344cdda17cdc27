"""Harrell's concordance index, which the estimators and the metrics both report.

A pair is *comparable* if one example is known to have had its event first: the other's time is later, or is the same
time but censored. It is *concordant* if that example has the higher risk. Equal risks count as a half.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Index = NDArray[np.int64]


class Pairs(NamedTuple):
    """For each example, the pairs that it is in. Every pair is counted at both of its ends."""

    concordant: Vector
    comparable: Vector


def count_pairs(events: NDArray[np.bool_], times: Vector, risks: Vector) -> Pairs:
    """Count each example's comparable and concordant pairs, in O(n log² n).

    The examples are numbered by time, with censoring after an event at the same time. Two numbers that differ agree
    down to some bit, where the earlier has 0 and the later has 1. So each pair is met once, at that bit.
    """
    turns = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    concordant, comparable = np.zeros(len(times)), np.zeros(len(times))
    for bit in range(int(turns.max(initial=0)).bit_length()):
        is_late = (turns >> bit) % 2 == 1
        is_early = ~is_late & events
        prefixes = turns >> (bit + 1)
        lower, total = _count_lower(prefixes, ranks, is_early, is_late)
        concordant[is_early] += lower
        comparable[is_early] += total
        lower, total = _count_lower(prefixes, ranks, is_late, is_early)
        concordant[is_late] += total - lower
        comparable[is_late] += total
    return Pairs(concordant, comparable)


def _count_lower(
    prefixes: Index, ranks: Index, these: NDArray[np.bool_], others: NDArray[np.bool_]
) -> tuple[Vector, Index]:
    """For each of `these`, count the `others` of the same prefix: those of lower rank (ties as halves), and all."""
    floors = prefixes * len(ranks)
    keys = floors + ranks
    table = np.sort(keys[others])
    first, last = np.searchsorted(table, floors[these]), np.searchsorted(table, floors[these] + len(ranks))
    middle = (np.searchsorted(table, keys[these], "left") + np.searchsorted(table, keys[these], "right")) / 2
    return middle - first, last - first


def concordance(events: NDArray[np.bool_], times: Vector, risks: Vector) -> float:
    """Return the fraction of comparable pairs that are concordant, or NaN if no pair is comparable."""
    pairs = count_pairs(events, times, risks)
    if not pairs.comparable.any():
        return math.nan
    return float(pairs.concordant.sum() / pairs.comparable.sum())
