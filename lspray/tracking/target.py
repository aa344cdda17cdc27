"""Where MLflow's record is kept, and the settings under which MLflow neither calls out nor blocks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from filelock import FileLock

from lspray.errors import InputError, RunError
from lspray.support.redact import redact, remember
from lspray.tracking import database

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
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_SERVICES = ("http", "https", "databricks", "databricks-uc", "uc")
_REBUILT = "each sweep that is run again is written to a new one from the ledger, without fitting anything"


@dataclass(frozen=True)
class Target:
    """`given` is the user's tracking URI. Without one, the record is the store's own `mlflow.db`."""

    store: Path
    given: str | None = None

    def __post_init__(self) -> None:
        remember(self.given)
        if self.given and not _is_accepted(self.scheme):
            raise InputError(
                "--tracking-uri takes what MLflow does, such as http://HOST:PORT, postgresql://USER@HOST/DATABASE, "
                "sqlite:///PATH or the URI of an installed plugin; a folder only with MLFLOW_ALLOW_FILE_STORE=true. "
                f"Got '{redact(self.given)}'"
            )

    @property
    def scheme(self) -> str:
        """The kind of store: `postgresql` for postgresql+psycopg://, and `file` for a folder."""
        if self.uri == "databricks":
            return self.uri
        scheme, colon, _ = self.uri.partition(":")
        return scheme.partition("+")[0].lower() if colon and "/" not in scheme else "file"

    @property
    def database(self) -> Path:
        return self.store.absolute() / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.given or database.sqlite_uri(self.database)

    @property
    def is_server(self) -> bool:
        """Whether a service keeps the record, and not a database or a folder that lspray writes to itself."""
        return self.scheme not in (*_DATABASES, "file")

    @property
    def artifacts(self) -> str | None:
        """A server chooses for itself."""
        return None if self.is_server else (self.store.absolute() / "mlflow-artifacts").as_uri()

    @property
    def browser_url(self) -> str | None:
        """A cluster's name for its server may mean nothing to a browser; LSPRAY_MLFLOW_URL gives one that does."""
        if self.scheme not in ("http", "https"):
            return None
        scheme, _, rest = (os.environ.get("LSPRAY_MLFLOW_URL") or self.uri).partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}"

    def experiment_name(self, sweep: str) -> str:
        """Some services want a prefix, as Databricks wants a folder of its workspace."""
        return os.environ.get("LSPRAY_EXPERIMENT_PREFIX", "") + sweep if self.given else sweep

    def connect(self, create: bool = False) -> Any:
        """An MlflowClient. This sets the process's environment, so it is for lspray's own processes."""
        if not (self.given or create or self.database.exists()):
            raise InputError(f"{self.database} does not exist; run a sweep first, or give --store or --tracking-uri")
        os.environ.update(SETTINGS)
        import mlflow

        if not self.given:
            with self._lock():
                if not self.database.exists():
                    database.create(self.database)
                database.choose_journal(self.database)
                database.migrate(self.database)
                database.follow_move(self.database)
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
            fault = None
            with suppress(Exception):
                fault = None if self.given else database.damage(self.database)
            if fault:
                raise RunError(f"{self.database} {fault}. `lspray run` sets it aside; {_REBUILT}") from None
            raise RunError(redact(f"cannot read from MLflow at {self.uri}: {error}")) from None

    def repair(self) -> str | None:
        """Set the store's database aside if it is damaged, and say so."""
        os.environ.update(SETTINGS)
        with self._lock():
            if self.database.exists() and (fault := database.damage(self.database)):
                return f"warning: mlflow.db {fault}. It is now {database.set_aside(self.database).name}; {_REBUILT}."
        return None

    def _lock(self) -> FileLock:
        return FileLock(self.store / ".mlflow.db.lock")


def _is_accepted(scheme: str) -> bool:
    """Whether MLflow has a store for this scheme. Importing MLflow to ask it would take seconds."""
    if scheme == "file":
        return os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("1", "true")
    return scheme in (*_DATABASES, *_SERVICES) or scheme in entry_points(group="mlflow.tracking_store").names
