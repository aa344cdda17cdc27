"""Brings MLflow's runs to the state of their entries. Any step can be cut short and redone without a duplicate."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from lspray.tracking.direct import Tables
from lspray.tracking.entries import Entry
from lspray.tracking.target import Target

KEY, SWEEP, CONTENT, PARENT = "lspray.key", "lspray.sweep", "lspray.content", "mlflow.parentRunId"


class _Run(NamedTuple):
    id: str
    status: str
    started: int
    content: str | None  # of the entry that its tags are from; with that entry's status too, the run is whole


def search(client: Any, experiments: list[str], where: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs(experiments, where, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


class Writer:
    """The only writer of its experiment: the driver holds the sweep's lock."""

    def __init__(self, target: Target, name: str, sweep: str) -> None:
        self.client, self._sweep = target.connect(create=True), sweep
        self.experiment = self._experiment(name, target.artifacts)
        self._tables = None if target.given else Tables.open(target.database)
        self.runs: dict[str, _Run] = {}
        for run in search(self.client, [self.experiment], f"tags.`{SWEEP}` = '{sweep}'"):
            info, tags = run.info, run.data.tags
            self.runs[tags[KEY]] = _Run(info.run_id, info.status, info.start_time, tags.get(CONTENT))

    def write(self, entry: Entry) -> None:
        run, is_trial = self.runs.get(entry.key), entry.tags["level"] == "trial"
        if run and run.status == entry.status and run.content == entry.content:
            return
        if run and entry.status == "RUNNING" and run.status == "FINISHED":
            return  # a finished sweep is being replayed
        if run and is_trial and run.content != entry.content:
            # A retried fit has changed this trial, and parameters cannot be logged again.
            self.client.delete_run(run.id)
            run = None
        tags = entry.tag_texts | {CONTENT: entry.content}
        if not run:
            first = {KEY: entry.key, SWEEP: self._sweep, "level": tags["level"], "mlflow.source.name": "lspray"}
            first |= {PARENT: self.runs[entry.parent].id} if entry.parent else {}
            first |= tags if is_trial else {}  # its tags never change, and cost less here than in a later call
            if self._tables and is_trial:
                run_id, started = self._tables.add_run(self.experiment, entry, first)
                self.runs[entry.key] = _Run(run_id, entry.status, started, entry.content)
                return
            info = self.client.create_run(self.experiment, tags=first, run_name=entry.title).info
            run = _Run(info.run_id, "RUNNING", info.start_time, None)
        self._attach(run, entry)
        self._log(run, entry, {} if is_trial else tags)
        if entry.status != "RUNNING":
            self.client.set_terminated(run.id, entry.status)
        elif run.status != "RUNNING":
            self.client.update_run(run.id, "RUNNING")
        self.runs[entry.key] = run._replace(status=entry.status, content=entry.content)

    def close_running(self) -> None:
        """Those of this run if it was stopped, and any that a killed driver left."""
        where = f"attributes.status = 'RUNNING' AND tags.`{SWEEP}` != ''"
        for run in list(search(self.client, [self.experiment], where)):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def _experiment(self, wanted: str, artifacts: str | None) -> str:
        """The name of a deleted experiment cannot be used again."""
        for attempt in count(1):
            name = wanted if attempt == 1 else f"{wanted} ({attempt})"
            found = self.client.get_experiment_by_name(name)
            if found is None:
                location = artifacts and f"{artifacts}/{time.time_ns():x}"
                return str(self.client.create_experiment(name, location))
            if found.lifecycle_stage == "active":
                break
        return str(found.experiment_id)

    def _attach(self, run: _Run, entry: Entry) -> None:
        for path in entry.files:
            if path.exists():  # a sweep without results has no report
                self.client.log_artifact(run.id, str(path))
        if entry.model:
            from lspray.tracking.pyfunc import log_model

            log_model(self.client, self.experiment, run.id, entry.model)

    def _log(self, run: _Run, entry: Entry, tags: dict[str, str]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        # A value logged twice with one timestamp is stored once. Values that replace a failed run's need a later one.
        replaces = run.status in ("FINISHED", "FAILED") and run.content != entry.content
        when = int(time.time() * 1000) if replaces else run.started
        metrics = [Metric(key, value, when, step) for key, step, value in entry.points]
        params = [Param(*param) for param in entry.param_texts.items()]
        # The client splits a batch that is too long, and so the tags could be written before the last metric.
        self.client.log_batch(run.id, metrics, params)
        if tags:
            self.client.log_batch(run.id, tags=[RunTag(*tag) for tag in tags.items()])
