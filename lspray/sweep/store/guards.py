"""What must hold while a sweep writes to its folder: nobody else does, and the disk takes it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lspray.errors import InputError, RunError
from lspray.sweep.store.ledger import already_running


@contextmanager
def only_driver(folder: Path, name: str) -> Iterator[None]:
    """Hold the lock on a sweep's folder, and clear away half-written files. The system frees it after a crash."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"cannot make the folder {folder}, as a file is in the way; choose another --store") from None
    lock = FileLock(folder / ".driver.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise already_running(name, folder.parent) from None
    try:
        for unfinished in folder.glob("**/.*.partial"):
            unfinished.unlink()
        yield
    finally:
        lock.release()


@contextmanager
def explaining_disk_errors(store: Path) -> Iterator[None]:
    """Turn a full or read-only disk into an error that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EROFS):
            cure = "Choose a --store that can be written to"
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cure = "The disk is full: free some space, and the same command carries on from what is recorded"
        else:
            raise
        raise RunError(f"cannot write to {error.filename or store}: {error.strerror}. {cure}.") from None
