"""Spending a budget: ever larger sweeps on one ledger, each of which reuses the fits of those before.

Every round is a whole, honest sweep. The clock decides how many rounds there are and how large, and no loss does.
The last round that finished is the one that is kept.
"""

import json
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lspray.auto.budget import Budget
from lspray.auto.costs import Cost, probe
from lspray.auto.designs import designs, most_repeats
from lspray.auto.draft import Draft
from lspray.auto.growth import Growth, Size
from lspray.cluster.pool import RayPool
from lspray.errors import RunError
from lspray.stats.results import Results
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.plan import Plan, make_plan
from lspray.sweep.progress import Watcher
from lspray.sweep.remote.upload import as_submitted
from lspray.sweep.run import RunOptions, execute, opened, search_all
from lspray.sweep.store.ledger import Ledger
from lspray.sweep.store.record import anchored_content, make_record
from lspray.sweep.store.results import Searches, summarise
from lspray.tracking.mirror import Standby
from lspray.tracking.target import Target

START_UP = 15.0  # seconds to start Ray and MLflow and to write the results, with nothing to fit
_DIRECT, _BY_CLIENT = 0.002, 0.06  # seconds to write a trial to the store's MLflow, and to another
_OVERRUN = 1.2
_SAFETY = 0.8  # of the time left, that a round is planned to take
_FIRST_ROUND = 0.4  # of the time, that one trial of each affordable method may take under the chosen protocol


class RoundWatcher(Watcher):
    def round(self, results: Results) -> None:
        """A round has finished, with these results."""


class _OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class _Round:
    size: Size
    plan: Plan
    searches: Searches
    counts: Counts


@dataclass
class _Spender:
    draft: Draft
    budget: Budget
    options: RunOptions
    watcher: RoundWatcher
    ledger: Ledger
    pool: RayPool
    run: int = 0  # fits, in all rounds
    slowness: float = 1.3  # a round's wall time over what its fits' costs predict
    replay: float = 0.0  # seconds to go through the last round again
    protocol: dict[str, Any] = field(default_factory=dict)

    def spend(self, earlier: dict[str, Any] | None) -> _Round:
        growth, size = self._design(self._probe(), earlier)
        try:
            last = self._round(size, stop_at=_OVERRUN * self.budget.seconds - self._finishing(size, growth))
        except _OutOfTime:
            raise self.budget.too_small(2 * self.budget.used) from None
        with suppress(_OutOfTime):
            while True:
                growth = replace(growth, costs=growth.costs | _measured(growth, last))
                if (size := self._next(growth, last.size)) == last.size:
                    break
                start, before = time.monotonic(), last
                last = self._round(
                    size, stop_at=(1 + _OVERRUN) / 2 * self.budget.seconds - self._finishing(size, growth)
                )
                self._learn(growth, before, last, time.monotonic() - start)
        if missed := [name for name in growth.costs if name not in last.size.trials]:
            self.watcher.say(f"note: the budget left no time for {', '.join(missed)}")
        return last

    def _probe(self) -> dict[str, Cost]:
        counts = Counts(0)

        def tick() -> None:
            if self.budget.left < 0:
                raise self.budget.too_small(2 * self.budget.used + START_UP)
            self.watcher.progress(counts)

        found = probe(self.draft, self._scheduler(counts), self.budget.seconds / 100, tick)
        self.run += counts.run
        for name, error in found.items():
            if isinstance(error, str):
                self.watcher.say(f"warning: {name} is left out, as it fails on this data: {error}")
        return {name: cost for name, cost in found.items() if isinstance(cost, Cost)}

    def _design(self, costs: dict[str, Cost], earlier: dict[str, Any] | None) -> tuple[Growth, Size]:
        """The most thorough protocol that leaves time for most methods, and the smallest sweep under it."""
        arms, asked = self.draft.arms, self.draft.content.get("protocol") or {}
        learners = [name for name in costs if arms[name].method.base != "dummy"]
        if not learners:
            raise RunError("every method fails on this data; the warnings above say why")
        trials = {name: self.draft.methods[name]["search"]["trials"] for name in costs}
        for protocol, outers in designs(self.draft.content, self.draft.data, earlier):
            self.protocol = protocol
            repeats = 1 if "repeats" in asked else most_repeats(self.protocol, self.draft.data)
            growth = Growth(costs, outers, Size(trials, repeats))
            learners.sort(key=lambda name: costs[name].of_trial(outers))
            most_of_them = Size(dict.fromkeys([next(iter(costs)), *learners[: 1 + 2 * len(learners) // 3]], 1))
            if self._wall(growth.seconds(most_of_them)) <= _FIRST_ROUND * self._usable(most_of_them, growth):
                break
        first = Size(dict.fromkeys([*(name for name in costs if name not in learners), *learners[:2]], 1))
        if (needed := self._wall(growth.seconds(first))) > self._usable(first, growth):
            raise self.budget.too_small(self.budget.used + self._finishing(first, growth) + 1.5 * needed)
        return growth, first

    def _next(self, growth: Growth, size: Size) -> Size:
        """A few times the work so far, so that an estimate that is wrong loses little."""
        seconds = _SAFETY * (self._usable(size, growth) - self.replay) / self._wall(1)
        # More trials are also more to write at the end.
        writing = self._finishing(growth.grown(size, seconds), growth) - self._finishing(size, growth)
        at_most = max(3 * growth.seconds(size), seconds / 8)
        return growth.towards(size, seconds - writing / self._wall(1), at_most)

    def _round(self, size: Size, stop_at: float) -> _Round:
        protocol = self.protocol | ({"repeats": size.repeats} if size.repeats > 1 else {})
        plan = make_plan(self.draft.sweep(size.trials, protocol), (), self.draft.loaded)
        counts = Counts(plan.fits)

        def tick() -> None:
            if self.budget.used > stop_at and counts.done < counts.total:
                raise _OutOfTime
            self.watcher.progress(counts)

        try:
            searches = search_all(plan, self._scheduler(counts), self.watcher.trial, tick)
        finally:
            self.run += counts.run
        self.watcher.round(summarise(plan, make_record(plan), searches, counts))
        return _Round(size, plan, searches, counts)

    def _learn(self, growth: Growth, before: _Round, after: _Round, wall: float) -> None:
        self.replay = 0.0005 * after.counts.done
        # A round that an earlier call has paid for says nothing of this machine.
        if after.counts.run > 0.5 * (after.counts.done - before.counts.done) > 0:
            now = replace(growth, costs=growth.costs | _measured(growth, after))
            expected = (now.seconds(after.size) - now.seconds(before.size)) / self.pool.slots
            self.slowness = min(max(wall / expected, 0.8), 4) if wall > 2 else self.slowness

    def _scheduler(self, counts: Counts) -> Scheduler:
        return Scheduler(Dispatcher(self.ledger, self.pool, self.options.retry_failed), counts)

    def _wall(self, seconds: float) -> float:
        return self.slowness * seconds / self.pool.slots

    def _usable(self, size: Size, growth: Growth) -> float:
        return self.budget.left - self._finishing(size, growth)

    def _finishing(self, size: Size, growth: Growth) -> float:
        """Seconds to write the results, the report and MLflow's runs and models."""
        trials = sum(size.trials.values()) * len(growth.outers) * size.repeats
        return 4 + 0.4 * len(size.trials) + (_BY_CLIENT if self.options.tracking_uri else _DIRECT) * trials


def spend(
    draft: Draft, budget: Budget, options: RunOptions, watcher: RoundWatcher, original: dict[str, Any] | None = None
) -> Results:
    """Run as much of the draft as the budget allows, and leave what `lspray run` would of that sweep.

    In a job, `original` is the sweep as its submitter had it, whose paths are the ones to record.
    """
    earlier = _earlier_protocol(options.folder(draft.plan.name), draft)
    with ExitStack() as stack:
        with opened(draft.plan, options, watcher) as (ledger, pool), closing(pool):
            standby = stack.enter_context(closing(Standby(Target(options.store, options.tracking_uri))))
            spender = _Spender(draft, budget, options, watcher, ledger, pool)
            last = spender.spend(earlier)
        run = min(spender.run, last.counts.done)
        counts = replace(last.counts, run=run, reused=last.counts.done - run)
        content = original and as_submitted(anchored_content(last.plan.sweep), original)
        return execute(last.plan, options, watcher, content, (last.searches, counts), standby)


def _measured(growth: Growth, last: _Round) -> dict[str, Cost]:
    searched = {arm.method.name: own for arm, own in last.searches.items() if not arm.is_ensemble}
    return {name: growth.costs[name].measured(own) for name, own in searched.items()}


def _earlier_protocol(folder: Path, draft: Draft) -> dict[str, Any] | None:
    """Of a sweep of this name on this data. Keeping its splits is what lets its fits be reused."""
    with suppress(OSError, ValueError, KeyError):
        record = json.loads((folder / "record.json").read_bytes())
        if [data["digest"] for data in record["data"].values()] == [draft.data.digest]:
            return record["protocol"]
    return None
