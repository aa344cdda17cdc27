"""Examples from named arrays, as an .npz, a .mat or a loader gives them. docs/formats.md lists the dividers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.joining import join
from lspray.data.raw import RawData, Request, encode, gather, running_total
from lspray.data.readers.axes import has_channels_first
from lspray.data.readers.grouping import group_by_default
from lspray.data.readers.named_arrays import Arrays, names_of_ids
from lspray.data.readers.padding import is_padded_with_zeros, real_rows, without_zeros
from lspray.data.reading import ArrayLayout, Reading
from lspray.errors import InputError, listed

__all__ = ["Arrays", "as_trained", "from_arrays"]
Kept = NDArray[np.bool_] | None  # (n, T): the rows that are not padding


def from_arrays(stored: Mapping[str, Any], request: Request, source: str) -> RawData:
    whole, train, test = (Arrays(stored, suffix, request, source) for suffix in ("", "_train", "_test"))
    is_whole = whole.name("X") and (whole.is_certain("X") or not (train.name("X") or test.name("X")))
    parts = [whole] if is_whole else [part for part in (train, test) if part.name("X")]
    if not parts:
        raise InputError(f"{source} has no array 'X', 'X_train' or 'features'; it has {listed(stored) or 'none'}")
    if is_whole and test.name("X"):
        parts.append(test)
    examples = _read_with_groups(parts[0])
    if len(parts) == 1:
        return examples
    later = replace(request, reading=replace(request.reading, arrays=examples.reading.arrays))
    return join(examples, _read_with_groups(Arrays(stored, "_test", later, source)))


def as_trained(X: Any, reading: Reading) -> Any:
    """Return examples that are in memory with their axes and their padding taken as those of the training arrays."""
    layout = reading.arrays
    if not isinstance(X, list | tuple | np.ndarray) or not len(X) or np.ndim(X[0]) != 2 or layout is None:
        return X
    if layout.channels_first:
        X = [np.transpose(example) for example in X]
    if layout.zeros_are_padding:
        X = [rows[without_zeros(rows[None])[0]] for rows in map(np.asarray, X)]
    return X


def _read_with_groups(arrays: Arrays) -> RawData:
    """An unused array with a name such as `subject` gives the groups, if it has one value for each example."""
    examples, request = _read(arrays), arrays.request
    if not request.labelled or request.spec.group is not None:
        return examples
    for name in names_of_ids(arrays):
        as_groups = replace(request, spec=request.spec.model_copy(update={"group": name}), findings=[])
        if examples.groups is None:
            with suppress(InputError):
                groups = _read(Arrays(arrays.stored, arrays.suffix, as_groups, arrays.source)).groups
                assert groups is not None
                group_by_default(examples, groups, name, request)
    return examples


def _read(arrays: Arrays) -> RawData:
    X, request = arrays.real("X"), arrays.request
    if not 2 <= X.ndim <= 4 or 0 in X.shape:
        raise arrays.error("X", f"its shape is {X.shape}; features have 2 to 4 axes, none of them empty")
    if request.labelled and not arrays.name("label"):
        raise InputError(f"{arrays.source} has no array 'y{arrays.suffix}' of labels; name another with 'label'")
    trained = (request.reading.arrays or ArrayLayout()) if request.is_later_file or not request.labelled else None
    dividers = _dividers(arrays, X)
    if X.ndim == 2 and request.spec.structure == "sequences" and not sparse.issparse(X):
        X = X[:, :, None] if _rows_are_series(arrays, dividers) else X
    if X.ndim == 3 and "lengths" in dividers:
        dividers.remove("lengths")
    if len(dividers) > 1 or (dividers and X.ndim > 2):
        raise arrays.error(dividers[-1], "the rows are already divided into examples, by another array or by X's axes")

    turned = _with_channels_last(arrays, X, dividers, trained)
    kept, has_zeros = None, False
    if turned is not None and dividers:
        X, dividers = turned, []
    elif X.ndim == 3:
        X = X if turned is None else turned
        kept = real_rows(arrays, X)
        if kept is None:
            has_zeros = trained.zeros_are_padding if trained else is_padded_with_zeros(arrays, X)
            kept = without_zeros(X) if has_zeros else None
    arrays.check_finite("X", X, kept)
    labels = arrays.shape("label")
    if not dividers and X.ndim == 2 and X.shape[1] in labels and X.shape[0] not in labels:
        problem = f"its shape is {labels}, but {X.shape[0]} values are needed"
        raise arrays.error("label", f"{problem}; if X has a column for each example, transpose it")

    examples = _bags(arrays, arrays.features(X)) if dividers == ["bag"] else _packed(arrays, X, dividers, kept)
    if arrays.name("edges"):
        _add_edges(arrays, examples)
    repeats_labels = _merge_repeated_labels(examples, request, trained)
    if examples.structure in ("graphs", "multilabel") and request.labelled:
        request.spec.refuse({"structure"}, f"{examples.structure} data")
    if request.spec.site is not None and request.labelled:
        examples.sites = _sites(arrays, examples, dividers == ["bag"], kept)
        examples.site_column = str(request.spec.site)
    if arrays.has("names", len(examples)):  # and not those of the classes or the features
        examples.names = arrays.values("names", len(examples))
    shared = Arrays(arrays.stored, "", request, arrays.source)
    if (features := shared.values("feature_names", examples.rows.shape[1])) is not None:
        examples.feature_names = tuple(map(str, features))
    examples.reading = Reading(arrays=ArrayLayout(turned is not None, has_zeros, repeats_labels))
    return examples


def _dividers(arrays: Arrays, X: Any) -> list[str]:
    """Return the roles of the arrays that divide the rows of X into examples. There should be one at most."""
    roles = [role for role in ("bag", "offsets", "lengths", "shape") if arrays.name(role)]
    if (
        "lengths" in roles
        and not arrays.is_certain("lengths")
        and X.ndim == 2
        and arrays.request.spec.structure is None
    ):
        lengths = arrays.array("lengths")
        if np.asarray(lengths).dtype.kind not in "iuf" or np.sum(lengths) != X.shape[0]:
            roles.remove("lengths")  # they are of something else
    if X.ndim == 2 and len(roles) <= 1:
        return roles
    certain = [role for role in roles if arrays.is_certain(role)]
    return certain if certain or X.ndim > 2 else roles[:1]


def _with_channels_last(
    arrays: Arrays, X: Any, dividers: list[str], trained: ArrayLayout | None
) -> NDArray[Any] | None:
    """Return X as (n, steps, channels) if it holds series that have their channels first, and otherwise None."""
    if sparse.issparse(X) or arrays.real("X").ndim < X.ndim or arrays.name("edges"):
        return None
    if dividers == ["lengths"]:  # as a list of examples is packed
        lengths = arrays.integers("lengths", vector=True)
        if lengths is not None and lengths.ndim == 1 and lengths.sum() == len(X) and lengths.min() == lengths.max():
            X = X.reshape(len(lengths), -1, X.shape[1])
    said = arrays.request.spec.channels
    if X.ndim != 3:
        if said == "first":
            raise arrays.error("X", f"'channels: first' needs the shape (examples, channels, steps), not {X.shape}")
        return None
    if said:
        is_first = said == "first"
    elif trained:
        is_first = trained.channels_first
    else:
        is_first = has_channels_first(arrays, X)
    return X.transpose(0, 2, 1) if is_first else None


def _merge_repeated_labels(examples: RawData, request: Request, trained: ArrayLayout | None) -> bool:
    """Take a label on every row that never changes within an example for the example's own. Return whether it did."""
    if examples.structure != "tagged" or request.spec.structure or examples.labels is None:
        return False
    if len(_changes(examples.labels, examples)) or (trained and not trained.repeats_labels):
        return False
    examples.structure, examples.labels = "bags", examples.labels[examples.offsets[:-1]]
    if not trained:
        message = (
            f"{examples.source} has a label for each row, but none changes within an example, so the examples are read "
            "as bags with one label each. For series set 'structure: sequences', and for tags 'structure: tagged'."
        )
        request.findings.append(Finding(FindingKind.ARRAY_LAYOUT, Action.READ_AS, message, key="structure"))
    return True


def _rows_are_series(arrays: Arrays, dividers: list[str]) -> bool:
    """Under `structure: sequences`, an (n, T) array that nothing else divides holds series of one channel."""
    if dividers == ["lengths"]:
        n = arrays.shape("X")[0]
        return arrays.has("lengths", n) and bool(arrays.real("lengths").sum() > n)
    return not dividers and arrays.request.n_features in (None, 1)


def _bags(arrays: Arrays, X: Any) -> RawData:
    bags = arrays.values("bag", X.shape[0])
    assert bags is not None
    codes = encode(bags)[0]
    columns = {"bag": bags}
    for role in ("label", "group", "fold"):
        if (values := arrays.values(role, X.shape[0], codes.max() + 1)) is None:
            continue
        if len(values) < X.shape[0] and np.any(np.diff(np.unique(codes, return_index=True)[1]) < 0):
            problem = "it has a value for each bag, but the bags' ids are not sorted, so their order is not clear"
            raise arrays.error(role, f"{problem}; repeat each value for all the rows of its bag")
        columns[role] = values if len(values) == X.shape[0] else values[codes]
    structure = "tagged" if arrays.name("edges") else arrays.request.spec.structure
    return gather(X, columns, structure, arrays.source, lambda i, role: f"{arrays.source}, {arrays.name(role)}[{i}]")


def _packed(arrays: Arrays, X: Any, dividers: list[str], kept: Kept) -> RawData:
    if kept is not None:
        rows = arrays.features(X[kept])
    else:
        rows = arrays.features(X if X.ndim == 2 else X.reshape(-1, X.shape[-1]))
    limits.check(rows.shape[0], limits.ROWS, "rows", arrays.source)
    shapes = np.tile(X.shape[1:3], (len(X), 1)) if X.ndim == 4 else arrays.integers("shape")
    if shapes is not None and (shapes.ndim != 2 or shapes.shape[1] != 2 or not shapes.size or shapes.min() < 1):
        raise arrays.error("shape", "it must be (n, 2): each grid's height and width")
    if shapes is not None:
        sizes = shapes.prod(axis=1)
    elif kept is not None:
        sizes = kept.sum(axis=1)
    else:
        sizes = arrays.integers("lengths", vector=True) if "lengths" in dividers else None
    if sizes is not None and (sizes.ndim != 1 or sizes.sum() != rows.shape[0] or sizes.min() < 1):
        role = "lengths" if shapes is None else "shape"
        raise arrays.error(role, f"the sizes must be positive and add up to the {rows.shape[0]} rows of X")
    if sizes is None and "offsets" not in dividers:
        sizes = np.full(X.shape[0], rows.shape[0] // X.shape[0])
    offsets = arrays.offsets("offsets", rows.shape[0]) if sizes is None else running_total(sizes)
    assert offsets is not None
    examples = RawData(arrays.request.spec.structure or "bags", rows, offsets, arrays.source, shapes=shapes)
    if shapes is not None:
        examples.structure, examples.content = "graphs", "pixels"
        examples.rows = rows.astype(np.float32, copy=False)
    elif arrays.name("edges"):
        examples.structure = "graphs"
    _add_labels(arrays, examples, X.shape[:-1], kept)
    examples.groups, examples.folds = (_one_each(arrays, role, examples, kept) for role in ("group", "fold"))
    return examples


def _sites(arrays: Arrays, examples: RawData, has_bag_ids: bool, kept: Kept) -> NDArray[Any] | None:
    """Rows that a `bag` array gathers have been reordered, so they are gathered again with their sites."""
    if not has_bag_ids:
        return _one_each(arrays, "site", examples, kept)
    n_rows = examples.rows.shape[0]
    bags, sites = arrays.values("bag", n_rows), arrays.values("site", n_rows)
    assert bags is not None and sites is not None
    columns = {"bag": bags, "site": sites}
    return gather(np.empty((n_rows, 0)), columns, None, arrays.source, lambda i, _: f"{arrays.source}, row {i}").sites


def _one_each(arrays: Arrays, role: str, examples: RawData, kept: Kept) -> NDArray[Any] | None:
    """A value for each example, which may be repeated for each of its rows."""
    values = arrays.values(role, len(examples), examples.rows.shape[0], kept=kept)
    if values is None or len(values) == len(examples):
        return values
    if len(faulty := _changes(values, examples)):
        row = faulty[0]
        raise arrays.error(role, f"it changes within an example, at {row}, but each example has one {role}")
    return values[examples.offsets[:-1]]


def _changes(values: NDArray[Any], examples: RawData) -> NDArray[Any]:
    """The rows whose value is not that of their example's first."""
    return np.flatnonzero(values != np.repeat(values[examples.offsets[:-1]], np.diff(examples.offsets)))


def _add_labels(arrays: Arrays, examples: RawData, row_axes: tuple[int, ...], kept: Kept) -> None:
    """Their shape tells one label an example from one a row, and from several."""
    if (y := arrays.values("label", kept=kept)) is None:
        return
    n, n_rows = len(examples), examples.rows.shape[0]
    free = arrays.request.spec.structure is None and examples.structure == "bags"
    if n == n_rows and y.ndim == 2 and len(y) == n and y.shape[1] > 1 and examples.structure != "graphs":
        examples.structure, examples.labels = "multilabel", y
        return
    if free and n != n_rows and y.size == n_rows:
        examples.structure = "tagged"
    if examples.structure in ("tagged", "graphs"):
        examples.labels = y.ravel() if y.shape == row_axes else arrays.values("label", n_rows, kept=kept)
    else:
        examples.labels = _one_each(arrays, "label", examples, kept)
    starts = examples.offsets[:-1] if y.shape == (n_rows,) and kept is None else range(n)
    name = f"{arrays.source}, {arrays.name('label')}"
    examples.places = np.fromiter((f"{name}[{i}]" for i in starts), object)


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
    if len(
        faulty := np.flatnonzero((edges.min(axis=1) < 0) | (edges.max(axis=1) >= nodes) | (edges[:, 0] == edges[:, 1]))
    ):
        e = faulty[0]
        problem = f"edge {e}, {edges[e].tolist()}, must join two of its own graph's nodes, 0 to {nodes[e] - 1}"
        raise arrays.error("edges", problem)
    examples.structure, examples.edges, examples.edge_offsets = "graphs", edges, offsets
    if arrays.name("edge_features"):
        examples.edge_features = features = arrays.numbers("edge_features")
        if sparse.issparse(features) or features.ndim != 2 or len(features) != len(edges):
            raise arrays.error("edge_features", f"its shape is {features.shape}, not a dense ({len(edges)}, F)")
