"""auto from end to end, on Ray and MLflow. The sweep is kept small, so that it ends long before its budget."""

import json
import signal
import subprocess

import numpy as np
import pytest

import lspray
from tests.sweep import small

METHODS = "methods={uf: {search: {trials: %d}}, logistic: {search: {trials: 2}}, dummy: {}}"
PROTOCOL = "protocol={folds: 3, inner_folds: 2, repeats: 1}"
HANGING = """
import pathlib, time

class Hanging:
    def fit(self, X, y):
        pathlib.Path(__file__).with_name("started").touch()
        time.sleep(3600)

    def predict(self, X):
        return [0] * len(X)
"""


def planted(n, seed):
    """One row of each positive bag is far out along a diagonal, which no single feature shows."""
    rng = np.random.default_rng(seed)
    bags, y = rng.normal(size=(n, 12, 16)), np.arange(n) % 2
    bags[y == 1, 0] += 1.2
    return list(bags), np.where(y, "yes", "no")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    store = tmp_path_factory.mktemp("auto")
    return store, lspray.auto(*planted(90, 0), budget="20m", store=store, overrides=[METHODS % 2, PROTOCOL])


def test_it_gives_a_model_a_leaderboard_and_sentences(first):
    result, (bags, y) = first[1], planted(100, 1)
    assert np.mean(result.model.classes_[result.model.predict_proba(bags).argmax(axis=1)] == y) > 0.85
    assert result.results["best"] == {"default": "ensemble"} and list(result.leaderboard.method)[-1] == "dummy"
    assert "Use ensemble" in repr(result) and "Looking inside the examples" in repr(result)
    assert (result.folder / "report.html").exists() and result.results["fits"]["run"] > 0


def test_its_sweep_file_gives_the_same_results_from_an_empty_ledger(first, tmp_path):
    again = small.search(first[1].folder / "sweep.yaml", tmp_path, small.ShuffledPool(7))
    assert again.results["results"] == first[1].results["results"]


def test_the_command_goes_on_from_the_fits_that_are_there(first):
    store, result = first
    path = json.loads((result.folder / "record.json").read_text())["sweep"]["data"]["path"]
    more = "--set", METHODS % 3, "--set", PROTOCOL
    done = small.lspray("auto", path, "--budget", "20m", "--name", "auto", "--store", store, *more)
    assert done.returncode == 0, done.stderr
    assert "90 examples" in done.stdout and "Held-out error" in done.stdout and "Use ensemble" in done.stdout
    counts = small.Finished(result.folder).counts
    assert counts["reused"] > counts["run"] > 0


@pytest.mark.slow
def test_tiny_budgets_are_answered_and_a_second_call_leaves_the_first_model_alone(tmp_path):
    bags, y = planted(40, 0)
    first = lspray.auto(bags, y, budget=0.001, store=tmp_path)
    expected = lspray.load_model(first.model_path).predict_proba(bags)
    second = lspray.auto(bags, y[::-1], budget=0.001, store=tmp_path)
    assert (first.folder.name, second.folder.name) == ("auto", "auto-2")
    assert "The budget left no time for uf" in repr(first) and (first.folder / "report.html").exists()
    assert np.array_equal(first.model.predict_proba(bags), expected)
    assert np.array_equal(lspray.load_model(first.model_path).predict_proba(bags), expected)
    assert not np.allclose(second.model.predict_proba(bags), expected)


@pytest.mark.slow
def test_ctrl_c_keeps_the_last_round_while_a_method_hangs(tmp_path):
    (tmp_path / "hanging.py").write_text(HANGING)
    rows = np.c_[np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3]
    np.savetxt(data := tmp_path / "table.csv", rows, "%g", ",", header="a,b,c,label", comments="")
    methods = "methods={logistic: {search: {trials: 1}}, dummy: {}, hanging: {estimator: hanging.Hanging}}"
    command = [*small.LSPRAY, "auto", data, "--label", "label", "--budget", "1h", "--set", methods]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        small.wait_for(lambda: (tmp_path / "started").exists() or child.poll() is not None)
        assert child.returncode is None, child.stdout.read()
        folder = tmp_path / "lspray-runs" / "table-auto"
        small.wait_for((folder / "results.json").exists)
        child.send_signal(signal.SIGINT)
        printed = child.communicate(timeout=300)[0]
    assert child.returncode == 1 and "The last finished round is kept" in printed and "Use ensemble" in printed
    assert small.Finished(folder).results["failures"] == [] and (folder / "report.html").exists()
    assert lspray.load_model(folder / "models" / "default" / "ensemble").classes_.size == 3
