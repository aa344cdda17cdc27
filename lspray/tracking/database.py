"""The store's own `mlflow.db`: made, moved, migrated and, when it is damaged, set aside."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from itertools import chain, count
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from lspray.errors import InputError, RunError
from lspray.support.cache import cache_folder
from lspray.support.files import write_whole
from lspray.support.journals import journal_mode

_ARTIFACTS = "mlflow-artifacts"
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
        if not kept.exists() or damage(kept):
            write_whole(kept, _migrated())
        return kept.read_bytes()
    return _migrated()


def _migrated() -> bytes:
    """Built aside, since a crash among MLflow's migrations leaves a database that it cannot open again."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        SqlAlchemyStore(sqlite_uri(draft), Path(folder, _ARTIFACTS).as_uri()).engine.dispose()
        return draft.read_bytes()


def choose_journal(database: Path) -> None:
    """Use WAL where it is safe, as readers and a second sweep's writer then wait for nobody."""
    with closing(sqlite3.connect(database, timeout=30)) as db:
        db.execute(f"PRAGMA journal_mode={journal_mode(database)}")


def follow_move(database: Path) -> None:
    """Point the record of a store that was moved or copied at its new folder, since MLflow keeps absolute paths."""
    artifacts = database.with_name(_ARTIFACTS).as_uri()
    with closing(sqlite3.connect(database, timeout=30)) as db, db:
        _follow_registered_models(db, database.with_name(_ARTIFACTS))
        (first,) = db.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old = first.rpartition("/")[0]
        if old == artifacts or not old.endswith(f"/{_ARTIFACTS}"):
            return
        for table, column in _ARTIFACT_COLUMNS.items():
            update = f"UPDATE {table} SET {column} = :new || substr({column}, :n + 1)"
            db.execute(f"{update} WHERE substr({column}, 1, :n) = :old", {"new": artifacts, "old": old, "n": len(old)})
        old_uri = sqlite_uri(Path(unquote(urlsplit(old).path)).with_name(database.name))
        descriptions = "UPDATE tags SET value = replace(value, ?, ?) WHERE key = 'mlflow.note.content'"
        db.execute(descriptions, [old_uri, sqlite_uri(database)])


def _follow_registered_models(db: sqlite3.Connection, artifacts: Path) -> None:
    """Each is looked for by its own path, as an earlier release followed a move without them."""
    for column in "source", "storage_location":
        for (old,) in db.execute(
            f"SELECT DISTINCT {column} FROM model_versions WHERE {column} LIKE 'file:%'"
        ).fetchall():
            _, found, rest = old.rpartition(f"/{_ARTIFACTS}/")
            new = f"{artifacts.as_uri()}/{rest}"
            if found and new != old and (artifacts / unquote(rest)).exists():
                db.execute(f"UPDATE model_versions SET {column} = ? WHERE {column} = ?", [new, old])


def damage(database: Path) -> str | None:
    """Return what is wrong with a damaged database, and None for a sound one."""
    try:
        with closing(sqlite3.connect(database, timeout=30)) as db:
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                return f"is damaged ({verdict.splitlines()[-1]})"
        return None if _revision(database) else "is damaged (it names no schema)"
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in _DAMAGED:
            raise
        return f"is damaged ({error})"


def migrate(database: Path) -> None:
    """Bring the database to the installed MLflow's schema, or refuse one from a newer MLflow.

    MLflow's migrations are not atomic, so they run on a copy, and the original is kept.
    """
    import mlflow
    from mlflow.db import upgrade

    revision = _revision(database)
    if revision in (None, _revisions()[0]):
        return
    if revision not in _revisions():
        raise RunError(
            f"upgrade MLflow with `pip install --upgrade mlflow`: {database.name} is from a newer release than "
            f"{mlflow.__version__}, and is left as it is"
        )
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
    names = chain([f"{database.name}.{label}"], (f"{database.name}.{label}-{number}" for number in count(2)))
    return next(path for path in map(database.with_name, names) if not path.exists())
