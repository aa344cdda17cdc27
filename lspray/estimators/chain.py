"""Sequence labelling, from the structured SVM to the CRF."""

from typing import Any

import numpy as np

from lspray.estimators.arguments import setting_of
from lspray.estimators.common import train
from lspray.estimators.sequences import pack
from lspray.estimators.structured import NodeLabeller, Posing, retry_of
from lspray.models.base import Vector
from lspray.models.chain.passes import decode, forward_backward
from lspray.models.chain.problem import ChainProblem, edges_of
from lspray.models.inputs import Index, Sequences
from lspray.models.nodes.rows import Floats, frozen
from lspray.models.rescaled import is_ill_scaled


class ChainCRF(NodeLabeller):
    """Predict a label for each position of a sequence, from its features and from the labels next to it.

    X is a list of (T_i, D) matrices, dense or sparse, and y a list of (T_i,) labels. It minimises J, where S_t is
    w_y·x_t, or with hidden states the S of `LatentClassifier` over them:

        S(y) = Σ_t S_t(y_t) + Σ_t transitions_[y_{t−1}, y_t]
        J = ½‖w‖² + (C/n) Σ_i c_i [ε_y log Σ_y exp((Δ(y_i,y) + S_i(y))/ε_y) − S_i(y_i)]

    Parameters
    ----------
    C : float
        The weight of the mean loss per sequence, against ½‖w‖².
    epsilon_y : float
        0 gives the structured SVM. 1 gives the CRF with `loss="none"`, and softmax-margin with `loss="hamming"`.
    epsilon_h, alpha, beta : float
        How a label's hidden states combine into its score. They do not matter with one state.
    hidden_states : int
        The number of weight vectors that each label has.
    loss : {"hamming", "none"}
        The margin asked of a labelling: its number of wrong positions, or nothing.
    fit_intercept : bool
        Whether each state has an intercept. It is penalised like the other weights.
    solver : {"cccp", "paper"}
        The algorithm that minimises J.
    learner : {"frank_wolfe", "cutting_plane", "subgradient"}
        Used at ε_y = 0, where a fit has converged when its duality gap is at most C·tol.
    tol : float
        The tolerance at which training ends. A smaller one trains for longer.
    max_iter : int
        The limit on the solver's iterations.
    random_state : int
        Seeds the start of the hidden states, and the order in which a hinge learner visits the sequences.

    Attributes
    ----------
    classes_ : (K,) array
        The labels that a position can have, in sorted order.
    coef_ : (K, D) array
        The weights of each label. With H hidden states, its shape is (K, H, D).
    intercept_ : (K,) array
        The intercept of each label. With H hidden states, its shape is (K, H).
    transitions_ : (K, K) array
        `transitions_[j, k]` is the score for label j being followed by label k.
    objective_, history_, converged_, n_passes_
        These describe the course of training, as they do for `LatentClassifier`.
    """

    def _pack(self, X: Any, n_features: int | None = None) -> Sequences:
        return pack(X, n_features)

    def _problem(self, *arguments: Any) -> ChainProblem:
        return ChainProblem(*arguments)

    def _train(self, data: Sequences, pose: Posing) -> tuple[ChainProblem, Vector]:
        problem, start = pose(data, self.fit_intercept)
        retry = retry_of(self, data, pose) if is_ill_scaled(data.rows) else None
        w = train(self, problem, setting_of(self), start, retry=retry)
        self.transitions_ = w[problem.rows.size :].reshape(problem.n_labels, -1).copy()
        return problem, w

    def _decode(self, data: Sequences, unary: Floats) -> tuple[Index, Vector]:
        labels, rows = decode(unary, frozen(data.offsets, np.int64), self.transitions_), edges_of(data.offsets)
        scores = unary[np.arange(len(labels)), labels].astype(np.float64)
        scores[rows] += self.transitions_[labels[rows], labels[rows + 1]]
        return labels, np.add.reduceat(scores, data.offsets[:-1])

    def _marginals(self, data: Sequences, unary: Floats, temperature: float) -> Vector:
        offsets, loss_weights = frozen(data.offsets, np.int64), frozen(np.ones(len(data)), np.float64)
        forward_backward(unary, offsets, loss_weights, self.transitions_, temperature)
        return unary / unary.sum(axis=1, dtype=np.float64, keepdims=True)
