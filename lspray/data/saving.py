"""Put data that is held in Python into a file, so that a sweep on it is like any other. Nothing is pickled."""

import hashlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lspray.data.raw import whole_number
from lspray.data.readers.loader import pack_lists
from lspray.errors import InputError
from lspray.support.files import write_whole

# What may be given beside X, and the data key that each becomes.
_BESIDE = {"y": "label", "groups": "group", "folds": "fold", "sites": "site", "ids": "id"}
_TIME, _EVENT = "time to event", "event seen"  # the columns that hold a survival outcome
_ARRAY_NAMES = {"label": "y", "id": "names"}
_TABLE_KEYS = {"bag", "time", "ignore", "keep", "categorical", "missing", "survival", "join"}


def is_in_memory(section: Mapping[str, Any]) -> bool:
    """Whether this `data` section has `X`, or a DataFrame in place of a path."""
    tables = [section.get("path"), section.get("test_path"), *(join.get("path") for join in _joins(section))]
    return "X" in section or any(map(_is_frame, tables))


def save_data(section: Mapping[str, Any], folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The `data` section with a file in `folder`, named by its content, in place of each thing in memory.

    `X` is an array, a sparse matrix, a DataFrame, or a list of examples as the estimators take them. Beside it may be
    `y`, `groups`, `folds`, `sites` and `ids`; the same names ending in `_test` give a test set. For survival, `y` is
    scikit-survival's array of events and times.
    """
    keys = {key: value for key, value in section.items() if value is not None}
    for suffix, path in ("_test", "test_path"), ("", "path"):
        beside = {role: keys.pop(name + suffix) for name, role in _BESIDE.items() if name + suffix in keys}
        if f"X{suffix}" in keys and path in keys:
            raise InputError(f"the data has both X{suffix} and {path}; keep one")
        X = keys.pop(f"X{suffix}", keys.get(path) if _is_frame(keys.get(path)) else None)
        if X is None:
            if beside:
                raise InputError(f"the data has labels or groups in memory, but no X{suffix}")
            continue
        try:
            if getattr(getattr(beside.get("label"), "dtype", None), "names", None):
                X, beside, added = _with_outcomes(X, beside)
                keys, section = keys | added, {**section, **added}
            X = _as_table(X, bool(_TABLE_KEYS.intersection(keys)))
            content, ending, own = _table(X, beside, section) if _is_frame(X) else _arrays(X, beside, suffix)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"the examples of X{suffix} and y{suffix} do not fit together: {error}") from None
        own |= {"root": str(Path.cwd())} if "file" in keys else {}
        keys = own | keys | {path: _saved(content, ending, folder)}
    if joins := _joins(keys):
        keys["join"] = [
            join | {"path": _saved(_as_parquet(join["path"]), ".parquet", folder)}
            if _is_frame(join.get("path"))
            else join
            for join in joins
        ]
    return keys


def _joins(section: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the entries of `join`, each in its long form."""
    written = section.get("join")
    entries = written if isinstance(written, list | tuple) else [written]
    return [dict(entry) if isinstance(entry, Mapping) else {"path": entry} for entry in entries if entry is not None]


def _saved(content: bytes, ending: str, folder: str | os.PathLike[str]) -> str:
    file = Path(folder).absolute() / f"{hashlib.sha256(content).hexdigest()[:16]}{ending}"
    write_whole(file, content)
    return str(file)


def _as_parquet(frame: Any) -> bytes:
    from pyarrow import parquet

    from lspray.data.tables.frames import from_frame, to_stored

    content = io.BytesIO()
    parquet.write_table(to_stored(from_frame(frame)), content)
    return content.getvalue()


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "iloc")


def _as_table(X: Any, asked: bool) -> Any:
    """Rows with words or gaps, and rows whose columns have roles, need a table. Other examples stay as they are."""
    if _is_frame(X) or sparse.issparse(X):
        return X
    if isinstance(X, str | os.PathLike) or not hasattr(X, "__len__") or not len(X):
        raise InputError("X must hold examples: an array, a DataFrame or a list of arrays. For a file, set 'path'")
    import pandas as pd

    X = X.to_numpy() if hasattr(X, "iloc") else X
    if isinstance(X[0], str):
        return pd.DataFrame({"text": list(X)})
    if isinstance(X[0], tuple) and np.ndim(X[0][0]) == 2:
        return X
    if np.ndim(X[0]) != 1 or len(set(map(len, X))) > 1:
        return X
    rows = np.asarray(X)
    if asked or rows.dtype.kind not in "biuf" or np.isnan(rows).any():
        return pd.DataFrame(list(X) if rows.dtype.kind == "U" else rows).infer_objects()
    return rows


def _with_outcomes(X: Any, beside: dict[str, Any]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return a table with the survival outcomes as columns, what else is beside its rows, and the keys that read it."""
    import pandas as pd

    y, others = beside["label"], {role: values for role, values in beside.items() if role != "label"}
    if len(y.dtype.names) != 2 or y[y.dtype.names[0]].dtype != bool:
        raise InputError("for survival, y must have two fields: a boolean that is true for an event, and then the time")
    if sparse.issparse(X):
        raise InputError("X is sparse, and survival needs dense features; use X.toarray()")
    if len(y) != len(X):
        raise InputError(f"X has {len(X):,} examples, but y has {len(y):,}")
    keys: dict[str, Any] = {"survival": {"time": _TIME, "event": _EVENT}}
    owners = np.arange(len(y))
    if _is_frame(X) or np.ndim(X[0]) < 2:
        frame = pd.DataFrame(X).rename(columns=str)
    else:
        owners = np.repeat(owners, [len(example) for example in X])
        frame = pd.DataFrame(np.concatenate(list(X))).rename(columns=str).assign(bag=owners)
        keys["bag"] = "bag"
    events, times = (y[name][owners] for name in y.dtype.names)
    others = {role: np.asarray(values, object)[owners] for role, values in others.items()}
    return frame.assign(**{_TIME: times, _EVENT: events}), others, keys


def _table(frame: Any, beside: dict[str, Any], section: Mapping[str, Any]) -> tuple[bytes, str, dict[str, Any]]:
    import pandas as pd

    keys: dict[str, Any] = {}
    frame = frame.rename(columns=lambda name: str(name).strip())
    for role, values in beside.items():
        if section.get(role) is not None:
            raise InputError(f"the data has its {role} both as a column and as an array; keep one")
        columns = pd.DataFrame(np.asarray(values, object)).infer_objects()
        if len(columns) != len(frame):
            raise InputError(f"X has {len(frame):,} rows, but there are {len(columns):,} {role}s")
        names = [role if columns.shape[1] == 1 else f"{role} {j}" for j in range(columns.shape[1])]
        while frame.columns.isin(names).any():
            names = [f"{name}'" for name in names]
        frame = frame.assign(**{name: columns[j].to_numpy() for j, name in enumerate(names)})
        keys[role] = names[0] if len(names) == 1 else names
    label = None if "survival" in section else keys.get("label", section.get("label", "label"))
    if isinstance(label, int) and -frame.shape[1] <= label < frame.shape[1]:
        keys |= _label_type(frame.iloc[:, label])
    elif isinstance(label, str) and label in frame:
        keys |= _label_type(frame[label])
    return _as_parquet(frame), ".parquet", keys


def _arrays(X: Any, beside: dict[str, Any], suffix: str) -> tuple[bytes, str, dict[str, Any]]:
    if "label" not in beside:
        raise InputError(f"the data has X{suffix}, but no labels; give y{suffix}")
    arrays = {_ARRAY_NAMES.get(role, role): values for role, values in beside.items()} | {"X": X}
    keys: dict[str, Any] = {"site": "site"} if "site" in beside else {}
    if not sparse.issparse(X) and not (isinstance(X, np.ndarray) and X.dtype != object):
        arrays["X"] = X = list(X)
        if not isinstance(X[0], tuple) and np.ndim(X[0]) == 1:
            arrays["X"], keys["structure"] = [np.reshape(series, (-1, 1)) for series in X], "sequences"
        if len(beside["label"]) != len(X):
            raise InputError(f"X{suffix} has {len(X):,} examples, but y{suffix} has {len(beside['label']):,}")
        pack_lists(arrays, "")
        if arrays["y"] is not beside["label"] and "edges" not in arrays:
            keys["structure"] = "tagged"
    if sparse.issparse(arrays["X"]):
        matrix = sparse.csr_matrix(arrays.pop("X"))
        arrays |= {f"X_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    stored = {name: _without_objects(values, name) for name, values in arrays.items()}
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **stored)
    return (
        content.getvalue(),
        ".npz",
        keys | _label_type(arrays["y"].toarray() if sparse.issparse(arrays["y"]) else arrays["y"]),
    )


def _without_objects(values: Any, name: str) -> Any:
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if array.dtype != object:
        return array
    import pandas as pd

    if (is_missing := pd.isna(array)).any():
        if name != "y":
            raise InputError(f"{name}{np.argwhere(is_missing)[0].tolist()} is missing")
        return np.where(is_missing, "", array).astype(str)  # an empty label is left out when the file is read
    array = np.array(array.tolist())
    return array.astype(str) if array.dtype == object else array


def _label_type(labels: Any) -> dict[str, str]:
    """The key that brings these labels back, if reading would otherwise give them another type."""
    import pandas as pd

    values = np.asarray(labels).ravel()
    distinct = {
        label.item() if isinstance(label, np.generic) else label for label in set(values[~pd.isna(values)].tolist())
    }
    if all(isinstance(label, bool) for label in distinct):
        return {"label_type": "boolean"}
    if all(isinstance(label, str) and whole_number(label) for label in distinct):
        return {"label_type": "text"}
    return {"label_type": "float"} if all(isinstance(label, float) for label in distinct) else {}
