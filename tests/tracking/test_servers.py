"""A real `mlflow server` whose artifacts go to a real S3 server, SeaweedFS. Run by .ci/cluster."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from lspray.tracking.download import download
from lspray.tracking.server import _answers
from lspray.tracking.target import SETTINGS, Target
from tests.cluster.containers import own_network
from tests.sweep.small import LSPRAY, lspray, mlflow_runs, search, wait_for, write_sweep
from tests.tracking.mirrored import at_level, tiny

pytestmark = pytest.mark.cluster

MLFLOW, S3 = "http://127.0.0.1:5000", "http://127.0.0.1:8333"
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "the-right-key", "AWS_DEFAULT_REGION": "us-east-1"}
AWS = KEYS | {"AWS_ENDPOINT_URL": S3, "MLFLOW_S3_ENDPOINT_URL": S3, "AWS_EC2_METADATA_DISABLED": "true"}


@contextmanager
def started(command, log):
    with log.open("a") as file:
        process = subprocess.Popen(command, env=os.environ | SETTINGS, stdout=file, stderr=file, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def object_store(folder):
    import boto3
    from botocore.config import Config

    def has_bucket():
        with suppress(Exception):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="runs")
            return client.put_object(Bucket="runs", Key="probe", Body=b"x")

    client = boto3.client("s3", endpoint_url=S3, config=Config(retries={"total_max_attempts": 1}))
    keys = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    users = {"identities": [{"name": "tester", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}]}
    (folder / "s3.json").write_text(json.dumps(users))
    options = ["-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=64"]
    options += ["-volume.minFreeSpace=10MiB", "-master.electionTimeout=1s"]
    with started(["weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json", *options], folder / "log"):
        wait_for(has_bucket, seconds=120)
        yield


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The MLflow server, in a network with no way out. The sweep's fits are in its ledger, so no Ray is needed."""
    folder = tmp_path_factory.mktemp("servers")
    (folder / "s3").mkdir()
    search(tiny(folder), folder / "store")
    file = write_sweep(folder / "tiny.yaml", tiny(folder))
    options = ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--workers", "1", "--no-serve-artifacts"]
    server = [sys.executable, "-m", "mlflow", "server", *options, "--default-artifact-root", "s3://runs/mlflow"]
    with own_network(), pytest.MonkeyPatch.context() as patch:
        for name, value in AWS.items():
            patch.setenv(name, value)
        with started(server, folder / "server.log"):
            wait_for(lambda: _answers(5000), seconds=120)
            yield SimpleNamespace(
                folder=folder, run=["run", file, "--store", folder / "store", "--tracking-uri", MLFLOW]
            )


def mirrored(place, name):
    return [run for run in mlflow_runs(place.folder, MLFLOW) if run.info.experiment_id == experiment(place, name)]


def experiment(place, name):
    return Target(place.folder, MLFLOW).connect().get_experiment_by_name(name).experiment_id


def check_whole(place, name):
    assert [(run.info.status, "not_mirrored" in run.data.tags) for run in mirrored(place, name)] == [
        ("FINISHED", False)
    ] * 8
    download(Target(place.folder, MLFLOW), name, place.folder / name, models=True)
    for file in "report.html", "predictions.csv", "models/default/m3e/arrays.npz":
        assert (place.folder / name / file).read_bytes() == (place.folder / "store" / name / file).read_bytes()


def test_a_passing_error_is_waited_out(place):
    """The object store starts only after the results are written and their upload has failed."""
    command = [*LSPRAY, *place.run, "--set", "name=late"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as driver:
        next(line for line in driver.stdout if "MLflow cannot take files and models" in line)
        with object_store(place.folder / "s3"):
            output = driver.stdout.read()
            assert driver.wait() == 0 and "behind" not in output, output
            check_whole(place, "late")


def test_a_permanent_error_leaves_out_only_the_files_fails_the_command_and_is_made_good(place, tmp_path):
    (tmp_path / "boto3.py").write_text("raise ModuleNotFoundError(\"No module named 'boto3'\", name='boto3')")
    causes = {
        "`s3` extra": {"PYTHONPATH": str(tmp_path)},
        "SignatureDoesNotMatch": {"AWS_SECRET_ACCESS_KEY": "a-wrong-key"},
    }
    with object_store(tmp_path):
        for cause, environment in causes.items():
            done = lspray(*place.run, env=os.environ | environment)
            said = done.stderr.splitlines()[-1]
            assert done.returncode == 1 and cause in said, done.stdout + done.stderr
            assert "the report and the other files" in said and "the model of 'm3e'" in said
            runs = mirrored(place, "tiny")
            assert [run.info.status for run in runs] == ["FINISHED"] * 8
            assert cause in at_level(runs, "sweep")[0].data.tags["not_mirrored"]
        assert lspray(*place.run).returncode == 0
        check_whole(place, "tiny")


def test_a_server_that_is_away_fails_the_command_only_if_the_store_is_temporary(place):
    done = lspray(*place.run[:-1], "http://127.0.0.1:5001", env=os.environ | {"LSPRAY_TEMPORARY_STORE": "1"})
    assert done.returncode == 1 and "MLflow lacks the whole sweep" in done.stderr
