"""What a running sweep tells MLflow."""

from pathlib import Path
from typing import Any

from lspray.report import markdown_summary
from lspray.stats.results import Results
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Arm, Plan
from lspray.sweep.progress import Watcher
from lspray.sweep.search.trials import Trial
from lspray.tracking.entries import Entries
from lspray.tracking.mirror import Mirror
from lspray.tracking.target import Target


class Tracker:
    """Call `begin`, then `trial` and `progress` often, then `finish` once the files are written; `close` always."""

    _mirror: Mirror

    def __init__(self, plan: Plan, record: dict[str, Any], folder: Path, target: Target, watcher: Watcher) -> None:
        self._plan, self._folder, self._target, self._watcher = plan, folder, target, watcher
        self._entries = Entries(record, folder.absolute())

    def begin(self) -> "Tracker":
        self._mirror = Mirror(self._target, self._plan.name, self._entries.key, self._folder, self._watcher.say)
        self._mirror.write(self._entries.sweep())
        for arm in self._plan.arms:
            self._mirror.write(self._entries.method(arm.condition.name, arm.method.name))
        return self

    def trial(self, arm: Arm, trial: Trial) -> None:
        self._mirror.write(self._entries.trial(arm.condition.name, arm.method.name, trial))

    def progress(self, counts: Counts) -> None:
        self._mirror.listen()

    def finish(self, results: Results) -> None:
        for result in (*results["results"], *results["failures"]):
            self._mirror.write(self._entries.method(result["condition"], result["method"], result))
        self._mirror.write(self._entries.sweep(results, markdown_summary(results)))
        self._mirror.finish()
        self._watcher.run_id = self._mirror.run_id

    def close(self) -> None:
        self._mirror.close()
