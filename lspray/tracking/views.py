"""Links into MLflow's pages, from the saved views in `dashboards/views.json`."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from lspray.resources import resource
from lspray.tracking.writer import SWEEP, search


def run_link(server: str, experiment: str, **query: str) -> str:
    """Without workflowType, MLflow opens on an empty page for generative models."""
    options = urlencode({"workflowType": "machine_learning", **query}, quote_via=quote)
    return f"{server}/#/experiments/{experiment}/runs?{options}"


def sweeps(client: Any) -> list[Any]:
    """The runs of all sweeps, the latest first."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return list(search(client, experiments, f"tags.level = 'sweep' AND tags.`{SWEEP}` != ''"))


def links(client: Any, server: str, sweep_run: Any) -> Iterator[tuple[str, str]]:
    """A title and a link for each view of one sweep."""
    views = json.loads(resource("dashboards", "views.json").read_bytes())
    experiment, sweep = sweep_run.info.experiment_id, sweep_run.data.tags[SWEEP]

    def link(view: str, method_run: str = "") -> str:
        query = {key: value.format(sweep=sweep, method_run=method_run) for key, value in views[view].items()}
        return run_link(server, experiment, **query)

    yield "runs", run_link(server, experiment)
    yield "leaderboard", link("leaderboard")
    yield "failures", link("failures")
    methods = search(client, [experiment], f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep}'")
    for run in sorted(methods, key=lambda run: run.info.start_time):
        yield f"trials of {run.info.run_name}", link("trials", run.info.run_id)
