"""Every decoder against enumeration."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.special import logsumexp

from lspray.inference import FactorGraph, grid_edges, solve
from tests.inference import twin

FAMILIES = {
    "exhaustive": twin.loopy,
    "dp": twin.forest,
    "ilp": twin.loopy,
    "auto": twin.loopy,
    "graphcut": lambda rng, forbidden: twin.submodular(rng, (2, 2, 3) if rng.random() < 0.5 else (2,), forbidden),
    "lp": twin.loopy,
    "message_passing": twin.loopy,
    "expansion": lambda rng, forbidden: twin.metric(rng, 1, forbidden),
    "swap": lambda rng, forbidden: twin.metric(rng, 2, forbidden),
}
EXACT = ("exhaustive", "dp", "ilp", "auto", "graphcut")


def cases(family, count, forbidden=0.0):
    for seed in range(count):
        states, factors = family(np.random.default_rng(seed), forbidden=forbidden)
        yield FactorGraph(states, factors), factors, twin.joint(states, factors)


@pytest.mark.parametrize("forbidden", [0.0, 0.3])
@pytest.mark.parametrize("method", FAMILIES)
def test_bound_is_above_the_optimum_and_score_below(method, forbidden):
    statuses = set()
    for graph, _, scores in cases(FAMILIES[method], 120, forbidden):
        result, best = solve(graph, method), scores.max()
        assert result.score == pytest.approx(scores[tuple(result.labels)], abs=1e-10)
        assert result.bound is None or result.bound >= best - 1e-10
        assert result.exact or method not in EXACT
        if result.exact:
            assert result.score == pytest.approx(best, abs=1e-10)
            assert (result.status == "infeasible") == (best == -np.inf)
        statuses.add(result.status)
    assert ("infeasible" in statuses) == (forbidden > 0)


def test_integer_program_closes_the_gaps_that_message_passing_leaves():
    gaps = 0
    for graph, _, scores in cases(twin.loopy, 150, 0.1):
        gaps += not solve(graph, "message_passing", max_iter=1).exact
        result = solve(graph, "ilp", max_iter=1)
        assert result.exact
        assert result.score == pytest.approx(scores.max(), abs=1e-10)
    assert gaps > 30


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("method", ["ilp", "lp", "message_passing"])
def test_proofs_do_not_depend_on_the_unit(method, scale):
    for graph, factors, scores in cases(twin.loopy, 40):
        result = solve(FactorGraph(graph.states, [(scope, scale * table) for scope, table in factors]), method)
        assert result.bound / scale >= scores.max() - 1e-9
        assert result.exact or method != "ilp"
        assert not result.exact or result.score / scale == pytest.approx(scores.max(), abs=1e-9)


@pytest.mark.parametrize("temperature", [1e-3, 0.3, 1, 50])
@pytest.mark.parametrize("method", ["dp", "exhaustive"])
def test_marginals_are_exact(method, temperature):
    for graph, factors, scores in cases(FAMILIES[method], 50, 0.1):
        result = solve(graph, method, temperature=temperature)
        assert result.log_partition == pytest.approx(logsumexp(scores / temperature), abs=1e-10)
        if result.status == "infeasible":
            assert result.beliefs is None
            continue
        for i, count in enumerate(graph.states):
            assert result.beliefs[i, :count] == pytest.approx(twin.marginal(scores, temperature, [i]), abs=1e-10)
        scopes = [scope for scope, _ in factors if len(scope) > 1]
        for scope, belief in zip(scopes, result.factor_beliefs, strict=True):
            assert belief == pytest.approx(twin.marginal(scores, temperature, scope), abs=1e-10)


@pytest.mark.parametrize("forbidden", [0.0, 0.1])
@pytest.mark.parametrize("temperature", [0, 0.002, 1])
def test_message_passing_bound_never_rises(temperature, forbidden):
    for graph, _, scores in cases(twin.loopy, 40, forbidden):
        results = [solve(graph, "message_passing", temperature=temperature, max_iter=n, tol=0) for n in range(1, 12)]
        bounds = [temperature * r.log_partition_bound if temperature else r.bound for r in results]
        assert all(later <= earlier + 1e-10 for earlier, later in itertools.pairwise(bounds))
        assert bounds[-1] >= (temperature * logsumexp(scores / temperature) if temperature else scores.max()) - 1e-10


def test_smoothed_beliefs_are_the_gradient_of_the_bound():
    rng = np.random.default_rng(0)
    for graph, factors, _ in cases(twin.loopy, 15):
        directions = [rng.normal(size=table.shape) for _, table in factors]

        def at(step, states=graph.states, factors=factors, directions=directions):
            moved = [(scope, table + step * d) for (scope, table), d in zip(factors, directions, strict=True)]
            return solve(FactorGraph(states, moved), "message_passing", temperature=2, tol=1e-11, max_iter=20000)

        result = at(0)
        beliefs = [row[:count] for row, count in zip(result.beliefs, graph.states, strict=True)] + result.factor_beliefs
        slope = 2 * (at(1e-5).log_partition_bound - at(-1e-5).log_partition_bound) / 2e-5
        assert slope == pytest.approx(sum(np.vdot(b, d) for b, d in zip(beliefs, directions, strict=True)), abs=1e-6)


def test_smoothed_bound_is_exact_on_a_chain_and_without_coupling():
    rng = np.random.default_rng(0)
    chain = FactorGraph.chain(rng.normal(size=(30, 4)), rng.normal(size=(4, 4)))
    expected = solve(chain, "dp", temperature=1).log_partition
    assert solve(chain, "message_passing", temperature=1).log_partition_bound == pytest.approx(expected)
    unary = rng.normal(size=(4, 5, 3))
    result = solve(FactorGraph.grid(unary, np.zeros((3, 3))), "message_passing", temperature=1, tol=1e-10)
    assert result.log_partition_bound == pytest.approx(logsumexp(unary, axis=2).sum())


def test_lp_beliefs_lie_in_the_polytope_and_reach_its_bound():
    fractional = 0
    for graph, factors, _ in cases(twin.loopy, 60):
        result = solve(graph, "lp")
        beliefs = [row[:count] for row, count in zip(result.beliefs, graph.states, strict=True)] + result.factor_beliefs
        assert sum(np.vdot(b, table) for b, (_, table) in zip(beliefs, factors, strict=True)) == pytest.approx(
            result.bound
        )
        for belief, (scope, _) in zip(beliefs, factors, strict=True):
            assert belief.sum() == pytest.approx(1)
            for axis, i in enumerate(scope):
                assert np.einsum(belief, range(belief.ndim), [axis]) == pytest.approx(beliefs[i], abs=1e-7)
        assert solve(graph, "message_passing").bound >= result.bound - 1e-7
        fractional += not result.exact
    assert 0 < fractional < 40


def test_message_passing_reaches_the_lp_bound_on_binary_grids():
    rng = np.random.default_rng(0)
    graph = FactorGraph.grid(rng.normal(size=(8, 8, 2)), 2 * rng.normal(size=(112, 2, 2)))
    assert solve(graph, "message_passing", tol=1e-9).bound == pytest.approx(solve(graph, "lp").bound)


@pytest.mark.parametrize("method", ["expansion", "swap"])
def test_no_move_improves_the_result(method):
    for graph, _, scores in cases(FAMILIES[method], 80, 0.1):
        result = solve(graph, method)
        for a, b in itertools.product(range(graph.states[0]), repeat=2):
            offers = [[y, a] if method == "expansion" else [a, b] if y in (a, b) else [y] for y in result.labels]
            assert scores[np.ix_(*offers)].max() <= result.score + 1e-10


@pytest.mark.parametrize("seed", range(12))
def test_cut_of_a_large_graph_equals_scipys_maximum_flow(seed):
    rng, n = np.random.default_rng(seed), 1600
    edges = grid_edges(40, 40, 8) if seed % 2 else np.argwhere(np.triu(rng.random((n, n)) < 0.004, 1))
    costs = rng.integers(0, 40, (n, 2)) * (rng.random((n, 1)) < (1, 0.3, 0.05)[seed % 3])
    tables = np.zeros((len(edges), 2, 2), int)
    tables[:, 0, 1], tables[:, 1, 0] = rng.integers(0, 8, (2, len(edges)))
    tails = np.concatenate([edges[:, 0], edges[:, 1], np.full(n, n), np.arange(n)])
    heads = np.concatenate([edges[:, 1], edges[:, 0], np.arange(n), np.full(n, n + 1)])
    capacities = np.concatenate([tables[:, 0, 1], tables[:, 1, 0], costs[:, 1], costs[:, 0]]).astype(np.int32)
    flow = maximum_flow(sparse.csr_array((capacities, (tails, heads)), shape=(n + 2, n + 2)), n, n + 1).flow_value
    assert solve(FactorGraph.pairwise(-costs, edges, -tables), "graphcut").score == -flow
