"""Call the user's own function, and pack what it returns. This runs the user's code, by design."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lspray.data.paths import is_url, local_path
from lspray.data.raw import RawData, Request, running_total
from lspray.data.readers.arrays import from_arrays
from lspray.data.readers.files import File
from lspray.data.spec import DataSpec
from lspray.errors import InputError, suggest


def call_loader(location: str | None, request: Request, seed: int) -> RawData:
    spec = request.spec
    source = f"the loader {spec.loader}"
    arguments = [] if location is None else [location if is_url(location) else str(local_path(location))]
    with _importable(spec), _blamed(source, location):
        function = _function(spec, source)
        signature = inspect.signature(function)
        options = ({"seed": seed} if "seed" in signature.parameters else {}) | (spec.options or {})
        try:
            signature.bind(*arguments, **options)
        except TypeError as error:
            given = ", ".join(["path"] * len(arguments) + list(options)) or "nothing"
            raise InputError(f"{source} is given {given}: {error}. Set 'path' and 'options' to fit it") from None
        result = function(*arguments, **options)
    if isinstance(result, tuple) and len(result) == 2:
        result = {"X": result[0], "y": result[1]}
    if not isinstance(result, Mapping) or not all(isinstance(key, str) for key in result):
        raise InputError(f"{source} must return (X, y) or a dict of named arrays, not this {type(result).__name__}")
    arrays = {key: value for key, value in result.items() if value is not None}
    try:
        for suffix in ("", "_train", "_test"):
            pack_lists(arrays, suffix)
        arrays = {key: value if sparse.issparse(value) else np.asarray(value) for key, value in arrays.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} returned examples that do not fit together: {error}") from None
    return from_arrays(arrays, request, source)


def _function(spec: DataSpec, source: str) -> Any:
    module_name, _, name = (spec.loader or "").partition(":")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        folder = Path(spec.loader_path or ".").absolute()
        raise InputError(f"{source}: no module '{module_name}' is in {folder}, or installed") from None
    if not callable(getattr(module, name, None)):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        advice = suggest(name, functions) if functions else "it has none"
        raise InputError(f"{source}: the module has no function '{name}'; {advice}")
    return getattr(module, name)


@contextmanager
def _importable(spec: DataSpec) -> Iterator[None]:
    """Look in the sweep file's folder first. Its module is not kept, as another sweep may have one of that name."""
    folder = str(Path(spec.loader_path or ".").absolute())
    local = spec.local_files().get("loader")

    def set_aside() -> dict[str, Any]:
        names = [name for name in sys.modules if local and name.partition(".")[0] == local.stem]
        return {name: sys.modules.pop(name) for name in names}

    before, wrote = set_aside(), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote
        sys.path.remove(folder)
        set_aside()
        sys.modules.update(before)


@contextmanager
def _blamed(source: str, location: str | None) -> Iterator[None]:
    """Report a failure at the first place in the user's code, since the command line prints no traceback."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        ours = (__file__, "<frozen", importlib.__file__, inspect.getfile(contextmanager))
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        if location and is_url(location) and File(location).name != location:
            # Its words may quote the URL's credentials.
            raise InputError(f"{source} failed{place}: {type(error).__name__}") from None
        raise InputError(f"{source} failed{place}: {type(error).__name__}: {error}") from error


def pack_lists(arrays: dict[str, Any], suffix: str) -> None:
    """Turn the lists that the estimators take into the flat arrays of an .npz."""
    X, y = arrays.get(f"X{suffix}"), arrays.get(f"y{suffix}")
    if hasattr(X, "columns"):
        arrays.setdefault("feature_names", [str(name) for name in X.columns])  # type: ignore[union-attr]
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1:
        X = list(X)
    if not isinstance(X, Sequence) or not X:
        return
    packed: dict[str, Any] = {}
    if isinstance(X[0], tuple) and len(X[0]) in (2, 3) and np.ndim(X[0][0]) == 2:
        X, edges, *features = zip(*X, strict=True)
        packed["edges"] = np.concatenate([np.reshape(part, (-1, 2)) for part in edges])
        packed["edge_offsets"] = running_total([len(part) for part in edges])
        if features:
            packed["edge_features"] = np.concatenate(features[0])
    if np.ndim(X[0]) != 2:
        return
    sizes = [np.shape(example)[0] for example in X]
    if len(set(sizes)) == 1 and len({np.shape(example)[1] for example in X}) > 1:
        raise ValueError("they differ in their number of columns; give a series as (steps, channels), with example.T")
    packed |= {"X": sparse.vstack(X) if sparse.issparse(X[0]) else np.concatenate(X), "lengths": sizes}
    if y is not None and len(y) and np.ndim(next(iter(y))) == 1:
        for i, (labels, size) in enumerate(zip(y, sizes, strict=True)):
            if len(labels) != size:
                raise ValueError(f"example {i} has {size} rows but {len(labels)} labels")
        packed["y"] = np.concatenate(list(y))
    arrays.update({key + suffix: value for key, value in packed.items()})
