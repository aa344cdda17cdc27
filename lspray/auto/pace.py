"""From the cost of fits to time on the wall: how long a round should take, and which method is making it late."""

from dataclasses import dataclass

from lspray.auto.budget import Budget
from lspray.auto.growth import Growth, Size
from lspray.sweep.execution.dispatcher import Dispatcher

_TO_OWN_MLFLOW, _TO_A_SERVER = 0.002, 0.06  # seconds to write a trial
_TO_REPLAY_A_FIT = 0.0005  # seconds
_LATE = 2  # times what was expected
_PATIENCE = 0.15  # of the time that is left when a round starts
_TO_LOAD, _TO_COMPILE = 3, 30  # seconds that a method may take beyond its cost, on workers that have not run it yet


@dataclass
class Pace:
    """`slowness` is a round's wall time over what the costs of its fits predict. It is learnt from each round.

    `overhead` is the seconds that a round takes even if it has no new fit: planning, replaying and saving.
    """

    budget: Budget
    dispatcher: Dispatcher
    has_mlflow_server: bool
    slowness: float = 1.3
    overhead: float = 1.0

    def wall(self, work: float) -> float:
        """Return the wall time for `work` seconds of one worker."""
        return self.slowness * work / self.dispatcher.pool.slots

    def finishing(self, growth: Growth, size: Size) -> float:
        """Return the seconds that it takes at the end to write the report, and MLflow's runs and models."""
        trials = sum(size.trials.values()) * len(growth.outers) * size.repeats
        to_mlflow = 0.3 * len(size.trials) + trials * (_TO_A_SERVER if self.has_mlflow_server else _TO_OWN_MLFLOW)
        # The overhead is the same kind of work as the report, so it shows how large that is and how busy the machine.
        return 1 + 2 * self.overhead + to_mlflow

    def affordable_work(self, growth: Growth, size: Size) -> float:
        """Return the seconds of one worker that another round can have, if the sweep is to end at this size."""
        return (self.budget.left - self.finishing(growth, size) - self.overhead) / self.wall(1)

    def learn_overhead(self, fits: int, planning_and_saving: float) -> None:
        self.overhead = planning_and_saving + _TO_REPLAY_A_FIT * fits

    def learn_slowness(self, work: float, wall: float) -> None:
        """Take note that a round with `work` seconds of new fits took `wall` seconds. A short one says little."""
        fitting = wall - self.overhead
        if fitting > 2 and work > 0:
            self.slowness = min(max(fitting * self.dispatcher.pool.slots / work, 0.8), 4)


class Watchdog:
    """Watches one round. `expected` has the seconds of one worker that each method's new fits should take."""

    def __init__(self, pace: Pace, expected: dict[str, float], compiling: set[str]) -> None:
        self._budget, self._dispatcher = pace.budget, pace.dispatcher
        self._patience = _PATIENCE * pace.budget.left
        self._late_at = pace.budget.used + _LATE * pace.wall(sum(expected.values())) + self._patience
        self._allowed = {
            name: self._dispatcher.busy_seconds[name] + _LATE * work + (_TO_COMPILE if name in compiling else _TO_LOAD)
            for name, work in expected.items()
        }
        self._fits_done, self._last_fit_at = 0, pace.budget.used

    def slow_method(self, fits_done: int) -> str | None:
        """Return the method to stop, if the round is late or stands still and one is taking far more than its share."""
        now = self._budget.used
        if fits_done != self._fits_done:
            self._fits_done, self._last_fit_at = fits_done, now
        if now < self._late_at and now - self._last_fit_at < self._patience:
            return None
        running = self._dispatcher.running_families()
        excess = {
            name: self._dispatcher.busy_seconds[name] - allowed
            for name, allowed in self._allowed.items()
            if name in running
        }
        worst = max(excess, key=excess.__getitem__, default=None)
        return worst if worst and excess[worst] > 0 else None
