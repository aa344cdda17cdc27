"""Real drivers, workers and disks that fail part way."""

import shlex
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from tests.sweep import small
from tests.sweep.small import Finished, lspray, mlflow_runs, processes_with, search, sweep_of, wait_for, write_sweep


def recorded(store):
    """When each fit of the ledger was finished."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{store}/ledger.db?mode=ro", uri=True)) as db:
        return dict(db.execute("SELECT key, finished FROM lspray_fits"))
    return {}


@contextmanager
def running(file, store, *options):
    command = [*small.LSPRAY, "run", file, "--store", store, *options]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=small.marked(str(file))
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def busy_workers(file):
    with suppress(psutil.Error):
        return [process for process in processes_with(str(file)) if "ray::run_task" in " ".join(process.cmdline())]


def test_a_sweep_outlives_its_drivers_and_a_worker(bags, tmp_path):
    # With a window of 1 few fits are under way at once, so every driver is stopped with work left to do.
    sweep = sweep_of(bags, protocol={"kind": "holdout", "folds": 5}, search={"trials": 80, "window": 1})
    file, store, kept = write_sweep(tmp_path / "small.yaml", sweep), tmp_path / "store", {}
    expected = search(sweep, tmp_path / "undisturbed")

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
        with running(file, store) as driver:
            wait_for(lambda known=len(kept): len(recorded(store)) >= known + 15 or driver.poll() is not None)  # noqa: B008
            if number == signal.SIGKILL:
                driver.send_signal(signal.SIGSTOP)
                second = lspray("run", file, "--store", store)
                assert second.returncode == 1 and "another driver is already running the sweep" in second.stderr
            driver.send_signal(number)
            complaint = driver.communicate()[1].decode()
        if number != signal.SIGKILL:
            assert driver.returncode == 1 and "the same command carries on" in complaint
            assert "Traceback" not in complaint
        wait_for(lambda: not processes_with(str(file)), seconds=30)
        assert kept.items() < recorded(store).items()
        kept = recorded(store)

    with running(file, store) as driver:
        wait_for(lambda: busy_workers(file))[0].kill()
        complaint = driver.communicate()[1].decode()
    assert driver.returncode == 0, complaint
    finished = Finished(store / "small")
    assert finished.findings == expected.findings
    assert finished.counts["run"] == expected.counts["run"] - len(kept) and finished.counts["failed"] == 0
    runs = mlflow_runs(store)
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert len({run.info.run_name for run in runs}) == len(runs) == 1 + 2 + 82


def test_two_sweeps_share_a_store_and_one_passes_its_time_limit(bags, tmp_path):
    good = sweep_of(bags, name="good", methods={"lssvm": {"C": [1, 10]}})
    late = sweep_of(bags, name="late", methods={"mssvm": {"C": 1}}, resources={"time_limit": 1e-5})
    store, files = tmp_path / "store", [write_sweep(tmp_path / f"{s['name']}.yaml", s) for s in (good, late)]
    with running(files[0], store, "--workers", "1") as other:
        failed = lspray("run", files[1], "--store", store, "--workers", 1)
        assert other.wait() == 0
    assert failed.returncode == 1
    assert "no usable trial" in failed.stderr and "time limit" in failed.stderr
    assert Finished(store / "good").findings == search(good, tmp_path / "alone").findings
    states = Counter((run.data.tags.get("method"), run.info.status) for run in mlflow_runs(store))
    assert states == {("lssvm", "FINISHED"): 9, (None, "FINISHED"): 1, ("mssvm", "FAILED"): 5, (None, "FAILED"): 1}


def test_a_full_disk_is_explained_and_the_store_resumes(bags, tmp_path):
    disk, private = tmp_path / "disk", ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    disk.mkdir()
    if subprocess.run(f"{shlex.join(private)} 'mount -t tmpfs none {disk}'", shell=True).returncode:
        pytest.skip("cannot mount a small file system here")
    sweep = sweep_of(bags)
    run = shlex.join([*small.LSPRAY, "run", str(write_sweep(tmp_path / "small.yaml", sweep)), "--store", str(disk)])
    script = f"""
        mount -t tmpfs -o size=160k none {disk}
        {run} 2> first.txt; echo "exit $?" >> first.txt
        mount -o remount,size=200m {disk}
        {run} && cp -r {disk} after
    """
    done = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True)
    first = (tmp_path / "first.txt").read_text()
    assert "disk is full" in first and first.endswith("exit 1\n") and "Traceback" not in first
    assert done.returncode == 0, done.stderr
    finished, expected = Finished(tmp_path / "after" / "small"), search(sweep, tmp_path / "undisturbed")
    assert finished.findings == expected.findings
    assert 0 < finished.counts["run"] < expected.counts["run"]
    assert {run.info.status for run in mlflow_runs(tmp_path / "after")} == {"FINISHED"}
