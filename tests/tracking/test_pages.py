"""What MLflow shows of a sweep, of its reruns, and after its database has come to harm."""

import json
import os
import re
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from lspray import InputError, load_model
from lspray.errors import RunError
from lspray.sweep import tracker
from lspray.tracking import database, pyfunc, runs, views
from lspray.tracking.download import download
from lspray.tracking.entries import DESCRIPTION, Entry
from lspray.tracking.target import Target
from lspray.tracking.writer import Writer
from tests.sweep.small import mlflow_runs, wait_for
from tests.tracking.mirrored import at_level, run, tiny


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    report, waited = tracker.Tracker.progress, []

    def report_and_wait(self, counts):
        report(self, counts)
        if counts.done and not waited:
            waited.append(counts.done)
            wait_for(lambda: (folder / "store/mlflow.db").exists(), seconds=100)
            wait_for(lambda: any(run.data.metrics.get("progress") for run in mlflow_runs(folder / "store")), seconds=60)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracker, "_PROGRESS_SECONDS", 0)
        patch.setattr(tracker.Tracker, "progress", report_and_wait)
        run(tiny(folder), folder / "store")
    return folder


@pytest.fixture
def store(first, tmp_path):
    """A copy, under a name that means something else in a URL."""
    return shutil.copytree(first / "store", tmp_path / "a #b?c%41 é")


def latest(store, wanted=None):
    return runs.find_sweep(Target(store).connect(), wanted, "the store")


def test_trials_have_numbers_that_plot_and_filter_and_winners_are_marked(store):
    client, (result,) = Target(store).connect(), json.loads((store / "tiny/results.json").read_text())["results"]
    trials = at_level(mlflow_runs(store), "trial")
    assert {float(trial.data.params["alpha"]) for trial in trials} == {2, 1e9}
    infinite = list(runs.search(client, runs.experiments(client), "metrics.`setting/inverse_alpha` < 0.1"))
    assert [json.loads(trial.data.tags["setting"])["alpha"] for trial in infinite] == ["inf"] * 3
    winners = [trial for trial in trials if trial.data.tags.get("winner") == "true"]
    assert [json.loads(trial.data.tags["setting"]) for trial in winners] == [*result["params"], result["final_params"]]
    assert winners == [trial for trial in trials if trial.info.run_name.endswith("(winner)")]


def test_progress_was_shown_while_the_sweep_ran(store):
    history = Target(store).connect().get_metric_history(latest(store).info.run_id, "progress")
    shown = [metric.value for metric in sorted(history, key=lambda metric: metric.step)]
    assert shown == sorted(shown) and shown[0] < shown[-1] == 1


def test_a_model_has_a_name_its_setting_and_its_uri(store):
    (method,) = at_level(mlflow_runs(store), "method")
    (model,) = Target(store).connect().search_logged_models([method.info.experiment_id])
    assert (model.name, model.params["C"], str(model.status)) == ("tiny m3e", "10", "READY")
    assert f'load_model("{model.model_uri}")' in method.data.tags[DESCRIPTION]


def test_a_replay_keeps_the_first_runs_counts_and_duration_and_becomes_the_latest(first, store):
    before = latest(store)
    run(tiny(first, name="other"), store)
    assert latest(store).info.run_name == "other"
    assert run(tiny(first), store)["fits"]["run"] == 0
    after = latest(store)
    assert after.info == before.info and after.data.metrics == before.data.metrics
    assert after.data.metrics["fits/run"] > 0 and after.data.tags[DESCRIPTION] == before.data.tags[DESCRIPTION]
    trial = next(trial for trial in at_level(mlflow_runs(store), "trial") if trial.info.experiment_id == "2")
    assert latest(store, trial.info.run_id).info.run_name == latest(store, "other").info.run_name == "other"
    with pytest.raises(InputError, match="did you mean 'other'"):
        latest(store, "othre")


def test_swapped_feature_names_make_a_new_run_with_the_new_model(first, store, tmp_path):
    (tmp_path / "bags.csv").write_text((first / "bags.csv").read_text().replace(",a,b,", ",b,a,", 1))
    assert run(tiny(tmp_path), store)["fits"]["run"] == 0
    old, new = at_level(mlflow_runs(store), "sweep")
    assert (old.info.run_name, new.info.run_name) == ("tiny", "tiny #2")
    for wanted, names in (old.info.run_id, "abcd"), ("tiny", "bacd"):
        download(Target(store), wanted, tmp_path / wanted, models=True)
        model = json.loads((tmp_path / wanted / "models/default/m3e/model.json").read_text())
        assert model["feature_names"] == list(names)


def test_a_deleted_sweep_leaves_no_orphans(first, store):
    client = Target(store).connect()
    client.delete_run(latest(store).info.run_id)
    run(tiny(first), store)
    (method,) = at_level(mlflow_runs(store), "method")
    assert method.data.tags[runs.PARENT] == latest(store).info.run_id
    runs.follow_deletions(client, runs.experiments(client))
    assert len(mlflow_runs(store)) == 8
    client.delete_run(latest(store).info.run_id)
    runs.follow_deletions(client, runs.experiments(client))
    assert mlflow_runs(store) == []


def test_a_restored_sweep_gets_back_the_runs_that_went_with_it(store):
    client, sweep = Target(store).connect(), latest(store)
    client.delete_run(at_level(mlflow_runs(store), "trial")[0].info.run_id)
    before = {found.info.run_id for found in mlflow_runs(store)}
    client.delete_run(sweep.info.run_id)
    runs.follow_deletions(client, runs.experiments(client))
    client.restore_run(sweep.info.run_id)
    runs.follow_deletions(client, runs.experiments(client))
    assert {found.info.run_id for found in mlflow_runs(store)} == before and len(before) == 7


@pytest.mark.slow
def test_a_moved_store_keeps_its_registered_models_and_says_where_it_is(first, tmp_path):
    import mlflow

    old = shutil.copytree(first / "store", tmp_path / "old")
    (method,) = at_level(mlflow_runs(old), "method")
    mlflow.register_model(method.data.tags["model_uri"], "bags")
    with closing(sqlite3.connect(old / "mlflow.db")) as db:
        db.execute("PRAGMA wal_checkpoint")
    new = shutil.copytree(old, tmp_path / "new place")
    shutil.rmtree(old / "mlflow-artifacts")
    (method,) = at_level(mlflow_runs(new), "method")
    snippet, scope = re.search("```python\n(.*)```", method.data.tags[DESCRIPTION], re.S)[1], {}
    mlflow.set_tracking_uri(None)
    exec(snippet, scope)
    assert mlflow.get_tracking_uri() == Target(new).uri
    assert mlflow.pyfunc.load_model("models:/bags/1").metadata.model_id == scope["model"].metadata.model_id


@pytest.mark.parametrize("their_key", ["ours", "theirs"])
def test_two_users_of_one_name_on_one_server_leave_each_other_alone(store, their_key):
    def begin(key, owner):
        writer = Writer(Target(store, Target(store).uri), runs.Mirrored("shared", key, owner))
        writer.write(Entry(key, None, "shared", "RUNNING", {"level": "sweep"}))
        return writer, writer.runs[key].id

    _, theirs = begin(their_key, "they")
    _, killed_earlier = begin("earlier", "we")
    writer, ours = begin("ours", "we")
    writer.tidy()
    statuses = [writer.client.get_run(found).info.status for found in (theirs, killed_earlier, ours)]
    assert statuses == ["RUNNING", "KILLED", "KILLED"]
    assert begin("ours", "we")[1] == ours and begin(their_key, "they")[1] == theirs


def test_a_method_has_its_space_as_parameters(store):
    (method,) = at_level(mlflow_runs(store), "method")
    expected = {"method": "m3e", "trials": "6", "trials_a_search": "2", "space.alpha": '[2, "inf"]', "space.C": "[10]"}
    assert method.data.params == expected


@pytest.mark.slow
def test_views_that_are_saved_before_the_first_trial_have_columns_and_gain_the_results(first, store, monkeypatch):
    def states():
        tags = Target(store).connect().get_experiment_by_name("early").tags
        return {saved["name"]: json.loads(saved["state"]) for saved in map(json.loads, tags.values())}

    def save_views(self, counts):
        if not early:
            wait_for(lambda: len(at_level(mlflow_runs(store), "method")) == 2)
            wait_for(lambda: all(method.data.params for method in at_level(mlflow_runs(store), "method")))
            list(views.links(Target(store).connect(), "", latest(store, "early")))
            early.update(states())

    early = {}
    monkeypatch.setattr(tracker.Tracker, "trial", lambda *_: None)
    monkeypatch.setattr(tracker.Tracker, "progress", save_views)
    run(tiny(first, name="early", methods={"m3e": {"C": [1, 100], "alpha": [2, "inf"]}}), store)
    trials = early["early: trials of m3e"]
    assert {"params.`C`", "params.`alpha`"} <= set(trials["selectedColumns"])
    axes = ["setting/log10_C", "setting/alpha_over_1_plus_alpha", "validation_loss"]
    assert trials["compareRunCharts"][0]["selectedMetrics"] == axes
    columns = [set(saved["early: leaderboard"]["selectedColumns"]) for saved in (early, states())]
    assert "metrics.`test/error`" in columns[1] - columns[0]


def test_of_losses_that_differ_by_rounding_the_winner_ranks_first():
    results = [
        {"condition": "c", "method": name, "mean": mean}
        for name, mean in zip("abc", (0.3, 0.1 + 0.2, 0.2), strict=True)
    ]
    assert [tracker._rank(results, result, "b") for result in results] == [3, 2, 1]


@pytest.mark.parametrize(
    ("uri", "is_server"),
    [("databricks", True), ("databricks://profile", True), ("mysql+pymysql://me@db/x", False), ("HTTPS://a", True)],
)
def test_mlflows_kinds_of_tracking_uri_are_accepted(tmp_path, uri, is_server):
    assert Target(tmp_path, uri).is_server == is_server


@pytest.mark.slow
def test_a_folder_takes_the_record_only_where_mlflow_allows_it(first, store, tmp_path, monkeypatch):
    for refused in "localhost:5000", str(tmp_path / "mlruns"):
        with pytest.raises(InputError, match="takes what MLflow does"):
            Target(store, refused)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    run(tiny(first), store, tracking_uri=(tmp_path / "mlruns").as_uri())
    assert [found.info.status for found in mlflow_runs(store, str(tmp_path / "mlruns"))] == ["FINISHED"] * 8


def test_a_sweep_is_found_past_the_first_page_of_experiments(store, monkeypatch):
    monkeypatch.setattr(runs, "_PAGE", 2)
    monkeypatch.setattr(runs, "_EXPERIMENTS_AT_ONCE", 2)
    client = Target(store).connect()
    for number in range(5):
        client.create_experiment(f"theirs {number}")
    assert latest(store).info.run_name == "tiny"


def set_revision(store, revision):
    with closing(sqlite3.connect(store / "mlflow.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = ?", [revision])


def test_a_database_from_a_newer_mlflow_is_left_alone(first, store, caplog):
    set_revision(store, "f00d")
    assert run(tiny(first), store)["fits"]["run"] == 0
    assert "pip install --upgrade mlflow" in caplog.text and not list(store.glob("mlflow.db.*"))
    with pytest.raises(RunError, match="upgrade MLflow"), Target(store).reading():
        pass
    set_revision(store, database._revisions()[0])
    assert len(mlflow_runs(store)) == 8


def test_a_damaged_database_is_set_aside_and_rebuilt(first, store, caplog):
    os.truncate(store / "mlflow.db", 20_000)
    assert run(tiny(first), store)["fits"]["run"] == 0
    assert "is damaged" in caplog.text and (store / "mlflow.db.unusable").exists()
    assert [found.info.status for found in mlflow_runs(store)] == ["FINISHED"] * 8


def test_a_reader_of_a_damaged_database_is_told_what_helps(tmp_path):
    (tmp_path / "mlflow.db").write_text("no database " * 100)
    with pytest.raises(RunError, match=r"is damaged.*`lspray run` sets it aside"), Target(tmp_path).reading():
        pass


def test_an_older_schema_is_migrated_and_its_runs_are_kept(store):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    command.downgrade(_get_alembic_config(database.sqlite_uri(store / "mlflow.db")), "-1")
    assert len(mlflow_runs(store)) == 8
    assert [path.name for path in store.glob("mlflow.db.*")] == [f"mlflow.db.schema-{database._revisions()[1]}"]


def test_a_model_requires_every_dependency_but_those_of_sweeps_and_reports():
    listed = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["dependencies"]
    others = "grpcio jinja2 joblib matplotlib optuna ray requests rich ruamel.yaml skops sqlalchemy typer"
    assert {re.match(r"[\w.-]+", line)[0] for line in listed} - set(pyfunc._LIBRARIES) == set(others.split())


def test_an_ensemble_with_a_forest_comes_back_whole_and_gives_probabilities(first, store, tmp_path):
    import mlflow
    import pandas as pd

    methods = {"lssvm": {"C": 0.1}, "forest": {"n_estimators": 5, "search": {"space": "given"}}, "ensemble": {}}
    results = run(tiny(first, name="mixed", methods=methods, metrics=["auc"]), store)
    download(Target(store), "mixed", tmp_path / "got", models=True)
    for file in filter(Path.is_file, (store / "mixed").rglob("[!.]*")):
        assert (tmp_path / "got" / file.relative_to(store / "mixed")).read_bytes() == file.read_bytes()
    found = {method.info.run_name: method for method in at_level(mlflow_runs(store), "method")}
    auc, logged = results["results"][2]["metrics"]["auc"], found["ensemble"].data.metrics
    assert [logged[f"test/auc{end}"] for end in ("", "_low", "_high")] == [auc["mean"], auc["low"], auc["high"]]
    assert latest(store).data.tags["best/default"] == results["best"]["default"]
    assert "difference/default/forest/minus/lssvm" in latest(store).data.metrics
    folder = store / "mixed/models/default"
    assert ["skops" in str(pyfunc.requirements(folder / name)) for name in ("lssvm", "forest")] == [False, False]
    model = mlflow.pyfunc.load_model(f"runs:/{found['ensemble'].info.run_id}/model")
    table = pd.read_csv(first / "bags.csv").drop(columns="label").assign(a=lambda rows: rows.a + 0.1)
    expected = load_model(folder / "ensemble").predict_proba(table)
    assert model.predict(table).filter(like="p_").to_numpy() == pytest.approx(expected)
