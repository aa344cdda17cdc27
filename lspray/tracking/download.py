"""Get a sweep's files back out of MLflow."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from lspray.errors import RunError
from lspray.support.files import model_folder
from lspray.support.redact import redact
from lspray.tracking.runs import SWEEP, find_sweep, search
from lspray.tracking.target import Target
from lspray.tracking.writer import MISSING, REPORT_ENDING


def download(target: Target, wanted: str, folder: Path, models: bool) -> None:
    """`wanted` is the id of any run of a sweep; or a sweep's key; or its name, for the latest of that name."""
    with target.reading() as client:
        run = find_sweep(client, wanted, redact(target.uri))
        _check_whole(run)
        folder.mkdir(parents=True, exist_ok=True)
        client.download_artifacts(run.info.run_id, "", str(folder))
        if not (folder / "results.json").exists():
            raise RunError(f"the sweep '{run.info.run_name}' has no results in MLflow yet: it is {run.info.status}")
        if (report := folder / "report.html").exists():
            report.write_bytes(report.read_bytes().removesuffix(REPORT_ENDING))
        if models:
            _download_models(client, run, folder)


def _check_whole(run: Any) -> None:
    if missing := run.data.tags.get(MISSING):
        raise RunError(f"MLflow was not given all of '{run.info.run_name}': {missing}. Run the sweep again to add it")


def _download_models(client: Any, sweep: Any, folder: Path) -> None:
    from mlflow.artifacts import download_artifacts

    experiments = [sweep.info.experiment_id]
    where = f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep.data.tags[SWEEP]}'"
    results = json.loads((folder / "results.json").read_bytes())["results"]
    finished = {(result["condition"], result["method"]) for result in results}
    for run in search(client, experiments, where):
        if (names := (run.data.tags["condition"], run.data.tags["method"])) in finished:
            _check_whole(run)
            logged = client.search_logged_models(experiments, f"source_run_id = '{run.info.run_id}'")
            if not logged:
                continue  # it could not be saved, or has been deleted
            with tempfile.TemporaryDirectory() as scratch:
                found = Path(download_artifacts(logged[0].artifact_location, dst_path=scratch))
                source = min(found.glob("**/model.json"), key=lambda path: len(path.parts)).parent
                shutil.copytree(source, folder / model_folder(*names), dirs_exist_ok=True)
