"""What `submit` does before it needs a cluster."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from lspray.cluster import addresses
from lspray.cluster.jobs import UPLOAD_LIMIT, Jobs
from lspray.errors import InputError, RunError
from lspray.sweep.config import document
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.plan import make_plan
from lspray.sweep.remote import upload
from lspray.sweep.store.record import make_record
from tests.cluster import sweeps

POSTGRES, SERVER = "postgresql://me@db/lspray", "http://mlflow:5000"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    sweeps.write(tmp_path / "home")
    return tmp_path / "home"


def packed(home, name, *assignments, shared=False):
    sweep = read_sweep(document.read(home / f"{name}.yaml", assignments))
    content = upload.pack_sweep(sweep, home.parent / "job", shared)
    return content, sorted(file.name for file in (home.parent / "job").rglob("*.*"))


@pytest.mark.parametrize(
    ("name", "assignments", "files"),
    [
        ("table", ["conditions={a: {}, b: {data: {path: data/loaded.csv, noise: 1}}}"], ["loaded.csv", "table.csv"]),
        ("table", ["data.path=file://HOME/data/table.csv"], ["table.csv"]),
        ("loaded", [], ["loaded.csv", "mine.py", "shapes.py"]),
    ],
)
def test_a_jobs_folder_holds_the_same_sweep_and_no_more(home, monkeypatch, name, assignments, files):
    assignments = [text.replace("HOME", str(home)) for text in assignments]
    content, sent = packed(home, name, *assignments)
    assert sent == files
    key = make_record(make_plan(home / f"{name}.yaml", assignments))["key"]
    home.rename(home.with_name("gone"))
    monkeypatch.chdir(home.parent / "job")
    assert make_record(make_plan(content))["key"] == key


@pytest.mark.parametrize("root", [{}, {"root": "../bags"}])
def test_the_examples_files_and_an_estimator_travel_and_nothing_else(home, monkeypatch, root):
    bags = home / ("bags" if root else "data")
    bags.mkdir(exist_ok=True)
    for i in range(13):
        np.save(bags / f"{i}.npy", np.random.default_rng(i).normal(size=(3, 2)))
    (home / "data/listed.csv").write_text("name,label\n" + "".join(f"{i}.npy,{i % 2}\n" for i in range(12)))
    (home / "data/own.py").write_text(sweeps.ESTIMATOR)
    sweep = {"data": {"path": "listed.csv", "file": "name", "label": "label"} | root, "protocol": {"folds": 2}}
    (home / "data/files.yaml").write_text(json.dumps(sweep | {"methods": {"own": {"estimator": "own.Nearest"}}}))
    plan = make_plan(home / "data/files.yaml")
    content = upload.pack_sweep(plan.sweep, home.parent / "job", False)
    sent = {file.name for file in (home.parent / "job").rglob("*.*")}
    assert sent == {"listed.csv", "own.py", *(f"{i}.npy" for i in range(12))}
    for file in home / "data/listed.csv", *bags.glob("*.npy"):
        file.unlink()
    monkeypatch.chdir(home.parent / "job")
    there = make_plan(content)
    assert there.conditions[0].data.digest == plan.conditions[0].data.digest
    assert Path(there.sweep.methods[0].model["estimator_path"], "own.py") in (home.parent / "job").rglob("*.py")


def test_shared_data_and_urls_stay_where_they_are(home):
    content, sent = packed(home, "table", "data.path=s3://bucket/table.csv")
    assert (content["conditions"]["default"]["data"]["path"], sent) == ("s3://bucket/table.csv", [])
    content, sent = packed(home, "loaded", shared=True)
    assert content["conditions"]["default"]["data"]["path"] == str(home / "data/loaded.csv")
    assert sent == ["mine.py", "shapes.py"]


def test_too_much_data_is_sent_to_shared_storage(home):
    with (home / "data/table.csv").open("r+b") as file:
        file.truncate(UPLOAD_LIMIT)
    with pytest.raises(InputError, match=r"100 MiB.*shared storage"):
        packed(home, "table")


@pytest.mark.parametrize(
    ("store", "ledger", "tracking_uri", "refusal"),
    [
        ("/srv/store", None, None, None),
        (None, POSTGRES, SERVER, None),
        (None, "sqlite:////srv/ledger.db", SERVER, None),
        (None, None, None, "the ledger would be kept in the job's folder"),
        ("runs", None, SERVER, "the ledger would be kept in the job's folder"),
        (None, POSTGRES, POSTGRES, "MLflow's record or its artifacts"),
        ("/srv/store", "sqlite:///ledger.db", None, "--ledger names a relative SQLite file"),
        ("/srv/store", None, "sqlite:///mlflow.db", "--tracking-uri names a relative SQLite file"),
        ("/srv/store", "mysql://db/lspray", None, "--ledger takes"),
        ("/srv/store", "sqlite://", None, "--ledger needs a file"),
        ("/srv/store", "postgresql://me:two@parts@db/lspray", None, "as %40"),
        ("/srv/store", None, "mlruns", "--tracking-uri takes"),
    ],
)
def test_only_lasting_places_are_accepted(store, ledger, tracking_uri, refusal):
    if refusal:
        with pytest.raises(InputError, match=refusal):
            upload.check_lasting(store, ledger, tracking_uri, settled=True)
    else:
        upload.check_lasting(store, ledger, tracking_uri, settled=True)


def test_a_wrong_address_is_refused_without_asking_ray():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match=r"nothing answers at http://me:\*\*\*@127.*dashboard"):
            Jobs(f"http://me:hunter22@127.0.0.1:{unheard.getsockname()[1]}")
    for address in "ray://127.0.0.1:10001", "http://127.0.0.1:port", "http://":
        with pytest.raises(InputError, match=r"is not an (http )?address"):
            Jobs(address)


def test_a_silent_server_is_given_up_on():
    """In a process of its own: `Jobs` changes the environment, and Ray reads its token once."""
    impatient = "from lspray.cluster import jobs; jobs._GREETING_SECONDS = 1; from lspray.cli import main; main()"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = [sys.executable, "-c", impatient, "status", "--address", f"127.0.0.1:{silent.getsockname()[1]}"]
        done = subprocess.run(command, env=os.environ | {"RAY_AUTH_TOKEN": "0f1e2d3c"}, capture_output=True, text=True)
    assert done.returncode == 1 and re.search(r"job API.*no answer", done.stderr), done.stderr


def test_a_web_server_is_not_taken_for_a_head(monkeypatch):
    monkeypatch.setattr(addresses, "_GRPC_SECONDS", 0.5)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RunError, match="is not a Ray head; give the head"):
            addresses.check_head(f"127.0.0.1:{server.server_port}")
