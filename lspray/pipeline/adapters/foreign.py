"""Another library's estimator as a model.

The recipe's arguments name the `estimator`, its own `arguments`, its library's `version`, and the `form` in which
examples reach it. For classes they also have `class_weight`.
"""

import copy
import inspect
import warnings
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from lspray.data.findings import DataWarning
from lspray.errors import BadKey, InputError
from lspray.metrics import Predictions
from lspray.models.inputs import Candidates
from lspray.pipeline.adapters import skops_file
from lspray.pipeline.adapters.export import export
from lspray.pipeline.adapters.plain import Answer, PlainEstimator
from lspray.pipeline.examples import Arrays, Examples, prefixed, under
from lspray.pipeline.model import Arguments, Trainable, Training, by_code
from lspray.pipeline.steps.summaries import summarise
from lspray.pipeline.user_code import Imported, import_named

_SMOOTHING = 0.01  # of probabilities, as a forest's are often exactly 0
_THREAD_ARGUMENTS = ("n_jobs", "thread_count")
_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class ForeignModel(Trainable):
    """Multi-label data has an estimator for each label, and other data has one.

    An estimator that takes no sample weights has its probabilities multiplied by its entry in `class_weights`.
    `sample` is a few training rows, on which a plain copy of the estimator is checked before it is saved.
    """

    estimators: list[Any]
    arguments: Arguments
    class_weights: dict[int, np.ndarray] = field(default_factory=dict)
    converged: bool = True
    sample: Any = None

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        found = find_class(arguments["estimator"], arguments.get("estimator_path"))
        if found.member.__module__.startswith("sklearn.ensemble."):  # checking a plain copy of trees needs a kernel
            from lspray.estimators import tree_walk

            tree_walk.load()

    @classmethod
    def build(cls, arguments: Arguments) -> Any:
        """Return a new estimator. Unless it is told otherwise it gets one thread, as other fits run beside it."""
        name = arguments["estimator"]
        found = find_class(name, arguments.get("estimator_path"))
        if found.version != arguments["version"]:
            raise OSError(f"this worker has {name} at version {found.version}, and the driver {arguments['version']}")
        limits = {}
        if not found.member.__module__.startswith("sklearn."):  # its own default is one thread
            defaults = declared_arguments(found.member)
            limits = {key: 1 for key in _THREAD_ARGUMENTS if defaults.get(key, 1) in (None, -1)}
        return found.member(**limits | copy.deepcopy(arguments["arguments"]))

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        X, labels = inputs_of(arguments, examples), np.asarray(examples.labels)
        estimators, class_weights = [], {}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            for i, y in enumerate(labels.reshape(len(labels), -1).T):
                weights = weights_of_classes(arguments.get("class_weight"), y)
                if weights is not None and arguments.get("weighting") == "probabilities":
                    class_weights[i], weights = weights, None
                estimators.append(_fit(cls.build(arguments), X, y, weights))
        converged = all(warning.category is not ConvergenceWarning for warning in caught)
        return cls(estimators, arguments, class_weights, converged, sample_of(X))

    @property
    def training(self) -> Training:
        return Training(converged=self.converged)

    def scores(self, examples: Examples) -> np.ndarray:
        predicted = self.predict(examples)
        return predicted.values if predicted.scores is None else predicted.scores

    def predict(self, examples: Examples) -> Predictions:
        X = inputs_of(self.arguments, examples)
        if "class_weight" not in self.arguments:
            return Predictions(np.asarray(_answer(self.estimators[0], X).predicted, float).ravel())
        each = [_classify(estimator, X, self.class_weights.get(i)) for i, estimator in enumerate(self.estimators)]
        values, scores = zip(*each, strict=True)
        width = max(table.shape[1] for table in scores)
        tables = [np.pad(table, [(0, 0), (0, width - table.shape[1])], constant_values=-np.inf) for table in scores]
        return Predictions(np.stack(values, axis=1).ravel(), np.stack(tables, axis=1).reshape(-1, width))

    def to_arrays(self) -> Arrays:
        arrays = {f"class_weights/{i}": weights for i, weights in self.class_weights.items()}
        copies = [plain for estimator in self.estimators if (plain := _plain(estimator, self.sample))]
        if len(copies) < len(self.estimators):
            return arrays | skops_file.dump(self.estimators)
        for i, plain in enumerate(copies):
            arrays |= prefixed(f"plain/{i}/", plain.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        estimators: list[Any] = []
        while own := under(f"plain/{len(estimators)}/", arrays):
            estimators.append(PlainEstimator.from_arrays(own))
        if not estimators:
            estimators = _from_skops(arguments, arrays)
        return cls(estimators, arguments, {int(i): weights for i, weights in under("class_weights/", arrays).items()})


class BaselineModel(ForeignModel):
    """One of scikit-learn's estimators that lspray names itself, with what it needs around it."""

    @classmethod
    def build(cls, arguments: Arguments) -> Any:
        from sklearn import compose, decomposition, pipeline, preprocessing

        estimator = super().build(arguments)
        if width := arguments.get("dense_width"):
            return pipeline.make_pipeline(decomposition.TruncatedSVD(width, random_state=0), estimator)
        if type(estimator).__name__ == "SVR":  # its C and its tube are in the target's units
            return compose.TransformedTargetRegressor(estimator, transformer=preprocessing.StandardScaler())
        return estimator


def find_class(name: str, folder: str | None = None) -> Imported:
    imported = import_named("estimator", name, folder, "sklearn.svm.SVC")
    found = imported.member
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise BadKey("estimator", f"{name} is not a class with fit and predict")
    return imported


@cache
def declared_arguments(estimator_class: type) -> dict[str, Any]:
    """Return each constructor argument's default. "**" is among them if the class takes any name.

    Such a class, as XGBoost's are, passes names on to its bases, so their arguments count as its own.
    """
    declared: dict[str, Any] = {}
    for each in estimator_class.__mro__[:-1]:
        if "__init__" in vars(each):
            arguments = list(inspect.signature(vars(each)["__init__"]).parameters.values())[1:]
            named = {a.name: a.default for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)}
            declared = named | declared
            if not any(a.kind is a.VAR_KEYWORD for a in arguments):
                break
            declared["**"] = None
    return declared


def inputs_of(arguments: Arguments, examples: Examples) -> Any:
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


def copied(X: Any) -> Any:
    """An estimator may overwrite what it is given, and the next fit reads the same rows, so each call gets a copy."""
    if isinstance(X, list):
        return [example.copy() for example in X]
    return sparse.csr_matrix(X, copy=True) if sparse.issparse(X) else X.copy()


def sample_of(X: Any) -> Any:
    """Return a copy of a few rows of a table, or None for examples of unequal size."""
    return None if isinstance(X, list) else copied(X[:: max(1, X.shape[0] // _SAMPLE_ROWS)])


def weights_of_classes(class_weight: Any, y: np.ndarray) -> np.ndarray | None:
    """Return a weight for each class, from the resolved `class_weight` and the training labels."""
    if class_weight is None:
        return None
    counts = np.maximum(np.bincount(y), 1)
    if class_weight == "balanced":
        return len(y) / len(counts) / counts
    if class_weight == "positive_ratio":
        return counts[0] / counts
    return np.array(class_weight)


def _fit(estimator: Any, X: Any, y: np.ndarray, class_weights: np.ndarray | None) -> Any:
    from sklearn.dummy import DummyClassifier
    from sklearn.pipeline import Pipeline

    has_classes = y.dtype.kind != "f"
    if has_classes and not np.ptp(y):  # a label that no training example has
        estimator = DummyClassifier()
    weights = {}
    if class_weights is not None and not isinstance(estimator, DummyClassifier):
        name = f"{estimator.steps[-1][0]}__sample_weight" if type(estimator) is Pipeline else "sample_weight"
        weights[name] = class_weights[y]
    estimator.fit(copied(X), y.copy(), **weights)
    if has_classes and not hasattr(estimator, "classes_"):
        estimator.classes_ = np.unique(y)
    return estimator


def _answer(estimator: Any, X: Any) -> Answer:
    if isinstance(estimator, PlainEstimator):
        return estimator.answer(X)
    predicted = np.asarray(estimator.predict(copied(X))).ravel()
    if hasattr(estimator, "decision_function"):
        return Answer(predicted, margins=np.asarray(estimator.decision_function(copied(X)), float))
    if hasattr(estimator, "predict_proba"):
        return Answer(predicted, probabilities=np.asarray(estimator.predict_proba(copied(X)), float))
    return Answer(predicted)


def _classify(estimator: Any, X: Any, class_weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the scores. An estimator with neither margins nor probabilities is sure of its labels."""
    classes = np.asarray(estimator.classes_).astype(np.int64)
    if class_weights is None or len(classes) == 1:
        predicted, margins, probabilities = _answer(estimator, X)
    else:
        # By Bayes' rule, these are the probabilities that training with the weights aims at.
        weighted = estimator.predict_proba(copied(X)) * class_weights[classes]
        probabilities = weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1e-300)
        predicted, margins = classes[probabilities.argmax(axis=1)], None
    if not np.isin(predicted, classes).all():
        raise ValueError("the estimator predicts values that are not among the classes; is it a regressor?")
    if margins is not None:
        scores = np.c_[-margins, margins] / 2 if margins.ndim == 1 else margins
    else:
        shares = predicted[:, None] == classes if probabilities is None else probabilities
        scores = np.log(shares + _SMOOTHING / len(classes))
    return predicted.astype(np.int64), by_code(scores, classes)


def _plain(estimator: Any, sample: Any) -> PlainEstimator | None:
    """Return a plain copy of the estimator, unless it has none or the copy answers otherwise on the sample."""
    if isinstance(estimator, PlainEstimator):
        return estimator
    plain = export(estimator)
    if plain is None or sample is None:
        return plain
    theirs, ours = (_outputs(_answer(each, sample)) for each in (estimator, plain))
    tolerance = 1e-4 * np.abs(theirs).max()
    return plain if theirs.shape == ours.shape and np.abs(theirs - ours).max() <= tolerance else None


def _outputs(answer: Answer) -> np.ndarray:
    return next(part for part in reversed(answer) if part is not None)


def _from_skops(arguments: Arguments, arrays: Arrays) -> list[Any]:
    """scikit-learn does not promise that its objects work in another release, so there they are copied or tried."""
    import sklearn

    name = arguments["estimator"]
    estimators = skops_file.load(name, arrays)
    if not name.startswith("sklearn.") or _release(arguments["version"]) == _release(sklearn.__version__):
        return estimators
    copies = [export(estimator) for estimator in estimators]
    if all(copies):
        return copies
    versions = f"this model of {name} is from scikit-learn {arguments['version']}, and this is {sklearn.__version__}"
    advice = "install that version, or run the model's sweep again"
    try:
        for estimator in estimators:
            _answer(estimator, np.zeros((1, estimator.n_features_in_), np.float32))
    except Exception as error:
        raise InputError(f"{versions}, where it fails ({type(error).__name__}: {error}); {advice}") from None
    warnings.warn(f"{versions}, where its answers may differ; to be sure, {advice}", DataWarning, stacklevel=2)
    return estimators


def _release(version: str) -> list[str]:
    return version.split(".")[:2]
