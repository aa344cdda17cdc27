"""Trials that go straight into `mlflow.db` are those that MLflow's own client writes."""

import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from lspray.support.cache import VARIABLE, cache_folder
from lspray.tracking.direct import Tables
from lspray.tracking.entries import Entry
from lspray.tracking.runs import Mirrored
from lspray.tracking.target import Target
from lspray.tracking.writer import Writer

PARENT = Entry("m", None, "uf", "RUNNING", {"level": "method"})
TRIAL = Entry(
    "m.0.1",
    "m",
    "'); DROP TABLE runs; -- ε" * 20,
    "FAILED",
    {"level": "trial", "outer": 0, "error": "long " * 2000},
    {"C": 1e-3, "background_class": None, "cost_matrix": [[0.5] * 50] * 50},
    {"fold_loss": [0.25, None, 0.5, 0.125, None], "count": [3], "odd": [math.inf, -math.inf, math.nan], "none": [None]},
)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    target = Target(tmp_path_factory.mktemp("empty"))
    target.connect(create=True)
    return target.store


@pytest.fixture
def target(empty, tmp_path):
    return Target(shutil.copytree(empty, tmp_path / "store"))


@pytest.mark.parametrize("cache", ["sound", "damaged", "unwritable"])
def test_a_new_store_has_its_own_artifacts_whatever_the_cache_holds(empty, tmp_path, monkeypatch, cache):
    folder = shutil.copytree(cache_folder("mlflow"), tmp_path / "cache" / "mlflow")
    (kept,) = folder.iterdir()
    if cache == "damaged":
        kept.write_bytes(kept.read_bytes()[:5000])
    monkeypatch.setenv(VARIABLE, str(kept if cache == "unwritable" else folder.parent))
    target = Target(tmp_path)
    assert target.connect(create=True).get_experiment("0").artifact_location == f"{target.artifacts}/0"


def written(target, name):
    writer = Writer(target, Mirrored(name, "sweep", "owner"))
    writer.write(PARENT)
    writer.write(TRIAL)
    return writer


def rows_of(target, writer):
    """Every table's rows about the trial, but for identifiers and times."""
    run, found = writer.runs[TRIAL.key].id, {}
    home = writer.client.get_experiment(writer.experiment).artifact_location
    with closing(sqlite3.connect(target.database)) as db:
        db.row_factory = sqlite3.Row
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = [dict(row) for row in db.execute(f"SELECT * FROM {table}") if run in tuple(row)]
            for row in rows:
                row |= {name: bool(row[name]) for name in row if "time" in name or name == "experiment_id"}
            text = "\n".join(sorted(map(repr, rows)))
            found[table] = text.replace(run, "RUN").replace(writer.runs[PARENT.key].id, "PARENT").replace(home, "HOME")
    return found


def test_the_rows_are_the_clients(target):
    direct, by_client = written(target, "direct"), written(replace(target, given=target.uri), "client")
    assert direct._tables and not by_client._tables
    assert rows_of(target, direct) == rows_of(target, by_client)
    assert direct.client.get_run(direct.runs[TRIAL.key].id).data.metrics["fold_loss"] == 0.125


def test_a_trial_is_written_once_and_replaced_when_it_changes(target):
    first = written(target, "sweep").runs[TRIAL.key].id
    writer = written(target, "sweep")
    assert writer.runs[TRIAL.key].id == first
    writer.write(replace(TRIAL, status="FINISHED"))
    trials = writer.client.search_runs([writer.experiment], "tags.level = 'trial'")
    assert [run.info.status for run in trials] == ["FINISHED"]


def test_a_deleted_experiment_takes_no_trial(target):
    writer = written(target, "sweep")
    writer.client.delete_experiment(writer.experiment)
    with pytest.raises(LookupError, match="deleted"):
        writer.write(replace(TRIAL, key="m.0.2"))


def test_unknown_tables_are_left_to_the_client(target):
    with closing(sqlite3.connect(target.database)) as db:
        db.execute("ALTER TABLE runs ADD COLUMN newer TEXT")
    assert Tables.open(target.database) is None
    writer = written(target, "sweep")
    assert writer.client.get_run(writer.runs[TRIAL.key].id).info.status == "FAILED"
