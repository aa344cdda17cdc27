"""Arrays in a node's cache folder: each is made once, by whichever process asks first, and mapped by all."""

import errno
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from lspray.errors import RunError
from lspray.support.cache import VARIABLE, cache_folder
from lspray.support.units import size_text

READERS = min(os.cpu_count() or 1, 8)  # files that are read at once
_KEPT_SECONDS = 30 * 24 * 3600
_IN_USE_SECONDS = 3600  # an array used this lately does not make way for another
_SPARE_BYTES = 1 << 28


def folder() -> Path:
    return cache_folder("bags")


def has(key: str, size: int) -> bool:
    with suppress(OSError):
        return (folder() / key).stat().st_size == size
    return False


def mapped(key: str, shape: tuple[int, ...], dtype: DTypeLike, write: Callable[[IO[bytes]], None]) -> NDArray[Any]:
    """Read-only. `key` names the content, and `write` is called only if the cache lacks it."""
    path, size = folder() / key, math.prod(shape) * np.dtype(dtype).itemsize
    with explaining_disk_errors():
        if not has(key, size):
            with FileLock(path.with_name(f".{key}.lock")):
                if not has(key, size):
                    _make(path, size, write)
        with suppress(OSError):  # another user's
            os.utime(path)
        return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def room() -> int:
    """The bytes that a new array may have."""
    unused = (size for _, used, size in _arrays() if used < time.time() - _IN_USE_SECONDS)
    return max(0, shutil.disk_usage(folder()).free + sum(unused) - _SPARE_BYTES)


@contextmanager
def explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        raise RunError(
            f"cannot write to the cache in {folder().parent}: {error.strerror}; set {VARIABLE} to another folder"
        ) from None


def _make(path: Path, size: int, write: Callable[[IO[bytes]], None]) -> None:
    """Under the lock, so what a killed process left half written is simply overwritten."""
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    if size > room():
        raise RunError(
            f"the cache needs {size_text(size)} in {path.parent}, which has room for {size_text(room())}; "
            f"free some space, or set {VARIABLE} to a folder on a larger disk"
        )
    for old, used, _ in sorted(_arrays(), key=lambda array: array[1]):
        if used < time.time() - _KEPT_SECONDS or shutil.disk_usage(path.parent).free < size + _SPARE_BYTES:
            old.unlink(missing_ok=True)
    try:
        with partial.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _arrays() -> Iterator[tuple[Path, float, int]]:
    """Each with the time of its last use, and its size."""
    for path in folder().glob("[!.]*"):
        with suppress(OSError):
            status = path.stat()
            yield path, status.st_mtime, status.st_size
