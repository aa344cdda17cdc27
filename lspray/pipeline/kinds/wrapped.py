"""A trained estimator of another library: its input, its scores, and its saved form, which is no pickle."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from lspray.errors import InputError
from lspray.metrics import Predictions
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds.base import Trained, Training, by_code
from lspray.pipeline.kinds.user_code import TRUST, is_trusted
from lspray.pipeline.summaries import summarise

_SMOOTHING = 0.01  # of probabilities, as a forest's are often exactly 0


@dataclass(frozen=True)
class Wrapped(Trained):
    """Multi-label data has an estimator for each label. `arguments` are the recipe's."""

    estimators: list[Any]
    arguments: dict[str, Any]
    converged: bool = True

    @property
    def training(self) -> Training:
        return Training(converged=self.converged)

    def predict(self, examples: Examples) -> Predictions:
        X = _inputs(self.arguments, examples)
        if "class_weight" not in self.arguments:
            return Predictions(np.asarray(self.estimators[0].predict(X), float).ravel())
        values, scores = zip(*(_classify(estimator, X) for estimator in self.estimators), strict=True)
        width = max(table.shape[1] for table in scores)
        tables = [np.pad(table, [(0, 0), (0, width - table.shape[1])], constant_values=-np.inf) for table in scores]
        return Predictions(np.stack(values, axis=1).ravel(), np.stack(tables, axis=1).reshape(-1, width))

    def arrays(self) -> Arrays:
        import skops.io

        try:
            name, content = "skops", skops.io.dumps(self.estimators, compression=8)
        except Exception as error:
            name, content = "unsaved", f"skops cannot store it ({type(error).__name__}: {error})".encode()
        return {name: np.frombuffer(content, np.uint8)}


def train(build: Callable[[], Any], arguments: dict[str, Any], examples: Examples) -> Wrapped:
    from sklearn.exceptions import ConvergenceWarning

    X, labels = _inputs(arguments, examples), np.asarray(examples.labels)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        estimators = [_fit(build(), X, y, arguments.get("class_weight")) for y in labels.reshape(len(labels), -1).T]
    return Wrapped(estimators, arguments, all(warning.category is not ConvergenceWarning for warning in caught))


def restore(arguments: dict[str, Any], arrays: Arrays) -> Wrapped:
    """skops rebuilds objects without running their code, but a class that a stranger names could still do harm."""
    import skops.io

    if "unsaved" in arrays:
        raise InputError(
            f"this model of {arguments['estimator']} was not saved: {arrays['unsaved'].tobytes().decode()}"
        )
    content = arrays["skops"].tobytes()
    types = skops.io.get_untrusted_types(data=content)
    if strange := sorted(name for name in types if not is_trusted(name) and not _is_plain(name)):
        packages = ",".join(sorted({name.partition(".")[0] for name in strange}))
        raise InputError(
            f"loading this model would import {', '.join(strange[:8])}; if you trust it, set {TRUST}={packages}"
        )
    try:
        return Wrapped(skops.io.loads(content, trusted=types), arguments)
    except ImportError as error:
        raise InputError(f"this model needs {arguments['estimator']}: {error}; install it, or set PYTHONPATH") from None


def _is_plain(name: str) -> bool:
    """A class that scikit-learn itself defines. Its modules also hold functions, and names from other packages."""
    module, _, member = name.rpartition(".")
    if name == "numpy.dtype" or not name.startswith("sklearn.") or "test" in module or "_build" in module:
        return name == "numpy.dtype"
    found = getattr(import_module(module), member, None)
    return isinstance(found, type) and found.__module__.partition(".")[0] in ("sklearn", "_loss")


def _inputs(arguments: dict[str, Any], examples: Examples) -> Any:
    """Bags are a list of (candidates, features). Series are as aeon takes them: time last, and one channel flat."""
    x, form = examples.X, arguments["form"]
    if form == "summaries":
        return summarise(x, arguments["summary"])
    if form == "rows":
        if isinstance(x, Candidates) and len(x.starts) > len(x):
            raise InputError("this model was trained on examples of one row each, and these have several")
        return examples.rows
    each = [x.dense(slice(start, stop)) for start, stop in pairwise(x.offsets)]
    if form == "bags":
        return each
    series = [np.ascontiguousarray(frames.T, float) for frames in each]
    if np.ptp(np.diff(x.offsets)):
        return series
    return np.stack(series)[:, 0] if x.n_features == 1 else np.stack(series)


def _fit(estimator: Any, X: Any, y: Any, class_weight: Any) -> Any:
    from sklearn.dummy import DummyClassifier
    from sklearn.utils.validation import has_fit_parameter

    if y.dtype.kind != "f" and not np.ptp(y):  # a label that no training example has
        estimator = DummyClassifier()
    if (
        class_weight is None
        or isinstance(estimator, DummyClassifier)
        or not has_fit_parameter(estimator, "sample_weight")
    ):
        estimator.fit(X, y)
    else:
        counts = np.maximum(np.bincount(y), 1)
        named = {"balanced": len(y) / len(counts) / counts, "positive_ratio": counts[0] / counts}
        weights = named[class_weight] if isinstance(class_weight, str) else np.array(class_weight)
        estimator.fit(X, y, sample_weight=weights[y])
    if y.dtype.kind != "f" and not hasattr(estimator, "classes_"):
        estimator.classes_ = np.unique(y)
    return estimator


def _classify(estimator: Any, X: Any) -> tuple[Any, Any]:
    """An estimator with neither margins nor probabilities is sure of its labels."""
    classes, values = np.asarray(estimator.classes_), np.asarray(estimator.predict(X)).ravel()
    if not np.isin(values, classes).all():
        raise ValueError("the estimator predicts values that are no class; is it a regressor?")
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), float)
        scores = np.c_[-scores, scores] / 2 if scores.ndim == 1 else scores
    else:
        p = estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else values[:, None] == classes
        scores = np.log(np.asarray(p, float) + _SMOOTHING / len(classes))
    return values.astype(np.int64), by_code(scores, classes.astype(np.int64))
