"""Maximum flow by two search trees that outlive each augmentation (the method of Boykov and Kolmogorov).

A node's arcs lie side by side and indices are unsigned 32-bit, which keeps a neighbourhood in few cache lines and
spares numba's test for negative indices. Capacities may be infinite.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import allocating, inlined, inner
from lspray.inference.factors import Index, Scores

Small = NDArray[np.uint32]

FREE, SOURCE, SINK = 0, 1, 2
NONE, ROOT, ORPHAN = 2**32 - 1, 2**32 - 2, 2**32 - 3


class Network(NamedTuple):
    """Edge e is the arc `arc_of[e]` and its sister, which runs the other way."""

    first: Small  # (N+2,) node i's arcs are first[i]:first[i+1]
    head: Small
    sister: Small
    arc_of: Small
    residual: Scores  # by arc
    excess: Scores  # by node: the residual capacity from the source if positive, to the sink if negative
    tree: NDArray[np.uint8]
    parent: Small  # the arc towards the root, or ROOT, or ORPHAN
    depth: Small  # as it was at the augmentation numbered `stamp`
    stamp: Small
    waiting: NDArray[np.bool_]  # whether the node is in `active`
    active: Small  # two circular queues
    orphans: Small


def empty_network(n: int, n_edges: int) -> Network:
    """Room for a network. NumPy asks for huge pages and numba does not, which saves a large cut a tenth of its time."""
    return Network(
        np.zeros(n + 2, np.uint32),
        np.empty(2 * n_edges, np.uint32),
        np.empty(2 * n_edges, np.uint32),
        np.empty(n_edges, np.uint32),
        np.empty(2 * n_edges),
        np.empty(n),
        np.empty(n, np.uint8),
        np.empty(n, np.uint32),
        np.empty(n, np.uint32),
        np.empty(n, np.uint32),
        np.empty(n, np.bool_),
        np.empty(n + 1, np.uint32),
        np.empty(n + 1, np.uint32),
    )


compiled_empty_network = allocating(empty_network)


@inner
def connect(net: Network, ends: Index) -> None:
    """Give an empty network its arcs, with no capacities yet. Edge e joins `ends[2e]` to `ends[2e+1]`."""
    first, head, sister = net.first, net.head, net.sister
    for i in ends:
        first[np.uint64(i + 2)] += 1
    for i in range(len(net.excess)):
        first[i + 2] += first[i + 1]
    for e in range(len(net.arc_of)):
        i, j = np.uint32(ends[2 * e]), np.uint32(ends[2 * e + 1])
        there, back = first[i + 1], first[j + 1]
        first[i + 1], first[j + 1] = there + 1, back + 1
        head[there], head[back], sister[there], sister[back], net.arc_of[e] = j, i, back, there, there


@inlined
def _after(queue: Small, place: int) -> int:
    """(place + 1) mod len(queue)."""
    return place + 1 if place + 1 < len(queue) else 0


@inlined
def _wake(net: Network, i: int, tail: int) -> int:
    """Queue node i to grow its tree. Returns the queue's new tail."""
    if net.waiting[i]:
        return tail
    net.waiting[i], net.active[tail] = True, i
    return _after(net.active, tail)


@inlined
def _orphan(net: Network, i: int, tail: int) -> int:
    """Cut node i from its parent and queue it for `_adopt`. Returns that queue's new tail."""
    net.parent[i], net.orphans[tail] = ORPHAN, i
    return _after(net.orphans, tail)


@inlined
def _outward(net: Network, arc: int, side: int) -> int:
    """Of an arc and its sister, the one that must have room for the tree on `side` to grow along `arc`."""
    return arc if side == SOURCE else net.sister[arc]


@inlined
def _push(net: Network, arc: int | np.uint32, flow: float) -> None:
    """Send `flow` along an arc: its residual falls by that much, and its sister's rises."""
    net.residual[arc] -= flow
    net.residual[net.sister[arc]] += flow


@inlined
def _arcs(net: Network, i: int) -> range:
    """Those that leave node i."""
    return range(np.uint64(net.first[i]), np.uint64(net.first[i + 1]))


@inner
def _saturate_short_paths(net: Network) -> None:
    """Fill the paths of one arc from source to sink. They carry most of the flow, and need no trees."""
    for i in range(len(net.excess)):
        excess = net.excess[i]
        if excess > 0:
            for arc in _arcs(net, i):
                j = net.head[arc]
                flow = max(min(excess, net.residual[arc], -net.excess[j]), 0.0)
                if flow < np.inf:
                    _push(net, arc, flow)
                    excess -= flow
                    net.excess[j] += flow
            net.excess[i] = excess


@inner
def _plant(net: Network) -> int:
    """Make each node with excess a root, and wake those at the edge of their tree. Returns the queue's tail."""
    tail = 0
    for i in range(len(net.excess)):
        net.tree[i] = SOURCE * (net.excess[i] > 0) + SINK * (net.excess[i] < 0)
        net.parent[i], net.depth[i], net.stamp[i] = ROOT, 1, 0
    for i in range(len(net.excess)):
        side, border = net.tree[i], False
        for arc in _arcs(net, i):
            border |= net.tree[net.head[arc]] != side
        border &= side != FREE
        net.waiting[i], net.active[tail] = border, i
        tail += border
    return tail


@inlined
def _grow(net: Network, i: int, tail: int) -> tuple[int | np.int64, int]:
    """Claim i's free neighbours. Returns an arc from the source's tree to the sink's, or NONE; and the queue's tail."""
    side = net.tree[i]
    for arc in _arcs(net, i):
        outward = _outward(net, arc, side)
        if net.residual[outward] > 0:
            j = net.head[arc]
            if net.tree[j] == FREE:
                net.tree[j] = side
                tail = _wake(net, j, tail)
            elif net.tree[j] != side:
                return np.int64(outward), tail
            elif net.stamp[j] > net.stamp[i] or net.depth[j] <= net.depth[i]:
                continue
            net.parent[j], net.stamp[j], net.depth[j] = net.sister[arc], net.stamp[i], net.depth[i] + 1
    return NONE, tail


@inlined
def _room(net: Network, i: int, side: int) -> float:
    """The most that can flow between node i and its terminal."""
    room = np.inf
    while net.parent[i] != ROOT:
        arc = net.parent[i]
        room = min(room, net.residual[net.sister[arc] if side == SOURCE else arc])
        i = net.head[arc]
    return min(room, abs(net.excess[i]))


@inlined
def _fill(net: Network, i: int, side: int, flow: float, tail: Any) -> int:
    """Send `flow` between node i and its terminal, orphaning the nodes that this cuts off."""
    while net.parent[i] != ROOT:
        arc = net.parent[i]
        used = net.sister[arc] if side == SOURCE else arc
        _push(net, used, flow)
        if net.residual[used] == 0:
            tail = _orphan(net, i, tail)
        i = net.head[arc]
    net.excess[i] += -flow if side == SOURCE else flow
    return _orphan(net, i, tail) if net.excess[i] == 0 else tail


@inlined
def _depth(net: Network, start: int, now: int) -> int:
    """The distance from a node to its terminal, or NONE if an orphan is in the way. Stamps the path."""
    i, depth = start, 0
    while net.stamp[i] != now:
        if net.parent[i] == ORPHAN:
            return NONE
        if net.parent[i] == ROOT:
            net.stamp[i], net.depth[i] = now, 1
        else:
            i, depth = net.head[net.parent[i]], depth + 1
    depth += net.depth[i]
    i, left = start, depth
    while net.stamp[i] != now:
        net.stamp[i], net.depth[i] = now, left
        i, left = net.head[net.parent[i]], left - 1
    return depth


@inlined
def _adopt(net: Network, i: int, now: int, orphan_tail: int, tail: int) -> tuple[int, int]:
    """Give orphan i the parent nearest to its terminal, or else set it free. Returns both queues' tails."""
    side, nearest = net.tree[i], NONE
    for arc in _arcs(net, i):
        j = net.head[arc]
        if net.tree[j] == side and net.residual[_outward(net, arc, SOURCE + SINK - side)] > 0:
            depth = _depth(net, j, now)
            if depth < nearest:
                nearest, parent = depth, arc
    if nearest != NONE:
        net.parent[i], net.stamp[i], net.depth[i] = parent, now, nearest + 1
        return orphan_tail, tail
    net.tree[i] = FREE
    for arc in _arcs(net, i):
        j = net.head[arc]
        if net.tree[j] == side:
            if net.residual[_outward(net, arc, SOURCE + SINK - side)] > 0:
                tail = _wake(net, j, tail)
            if net.parent[j] == net.sister[arc]:
                orphan_tail = _orphan(net, j, orphan_tail)
    return orphan_tail, tail


@inner
def maximise_flow(net: Network) -> bool:
    """Use up `residual` and `excess`; then `tree == SINK` is the smallest sink side of a minimum cut.

    False if the flow is infinite.
    """
    _saturate_short_paths(net)
    head, tail, now = 0, _plant(net), 0
    while head != tail:
        i = net.active[head]
        head = _after(net.active, head)
        while net.tree[i] != FREE:
            found, tail = _grow(net, i, tail)
            if found == NONE:
                break
            bridge = np.uint32(found)
            start, end = net.head[net.sister[bridge]], net.head[bridge]
            flow = min(net.residual[bridge], _room(net, start, SOURCE), _room(net, end, SINK))
            if flow == np.inf:
                return False
            _push(net, bridge, flow)
            orphan_head, orphan_tail = 0, _fill(net, end, SINK, flow, _fill(net, start, SOURCE, flow, np.int64(0)))
            now += 1
            while orphan_head != orphan_tail:
                orphan_tail, tail = _adopt(net, net.orphans[orphan_head], now, orphan_tail, tail)
                orphan_head = _after(net.orphans, orphan_head)
        net.waiting[i] = False
    return True
