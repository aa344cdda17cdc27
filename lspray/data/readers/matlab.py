"""MATLAB files as named arrays: cells, structs and char matrices are turned into what an .npz would hold."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request
from lspray.data.readers.arrays import from_arrays
from lspray.data.readers.files import File
from lspray.data.readers.named_arrays import Arrays, Unreadable
from lspray.errors import InputError

_PARTS = ("", "_train", "_test")
_OBJECT = Unreadable("only MATLAB can read a string, categorical or table; save it with cellstr() or table2array()")
_MIXED = Unreadable("its cells must all be words, all numbers, or all matrices with the same number of columns")
_TURNED = Unreadable("each cell must have a row for each candidate or frame; transpose them")


def read_mat(file: File, request: Request) -> RawData:
    if file.starts_with(rb"# Created by Oct"):
        raise InputError(f"{file.name} is in Octave's text format; save it again with -v7")
    with file.opened_as("MATLAB") as stream:
        variables = _variables(file, stream)
    stored = {name: _plain(value) for name, value in variables.items() if not _is_struct(value)}
    if not any(Arrays(stored, suffix, request, file.name).name("X") for suffix in _PARTS):
        for name, value in _fields(variables):
            stored.setdefault(name, _plain(value))
    instance_labels = width = None
    for suffix in _PARTS:
        if unpacked := _unpack_bags(Arrays(stored, suffix, request, file.name), stored):
            instance_labels, width = unpacked
    examples = from_arrays({name: _MIXED if _is_cell(v) else v for name, v in stored.items()}, request, file.name)
    examples.reading = replace(examples.reading, instance_labels=instance_labels, width=width)
    return examples


def _variables(file: File, stream: IO[bytes]) -> dict[str, Any]:
    from scipy.io import matlab

    if matlab.matfile_version(stream)[0] == 2:
        from lspray.data.readers.matlab_hdf5 import hdf5_variables

        return hdf5_variables(stream, file.name, _OBJECT)
    try:
        shapes = [shape for _, shape, kind in matlab.whosmat(stream) if kind not in ("sparse", "logical")]
        parts = [stream]
    except TypeError:  # SciPy cannot list MATLAB's own objects, and loads them all under one name
        shapes, parts = [], [part for name, part in matlab.varmats_from_mat(stream) if name]
    limits.check(sum(map(math.prod, shapes)), limits.VALUES, "values", file.name)
    variables: dict[str, Any] = {}
    for name, value in (item for part in parts for item in matlab.loadmat(part).items()):
        if isinstance(value, matlab.MatlabOpaque):
            variables[value.item(0)[0].decode() if name == "None" else name] = _OBJECT
        elif not name.startswith("__") and not isinstance(value, matlab.MatlabFunction):
            variables[name] = value
            if sparse.issparse(value):
                value.tocsc().check_format(full_check=True)
    return variables


def _is_struct(value: Any) -> bool:
    return isinstance(value, np.ndarray) and bool(value.dtype.names)


def _is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _fields(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """At any depth. A field of an array of structs is a cell array; one of `train` or `test` ends in that word."""
    for name, struct in variables.items():
        if _is_struct(struct):
            suffix = part[0].lower() if (part := re.fullmatch("(?i)train|test", name)) else ""
            fields = {key: struct[key].item() if struct.size == 1 else struct[key] for key in struct.dtype.names}
            own = [(key, value) for key, value in fields.items() if not _is_struct(value)]
            yield from ((f"{key}_{suffix}" if suffix else key, value) for key, value in [*own, *_fields(fields)])


def _plain(value: Any) -> Any:
    """Without the spaces that fill a char matrix; cells that each hold one word or number become an array."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return np.char.rstrip(value, " ")
    if not _is_cell(value) or not all(isinstance(cell, np.ndarray) for cell in value.flat):
        return value
    for kinds in ("U", "biuf"):
        if value.size and all(cell.size == 1 and cell.dtype.kind in kinds for cell in value.flat):
            return _plain(np.array([cell.item() for cell in value.flat]).reshape(value.shape))
    empty = [i for i, cell in enumerate(value.flat) if not cell.size]
    return Unreadable(f"cell {empty[0] + 1} is empty") if empty else value


def _unpack_bags(arrays: Arrays, stored: dict[str, Any]) -> tuple[bool, int] | None:
    """Turn a cell array of matrices, or of (matrix, label) pairs, into X, lengths and y.

    Return whether the matrices end in a column of instance labels, and their width; or None if there are none.
    """
    name, suffix = arrays.name("X"), arrays.suffix
    if name is None and not suffix and not Arrays(stored, "_train", arrays.request, arrays.source).name("X"):
        cells = [key for key, value in stored.items() if _is_cell(value) and any(map(_is_table, value.flat[:1]))]
        name = cells[0] if len(cells) == 1 else None
    if name is None or not _is_cell(stored[name]):
        return None
    bags, labels = stored[name], None
    if bags.ndim == 2 and bags.shape[1] >= 2 and all(np.shape(cell) in ((1,), (1, 1)) for cell in bags[:, 1]):
        bags, labels = bags[:, 0], _plain(bags[:, 1])
    if not bags.size or bags.size not in bags.shape or not all(map(_is_table, bags.flat)):
        return None
    if len({bag.shape[1] for bag in bags.flat}) > 1:
        turned = len({bag.shape[0] for bag in bags.flat}) == 1
        stored[name] = stored[f"X{suffix}"] = _TURNED if turned else _MIXED
        return None
    del stored[name]
    rows = sparse.vstack(list(bags.flat), "csr") if sparse.issparse(bags.flat[0]) else np.concatenate(list(bags.flat))
    sizes = np.array([bag.shape[0] for bag in bags.flat])
    labelled_rows = _has_instance_labels(arrays, rows, sizes, labels)
    stored |= {f"X{suffix}": rows[:, :-1] if labelled_rows else rows, f"lengths{suffix}": sizes}
    if labels is not None:
        stored.setdefault(f"y{suffix}", labels)
    elif (key := arrays.name("label")) and _is_cell(stored[key]):  # a label for each row
        with suppress(ValueError):
            stored[key] = np.concatenate([np.ravel(_plain(cell)) for cell in stored[key].flat])
    return labelled_rows, rows.shape[1]


def _is_table(cell: Any) -> bool:
    return (sparse.issparse(cell) or isinstance(cell, np.ndarray)) and cell.ndim == 2 and cell.dtype.kind in "biuf"


def _has_instance_labels(arrays: Arrays, rows: Any, sizes: NDArray[Any], labels: Any) -> bool:
    """The published sets of pairs end each instance with its own label, which would give the bag's away."""
    trained = arrays.request.reading
    if trained.instance_labels is not None:
        return bool(trained.instance_labels and rows.shape[1] == trained.width)
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "biuf" or rows.shape[1] < 2:
        return False
    last = rows[:, -1].toarray().ravel() if sparse.issparse(rows) else rows[:, -1]
    largest = np.maximum.reduceat(last, np.cumsum(sizes) - sizes)
    binary = np.isin(last, (-1, 0, 1)).all() and len(np.unique(labels)) == 2
    if not (np.array_equal(largest, labels) or (binary and np.array_equal(largest > 0, labels == labels.max()))):
        return False
    message = f"{arrays.source}: each bag's last column holds its rows' own labels, and is left out."
    arrays.request.findings.append(Finding(FindingKind.GIVES_LABEL_AWAY, Action.LEFT_OUT, message))
    return True
