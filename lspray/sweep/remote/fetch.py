"""Brings a job's results home through the job API's log, the one channel that every submitter is sure to have."""

import base64
import io
import json
import tempfile
import zipfile
from pathlib import Path

from lspray.cluster.jobs import FROM_MLFLOW, Job, Jobs
from lspray.errors import RunError
from lspray.support.files import file_name
from lspray.sweep.remote.upload import read_manifest, write_manifest
from lspray.tracking.download import download
from lspray.tracking.target import Target

KEY_LINE, _ARCHIVE_LINE = "sweep key: ", "archive: "


def fetch(jobs: Jobs, job: Job, folder: Path) -> None:
    """On the submitter's side: have the head pack the results of `job`, and unpack them in `folder`."""
    keys = _after(KEY_LINE, jobs.log(job.id))
    if job.state != "SUCCEEDED" or not keys:
        advice = "submit the sweep again to resume it" if job.ended else "wait for it; `lspray logs --follow` does"
        raise RunError(f"job {job.id} has no results, as it is {job.state}; {advice}")
    with tempfile.TemporaryDirectory() as scratch:
        write_manifest(Path(scratch), **job.metadata, key=keys[0])
        errand = jobs.wait(jobs.submit("pack", Path(scratch), {}))
    log = jobs.log(errand.id)
    jobs.delete(errand.id)
    if errand.state != "SUCCEEDED":
        cause = log.strip().rpartition("\n")[2].removeprefix("error: ")
        raise RunError(f"the cluster could not pack the results: {cause}. If MLflow has them, use {FROM_MLFLOW}")
    with zipfile.ZipFile(io.BytesIO(base64.b64decode("".join(_after(_ARCHIVE_LINE, log))))) as archive:
        archive.extractall(folder)


def pack() -> None:
    """On the head: print the sweep's folder if it is still there, and MLflow's copy if not."""
    manifest = read_manifest()
    store = Path(manifest["store"] or "lspray-runs")
    folder = store / file_name(manifest["sweep"])
    with tempfile.TemporaryDirectory() as scratch:
        if not _holds(folder, manifest["key"]):
            download(Target(store, manifest["tracking_uri"]), manifest["key"], folder := Path(scratch), models=True)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(folder.rglob("[!.]*")):
                archive.write(file, file.relative_to(folder))
    text = base64.b64encode(content.getvalue()).decode()
    for start in range(0, len(text), 4000):
        print(_ARCHIVE_LINE + text[start : start + 4000])


def _holds(folder: Path, key: str) -> bool:
    """A later form of the sweep writes to the same folder, beginning with its record."""
    record, results = folder / "record.json", folder / "results.json"
    finished = record.is_file() and results.is_file() and results.stat().st_mtime >= record.stat().st_mtime
    return finished and json.loads(record.read_bytes())["key"] == key


def _after(prefix: str, log: str) -> list[str]:
    return [line.removeprefix(prefix) for line in log.splitlines() if line.startswith(prefix)]
