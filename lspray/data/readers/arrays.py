"""Examples from named arrays, as an .npz, a .mat or a loader gives them. docs/data.md lists the layouts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.raw import RawData, Request, gather, join, running_total
from lspray.errors import InputError, suggest

_ALIASES = {
    "X": ("X", "x", "features"),
    "label": ("y", "Y", "labels", "label"),
    "bag": ("bag", "bags", "bag_ids"),
    "group": ("group", "groups"),
    "fold": ("fold", "folds"),
}


class Arrays:
    """The arrays whose names end in `suffix`."""

    def __init__(self, stored: Mapping[str, Any], suffix: str, request: Request, source: str) -> None:
        self.stored, self.suffix, self.request, self.source = stored, suffix, request, source

    def name(self, role: str) -> str | None:
        """The stored name of the array that plays `role`, if there is one."""
        chosen = getattr(self.request.spec, role) if role in _ALIASES and role != "X" else None
        if not self.request.labelled and role in ("label", "group", "fold"):
            return None
        if isinstance(chosen, str) and chosen + self.suffix in self.stored:
            return chosen + self.suffix
        if chosen is not None and self.request.labelled:
            advice = suggest(f"{chosen}{self.suffix}", self.stored)
            raise InputError(f"{self.source} has no array '{chosen}{self.suffix}', for '{role}'; {advice}")
        return next(
            (key + self.suffix for key in _ALIASES.get(role, (role,)) if key + self.suffix in self.stored), None
        )

    def error(self, role: str, problem: str) -> InputError:
        return InputError(f"{self.source}, array '{self.name(role)}': {problem}")

    def numbers(self, role: str) -> Any:
        """Finite float32, dense or CSR."""
        array = self.stored[self.name(role) or role]
        array = sparse.csr_matrix(array) if sparse.issparse(array) else np.asarray(array)
        if array.dtype.kind not in "biuf":
            raise self.error(role, f"it holds {array.dtype}, not real numbers")
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
        entries = array.data if sparse.issparse(array) else array
        if not np.isfinite(entries).all():
            index = np.argwhere(~np.isfinite(entries))[0]
            if sparse.issparse(array):
                index = np.transpose(sparse.coo_matrix(array).coords)[index[0]]
            raise self.error(role, f"the value at {index.tolist()} is not finite, or is too large")
        return array

    def values(self, role: str, *counts: int) -> NDArray[Any] | None:
        """Labels or ids, as many as one of `counts` if any is given."""
        if (name := self.name(role)) is None:
            return None
        array = self.stored[name]
        array = np.atleast_1d(array.toarray() if sparse.issparse(array) else array)
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="replace")
        if array.dtype.kind == "f":
            for index in np.argwhere(~(np.abs(array, dtype=float) < 2**53) | (array != np.round(array)))[:1]:
                raise self.error(role, f"{array[tuple(index)]} at {index.tolist()} is not a whole number")
            array = array.astype(np.int64)
        if counts and (array.size not in counts or array.size not in array.shape):
            expected = " or ".join(map(str, dict.fromkeys(counts)))
            raise self.error(role, f"its shape is {array.shape}, but {expected} values are needed")
        return array.ravel() if counts else array

    def integers(self, role: str) -> Index | None:
        array = self.values(role)
        if array is not None and array.dtype.kind not in "iu":
            raise self.error(role, f"it holds {array.dtype}, not integers")
        return None if array is None else array.astype(np.int64)

    def offsets(self, role: str, total: int, least: int = 1) -> Index | None:
        offsets = self.integers(role)
        if offsets is None:
            return None
        spans = offsets.ndim == 1 and len(offsets) > 1 and (offsets[0], offsets[-1]) == (0, total)
        if not spans or np.diff(offsets).min() < least:
            raise self.error(role, f"it must start at 0, {'rise' if least else 'never fall'}, and end at {total}")
        return offsets


def from_arrays(stored: Mapping[str, Any], request: Request, source: str) -> RawData:
    whole, train, test = (Arrays(stored, suffix, request, source) for suffix in ("", "_train", "_test"))
    parts = [whole] if whole.name("X") else [part for part in (train, test) if part.name("X")]
    if not parts:
        raise InputError(f"{source} has no array 'X', 'X_train' or 'features'; it has {', '.join(stored) or 'none'}")
    if whole.name("X") and test.name("X"):
        parts.append(test)
    examples = [_read(part) for part in parts]
    return join(*examples) if len(examples) == 2 else examples[0]


def _read(arrays: Arrays) -> RawData:
    X = arrays.numbers("X")
    if not 2 <= X.ndim <= 4 or 0 in X.shape:
        raise arrays.error("X", f"its shape is {X.shape}; features have 2 to 4 axes, none of them empty")
    if arrays.request.labelled and not arrays.name("label"):
        raise InputError(f"{arrays.source} has no array 'y{arrays.suffix}' of labels; name another with 'label'")
    layouts = [role for role in ("bag", "offsets", "lengths", "shape") if arrays.name(role)]
    if len(layouts) > 1 or (layouts and X.ndim > 2):
        raise arrays.error(layouts[-1], "the rows are already divided into examples, by another array or by X's axes")
    examples = _bags(arrays, X) if layouts == ["bag"] else _packed(arrays, X)
    if arrays.name("edges"):
        _add_edges(arrays, examples)
    if examples.structure in ("graphs", "multilabel") and arrays.request.labelled:
        arrays.request.spec.refuse({"structure"}, f"{examples.structure} data")
    if (names := arrays.values("names", len(examples))) is not None:
        examples.names = names
    shared = Arrays(arrays.stored, "", arrays.request, arrays.source)
    if (features := shared.values("feature_names", examples.rows.shape[1])) is not None:
        examples.feature_names = tuple(map(str, features))
    return examples


def _bags(arrays: Arrays, X: Any) -> RawData:
    columns = {role: arrays.values(role, X.shape[0]) for role in ("bag", "label", "group", "fold")}
    present = {role: values for role, values in columns.items() if values is not None}
    structure = "tagged" if arrays.name("edges") else arrays.request.spec.structure
    return gather(X, present, structure, arrays.source, lambda i, role: f"{arrays.source}, {arrays.name(role)}[{i}]")


def _packed(arrays: Arrays, X: Any) -> RawData:
    rows = X if X.ndim == 2 else X.reshape(-1, X.shape[-1])
    limits.check(rows.shape[0], limits.ROWS, "rows", arrays.source)
    shapes = np.tile(X.shape[1:3], (len(X), 1)) if X.ndim == 4 else arrays.integers("shape")
    if shapes is not None and (shapes.ndim != 2 or shapes.shape[1] != 2 or not shapes.size or shapes.min() < 1):
        raise arrays.error("shape", "it must be (n, 2): each grid's height and width")
    sizes = arrays.integers("lengths") if shapes is None else shapes.prod(axis=1)
    if sizes is not None and (sizes.ndim != 1 or sizes.sum() != rows.shape[0] or sizes.min() < 1):
        role = "lengths" if shapes is None else "shape"
        raise arrays.error(role, f"the sizes must be positive and add up to the {rows.shape[0]} rows of X")
    offsets = arrays.offsets("offsets", rows.shape[0]) if sizes is None else running_total(sizes)
    if offsets is None:
        offsets = np.arange(X.shape[0] + 1) * (rows.shape[0] // X.shape[0])
    examples = RawData(arrays.request.spec.structure or "bags", rows, offsets, arrays.source, shapes=shapes)
    if shapes is not None:
        examples.structure, examples.content = "graphs", "pixels"
    elif arrays.name("edges"):
        examples.structure = "graphs"
    _add_labels(arrays, examples, X.shape[:-1])
    examples.groups, examples.folds = arrays.values("group", len(examples)), arrays.values("fold", len(examples))
    return examples


def _add_labels(arrays: Arrays, examples: RawData, row_axes: tuple[int, ...]) -> None:
    """Their shape tells one label an example from one a row, and from several."""
    if (y := arrays.values("label")) is None:
        return
    n, n_rows = len(examples), examples.rows.shape[0]
    free = arrays.request.spec.structure is None and examples.structure == "bags"
    if n == n_rows and y.ndim == 2 and len(y) == n and y.shape[1] > 1 and examples.structure != "graphs":
        examples.structure, examples.labels = "multilabel", y
        return
    if free and n != n_rows and y.size == n_rows:
        examples.structure = "tagged"
    per_row = examples.structure in ("tagged", "graphs")
    examples.labels = y.ravel() if per_row and y.shape == row_axes else arrays.values("label", n_rows if per_row else n)
    starts = examples.offsets[:-1] if per_row and y.ndim == 1 else range(n)
    examples.places = np.fromiter((f"{arrays.source}, {arrays.name('label')}[{i}]" for i in starts), object)


def _add_edges(arrays: Arrays, examples: RawData) -> None:
    if examples.shapes is not None:
        raise arrays.error("edges", "a grid's edges follow from its shape; remove one or the other")
    edges = arrays.integers("edges")
    if edges is None or edges.ndim != 2 or edges.shape[1] != 2:
        raise arrays.error("edges", "its shape must be (E, 2)")
    offsets = arrays.offsets("edge_offsets", len(edges), least=0)
    if offsets is None and len(examples) == 1:
        offsets = np.array([0, len(edges)])
    if offsets is None or len(offsets) != len(examples.offsets):
        raise arrays.error("edges", f"'edge_offsets{arrays.suffix}' must divide it among the {len(examples)} graphs")
    nodes = np.repeat(np.diff(examples.offsets), np.diff(offsets))
    for e in np.flatnonzero((edges.min(axis=1) < 0) | (edges.max(axis=1) >= nodes) | (edges[:, 0] == edges[:, 1]))[:1]:
        problem = f"edge {e}, {edges[e].tolist()}, must join two of its own graph's nodes, 0 to {nodes[e] - 1}"
        raise arrays.error("edges", problem)
    examples.structure, examples.edges, examples.edge_offsets = "graphs", edges, offsets
    if arrays.name("edge_features"):
        examples.edge_features = features = arrays.numbers("edge_features")
        if sparse.issparse(features) or features.ndim != 2 or len(features) != len(edges):
            raise arrays.error("edge_features", f"its shape is {features.shape}, not a dense ({len(edges)}, F)")
