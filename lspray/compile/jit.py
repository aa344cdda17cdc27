"""The one way lspray compiles a function: numba, cached on disk, with a cache that cannot go stale."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba
from filelock import FileLock
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from lspray.support.garbage import collecting_rarely

F = TypeVar("F", bound=Callable[..., Any])

# For sums that may be reordered. Forbidden states score -inf, so the flags that assume finite values stay off.
REORDER = {"reassoc", "contract", "arcp", "nsz"}
_PATIENCE = 120  # seconds


def _imported_by(module: str) -> Iterator[str]:
    for value in list(vars(sys.modules[module]).values()):
        function = getattr(value, "__wrapped__", value)
        home = value.__name__ if isinstance(value, ModuleType) else getattr(function, "__module__", None)
        if isinstance(home, str) and home.startswith("lspray."):
            yield home


@cache
def _source_stamp(module: str) -> str:
    """A hash of the module's source and that of every lspray module it takes a name from, at any depth."""
    seen, waiting = {module}, [module]
    while waiting:
        fresh = set(_imported_by(waiting.pop())) - seen
        seen |= fresh
        waiting += fresh
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(seen))
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _SourceKeyedCache(FunctionCache):
    """numba watches only a function's own file, and so serves old code after a callee elsewhere has changed."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        # A named tuple among the arguments can select overloads that live in its own module.
        tuples = (getattr(argument, "instance_class", None) for argument in getattr(sig, "args", sig))
        homes = {self._py_func.__module__, *(cls.__module__ for cls in tuples if cls is not None)}
        return (*super()._index_key(sig, codegen), *(_source_stamp(home) for home in sorted(homes)))

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full cache is no error
            super().save_overload(sig, data)


def _in_turn(compile_or_load: Callable[[Any], Any], lock: FileLock, sig: Any) -> Any:
    """Of the workers that need a kernel, one compiles it and the others load it. Nor can their saves collide."""
    with global_compiler_lock, collecting_rarely(), ExitStack() as held:
        with suppress(OSError):  # which includes giving up on a process that is suspended
            held.enter_context(lock.acquire(timeout=_PATIENCE))
        return compile_or_load(sig)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, releasing the GIL and cached on disk. Use as `@kernel` or `@kernel(fastmath=REORDER)`."""

    def compile_lazily(python: Any) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(python)
        if compiled is not python:  # it is under NUMBA_DISABLE_JIT
            compiled._cache = _SourceKeyedCache(python)
            lock = FileLock(Path(compiled._cache.cache_path, f"{python.__module__}.{python.__name__}.lock"))
            compiled.compile = partial(_in_turn, compiled.compile, lock)
        return compiled

    return compile_lazily if function is None else compile_lazily(function)
