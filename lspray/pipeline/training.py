"""Train a recipe's estimators, and decode with them: one joint model, or one for each class or pair of classes."""

import warnings
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Index
from lspray.pipeline.examples import Examples
from lspray.pipeline.recipe import Recipe, estimator_class

REST = -1


class Member(NamedTuple):
    """An estimator. A binary one's labels 0 and 1 stand for the two classes of `pair`; the first may be REST."""

    estimator: Any
    pair: tuple[int, int] | None = None


def train(recipe: Recipe, examples: Examples, threads: int = 1) -> list[Member]:
    labels = examples.labels
    assert labels is not None
    if recipe.multiclass == "joint":
        return [Member(_fit(recipe, examples.X, labels, _joint_arguments(recipe.arguments, labels), None, threads))]
    present = np.unique(labels).tolist()
    pairs = [(REST, code) for code in present] if recipe.multiclass == "ovr" else combinations(present, 2)
    return [Member(_fit_pair(recipe, examples, pair, threads), pair) for pair in pairs]


def predict(members: list[Member], examples: Examples) -> Index:
    """The labels of all examples, end to end."""
    if members[0].pair is None:
        labels = members[0].estimator.predict(examples.X)
        return np.concatenate(labels) if isinstance(labels, list) else labels.ravel()
    return pair_scores(members, examples).argmax(axis=1)


def pair_scores(members: list[Member], examples: Examples) -> np.ndarray:
    """(n, classes): margins against the rest; or votes, with ties broken by the margins."""
    pairs = np.array([member.pair for member in members])
    margins, votes = np.zeros((2, len(examples), pairs.max() + 1))
    for (estimator, _), (first, second) in zip(members, pairs, strict=True):
        margin = np.diff(estimator.class_scores(examples.X))[:, 0]
        margins[:, second] += margin
        if first != REST:
            margins[:, first] -= margin
            votes[np.arange(len(margin)), np.where(margin > 0, second, first)] += 1
    scores = margins if pairs.min() == REST else votes + margins / (3 * (np.abs(margins) + 1))
    scores[:, np.setdiff1d(np.arange(scores.shape[1]), pairs)] = -np.inf
    return scores


def _fit(recipe: Recipe, X: Any, y: Index, overrides: dict[str, Any], weights: Any, threads: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning

    estimator = estimator_class(recipe.view.kind)(**recipe.arguments | overrides)
    if hasattr(estimator, "n_jobs"):
        estimator.n_jobs = threads
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a sweep counts these fits, from converged_
        return estimator.fit(X, y, sample_weight=weights)


def _joint_arguments(arguments: dict[str, Any], labels: Index) -> dict[str, Any]:
    """The arguments that name classes, for those classes that these examples have."""
    present, overrides = np.unique(labels), dict[str, Any]()
    if (weights := arguments.get("class_weight")) == "positive_ratio":
        overrides["class_weight"] = {1: float(np.sum(labels == 0) / np.sum(labels == 1))}
    elif isinstance(weights, list):
        overrides["class_weight"] = {code: weights[code] for code in present.tolist()}
    if arguments.get("cost_matrix") is not None:
        overrides["cost_matrix"] = np.array(arguments["cost_matrix"])[np.ix_(present, present)]
    return overrides


def _fit_pair(recipe: Recipe, examples: Examples, pair: tuple[int, int], threads: int) -> Any:
    if pair[0] != REST:
        examples = examples.take(np.flatnonzero(np.isin(np.asarray(examples.labels), pair)))
    y = np.asarray(examples.labels == pair[1], np.int64)
    weights = recipe.arguments.get("class_weight")
    if isinstance(weights, list):  # "rest" has no one weight, so each example carries its own class's
        return _fit(recipe, examples.X, y, {"class_weight": None}, np.array(weights)[examples.labels], threads)
    return _fit(recipe, examples.X, y, _joint_arguments(recipe.arguments, y), None, threads)
