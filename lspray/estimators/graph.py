"""Labelling the nodes of any graph, and multi-label classification as a complete graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError
from lspray.estimators.arguments import GraphArguments, generator_of, setting_of
from lspray.estimators.common import Retry, centred, conclude, encode_labels, train
from lspray.estimators.graph_input import is_matrix, label_matrix, pack_graphs, pack_matrix
from lspray.estimators.structured import NodeLabeller, Posing, by_label, retry_of, state_scores
from lspray.estimators.weights import loss_weights_of
from lspray.learners.cccp import Descent
from lspray.learners.hinge import hinge_cccp
from lspray.models.base import Vector
from lspray.models.graph.batch import batch_of, full_batch
from lspray.models.graph.decoding import Decoders, decode, decoders_for, expect
from lspray.models.graph.problem import GraphProblem, RootedEdges
from lspray.models.inputs import Graphs, Index, Sequences
from lspray.models.nodes.problem import label_scores
from lspray.models.nodes.rows import Floats
from lspray.models.rescaled import Scaling, is_ill_scaled
from lspray.models.setting import Setting

COLD_ITER = 1000  # prediction has no messages to start from


class GraphCRF(GraphArguments, NodeLabeller):
    """Predict a label for each node of a graph, from its features and from the labels at the ends of each edge.

    X is a list of (node features (T_i, D), edges (E_i, 2)[, edge features (E_i, F)]), and y a list of (T_i,) labels.
    For multi-label data X is (n, D) and y is (n, L): each column is a node with its own weights, joined to all others.
    It minimises the J of `ChainCRF`, with S(y) = Σ_t S_t(y_t) + Σ_{edges (i,j)} e_ij·edge_coef_[:, y_i, y_j].

    Parameters
    ----------
    C, epsilon_y, epsilon_h, alpha, beta, hidden_states, loss, fit_intercept
        As for `ChainCRF`.
    inference : str
        The method of `lspray.inference.solve` that finds the best labelling: in prediction, and in training at ε_y = 0.
        At ε_y > 0 training is exact on forests and on small graphs, and uses smoothed message passing on the rest.
    inference_iter : int
        The most iterations of message passing, or rounds of moves, for one visit to an example in training. Each visit
        starts where the last one ended.
    submodular : bool
        Edges only reward agreement, by weights of 0 or more, so that cuts apply. Edge features must be 0 or more.
    solver, learner, tol, max_iter, random_state
        As for `ChainCRF`.

    Attributes
    ----------
    classes_ : (K,) array
        The labels that a node can have, in sorted order.
    coef_ : (K, D) array
        The weights of each label. With H hidden states, its shape is (K, H, D). For multi-label data, it has a further
        first axis for the L columns of y.
    intercept_ : array
        The intercepts. Its shape is that of `coef_` without the last axis.
    edge_coef_ : (F, K, K) array
        Edge (i, j) with features e scores `e @ edge_coef_[:, y_i, y_j]`. Without edge features, e = (1,). For
        multi-label data there is a table for each pair of columns, in the order of `np.triu_indices(L, 1)`.
    n_outputs_ : int
        The number of columns of y for multi-label data, and otherwise 0.
    objective_, history_, converged_, n_passes_
        These describe the course of training, as they do for `LatentClassifier`. `objective_` is the true J only with
        an exact decoder. With `lp` or smoothed message passing it is an upper bound, and `converged_` is about that
        bound. With `message_passing`, `expansion` or `swap` at ε_y = 0 it may be too low, because the decoder may miss
        the worst wrong labelling.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "GraphCRF":
        """Learn from examples `X` and their labellings `y`. `sample_weight` has one number per example."""
        if not is_matrix(X):
            return super().fit(X, y, sample_weight)
        self.check_arguments()
        data = pack_matrix(X)
        classes, labels = encode_labels(label_matrix(y, len(data)).ravel())
        loss_weights, shape = loss_weights_of(sample_weight, len(data)), (self.hidden_states, len(classes))

        def pose(data: Any, intercept: bool) -> tuple[GraphProblem, Vector]:
            problem = self._problem(data, labels, loss_weights, shape, float(self.loss == "hamming"), intercept)
            return problem, problem.multi_label_start(data.rows, generator_of(self.random_state))

        problem, w = self._train(data, pose)
        coef, intercept = by_label(problem.rows, w, len(classes))
        axes = (len(classes), self.n_outputs_) + (() if problem.convex else (self.hidden_states,))
        self.coef_ = coef.reshape(*axes, -1).swapaxes(0, 1).copy()
        self.intercept_ = intercept.reshape(axes).swapaxes(0, 1).copy()
        self.classes_, self.n_features_in_ = classes, data.rows.shape[1]
        return self

    def _pack(self, X: Any, n_features: int | None = None) -> Graphs:
        return pack_graphs(X, n_features, self.submodular)

    def _decoders(self, data: Sequences, n_nodes: int, n_labels: int, max_iter: int) -> Decoders:
        if isinstance(data, Graphs):
            return decoders_for(batch_of(data, n_labels, self.submodular), self.inference, max_iter)
        batch = full_batch(len(data), n_nodes // len(data), n_labels, self.submodular)
        return decoders_for(batch, self.inference, max_iter)

    def _problem(self, *arguments: Any) -> GraphProblem:
        data, labels, _, (_, n_labels), *_ = arguments
        return GraphProblem(self._decoders(data, len(labels), n_labels, self.inference_iter), *arguments)

    def _train(self, data: Any, pose: Posing) -> tuple[GraphProblem, Vector]:
        (problem, start), setting = pose(data, self.fit_intercept), setting_of(self)
        retry = self._retry(data, pose, problem.n_labels)
        if self.submodular:
            w = self._train_submodular(problem, setting, start, retry)
        else:
            w = train(self, problem, setting, start, retry=retry)
        weights = w[problem.rows.size :].reshape(problem.decoders.batch.weight_shape)
        self.edge_coef_ = weights[:, :, None] * np.eye(problem.n_labels) if self.submodular else weights.copy()
        nodes_per_row = len(problem.labels) // problem.rows.n_rows
        self.n_outputs_ = nodes_per_row if nodes_per_row > 1 else 0
        return problem, w

    def _retry(self, data: Any, pose: Posing, n_labels: int) -> Retry | None:
        edges, spreads = getattr(data, "edge_features", None), np.ones(1)
        if edges is not None and is_ill_scaled(edges):
            spreads = np.repeat(Scaling.of(edges).sizes, n_labels if self.submodular else n_labels**2)
        elif not is_ill_scaled(data.rows):
            return None

        def pose_rooted(data: Any, intercept: bool) -> tuple[Any, Vector]:
            problem, start = pose(data, intercept)
            start[problem.rows.size :] = 0.5
            return RootedEdges(problem, float(self.C)), start

        return (
            retry_of(self, data, pose_rooted, spreads**0.5) if self.submodular else retry_of(self, data, pose, spreads)
        )

    def _train_submodular(self, problem: GraphProblem, setting: Setting, start: Vector, retry: Retry | None) -> Vector:
        C, max_iter, passes = float(self.C), int(self.max_iter), 0
        rooted = RootedEdges(problem, C)
        if self.solver == "paper" or setting.epsilon_y > 0 or not (problem.convex or setting.is_max):
            return rooted.weights(train(self, rooted, setting, rooted.start(start), retry=retry))
        if not problem.convex:
            continued = Descent(rooted, setting, C, rooted.start(start), max_iter).solution(False)
            start, passes = rooted.weights(continued.w), continued.n_passes
        edges, rng = np.arange(problem.rows.size, problem.size), generator_of(self.random_state)
        fit = hinge_cccp(problem, setting, C, start, self.learner, float(self.tol), max_iter, rng, edges)
        w = conclude(self, fit._replace(n_passes=passes + fit.n_passes), setting, retry)
        return w if w is fit.w else rooted.weights(w)

    def _node_scores(self, X: Any) -> tuple[Any, Floats, Floats]:
        check_is_fitted(self, "coef_")
        if is_matrix(X) != bool(self.n_outputs_):
            form = "an (n, D) matrix" if self.n_outputs_ else "a list of (node features, edges[, edge features])"
            raise InputError(f"X must be {form}, as it was when the model was fitted")
        if not self.n_outputs_:
            return super()._node_scores(X)
        (data, intercept), K = centred(self, pack_matrix(X, self.coef_.shape[-1])), len(self.classes_)
        scores = state_scores(data, self.coef_.swapaxes(0, 1), intercept.swapaxes(0, 1).reshape(K, -1))
        scores = scores.reshape(len(data) * self.n_outputs_, -1, K)
        return Sequences(data.rows, self.n_outputs_ * data.offsets), scores, label_scores(scores, setting_of(self))

    def _fitted_edges(self, data: Sequences, unary: Floats) -> tuple[Decoders, Vector]:
        """Cold decoders for the examples, and the edge weights as they take them."""
        if not np.isfinite(unary).all():
            raise InputError("the node scores overflowed; scale the features down")
        decoders = self._decoders(data, len(unary), unary.shape[1], max(self.inference_iter, COLD_ITER))
        if len(decoders.batch.ends) and (found := decoders.batch.n_features) != len(self.edge_coef_):
            raise InputError(
                f"X has {found} edge features, but the model has {len(self.edge_coef_)}; edges that are given without "
                "features count as having one"
            )
        return decoders, self.edge_coef_.diagonal(axis1=1, axis2=2) if self.submodular else self.edge_coef_

    def _decode(self, data: Sequences, unary: Floats) -> tuple[Index, Vector]:
        decoders, weights = self._fitted_edges(data, unary)
        return decode(decoders, unary, weights)

    def _shaped(self, each: list[NDArray[Any]]) -> Any:
        return np.array(each) if self.n_outputs_ else each

    def predict(self, X: Any) -> Any:
        """The best labelling that the decoder finds for each example; (n, L) for multi-label data."""
        return self._shaped(super().predict(X))

    def predict_latent(self, X: Any) -> Any:
        """For each node, the best hidden state of its predicted label."""
        return self._shaped(super().predict_latent(X))

    def _marginals(self, data: Sequences, unary: Floats, temperature: float) -> Vector:
        decoders, weights = self._fitted_edges(data, unary)
        return expect(decoders, unary, weights, temperature, np.zeros(len(data)))[1]

    def predict_marginals(self, X: Any) -> Any:
        """For each example, (T, K) probabilities of its labels; (n, L, K) for multi-label data."""
        return self._shaped(super().predict_marginals(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of nodes that get the right label. A node has its example's weight."""
        return super().score(X, label_matrix(y, np.shape(X)[0]) if is_matrix(X) else y, sample_weight)
