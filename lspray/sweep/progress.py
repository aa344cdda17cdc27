"""Who is told how a sweep is going."""

import logging

from lspray.stats.results import Results
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Arm
from lspray.sweep.search.trials import Trial


class Watcher:
    """Logs notices, and keeps the best trial so far. The command line shows more."""

    def __init__(self) -> None:
        self.best: tuple[float, str] | None = None
        self.run_id: str | None = None
        self._errors: set[str] = set()

    def say(self, notice: str) -> None:
        logging.getLogger("lspray").warning("%s", notice)

    def begin(self, key: str) -> None:
        """The sweep with this key has its lock and its ledger."""

    def trial(self, arm: Arm, trial: Trial) -> None:
        name = arm.method.name if arm.condition.name == "default" else f"{arm.condition.name} / {arm.method.name}"
        if trial.state == "complete" and not arm.is_ensemble and (self.best is None or trial.loss < self.best[0]):
            self.best = trial.loss, name
        if trial.error and trial.error not in self._errors and len(self._errors) < 10:
            self._errors.add(trial.error)
            self.say(f"a trial of {name} failed: {trial.error}")

    def progress(self, counts: Counts) -> None:
        """Called often."""

    def end(self, results: Results) -> None:
        """The results are written, though MLflow may still be catching up."""
