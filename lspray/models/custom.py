"""A user's own model as a hinge oracle. It runs as Python, and all that the model returns is checked."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from lspray.errors import InputError
from lspray.models.base import Vector

METHODS = {"joint_features": "x, y", "loss": "truth, y", "decode": "x, w, truth"}


def check_model(model: Any) -> None:
    """Raise `InputError` unless `model` is an instance with all of METHODS."""
    if isinstance(model, type):
        raise InputError(f"model must be an instance, such as {model.__name__}(), and not the class")
    for name, arguments in METHODS.items():
        if not callable(getattr(model, name, None)):
            raise InputError(f"model needs a method {name}({arguments}), and {type(model).__name__} has none")


def read_only(w: Vector) -> Vector:
    """A view of w that a user's code cannot write to."""
    view = w.view()
    view.flags.writeable = False
    return view


def loss_of(model: Any, truth: Any, y: Any, i: int) -> float:
    """Δ(truth, y) for example i, checked."""
    loss = model.loss(truth, y)
    if not isinstance(loss, Real | np.bool_) or not 0 <= float(loss) < math.inf:
        raise InputError(f"model.loss must return a finite number, 0 or more; for example {i} it gave {loss!r}")
    return float(loss)


def _features_of(model: Any, x: Any, y: Any, i: int, size: int | None = None) -> Vector:
    given = model.joint_features(x, y)
    try:
        features = np.asarray(given.toarray() if sparse.issparse(given) else given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"model.joint_features must return numbers; for example {i} it gave {given!r:.60}") from None
    if features.shape not in ((features.size,), (1, features.size)) or not features.size:
        raise InputError(f"model.joint_features must return a vector; for example {i} it gave shape {features.shape}")
    if size not in (None, features.size):
        raise InputError(f"model.joint_features gave {size} numbers at first, then {features.size} for example {i}")
    if not np.isfinite(features).all():
        raise InputError(f"model.joint_features gave NaN or infinity for example {i}")
    return features.ravel()


class CustomOracle:
    """θ is w itself, and a plane's slope is φ(x, y) − φ(x, truth). Only the non-zeros of the truths' φ are kept."""

    def __init__(self, model: Any, X: list[Any], y: list[Any], loss_weights: Vector) -> None:
        self.model, self.X, self.y, self.loss_weights = model, X, y, loss_weights
        self.size = len(_features_of(model, X[0], y[0], 0))
        self.widths = np.full(len(X), self.size, np.int64)
        self._truths = []
        for i, (x, truth) in enumerate(zip(X, y, strict=True)):
            if loss := loss_of(model, truth, truth, i):
                raise InputError(f"model.loss must be 0 for the truth itself; for example {i} it gave {loss}")
            features = _features_of(model, x, truth, i, self.size)
            self._truths.append((places := np.flatnonzero(features), features[places]))

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        theta[:] = w

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        rival, (places, values) = self.model.decode(self.X[i], read_only(theta), self.y[i]), self._truths[i]
        mu[:] = _features_of(self.model, self.X[i], rival, i, self.size)
        mu[places] -= values
        loss = loss_of(self.model, self.y[i], rival, i) + float(theta @ mu)
        if loss < 0:  # an approximate decoder can find less than the truth, whose plane is flat
            mu[:] = 0.0
        return max(loss, 0.0)

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        out += scale * mu

    def norm(self, i: int, mu: Vector) -> float:
        return float(mu @ mu)
