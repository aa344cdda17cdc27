"""A model made of our estimators: one joint model, or one for each class or pair of classes."""

import json
import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Index
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.examples import Examples
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds.base import Decoded, Trained, Training, by_code, under
from lspray.pipeline.kinds.member_evidence import evidence_of
from lspray.pipeline.recipe import Recipe

REST = -1


class Member(NamedTuple):
    """An estimator. A binary one's labels 0 and 1 stand for the two classes of `pair`; the first may be REST."""

    estimator: Any
    pair: tuple[int, int] | None = None


@dataclass(frozen=True)
class Members(Trained):
    members: list[Member]

    @property
    def training(self) -> Training:
        estimators = [member.estimator for member in self.members]
        objective, passes = sum(e.objective_ for e in estimators), sum(e.n_passes_ for e in estimators)
        return Training(float(objective), all(e.converged_ for e in estimators), int(passes))

    def predict(self, examples: Examples) -> Predictions:
        estimator, pair = self.members[0]
        if pair is not None:
            # Votes rank examples coarsely, so the scores are the margins.
            labels = pair_scores(self.members, examples).argmax(axis=1)
            return Predictions(labels, pair_scores(self.members, examples, voting=False))
        if hasattr(estimator, "class_scores"):
            scores = by_code(estimator.class_scores(examples.X), estimator.classes_)
            return Predictions(scores.argmax(axis=1), scores)
        labels = estimator.predict(examples.X)
        return Predictions(np.concatenate(labels) if isinstance(labels, list) else labels.ravel())

    def scores(self, examples: Examples) -> Any:
        if not hasattr(estimator := self.members[0].estimator, "position_scores"):
            return super().scores(examples)
        return by_code(estimator.position_scores(examples.X), estimator.classes_)

    def decode(self, examples: Examples) -> Decoded:
        (estimator, pair), X = self.members[0], examples.X
        if pair is None:
            structured = hasattr(estimator, "output_scores")
            scores = estimator.output_scores(X) if structured else estimator.class_scores(X).max(axis=1)
            return Decoded(estimator.predict(X), scores, estimator.predict_latent(X))
        table = pair_scores(self.members, examples)
        codes = table.argmax(axis=1)
        # The hidden value comes from the last binary model that has the predicted class on one side.
        latent: list[Any] = [None] * len(codes)
        for estimator, pair in self.members:
            for side, code in enumerate(pair or ()):
                if code != REST and (codes == code).any():
                    found = estimator.predict_latent(X, np.full(len(codes), side))
                    for i in np.flatnonzero(codes == code):
                        latent[i] = found[i]
        return Decoded(codes.tolist(), table.max(axis=1).tolist(), latent)

    def locate(self, examples: Examples, codes: Any) -> Any:
        estimator, pair = self.members[0]
        if pair is None and hasattr(estimator, "class_scores"):
            return estimator.predict_latent(examples.X, codes)
        return super().locate(examples, codes)

    def evidence(self, examples: Examples) -> Evidence | None:
        return evidence_of(self.members, examples.X)

    def arrays(self) -> Arrays:
        """Each estimator's fitted attributes."""
        arrays, plain = Arrays(), []
        for i, (estimator, pair) in enumerate(self.members):
            fitted = {name: value for name, value in vars(estimator).items() if _is_fitted(name)}
            arrays |= {f"{i}/{name}": value for name, value in fitted.items() if isinstance(value, np.ndarray)}
            plain.append({"pair": pair, "fitted": {k: v for k, v in fitted.items() if not isinstance(v, np.ndarray)}})
        return arrays | {"members": np.frombuffer(json.dumps(plain, default=np.generic.item).encode(), np.uint8)}


def restore(estimator_class: Any, arguments: dict[str, Any], arrays: Arrays) -> Members:
    members = []
    for i, plain in enumerate(json.loads(arrays["members"].tobytes())):
        estimator, fitted = estimator_class(**arguments), plain["fitted"] | under(f"{i}/", arrays)
        vars(estimator).update(item for item in fitted.items() if _is_fitted(item[0]))
        members.append(Member(estimator, plain["pair"]))
    return Members(members)


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def train(estimator: Any, recipe: Recipe, examples: Examples, start: Any = None) -> Members:
    """`estimator` makes one from its arguments. Each member begins from its like in `start`, a parent's `Members`."""
    starts = {pair: {"start": fitted} for fitted, pair in start.members} if start and recipe.parent else {}
    labels, arguments = examples.labels, recipe.arguments
    assert labels is not None
    if recipe.multiclass == "joint":
        joint = estimator(**for_present_classes(arguments, labels))
        return Members([Member(_fit(joint, examples.X, labels, **starts.get(None, {})))])
    present = np.unique(labels).tolist()
    pairs = [(REST, code) for code in present] if recipe.multiclass == "ovr" else combinations(present, 2)
    return Members(
        [Member(_fit_pair(estimator, arguments, examples, pair, starts.get(pair, {})), pair) for pair in pairs]
    )


def pair_scores(members: list[Member], examples: Examples, voting: bool = True) -> np.ndarray:
    """(n, classes): margins against the rest; or votes, with ties broken by the margins."""
    pairs = np.array([member.pair for member in members])
    margins, votes = np.zeros((2, len(examples), pairs.max() + 1))
    for (estimator, _), (first, second) in zip(members, pairs, strict=True):
        margin = np.diff(estimator.class_scores(examples.X))[:, 0]
        margins[:, second] += margin
        if first != REST:
            margins[:, first] -= margin
            votes[np.arange(len(margin)), np.where(margin > 0, second, first)] += 1
    scores = margins if pairs.min() == REST or not voting else votes + margins / (3 * (np.abs(margins) + 1))
    scores[:, np.setdiff1d(np.arange(scores.shape[1]), pairs)] = -np.inf
    return scores


def _fit(estimator: Any, X: Any, y: Index, weights: Any = None, **more: Any) -> Any:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a sweep counts these fits, from converged_
        return estimator.fit(X, y, sample_weight=weights, **more)


def for_present_classes(arguments: dict[str, Any], labels: Index) -> dict[str, Any]:
    """The arguments that name classes, for those classes that these examples have."""
    present, overrides = np.unique(labels), dict[str, Any]()
    if (weights := arguments.get("class_weight")) == "positive_ratio":
        overrides["class_weight"] = {1: float(np.sum(labels == 0) / np.sum(labels == 1))}
    elif isinstance(weights, list):
        overrides["class_weight"] = {code: weights[code] for code in present.tolist()}
    if arguments.get("cost_matrix") is not None:
        overrides["cost_matrix"] = np.array(arguments["cost_matrix"])[np.ix_(present, present)]
    return arguments | overrides


def _fit_pair(
    estimator: Any, arguments: dict[str, Any], examples: Examples, pair: tuple[int, int], more: dict[str, Any]
) -> Any:
    if pair[0] != REST:
        examples = examples.take(np.flatnonzero(np.isin(np.asarray(examples.labels), pair)))
    y = np.asarray(examples.labels == pair[1], np.int64)
    weights = arguments.get("class_weight")
    if isinstance(weights, list):  # "rest" has no one weight, so each example carries its own class's
        return _fit(
            estimator(**arguments | {"class_weight": None}), examples.X, y, np.array(weights)[examples.labels], **more
        )
    return _fit(estimator(**for_present_classes(arguments, y)), examples.X, y, **more)
