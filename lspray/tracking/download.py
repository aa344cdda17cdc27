"""Get a sweep's files back out of MLflow."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from lspray.errors import InputError, RunError
from lspray.support.files import model_folder
from lspray.support.redact import redact
from lspray.tracking.target import Target
from lspray.tracking.views import sweeps
from lspray.tracking.writer import KEY, SWEEP, search


def download(target: Target, wanted: str, folder: Path, models: bool) -> None:
    """`wanted` is the id of any run of a sweep; or a sweep's key; or its name, for the latest of that name."""
    with target.reading() as client:
        run = _find(client, wanted, target)
        folder.mkdir(parents=True, exist_ok=True)
        client.download_artifacts(run.info.run_id, "", str(folder))
        if not (folder / "results.json").exists():
            raise RunError(f"the sweep '{run.info.run_name}' has no results in MLflow yet: it is {run.info.status}")
        if models:
            _download_models(client, run, folder)


def _find(client: Any, wanted: str, target: Target) -> Any:
    from mlflow.exceptions import MlflowException

    runs, key = sweeps(client), wanted
    with suppress(MlflowException):
        key = client.get_run(wanted).data.tags.get(SWEEP)
    for run in runs:
        if key in (run.data.tags[KEY], run.info.run_name):
            return run
    known = "; ".join(f"{run.info.run_id} ({run.info.run_name})" for run in runs[:5]) or "none"
    raise InputError(redact(f"{target.uri} has no sweep with the run '{wanted}'. The latest are: {known}"))


def _download_models(client: Any, sweep: Any, folder: Path) -> None:
    from mlflow.artifacts import download_artifacts

    experiments = [sweep.info.experiment_id]
    where = f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep.data.tags[KEY]}'"
    results = json.loads((folder / "results.json").read_bytes())["results"]
    finished = {(result["condition"], result["method"]) for result in results}
    for run in search(client, experiments, where):
        if (names := (run.data.tags["condition"], run.data.tags["method"])) in finished:
            logged = client.search_logged_models(experiments, f"source_run_id = '{run.info.run_id}'")[0]
            with tempfile.TemporaryDirectory() as scratch:
                found = Path(download_artifacts(logged.artifact_location, dst_path=scratch))
                source = next(found.glob("**/model.json")).parent
                shutil.copytree(source, folder / model_folder(*names), dirs_exist_ok=True)
