"""Where a sweep runs and is kept, as opposed to what it computes."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from lspray.cluster.mapper import map_batches
from lspray.cluster.workers import Workers
from lspray.data.encoders.work import encoding_by
from lspray.data.saving import is_in_memory, save_data
from lspray.errors import InputError
from lspray.support.files import file_name
from lspray.sweep.store.ledger import parse_url

_DATA = ".data"
_STORE_FILES = (_DATA, "ledger.db", "mlflow.db", "mlflow-artifacts")


@dataclass(frozen=True)
class RunOptions:
    """Where a sweep runs and is kept. None of it changes a result. `close` it, to end any Ray that it started."""

    store: Path
    workers: int | None = None
    address: str | None = None
    tracking_uri: str | None = None
    ledger: str | None = None
    retry_failed: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be 1 or more; got {self.workers}")

    def folder(self, name: str) -> Path:
        if name.casefold().startswith(_STORE_FILES):
            raise InputError(f"the store uses the name '{name}' itself; give the sweep another")
        return self.store / file_name(name)

    @cached_property
    def ray(self) -> Workers:
        """The workers that encode the data and then do the fits."""
        return Workers(self.address, self.workers)

    def encoding(self) -> AbstractContextManager[None]:
        """Images and text that are read in this block are encoded by the workers."""
        return encoding_by(partial(map_batches, self.ray))

    def close(self) -> None:
        self.ray.close()

    @property
    def ledger_url(self) -> sql.URL:
        return (
            parse_url(self.ledger) if self.ledger else sql.URL.create("sqlite", database=str(self.store / "ledger.db"))
        )


def stored_data(section: Mapping[str, Any], store: Path) -> dict[str, Any]:
    """Return the `data` keys, with what is in memory saved in the store, so that the sweep can run again."""
    return save_data(section, store.absolute() / _DATA) if is_in_memory(section) else dict(section)
