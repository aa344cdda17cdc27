"""Results that can be made again, kept under their keys in an SQLite file of the user's cache folder.

A cache never makes a result wrong, and never stops a command. Each entry has a checksum, and one that fails it counts
as absent. A file that SQLite cannot read is replaced. What cannot be written is held in memory instead.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from lspray.errors import InputError, RunError
from lspray.support.cache import cache_folder
from lspray.support.files import file_name

_TABLE = "CREATE TABLE IF NOT EXISTS checked (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL)"
_PATIENCE = 120  # seconds to wait for another process's write


class Cache:
    """The entries of the file `name` in the cache's subfolder `folder`. Use it in a `with` block, from one thread."""

    def __init__(self, folder: str, name: str) -> None:
        self._unsaved: dict[str, bytes] = {}
        self._path: Path | None = None
        with suppress(InputError):  # the folder cannot be made
            self._path = cache_folder(folder) / f"{file_name(name)}.db"
        self._database = self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._database is not None:
            self._database.close()

    @property
    def is_saved(self) -> bool:
        """Whether all that was added will be there next time."""
        return not self._unsaved

    def get(self, key: str) -> bytes | None:
        if key in self._unsaved:
            return self._unsaved[key]
        rows = self._execute("SELECT value, checksum FROM checked WHERE key = ?", [key])
        if not rows:
            return None
        value, checksum = rows[0]
        if isinstance(value, bytes) and checksum == _checksum(key, value):
            return value
        self._execute("DELETE FROM checked WHERE key = ?", [key])
        return None

    def __getitem__(self, key: str) -> bytes:
        value = self.get(key)
        if value is None:
            raise RunError(f"the cache {self._path} was changed while it was being read; run the command again")
        return value

    def add(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """An entry is never overwritten, so two processes that compute the same thing go on with the same value."""
        entries = list(entries)
        if not entries:
            return
        self._execute("BEGIN IMMEDIATE")
        for key, value in entries:
            if self._is_writing:
                self._execute("INSERT OR IGNORE INTO checked VALUES (?, ?, ?)", [key, value, _checksum(key, value)])
        for ending in ("COMMIT", "ROLLBACK"):  # the second only if the first failed
            if self._is_writing:
                self._execute(ending)
        self._unsaved |= {key: value for key, value in entries if self.get(key) is None}

    @property
    def _is_writing(self) -> bool:
        return self._database is not None and self._database.in_transaction

    def _execute(self, statement: str, arguments: Sequence[object] = ()) -> list[tuple[object, ...]]:
        """Return no rows if the statement fails."""
        if self._database is None:
            return []
        try:
            return self._database.execute(statement, arguments).fetchall()
        except sqlite3.OperationalError:  # it is read-only, full or locked
            return []
        except sqlite3.DatabaseError:
            self._database.close()
            self._database = self._connect(anew=True)
            return []

    def _connect(self, anew: bool = False) -> sqlite3.Connection | None:
        if self._path is None:
            return None
        try:
            if anew:
                self._path.unlink(missing_ok=True)
            database = sqlite3.connect(self._path, _PATIENCE, isolation_level=None)
        except (OSError, sqlite3.Error):
            return None
        try:
            database.execute(_TABLE)
        except sqlite3.DatabaseError as error:
            database.close()
            is_damaged = not isinstance(error, sqlite3.OperationalError)
            return self._connect(anew=True) if is_damaged and not anew else None
        return database


def _checksum(key: str, value: bytes) -> int:
    """It covers the key, so that a damaged index cannot pass one entry off as another."""
    return zlib.crc32(value, zlib.crc32(key.encode()))
