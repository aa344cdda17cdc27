"""Links into MLflow's pages, from the saved views in `dashboards/views.json`.

A link can filter and sort, but only a view that is saved on the experiment can choose columns and charts.
"""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from string import Template
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, urlencode

from lspray.support.resources import resource
from lspray.tracking.entries import BOUNDED_ALPHA, ORDER, SPACE, TRIALS, TRIALS_A_SEARCH, log_metric
from lspray.tracking.runs import PARENT, SWEEP, search

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

SAVED_VIEW = "mlflow.sharedViewState."
_CLASSIC = "workflowType=machine_learning"  # without it, MLflow opens on an empty page for generative models
_PAGE = 100  # MLflow's table loads this many runs, and its charts draw only those
_MOST_COMPARED = 1000  # the page that compares runs fetches them one by one
_MOST_PARTS = 20
_MOST_COLUMNS = 20
_LOG_RATIO = 20  # a parameter whose values span more than this factor is drawn by its logarithm


class View(NamedTuple):
    """`key` names the view in links, `title` in the terminal, and `state` is what MLflow's table restores."""

    key: str
    title: str
    state: dict[str, Any]


def run_link(server: str, experiment: str, **query: str) -> str:
    """Return the link to the table of an experiment's runs."""
    return f"{server}/#/experiments/{experiment}/runs?{_CLASSIC}&{urlencode(query, quote_via=quote)}".rstrip("&")


def run_page(server: str, experiment: str, run_id: str) -> str:
    """Return the link to a run's own page."""
    return f"{server}/#/experiments/{experiment}/runs/{run_id}?{_CLASSIC}"


def links(client: "MlflowClient", server: str, sweep: "Run") -> Iterator[tuple[str, str]]:
    """Save the views of one sweep in MLflow, and give a title and a link for each."""
    experiment = sweep.info.experiment_id
    yield "sweep", run_page(server, experiment, sweep.info.run_id)
    for view in _save_views(client, sweep):
        yield view.title, run_link(server, experiment, viewStateShareKey=view.key)
    for method in _methods(client, sweep):
        if int(method.data.params.get(TRIALS, _PAGE + 1)) <= _PAGE:
            continue
        trials = [trial.info.run_id for trial in _trials(client, method, _MOST_COMPARED + 1)]
        if _PAGE < len(trials) <= _MOST_COMPARED:
            query = urlencode({"runs": json.dumps(trials, separators=(",", ":")), "experiments": f'["{experiment}"]'})
            title = f"all {len(trials)} trials of {method.info.run_name}"
            if method.info.status == "RUNNING":
                title += " so far"
            yield title, f"{server}/#/compare-runs?{query}&{_CLASSIC}"


def refresh(client: "MlflowClient", sweep: "Run") -> None:
    """If links to this sweep's views have been printed, give those views the columns that it has gained since."""
    if SAVED_VIEW + _key("leaderboard", sweep) in client.get_experiment(sweep.info.experiment_id).tags:
        _save_views(client, sweep)


def _save_views(client: "MlflowClient", sweep: "Run") -> list[View]:
    methods = _methods(client, sweep)
    views = [View("runs", "runs", _state("runs", sweep)), _leaderboard(sweep, methods)]
    views += [View(_key(name, sweep), name, _state(name, sweep)) for name in ("winners", "failures")]
    for method in methods:
        views += _trial_views(client, method)
    for view in views:
        name = view.title if view.key == "runs" else f"{sweep.info.run_name}: {view.title}"
        saved = {"name": name, "createdAt": sweep.info.start_time, "state": json.dumps(view.state)}
        client.set_experiment_tag(sweep.info.experiment_id, SAVED_VIEW + view.key, json.dumps(saved))
    return views


def _leaderboard(sweep: "Run", methods: list["Run"]) -> View:
    state = _state("leaderboard", sweep)
    logged = {key for method in methods for key in method.data.metrics}
    means = [key for key in sorted(logged) if key.startswith("test/") and not key.endswith(("_low", "_high"))]
    state["selectedColumns"] += [f"metrics.`{key}`" for key in means[:_MOST_COLUMNS]]
    if "test_loss" in logged and "rank" not in logged:  # as lspray 0.1 recorded a sweep
        state["orderByKey"] = "metrics.`test_loss`"
    return View(_key("leaderboard", sweep), "leaderboard", state)


def _trial_views(client: "MlflowClient", method: "Run") -> list[View]:
    """Return views that hold all of a method's trials between them. None has more than MLflow's table loads."""
    state, planned = _state("trials", method), method.data.params
    key, title = _key("trials", method), f"trials of {method.info.run_name}"
    if TRIALS in planned:
        space = {name.removeprefix(SPACE): _numbers(text) for name, text in planned.items() if name.startswith(SPACE)}
        count = int(planned[TRIALS])
    else:  # lspray 0.1 logged neither the plan nor the metrics that the axes and parts rest on
        trials = _trials(client, method, _PAGE + 1)
        space, count = {name: [] for trial in trials for name in trial.data.params}, len(trials)
    names = sorted(space)[:_MOST_COLUMNS]
    state["selectedColumns"] += [f"params.`{name}`" for name in names]
    (chart,) = state["compareRunCharts"]
    for name in names:
        if metric := _axis_metric(name, space[name]):
            chart["selectedMetrics"].insert(-1, metric)
        else:
            chart["selectedParams"].append(name)
    if count <= _PAGE:
        return [View(key, title, state)]
    if TRIALS not in planned:
        in_order = state | {"orderByKey": "attributes.start_time"}
        return [View(key, f"{title}, the first {_PAGE}", in_order)]
    each_search = int(planned[TRIALS_A_SEARCH])
    size = _PAGE // each_search * each_search or _PAGE  # whole searches, if one fits
    parts, views = math.ceil(count / size), []
    for part in range(min(parts, _MOST_PARTS)):
        within = f" AND metrics.`{ORDER}` >= {part * size} AND metrics.`{ORDER}` < {(part + 1) * size}"
        own = state | {"searchFilter": state["searchFilter"] + within}
        views.append(View(f"{key}-{part + 1}", f"{title}, part {part + 1} of {parts}", own))
    return views


def _axis_metric(name: str, values: list[float]) -> str | None:
    """Return the metric that spreads these values of a parameter over an axis, if they would otherwise crowd."""
    if not values:
        return None
    if max(values) == math.inf:
        return BOUNDED_ALPHA if name == "alpha" else None
    return log_metric(name) if min(values) > 0 and max(values) / min(values) >= _LOG_RATIO else None


def _numbers(described: str) -> list[float]:
    """Return the listed values of a parameter, or the ends of its range; nothing unless they are all numbers."""
    with suppress(ValueError, TypeError):
        axis = json.loads(described)
        return [float(value) for value in ((axis["low"], axis["high"]) if isinstance(axis, dict) else axis)]
    return []


def _state(view: str, run: "Run") -> dict[str, Any]:
    template = Template(resource("dashboards", "views.json").read_text(encoding="utf-8"))
    return dict(json.loads(template.substitute(sweep=run.data.tags[SWEEP], method_run=run.info.run_id))[view])


def _key(view: str, run: "Run") -> str:
    return f"{view}-{run.info.run_id[:12]}"


def _methods(client: "MlflowClient", sweep: "Run") -> list["Run"]:
    where = f"tags.level = 'method' AND tags.`{SWEEP}` = '{sweep.data.tags[SWEEP]}'"
    return sorted(search(client, [sweep.info.experiment_id], where), key=lambda run: run.info.start_time)


def _trials(client: "MlflowClient", method: "Run", most: int) -> list["Run"]:
    where = f"tags.`{PARENT}` = '{method.info.run_id}'"
    return list(client.search_runs([method.info.experiment_id], where, max_results=most))
