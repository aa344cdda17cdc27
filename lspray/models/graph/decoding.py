"""Inference on every graph of a batch, with a decoder chosen for each. Only HiGHS is called from Python."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.addresses import by_address
from lspray.compile.jit import allocating, kernel
from lspray.errors import InputError
from lspray.inference import METHODS, FactorGraph, Result, solve
from lspray.inference.cuts import binary_cut, make_moves
from lspray.inference.dp import tree_map, tree_marginals, walk
from lspray.inference.exhaustive import MAX_LABELLINGS, enumerate_map, enumerate_marginals
from lspray.inference.factors import Factors, Links, choose_alone, evaluate, link
from lspray.inference.maxflow import compiled_empty_network, empty_network
from lspray.inference.message_passing import ascend, smooth
from lspray.models.base import Vector
from lspray.models.graph.batch import Batch, count_beliefs, count_labels, example_graph
from lspray.models.inputs import Index, offsets_of

EXHAUSTIVE, DP, ILP, LP, MESSAGES, CUT, EXPANSION, SWAP = map(
    METHODS.index, ("exhaustive", "dp", "ilp", "lp", "message_passing", "graphcut", "expansion", "swap")
)
AUTO_LABELLINGS = 2**10
GAP_TOL, BELIEF_TOL = 1e-2, 1e-5
BLOCK = 256  # examples whose labellings are scored at once
NEGLIGIBLE = -300.0  # the log of a weight whose products would otherwise be denormal, and slow

_INDEX, _VECTOR = np.empty(0, np.int64), np.empty(0)
_GRAPH = Factors(_INDEX, _VECTOR, _INDEX, _INDEX, _INDEX, _INDEX, _VECTOR)
_LINKED = _GRAPH, Links(*[_INDEX] * 5)
_cut = by_address(binary_cut, None, _GRAPH, empty_network(0, 0), _INDEX)
_move = by_address(make_moves, True, _GRAPH, empty_network(0, 0), True, 1, _INDEX)
_tree_map = by_address(tree_map, None, *_LINKED, _INDEX)
_enumerate_map = by_address(enumerate_map, 0.0, *_LINKED, _INDEX)
_ascend = by_address(ascend, (0.0, True), *_LINKED, _VECTOR, 1, 0.0, _INDEX)
_tree_marginals = by_address(tree_marginals, 0.0, *_LINKED, 0.0, _VECTOR, _VECTOR)
_enumerate_marginals = by_address(enumerate_marginals, 0.0, *_LINKED, 0.0, _VECTOR, _VECTOR)
_smooth = by_address(smooth, (0.0, True), *_LINKED, _VECTOR, 0.0, 1, 0.0, _VECTOR, _VECTOR)
SHARP = {CUT: _cut, EXPANSION: _move, SWAP: _move, DP: _tree_map, EXHAUSTIVE: _enumerate_map, MESSAGES: _ascend}
SOFT = {DP: _tree_marginals, EXHAUSTIVE: _enumerate_marginals, MESSAGES: _smooth}


def _addresses(calls: dict[int, Any], methods: Index) -> Index:
    """By method, where those among `methods` are compiled."""
    return np.array([calls[m].address() if m in calls and m in methods else 0 for m in range(len(METHODS))], np.int64)


class Decoders(NamedTuple):
    """How each example is decoded, and what its last decoding left for the next to start from."""

    batch: Batch
    sharp: Index  # (n,) the method for the best labelling
    soft: Index  # (n,) the method for marginals
    addresses: Index  # of the methods in `sharp`
    max_iter: int
    labels: Index  # (R,)
    message_offsets: Index
    messages: Vector

    @property
    def uses_highs(self) -> bool:
        return self.sharp[0] in (ILP, LP)

    @property
    def small_and_alike(self) -> bool:
        """Whether several examples share one layout, whose few labellings are to be enumerated."""
        shared = len(self.soft) > 1 and not self.batch.layout_of.any() and self.soft[0] == EXHAUSTIVE
        return bool(shared and self.batch.n_labels ** int(self.batch.offsets[1]) <= AUTO_LABELLINGS)


@kernel
def _cycles(batch: Batch) -> Index:
    """For each example, an edge that closes a cycle, or -1."""
    cycles, weights = np.empty(len(batch.layout_of), np.int64), np.zeros(batch.n_features * batch.n_labels**2)
    for i in range(len(cycles)):
        g = example_graph(batch, i, weights[:0], weights)
        cycles[i] = walk(g, link(g))[2]
    return cycles


def decoders_for(batch: Batch, method: str, max_iter: int) -> Decoders:
    """Decoders with a cold start. The methods that cut need `batch.diagonal`, and weights of 0 or more."""
    K, cycles, sizes = batch.n_labels, _cycles(batch), np.diff(batch.offsets)
    bits = sizes * math.log2(K)
    if method == "dp" and cycles.max() >= 0:
        i = np.argmax(cycles >= 0)
        raise InputError(f"inference='dp' needs forests; edge {cycles[i]} of X[{i}] closes a cycle; try 'auto'")
    if method == "exhaustive" and bits.max() > math.log2(MAX_LABELLINGS):
        found = f"X[{bits.argmax()}] has {K}^{sizes.max()}"
        raise InputError(f"inference='exhaustive' takes at most {MAX_LABELLINGS:,} labellings; {found}; try 'auto'")
    if method == "graphcut" and K != 2:
        raise InputError(f"inference='graphcut' needs two classes, and there are {K}; try 'expansion'")
    small = (method == "exhaustive") | ((method != "message_passing") & (bits <= math.log2(AUTO_LABELLINGS)))
    soft = np.select([cycles < 0, small], [DP, EXHAUSTIVE], MESSAGES)
    if method != "auto":
        sharp = np.full(len(sizes), METHODS.index(method))
    else:
        sharp = np.where((soft == MESSAGES) & batch.diagonal, CUT if K == 2 else EXPANSION, soft)
    message_offsets = offsets_of(2 * K * np.diff(batch.edge_offsets)[batch.layout_of] * (soft == MESSAGES))
    labels, messages = np.zeros(batch.offsets[-1], np.int64), np.zeros(message_offsets[-1])
    sharp = np.where(sharp == MESSAGES, soft, sharp)
    return Decoders(batch, sharp, soft, _addresses(SHARP, sharp), int(max_iter), labels, message_offsets, messages)


@allocating
def _decode(d: Decoders, i: int, unary: Vector, weights: Vector) -> float:
    """Overwrite example i's part of `d.labels` with the best labelling found, and return its score."""
    g, method, address = example_graph(d.batch, i, unary, weights), d.sharp[i], d.addresses[d.sharp[i]]
    labels = d.labels[d.batch.offsets[i] : d.batch.offsets[i + 1]]
    if not len(g.table_of):
        choose_alone(g, unary, labels)
    elif method == CUT:
        _cut(address, (g, compiled_empty_network(len(labels), len(g.table_of)), labels))
    elif method in (EXPANSION, SWAP):
        net = compiled_empty_network(len(labels), len(g.table_of))
        _move(address, (g, net, method == EXPANSION, d.max_iter, labels))
    elif method == DP:
        _tree_map(address, (g, link(g), labels))
    elif method == EXHAUSTIVE:
        _enumerate_map(address, (g, link(g), labels))
    else:
        inbox = d.messages[d.message_offsets[i] : d.message_offsets[i + 1]]
        _ascend(address, (g, link(g), inbox, d.max_iter, GAP_TOL, labels))
    return evaluate(g, labels)[0]


@allocating
def maximise(d: Decoders, i: int, scores: Vector, weights: Vector, loss_weight: float, counts: Vector) -> float:
    """The best score of example i. Its flat (T, K) `scores` become that score's gradient in them, which is 0 or 1.

    `counts` gains `loss_weight` times its gradient in the edge weights.
    """
    value, K = _decode(d, i, scores, weights), d.batch.n_labels
    labels = d.labels[d.batch.offsets[i] : d.batch.offsets[i + 1]]
    scores[:] = 0.0
    for t in range(len(labels)):
        scores[t * K + labels[t]] = 1.0
    count_labels(d.batch, i, labels, loss_weight, counts)
    return value


def _by_highs(d: Decoders, i: int, scores: Vector, weights: Vector) -> Result:
    g, K = example_graph(d.batch, i, scores, weights), d.batch.n_labels
    graph = FactorGraph.pairwise(scores.reshape(-1, K), g.scopes.reshape(-1, 2), g.tables.reshape(-1, K, K), g.table_of)
    result = solve(graph, METHODS[d.sharp[i]], max_iter=d.max_iter, time_limit=None)
    d.labels[d.batch.offsets[i] : d.batch.offsets[i + 1]] = result.labels
    return result


def maximise_by_highs(
    d: Decoders, i: int, scores: Vector, weights: Vector, loss_weight: float, counts: Vector
) -> float:
    """`maximise` by `ilp`; or by `lp`, over the relaxation, so that the gradient may be fractional."""
    result = _by_highs(d, i, scores, weights)
    if result.beliefs is None or result.bound is None:
        scores[:] = np.eye(d.batch.n_labels)[result.labels].ravel()
        count_labels(d.batch, i, result.labels, loss_weight, counts)
        return result.score
    scores[:] = result.beliefs.ravel()
    count_beliefs(d.batch, i, np.array(result.factor_beliefs, np.float64).ravel(), loss_weight, counts)
    return result.bound


@allocating
def _soften(
    d: Decoders, address: int, i: int, scores: Vector, weights: Vector, heat: float, loss_weight: float, counts: Vector
) -> float:
    """`maximise`, with the maximum softened to heat·log Σ exp(·/heat): the gradients are then marginals."""
    g = example_graph(d.batch, i, scores.copy(), weights)
    links, edge_beliefs = link(g), np.zeros(len(g.table_of) * d.batch.n_labels**2)
    if d.soft[i] == DP:
        value = _tree_marginals(address, (g, links, heat, scores, edge_beliefs))
    elif d.soft[i] == EXHAUSTIVE:
        value = _enumerate_marginals(address, (g, links, heat, scores, edge_beliefs))
    else:
        inbox = d.messages[d.message_offsets[i] : d.message_offsets[i + 1]]
        value = _smooth(address, (g, links, inbox, heat, d.max_iter, BELIEF_TOL, scores, edge_beliefs))[0]
    count_beliefs(d.batch, i, edge_beliefs, loss_weight, counts)
    return value


@kernel
def _maximise_all(d: Decoders, scores: Vector, weights: Vector, loss_weights: Vector, counts: Vector) -> Vector:
    """(n,) `maximise` for every example, over flat (R, K) `scores`."""
    values, K = np.empty(len(loss_weights)), d.batch.n_labels
    for i in range(len(loss_weights)):
        own = scores[K * d.batch.offsets[i] : K * d.batch.offsets[i + 1]]
        values[i] = maximise(d, i, own, weights, loss_weights[i], counts)
    return values


@kernel
def _soften_all(
    d: Decoders, addresses: Index, scores: Vector, weights: Vector, heat: float, loss_weights: Vector, counts: Vector
) -> Vector:
    """(n,) `_soften` for every example, over flat (R, K) `scores`."""
    values, K = np.empty(len(loss_weights)), d.batch.n_labels
    for i in range(len(loss_weights)):
        own = scores[K * d.batch.offsets[i] : K * d.batch.offsets[i + 1]]
        values[i] = _soften(d, addresses[d.soft[i]], i, own, weights, heat, loss_weights[i], counts)
    return values


def _soften_alike(
    batch: Batch, scores: Vector, weights: Vector, heat: float, loss_weights: Vector, counts: Vector
) -> Vector:
    """`_soften_all` for small graphs of one layout. A labelling's edge score is then the same in every example."""
    K, n_nodes = batch.n_labels, batch.offsets[1]
    labellings = np.array(list(product(range(K), repeat=n_nodes)), np.int64)
    of_nodes, of_edges = np.eye(K)[labellings].reshape(len(labellings), -1), np.zeros((len(labellings), len(weights)))
    for labels, row in zip(labellings, of_edges, strict=True):
        count_labels(batch, 0, labels, 1.0, row)
    unary, edge_scores = scores.reshape(len(loss_weights), -1), of_edges @ weights
    values, masses = np.empty(len(loss_weights)), np.zeros(len(labellings))
    for first in range(0, len(loss_weights), BLOCK):
        block = slice(first, first + BLOCK)
        table = unary[block] @ of_nodes.T + edge_scores
        peaks = table.max(axis=1, keepdims=True)
        table = np.exp(np.maximum((table - peaks) / heat, NEGLIGIBLE))
        totals = table.sum(axis=1, keepdims=True)
        table /= totals
        values[block], unary[block] = (peaks + heat * np.log(totals))[:, 0], table @ of_nodes
        masses += loss_weights[block] @ table
    counts += masses @ of_edges
    return values


def _flat(array: Vector) -> Vector:
    return np.array(array, np.float64, order="C").ravel()


def _each(d: Decoders, scores: Vector) -> list[Vector]:
    return np.split(scores, d.batch.n_labels * d.batch.offsets[1:-1])


def expect(
    d: Decoders, unary: Any, weights: Vector, heat: float, loss_weights: Vector
) -> tuple[Vector, Vector, Vector]:
    """Each example's heat·log Σ exp(score/heat); the (R, K) marginals; the weighted gradient in the edge weights."""
    scores, weights, loss_weights, counts = _flat(unary), _flat(weights), _flat(loss_weights), np.zeros(weights.size)
    if heat > 0 and d.small_and_alike:
        values = _soften_alike(d.batch, scores, weights, heat, loss_weights, counts)
    elif heat > 0:
        values = _soften_all(d, _addresses(SOFT, d.soft), scores, weights, float(heat), loss_weights, counts)
    elif d.uses_highs:
        each = enumerate(_each(d, scores))
        values = np.array([maximise_by_highs(d, i, own, weights, loss_weights[i], counts) for i, own in each])
    else:
        values = _maximise_all(d, scores, weights, loss_weights, counts)
    return values, scores.reshape(unary.shape), counts


def decode(d: Decoders, unary: Any, weights: Vector) -> tuple[Index, Vector]:
    """The (R,) best labels found, and the (n,) scores of those labellings."""
    if d.uses_highs:
        scores = [_by_highs(d, i, own, _flat(weights)).score for i, own in enumerate(_each(d, _flat(unary)))]
        return d.labels, np.array(scores)
    d.labels[:] = unary.argmax(axis=1)
    return d.labels, expect(d, unary, weights, 0.0, np.zeros(len(d.sharp)))[0]
