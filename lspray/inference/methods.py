"""`solve`: check the request, pick a method, run its kernels and state what they proved."""

import math
import time
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from lspray.errors import InputError, suggest
from lspray.inference.conditions import bits, columns, has_only_pairs, refusal
from lspray.inference.cuts import binary_cut, make_moves
from lspray.inference.dp import tree_map, tree_marginals
from lspray.inference.exhaustive import enumerate_map, enumerate_marginals
from lspray.inference.factors import Index, Scores, choose_alone, evaluate, polish
from lspray.inference.graph import FactorGraph
from lspray.inference.maxflow import empty_network
from lspray.inference.message_passing import ascend, smooth
from lspray.inference.reduction import to_pairs
from lspray.inference.result import Result
from lspray.support.algorithms import DECODERS

METHODS = DECODERS
TEMPERED = ("auto", "exhaustive", "dp", "message_passing")
AUTO_BITS = 16  # `auto` enumerates up to 2^16 labellings
AUTO_COLUMNS = 500_000  # and searches programs up to this size
STINT_COLUMNS = 20_000_000  # table entries to sweep between two looks at the clock


class Limits(NamedTuple):
    """What one call of `solve` may spend, and how near it must come."""

    max_iter: int
    tol: float
    deadline: float

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)


def solve(
    graph: FactorGraph,
    method: str = "auto",
    *,
    temperature: float = 0.0,
    max_iter: int = 1000,
    tol: float = 1e-4,
    time_limit: float | None = 60.0,
) -> Result:
    """Find the labelling of a `FactorGraph` that has the highest score.

    `method` is one of `lspray.inference.METHODS`. If it does not apply to this graph, the error says why.

    With `temperature` T > 0, `exhaustive` and `dp` also give the marginals and the log-partition of exp(score/T), and
    `message_passing` gives beliefs and a bound on it. `max_iter` limits message passing and move making; `tol` is when
    message passing has settled. `time_limit` is in seconds, for `lp` and `ilp`.
    """
    _check(graph, method, temperature, max_iter, tol, time_limit)
    limits = Limits(int(max_iter), float(tol), time.monotonic() + (math.inf if time_limit is None else time_limit))
    if method == "auto":
        method = _choose(graph, temperature > 0)
    elif reason := refusal(graph, method):
        raise InputError(f"{method} needs {reason}; try {_choose(graph, temperature > 0)}")
    result = _decode(graph, method, limits)
    return _temper(graph, result, float(temperature), limits) if temperature > 0 else result


def _check(graph: Any, method: Any, temperature: Any, max_iter: Any, tol: Any, time_limit: Any) -> None:
    if not isinstance(graph, FactorGraph):
        raise InputError(f"solve needs a FactorGraph; got {type(graph).__name__}")
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; {suggest(str(method), METHODS)}")
    for name, value in (("temperature", temperature), ("tol", tol)):
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise InputError(f"{name} must be a finite number, 0 or more; got {value!r}")
    if not (isinstance(max_iter, Integral) and 1 <= int(max_iter) < 2**62):
        raise InputError(f"max_iter must be a whole number, 1 or more; got {max_iter!r}")
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise InputError(f"time_limit must be a number of seconds above 0; got {time_limit!r}")
    if temperature > 0 and method not in TEMPERED:
        raise InputError(f"{method} takes no temperature; choose from {', '.join(TEMPERED)}")


def _choose(graph: FactorGraph, tempered: bool) -> str:
    # A forest has fewer factors than variables: that spares a large grid the search for a cycle.
    if len(graph._packed.table_of) < graph.n_variables and not refusal(graph, "dp"):
        return "dp"
    if not tempered and not refusal(graph, "graphcut"):
        return "graphcut"
    if bits(graph) <= AUTO_BITS:
        return "exhaustive"
    if not tempered and columns(graph) <= AUTO_COLUMNS:
        return "ilp"
    return "message_passing" if tempered or refusal(graph, "expansion") else "expansion"


def _decode(graph: FactorGraph, method: str, limits: Limits) -> Result:
    match method:
        case "message_passing":
            return _pass_messages(graph, limits)[0]
        case "lp":
            return _relax(graph, limits)
        case "ilp":
            return _search(graph, limits)
        case "expansion" | "swap":
            return _move(graph, method, limits)
    g = graph._packed if method != "graphcut" or has_only_pairs(graph._packed) else to_pairs(graph._packed)
    labels = np.zeros(len(g.state_offsets) - 1, np.int64)
    if method == "graphcut":
        binary_cut(g, empty_network(len(labels), len(g.table_of)), labels)
    else:
        (tree_map if method == "dp" else enumerate_map)(g, graph._links, labels)
    return _judge(graph, method, labels[: graph.n_variables], -math.inf)


def _judge(
    graph: FactorGraph, method: str, labels: Index, bound: float | None, converged: bool = True, tolerance: float = 0.0
) -> Result:
    """The result for `labels`, given that no other labelling scores above `bound`."""
    score, rounding = map(float, evaluate(graph._packed, labels))
    if bound is None:
        return Result(labels, score, None, False, method, converged)
    return Result(
        labels, score, max(float(bound), score), bool(bound <= score + rounding + tolerance), method, converged
    )


def _alone(graph: FactorGraph, values: Scores) -> Index:
    labels = np.empty(graph.n_variables, np.int64)
    choose_alone(graph._packed, values, labels)
    return labels


def _pass_messages(graph: FactorGraph, limits: Limits, fraction: float | None = None) -> tuple[Result, Scores]:
    """Also returns the messages. With `fraction`, it works in stints until that fraction of the time is gone."""
    g, links = graph._packed, graph._links
    labels, inbox = _alone(graph, g.unary), np.zeros(links.message_offsets[-1])
    stint = limits.max_iter if fraction is None else 1 + int(STINT_COLUMNS // columns(graph))
    deadline = time.monotonic() + (fraction or 1.0) * limits.seconds_left
    for done in range(0, limits.max_iter, stint):
        bound, converged = ascend(g, links, inbox, min(stint, limits.max_iter - done), limits.tol, labels)
        if converged or time.monotonic() >= deadline:
            break
    return _judge(graph, "message_passing", labels, bound, converged), inbox


def _move(graph: FactorGraph, method: str, limits: Limits) -> Result:
    labels = _alone(graph, graph._packed.unary)
    if evaluate(graph._packed, labels)[0] == -math.inf:
        # Moves seldom find their way out of a forbidden labelling.
        start = _pass_messages(graph, limits)[0]
        if start.status == "infeasible":
            return replace(start, method=method)
        labels = start.labels
    g, net = graph._packed, empty_network(len(labels), len(graph._packed.table_of))
    return _judge(graph, method, labels, None, make_moves(g, net, method == "expansion", limits.max_iter, labels))


def _rounded(graph: FactorGraph, point: Scores) -> Index:
    labels = _alone(graph, point)
    polish(graph._packed, graph._links, np.empty(graph.states.max()), labels)
    return labels


def _relax(graph: FactorGraph, limits: Limits) -> Result:
    from lspray.inference.polytope import Polytope  # SciPy is slow to import

    answer = Polytope(graph._packed, graph._links).relax(limits.seconds_left)
    labels = _rounded(graph, graph._packed.unary if answer.point is None else answer.point)
    result = _judge(graph, "lp", labels, answer.bound, answer.finished)
    if not result.exact:
        other = _pass_messages(graph, limits, 1.0)[0]
        bound = answer.bound if answer.finished or other.bound is None else min(answer.bound, other.bound)
        result = _judge(graph, "lp", other.labels if other.score > result.score else labels, bound, answer.finished)
    if answer.point is None:
        return result
    return _with_beliefs(graph, result, *np.split(answer.point, [len(graph._packed.unary)]))


def _search(graph: FactorGraph, limits: Limits) -> Result:
    """Message passing is the presolve: it gives a labelling to beat, and rules out columns that cannot beat it."""
    start, inbox = _pass_messages(graph, limits, 0.5)
    if start.exact:
        return replace(start, method="ilp")
    from lspray.inference.polytope import Polytope

    score, rounding = evaluate(graph._packed, start.labels)
    answer = Polytope(graph._packed, graph._links).search(inbox, score - rounding, limits.seconds_left)
    labels = start.labels if answer.point is None else max(start.labels, _rounded(graph, answer.point), key=graph.score)
    return _judge(graph, "ilp", labels, answer.bound, answer.finished, answer.tolerance)


def _temper(graph: FactorGraph, result: Result, temperature: float, limits: Limits) -> Result:
    """Add the beliefs and the log-partition, or its bound."""
    if result.status == "infeasible":
        return replace(result, log_partition=-math.inf, log_partition_bound=-math.inf)
    g, links = graph._packed, graph._links
    beliefs = np.zeros(len(g.unary)), np.zeros(links.entry_offsets[-1])
    if result.method == "message_passing":
        inbox = np.zeros(links.message_offsets[-1])
        value, converged = smooth(g, links, inbox, temperature, limits.max_iter, limits.tol, *beliefs)
        result = replace(result, converged=bool(converged and result.converged))
    else:
        value = (tree_marginals if result.method == "dp" else enumerate_marginals)(g, links, temperature, *beliefs)
        result = replace(result, log_partition=float(value) / temperature)
    return _with_beliefs(graph, replace(result, log_partition_bound=float(value) / temperature), *beliefs)


def _with_beliefs(graph: FactorGraph, result: Result, flat: Scores, flat_factors: Scores) -> Result:
    states, offsets = graph.states, graph._links.entry_offsets
    beliefs = np.zeros((len(states), states.max()))
    beliefs[np.arange(states.max()) < states[:, None]] = flat
    if has_only_pairs(graph._packed) and states.min() == states.max():
        tables = list(flat_factors.reshape(-1, states[0], states[0]))
    else:
        tables = [
            flat_factors[offsets[f] : offsets[f + 1]].reshape(states[graph._scope(f)]) for f in range(len(offsets) - 1)
        ]
    return replace(result, beliefs=beliefs, factor_beliefs=tables)
