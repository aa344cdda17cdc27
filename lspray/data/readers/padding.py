"""Examples of unequal size, padded to fill an (n, T, D) array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.readers.named_arrays import Arrays

_IGNORED = -100  # PyTorch's label for a position that is not there


def real_rows(arrays: Arrays, X: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Return (n, T): which rows are not padding, by `lengths`, `mask`, or NaN or a label of -100 at an end.

    Return None if nothing says that there is padding.
    """
    n, length = X.shape[:2]
    if arrays.name("lengths") and (arrays.is_certain("lengths") or np.prod(arrays.shape("lengths")) == n):
        lengths = arrays.integers("lengths", vector=True)
        if lengths is None or lengths.shape != (n,) or lengths.min() < 1 or lengths.max() > length:
            raise arrays.error("lengths", f"X holds {n} padded examples, so it must be {n} sizes from 1 to {length}")
        return _by_lengths(arrays, X, np.arange(length) < lengths[:, None])
    if arrays.shape("mask") == (n, length):
        role, kept = "mask", np.asarray(arrays.array("mask")) != 0
        if _is_filler(X[kept]) and not _is_filler(X[~kept]) and not kept.all():
            raise arrays.error("mask", "it marks the padding; it must be true for the rows that are real")
    else:
        role, kept = "X", ~np.isnan(X).all(axis=2)
        if arrays.shape("label") == (n, length) and np.asarray(arrays.array("label")).dtype.kind in "if":
            kept &= np.asarray(arrays.array("label")) != _IGNORED
        kept = _inside(kept)
    if len(faulty := np.flatnonzero(~kept.any(axis=1))):
        i = faulty[0]
        raise arrays.error(role, f"example {i} is all padding")
    return None if kept.all() and role == "X" else kept


def _by_lengths(arrays: Arrays, X: NDArray[Any], kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Keras pads at the start unless it is told otherwise."""
    before = kept[:, ::-1]
    return before if not kept.all() and _is_filler(X[~before]) and not _is_filler(X[~kept]) else kept


def _is_filler(rows: NDArray[Any]) -> bool:
    return bool(np.isnan(rows).all() or not rows.any())


def _inside(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """From each example's first marked row to its last."""
    return np.logical_or.accumulate(marked, axis=1) & np.logical_or.accumulate(marked[:, ::-1], axis=1)[:, ::-1]


def is_padded_with_zeros(arrays: Arrays, X: NDArray[Any]) -> bool:
    """Zeros can be data. Padding is at one end, is of differing lengths, and leaves no such rows in the middle."""
    filled = np.asarray(X.any(axis=2))
    sizes = filled.sum(axis=1)
    at_one_end = filled[:, 0].all() or filled[:, -1].all()
    if not (at_one_end and np.array_equal(filled, _inside(filled)) and sizes.min() < sizes.max()):
        return False
    message = (
        f"{arrays.source}: {np.sum(sizes < X.shape[1])} examples of '{arrays.name('X')}' start or end with rows of "
        f"zeros, which are left out as padding. If they are data, give the true lengths in an array "
        f"'lengths{arrays.suffix}'."
    )
    arrays.request.findings.append(Finding(FindingKind.PADDING, Action.LEFT_OUT, message))
    return True


def without_zeros(X: NDArray[Any]) -> NDArray[np.bool_]:
    """Return (n, T): each example's rows from its first that is not all zeros to its last, or all if it has none."""
    kept = _inside(np.asarray(X.any(axis=2)))
    kept[~kept.any(axis=1)] = True
    return kept
