"""Arrays in a node's cache folder: each is made once, by whichever process asks first, and mapped by all.

Beside each array lies its receipt, which holds its checksum and says when that was last verified. The receipt's own
time is that of the array's last use.

A checksum is verified after any change to the file, and otherwise at most hourly.
"""

import errno
import json
import math
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from lspray.errors import InputError, RunError
from lspray.support.cache import VARIABLE, cache_folder
from lspray.support.files import write_json
from lspray.support.units import size_text

READERS = min(os.cpu_count() or 1, 8)  # files that are read at once
_KEPT_SECONDS = 30 * 24 * 3600
_IN_USE_SECONDS = 3600  # an array used this lately does not make way for another
_SPARE_BYTES = 1 << 28
_SMALL_BYTES = 1 << 26  # an array of this size is verified at every use
_TRUSTED_SECONDS = 3600  # and a larger one after this long, or as soon as the file system shows a change


class _Receipt(NamedTuple):
    """`stamp` is what the file system said of the array at `verified`, when it was found to have `checksum`."""

    checksum: int
    stamp: str
    verified: float


class _Array(NamedTuple):
    used: float
    size: int
    path: Path


_unwritten_receipts: dict[Path, _Receipt] = {}  # those that a read-only cache did not take


def folder() -> Path:
    return cache_folder("bags")


def is_writable() -> bool:
    try:
        return os.access(folder(), os.W_OK)
    except InputError:
        return False


def has(key: str, size: int) -> bool:
    """Whether the cache holds this array, undamaged."""
    try:
        path = folder() / key
        if path.stat().st_size != size:
            return False
    except (InputError, OSError):
        return False
    if _is_trusted(path):
        return True
    with ExitStack() as held:
        with suppress(OSError):  # a read-only cache has no locks
            held.enter_context(_lock(path))  # so that one of a node's workers reads it for all
        return _is_trusted(path) or _verify(path)


def mapped(key: str, shape: tuple[int, ...], dtype: DTypeLike, write: Callable[[IO[bytes]], None]) -> NDArray[Any]:
    """Return the array, read-only. `key` names its content. `write` is called only if it is absent or damaged."""
    path, size = folder() / key, math.prod(shape) * np.dtype(dtype).itemsize
    with _explaining_disk_errors():
        if not has(key, size):
            with _lock(path):
                if not (_is_trusted(path) or _verify(path)):  # another process may have made it meanwhile
                    _make(path, size, write)
        with suppress(OSError):  # it may be another user's
            os.utime(_receipt_path(path))
        return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def room() -> int:
    """Return the number of bytes that a new array may have."""
    unused = (array.size for array in _arrays() if array.used < time.time() - _IN_USE_SECONDS)
    return max(0, shutil.disk_usage(folder()).free + sum(unused) - _SPARE_BYTES)


@contextmanager
def _explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        raise RunError(
            f"cannot write to the cache in {folder().parent}: {error.strerror}; set {VARIABLE} to another folder"
        ) from None


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def _receipt_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.receipt")


def _receipt(path: Path) -> _Receipt:
    return _unwritten_receipts.get(path) or _Receipt(*json.loads(_receipt_path(path).read_bytes()))


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _is_trusted(path: Path) -> bool:
    """Whether a large array was verified so lately that reading all of it again is not worth the time."""
    try:
        receipt = _receipt(path)
        is_recent = 0 <= time.time() - receipt.verified < _TRUSTED_SECONDS
        return is_recent and receipt.stamp == _stamp(path) and path.stat().st_size > _SMALL_BYTES
    except (OSError, ValueError, TypeError):
        return False


def _verify(path: Path) -> bool:
    """Read the whole array, and say whether it has the checksum that it was made with."""
    try:
        receipt = _Receipt(_receipt(path).checksum, _stamp(path), time.time())
        if _checksum(path) != receipt.checksum:
            return False
    except (OSError, ValueError, TypeError):
        return False
    try:
        write_json(_receipt_path(path), receipt)
    except OSError:
        _unwritten_receipts[path] = receipt
    return True


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _make(path: Path, size: int, write: Callable[[IO[bytes]], None]) -> None:
    """The caller holds the lock, so what a killed process left half written is simply overwritten."""
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    _remove(path)
    if size > room():
        raise RunError(
            f"the cache needs {size_text(size)} in {path.parent}, which has room for {size_text(room())}; "
            f"free some space, or set {VARIABLE} to a folder on a larger disk"
        )
    for old in sorted(_arrays()):
        if old.used < time.time() - _KEPT_SECONDS or shutil.disk_usage(path.parent).free < size + _SPARE_BYTES:
            _remove(old.path)
    try:
        with partial.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        checksum = _checksum(partial)
        partial.replace(path)
        write_json(_receipt_path(path), _Receipt(checksum, _stamp(path), time.time()))
    finally:
        partial.unlink(missing_ok=True)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _receipt_path(path).unlink(missing_ok=True)
    _unwritten_receipts.pop(path, None)


def _arrays() -> Iterator[_Array]:
    for path in folder().glob("[!.]*"):
        with suppress(OSError):  # another process may remove it
            dated = _receipt_path(path) if _receipt_path(path).exists() else path
            yield _Array(dated.stat().st_mtime, path.stat().st_size, path)
