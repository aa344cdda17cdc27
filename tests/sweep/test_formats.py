"""Every release must open `fixtures/store-1`. If a test here fails, add a migration; never rewrite the fixture."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lspray import InputError, load_model
from lspray.pipeline import recipe
from lspray.report import write_report
from lspray.report.cells import read_csv
from tests.sweep.small import Finished, search

FIXTURE = Path(__file__).parent.parent / "fixtures" / "store-1"
# The bags have a class called NA, and some of the sentences are duplicates.
UPGRADE = {"bags": ["data.label_type=text", "data.group=false"], "tags": ["data.group=false"]}
SWEEPS = {"bags": "bags.csv", "tags": "tags.conll"}


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "store")


@pytest.mark.parametrize("name", SWEEPS)
def test_the_ledger_answers_every_fit_of_its_sweep(store, name, monkeypatch):
    monkeypatch.setattr(recipe, "SOLVER_VERSION", 1)
    then, now = Finished(FIXTURE / name), search(store / f"{name}.yaml", store, overrides=UPGRADE[name])
    assert now.counts["run"] == 0
    assert now.fits == then.fits
    assert [r["test_losses"] for r in now.results["results"]] == [r["test_losses"] for r in then.results["results"]]


@pytest.mark.parametrize("name", SWEEPS)
def test_the_results_make_a_report(store, name):
    page = write_report(store / name).read_text()
    assert all(result["method"] in page for result in Finished(store / name).results["results"])


@pytest.mark.parametrize("path", sorted(FIXTURE.glob("*/models/default/*")), ids=lambda path: path.name)
def test_a_model_predicts_what_it_did(path):
    found = load_model(path).predict(FIXTURE / SWEEPS[path.parents[2].name])
    stored = list(read_csv(FIXTURE / "predictions" / f"{path.name}.csv"))
    labels = [" ".join(p.label) if isinstance(p.label, list) else p.label for p in found]
    assert labels == [row["label"] for row in stored]
    assert [p.score for p in found] == pytest.approx([float(row["score"]) for row in stored], abs=1e-3)


def test_a_newer_format_is_refused_by_name(store):
    with closing(sqlite3.connect(store / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE lspray_format SET version = 99")
    with pytest.raises(InputError, match="format 99"):
        search(store / "bags.yaml", store, overrides=UPGRADE["bags"])
    results = store / "bags" / "results.json"
    results.write_text(json.dumps(json.loads(results.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        write_report(store / "bags")
