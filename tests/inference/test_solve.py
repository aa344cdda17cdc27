"""Building graphs, choosing methods, and refusing bad requests."""

import itertools
import re

import numpy as np
import pytest

from lspray import InputError
from lspray.inference import METHODS, FactorGraph, grid_edges, methods, solve
from tests.inference import twin

TRIANGLE = [[0, 1], [1, 2], [0, 2]]


def glass(side, k):
    rng = np.random.default_rng(0)
    return FactorGraph.grid(rng.normal(size=(side, side, k)), rng.normal(size=(2 * side * (side - 1), k, k)))


def potts(side, k):
    return FactorGraph.grid(np.random.default_rng(0).normal(size=(side, side, k)), np.eye(k))


def test_helpers_score_as_the_factors_they_stand_for():
    rng = np.random.default_rng(0)
    unary, tables = rng.normal(size=(6, 3)), rng.normal(size=(11, 3, 3))
    grid = [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5), (0, 4), (1, 5), (1, 3), (2, 4)]
    chosen = [9, 2, 2, 9, 4, 2, 9]
    for graph, edges, used in (
        (FactorGraph.grid(unary.reshape(2, 3, 3), tables, neighbours=8), grid, tables),
        (FactorGraph.grid(unary.reshape(2, 3, 3), tables, chosen), grid[:7], tables[chosen]),
        (FactorGraph.chain(unary, tables[0]), itertools.pairwise(range(6)), [tables[0]] * 5),
        (FactorGraph.pairwise(np.asfortranarray(unary), [], tables[0]), [], []),
    ):
        scores = twin.joint([3] * 6, [*(((i,), row) for i, row in enumerate(unary)), *zip(edges, used, strict=True)])
        for labels in rng.integers(0, 3, (20, 6)):
            assert graph.score(labels) == pytest.approx(scores[tuple(labels)])


def test_a_shared_table_is_stored_once_and_temporaries_are_not_confused():
    table = np.eye(4)
    assert FactorGraph([4] * 3, [(edge, table) for edge in TRIANGLE])._packed.tables.size == 16
    assert potts(9, 4)._packed.tables.size == 16
    fresh = ((edge, np.full((2, 2), 10.0**e)) for e, edge in enumerate(TRIANGLE))
    assert FactorGraph([2] * 3, fresh).score([0, 0, 0]) == 111


@pytest.mark.parametrize("method", METHODS)
def test_one_variable_with_a_constant(method):
    result = solve(FactorGraph([2], [((), 5.0), ((0,), [1, 3])]), method)
    assert (result.labels.tolist(), result.score) == ([1], 8)


@pytest.mark.parametrize("method", METHODS)
def test_contradictory_evidence_is_infeasible(method):
    graph = FactorGraph.chain(np.zeros((3, 2)), [[0, -np.inf], [-np.inf, 0]])
    result = solve(graph.given({0: 0, 2: 1}), method)
    assert (result.status, result.score, result.bound) == ("infeasible", -np.inf, -np.inf)
    assert solve(graph.given({0: 1}), method).labels.tolist() == [1, 1, 1]


def test_an_odd_cycle_of_differences_defeats_only_the_relaxations():
    graph = FactorGraph.pairwise(np.zeros((3, 2)), TRIANGLE, [[-np.inf, 0], [0, -np.inf]])
    assert [solve(graph, m).status for m in ("ilp", "lp", "message_passing")] == ["infeasible", "unknown", "unknown"]


def test_auto_says_what_it_chose():
    chain = FactorGraph.chain(np.zeros((50, 3)), np.eye(3))
    graphs = [chain, potts(9, 2), glass(3, 3), glass(5, 3), potts(70, 8), glass(70, 8)]
    chosen = ["dp", "graphcut", "exhaustive", "ilp", "expansion", "message_passing"]
    assert [solve(graph, max_iter=2).method for graph in graphs] == chosen
    assert solve(potts(9, 2), temperature=1).method == "message_passing"


@pytest.mark.parametrize("method", ["ilp", "lp"])
def test_a_time_limit_leaves_a_labelling_and_a_valid_bound(method):
    graph = glass(14, 5)
    result = solve(graph, method, time_limit=1e-6)
    assert (result.status, result.converged) == ("feasible", False)
    assert result.bound >= solve(graph, "lp").bound - 1e-7 > result.score


def test_a_presolve_in_stints_keeps_its_impossible_states(monkeypatch):
    monkeypatch.setattr(methods, "STINT_COLUMNS", 0)
    for seed in range(40):
        states, factors = twin.loopy(np.random.default_rng(seed), 0.2)
        result = solve(FactorGraph(states, factors), "ilp", max_iter=4)
        assert result.bound == pytest.approx(twin.joint(states, factors).max())


@pytest.mark.parametrize("method", ["message_passing", "expansion", "swap"])
def test_running_out_of_iterations_is_reported(method):
    assert not solve(potts(20, 5), method, max_iter=1).converged
    assert solve(potts(20, 5), method, tol=1e-2).converged


def test_a_long_chain_keeps_its_marginals():
    table = np.log([[0.9, 0.1], [0.3, 0.7]]) + 1000
    result = solve(FactorGraph.chain(np.zeros((50_000, 2)), table), "dp", temperature=1)
    assert result.beliefs[[25_000, -1]] == pytest.approx(np.array([[0.75, 0.25]] * 2), abs=1e-10)


ZEROS = np.zeros((3, 2))
REPELS = FactorGraph.pairwise(ZEROS, TRIANGLE, [np.eye(2), -np.eye(2), np.eye(2)])
SQUARES = FactorGraph.chain(np.zeros((2, 3)), -(np.subtract.outer(range(3), range(3)) ** 2))
CUBE = np.arange(8.0).reshape(2, 2, 2) ** 2
MIXED = FactorGraph([2] * 3, [((0,), [0, 1]), ((0, 1, 2), CUBE), ((2, 1), -np.eye(2))])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: solve(REPELS, "graphcut"), "edge 1 (1, 2) is not; try exhaustive"),
        (lambda: solve(MIXED, "graphcut"), "factor 2 (2, 1) is not"),
        (lambda: solve(FactorGraph([2] * 3, [((0, 1, 2), -CUBE)]), "graphcut"), "factor 0 (0, 1, 2) is not"),
        (lambda: solve(SQUARES, "graphcut"), "variable 0 has 3"),
        (lambda: solve(SQUARES, "expansion"), "edge 0 (0, 1) breaks that at a = 1, b = 0, c = 2"),
        (lambda: solve(REPELS, "swap"), "edge 1 (1, 2) breaks"),
        (lambda: solve(MIXED, "swap"), "at most 2 variables; factor 1"),
        (lambda: solve(REPELS, "dp"), "edge 1 (1, 2) closes a cycle"),
        (lambda: solve(potts(5, 2), "exhaustive"), "at most 16,777,216 labellings"),
        (lambda: solve(potts(60, 60), "ilp"), "columns"),
        (lambda: solve(REPELS, "graph_cut"), "did you mean 'graphcut'"),
        (lambda: solve(REPELS, "lp", temperature=1), "lp takes no temperature"),
        (lambda: solve(REPELS, temperature=np.nan), "temperature must"),
        (lambda: solve(REPELS, max_iter=0), "max_iter must"),
        (lambda: solve(REPELS, time_limit=-1), "time_limit must"),
        (lambda: FactorGraph.pairwise(ZEROS, [[0, 3]], np.eye(2)), "edge 0 is (0, 3)"),
        (lambda: FactorGraph.pairwise(ZEROS, [[0, 1], [-1, 1]], np.eye(2)), "edge 1 is (-1, 1)"),
        (lambda: FactorGraph.pairwise(ZEROS, [[1, 1]], np.eye(2)), "joins variable 1 to itself"),
        (lambda: FactorGraph.pairwise(ZEROS, [[0.5, 1]], np.eye(2)), "edges must hold integers"),
        (lambda: FactorGraph.pairwise(ZEROS, TRIANGLE, np.eye(3)), "pairwise must be (2, 2) or (3, 2, 2)"),
        (lambda: FactorGraph.pairwise(ZEROS, TRIANGLE, [np.eye(2)], [0, 1, 0]), "table_of[1] is 1"),
        (lambda: FactorGraph.chain([[0, np.nan]], np.eye(2)), "unary has nan at (0, 1)"),
        (lambda: FactorGraph.chain(ZEROS, [[0, np.inf], [0, 0]]), "pairwise has inf at (0, 1)"),
        (lambda: FactorGraph([2, 3], [((1, 0), np.zeros((2, 3)))]), "needs a table of shape (3, 2)"),
        (lambda: FactorGraph([2], [((0, 0), np.eye(2))]), "a variable twice"),
        (lambda: FactorGraph([2, 0]), "one state or more"),
        (lambda: REPELS.score([0, 2, 0]), "variable 1 has states 0 to 1"),
        (lambda: REPELS.given({3: 0}), "names variable 3"),
        (lambda: grid_edges(2, 2, 6), "4 or 8 neighbours"),
    ],
)
def test_refusals_name_the_cause(action, message):
    with pytest.raises(InputError, match=re.escape(message)):
        action()
