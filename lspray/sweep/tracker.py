"""What a running sweep tells MLflow."""

import os
import secrets
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from lspray.report import markdown_summary
from lspray.stats.results import Results
from lspray.support.files import digest, strict, write_whole
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Arm, Plan
from lspray.sweep.progress import Watcher
from lspray.sweep.search.trials import Trial
from lspray.sweep.store.ledger import parse_url
from lspray.tracking.entries import Entries, Entry, method_params
from lspray.tracking.errors import NotMirroredError
from lspray.tracking.mirror import Mirror, Standby
from lspray.tracking.runs import Mirrored
from lspray.tracking.target import Target

_PROGRESS_SECONDS = 5
_PLACES = {"path", "test_path", "root", "truth", "join", "loader_path"}
# In the record's key already, or of no effect on the results.
_OTHERWISE_KNOWN = {"data", "data_dir", "conditions", "methods", "model", "search", "resources"}


class Tracker:
    """Call `begin`, then `trial` and `progress` often, then `methods`, then `finish`; `close` always."""

    _mirror: Mirror

    def __init__(
        self, plan: Plan, record: dict[str, Any], folder: Path, target: Target, watcher: Watcher, ledger: str | None
    ) -> None:
        """`ledger` is the URL of the user's own ledger, if they gave one."""
        self._ledger, self._arms = ledger, {(arm.condition.name, arm.method.name): arm for arm in plan.arms}
        self._plan, self._folder, self._target, self._watcher = plan, folder, target, watcher
        self._entries = Entries(record, folder.absolute(), _reading(plan, record))
        self._leaders: dict[tuple[str, str], dict[int, tuple[float, int]]] = {}
        self._shown_at, self._shown = time.monotonic(), -1

    def begin(self, standby: Standby | None = None) -> "Tracker":
        """With `standby`, the sweep is taken to have begun when that did."""
        sweep = Mirrored(self._plan.name, self._entries.key, _owner(self._folder, self._ledger))
        self._mirror = Mirror(self._target, sweep, self._folder, self._watcher.say, standby)
        methods = [self._entries.method(*names, _params(arm)) for names, arm in self._arms.items()]
        for entry in self._entries.sweep(), *methods:
            self._mirror.write(replace(entry, seconds=entry.at - self._mirror.since))
        return self

    def trial(self, arm: Arm, trial: Trial) -> None:
        names = arm.condition.name, arm.method.name
        search = trial.outer % len(arm.condition.outers)  # the search for the final model is -1, and comes last
        self._mirror.write(self._entries.trial(*names, trial, search * arm.method.trials + trial.number))
        if trial.state == "complete":
            leaders, rank = self._leaders.setdefault(names, {}), (trial.loss, trial.number)
            leaders[trial.outer] = min(rank, leaders.get(trial.outer, rank))

    def progress(self, counts: Counts) -> None:
        self._mirror.listen()
        if time.monotonic() - self._shown_at >= _PROGRESS_SECONDS and counts.done != self._shown:
            self._shown_at, self._shown = time.monotonic(), counts.done
            self._mirror.progress(self._entries.progress(counts.done, counts.total, self._watcher.best))

    def methods(self, results: Results) -> list[Entry]:
        """Needs the models' files. MLflow takes them while the report is written."""
        methods = [self._method(results, result) for result in (*results["results"], *results["failures"])]
        for entry in methods:
            self._mirror.write(entry)
        return methods

    def finish(self, results: Results, methods: list[Entry]) -> None:
        """Raises `NotMirroredError` if a server has refused part of the sweep, or lacks what nothing else will keep."""
        self._mirror.write(self._entries.sweep(results, markdown_summary(results), methods))
        self._mirror.finish()
        self._watcher.run_id, missing = self._mirror.run_id, self._mirror.missing
        if not missing:
            return
        cure = "Once that is put right, the same command adds it, and fits nothing again."
        if os.environ.get("LSPRAY_TEMPORARY_STORE", "").lower() in ("1", "true"):
            raise NotMirroredError(f"MLflow lacks {missing}, and the store is temporary. {cure}")
        if not self._mirror.refused:
            self._watcher.say(f"MLflow is behind: it lacks {missing}. Run the same command again, and it catches up.")
        elif self._target.given:
            raise NotMirroredError(f"MLflow did not take {missing}. Everything is in {self._folder}. {cure}")
        else:
            self._watcher.say(f"warning: MLflow did not take {missing}. {cure}")

    def close(self) -> None:
        self._mirror.close()

    def _method(self, results: Any, result: Any) -> Entry:
        condition, method = result["condition"], result["method"]
        leaders = self._leaders.get((condition, method), {})
        winners = [(outer, number) for outer, (_, number) in sorted(leaders.items())]
        best = results.get("best") or {verdict["condition"]: verdict["best"] for verdict in results["verdicts"]}
        params, rank = _params(self._arms[condition, method]), _rank(results["results"], result, best.get(condition))
        return self._entries.method(condition, method, params, result, winners, best.get(condition) == method, rank)


def _params(arm: Arm) -> dict[str, Any]:
    space = {name: axis.describe() for name, axis in arm.method.space.items()}
    written = {name: axis.get("values", axis) for name, axis in space.items()}
    return method_params(arm.method.base, written, arm.method.trials, len(arm.condition.outers))


def _rank(results: list[Any], result: Any, best: str | None) -> int:
    """Return a method's place in its condition. Of losses that differ only by rounding, the best method's is first."""
    rivals = [rival for rival in results if rival["condition"] == result["condition"]]
    rivals.sort(key=lambda rival: (float(f"{rival['mean']:.10g}"), rival["method"] != best))
    return rivals.index(result) + 1 if result in rivals else len(rivals) + 1


def _owner(folder: Path, ledger: str | None) -> str:
    """Return a name for the lock that this driver holds: two drivers with one owner never run at once.

    A PostgreSQL ledger locks the sweep for every machine. Otherwise the lock is that of the sweep's folder.
    """
    if ledger and (url := parse_url(ledger)).get_backend_name() == "postgresql":
        return digest([url.host, url.port, url.database])
    file = folder / ".owner"
    if not file.exists():
        write_whole(file, secrets.token_hex(16))
    return digest(file.read_bytes().hex())


def _reading(plan: Plan, record: dict[str, Any]) -> str:
    """What no fit sees, though the models and the files do: names, the layout of the data, and what is reported."""
    conditions = []
    for condition in plan.conditions:
        layout = condition.written.data.model_dump(mode="json", exclude=_PLACES, exclude_defaults=True)
        conditions.append([condition.data.feature_names, condition.data.names, layout])
    return digest([conditions, strict({k: v for k, v in record["sweep"].items() if k not in _OTHERWISE_KNOWN})])
