"""Put a finished run straight into the store's own `mlflow.db`: the rows that MLflow's client would write.

The client takes three calls for a run, and longer than a small trial's fits. This is one short transaction.
"""

import math
import sqlite3
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

_COLUMNS = {
    "runs": "run_uuid name experiment_id artifact_uri status start_time end_time deleted_time lifecycle_stage user_id "
    "source_type source_name source_version entry_point_name",
    "tags": "run_uuid key value",
    "params": "run_uuid key value",
    "metrics": "run_uuid key timestamp step value is_nan",
    "latest_metrics": "run_uuid key timestamp step value is_nan",
}
_INSERTS = {
    table: f"INSERT INTO {table} ({', '.join(names.split())}) VALUES ({', '.join('?' for _ in names.split())})"
    for table, names in _COLUMNS.items()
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

    def add_run(
        self,
        experiment: str,
        name: str,
        status: str,
        tags: Mapping[str, str],
        params: Mapping[str, str],
        points: Sequence[tuple[str, int, float]],
    ) -> tuple[str, int]:
        """`points` are (metric, step, value), with each metric's steps rising. Returns the run's id and its start."""
        found = self._db.execute(_ARTIFACTS, [experiment]).fetchall()
        if not found:
            raise LookupError(f"experiment {experiment} has been deleted")
        run, now = uuid.uuid4().hex, int(time.time() * 1000)
        artifacts, source = f"{found[0][0]}/{run}/artifacts", ("unknown", "UNKNOWN", "", "", "")
        metrics = [(run, key, now, step, *_stored(value)) for key, step, value in points]
        rows: dict[str, Sequence[tuple[object, ...]]] = {
            "runs": [(run, name, experiment, artifacts, status, now, now, None, "active", *source)],
            "tags": [(run, *tag) for tag in {**tags, "mlflow.runName": name}.items()],
            "params": [(run, *param) for param in params.items()],
            "metrics": metrics,
            "latest_metrics": list({metric[1]: metric for metric in metrics}.values()),
        }
        with self._db:
            for table, insert in _INSERTS.items():
                self._db.executemany(insert, rows[table])
        return run, now


def _stored(value: float) -> tuple[float, bool]:
    """MLflow's tables hold neither NaN nor infinity."""
    most = sys.float_info.max
    return (0.0, True) if math.isnan(value) else (float(max(-most, min(value, most))), False)
