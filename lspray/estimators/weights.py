"""Sample weights, class weights and costs: checked, and as arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError, check_choice
from lspray.models.base import Vector
from lspray.models.inputs import Index


def _nonnegative(name: str, values: Any, shape: tuple[int, ...]) -> Vector:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, of shape {shape}") from None
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}; got {array.shape}")
    if len(wrong := np.argwhere(~np.isfinite(array) | (array < 0))):
        raise InputError(f"{name}{wrong[0].tolist()} must be finite and 0 or more; got {array[tuple(wrong[0])]}")
    return array


def loss_weights_of(sample_weight: Any, n: int) -> Vector:
    """(n,) the sample weights over their sum."""
    weights = np.ones(n) if sample_weight is None else _nonnegative("sample_weight", sample_weight, (n,))
    if not weights.any():
        raise InputError("sample_weight is zero for every example")
    return weights / weights.sum()


def class_weights(class_weight: Any, classes: NDArray[Any], codes: Index, loss_weights: Vector) -> Vector:
    """Return each class's weight, (K,), from None, "balanced" or a mapping. It multiplies its examples' weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        check_choice("class_weight, unless it maps labels to weights,", class_weight, ["balanced"])
        mass = np.bincount(codes, loss_weights, len(classes))
        return np.divide(1 / np.count_nonzero(mass), mass, out=np.zeros(len(classes)), where=mass > 0)
    labels = classes.tolist()
    # A fold may lack a class that is given a weight. That is a slip of the pen only if another class goes without.
    if (unknown := [key for key in class_weight if key not in labels]) and any(k not in class_weight for k in labels):
        raise InputError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels}")
    return _nonnegative("class_weight", [class_weight.get(label, 1.0) for label in labels], (len(labels),))


def costs_of(loss: str, cost_matrix: Any, n_classes: int) -> Vector:
    """Δ, (K, K), with the true class by row."""
    if cost_matrix is None:
        return (1 - np.eye(n_classes)) * (loss != "none")
    if loss == "none":
        raise InputError("loss='none' asks for no margin, so it takes no cost_matrix; remove one of them")
    costs = _nonnegative("cost_matrix", cost_matrix, (n_classes, n_classes))
    if len(wrong := np.flatnonzero(costs.diagonal())):
        raise InputError(f"cost_matrix[{wrong[0]}, {wrong[0]}] must be 0: a right answer costs nothing")
    return costs


def check_weights(class_weight: Any, loss: str, cost_matrix: Any) -> None:
    """What can be checked of `class_weight` and `cost_matrix` before the classes are known."""
    named = np.fromiter(class_weight if isinstance(class_weight, Mapping) else [0], object)
    class_weights(class_weight, named, np.zeros(1, np.int64), np.ones(1))
    has_rows = isinstance(cost_matrix, list | tuple) or np.ndim(cost_matrix)
    costs_of(loss, cost_matrix, len(cost_matrix) if has_rows else 2)
