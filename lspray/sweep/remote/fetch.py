"""Brings a job's results home as an archive, which the job leaves on the head and Ray's dashboard serves."""

import io
import zipfile
from pathlib import Path

from lspray.cluster.jobs import Job, Jobs, served_folder
from lspray.errors import RunError
from lspray.support.files import replacing

KEY_LINE, BUDGET_LINE, ARCHIVE_LINE = "sweep key: ", "budget: ", "results archive: "


def leave_archive(folder: Path, key: str) -> None:
    """On the head, as a job ends: archive the sweep's folder under a key of this job's own."""
    path = served_folder() / f"lspray-{key}.zip"
    with replacing(path, binary=True) as content, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("[!.]*")):
            archive.write(file, file.relative_to(folder))


def fetch(jobs: Jobs, job: Job, folder: Path) -> None:
    """On the submitter's side: unpack the results of `job` in `folder`."""
    lines = jobs.log(job.id).splitlines()
    keys = [line.removeprefix(ARCHIVE_LINE) for line in lines if line.startswith(ARCHIVE_LINE)]
    if not keys:
        advice = "submit the sweep again to resume it" if job.ended else "wait for it; `lspray logs --follow` does"
        raise RunError(f"job {job.id} has no results, as it is {job.state}; {advice}")
    with zipfile.ZipFile(io.BytesIO(jobs.file(job, f"lspray-{keys[0]}.zip"))) as archive:
        archive.extractall(folder)
