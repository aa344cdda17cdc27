"""What `submit --slurm` does before it needs SLURM."""

import shlex
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from lspray.cli import jobs
from lspray.cluster.slurm import Request, batch_script, read_options
from lspray.errors import InputError
from lspray.support.journals import journal_mode
from lspray.sweep.plan import make_plan
from lspray.sweep.remote.slurm_jobs import SlurmJob, find_job
from lspray.sweep.store.ledger import Ledger, parse_url
from lspray.sweep.store.record import make_record
from tests.cluster import sweeps


def directives(script):
    return [word for line in script.splitlines() if line.startswith("#SBATCH") for word in shlex.split(line[7:])]


def test_a_dry_run_prints_a_script_without_secrets_and_keeps_the_sweep_as_it_was(tmp_path, capsys):
    sweeps.write(tmp_path)
    options = {"store": str(tmp_path / "store"), "ledger": "postgresql://me:hunter22@db/fits", "nodes": 2}
    jobs.submit(tmp_path / "table.yaml", on_slurm=True, dry_run=True, sbatch="--comment 'a $(b)'", **options)
    script = capsys.readouterr().out
    assert {"--nodes=2", "--exclusive", "--requeue", "a $(b)"} <= set(directives(script)) and "hunter22" not in script
    job = SlurmJob(*(tmp_path / "store/.slurm").iterdir())
    assert job.folder.stat().st_mode & 0o077 == 0
    assert make_record(make_plan(job.sweep_file))["key"] == make_record(make_plan(tmp_path / "table.yaml"))["key"]
    with pytest.raises(InputError, match="has no SLURM job"):
        find_job(tmp_path / "store", None)


@pytest.mark.parametrize(
    ("cpus", "gpus", "options", "asked"),
    [
        (None, 0, "", {"--exclusive"}),
        (7, 1, "", {"--cpus-per-task=4", "--gres=gpu:1"}),
        (7, 1, "-c8 --gpus-per-node=a100:2", set()),
    ],
)
def test_cpus_and_gpus_are_asked_for_unless_the_user_does(tmp_path, cpus, gpus, options, asked):
    script = batch_script("name", tmp_path, Request(2, cpus, gpus, read_options(options)))
    assert {word for word in directives(script) if word.startswith(("--exclusive", "--cpus", "--gres"))} == asked


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ("--comment='a\ntouch b'", "line break"),
        ("--comment='a", "no closing quotation"),
        ("short", "takes options of sbatch"),
        ("--output=mine.log", "sets --output itself"),
    ],
)
def test_options_that_would_break_the_script_are_refused(tmp_path, options, refusal):
    with pytest.raises(InputError, match=refusal):
        batch_script("name", tmp_path, Request(1, None, 0, read_options(options)))


def test_a_ledger_leaves_wal_on_a_network_disk_and_in_a_store_with_slurm_jobs(tmp_path, monkeypatch):
    def mode_after_use():
        Ledger(parse_url(f"sqlite:///{tmp_path}/ledger.db"), "sweep").close()
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as db:
            return db.execute("PRAGMA journal_mode").fetchone()[0]

    disks = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint="/shared", fstype="nfs4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)
    assert journal_mode(tmp_path.parents[-1] / "shared/me/ledger.db") == "DELETE"
    assert mode_after_use() == "wal"
    (tmp_path / ".slurm").mkdir()
    assert mode_after_use() == "delete"
