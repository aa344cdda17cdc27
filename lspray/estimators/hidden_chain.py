"""Sequence classification through a hidden path of states."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError
from lspray.estimators import common
from lspray.estimators.arguments import HiddenChainArguments, setting_of
from lspray.estimators.sequences import pack
from lspray.estimators.structured import by_label, retry_of, start_of, state_scores
from lspray.estimators.weights import class_weights, costs_of, loss_weights_of
from lspray.models.base import Vector
from lspray.models.hidden_chain.passes import over_paths
from lspray.models.hidden_chain.problem import HiddenChainProblem, best_paths
from lspray.models.inputs import Index
from lspray.models.nodes.rows import Floats, frozen
from lspray.models.nodes.secant import Mix
from lspray.models.rescaled import is_ill_scaled


class HiddenChainClassifier(HiddenChainArguments, common.ScoringClassifier):
    """Classify whole sequences. Each class scores every path through its hidden states, and S pools those scores.

    X is a list of (T_i, D) matrices, dense or sparse. A path's score is a sum over the steps, so it grows with T.
    S and J are those of `LatentClassifier`, with h a path:

        s(y,h) = Σ_t (coef_[y,h_t]·x_t + intercept_[y,h_t]) + Σ_t transitions_[y, h_{t−1}, h_t]

    Parameters
    ----------
    C : float
        The weight of the mean loss per sequence, against ½‖w‖².
    epsilon_y : float
        The temperature of the sum over classes; 0 is the hinge.
    epsilon_h, alpha, beta : float
        How the paths combine into S.
    hidden_states : int
        The number of hidden states that each class has.
    loss : {"zero_one", "none"}
        The margin Δ that is asked of a wrong class.
    cost_matrix : (K, K) array, optional
        Δ in place of 0/1: true class by row, in the order of `classes_`.
    class_weight : "balanced" or a mapping from label to weight, optional
        The weight of each sequence in the loss, by its class.
    fit_intercept : bool
        Whether each state has an intercept. It is penalised like the other weights.
    solver : {"cccp", "paper"}
        The algorithm that minimises J.
    learner : {"frank_wolfe", "cutting_plane", "subgradient"}
        What solves the convex problems at ε_y = 0, when there is one state or S is the max.
    tol : float
        The tolerance at which training ends. A smaller one trains for longer.
    max_iter : int
        The limit on the solver's iterations.
    random_state : int
        Seeds the start of the hidden states.

    Attributes
    ----------
    classes_ : (K,) array
        The labels of the classes, in sorted order.
    coef_ : (K, H, D) array
        The weights of each class's H hidden states.
    intercept_ : (K, H) array
        The intercept of each of those states.
    transitions_ : (K, H, H) array
        `transitions_[y, g, h]` is the score, under class y, of a step from state g to state h.
    objective_, history_, converged_, n_passes_
        These describe the course of training, as they do for `LatentClassifier`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from sequences `X` and a label for each."""
        self.check_arguments()
        data = pack(X)
        classes, labels = common.encode_labels(_one_each(y, len(data)))
        loss_weights = loss_weights_of(sample_weight, len(data))
        loss_weights *= class_weights(self.class_weight, classes, labels, loss_weights)[labels]
        costs = costs_of(self.loss, self.cost_matrix, len(classes))

        def pose(data: Any, intercept: bool) -> tuple[HiddenChainProblem, Vector]:
            problem = HiddenChainProblem(data, labels, loss_weights, costs, self.hidden_states, intercept)
            of_rows = np.repeat(labels, np.diff(data.offsets))
            return problem, start_of(problem, data, of_rows, len(classes), self.random_state)

        problem, start = pose(data, self.fit_intercept)
        retry = retry_of(self, data, pose) if is_ill_scaled(data.rows) else None
        w = common.train(self, problem, setting_of(self), start, retry=retry)
        self.coef_, self.intercept_ = by_label(problem.rows, w, len(classes))
        self.transitions_ = w[problem.rows.size :].reshape(problem.hidden, problem.hidden, -1).transpose(2, 0, 1).copy()
        self.classes_, self.n_features_in_ = classes, data.rows.shape[1]
        return self

    def _scores(self, X: Any) -> tuple[Floats, Index, Vector]:
        check_is_fitted(self, "coef_")
        data, intercept = common.centred(self, pack(X, self.coef_.shape[-1]))
        scores = state_scores(data, self.coef_, intercept)
        return scores, frozen(data.offsets, np.int64), self.transitions_.transpose(1, 2, 0)

    def class_scores(self, X: Any) -> Vector:
        """S, (n, K)."""
        return over_paths(*self._scores(X), Mix.secant(setting_of(self))).values

    def predict_latent(self, X: Any, y: Any = None) -> list[Index]:
        """For each sequence, the best path of states of class `y`, by default the predicted one."""
        scores, offsets, transitions = self._scores(X)
        codes = self._codes(self.predict(X) if y is None else _one_each(y, len(offsets) - 1))
        return np.split(best_paths(scores, offsets, transitions, codes), offsets[1:-1])


def _one_each(y: Any, n: int) -> NDArray[Any]:
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("y must have one label per sequence; to label each position, use ChainCRF") from None
    if labels.shape != (n,):
        raise InputError(f"y must have one label for each of the {n} sequences; got shape {labels.shape}")
    return labels
