"""Brings MLflow's runs to the state of their entries. Any step can be cut short and redone without a duplicate."""

import json
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lspray.support.redact import redact
from lspray.tracking import views
from lspray.tracking.direct import Tables
from lspray.tracking.entries import DESCRIPTION, Entry, param_texts
from lspray.tracking.runs import (
    ALL,
    KEY,
    LAST_RUN,
    NAME,
    OWNER,
    PARENT,
    SWEEP,
    SWEEPS,
    Mirrored,
    follow_deletions,
    search,
)
from lspray.tracking.target import Target

CONTENT, ATTACHED, MISSING, WINNER = "lspray.content", "lspray.attached", "not_mirrored", "winner"
_ENDED = ("FINISHED", "FAILED")
_WINNER_MARK = " (winner)"
# MLflow shows a page in a frame from which no link to another file works, so its copy of the report ends with this.
REPORT_ENDING = (
    b'<style>a[href^="evidence"] { pointer-events: none; color: inherit; text-decoration: none }'
    b'a[href^="evidence"]::after { content: " (choose evidence.html in the list of artifacts)" }</style>\n'
)


class _Run(NamedTuple):
    """With its entry's status, and the entry's content in its tag CONTENT, a run is whole."""

    id: str
    status: str
    started: int
    ended: int | None
    title: str
    tags: dict[str, str]


class Writer:
    """Writes one sweep. On a server, other users may be writing sweeps of the same name to the same experiment."""

    def __init__(self, target: Target, sweep: Mirrored) -> None:
        self.client, self._target, self._mirrored = target.connect(create=True), target, sweep
        self.experiment = self._experiment(target.experiment_name(sweep.name), target.artifacts)
        self._sweep = self._sweep_tag()
        self._tables = None if target.given else Tables.open(target.database)
        self.runs: dict[str, _Run] = {}
        for run in search(self.client, [self.experiment], f"tags.`{SWEEP}` = '{self._sweep}'"):
            info, tags = run.info, run.data.tags
            kept = {key: tags[key] for key in (CONTENT, ATTACHED, MISSING, WINNER, PARENT, "error") if key in tags}
            self.runs[tags[KEY]] = _Run(info.run_id, info.status, info.start_time, info.end_time, info.run_name, kept)

    def write(self, entry: Entry) -> None:
        """All of an entry but its files and model."""
        run, is_trial = self.runs.get(entry.key), entry.tags["level"] == "trial"
        if run and entry.parent and run.tags.get(PARENT) != self.runs[entry.parent].id:
            self._tag(run, {PARENT: self.runs[entry.parent].id})  # its parent was deleted, and has been made again
        if run and not entry.parent:
            self._tag(run, {LAST_RUN: str(entry.times[1]), OWNER: self._mirrored.owner})
        changed = not run or run.tags.get(CONTENT) != entry.content
        if run and run.status in _ENDED and entry.status == "RUNNING":
            return  # a sweep that has ended is being replayed
        if run and run.status == entry.status and not changed:
            return
        if run and is_trial and changed:
            # A retried fit has changed this trial, and parameters cannot be logged again.
            self.client.delete_run(run.id)
            run = None
        if not run:
            run = self.runs[entry.key] = self._create(entry, is_trial)
            if is_trial and self._tables:
                return
        # A value logged twice with one timestamp is stored once. Values that replace a failed run's need a later one.
        self._log(run, entry, entry.times[1] if run.status in _ENDED else run.started)
        if not is_trial:
            self._mark_winners(entry)
            if "error" in run.tags and "error" not in entry.tags:
                self._untag(run, "error")
            self._tag(run, entry.tag_texts | {CONTENT: entry.content})
        ended = run.ended if run.status in _ENDED else entry.times[1]
        if entry.status != "RUNNING":
            self.client.set_terminated(run.id, entry.status, max(ended or 0, run.started))
        elif run.status != "RUNNING":
            self.client.update_run(run.id, "RUNNING")
        self.runs[entry.key] = run._replace(status=entry.status, ended=ended)

    def attach(self, entry: Entry) -> None:
        """The files and the model of an entry that is written. They go to another store, which can fail by itself."""
        run = self.runs[entry.key]
        if run.status != entry.status or run.tags.get(ATTACHED) == entry.content:
            return
        for path in entry.files:
            self._attach_file(run, path)
        if entry.model:
            self._attach_model(run, entry)
        if MISSING in run.tags:
            self._untag(run, MISSING)
        self._tag(run, {ATTACHED: entry.content})

    def note_missing(self, entry: Entry, cause: str) -> None:
        self._tag(self.runs[entry.key], {MISSING: f"{'the model' if entry.model else 'the files'}: {cause}"})

    def progress(self, entry: Entry) -> None:
        if (run := self.runs.get(entry.key)) and run.status == "RUNNING":
            self._log(run, entry, entry.times[1])
            self._tag(run, entry.tag_texts)

    def tidy(self) -> None:
        """As the sweep ends, bring the rest of its experiment up to date."""
        self._close_running()
        follow_deletions(self.client, [self.experiment], spare=self._sweep)
        if sweep := self.runs.get(self._mirrored.key):
            views.refresh(self.client, self.client.get_run(sweep.id))

    def _close_running(self) -> None:
        """Mark as killed what this sweep left running if it was stopped, and what its owner's earlier drivers left."""
        running = list(
            search(self.client, [self.experiment], f"attributes.status = 'RUNNING' AND tags.`{SWEEP}` != ''")
        )
        own = {self._sweep} | {
            run.data.tags[SWEEP] for run in running if run.data.tags.get(OWNER) == self._mirrored.owner
        }
        for run in running:
            if run.data.tags[SWEEP] in own or not self._target.given:
                self.client.set_terminated(run.info.run_id, "KILLED")

    def _sweep_tag(self) -> str:
        """Return the tag of this sweep's runs. It is the key, unless another owner was running the very same sweep."""
        key, owner = self._mirrored.key, self._mirrored.owner
        if not self._target.given:
            return key
        apart = f"{key}-{owner[:8]}"
        for run in search(self.client, [self.experiment], f"tags.`{KEY}` = '{key}'"):
            tags = run.data.tags
            is_anothers = tags[SWEEP] == key and run.info.status == "RUNNING" and tags.get(OWNER, owner) != owner
            if is_anothers or tags[SWEEP] == apart:
                return apart
        return key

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

    def _create(self, entry: Entry, is_trial: bool) -> _Run:
        tags = {KEY: entry.key, SWEEP: self._sweep, "level": entry.tags["level"], "mlflow.source.name": "lspray"}
        title, (started, ended) = entry.title, entry.times
        if entry.parent:
            tags[PARENT] = self.runs[entry.parent].id
        else:
            tags |= {NAME: self._mirrored.name, LAST_RUN: str(ended), OWNER: self._mirrored.owner}
            earlier = sum(1 for _ in search(self.client, [self.experiment], SWEEPS, ALL))
            title += f" #{earlier + 1}" if earlier else ""
        if is_trial:  # its tags never change, and cost less here than in a later call
            tags |= entry.tag_texts | {CONTENT: entry.content}
        kept = {key: tags[key] for key in (PARENT, CONTENT) if key in tags}
        if is_trial and self._tables:
            run_id, _ = self._tables.add_run(self.experiment, entry, tags)
            return _Run(run_id, entry.status, started, ended, title, kept)
        run_id = self.client.create_run(self.experiment, started, tags, title).info.run_id
        return _Run(run_id, "RUNNING", started, None, title, kept)

    def _mark_winners(self, method: Entry) -> None:
        if method.status == "RUNNING" or not method.parent:
            return
        for key, run in self.runs.items():
            if key.startswith(f"{method.key}.") and (key in method.winners) != (WINNER in run.tags):
                plain = run.title.removesuffix(_WINNER_MARK)
                marked = plain[:240] + _WINNER_MARK
                if key in method.winners and self._tables:
                    self._tables.rename(run.id, marked, {WINNER: "true"})
                    run.tags[WINNER] = "true"
                elif key in method.winners:
                    self._tag(run, {WINNER: "true", "mlflow.runName": marked})
                else:
                    self.client.update_run(run.id, name=plain)
                    self._untag(run, WINNER)

    def _attach_file(self, run: _Run, path: Path) -> None:
        if path.name != "report.html":
            return self.client.log_artifact(run.id, str(path))
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, path.name)
            copy.write_bytes(path.read_bytes() + REPORT_ENDING)
            self.client.log_artifact(run.id, str(copy))

    def _attach_model(self, run: _Run, entry: Entry) -> None:
        from lspray.tracking.pyfunc import log_model

        assert entry.model and entry.parent
        setting = param_texts(json.loads(entry.tags["final_params"]) or {})
        name = f"{self.runs[entry.parent].title} {entry.title}"
        model = log_model(self.client, self.experiment, run.id, entry.model, name, setting)
        figures = {key: values for key, values in entry.metrics.items() if len(values) == 1}
        self._log(run, replace(entry, metrics=figures, params={}), run.started, model)
        uri = json.dumps(self._target.browser_url or redact(self._target.uri), ensure_ascii=False)
        lines = f'import mlflow\n\nmlflow.set_tracking_uri({uri})\nmodel = mlflow.pyfunc.load_model("models:/{model}")'
        usage = f"Load the model with:\n\n```python\n{lines}\n```"
        self._tag(run, {"model_uri": f"models:/{model}", DESCRIPTION: f"{usage}\n\n{entry.notes[DESCRIPTION][:7000]}"})

    def _log(self, run: _Run, entry: Entry, when: int, model: str | None = None) -> None:
        from mlflow.entities import Metric, Param

        metrics = [Metric(key, value, when, step, model_id=model) for key, step, value in entry.points]
        self.client.log_batch(run.id, metrics, [Param(*param) for param in entry.param_texts.items()])

    def _tag(self, run: _Run, tags: dict[str, str]) -> None:
        """Apart from the metrics: the client splits a long batch, and could write the tags before the last metric."""
        from mlflow.entities import RunTag

        self.client.log_batch(run.id, tags=[RunTag(*tag) for tag in tags.items()])
        run.tags.update(tags)

    def _untag(self, run: _Run, key: str) -> None:
        self.client.delete_tag(run.id, key)
        del run.tags[key]
