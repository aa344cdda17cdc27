"""Put a test file after its training file, and give a later file's rows the features of an earlier one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lspray.data.indicators import indicators, is_indicators, stacked
from lspray.data.locations import table
from lspray.data.places import chained
from lspray.data.raw import PER_EXAMPLE, RawData, objects, plain
from lspray.data.sources import DiskSource
from lspray.errors import InputError, shown


def align(examples: RawData, names: Sequence[str] | None, width: int, other: str) -> None:
    """Give the rows the columns of `other`, which has `width` features, in its order."""
    own = examples.feature_names
    if is_indicators(examples.rows) and own is not None and names is not None and own == tuple(names[: len(own)]):
        examples.rows = indicators(examples.rows.indices, examples.rows.indptr, width)
    elif examples.content == "vocabulary" and own is not None and names is not None:
        position = {name: column for column, name in enumerate(names)}
        pairs = np.array([(j, position[name]) for j, name in enumerate(own) if name in position], int).reshape(-1, 2)
        moved = sparse.csr_matrix((np.ones(len(pairs), np.float32), pairs.T), shape=(len(own), width))
        examples.rows = (examples.rows @ moved).sorted_indices()
    elif own is not None and names is not None and own != tuple(names):
        examples.rows = examples.rows[:, _matching(own, names, examples.source, other)]
    elif examples.rows.shape[1] != width:
        problem = f"{examples.source} has {examples.rows.shape[1]} features, but {other} has {width}"
        raise InputError(f"{problem}; give both the same features")
    examples.feature_names = None if names is None else tuple(names)


def _matching(own: Sequence[str], names: Sequence[str], source: str, other: str) -> list[int]:
    """Return the position in `own` of each of `names`. The two must name the same features."""
    key: Callable[[str], str] = plain if len(set(map(plain, names))) == len(names) else str
    position = {key(name): column for column, name in enumerate(own)}
    for name in names:
        if key(name) not in position:
            raise InputError(f"{source} lacks the feature {shown(name)} of {other}; give both the same features")
    columns = [position[key(name)] for name in names]
    if unknown := set(range(len(own))).difference(columns):
        raise InputError(f"{source} has a feature {shown(own[min(unknown)])} that {other} lacks; remove it")
    return columns


def join(train: RawData, test: RawData) -> RawData:
    """Return one set of examples, in which `is_test` marks the second part. Neither part is usable afterwards."""
    if train.is_test is not None or test.is_test is not None:
        raise InputError(f"{train.source} and test_path both give a test set; keep one")
    if train.groups is None:
        test.groups = None
    elif test.groups is None:  # the training file's groups were found in it, and this file shows none
        train.groups = train.groups.astype(object)
        test.groups = objects(f"{test.source} {i}" for i in range(len(test)))
    if _layout(train) != _layout(test):
        raise InputError(f"{test.source} has {_layout(test)}, but {train.source} has {_layout(train)}")
    if train.content == "vocabulary" and train.feature_names is not None and test.feature_names is not None:
        union = tuple(dict.fromkeys(train.feature_names + test.feature_names))
        align(train, union, len(union), test.source)
    align(test, train.feature_names, train.rows.shape[1], train.source)
    if train.folds is not None and test.folds is None:
        test.folds = np.repeat(train.folds[:1], len(test), axis=0)  # never read: folds divide the training part
    if train.names is None:
        train.names = objects(f"train {i}" for i in range(len(train)))
    train.names, test.names = train.names.astype(object), test.names_or_numbers().astype(object)
    _pool_label_names(train, test)
    both = replace(
        train, encoding=train.encoding or test.encoding, is_test=np.repeat([False, True], [len(train), len(test)])
    )
    for key in (*PER_EXAMPLE, "labels", "edges", "edge_features", "offsets", "edge_offsets", "locations", "rows"):
        first, second = getattr(train, key), getattr(test, key)
        if first is not None or second is not None:
            setattr(both, key, None if first is None or second is None else _stack(key, first, second))
    return both


def _pool_label_names(train: RawData, test: RawData) -> None:
    """Make the two parts' labels positions in one list of names or, failing that, the names themselves."""
    if train.label_names is not None and test.label_names is not None and test.labels is not None:
        test.labels = test.labels + len(train.label_names)
        train.label_names = np.concatenate([train.label_names, test.label_names])
        return
    for part in train, test:
        if part.label_names is not None:
            part.labels, part.label_names = part.label_names[part.labels], None


def _stack(key: str, first: Any, second: Any) -> Any:
    """Return the field `key` of the joined examples, given that of each part."""
    if is_indicators(first) and sparse.issparse(second) and np.all(second.data == 1):
        return stacked(first, second)
    if isinstance(first, DiskSource):
        return first.followed_by(second)
    if key == "locations":
        names = [name for name in first.dtype.names if name in second.dtype.names]
        return table(**{name: np.concatenate([first[name], second[name]]) for name in names}) if names else None
    if key == "places":
        return chained(first, second)
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_matrix(first), sparse.csr_matrix(second)], format="csr")
    return np.concatenate([first, first[-1] + second[1:] if key.endswith("offsets") else second])


def _layout(examples: RawData) -> str:
    """Describe what two parts must have in common to be joined."""
    parts = [f"{examples.structure} of {examples.content}"]
    if examples.labels is not None and examples.labels.ndim == 2:
        parts.append(f"{examples.labels.shape[1]} labels each")
    if examples.edge_features is not None:
        parts.append(f"{examples.edge_features.shape[1]} edge features")
    return ", ".join(parts)
