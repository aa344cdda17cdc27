"""What the estimators with node scores share: weights per label and hidden state, and a labelling per example."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError
from lspray.estimators.arguments import ChainArguments, generator_of, setting_of
from lspray.estimators.common import Retry, centred, encode_labels
from lspray.estimators.sequences import flat_labels
from lspray.estimators.weights import loss_weights_of
from lspray.models.base import Vector
from lspray.models.inputs import Index, Sequences
from lspray.models.nodes.problem import NodeProblem, label_scores
from lspray.models.nodes.rows import Floats, Rows, all_scores, rows_of, unpack
from lspray.models.nodes.start import clustered_start
from lspray.models.rescaled import Rescaled, Scaling

Posing = Callable[[Any, bool], tuple[Any, Vector]]
"""From the examples, and whether to learn intercepts: the problem and its start."""

_COLDEST, _RAREST = 0.25, 1e-12  # marginals at a lower temperature round to 0 and 1


def start_of(problem: Any, data: Sequences, labels: Index, n_labels: int, random_state: Any) -> Vector:
    """The flat weights that a fit starts from. `labels` has one for each row."""
    if problem.convex:
        return np.zeros(problem.size)
    counted = np.where(np.repeat(problem.loss_weights > 0, np.diff(data.offsets)), labels, -1)
    return clustered_start(data.rows, counted, problem.rows, n_labels, problem.size, generator_of(random_state))


def retry_of(estimator: Any, data: Sequences, pose: Posing, edge_spreads: Any = 1) -> Retry:
    """The problem of `pose` on a standardised copy of `data`."""
    scaling = Scaling.of(data.rows)
    problem, start = pose(replace(data, rows=scaling.applied(data.rows)), True)
    places = np.column_stack(unpack(problem.rows, np.arange(float(problem.size)))).astype(np.int64)
    return Retry(Rescaled(problem, scaling, places, estimator.fit_intercept, float(estimator.C), edge_spreads), start)


def by_label(rows: Rows, w: Vector, n_labels: int) -> tuple[Vector, Vector]:
    """The (K, H, D) node weights and (K, H) intercepts within flat weights."""
    matrix, intercepts = unpack(rows, w)
    coef = matrix.reshape(-1, n_labels, rows.n_features).swapaxes(0, 1)
    return coef.copy(), intercepts.reshape(-1, n_labels).T.copy()


def state_scores(data: Sequences, coef: Vector, intercept: Vector) -> Floats:
    """(R, H, K) from (K, H, D) weights and (K, H) intercepts. H may be left out of both."""
    K, D = len(coef), coef.shape[-1]
    rows = rows_of(data.rows, intercept.size, fit_intercept=True)
    w = np.empty(rows.size)
    matrix, intercepts = unpack(rows, w)
    matrix[:], intercepts[:] = coef.reshape(K, -1, D).swapaxes(0, 1).reshape(-1, D), intercept.T.ravel()
    return all_scores(rows, w).reshape(rows.n_rows, -1, K)


class NodeLabeller(ChainArguments, BaseEstimator, ABC):
    """Predicts a label per node. A subclass gives all that concerns the edges."""

    @abstractmethod
    def _pack(self, X: Any, n_features: int | None = None) -> Any:
        """X, checked, as `Sequences` or `Graphs`."""

    @abstractmethod
    def _problem(self, *arguments: Any) -> NodeProblem:
        """The problem, from the arguments of `NodeProblem`."""

    @abstractmethod
    def _train(self, data: Any, pose: Posing) -> tuple[NodeProblem, Vector]:
        """Fit, keep the edge weights as attributes, and return the problem and all the flat weights."""

    @abstractmethod
    def _marginals(self, data: Any, unary: Floats, temperature: float) -> Vector:
        """(R, K) under P(y) ∝ exp(S(y)/temperature). `unary` may be overwritten."""

    @abstractmethod
    def _decode(self, data: Any, unary: Floats) -> tuple[Index, Vector]:
        """The (R,) best labels under (R, K) node scores, and the (n,) scores of those labellings."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Learn from examples `X` and their labellings `y`. `sample_weight` has one number per example."""
        self.check_arguments()
        data = self._pack(X)
        classes, labels = encode_labels(flat_labels(y, data.offsets))
        loss_weights, shape = loss_weights_of(sample_weight, len(data)), (self.hidden_states, len(classes))

        def pose(data: Any, intercept: bool) -> tuple[NodeProblem, Vector]:
            problem = self._problem(data, labels, loss_weights, shape, float(self.loss == "hamming"), intercept)
            return problem, start_of(problem, data, labels, len(classes), self.random_state)

        problem, w = self._train(data, pose)
        coef, intercept = by_label(problem.rows, w, len(classes))
        self.coef_, self.intercept_ = (coef[:, 0], intercept[:, 0]) if problem.convex else (coef, intercept)
        self.classes_, self.n_features_in_ = classes, data.rows.shape[1]
        return self

    def _node_scores(self, X: Any) -> tuple[Any, Floats, Floats]:
        """The packed examples, their (R, H, K) state scores and their (R, K) label scores."""
        check_is_fitted(self, "coef_")
        data, intercept = centred(self, self._pack(X, self.coef_.shape[-1]))
        scores = state_scores(data, self.coef_, intercept)
        return data, scores, label_scores(scores, setting_of(self))

    def predict(self, X: Any) -> list[NDArray[Any]]:
        """The labelling of each example that has the highest S."""
        data, _, unary = self._node_scores(X)
        labels = self._decode(data, unary)[0]
        return np.split(self.classes_[labels], data.offsets[1:-1])

    def predict_latent(self, X: Any) -> list[Index]:
        """For each node, the best hidden state of its predicted label."""
        data, scores, unary = self._node_scores(X)
        labels = self._decode(data, unary)[0]
        return np.split(scores[np.arange(len(labels)), :, labels].argmax(axis=1), data.offsets[1:-1])

    def predict_marginals(self, X: Any) -> list[Vector]:
        """For each example, (T, K) probabilities of its labels under P(y) ∝ exp(S(y)/ε_y), as exact as training was.

        At ε_y = 0 all the probability is on the predicted labelling.
        """
        data, _, unary = self._node_scores(X)
        if self.epsilon_y == 0:
            return np.split(np.eye(len(self.classes_))[self._decode(data, unary)[0]], data.offsets[1:-1])
        return np.split(self._marginals(data, unary, float(self.epsilon_y)), data.offsets[1:-1])

    def position_scores(self, X: Any) -> Vector:
        """(all nodes, K) finite log marginals. Their temperature is ε_y, but at least 0.25, so that they rank."""
        data, _, unary = self._node_scores(X)
        return np.log(np.maximum(self._marginals(data, unary, max(float(self.epsilon_y), _COLDEST)), _RAREST))

    def output_scores(self, X: Any) -> Vector:
        """(n,) the S of each predicted labelling."""
        data, _, unary = self._node_scores(X)
        return self._decode(data, unary)[1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of nodes that get the right label. A node has its example's weight."""
        data, _, unary = self._node_scores(X)
        truth = flat_labels(y, data.offsets)
        if (truth.dtype.kind, self.classes_.dtype.kind) in (("U", "i"), ("i", "U")):
            raise InputError(f"y has labels such as {truth[0].item()!r}, but the classes are {self.classes_.tolist()}")
        weights = np.repeat(loss_weights_of(sample_weight, len(data)), np.diff(data.offsets))
        return float(np.average(self.classes_[self._decode(data, unary)[0]] == truth, weights=weights))
