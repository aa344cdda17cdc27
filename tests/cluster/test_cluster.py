"""The compose file's services, for real, with sweeps sent through the job API. Run by .ci/cluster."""

import csv
import json
import os
import re
import tempfile
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
import sqlalchemy as sql

from lspray.errors import RunError
from lspray.pipeline.outcome import Outcome
from lspray.sweep.store.ledger import Ledger, parse_url
from tests.cluster import sweeps
from tests.cluster.containers import Stack, own_network, wait_for

pytestmark = pytest.mark.cluster

MLFLOW, DASHBOARD = "http://127.0.0.1:5000", "http://127.0.0.1:8265"
# Notes every fit that a driver hands in, new or not. While lock 1 is held, a sweep stops once it has 12 recorded.
SPY = """
CREATE TABLE handed_in (key text);
CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT count(*) FROM lspray_fits WHERE sweep = NEW.sweep AND finished < NEW.finished) >= 12 THEN
        PERFORM pg_advisory_xact_lock_shared(1);
    END IF;
    INSERT INTO handed_in VALUES (NEW.key);
    RETURN NEW;
END $$;
CREATE TRIGGER spy BEFORE INSERT ON lspray_fits FOR EACH ROW EXECUTE FUNCTION spy();
"""


class Cluster(Stack):
    @cached_property
    def url(self):
        return parse_url(f"postgresql://lspray:{self.password}@{self.running('postgres')[0].address}/lspray")

    @cached_property
    def database(self):
        return sql.create_engine(self.url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")

    def query(self, statement):
        with self.database.connect() as db:
            result = db.exec_driver_sql(statement)
            return result.scalars().all() if result.returns_rows else None

    def get(self, url):
        request = Request(url, headers={"Authorization": f"Bearer {self.token}"} if url.startswith(DASHBOARD) else {})
        with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
            return json.load(answer)

    def submit(self, name, *options, sweep="table"):
        return self.lspray("submit", f"{sweep}.yaml", "--set", f"name={name}", *options)

    @contextmanager
    def gate(self):
        """Gives a function that waits until each of the commands has its sweep held half way."""

        def held(*commands, more=0):
            assert all(command.process.poll() is None for command in commands), [c.output for c in commands]
            return len(self.query("SELECT pid FROM pg_locks WHERE NOT granted")) == len(commands) + more

        with self.database.connect() as db:
            db.exec_driver_sql("SELECT pg_advisory_lock(1)")
            try:
                yield lambda *commands, more=0: wait_for(lambda: held(*commands, more=more), "the middle", pause=0.3)
            finally:
                db.invalidate()

    def nodes(self):
        return {node.split()[0] for node in self.query("SELECT DISTINCT node FROM lspray_fits")}

    def check(self, name, sweep="table", folder=None, recorded=0):
        """The results are the local run's, and each fit was done once; `recorded` of them by an earlier job."""
        folder, local = folder or self.folder / "store" / name, self.client / "local" / sweep
        got, wanted = (json.loads((path / "results.json").read_bytes()) for path in (folder, local))
        for key in "results", "tests", "verdicts", "data":
            assert got[key] == wanted[key]
        assert (folder / "fits.csv").read_text() == (local / "fits.csv").read_text()
        assert (got["fits"]["run"], got["fits"]["failed"]) == (wanted["fits"]["run"] - recorded, 0)
        handed_in = self.query(f"SELECT key FROM handed_in JOIN lspray_fits USING (key) WHERE sweep = '{name}'")
        assert len(handed_in) == len(set(handed_in)) == wanted["fits"]["run"]

    def mirrored(self, name):
        """The status of each of the sweep's runs in MLflow."""
        return self.query(
            "SELECT runs.status FROM runs JOIN experiments USING (experiment_id) "
            f"WHERE experiments.name = '{name}' AND runs.lifecycle_stage = 'active'"
        )

    def check_mirror(self, name):
        """MLflow has one finished run for the sweep, for each method and for each trial."""
        assert self.mirrored(name) == ["FINISHED"] * (1 + 2 + 3 * (8 + 2))


@pytest.fixture(scope="module")
def started():
    with tempfile.TemporaryDirectory() as folder, own_network():
        stack = Cluster(Path(folder))
        try:
            sweeps.write(stack.client)
            for sweep in "table", "loaded":
                stack.lspray("run", f"{sweep}.yaml", "--store", "local", "--workers", "1").expect()
            stack.up()
            Ledger(stack.url, "tables").close()
            stack.query(SPY)
            yield stack
        finally:
            stack.down()


@pytest.fixture
def cluster(started):
    started.up()
    started.query("TRUNCATE lspray_fits, handed_in")
    return started


def test_a_submitted_sweep_equals_the_local_one_and_its_model_predicts(cluster):
    ledger = cluster.url.set(host="postgres").render_as_string(hide_password=False)
    log = cluster.submit("whole", "--ledger", ledger).expect()
    job = re.search(r"^Job: (lspray-\w+)$", log, re.M)[1]
    assert f"MLflow: {MLFLOW}/#/experiments/" in log
    assert cluster.nodes() == {worker.address for worker in cluster.running("worker")}
    cluster.check_mirror("whole")

    cluster.lspray("fetch", job).expect()
    fetched = cluster.client / "lspray-runs" / "whole"
    cluster.check("whole", folder=fetched)
    assert "lssvm" in (fetched / "report.html").read_text()
    cluster.lspray("predict", fetched / "models/default/lssvm", "data/table.csv", "--out", "predicted.csv").expect()
    rows = list(csv.DictReader((cluster.client / "predicted.csv").read_text().splitlines()))
    assert len(rows) == 40
    assert sum(int(row["label"]) == int(row["example"]) % 2 for row in rows) >= 32

    cluster.lspray("fetch", "whole", "--tracking-uri", MLFLOW, "--out", "again").expect()
    for file in "results.json", "report.html", "models/default/mssvm/arrays.npz":
        assert (cluster.client / "again" / file).read_bytes() == (fetched / file).read_bytes()


def test_a_users_estimator_reaches_workers_that_do_not_see_its_file(cluster):
    (cluster.client / "own.py").write_text(sweeps.ESTIMATOR)
    cluster.submit("own", "--set", "methods={own: {estimator: own.Nearest, n_neighbors: 3}}").expect()
    results = json.loads((cluster.folder / "store/own/results.json").read_bytes())
    assert results["fits"]["failed"] == 0 and results["results"][0]["mean"] < 0.4


def test_auto_runs_as_a_job_and_records_the_submitters_paths(cluster):
    few = "methods={dummy: {}, logistic: {search: {trials: 2}}, lssvm: {search: {trials: 2}}}"
    options = "--budget", "3m", "--set", few, "--set", "protocol={folds: 2, inner_folds: 2, repeats: 1}"
    log = cluster.lspray("auto", "data/table.csv", "--label", "label", "--bag", "bag", "--address", DASHBOARD, *options)
    assert "Held-out" in log.expect()
    cluster.lspray("fetch", "table-auto").expect()
    folder = cluster.client / "lspray-runs/table-auto"
    assert json.loads((folder / "results.json").read_bytes())["best"] == {"default": "ensemble"}
    assert set(cluster.mirrored("table-auto")) == {"FINISHED"}
    cluster.lspray("check", folder / "sweep.yaml").expect()


def test_two_sweeps_at_once_do_not_mix(cluster):
    """One is a job with a loader. The other attaches a driver, and reads its data from a URL."""
    server = cluster.serve("data")
    head = cluster.running("head")[0]
    (head.home / "table.yaml").write_text((cluster.client / "table.yaml").read_text())
    with cluster.gate() as middle:
        job = cluster.submit("first", "--set", "resources.memory=100MiB", sweep="loaded")
        options = "--set", "name=second", "--set", f"data.path={server}/table.csv", "--address", "head:6379"
        attached = head.start("lspray", "run", "table.yaml", *options)
        middle(job, attached)
    job.expect()
    attached.expect()
    for name, sweep in ("first", "loaded"), ("second", "table"):
        cluster.check(name, sweep)
        cluster.check_mirror(name)


def test_a_job_outlives_its_submitter_and_can_be_watched_and_stopped(cluster):
    with cluster.gate() as middle:
        log = cluster.submit("watched", "--no-wait").expect()
        job = re.search(r"^Job: (\S+)$", log, re.M)[1]
        assert "The job is still running" in log
        middle(more=1)
        assert "another driver is already running" in cluster.submit("watched").expect(1)
        status = cluster.lspray("status", "watched").expect()
        assert f"Job {job}, sweep watched: RUNNING" in status
        assert re.search(r"^fits \d+/66", status, re.M)
        assert "has no results, as it is RUNNING" in cluster.lspray("fetch", job).expect(1)
        assert "STOPPED" in cluster.lspray("stop", job).expect()
    assert "66 fits at most" in cluster.lspray("logs", job).expect()
    assert len(cluster.query("SELECT key FROM lspray_fits")) >= 12
    wait_for(lambda: not cluster.query("SELECT pid FROM pg_locks WHERE locktype = 'advisory'"), "the lock to be free")


def test_a_killed_worker_is_made_up_for_and_a_new_one_gets_work(cluster):
    doomed, other = cluster.running("worker")
    frozen = set()

    def freeze():
        """Frozen, the two workers take a task each and keep it, so the rest have to queue."""
        doomed.freeze("ray::IDLE", "ray::run_task")
        frozen.update(other.freeze("ray::IDLE", "ray::run_task"))

    def demand():
        freeze()
        status = cluster.get(f"{DASHBOARD}/api/cluster_status?format=1")["data"]["clusterStatus"]
        return re.search(r"'CPU': 1(\.0)?}: \d+\+ pending", status)

    with cluster.gate() as middle:
        middle(job := cluster.submit("worker"))
        freeze()
    try:
        wait_for(demand, "the autoscaler to see queued fits", pause=0.3)
        cluster.kill(doomed)
        cluster.up()
        wait_for(lambda: cluster.running("worker")[-1].address in cluster.nodes(), "a fit on the new node", pause=0.5)
    finally:
        for process in frozen:
            with suppress(psutil.Error):
                process.resume()
    job.expect()
    cluster.check("worker")


def test_postgres_and_mlflow_can_restart_in_mid_sweep(cluster):
    with cluster.gate() as middle:
        middle(job := cluster.submit("restart"))
        wait_for(lambda: cluster.mirrored("restart"), "the sweep's run in MLflow")
        cluster.kill(*cluster.running("mlflow"), *cluster.running("postgres"))
    cluster.up()
    job.expect()
    cluster.check("restart")
    if "MLflow is behind" in job.output:  # it was slower to start than a finished sweep waits
        cluster.submit("restart").expect()
    cluster.check_mirror("restart")


def test_a_sweep_resumes_on_a_new_head(cluster):
    with cluster.gate() as middle:
        middle(job := cluster.submit("head"))
        cluster.kill(*cluster.running("head"), *cluster.running("worker"))
    assert "submit it again" in job.expect(1)
    recorded = len(cluster.query("SELECT key FROM lspray_fits"))
    assert recorded >= 12
    (cluster.folder / "store").rename(cluster.folder / "lost")
    cluster.up()
    cluster.submit("head").expect()
    cluster.lspray("fetch", "head", "--tracking-uri", MLFLOW, "--out", "head").expect()
    cluster.check("head", folder=cluster.client / "head", recorded=recorded)
    cluster.check_mirror("head")


@pytest.mark.parametrize("token", [None, "0123456789abcdef"])
def test_a_missing_or_wrong_token_is_refused_with_advice(cluster, token):
    refusal = cluster.lspray("status", RAY_AUTH_TOKEN=token).expect(1)
    assert "refused the token" in refusal
    assert "RAY_AUTH_TOKEN" in refusal


def test_a_driver_with_a_wrong_token_is_refused_with_advice(cluster):
    head = cluster.running("head")[0]
    (head.home / "digits.yaml").write_text("data: {builtin: digits, samples: 60}\nmethods: {lssvm: {}}")
    refusal = head.start("lspray", "run", "digits.yaml", "--address", "head:6379", RAY_AUTH_TOKEN="0123456789").expect(
        1
    )
    assert "token is missing or wrong" in refusal


def test_another_servers_address_is_told_from_rays(cluster):
    assert "does not answer as Ray's job API" in cluster.lspray("status", "--address", MLFLOW).expect(1)


def test_another_version_is_refused(cluster):
    older = "import lspray; lspray.__version__ = '0.0.1'; from lspray.cli import main; main()"
    refusal = cluster.on_host("python", "-c", older, "submit", "table.yaml", "--no-wait").expect(2)
    assert "and the submitter 0.0.1" in refusal


def test_the_ledger_admits_one_driver_and_hides_a_wrong_password(cluster):
    failure = Outcome(error="ValueError: a\0b")
    with closing(Ledger(cluster.url, "one")) as ledger:
        with pytest.raises(RunError, match="already running"):
            Ledger(cluster.url, "one")
        for outcome in failure, Outcome(1.5, True, 7, b"\0\xff"), failure:
            ledger.record({"key": outcome})
        assert ledger.look_up(["key", "other"]) == {"key": Outcome(1.5, True, 7, b"\0\xff")}
    with pytest.raises(RunError, match="password authentication failed") as refusal:
        Ledger(cluster.url.set(password="not-the-one"), "one")
    assert "not-the-one" not in str(refusal.value)


def test_no_secret_was_written_anywhere(cluster):
    """Last, to see what all the others have left. A job's own folder is the one place for a URL's password."""
    places = {}
    for folder, _, names in os.walk(cluster.folder):
        for file in (Path(folder, name) for name in names if name != "lspray-job.json"):
            with suppress(FileNotFoundError):  # Ray may be clearing a job's folder away
                if file.is_file() and cluster.folder / "postgres" not in file.parents:
                    places[file] = file.read_bytes()
    assert any(file.name == "gcs_server.out" for file in places)
    places["jobs"] = json.dumps(cluster.get(f"{DASHBOARD}/api/jobs/")).encode()
    places["mlflow"] = str(cluster.query("SELECT value FROM tags UNION SELECT value FROM params")).encode()
    secrets = cluster.token.encode(), cluster.password.encode()
    assert [place for place, content in places.items() if any(secret in content for secret in secrets)] == []
