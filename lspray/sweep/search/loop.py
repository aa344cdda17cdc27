"""One search, from its first trial to the test of its winner.

`window` trials are asked, and then strictly trial i is told before trial i + window is asked. What a search does
thus depends on neither the number of workers nor the order in which fits finish, and a resume is a replay.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lspray.data.splits import Split
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.outcome import Outcome
from lspray.pipeline.recipe import Recipe
from lspray.sweep.execution.futures import Future, Steps, gather
from lspray.sweep.execution.scheduler import Scheduler
from lspray.sweep.plan import Arm
from lspray.sweep.protocols import Outer
from lspray.sweep.search.samplers import make_sampler
from lspray.sweep.search.trials import Fold, Leaders, Trial, mean_loss


@dataclass
class Search:
    """After `steps`, `tests` has the winner's outcome on each test split, and `final` its model."""

    arm: Arm
    outer: Outer
    scheduler: Scheduler
    on_trial: Callable[[Arm, Trial], None]
    trials: list[Trial] = field(default_factory=list)
    leaders: Leaders = field(default_factory=Leaders)
    tests: list[Outcome] = field(default_factory=list)
    final: Outcome | None = None

    @property
    def winner(self) -> Trial:
        return self.leaders.trials[0]

    @property
    def error(self) -> str | None:
        """Why this search has no result."""
        if not self.leaders.trials:
            return f"no usable trial: {self.trials[0].error}"
        errors = (outcome.error for outcome in (*self.tests, self.final) if outcome and outcome.error)
        return next((f"the winner's refit failed: {error}" for error in errors), None)

    def steps(self) -> Steps[None]:
        yield from self._choose()
        refits = [*self.outer.tests, *filter(None, [self.outer.final])]
        if not self.leaders.trials:
            self.scheduler.counts.total -= len(refits)
            return
        recipe = self.arm.recipe(self.winner.params)
        self.tests = yield from gather([self._request(split, recipe) for split in refits])
        self.final = self.tests.pop() if self.outer.final else None

    def _choose(self) -> Steps[None]:
        method = self.arm.method
        # The same for every method and condition: their random trials then differ only where their spaces do.
        sampler = make_sampler(
            method, int(np.random.SeedSequence([self.arm.seed, self.outer.number + 1]).generate_state(1)[0])
        )
        running: deque[Future[Trial]] = deque()
        while len(self.trials) < method.trials:
            while len(running) < method.window and (number := len(self.trials) + len(running)) < method.trials:
                bars = self.leaders.bars(len(self.outer.inner)) if method.search.prune else None
                running.append(self.scheduler.spawn(self._trial(number, sampler.ask(), bars)))
            trial = yield running.popleft()
            sampler.tell(trial)
            self.leaders.tell(trial)
            self.trials.append(trial)

    def _trial(self, number: int, params: dict[str, Any], bars: list[float] | None) -> Steps[Trial]:
        recipe, inner = self.arm.recipe(params), self.outer.inner
        folds: list[Fold] = []
        if bars is None:
            outcomes = yield from gather([self._request(split, recipe) for split in inner])
            folds = list(map(self._score, inner, outcomes))
        else:
            for split, bar in zip(inner, bars, strict=True):
                folds.append(self._score(split, (yield self._request(split, recipe))))
                if folds[-1].error or mean_loss(folds) > bar:
                    break
            self.scheduler.counts.total -= len(inner) - len(folds)
        failed = any(fold.error for fold in folds)
        state: Any = "failed" if failed else "complete" if len(folds) == len(inner) else "pruned"
        trial = Trial(self.outer.number, number, params, recipe.setting if recipe.hidden else None, folds, state)
        self.on_trial(self.arm, trial)
        return trial

    def _request(self, split: Split, recipe: Recipe) -> Future[Outcome]:
        data = self.arm.condition.data
        return self.scheduler.request(Fit(data.digest, split, recipe), data, family=self.arm.method.name)

    def _score(self, split: Split, outcome: Outcome) -> Fold:
        loss = None if outcome.error else self.arm.condition.metric.loss(split.held_out, predictions(outcome))
        return Fold(loss, outcome.objective, outcome.converged, outcome.passes, outcome.error)
