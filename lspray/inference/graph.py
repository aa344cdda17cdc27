"""The factor graph that users build. Everything is checked and copied here, so the kernels can trust it."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lspray.errors import InputError
from lspray.inference.factors import Factors, Index, Links, Scores, evaluate, link

LARGEST = 1e290  # sums of scores must not overflow


def _scores(values: ArrayLike, name: str) -> Scores:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.size and not (array.max() <= LARGEST and array.min() >= -LARGEST):
        wrong = ~(np.abs(array) <= LARGEST) & (array != -np.inf)
        if wrong.any():
            place = tuple(np.argwhere(wrong)[0].tolist())
            raise InputError(f"{name} has {array[place]} at {place}; a score is within ±{LARGEST}, or -inf to forbid")
    return array


def _integers(values: ArrayLike, name: str) -> Index:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of integers: {error}") from None
    if array.size and array.dtype.kind not in "iub":
        raise InputError(f"{name} must hold integers; got {array.dtype}")
    return np.array(array, np.int64, order="C")


def _offsets(sizes: ArrayLike) -> Index:
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def _steps(count: int, step: int) -> Index:
    return np.arange(0, (count + 1) * step, step)


def grid_edges(height: int, width: int, neighbours: int = 4) -> Index:
    """Return the edges of a grid whose pixels are numbered row by row, as an (E, 2) array.

    All those to the right come first, then those down; with 8 neighbours, then down-right, then down-left.
    """
    if neighbours not in (4, 8) or height < 1 or width < 1:
        raise InputError(f"a grid needs a pixel or more, and 4 or 8 neighbours; got {height}×{width} and {neighbours}")
    pixels = np.arange(height * width).reshape(height, width)
    starts = (pixels[:, :-1], pixels[:-1], pixels[:-1, :-1], pixels[:-1, 1:])[: neighbours // 2]
    offsets = _offsets([start.size for start in starts])
    edges = np.empty((offsets[-1], 2), np.int64)
    for d, start in enumerate(starts):
        block = edges[offsets[d] : offsets[d + 1]].reshape(*start.shape, 2)
        block[..., 0] = start
        np.add(start, (1, width, width + 1, width - 1)[d], out=block[..., 1])
    return edges


class FactorGraph:
    """Hold a score Σ_r f_r(y_r) over discrete variables, to be maximised. An entry of -inf forbids its states.

    `states[i]` is the number of states of variable i. Each factor is (scope, table): a sequence of distinct variables,
    and an array with an axis for each. Factors that are given the same array object share one copy of it.
    """

    _packed: Factors
    _numbers: Index | None = None  # of the packed factors, in the caller's list; None when they are its edges

    def __init__(self, states: ArrayLike, factors: Iterable[tuple[Sequence[int], ArrayLike]] = ()) -> None:
        counts = _integers(states, "states")
        if counts.ndim != 1 or not counts.size or counts.min() < 1:
            raise InputError("states must list one variable or more, each with one state or more")
        state_offsets = _offsets(counts)
        unary = np.zeros(state_offsets[-1])
        # Each original is kept beside its copy, or another array could come to have its id.
        seen: dict[int, tuple[Any, Scores]] = {}
        places: dict[int, int] = {}
        scopes, table_of, numbers = [], [], []
        for number, (variables, given) in enumerate(factors):
            if id(given) not in seen:
                seen[id(given)] = given, _scores(given, f"the table of factor {number}")
            table = seen[id(given)][1]
            scope = _checked_scope(number, variables, counts, table.shape)
            if len(scope) < 2:
                i = scope[0] if scope else 0
                unary[state_offsets[i] : state_offsets[i + 1]] += table
            else:
                scopes.append(scope)
                table_of.append(places.setdefault(id(given), len(places)))
                numbers.append(number)
        tables = [seen[key][1].ravel() for key in places]
        self._numbers = np.array(numbers, np.int64)
        self._packed = Factors(
            state_offsets,
            unary,
            _offsets([len(scope) for scope in scopes]),
            np.array([i for scope in scopes for i in scope], np.int64),
            np.array(table_of, np.int64),
            _offsets([table.size for table in tables]),
            np.concatenate([np.empty(0), *tables]),
        )

    @classmethod
    def pairwise(
        cls, unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike, table_of: ArrayLike | None = None
    ) -> "FactorGraph":
        """`unary` is (N, K) and `edges` (E, 2). Edge (i, j) scores `pairwise[y_i, y_j]`.

        `pairwise` is one (K, K) table, or (E, K, K), or (T, K, K) with `table_of` (E,) choosing for each edge.
        """
        return cls._of_pairs(_scores(unary, "unary"), _integers(edges, "edges"), pairwise, table_of)

    @classmethod
    def chain(cls, unary: ArrayLike, pairwise: ArrayLike) -> "FactorGraph":
        """`unary` is (N, K); `pairwise` is (K, K) or (N−1, K, K), from each variable to the next."""
        scores = _scores(unary, "unary")
        starts = np.arange(len(np.atleast_1d(scores)) - 1)
        return cls._of_pairs(scores, np.column_stack([starts, starts + 1]), pairwise, None)

    @classmethod
    def grid(
        cls, unary: ArrayLike, pairwise: ArrayLike, table_of: ArrayLike | None = None, neighbours: int = 4
    ) -> "FactorGraph":
        """`unary` is (H, W, K). Pixels are numbered row by row, and the edges are `grid_edges(H, W, neighbours)`."""
        scores = _scores(unary, "unary")
        if scores.ndim != 3:
            raise InputError(f"a grid's unary must be (height, width, states); got {scores.shape}")
        height, width, k = scores.shape
        edges = grid_edges(height, width, neighbours)
        return cls._of_pairs(scores.reshape(height * width, k), edges, pairwise, table_of)

    @classmethod
    def _of_pairs(cls, unary: Scores, edges: Index, pairwise: ArrayLike, table_of: ArrayLike | None) -> "FactorGraph":
        if unary.ndim != 2 or not unary.size:
            raise InputError(f"unary must be (variables, states), with one or more of each; got {unary.shape}")
        n, k = unary.shape
        edges = checked_edges(edges, n)
        tables, chosen = _edge_tables(_scores(pairwise, "pairwise"), table_of, len(edges), k)
        graph = cls.__new__(cls)
        graph._packed = Factors(
            _steps(n, k),
            unary.ravel(),
            _steps(len(edges), 2),
            edges.ravel(),
            chosen,
            _steps(len(tables), k * k),
            tables.ravel(),
        )
        return graph

    @property
    def n_variables(self) -> int:
        return len(self._packed.state_offsets) - 1

    @property
    def states(self) -> Index:
        """(N,) the number of states of each variable."""
        return np.diff(self._packed.state_offsets)

    def score(self, labels: ArrayLike) -> float:
        """The score of a labelling; -inf if it is forbidden."""
        chosen, states = _integers(labels, "labels").ravel(), self.states
        if len(chosen) != len(states):
            raise InputError(f"the graph has {len(states)} variables; got {len(chosen)} labels")
        for i in np.flatnonzero((chosen < 0) | (chosen >= states))[:1]:
            raise InputError(f"variable {i} has states 0 to {states[i] - 1}; got {chosen[i]}")
        return float(evaluate(self._packed, chosen)[0])

    def given(self, evidence: Mapping[int, int]) -> "FactorGraph":
        """This graph with each variable in `evidence` held at its state. Scores are not renormalised."""
        unary, offsets, states = self._packed.unary.copy(), self._packed.state_offsets, self.states
        for i, state in evidence.items():
            if not isinstance(i, Integral) or not 0 <= i < len(states):
                raise InputError(f"the evidence names variable {i!r}, but the variables are 0 to {len(states) - 1}")
            if not isinstance(state, Integral) or not 0 <= state < states[i]:
                raise InputError(f"the evidence gives variable {i} state {state!r}, but it has 0 to {states[i] - 1}")
            unary[offsets[i] : offsets[i + 1]][np.arange(states[i]) != state] = -np.inf
        graph = copy.copy(self)
        graph._packed = self._packed._replace(unary=unary)
        return graph

    def __repr__(self) -> str:
        return f"<FactorGraph: {self.n_variables} variables, {len(self._packed.table_of)} factors of two or more>"

    @cached_property
    def _links(self) -> Links:
        return link(self._packed)

    def _scope(self, f: int) -> Index:
        return self._packed.scopes[self._packed.scope_offsets[f] : self._packed.scope_offsets[f + 1]]

    def _name(self, f: int) -> str:
        """Packed factor f as the caller knows it."""
        scope = tuple(self._scope(f).tolist())
        return f"edge {f} {scope}" if self._numbers is None else f"factor {self._numbers[f]} {scope}"


def _checked_scope(number: int, variables: Sequence[int], states: Index, shape: tuple[int, ...]) -> list[int]:
    scope = _integers(variables, f"the scope of factor {number}").ravel().tolist()
    if not all(0 <= i < len(states) for i in scope):
        raise InputError(f"factor {number} has the scope {scope}, but the variables are 0 to {len(states) - 1}")
    if len(set(scope)) < len(scope):
        raise InputError(f"factor {number} has a variable twice in its scope {scope}")
    if shape != (needed := tuple(states[scope].tolist())):
        raise InputError(f"factor {number} over {scope} needs a table of shape {needed}; got {shape}")
    return scope


def checked_edges(edges: Index, n: int) -> Index:
    """`edges` as (E, 2), each joining two different variables of the `n`."""
    if not edges.size:
        return edges.reshape(0, 2)
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise InputError(f"edges must be (E, 2); got {edges.shape}")
    if edges.view(np.uint64).max() >= n:
        e = np.flatnonzero(((edges < 0) | (edges >= n)).any(axis=1))[0]
        raise InputError(f"edge {e} is {tuple(edges[e].tolist())}, but the variables are 0 to {n - 1}")
    for e in np.flatnonzero(edges[:, 0] == edges[:, 1])[:1]:
        raise InputError(f"edge {e} joins variable {edges[e, 0]} to itself")
    return edges


def _edge_tables(tables: Scores, table_of: ArrayLike | None, n_edges: int, k: int) -> tuple[Scores, Index]:
    """The (T, K, K) tables that some edge uses, and each edge's choice among them."""
    if table_of is None:
        if tables.shape == (k, k):
            return tables[None][:n_edges], np.zeros(n_edges, np.int64)
        if tables.shape == (n_edges, k, k):
            return tables, np.arange(n_edges)
        raise InputError(f"pairwise must be {(k, k)} or {(n_edges, k, k)}; got {tables.shape}")
    chosen = _integers(table_of, "table_of")
    if tables.shape[1:] != (k, k) or chosen.shape != (n_edges,):
        raise InputError(
            f"pairwise must be (T, {k}, {k}) and table_of ({n_edges},); got {tables.shape}, {chosen.shape}"
        )
    for e in np.flatnonzero((chosen < 0) | (chosen >= len(tables)))[:1]:
        raise InputError(f"table_of[{e}] is {chosen[e]}, but the tables are 0 to {len(tables) - 1}")
    used = np.bincount(chosen, minlength=len(tables)) > 0
    return tables[used], (np.cumsum(used) - 1)[chosen]
