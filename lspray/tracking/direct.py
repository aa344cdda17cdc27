"""Put a finished run straight into the store's own `mlflow.db`: the rows that MLflow's client would write.

Measured: 0.5 ms of CPU a trial, against 28 ms by `create_run`, `log_batch` and `set_terminated`; a small trial takes 8.
"""

import math
import sqlite3
import sys
import uuid
from pathlib import Path
from typing import Any

from lspray.tracking.entries import Entry

_COLUMNS = {
    "runs": "run_uuid name experiment_id artifact_uri status start_time end_time deleted_time lifecycle_stage user_id "
    "source_type source_name source_version entry_point_name",
    **dict.fromkeys(("tags", "params"), "run_uuid key value"),
    **dict.fromkeys(("metrics", "latest_metrics"), "run_uuid key timestamp step value is_nan"),
}
_ARTIFACTS = "SELECT artifact_location FROM experiments WHERE experiment_id = ? AND lifecycle_stage = 'active'"


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @classmethod
    def open(cls, database: Path) -> "Tables | None":
        """None if this MLflow's tables have other columns than those known here. Its client then does the writing."""
        db = sqlite3.connect(database, timeout=30)
        for table, names in _COLUMNS.items():
            if {row[1] for row in db.execute(f"PRAGMA table_info({table})")} != set(names.split()):
                db.close()
                return None
        db.execute("PRAGMA synchronous=NORMAL")  # what a power cut undoes, the next run writes again from the ledger
        return cls(db)

    def add_run(self, experiment: str, entry: Entry, tags: dict[str, str]) -> tuple[str, int]:
        """Returns the run's id and its start."""
        if not (found := self._db.execute(_ARTIFACTS, [experiment]).fetchall()):
            raise LookupError(f"experiment {experiment} has been deleted")
        run, (start, end) = uuid.uuid4().hex, entry.times
        artifacts, source = f"{found[0][0]}/{run}/artifacts", ("unknown", "UNKNOWN", "", "", "")
        metrics = [(key, start, step, *_stored(value)) for key, step, value in entry.points]
        rows: dict[str, Any] = {
            "runs": [(entry.title, experiment, artifacts, entry.status, start, end, None, "active", *source)],
            "tags": (tags | {"mlflow.runName": entry.title}).items(),
            "params": entry.param_texts.items(),
            "metrics": metrics,
            "latest_metrics": {metric[0]: metric for metric in metrics}.values(),
        }
        with self._db:
            for table, names in _COLUMNS.items():
                insert = f"INSERT INTO {table} ({names.replace(' ', ',')}) VALUES (?{',?' * names.count(' ')})"
                self._db.executemany(insert, [(run, *row) for row in rows[table]])
        return run, start

    def rename(self, run: str, name: str, tags: dict[str, str]) -> None:
        """And add these tags."""
        rows = [(run, *tag) for tag in (tags | {"mlflow.runName": name}).items()]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)", rows)
            self._db.execute("UPDATE runs SET name = ? WHERE run_uuid = ?", [name, run])


def _stored(value: float) -> tuple[float, bool]:
    """MLflow's tables hold neither NaN nor infinity."""
    most = sys.float_info.max
    return (0.0, True) if math.isnan(value) else (float(max(-most, min(value, most))), False)
