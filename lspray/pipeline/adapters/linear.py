"""Our compiled estimators as models."""

import json
import warnings
from dataclasses import dataclass, fields
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

import lspray
from lspray.estimators.arguments import RegressorArguments
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.adapters.linear_evidence import evidence_of
from lspray.pipeline.examples import Arrays, Examples, under
from lspray.pipeline.model import Arguments, Decoded, Trainable, Training, by_code
from lspray.support.garbage import collecting_rarely

REST = -1
Pair = tuple[int, int]


class Member(NamedTuple):
    """An estimator. A binary one's labels 0 and 1 stand for the two classes of `pair`; the first may be REST."""

    estimator: Any
    pair: Pair | None = None


@dataclass(frozen=True)
class LinearModel(Trainable):
    """One joint estimator, or one for each class or pair of classes. They are saved as their fitted attributes."""

    estimator_name: ClassVar[str]  # in `lspray`
    members: list[Member]

    @property
    def estimator(self) -> Any:
        """The joint estimator, or the first of the binary ones."""
        return self.members[0].estimator

    @classmethod
    def estimator_class(cls) -> Any:
        with collecting_rarely():
            return getattr(lspray, cls.estimator_name)

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        cls.estimator_class()

    @classmethod
    def for_estimator(cls, arguments: Arguments) -> Arguments:
        """Return the arguments of the estimator's constructor. JSON holds an infinite alpha as text."""
        own = {name: value for name, value in arguments.items() if name != "multiclass"}
        return own | {"alpha": float(arguments["alpha"])}

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        """Each member begins from its like in `start`."""
        make = cls.estimator_class()
        if hasattr(make, "n_jobs"):
            make = partial(make, n_jobs=threads)
        starts = {pair: {"start": fitted} for fitted, pair in start.members} if start else {}
        multiclass, own = arguments.get("multiclass", "joint"), cls.for_estimator(arguments)
        labels = np.asarray(examples.labels)
        if multiclass == "joint":
            joint = make(**for_present_classes(own, labels))
            return cls([Member(fit_quietly(joint, examples.X, labels, **starts.get(None, {})))])
        present = np.unique(labels).tolist()
        pairs = [(REST, code) for code in present] if multiclass == "ovr" else combinations(present, 2)
        return cls([Member(_fit_pair(make, own, examples, pair, starts.get(pair, {})), pair) for pair in pairs])

    @property
    def training(self) -> Training:
        estimators = [member.estimator for member in self.members]
        objective = sum(estimator.objective_ for estimator in estimators)
        passes = sum(estimator.n_passes_ for estimator in estimators)
        return Training(float(objective), all(estimator.converged_ for estimator in estimators), int(passes))

    def to_arrays(self) -> Arrays:
        """Attributes that are no arrays go together, as JSON, under the name `members`."""
        arrays, plain = Arrays(), []
        for i, (estimator, pair) in enumerate(self.members):
            others = {}
            for name, value in vars(estimator).items():
                if _is_fitted(name) and isinstance(value, np.ndarray):
                    arrays[f"{i}/{name}"] = value
                elif _is_fitted(name):
                    others[name] = value
            plain.append({"pair": pair, "fitted": others})
        return arrays | {"members": np.frombuffer(json.dumps(plain, default=np.generic.item).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        members = []
        for i, plain in enumerate(json.loads(arrays["members"].tobytes())):
            estimator = cls.estimator_class()(**cls.for_estimator(arguments))
            fitted = plain["fitted"] | under(f"{i}/", arrays)
            vars(estimator).update({name: value for name, value in fitted.items() if _is_fitted(name)})
            members.append(Member(estimator, plain["pair"]))
        return cls(members)


class LatentModel(LinearModel):
    """A class for each example, with a hidden value."""

    estimator_name = "LatentClassifier"

    @property
    def is_joint(self) -> bool:
        return self.members[0].pair is None

    def scores(self, examples: Examples) -> np.ndarray:
        if self.is_joint:
            return by_code(self.estimator.class_scores(examples.X), self.estimator.classes_)
        return self._contests(examples)[1]

    def predict(self, examples: Examples) -> Predictions:
        if self.is_joint:
            return super().predict(examples)
        standings, margins = self._contests(examples)
        return Predictions(standings.argmax(axis=1), margins)  # votes would rank the examples coarsely

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        if self.is_joint:
            scores = self.scores(examples)
            codes = scores.argmax(axis=1) if codes is None else codes
            return Decoded(codes, scores.max(axis=1), self.estimator.predict_latent(examples.X, codes))
        standings = self._contests(examples)[0]
        winners = standings.argmax(axis=1)
        # The hidden value comes from the last binary model that has the winning class on one side.
        latent: list[Any] = [None] * len(winners)
        for estimator, pair in self.members:
            for side, code in enumerate(pair or ()):
                if (winners == code).any():
                    found = estimator.predict_latent(examples.X, np.full(len(winners), side))
                    for i in np.flatnonzero(winners == code):
                        latent[i] = found[i]
        return Decoded(winners, standings.max(axis=1), latent)

    def evidence(self, examples: Examples) -> Evidence:
        return evidence_of(self.members, examples.X)

    def _contests(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Return two (examples, classes) tables of the binary models: what decides the label, and summed margins.

        Against the rest the margins decide. Between pairs the votes do, and the margins break their ties.
        """
        pairs = np.array([member.pair for member in self.members])
        margins, votes = np.zeros((2, len(examples), pairs.max() + 1))
        for (estimator, _), (first, second) in zip(self.members, pairs, strict=True):
            margin = np.diff(estimator.class_scores(examples.X))[:, 0]
            margins[:, second] += margin
            if first != REST:
                margins[:, first] -= margin
                votes[np.arange(len(margin)), np.where(margin > 0, second, first)] += 1
        standings = margins if pairs.min() == REST else votes + margins / (3 * (np.abs(margins) + 1))
        unseen = np.setdiff1d(np.arange(margins.shape[1]), pairs)
        standings[:, unseen] = margins[:, unseen] = -np.inf
        return standings, margins


class HiddenChainModel(LatentModel):
    estimator_name = "HiddenChainClassifier"


class ChainModel(LinearModel):
    """Labels that are decoded together. Their scores cost a pass of their own, so `predict` leaves them out."""

    estimator_name = "ChainCRF"

    def scores(self, examples: Examples) -> np.ndarray:
        return by_code(self.estimator.position_scores(examples.X), self.estimator.classes_)

    def predict(self, examples: Examples) -> Predictions:
        labels = self.estimator.predict(examples.X)
        return Predictions(np.concatenate(labels) if isinstance(labels, list) else labels.ravel())

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        estimator, X = self.estimator, examples.X
        return Decoded(estimator.predict(X), estimator.output_scores(X), estimator.predict_latent(X))


class GraphModel(ChainModel):
    estimator_name = "GraphCRF"


class PooledModel(LinearModel):
    """A number for each example, which is S of a single class."""

    def scores(self, examples: Examples) -> np.ndarray:
        return self.estimator.predict(examples.X)

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        values = self.scores(examples)
        return Decoded(values, values, self.estimator.predict_latent(examples.X))

    def evidence(self, examples: Examples) -> Evidence:
        return evidence_of(self.members, examples.X)


class RegressionModel(PooledModel):
    """S itself is the prediction, in the target's own units."""

    estimator_name = "LatentRegressor"

    @classmethod
    def for_estimator(cls, arguments: Arguments) -> Arguments:
        return super().for_estimator({field.name: arguments[field.name] for field in fields(RegressorArguments)})

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        """Train on the standardised target, so that C, epsilon_h and huber_delta mean the same whatever its units."""
        targets = np.asarray(examples.labels)
        centre, spread = float(targets.mean()), float(targets.std()) or 1.0
        estimator = cls.estimator_class()(**cls.for_estimator(arguments))
        fit_quietly(estimator, examples.X, (targets - centre) / spread)
        estimator.coef_ = estimator.coef_ * spread
        estimator.intercept_ = estimator.intercept_ * spread + centre
        estimator.target_spread_ = spread
        return cls([Member(estimator)])._in_own_units()

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        return super().from_arrays(arguments, arrays)._in_own_units()

    def _in_own_units(self) -> Self:
        self.estimator.epsilon_h *= self.estimator.target_spread_
        self.estimator.huber_delta *= self.estimator.target_spread_
        return self


def fit_quietly(estimator: Any, X: Any, y: Any, **more: Any) -> Any:
    """Fit without the warning of an estimator that stops early: a sweep counts such fits, from `converged_`."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(X, y, **more)


def for_present_classes(arguments: Arguments, labels: np.ndarray) -> Arguments:
    """Return the arguments with class weights and costs for just those classes that these labels have."""
    present, changes = np.unique(labels), Arguments()
    weights = arguments.get("class_weight")
    if weights == "positive_ratio":
        changes["class_weight"] = {1: float(np.sum(labels == 0) / np.sum(labels == 1))}
    elif isinstance(weights, list):
        changes["class_weight"] = {code: weights[code] for code in present.tolist()}
    if arguments.get("cost_matrix") is not None:
        changes["cost_matrix"] = np.array(arguments["cost_matrix"])[np.ix_(present, present)]
    return arguments | changes


def _fit_pair(make: Any, arguments: Arguments, examples: Examples, pair: Pair, more: dict[str, Any]) -> Any:
    if pair[0] != REST:
        examples = examples.take(np.flatnonzero(np.isin(np.asarray(examples.labels), pair)))
    y = np.asarray(examples.labels == pair[1], np.int64)
    weights = arguments.get("class_weight")
    if isinstance(weights, list):  # "rest" has no one weight, so each example carries its own class's
        estimator = make(**arguments | {"class_weight": None})
        return fit_quietly(estimator, examples.X, y, sample_weight=np.array(weights)[examples.labels], **more)
    return fit_quietly(make(**for_present_classes(arguments, y)), examples.X, y, **more)


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
