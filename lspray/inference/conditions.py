"""What each method needs of a graph. A check returns the reason to refuse, or None."""

import math

import numpy as np

from lspray.inference.cuts import first_violation
from lspray.inference.dp import walk
from lspray.inference.exhaustive import MAX_LABELLINGS
from lspray.inference.factors import Factors
from lspray.inference.graph import FactorGraph
from lspray.inference.reduction import irreducible, to_pairs

MAX_COLUMNS = 20_000_000


def columns(graph: FactorGraph) -> int:
    """The size of the linear program: the states of all variables and the entries of all factors."""
    return len(graph._packed.unary) + int(graph._links.entry_offsets[-1])


def bits(graph: FactorGraph) -> float:
    """log₂ of the number of labellings."""
    return float(np.log2(graph.states).sum())


def has_only_pairs(g: Factors) -> bool:
    """Whether every factor has two variables."""
    return len(g.scopes) == 2 * len(g.table_of)


def _too_many(graph: FactorGraph) -> str | None:
    if bits(graph) <= math.log2(MAX_LABELLINGS):
        return None
    return f"at most {MAX_LABELLINGS:,} labellings; this graph has about 10^{bits(graph) * math.log10(2):.1f}"


def _cycle(graph: FactorGraph) -> str | None:
    f = walk(graph._packed, graph._links)[2]
    return None if f < 0 else f"a chain, tree or forest; {graph._name(f)} closes a cycle"


def _wrong_shape(graph: FactorGraph, states: int, order: int) -> str | None:
    for i in np.flatnonzero(graph.states != states)[:1]:
        return f"{states} states for every variable; variable {i} has {graph.states[i]}"
    if not has_only_pairs(graph._packed):
        for f in np.flatnonzero(np.diff(graph._packed.scope_offsets) > order)[:1]:
            return f"factors of at most {order} variables; {graph._name(f)} has more"
    return None


def _not_submodular(graph: FactorGraph) -> str | None:
    if reason := _wrong_shape(graph, 2, 3):
        return reason
    g = pairs = graph._packed
    if not has_only_pairs(g):
        for f in irreducible(g)[:1]:
            return f"third-order factors that are finite and submodular in each pair; {graph._name(f)} is not"
        pairs = to_pairs(g)
    table = first_violation(pairs, False)[0]
    if table < 0:
        return None
    f = np.flatnonzero(np.diff(g.scope_offsets) == 2)[np.argmax(pairs.table_of == table)]
    return f"submodular edges, f(0,0) + f(1,1) ≥ f(0,1) + f(1,0); {graph._name(f)} is not"


def _bad_move(graph: FactorGraph, expanding: bool) -> str | None:
    if reason := _wrong_shape(graph, graph._packed.state_offsets[1], 2):
        return reason
    table, a, b, c = first_violation(graph._packed, expanding)
    if table < 0:
        return None
    name = graph._name(int(np.argmax(graph._packed.table_of == table)))
    rule = "f(a,a) + f(b,c) ≥ f(a,c) + f(b,a)" if expanding else "f(a,a) + f(b,b) ≥ f(a,b) + f(b,a)"
    return f"{rule} for all labels; {name} breaks that at a = {a}, b = {b}" + (f", c = {c}" if expanding else "")


def refusal(graph: FactorGraph, method: str) -> str | None:
    """What `method` needs and the graph lacks, worded to follow "<method> needs"."""
    match method:
        case "exhaustive":
            return _too_many(graph)
        case "dp":
            return _cycle(graph)
        case "lp" | "ilp" if columns(graph) > MAX_COLUMNS:
            return f"a program of at most {MAX_COLUMNS:,} columns; this graph's has {columns(graph):,}"
        case "graphcut":
            return _not_submodular(graph)
        case "expansion" | "swap":
            return _bad_move(graph, method == "expansion")
    return None
