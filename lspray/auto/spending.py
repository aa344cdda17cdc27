"""Spending a budget on ever larger rounds, each of which reuses the fits of those before.

The first round is the smallest that gives an honest result, and it is finished however long it takes. Every later one
has all the trials of the one before, on as many splits or more. The clock decides how many rounds there are and how
large, and no loss does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

from lspray.auto.budget import Budget
from lspray.auto.costs import Cost
from lspray.auto.designs import Design, Designs, most_repeats
from lspray.auto.draft import Draft, starts_slowly
from lspray.auto.growth import Growth, Size
from lspray.auto.pace import Pace, Watchdog
from lspray.auto.place import Earlier
from lspray.auto.rounds import Keeper, Round
from lspray.auto.timing import Timer
from lspray.errors import RunError
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.run import search_all

_TO_START_WORKERS = 10  # seconds; with less left, they would be up too late to be of use
# These are shares of the budget.
_OVERRUN = 0.1  # by which a round may run over before it is given up
_QUICK_OPENING = 0.1  # a first round that takes no more need not wait for a cheaper method to be timed
_WAIT_FOR_ALL_TIMINGS, _WAIT_FOR_MOST_TIMINGS = 0.15, 1 / 3
# These are shares of the time that is left.
_FIRST_TRIALS = 0.45  # for one trial of each method that is wanted, under the design that is chosen
_SAFETY = 0.9
_LARGEST_ROUND = 0.6


class _GivenUp(Exception):
    """Ends a round early. `slow` are the methods that were holding it up."""

    def __init__(self, slow: list[str]) -> None:
        self.slow = slow


@dataclass
class Spender:
    """`workers` does the fits. `in_process`, if given, does those of the first round, without waiting for Ray."""

    draft: Draft
    designs: Designs
    budget: Budget
    keeper: Keeper
    workers: Dispatcher
    in_process: Dispatcher | None = None
    has_mlflow_server: bool = False
    fits_run: int = field(default=0, init=False)  # in all the rounds

    def __post_init__(self) -> None:
        self._watcher = self.keeper.watcher
        self._timer = Timer(self.draft, self.workers, self.budget, self._watcher.say)
        self._pace = Pace(self.budget, self.workers, self.has_mlflow_server)
        self._stopped: list[str] = []
        self._has_apologised = False

    @property
    def stopped(self) -> list[str]:
        """The methods whose fits were broken off, as they took far longer than there was time for."""
        return list(dict.fromkeys([*self._timer.too_slow, *self._stopped]))

    @property
    def untried(self) -> list[str]:
        """The methods that are not in the result for lack of time alone."""
        accounted_for = {*self._last.size.trials, *self.stopped, *self._timer.errors}
        return [name for name in self.draft.arms if name not in accounted_for]

    def shortfalls(self) -> list[str]:
        """Return sentences that name the methods which were stopped, and those for which there was no time."""
        sentences = []
        for name in self.stopped:
            kept = "its earlier trials are kept" if name in self._last.size.trials else "it is not in the results"
            sentences.append(f"{name} was stopped, as it was too slow for the time that was left; {kept}.")
        if self.untried:
            sentences.append(f"The budget left no time for {', '.join(self.untried)}; a larger one goes on from here.")
        return sentences

    def begin(self, earlier: Earlier | None) -> None:
        """Get a first round. Only that of an `earlier` call can be missed, if the ledger has lost its fits."""
        if earlier:
            self._resume(earlier)
            return
        quick = self.draft.quick_learner()
        if quick and self.in_process:
            if self.budget.left > _TO_START_WORKERS:
                self._timer.start()
            self._open_with(quick, self.in_process)
        tried: set[str] = set()
        start = self.budget.used
        while self.keeper.last is None:
            self._timer.start()
            self._wait_until(lambda: not self._timer.pending or self._has_good_opener(tried, start))
            if not (openers := self._openers(tried)):
                raise RunError("every method fails on this data; the warnings above say why")
            tried.add(name := min(openers, key=openers.__getitem__))
            self._open_with(name, self.workers)

    def grow(self) -> None:
        """Run larger and larger rounds until the time, or all that is worth trying, is used up."""
        if self.budget.left < _TO_START_WORKERS and not self._timer.costs:
            return
        self._timer.start()
        self._wait_until(self._knows_enough_costs)
        while self._has_time():
            design, size = self._next_round()
            if design is not self._last.design or size != self._last.size:
                if not self._try_round(design, size):
                    break
            elif pending := self._timer.pending:
                self._wait_until(lambda: self._timer.pending != pending or not self._has_time())
            else:
                break

    # The first round

    def _resume(self, earlier: Earlier) -> None:
        def check(counts: Counts) -> None:
            if self.budget.left < 0 and self.workers.running_families():
                raise _GivenUp([])

        try:
            self._run(earlier.design, earlier.size, self.workers, check)
        except _GivenUp:
            self._watcher.say("The ledger lacks the fits of the earlier result, and there is no time to repeat them.")

    def _open_with(self, learner: str, dispatcher: Dispatcher) -> None:
        self._run(
            self.designs.cheapest, self._opening_size(learner), dispatcher, lambda counts: self._apologise_if_late()
        )

    def _opening_size(self, learner: str) -> Size:
        dummies = [name for name, arm in self.draft.arms.items() if arm.method.base == "dummy"]
        return Size(dict.fromkeys([learner, *dummies], 1))

    def _openers(self, tried: set[str]) -> dict[str, float]:
        """Return the wall time of a first round with each learner that has been timed."""
        outers = self.designs.cheapest.outers
        return {
            name: self._pace.wall(cost.of_trial(outers) + cost.of_refits(outers))
            for name, cost in self._timer.costs.items()
            if name in self.draft.learners and name not in tried
        }

    def _has_good_opener(self, tried: set[str], start: float) -> bool:
        """A method is good enough once waiting for the other timings could save little.

        That is so when its round is no longer than the wait since `start`. Reading and encoding the data are no part of
        that wait: after them, a long first round would leave no time for any other method.
        """
        self._apologise_if_late()
        good_enough = max(_QUICK_OPENING * self.budget.seconds, self.budget.used - start)
        return any(seconds <= good_enough for seconds in self._openers(tried).values())

    def _apologise_if_late(self) -> None:
        if self.budget.left < 0 and not self._has_apologised:
            self._has_apologised = True
            self._watcher.say(
                "The budget is too small for even one round. The smallest is being finished all the same."
            )

    # The later rounds

    @property
    def _last(self) -> Round:
        assert self.keeper.last
        return self.keeper.last

    def _has_time(self) -> bool:
        return self._pace.affordable_work(self._growth(self._last.design), self._last.size) > 0

    def _knows_enough_costs(self) -> bool:
        """The design depends on the costs, so it waits a little for all, and longer for the lead's and most others."""
        pending = [name for name in self._timer.pending if name in self.draft.learners]
        if not pending or not self._has_time():
            return True
        used = self.budget.used / self.budget.seconds
        if self.draft.lead not in pending and 2 * len(pending) < len(self.draft.learners):
            return used > _WAIT_FOR_ALL_TIMINGS
        return used > _WAIT_FOR_MOST_TIMINGS and bool(self._timer.costs)

    def _costs(self) -> dict[str, Cost]:
        costs = dict(self._timer.costs)
        for arm, searches in self._last.searches.items():
            if not arm.is_ensemble:
                timed = costs.get(arm.method.name)
                costs[arm.method.name] = Cost.measured(searches, timed.power if timed else 1)
        return costs

    def _growth(self, design: Design) -> Growth:
        costs, size = self._costs(), self._last.size
        trials = {name: most for name, most in self.draft.most_trials.items() if name in costs}
        for name in self.stopped:
            trials[name] = size.trials.get(name, 0)
        # A repeat makes joining dearer for the methods that are still being timed.
        can_repeat = self._can_change_splits() and not self._timer.pending
        repeats = most_repeats(design, self.draft.data) if can_repeat else size.repeats
        return Growth(costs, design.outers, Size(trials, repeats), self.draft.lead)

    def _can_change_splits(self) -> bool:
        """New splits need new fits of every method, which one that was stopped must not be asked for."""
        return not any(name in self._last.size.trials for name in self.stopped)

    def _next_round(self) -> tuple[Design, Size]:
        """Return the design and the size of the next round, or those of the last if there is no time for more."""
        last = self._last
        is_opening = sum(name in self.draft.learners for name in last.size.trials) == 1
        if is_opening and (design := self._most_thorough(self._suits_most_methods)) is not last.design:
            return design, self._next_size(design)
        size = self._next_size(last.design)
        if size == last.size and not self._timer.pending:
            # With nothing more to add, what time is left may pay for the same trials on better splits.
            return self._most_thorough(self._suits_the_same_trials), size
        return last.design, size

    def _most_thorough(self, suits: Callable[[Design], bool]) -> Design:
        """Return the most thorough design that `suits`, or else that of the last round."""
        above = self.designs.above(self._last.design) if self._can_change_splits() else ()
        return [self._last.design, *takewhile(suits, above)][-1]

    def _suits_the_same_trials(self, design: Design) -> bool:
        growth, size = self._growth(design), self._last.size
        return growth.seconds(size) <= _SAFETY * self._pace.affordable_work(growth, size)

    def _suits_most_methods(self, design: Design) -> bool:
        """Say whether the design leaves ample time for a trial of the lead and of the cheaper two thirds.

        A lavish design must leave time for all the methods.
        """
        if design.is_lavish and any(name in self.draft.learners for name in self._timer.pending):
            return False
        growth, size = self._growth(design), self._last.size
        learners = [name for name in self.draft.learners if growth.most.trials.get(name)]
        learners.sort(key=lambda name: growth.seconds_of(name, Size({name: 1})))
        wanted = learners if design.is_lavish else learners[: 1 + 2 * len(learners) // 3]
        if self.draft.lead in learners:
            wanted = [*wanted, self.draft.lead]
        first_trials = Size(dict.fromkeys(wanted, 1) | size.trials, size.repeats)
        return growth.seconds(first_trials) <= _FIRST_TRIALS * self._pace.affordable_work(growth, first_trials)

    def _next_size(self, design: Design) -> Size:
        """A round has a few times the work so far, so that an estimate that is wrong loses little."""
        growth, size = self._growth(design), self._last.size
        # More trials are also more to write at the end.
        largest = growth.grown(size, self._pace.affordable_work(growth, size))
        work = _SAFETY * self._pace.affordable_work(growth, largest)
        if design is not self._last.design:
            work -= growth.seconds(size)
        if self._timer.pending:
            work /= 2  # the rest is for the methods that are still being timed
        # No round is made so short that most of it is overhead.
        worthwhile = 4 * self._pace.overhead / self._pace.wall(1)
        at_most = min(max(3 * growth.seconds(size), work / 8), _LARGEST_ROUND * work)
        return growth.towards(size, work, max(at_most, worthwhile))

    def _new_work(self, design: Design, size: Size, before: Round) -> dict[str, float]:
        """Return the seconds of one worker that each method needs, beyond the fits of the round `before`."""
        growth = self._growth(design)
        done = before.size if design is before.design else Size({})
        return {name: growth.seconds_of(name, size) - growth.seconds_of(name, done) for name in size.trials}

    def _try_round(self, design: Design, size: Size) -> bool:
        """Return False if there is no going on, as every learner has failed in this round."""
        before, start = self._last, self.budget.used
        give_up_at = (1 + _OVERRUN) * self.budget.seconds - self._pace.finishing(self._growth(design), size)
        expected = self._new_work(design, size, before)
        stoppable = {name: work for name, work in expected.items() if name not in self.stopped}
        compiling = {name for name in size.trials if starts_slowly(self.draft.arms[name])}
        watchdog = Watchdog(self._pace, stoppable, compiling)

        def check(counts: Counts) -> None:
            if slow := watchdog.slow_method(counts.run):
                raise _GivenUp([slow])
            if self.budget.used > give_up_at and (running := self.workers.running_families()):
                raise _GivenUp([name for name in self.draft.learners if name in running])

        try:
            self._run(design, size, self.workers, check)
        except _GivenUp as given_up:
            self._stopped += given_up.slow
            return True
        if self._last is before:
            return False
        # A round that an earlier call has paid for says nothing of this machine.
        if 2 * self._last.counts.run > self._last.counts.done - before.counts.done:
            self._pace.learn_slowness(sum(self._new_work(design, size, before).values()), self.budget.used - start)
        return True

    # Any round

    def _run(self, design: Design, size: Size, dispatcher: Dispatcher, check: Callable[[Counts], None]) -> None:
        """Run a round, and keep it if any learner has a result. `check` is called often, and may give the round up."""
        start = self.budget.used
        plan = self.draft.planned(size.trials, design.repeated(size.repeats))
        planning = self.budget.used - start
        counts = Counts(plan.fits)
        scheduler = Scheduler(dispatcher, counts, keeps_data=True)

        def tick() -> None:
            self._timer.poll()
            self._watcher.working(f"{counts.done:,} of at most {counts.total:,} fits of this round")
            if scheduler.unanswered:
                check(counts)

        try:
            searches = search_all(plan, scheduler, self._watcher.trial, tick)
        except _GivenUp as given_up:
            dispatcher.withdraw(scheduler, cancel=given_up.slow)
            raise
        finally:
            self.fits_run += counts.run
        finished = Round(design, size, plan, searches, counts)
        if finished.has_result_of(self.draft.learners):
            start = self.budget.used
            self.keeper.keep(finished)
            self._pace.learn_overhead(counts.done, planning + self.budget.used - start)

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        """Let the timing go on."""
        while not is_ready():
            self._watcher.working(f"compiling and timing {', '.join(self._timer.pending)}")
            self.workers.advance()
            self._timer.poll()
