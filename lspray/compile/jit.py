"""The one way lspray compiles a function: numba, cached on disk, with a cache that cannot go stale."""

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba
import numpy as np
from filelock import FileLock
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from lspray.support.garbage import collecting_rarely

F = TypeVar("F", bound=Callable[..., Any])

# For sums that may be reordered. Forbidden states score -inf, so the flags that assume finite values stay off.
REORDER = {"reassoc", "contract", "arcp", "nsz"}
_PATIENCE = 120  # seconds
# numba unpickles a cache before it looks at its age. An older version's may name a class that has since moved.
_UNREADABLE = AttributeError, ImportError, EOFError, pickle.UnpicklingError
_NEVER_COMPILED = "lspray.errors", "lspray.support."


def _imported_by(module: str) -> Iterator[str]:
    """The modules, of lspray or of its own package, from which it may take code."""
    for value in list(vars(sys.modules[module]).values()):
        function, whole = getattr(value, "__wrapped__", value), isinstance(value, ModuleType)
        home = str(value.__name__ if whole else getattr(function, "__module__", None))
        if home.startswith(("lspray.", module.split(".")[0] + ".")) and (whole or not home.startswith(_NEVER_COMPILED)):
            yield home


def _constant(value: Any) -> str:
    """What numba would freeze into a kernel that names `value`, as text."""
    if isinstance(value, tuple):
        return repr([*map(_constant, value)])
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.tolist()))
    return repr(value) if np.isscalar(value) else ""


@cache
def _source_stamp(module: str) -> str:
    """A hash of the source and the constants of the module, and of every module it takes code from, at any depth."""
    seen, waiting, stamp = {module}, [module], hashlib.sha256()
    while waiting:
        fresh = set(_imported_by(waiting.pop())) - seen
        seen |= fresh
        waiting += fresh
    for names in (vars(sys.modules[name]) for name in sorted(seen)):
        stamp.update(Path(names["__file__"]).read_bytes())
        stamp.update("".join(_constant(value) for name, value in names.items() if name[:2] != "__").encode())
    return stamp.hexdigest()


class _SourceKeyedCache(FunctionCache):
    """numba watches only a function's own file, and so serves old code after a callee or a constant has changed."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        # A named tuple among the arguments can select overloads that live in its own module.
        tuples = (getattr(argument, "instance_class", None) for argument in getattr(sig, "args", sig))
        homes = {self._py_func.__module__, *(cls.__module__ for cls in tuples if cls is not None)}
        return (*super()._index_key(sig, codegen), *(_source_stamp(home) for home in sorted(homes)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except _UNREADABLE:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, *_UNREADABLE):  # a full cache is no error
            super().save_overload(sig, data)


def _in_turn(compile_or_load: Callable[[Any], Any], lock: FileLock, sig: Any) -> Any:
    """Of the workers that need a kernel, one compiles it and the others load it. Nor can their saves collide."""
    with global_compiler_lock, collecting_rarely(), ExitStack() as held:
        with suppress(OSError):  # which includes giving up on a process that is suspended
            held.enter_context(lock.acquire(timeout=_PATIENCE))
        return compile_or_load(sig)


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger("lspray").warning("no cache folder is writable, so each process compiles; set NUMBA_CACHE_DIR")


class _Decorator:
    """`numba.njit`, cached on disk. Use as `@kernel`, or with more options as `@kernel(fastmath=REORDER)`."""

    def __init__(self, **options: Any) -> None:
        self.options = options

    @overload
    def __call__(self, python: F, /) -> F: ...
    @overload
    def __call__(self, /, **options: Any) -> "_Decorator": ...
    def __call__(self, python: Any = None, /, **options: Any) -> Any:
        if python is None:
            return _Decorator(**self.options | options)
        compiled = numba.njit(**self.options)(python)
        if compiled is python:  # under NUMBA_DISABLE_JIT
            return python
        try:
            compiled._cache = _SourceKeyedCache(python)
        except RuntimeError:  # numba found no folder that it may write to
            _warn_of_no_cache()
            return compiled
        lock = FileLock(Path(compiled._cache.cache_path, f"{python.__module__}.{python.__name__}.lock"))
        compiled.compile = partial(_in_turn, compiled.compile, lock)
        return compiled


kernel = _Decorator(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
"""A function that Python and kernels may call. It releases the GIL."""
leaf = kernel(_nrt=False)
"""One that allocates nothing. Counting references to a tuple of arrays can cost more than its work."""
inner = leaf(no_cpython_wrapper=True)
"""A leaf that Python never calls. The code that unpacks a tuple of arrays takes longer to compile than the kernel."""
inlined = inner(forceinline=True)
"""As `inner`, and merged into its callers."""
allocating = inner(_nrt=True)
"""As `inner`, but it may allocate."""
