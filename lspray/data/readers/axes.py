"""Which axis of an (n, A, B) array of series is time. lspray has (n, steps, channels); aeon and sktime the reverse.

The channels are taken to come first if the middle axis has at most 12 entries, and the last axis is smoother or ten
times as long.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.readers.named_arrays import Arrays

_SAMPLE = 100  # examples
_FEW = 12  # so few steps would hardly be a series
_LOPSIDED = 10  # times as many channels as steps are hardly ever meant
_SMOOTHER = 0.2  # a clear lead in the correlation of neighbouring values


def has_channels_first(arrays: Arrays, X: NDArray[Any]) -> bool:
    """Decide by the arrays beside X, then by its shape and by the axis along which its values run smoothly."""
    spec, (n, first, second) = arrays.request.spec, X.shape
    if first >= second or (n, first) in (arrays.shape("label"), arrays.shape("mask")):
        return False
    if (n, second) in (arrays.shape("label"), arrays.shape("mask")) and spec.structure in ("tagged", "sequences"):
        return _noted(arrays, X.shape)
    along_first, along_second = _smoothness(X, 1), _smoothness(X, 2)
    if spec.structure != "sequences" and spec.window is None:
        if spec.structure is None and 1 < first <= _FEW and second >= 4 * first and along_second > 0.5:
            message = (
                f"{_described(arrays, X.shape)}, and is read as bags of {first} candidates. If it holds series of "
                f"{first} channels, as its smooth values suggest, set 'structure: sequences'."
            )
            arrays.request.findings.append(Finding(FindingKind.SERIES_AS_BAGS, Action.KEPT, message, key="structure"))
        return False
    if along_first > along_second + _SMOOTHER:
        return False
    is_smoother = along_second > along_first + _SMOOTHER
    if second >= _LOPSIDED * first and (is_smoother or first <= _FEW):
        return _noted(arrays, X.shape)
    if is_smoother and first <= _FEW:
        return _noted(arrays, X.shape)
    if is_smoother:
        problem = f"its shape is {X.shape}, and it runs smoothly along its last axis, where lspray expects the channels"
        advice = f"set 'channels: first' if there are {first} channels, or 'channels: last' if there are {second}"
        raise arrays.error("X", f"{problem}; {advice}")
    return False


def _described(arrays: Arrays, shape: tuple[int, ...]) -> str:
    return f"{arrays.source}: the array '{arrays.name('X')}' has the shape {shape}"


def _noted(arrays: Arrays, shape: tuple[int, ...]) -> bool:
    message = (
        f"{_described(arrays, shape)}, and is read as series of {shape[2]} steps and {shape[1]} channels. "
        "For the reverse, set 'channels: last'."
    )
    arrays.request.findings.append(Finding(FindingKind.ARRAY_LAYOUT, Action.READ_AS, message, key="channels"))
    return True


def _smoothness(X: NDArray[Any], axis: int) -> float:
    """Return the correlation of neighbours along an axis, within each line along it. It is 0 for too short an axis."""
    if X.shape[axis] < 4:
        return 0
    lines = np.moveaxis(X[:: max(1, len(X) // _SAMPLE)].astype(np.float64), axis, -1)
    with warnings.catch_warnings(action="ignore"):  # NumPy's, about lines that are all padding
        lines = lines - np.nanmean(lines, axis=-1, keepdims=True)
        products = np.nansum(lines[..., 1:] * lines[..., :-1], axis=-1) / np.nansum(lines**2, axis=-1)
        return float(np.nan_to_num(np.nanmean(products)))
