"""Links into MLflow's pages, from the saved views in `dashboards/views.json`."""

import json
from collections.abc import Iterator
from string import Template
from typing import Any
from urllib.parse import quote, urlencode

from lspray.support.resources import resource
from lspray.tracking.writer import SWEEP, search

SAVED_VIEW = "mlflow.sharedViewState."


def run_link(server: str, experiment: str, **query: str) -> str:
    """Without workflowType, MLflow opens on an empty page for generative models."""
    options = urlencode({"workflowType": "machine_learning", **query}, quote_via=quote)
    return f"{server}/#/experiments/{experiment}/runs?{options}"


def sweeps(client: Any) -> list[Any]:
    """The runs of all sweeps, the latest first."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return list(search(client, experiments, f"tags.level = 'sweep' AND tags.`{SWEEP}` != ''"))


def links(client: Any, server: str, sweep_run: Any) -> Iterator[tuple[str, str]]:
    """Save the views of one sweep in MLflow, and give a title and a link for each."""
    views = json.loads(resource("dashboards", "views.json").read_bytes())
    experiment, sweep = sweep_run.info.experiment_id, sweep_run.data.tags[SWEEP]

    def save(title: str, view: str, run: Any = sweep_run) -> tuple[str, str]:
        # A link can filter and sort, but only a view that is saved on the experiment can choose columns.
        state = Template(json.dumps(views[view])).substitute(sweep=sweep, method_run=run.info.run_id)
        key, saved = f"{view}-{run.info.run_id[:12]}", {"name": title, "createdAt": run.info.start_time, "state": state}
        client.set_experiment_tag(experiment, SAVED_VIEW + key, json.dumps(saved))
        return title, run_link(server, experiment, viewStateShareKey=key)

    yield "runs", run_link(server, experiment)
    yield save("leaderboard", "leaderboard")
    yield save("failures", "failures")
    methods = search(client, [experiment], f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep}'")
    for run in sorted(methods, key=lambda run: run.info.start_time):
        yield save(f"trials of {run.info.run_name}", "trials", run)
