"""One `lspray run` through real Ray, Optuna and MLflow, and all that users then do with it."""

import csv
import io
import ipaddress
import json
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pandas
import psutil
import pytest

from lspray import InputError, load_model, run_sweep
from lspray.cluster.workers import Workers
from lspray.sweep.reproduce import differences
from lspray.tracking import mirror
from lspray.tracking.server import serving
from lspray.tracking.target import Target
from lspray.tracking.views import SAVED_VIEW
from tests.sweep import small
from tests.sweep.small import Finished, lspray, mlflow_runs, processes_with
from tests.tracking.mirrored import Thread

ODD_NAME = "=<b>uf</b> 50%"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Runs the sweep with an empty home and temporary folder, and notes every socket of every process."""
    folder, home = tmp_path_factory.mktemp("job"), tmp_path_factory.mktemp("home")
    sweep = small.sweep_of(small.write_bags(folder / "bags.csv"))
    sweep["methods"][ODD_NAME] = {"method": "mssvm", "C": 0.001}
    file, addresses = small.write_sweep(folder / "small.yaml", sweep), set()
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary, tempfile.TemporaryFile("w+") as log:
        environment = small.marked(str(folder), HOME=str(home), TMPDIR=temporary)
        environment = {key: value for key, value in environment.items() if not key.startswith(("RAY_", "MLFLOW_"))}
        command = [*small.LSPRAY, "run", "small.yaml", "--workers", "2"]
        driver = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while driver.poll() is None:
            for process in processes_with(str(folder)):
                with suppress(psutil.Error):
                    streams = process.net_connections("tcp")
                    addresses |= {end.ip for stream in streams for end in (stream.laddr, stream.raddr) if end}
            time.sleep(0.3)
        left = [*processes_with(str(folder)), *Path(temporary).iterdir()]
        log.seek(0)
        output = log.read()
    assert driver.returncode == 0, output
    store = folder / "lspray-runs"
    run_id = re.search(r"MLflow run: (\w+)", output)[1]
    return SimpleNamespace(
        folder=folder, home=home, file=file, store=store, output=output, addresses=addresses, left=left, run_id=run_id,
        finished=Finished(store / "small"), runs=mlflow_runs(store),
    )  # fmt: skip


@pytest.fixture
def copy(job, tmp_path):
    return shutil.copytree(job.store, tmp_path / "copy")


def at_level(runs, level, method=None):
    return [run for run in runs if run.data.tags["level"] == level and method in (None, run.data.tags.get("method"))]


def ask(link, verb, path, **body):
    server = HTTPConnection(urlsplit(link).netloc)
    server.request(verb, f"/api/2.0/mlflow/{path}", json.dumps(body), {"Content-Type": "application/json"})
    answer = server.getresponse()
    assert answer.status == 200
    return json.load(answer)


def test_the_terminal_shows_progress_losses_and_verdict(job):
    total = job.finished.counts["run"] + job.finished.counts["reused"]
    assert f"fits {total}/{total}" in job.output and "\x1b" not in job.output
    text = " ".join(job.output.split())
    assert all(sentence in text for sentence in job.finished.results["verdicts"][0]["sentences"])
    assert "95% interval" in text and "converge" in text and ODD_NAME in text


def test_the_results_have_the_documented_form(job):
    results = job.finished.results
    assert results["format"] == 1
    assert [result["method"] for result in results["results"]] == ["lssvm", "uf", ODD_NAME]
    for result in results["results"]:
        assert len(result["test_losses"]) == len(result["params"]) == 3
        assert result["mean"] == pytest.approx(sum(result["test_losses"]) / 3)
    assert results["results"][1]["mean"] < 0.25
    assert {test["test"] for test in results["tests"]} >= {"welch", "corrected"}
    assert all(0 < test["p"] <= test["p_holm"] <= 1 for test in results["tests"])
    assert list(job.finished.fits[0])[:6] == ["condition", "method", "outer", "trial", "fold", "C"]
    assert f"\ndefault,{ODD_NAME}" not in (job.store / "small" / "fits.csv").read_text()


def test_a_local_run_keeps_to_loopback_and_to_its_store(job):
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in job.addresses]
    assert addresses and all(address.is_loopback for address in addresses)
    assert job.left == []
    assert {path.name for path in job.folder.iterdir()} == {"bags.csv", "small.yaml", "lspray-runs"}
    assert {path.name for path in job.home.iterdir()} <= {".cache"}


def test_mlflow_holds_every_trial_and_test(job):
    client, results = Target(job.store).connect(), job.finished.results
    assert {run.info.status for run in job.runs} == {"FINISHED"}
    assert len(at_level(job.runs, "trial")) == results["trials"]["complete"] == 4 * (2 + 6 + 1)
    for run in at_level(job.runs, "trial", "uf"):
        tags = run.data.tags
        rows = [row for row in job.finished.fits if all(row[key] == tags[key] for key in ("method", "outer", "trial"))]
        history = client.get_metric_history(run.info.run_id, "fold_loss")
        assert sorted((m.step, m.value) for m in history) == [
            (int(r["fold"]), float(r["validation_loss"])) for r in rows
        ]
        assert run.data.params["C"] == rows[0]["C"]
    for result in results["results"]:
        (run,) = at_level(job.runs, "method", result["method"])
        assert run.data.metrics["test_loss"] == result["mean"]
        assert client.get_logged_model(run.data.tags["model_uri"].removeprefix("models:/")).status == "READY"
    (sweep,) = at_level(job.runs, "sweep")
    assert sum(key.startswith("p/") for key in sweep.data.metrics) == len(results["tests"])
    assert sweep.data.tags["data_hash/default"] == results["data"]["default"]["digest"]
    assert sweep.data.tags["version.optuna"] == results["versions"]["optuna"]
    files = {file.path for file in client.list_artifacts(job.run_id)}
    assert files >= {"sweep.yaml", "record.json", "results.json", "fits.csv", "report.html", "tables"}


def test_a_second_run_fits_nothing_starts_no_ray_and_adds_no_run(job, copy, monkeypatch):
    monkeypatch.setattr(Workers, "_started", lambda _: pytest.fail("Ray was started"))
    monkeypatch.setattr(mirror, "Child", Thread)
    results = run_sweep(job.file, store=copy)
    assert results["fits"]["run"] == 0
    assert results == json.loads((copy / "small" / "results.json").read_text())
    assert Finished(copy / "small").findings == job.finished.findings
    assert {run.info.run_id for run in mlflow_runs(copy)} == {run.info.run_id for run in job.runs}


def test_bad_data_stops_the_ray_that_was_starting_for_it(tmp_path, monkeypatch):
    brokers, start = [], Workers.start

    def start_and_note(workers):
        start(workers)
        brokers.append((psutil.Process(workers._broker._process.pid), workers._scratch))

    monkeypatch.setattr(Workers, "start", start_and_note)
    with pytest.raises(InputError, match="does not exist"):
        run_sweep({"data": {"path": str(tmp_path / "absent.csv")}, "methods": {"uf": {}}}, store=tmp_path / "store")
    ((broker, scratch),) = brokers
    assert not broker.is_running()
    assert not scratch.exists()


def test_one_worker_reproduces_what_two_recorded_without_the_ledger(job, copy):
    for path in copy.glob("ledger.db*"):
        path.unlink()
    shutil.rmtree(copy / "small")
    done = lspray("reproduce", job.run_id, "--store", copy, "--workers", 1)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "identical" in done.stdout


def test_differences_from_the_record_are_named(job, tmp_path):
    sweep = json.loads(job.file.read_text())
    sweep["data"] = small.write_bags(tmp_path / "bags.csv", small.bag_rows(seed=1))
    found = "\n".join(differences(job.finished.folder, small.search(sweep, tmp_path).folder))
    assert "has changed since that run" in found
    assert "fit condition=default method=lssvm outer=0 trial=0 fold=0: objective was" in found


def test_predict_and_the_pyfunc_model_agree(job):
    done = lspray("predict", job.finished.model("uf"), job.folder / "bags.csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert list(rows[0]) == ["example", "label", "score", "latent", "p_007", "p_=sum", "p_NA"]
    assert [row["example"] for row in rows] == [f"b{i}" for i in range(60)]
    labels = [row["label"].lstrip("'") for row in rows]
    assert sum(label == small.CLASSES[i % 3] for i, label in enumerate(labels)) >= 50
    assert labels == [found.label for found in load_model(job.finished.model("uf")).predict(job.folder / "bags.csv")]

    (run,) = at_level(job.runs, "method", "uf")
    Target(job.store).connect()
    import mlflow

    table = pandas.read_csv(job.folder / "bags.csv").drop(columns="label")
    served = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model").predict(table).to_dict("records")
    assert [(row["label"], row["latent"]) for row in served] == [
        (label, int(row["latent"])) for label, row in zip(labels, rows, strict=True)
    ]
    assert not list(job.store.glob("**/*.pkl"))


def test_the_report_is_rebuilt(job, copy):
    (copy / "small" / "report.html").unlink()
    assert lspray("report", "small", "--store", copy).returncode == 0
    page = (copy / "small" / "report.html").read_text()
    assert page == (job.store / "small" / "report.html").read_text()
    assert "=<b>uf" not in page and "&lt;b&gt;uf" in page


def test_ui_prints_links_whose_views_find_the_runs(job):
    command = [*small.LSPRAY, "ui", "--store", job.store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=small.marked(f"{job.folder} ui")) as ui:
        try:
            lines = iter(lambda: next(ui.stdout), "Ctrl-C stops the server.\n")
            assert job.run_id in next(lines)
            links, found = dict(line.strip().rsplit(": ", 1) for line in lines), {}
            for title, link in links.items():
                path, _, query = urlsplit(link).fragment.partition("?")
                view = {key: value for key, (value,) in parse_qs(query).items()}
                assert view["workflowType"] == "machine_learning"
                experiment = path.split("/")[2]
                if key := view.get("viewStateShareKey"):
                    tags = ask(link, "GET", f"experiments/get?experiment_id={experiment}")["experiment"]["tags"]
                    (saved,) = (json.loads(tag["value"]) for tag in tags if tag["key"] == SAVED_VIEW + key)
                    view = json.loads(saved["state"])
                runs = ask(
                    link, "POST", "runs/search", experiment_ids=[experiment], filter=view.get("searchFilter", "")
                )
                found[title] = len(runs.get("runs", []))
        finally:
            ui.send_signal(signal.SIGINT)
    assert ui.returncode == 0
    assert (found["leaderboard"], found["failures"], found["trials of uf"]) == (3, 0, 24)
    assert processes_with(f"{job.folder} ui") == []


def test_the_mirror_catches_up_with_a_server_that_was_down(job, copy, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(mirror, "Child", Thread)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        uri = f"http://127.0.0.1:{port}"
        assert run_sweep(job.file, store=copy, tracking_uri=uri)["results"] == job.finished.results["results"]
    assert "MLflow is behind" in caplog.text
    (tmp_path / "server").mkdir()
    Target(tmp_path / "server").connect(create=True)
    with serving(Target(tmp_path / "server"), port):
        run_sweep(job.file, store=copy, tracking_uri=uri)
    runs = mlflow_runs(tmp_path / "server")

    def shown(run):
        return run.info.status, {
            key: value for key, value in run.data.metrics.items() if not key.startswith(("fits/", "best_"))
        }

    assert {run.info.run_name: shown(run) for run in runs} == {run.info.run_name: shown(run) for run in job.runs}
