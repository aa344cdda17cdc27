"""Where MLflow's record is kept, and the settings under which MLflow neither calls out nor blocks."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from lspray.errors import InputError, RunError
from lspray.support.files import replacing
from lspray.support.redact import redact, remember

SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


@dataclass(frozen=True)
class Target:
    """`given` is the user's tracking URI. Without one, the record is the store's own `mlflow.db`."""

    store: Path
    given: str | None = None

    def __post_init__(self) -> None:
        remember(self.given)
        if self.given and not self.given.startswith(("http://", "https://", "sqlite:///", "postgresql")):
            kinds = "http://HOST:PORT, postgresql://USER@HOST/DATABASE or sqlite:///PATH"
            raise InputError(f"--tracking-uri takes {kinds}; got '{redact(self.given)}'")

    @property
    def database(self) -> Path:
        return self.store.absolute() / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.given or f"sqlite:///{self.database}"

    @property
    def is_server(self) -> bool:
        return self.uri.startswith("http")

    @property
    def artifacts(self) -> str | None:
        """A server chooses for itself."""
        return None if self.is_server else (self.store.absolute() / "mlflow-artifacts").as_uri()

    @property
    def browser_url(self) -> str | None:
        """A cluster's name for its server may mean nothing to a browser; LSPRAY_MLFLOW_URL gives one that does."""
        if not self.is_server:
            return None
        scheme, _, rest = (os.environ.get("LSPRAY_MLFLOW_URL") or self.uri).partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}"

    def connect(self, create: bool = False) -> Any:
        """An MlflowClient. This sets the process's environment, so it is for lspray's own processes."""
        if not (self.given or create or self.database.exists()):
            raise InputError(f"{self.database} does not exist; run a sweep first, or give --store or --tracking-uri")
        os.environ.update(SETTINGS)
        import mlflow

        if not self.given:
            with FileLock(self.store / ".mlflow.db.lock"):
                self._follow_move() if self.database.exists() else self._create()
        mlflow.set_tracking_uri(self.uri)
        return mlflow.MlflowClient(self.uri)

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """A client, with MLflow's many kinds of failure reworded as one."""
        try:
            yield self.connect()
        except (InputError, RunError):
            raise
        except Exception as error:
            raise RunError(redact(f"cannot read from MLflow at {self.uri}: {error}")) from None

    def _create(self) -> None:
        """Built aside, since a crash among MLflow's migrations leaves a database that it cannot open again."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "mlflow.db")
            SqlAlchemyStore(f"sqlite:///{draft}", self.artifacts).engine.dispose()
            with closing(sqlite3.connect(draft)) as db:
                db.execute("PRAGMA journal_mode=WAL")  # readers and a second sweep's writer then wait for nobody
            with replacing(self.database, binary=True) as file:
                file.write(draft.read_bytes())

    def _follow_move(self) -> None:
        """MLflow stores absolute paths; a store that was moved or copied must not use its old folder."""
        with closing(sqlite3.connect(self.database, timeout=30)) as db, db:
            (first,) = db.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
            old = first.rpartition("/")[0]
            if old == self.artifacts or not old.endswith("/mlflow-artifacts"):
                return
            for table, column in _ARTIFACT_COLUMNS.items():
                update = f"UPDATE {table} SET {column} = :new || substr({column}, :n + 1)"
                moved = {"new": self.artifacts, "old": old, "n": len(old)}
                db.execute(f"{update} WHERE substr({column}, 1, :n) = :old", moved)
