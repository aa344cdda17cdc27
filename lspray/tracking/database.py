"""The store's own `mlflow.db`: made, moved, migrated and, when it cannot be used, set aside."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from itertools import count
from pathlib import Path
from urllib.parse import quote

from lspray.errors import InputError
from lspray.support.cache import cache_folder
from lspray.support.files import write_whole

_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: no such table


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + quote(path.as_posix(), safe="/:")


def create(database: Path) -> None:
    """An empty database, which `follow_move` then points at the store's artifacts."""
    content = _empty()
    for journal in _journals(database):  # of a database that was removed
        journal.unlink(missing_ok=True)
    write_whole(database, content)


def _empty() -> bytes:
    """MLflow's migrations take 2 s, so their result is kept in the user's cache, where that can be written to."""
    import mlflow

    with suppress(InputError, OSError, sqlite3.Error):
        kept = cache_folder("mlflow") / f"empty-{mlflow.__version__}.db"
        if not kept.exists() or fault(kept):
            write_whole(kept, _migrated())
        return kept.read_bytes()
    return _migrated()


def _migrated() -> bytes:
    """Built aside, since a crash among MLflow's migrations leaves a database that it cannot open again."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        SqlAlchemyStore(sqlite_uri(draft), Path(folder, "mlflow-artifacts").as_uri()).engine.dispose()
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode=WAL")  # readers and a second sweep's writer then wait for nobody
        return draft.read_bytes()


def follow_move(database: Path, artifacts: str | None) -> None:
    """MLflow stores absolute paths; a store that was moved or copied must not use its old folder."""
    with closing(sqlite3.connect(database, timeout=30)) as db, db:
        (first,) = db.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old = first.rpartition("/")[0]
        if old == artifacts or not old.endswith("/mlflow-artifacts"):
            return
        for table, column in _ARTIFACT_COLUMNS.items():
            update = f"UPDATE {table} SET {column} = :new || substr({column}, :n + 1)"
            db.execute(f"{update} WHERE substr({column}, 1, :n) = :old", {"new": artifacts, "old": old, "n": len(old)})


def fault(database: Path) -> str | None:
    """Why this MLflow cannot use the database, even once migrated."""
    try:
        with closing(sqlite3.connect(database, timeout=30)) as db:
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                return f"is damaged ({verdict.splitlines()[-1]})"
        revision = _revision(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in _DAMAGED:
            raise
        return f"is damaged ({error})"
    return None if revision in _revisions() else f"has a schema that this MLflow does not know ({revision})"


def migrate(database: Path) -> None:
    """To the installed MLflow's schema. Its migrations are not atomic, so they run on a copy; the original is kept."""
    from mlflow.db import upgrade

    if (revision := _revision(database)) not in _revisions()[1:]:
        return
    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".mlflow") as folder:
        draft = Path(folder, "mlflow.db")
        _copy(database, draft)
        upgrade.callback(sqlite_uri(draft))  # type: ignore[misc]
        _copy(database, _unused(database, f"schema-{revision}"))
        _copy(draft, database)


def set_aside(database: Path) -> Path:
    aside = _unused(database, "unusable")
    for old, new in zip((*_journals(database), database), (*_journals(aside), aside), strict=True):
        if old.exists():
            old.rename(new)
    return aside


def _revision(database: Path) -> str | None:
    with closing(sqlite3.connect(database, timeout=30)) as db:
        return next((row[0] for row in db.execute("SELECT version_num FROM alembic_version")), None)


@cache
def _revisions() -> list[str]:
    """Those that the installed MLflow knows, from its own back."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _copy(source: Path, target: Path) -> None:
    """In one transaction."""
    with closing(sqlite3.connect(source, timeout=30)) as old, closing(sqlite3.connect(target, timeout=30)) as new:
        old.backup(new)


def _journals(database: Path) -> list[Path]:
    return [database.with_name(f"{database.name}-{kind}") for kind in ("wal", "shm", "journal")]


def _unused(database: Path, label: str) -> Path:
    names = (f"{database.name}.{label}" + f"-{number}" * (number > 1) for number in count(1))
    return next(path for path in map(database.with_name, names) if not path.exists())
