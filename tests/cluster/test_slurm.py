"""`lspray submit --slurm` on a real SLURM of two nodes. Run by .ci/cluster."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from tests.cluster import sweeps
from tests.cluster.containers import own_network, wait_for
from tests.cluster.slurm_nodes import NODES, Slurm
from tests.sweep.small import Finished, mlflow_runs, search

pytestmark = pytest.mark.cluster

# Each fit needs a ticket, which it signs with its node's name. So a test decides how far the sweep gets.
TICKETED = """
import socket
import time
from contextlib import suppress
from pathlib import Path

from sklearn.neighbors import KNeighborsClassifier

TICKETS = Path({folder!r})


class Ticketed(KNeighborsClassifier):
    def fit(self, X, y):
        (TICKETS / f"{{socket.gethostname()}}.seen").touch()
        while not (TICKETS / "open").exists():
            for ticket in TICKETS.glob("*.ticket"):
                with suppress(FileNotFoundError):
                    ticket.unlink()
                    time.sleep(0.3)  # too long for fits to travel in batches
                    return super().fit(X, y)
            time.sleep(0.2)
        return super().fit(X, y)
"""
STORE = 'the "store" $HOME #1 it\'s'


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    sweeps.write(folder)
    with own_network():
        cluster = Slurm(folder)
        try:
            cluster.up()
            yield cluster
        finally:
            cluster.down()


def ticketed_sweep(folder, name):
    tickets = folder / f"{name}-tickets"
    tickets.mkdir()
    (folder / f"{name}.py").write_text(TICKETED.format(folder=str(tickets)))
    methods = {"own": {"estimator": f"{name}.Ticketed", "n_neighbors": [1, 3, 5]}, "lssvm": {"C": [1, 10]}}
    sweep = {"data": {"path": "data/table.csv"}, "protocol": {"folds": 2, "inner_folds": 2}, "methods": methods}
    (folder / f"{name}.yaml").write_text(json.dumps(sweep))
    return tickets


def recorded(store):
    with closing(sqlite3.connect(store / "ledger.db", timeout=60)) as db:
        return dict(db.execute("SELECT key, finished FROM lspray_fits"))


def let_two_fits_finish(tickets, store):
    for seen in tickets.glob("*.seen"):
        seen.unlink()
    wait_for(lambda: len(list(tickets.glob("*.seen"))) == len(NODES), "a fit on each node", pause=1)
    before = len(recorded(store))
    for number in range(2):
        (tickets / f"{number}.ticket").touch()
    wait_for(lambda: not list(tickets.glob("*.ticket")) and len(recorded(store)) > before, "the fits", pause=1)


def test_a_sweep_on_two_nodes_resumes_after_its_time_limit_and_after_pre_emption(slurm):
    tickets, store = ticketed_sweep(slurm.folder, "long"), slurm.folder / STORE
    submitted = slurm.lspray("submit", "long.yaml", "--slurm", "--nodes", 2, "--store", STORE, "--sbatch", "--time=60")
    job = wait_for(lambda: re.search(r"Job: (\d+)|error", submitted.output), "the job's id")[1]
    assert job, submitted.output

    def restarts():
        return int(re.search(r"Restarts=(\d+)", slurm.ask("scontrol", "show", "job", job))[1])

    let_two_fits_finish(tickets, store)
    status = slurm.lspray("status", "--store", STORE).expect()
    assert f"Job {job}, sweep long: RUNNING" in status and "\nfits " in status
    assert f"already job {job}" in slurm.lspray("submit", "long.yaml", "--slurm", "--store", STORE).expect(1)
    # Whoever reaches the head's port without the token is refused.
    head = re.search(r"cluster.allocation (\S+)", slurm.processes())[1]
    outsider = slurm.lspray("run", "table.yaml", "--address", head, "--store", "outsider").expect(1)
    assert "token is missing or wrong" in outsider

    def minutes_used():
        clock = re.search(r"RunTime=(\d+):(\d+):", slurm.ask("scontrol", "show", "job", job))
        return 60 * int(clock[1]) + int(clock[2])

    slurm.ask("scontrol", "update", "job", job, f"TimeLimit={minutes_used() + 2}")
    wait_for(lambda: restarts() == 1, "the requeue at the time limit", pause=1)
    slurm.ask("scontrol", "update", "job", job, "TimeLimit=60")
    wait_for(lambda: submitted.output.count("runs on node") == 2, "the second run", pause=1)
    let_two_fits_finish(tickets, store)

    slurm.ask("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: restarts() == 2, "the pre-emption", pause=1)
    wait_for(lambda: submitted.output.count("runs on node") == 3, "the third run", pause=1)
    before = recorded(store)
    (tickets / "open").touch()
    assert f"Report: {store}/long/report.html" in submitted.expect()

    assert before.items() < recorded(store).items()
    assert Finished(store / "long").findings == search(slurm.folder / "long.yaml", slurm.folder / "local").findings
    for database in "ledger.db", "mlflow.db":
        assert (store / database).read_bytes()[18:20] == b"\1\1"  # the rollback journal; WAL has 2 here
    assert {run.info.status for run in mlflow_runs(store)} == {"FINISHED"}
    assert "COMPLETED" in slurm.lspray("status", "long", "--store", STORE).expect()
    assert "time limit is near" in slurm.lspray("logs", job, "--store", STORE).expect()
    assert not re.search("raylet|gcs_server", slurm.processes())


def test_a_job_on_one_node_is_stopped_and_submitted_again(slurm):
    tickets = ticketed_sweep(slurm.folder, "short")
    assert "See: lspray status" in slurm.lspray("submit", "short.yaml", "--slurm", "--no-wait").expect()
    wait_for(lambda: list(tickets.glob("*.seen")), "a fit", pause=1)
    assert "CANCELLED" in slurm.lspray("stop").expect()
    assert "Submit the sweep again" in slurm.lspray("logs", "--follow").expect(1)
    (tickets / "open").touch()
    slurm.lspray("submit", "short.yaml", "--slurm", "--workers", 1).expect()
    assert len(Finished(slurm.folder / "lspray-runs/short").results["results"]) == 2


def test_what_slurm_or_the_job_refuses_is_bad_input(slurm):
    refusal = slurm.lspray("submit", "table.yaml", "--slurm", "--sbatch", "--partition=none").expect(2)
    assert "invalid partition" in refusal.lower()
    unchecked = ["--shared-data", "--set", "data.path=absent.csv"]
    assert "absent.csv" in slurm.lspray("submit", "table.yaml", "--slurm", *unchecked).expect(2)
