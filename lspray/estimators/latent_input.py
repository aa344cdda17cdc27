"""Turn the forms of X that the latent estimators take into checked `Candidates`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import column_or_1d, validate_data

from lspray.errors import InputError
from lspray.models.candidates.shared_passes import ChosenBags
from lspray.models.inputs import Candidates, offsets_of


def _floats(values: Any, name: str, **options: Any) -> Any:
    if type(values) is np.ndarray and values.dtype == np.float32 and values.ndim == 2 and values.size:
        return np.ascontiguousarray(values)  # scikit-learn's check is a tenth of a small fit
    try:
        with np.errstate(over="ignore"):  # what float32 cannot hold becomes infinite, and is named later
            return check_array(values, dtype=np.float32, order="C", ensure_all_finite=False, **options)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _is_ragged(X: Any) -> bool:
    listed = isinstance(X, list | tuple) or (getattr(X, "dtype", None) == np.dtype(object) and X.ndim == 1)
    if not listed or not len(X):
        return False
    first = next(iter(X))
    if hasattr(first, "shape"):
        return len(first.shape) == 2
    return isinstance(first, list | tuple) and np.ndim(first[:1]) == 2


def _check_room_for_dense(matrices: list[Any]) -> None:
    """Refuse sparse bags whose dense copy, which is made twice over, could not fit in memory."""
    size = 4 * sum(math.prod(matrix.shape) for matrix in matrices)
    if 2 * size > psutil.virtual_memory().total:
        raise InputError(
            f"the sparse bags would take {size / 1e9:,.0f} GB as dense candidates, which is too much for this machine;"
            " keep fewer features, as with scikit-learn's TruncatedSVD"
        )


def _from_list(X: Any) -> Candidates:
    _check_room_for_dense([bag for bag in X if sparse.issparse(bag)])
    bags = []
    for i, given in enumerate(X):
        bag = given.astype(np.float32).toarray() if sparse.issparse(given) else given
        if isinstance(bag, list | tuple | np.ndarray) and getattr(bag, "ndim", None) != 0 and not len(bag):
            raise InputError(f"example {i} has no candidates")
        if sparse.issparse(bag):
            bag = bag.toarray()
        plain = type(bag) is np.ndarray and bag.ndim == 2 and bag.dtype.kind in "fiub" and bag.size
        bags.append(bag if plain else _floats(bag, f"example {i}"))
        if bags[i].shape[1] != bags[0].shape[1]:
            raise InputError(f"example {i} has {bags[i].shape[1]} features, but example 0 has {bags[0].shape[1]}")
    with np.errstate(over="ignore"):
        rows = np.concatenate(bags, dtype=np.float32)
    return Candidates.listed(np.ascontiguousarray(rows), offsets_of(map(len, bags)))


def _from_array(X: Any) -> Candidates:
    array = _floats(X, "X", allow_nd=True)
    if array.ndim > 3 or not array.size:
        raise InputError(f"X must be (n, D), (n, H, D) or a list of (H, D), none of them 0; got shape {array.shape}")
    rows = array.reshape(-1, array.shape[-1])
    return Candidates.listed(rows, np.arange(0, len(rows) + 1, len(rows) // len(array)))


def _from_packed(x: Candidates) -> Candidates:
    """The kernels check no index, so every one is checked here."""
    starts, offsets = np.asarray(x.starts), np.asarray(x.offsets)
    if any(index.ndim != 1 or index.dtype.kind not in "iu" for index in (starts, offsets)):
        raise InputError("Candidates: starts and offsets must be flat arrays of integers")
    if len(offsets) < 2 or offsets[0] != 0 or offsets[-1] != len(starts):
        raise InputError(f"Candidates: offsets must run from 0 to the number of candidates, {len(starts)}")
    if len(empty := np.flatnonzero(offsets[1:] <= offsets[:-1])):
        raise InputError(f"example {empty[0]} has no candidates")
    rows = _floats(x.rows, "Candidates.rows")
    if min(x.parts, x.gap) < 1 or starts.min() < 0 or int(starts.max()) + (x.parts - 1) * x.gap >= len(rows):
        raise InputError(f"Candidates: starts, parts and gap must stay within the {len(rows)} rows")
    return replace(x, rows=rows, starts=starts.astype(np.int64, copy=False), offsets=offsets.astype(np.int64))


def _check_finite(x: Candidates) -> None:
    if np.isfinite(np.vdot(x.rows, x.rows)):  # the quickest pass; an overflow only leads to the search below
        return
    wrong: Any = ~np.isfinite(x.rows).all(axis=1)
    for m in np.flatnonzero(wrong[x.starts[:, None] + x.gap * np.arange(x.parts)].any(axis=1))[:1]:
        i, feature = np.searchsorted(x.offsets, m, "right") - 1, np.argmin(np.isfinite(x.dense(slice(m, m + 1))))
        place = f"example {i}, candidate {m - x.offsets[i]}, feature {feature}"
        raise InputError(f"X contains NaN, infinity or a value too large for float32 at {place}")


def as_candidates(X: Any) -> Candidates:
    """Check X and pack it. `Candidates` and C-ordered float32 arrays are not copied, and sparse bags become dense."""
    if sparse.issparse(X):
        raise InputError("X is sparse, and candidates must be dense; use X.toarray()")
    if isinstance(X, Candidates):
        x = _from_packed(X)
    elif _is_ragged(X):
        x = _from_list(X)
    else:
        x = _from_array(X)
    _check_finite(x)
    return x


def _fitted_width(estimator: Any) -> int:
    return estimator.coef_.shape[-1] if hasattr(estimator, "coef_") else estimator.n_features_in_


def checked_candidates(estimator: Any, X: Any, reset: bool) -> Any:
    """X, whose features the estimator notes if `reset`, and otherwise must have been fitted to."""
    if reset and isinstance(X, ChosenBags):  # their rows are checked already, and have no names
        estimator.n_features_in_ = X.n_features
        return X
    x = as_candidates(X)
    if not reset and x.n_features != (width := _fitted_width(estimator)):
        expected = f"{type(estimator).__name__} is expecting {width} features as input"
        raise InputError(f"X has {x.n_features} features, but {expected}")
    if hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):  # scikit-learn compares the names
        validate_data(estimator, X if hasattr(X, "columns") else x.dense(slice(1)), reset=reset, skip_check_array=True)
    elif reset:
        estimator.n_features_in_ = x.n_features
    return x


def one_label_each(y: Any, n: int) -> NDArray[Any]:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    try:
        labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(labels) != n:
        raise InputError(f"X has {n} examples, but y has {len(labels)} labels")
    return labels
