"""Links into MLflow's pages, from the saved views in `dashboards/views.json`."""

import json
from collections.abc import Iterator
from copy import deepcopy
from string import Template
from typing import Any
from urllib.parse import quote, urlencode

from lspray.support.resources import resource
from lspray.tracking.runs import PARENT, SWEEP, search
from lspray.tracking.runs import sweeps as sweeps

SAVED_VIEW = "mlflow.sharedViewState."
_CLASSIC = "workflowType=machine_learning"  # without it, MLflow opens on an empty page for generative models


def run_link(server: str, experiment: str, **query: str) -> str:
    """The table of an experiment's runs."""
    return f"{server}/#/experiments/{experiment}/runs?{_CLASSIC}&{urlencode(query, quote_via=quote)}".rstrip("&")


def run_page(server: str, experiment: str, run_id: str) -> str:
    return f"{server}/#/experiments/{experiment}/runs/{run_id}?{_CLASSIC}"


def links(client: Any, server: str, sweep_run: Any) -> Iterator[tuple[str, str]]:
    """Save the views of one sweep in MLflow, and give a title and a link for each."""
    views = json.loads(resource("dashboards", "views.json").read_bytes())
    experiment, sweep = sweep_run.info.experiment_id, sweep_run.data.tags[SWEEP]

    def save(title: str, view: str, run: Any = sweep_run, columns: Any = (), params: Any = ()) -> tuple[str, str]:
        # A link can filter and sort, but only a view that is saved on the experiment can choose columns.
        state = deepcopy(views[view])
        state["selectedColumns"] += [*columns, *(f"params.`{name}`" for name in params)]
        for chart in state.get("compareRunCharts", ()):
            chart["selectedParams"] = params
            chart["selectedMetrics"][:0] = ["setting/inverse_alpha"] * ("alpha" in params)
        text = Template(json.dumps(state)).safe_substitute(sweep=sweep, method_run=run.info.run_id)
        name = title if view == "runs" else f"{sweep_run.info.run_name}: {title}"
        key = view if view == "runs" else f"{view}-{run.info.run_id[:12]}"
        saved = {"name": name, "createdAt": run.info.start_time, "state": text}
        client.set_experiment_tag(experiment, SAVED_VIEW + key, json.dumps(saved))
        return title, run_link(server, experiment, viewStateShareKey=key)

    methods = list(search(client, [experiment], f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep}'"))
    reported = {key: None for run in methods for key in run.data.metrics if key.startswith("test/")}
    yield "sweep", run_page(server, experiment, sweep_run.info.run_id)
    yield save("runs", "runs")
    means = [f"metrics.`{key}`" for key in sorted(reported) if not key.endswith(("_low", "_high"))]
    yield save("leaderboard", "leaderboard", columns=means[:20])
    yield save("winners", "winners")
    yield save("failures", "failures")
    for run in sorted(methods, key=lambda run: run.info.start_time):
        trials = client.search_runs([experiment], f"tags.`{PARENT}` = '{run.info.run_id}'", max_results=20)
        params = sorted({name for trial in trials for name in trial.data.params})
        yield save(f"trials of {run.info.run_name}", "trials", run, params=params[:20])
