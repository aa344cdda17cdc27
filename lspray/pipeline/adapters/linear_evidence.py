"""The score of every candidate under a model made of our estimators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lspray.estimators.arguments import setting_of
from lspray.metrics.base import Evidence
from lspray.models.inputs import Candidates

_BLOCK = 1 << 20  # values that are copied out at a time


def evidence_of(members: Sequence[tuple[Any, Any]], X: Any) -> Evidence:
    """Return the candidates' scores. Among binary models, a class has the mean of those that have it on one side."""
    first = members[0][0]
    is_chain = hasattr(first, "transitions_")
    columns: dict[int, list[Any]] = {}
    for estimator, pair in members:
        scores = _step_terms(estimator, X) if is_chain else _candidate_scores(estimator, X)
        own = np.asarray(getattr(estimator, "classes_", [0])).tolist()
        for label, code, column in zip(own, pair or own, scores.T, strict=True):
            if code >= 0 and label != getattr(estimator, "background_class", None):
                columns.setdefault(code, []).append(column)
    table = np.full((X.offsets[-1], max(columns) + 1), np.nan, np.float32)
    for code, found in columns.items():
        table[:, code] = np.mean(found, axis=0)
    return Evidence(table, X.offsets, None if is_chain else setting_of(first)[1:])


def _candidate_scores(estimator: Any, X: Candidates) -> Any:
    """s(y,h). In float64, since far from 0 a score is a small difference of large products."""
    weights, step = np.atleast_2d(estimator.coef_).T, max(1, _BLOCK // X.n_features)
    blocks = [X.dense(slice(start, start + step)) @ weights for start in range(0, len(X.starts), step)]
    return np.concatenate(blocks) + estimator.intercept_


def _step_terms(estimator: Any, X: Any) -> Any:
    """Each step's term in S of a hidden chain, less the mean of the other classes'.

    The states are weighed as in the gradient of S. Every class sums over all steps, so only differences tell.
    """
    from lspray.models.hidden_chain.passes import over_paths
    from lspray.models.nodes.secant import Mix

    scores, offsets, transitions = estimator._scores(X)
    weights = over_paths(scores.copy(), offsets, transitions, Mix.secant(setting_of(estimator))).nodes
    terms = np.einsum("rhk,rhk->rk", weights, scores, dtype=np.float64)
    return terms - (terms.sum(axis=1, keepdims=True) - terms) / max(1, terms.shape[1] - 1)
