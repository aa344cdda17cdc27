"""What can still be read of a damaged SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

_SIGNS = ("malformed", "not a database", "Could not decode", "unsupported file format")
_BATCH, _LONGEST_GAP = 200, 20_000  # rows


def is_damage(message: str) -> bool:
    return any(sign in message for sign in _SIGNS)


def set_aside(path: Path) -> Path:
    """Rename the file, with its journal. Nothing is deleted."""
    aside = next(name for n in count(1) if not (name := path.with_name(f"{path.name}.damaged-{n}")).exists())
    for suffix in "", "-wal", "-shm":
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def readable_rows(path: Path, table: str) -> Iterator[list[dict[str, Any]]]:
    """In batches. They are fetched one by one, since a scan ends at the first damaged page."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
        db.row_factory = sqlite3.Row
        with suppress(sqlite3.Error):
            db.execute("PRAGMA writable_schema=ON")  # which also lets SQLite read a file that is cut short
        last_found = 0
        for start in count(1, _BATCH):
            rows: list[dict[str, Any]] = []
            for number in range(start, start + _BATCH):
                with suppress(sqlite3.Error, UnicodeError):
                    rows += map(dict, db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (number,)))
            if rows:
                last_found = start
                yield rows
            elif start - last_found > _LONGEST_GAP:
                return
