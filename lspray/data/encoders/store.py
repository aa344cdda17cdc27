"""What has been encoded, kept in the user's cache folder: an SQLite file for each model and revision."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from lspray.data.findings import DataWarning
from lspray.errors import InputError, RunError
from lspray.support.cache import VARIABLE, cache_folder
from lspray.support.files import file_name

_TABLE = "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
_PATIENCE = 120  # seconds to wait for another process's write


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __contains__(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM entries WHERE key = ?", [key]).fetchall())

    def __getitem__(self, key: str) -> bytes:
        return self._database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchall()[0][0]

    def add(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """An entry never changes, so two processes that encode the same thing go on with the same vectors."""
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries)


@contextmanager
def open_store(name: str) -> Iterator[Store]:
    """Where no cache can be written, the store lasts only as long as this block."""
    path = None
    try:
        try:
            path = cache_folder("encoders") / f"{file_name(name)}.db"
            database = sqlite3.connect(path, _PATIENCE)
        except (InputError, sqlite3.OperationalError):
            warnings.warn(f"no cache can be written, so encoding is repeated; set {VARIABLE}", DataWarning, 3)
            database = sqlite3.connect(":memory:")
        with closing(database):
            database.execute(_TABLE)
            yield Store(database)
    except sqlite3.OperationalError as error:
        raise RunError(f"cannot use the cache {path}: {error}; free some space, or set {VARIABLE}") from None
    except sqlite3.DatabaseError as error:
        raise RunError(f"the cache {path} is damaged ({error}); delete it, and it is made again") from None
