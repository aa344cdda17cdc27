"""GraphCRF against enumeration, and as its users meet it."""

import re

import numba
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import clone

from lspray import ChainCRF, GraphCRF, InputError
from lspray.compile.addresses import by_address
from lspray.estimators.arguments import setting_of
from lspray.estimators.structured import by_label
from lspray.inference import FactorGraph, grid_edges
from lspray.inference.factors import link
from lspray.models.graph import decoding
from lspray.models.graph.batch import full_batch
from lspray.models.graph.problem import RootedEdges
from lspray.models.inputs import Graphs
from lspray.models.setting import Setting
from tests.models.chain.twin import PAIRS, check_gradient, paths
from tests.models.graph import twin

pytestmark = pytest.mark.filterwarnings("error")


def problem_of(X, Y, hidden=1, K=3, **arguments):
    model = GraphCRF(**arguments)
    return model._problem(model._pack(X), np.concatenate(Y), np.full(len(X), 1 / len(X)), (hidden, K), 1.0, True)


def weights_of(model):
    return model.coef_, model.intercept_, model.edge_coef_


def objective_of(model, X, Y, sample_weight=None):
    return twin.objective(X, Y, weights_of(model), model.C, setting_of(model), model.loss == "hamming", sample_weight)


def multi_label(n=12, L=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4)).astype(np.float32)
    return X, (X[:, :L] + X[:, 3:] + rng.normal(size=(n, L)) > 0).astype(int)


def pictures(n, K=2, side=6):
    """Two flat regions, under heavy noise."""
    rng = np.random.default_rng(0)
    Y = [np.repeat(rng.permutation(K)[:2], side * side // 2) for _ in range(n)]
    return [(np.eye(K)[y] + rng.normal(size=(len(y), K)), grid_edges(side, side)) for y in Y], Y


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize(("hidden", "pair"), [(1, (1, 0)), *((2, pair) for pair in PAIRS[:5])])
def test_risk_and_gradient_equal_enumeration(hidden, pair, epsilon):
    X, Y = twin.graphs(0, largest=3)
    problem, setting = problem_of(X, Y, hidden), Setting(epsilon, *map(float, pair))

    def expected(w):
        weights = (*by_label(problem.rows, w, 3), w[problem.rows.size :].reshape(2, 3, 3))
        return twin.objective(X, Y, weights, 1, setting, 1) - w @ w / 2

    w = np.random.default_rng(0).normal(size=problem.size)
    value, gradient = problem.risk(setting)(w)
    assert value == pytest.approx(expected(w), rel=1e-5)
    check_gradient(expected, w, gradient, 1e-4)


def test_smoothed_risk_bounds_the_true_one_and_has_its_gradient():
    X, Y = twin.graphs(1, density=1)
    problem, setting = problem_of(X, Y, inference="message_passing", inference_iter=5000), Setting(1.0, 1.0, 0.0)
    w = np.random.default_rng(0).normal(size=problem.size) / 2
    value, gradient = problem.risk(setting)(w)
    exact = problem_of(X, Y).risk(setting)(w)[0]
    assert exact + 1e-3 < value < 1.2 * exact
    check_gradient(lambda v: problem.risk(setting)(v)[0], w, gradient, 2e-3, step=1e-2)


@pytest.mark.parametrize("submodular", [False, True])
def test_multi_label_examples_scored_together_equal_those_scored_alone(submodular):
    rng, n = np.random.default_rng(0), decoding.BLOCK + 3
    together, alone = (decoding.decoders_for(full_batch(m, 4, 3, submodular), "auto", 1) for m in (n, 1))
    assert together.small_and_alike
    assert not alone.small_and_alike
    unary, weights, loss_weights = rng.normal(size=(n, 4, 3)), rng.random(together.batch.weight_shape), rng.random(n)
    values, marginals, counts = zip(
        *(decoding.expect(alone, unary[i], weights, 0.3, loss_weights[i : i + 1]) for i in range(n)), strict=True
    )
    expected = np.concatenate(values), np.concatenate(marginals), np.sum(counts, axis=0)
    found = decoding.expect(together, unary.reshape(-1, 3), weights, 0.3, loss_weights)
    for these, those in zip(found, expected, strict=True):
        assert np.allclose(these, those, rtol=0, atol=1e-10)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code has types")
def test_a_call_by_address_must_have_the_kernels_types():
    with pytest.raises(TypeError, match="would be called as"):
        by_address(link, 0.0, FactorGraph([2])._packed).address()


def test_messages_carry_over_from_pass_to_pass():
    X, Y = twin.graphs(1, density=1)
    short, long = (problem_of(X, Y, inference="message_passing", inference_iter=n) for n in (1, 5000))
    w, setting = np.random.default_rng(0).normal(size=short.size), Setting(1.0, 1.0, 0.0)
    values = [short.risk(setting)(w)[0] for _ in range(200)]
    assert values[0] - 1e-3 > values[-1] == pytest.approx(long.risk(setting)(w)[0], abs=1e-4)


@pytest.mark.parametrize("epsilon", [0, 1])
@pytest.mark.parametrize("hidden", [1, 2])
@pytest.mark.parametrize("form", ["features", "plain", "multi_label"])
@pytest.mark.parametrize("submodular", [False, True])
def test_a_fit_reports_and_predicts_what_enumeration_does(form, hidden, epsilon, submodular):
    X, Y = multi_label() if form == "multi_label" else twin.graphs(2, F=2 * (form == "features"), largest=3)
    sample_weight = np.arange(1, len(X) + 1)
    model = GraphCRF(C=5, epsilon_y=epsilon, epsilon_h=epsilon, hidden_states=hidden, submodular=submodular)
    model.fit(X, Y, sample_weight)
    assert model.objective_ == pytest.approx(objective_of(model, X, Y, sample_weight), rel=1e-5)
    K = len(model.classes_)
    for example, y, score, marginals in zip(
        X, model.predict(X), model.output_scores(X), model.predict_marginals(X), strict=True
    ):
        S, every = twin.scores_of(example, *weights_of(model), *setting_of(model)[1:]), paths(K, len(y))
        assert [score, S[(every == y).all(axis=1)][0]] == pytest.approx([S.max()] * 2, abs=1e-5)
        expected = np.tensordot(softmax(S), np.eye(K)[every], 1) if epsilon else np.eye(K)[y]
        assert marginals == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("submodular", [False, True])
def test_the_hinge_learners_reach_the_limit_of_the_smooth_optimum(submodular):
    X, Y = twin.graphs(3)
    smooth = GraphCRF(C=3, epsilon_y=1e-3, submodular=submodular, tol=1e-6).fit(X, Y).objective_
    for learner in ("frank_wolfe", "cutting_plane", "subgradient"):
        model = GraphCRF(C=3, epsilon_y=0, learner=learner, submodular=submodular, tol=2e-3, max_iter=20_000).fit(X, Y)
        assert model.objective_ == pytest.approx(smooth, abs=0.015)


@pytest.mark.parametrize("inference", ["ilp", "lp", "message_passing", "graphcut", "expansion", "swap"])
def test_every_decoder_reaches_the_optimum_of_a_binary_submodular_model(inference):
    X, Y = twin.graphs(4, K=2, n=5)
    exact, model = (
        GraphCRF(C=3, epsilon_y=0, submodular=True, inference=method).fit(X, Y) for method in ("exhaustive", inference)
    )
    assert model.edge_coef_.min() == 0 < model.edge_coef_.max()
    assert objective_of(model, X, Y) == pytest.approx(exact.objective_, abs=1e-3)
    assert model.output_scores(X) == pytest.approx(exact.output_scores(X), abs=0.1)


def test_lp_trains_on_the_relaxation():
    X = [(np.zeros((3, 1)), [[0, 1], [1, 2], [2, 0]])] * 3
    Y = [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    w = np.r_[np.zeros(4), -10 * np.eye(2).ravel()]
    exact, relaxed = (problem_of(X, Y, K=2, inference=m).risk(Setting(0.0, 1.0, 0.0))(w)[0] for m in ("ilp", "lp"))
    # Half of each label lets all three edges differ, where a labelling must pay for one.
    assert (exact, relaxed) == pytest.approx((3, 10 + 1.5))


def test_submodular_fit_is_the_constrained_optimum():
    X, Y = twin.graphs(4, K=2, n=5)
    problem, setting = problem_of(X, Y, K=2, submodular=True), Setting(1.0, 1.0, 0.0)

    def J(w):
        value, gradient = problem.risk(setting)(w)
        return w @ w / 2 + 3 * value, w + 3 * gradient

    best = minimize(J, np.zeros(problem.size), jac=True, bounds=[(None, None)] * problem.rows.size + [(0, None)] * 4)
    assert best.x[-4:].min() == 0 < best.x[-4:].max()
    assert GraphCRF(C=3, submodular=True).fit(X, Y).objective_ == pytest.approx(best.fun, rel=1e-4)
    rooted, u = RootedEdges(problem, 3).risk(setting), np.random.default_rng(0).normal(size=problem.size)
    check_gradient(lambda v: rooted(v)[0], u, rooted(u)[1], 2e-3, step=1e-3)


@pytest.mark.parametrize("epsilon", [0, 1])
@pytest.mark.parametrize("inference", ["dp", "message_passing"])
def test_a_chain_as_a_graph_is_the_chain_model(inference, epsilon):
    X, Y = pictures(5, K=3, side=4)
    chains = [(x, grid_edges(1, 16)) for x, _ in X]
    graph = GraphCRF(epsilon_y=epsilon, inference=inference).fit(chains, Y)
    chain = ChainCRF(epsilon_y=epsilon).fit([x for x, _ in X], Y)
    assert graph.objective_ == pytest.approx(chain.objective_, rel=1e-3)
    assert graph.edge_coef_[0] == pytest.approx(chain.transitions_, abs=0.02)


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize(
    "arguments", [{}, {"epsilon_y": 0}, {"submodular": True}, {"epsilon_y": 0, "submodular": True}]
)
def test_edges_clean_up_noisy_grids(arguments, K):
    X, Y = pictures(30, K)
    model = GraphCRF(C=1, loss="none" if "epsilon_y" not in arguments else "hamming", tol=1e-2, **arguments)
    alone = clone(model).fit([(x, []) for x, _ in X[:15]], Y[:15]).score([(x, []) for x, _ in X[15:]], Y[15:])
    assert model.fit(X[:15], Y[:15]).score(X[15:], Y[15:]) > alone + 0.1


@pytest.mark.parametrize(
    "arguments", [{"epsilon_y": 0, "epsilon_h": 0}, {"epsilon_y": 0.01}, {"loss": "none", "beta": 0}]
)
def test_hidden_states_share_out_a_labels_clusters(arguments):
    rng = np.random.default_rng(0)
    cluster = np.arange(120) % 6
    points = np.c_[np.cos(cluster * np.pi / 3), np.sin(cluster * np.pi / 3)] + 0.1 * rng.normal(size=(120, 2))
    X, Y = [(point[None], []) for point in points], list(cluster[:, None] % 2)
    model = GraphCRF(C=1000, hidden_states=3, **arguments).fit(X, Y)
    assert model.score(X, Y) == 1
    assert len(set(zip(cluster % 2, np.concatenate(model.predict_latent(X)), strict=True))) == 6


@pytest.mark.parametrize("arguments", [{"epsilon_y": 0}, {"hidden_states": 2}])
def test_every_form_of_input_gives_one_model(arguments):
    X, Y = twin.graphs(5)
    model = GraphCRF(**arguments).fit(X, Y)
    packed = model._pack(X)
    for array in vars(packed).values():
        array.flags.writeable = False
    assert np.array_equal(clone(model).fit(packed, np.concatenate(Y)).coef_, model.coef_)
    other = [[sparse.csr_matrix(x), edges.tolist(), features.tolist()] for x, edges, features in X]
    named = clone(model).fit(other, [np.array(list("abc"))[y] for y in Y])
    assert named.objective_ == pytest.approx(model.objective_, rel=1e-3)
    assert named.predict(other)[0].tolist() == ["abc"[k] for k in model.predict(X)[0]]


def test_multi_label_shapes_and_a_model_restored_from_its_attributes():
    X, Y = multi_label()
    model, restored = GraphCRF(hidden_states=2).fit(X.tolist(), sparse.csr_array(Y)), GraphCRF(hidden_states=2)
    for name, value in vars(model).items():
        if name.endswith("_"):
            setattr(restored, name, value)
    assert (model.coef_.shape, model.edge_coef_.shape) == ((3, 2, 2, 4), (3, 2, 2))
    assert model.predict(X).shape == model.predict_latent(X).shape == (12, 3)
    assert np.array_equal(restored.predict(sparse.csr_array(X)), model.predict(X))
    assert model.score(X, Y) == pytest.approx(np.mean(model.predict(X) == Y))


def test_a_graph_without_edges_needs_no_edge_features():
    X, Y = twin.graphs(5)
    model, x = GraphCRF().fit(X, Y), X[0][0]
    assert np.array_equal(model.predict([(x, [], [])])[0], np.argmax(x @ model.coef_.T + model.intercept_, axis=1))


NODES, LOOP, LABELS = np.eye(3), [[0, 1], [1, 2], [2, 0]], [[0, 1, 2]]


@pytest.mark.parametrize(
    ("arguments", "X", "y", "message"),
    [
        ({}, [], [], "not empty"),
        ({}, [NODES], LABELS, "X[0] is neither"),
        ({}, [(NODES, LOOP), (NODES, [[0, 3]])], LABELS * 2, "edge 0 (0, 3) of X[1] names a node"),
        ({}, [(NODES, [[0, 1], [-1, 0]])], LABELS, "edge 1 (-1, 0) of X[0] names a node"),
        ({}, [(NODES, [[1, 1]])], LABELS, "joins a node to itself"),
        ({}, [(NODES, [[0.5, 1]])], LABELS, "array of integers"),
        ({}, [(NODES, np.transpose(LOOP))], LABELS, "must be an (E, 2) array"),
        ({}, [(NODES, LOOP, NODES[:2])], LABELS, "edge features of X[0] must be (3, 3)"),
        ({}, [(NODES, LOOP, NODES), (NODES, LOOP)], LABELS * 2, "only one of X[0] and X[1]"),
        ({}, [(NODES, LOOP, NODES * 1e60)], LABELS, "too large for float32"),
        ({}, Graphs(NODES, np.array([0, 3]), np.array(LOOP), np.array([0, 4])), LABELS, "edge offsets"),
        ({}, NODES, [0, 1, 0], "y must be (3, L)"),
        ({"submodular": True}, [(NODES, LOOP, -NODES)], LABELS, "negative feature"),
        ({"submodular": "no"}, [(NODES, LOOP)], LABELS, "true or false"),
        ({"inference": "swap"}, [(NODES, LOOP)], LABELS, "needs submodular=True"),
        ({"inference": "graphcut", "submodular": True}, [(NODES, LOOP)], LABELS, "needs two classes"),
        ({"inference": "dp"}, [(NODES, LOOP)], LABELS, "edge 1 of X[0] closes a cycle"),
        ({"inference": "exhaustive"}, *pictures(1), "X[0] has 2^36"),
        ({"inference": "ipl"}, [(NODES, LOOP)], LABELS, "inference cannot be 'ipl'"),
    ],
)
def test_bad_input_is_named(arguments, X, y, message):
    with pytest.raises(InputError, match=re.escape(message)):
        GraphCRF(**arguments).fit(X, y)


def test_prediction_needs_the_form_that_was_fitted():
    model = GraphCRF().fit([(NODES, LOOP, NODES)], LABELS)
    with pytest.raises(InputError, match="X has 1 edge features, but the model has 3"):
        model.predict([(NODES, LOOP)])
    with pytest.raises(InputError, match="as it was when the model was fitted"):
        model.predict(NODES)
