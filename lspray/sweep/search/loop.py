"""One search, from its first trial to the test of its winner.

`window` trials are asked, and then strictly trial i is told before trial i + window is asked. What a search does
thus depends on neither the number of workers nor the order in which fits finish, and a resume is a replay.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lspray.metrics import Predictions
from lspray.pipeline.fit import predictions
from lspray.pipeline.outcome import Outcome
from lspray.sweep.execution.futures import Future, Steps, gather
from lspray.sweep.search.choice import Candidate, Choice, combined, threshold_of
from lspray.sweep.search.race import Race
from lspray.sweep.search.samplers import make_sampler
from lspray.sweep.search.trials import Fold, Trial, mean_loss

_KEPT = 3  # of the best trials, for an ensemble of this method alone


@dataclass(eq=False)
class Search(Choice):
    """`candidates` are the best complete trials, best first. `searched` is done once they are known."""

    race: Race | None = None
    candidates: dict[int, Candidate] = field(default_factory=dict)  # by trial number
    searched: Future[None] = field(default_factory=Future)

    def steps(self) -> Steps[None]:
        yield from self._choose()
        self.scheduler.keep(self.searched, None)
        if self.candidates:
            self.members[self.candidates[self.winner.number]] = 1.0
        else:
            self.error = f"no usable trial: {self.trials[0].error}"
        yield from self.refit(planned=1)

    def _choose(self) -> Steps[None]:
        method = self.arm.method
        # The same for every method and condition: their random trials then differ only where their spaces do.
        sampler = make_sampler(
            method, int(np.random.SeedSequence([self.arm.seed, self.outer.number + 1]).generate_state(1)[0])
        )
        running: deque[Future[tuple[Trial, Candidate]]] = deque()
        for rung in Race.rungs(method.trials) if self.race else [method.trials]:
            while len(self.trials) < rung:
                while len(running) < method.window and (number := len(self.trials) + len(running)) < rung:
                    bars = self.leaders.bars(len(self.outer.inner)) if method.search.prune else None
                    running.append(self.scheduler.spawn(self._trial(number, sampler.ask(), bars)))
                trial, candidate = yield running.popleft()
                sampler.tell(trial)
                self._tell(trial, candidate)
            if self.race and (yield from self.race.is_out(self, self._best_parts(), is_last=rung == method.trials)):
                self.scheduler.counts.total -= (method.trials - rung) * len(self.outer.inner)
                return

    def _tell(self, trial: Trial, candidate: Candidate) -> None:
        self.leaders.tell(trial)
        self.trials.append(trial)
        known = self.candidates | {trial.number: candidate}
        self.candidates = {best.number: known[best.number] for best in self.leaders.best(_KEPT)}

    def _trial(self, number: int, params: dict[str, Any], bars: list[float] | None) -> Steps[tuple[Trial, Candidate]]:
        candidate, inner = Candidate(self.arm, self.outer, params, self.arm.recipe(params), []), self.outer.inner
        if bars is None:
            candidate.outcomes = yield from gather([candidate.request(self.scheduler, split) for split in inner])
            folds = self._score(candidate)
        else:
            for split, bar in zip(inner, bars, strict=True):
                outcome = yield candidate.request(self.scheduler, split)
                candidate = candidate.with_outcome(outcome)
                folds = self._score(candidate)
                if folds[-1].error or mean_loss(folds) > bar:
                    break
            self.scheduler.counts.total -= len(inner) - len(folds)
        failed = any(fold.error for fold in folds)
        state: Any = "failed" if failed else "complete" if len(folds) == len(inner) else "pruned"
        setting = (
            candidate.recipe.setting if candidate.recipe.hidden and "epsilon_h" in candidate.recipe.arguments else None
        )
        seconds = sum(outcome.seconds for outcome in candidate.outcomes)
        trial = Trial(self.outer.number, number, params, setting, folds, state, seconds)
        self.on_trial(self.arm, trial)
        return trial, candidate

    def _score(self, candidate: Candidate) -> list[Fold]:
        selector, outcomes = self.arm.condition.selector, candidate.outcomes
        uncalibrated = self._scores_probabilities and any(outcome.error for outcome in outcomes)
        return [
            Fold(
                None if o.error or uncalibrated else selector.loss(split.held_out, self._predicted(candidate, o)),
                o.objective,
                o.converged,
                o.passes,
                o.error,
            )
            for split, o in zip(self.outer.inner, outcomes, strict=False)
        ]

    @property
    def _scores_probabilities(self) -> bool:
        condition = self.arm.condition
        return condition.selector.needs == "scores" or condition.operating_point is not None

    def _predicted(self, candidate: Candidate, outcome: Outcome) -> Predictions:
        """With a threshold, each trial is judged at its own."""
        if not self._scores_probabilities:
            return predictions(outcome)
        threshold = threshold_of({candidate: 1})
        return combined([1], [candidate.calibrated(outcome)], threshold.costs if threshold else self.costs)

    def _best_parts(self) -> Any:
        """Each validation example's part in the best trial's loss."""
        if not self.candidates:
            return None
        best, selector = self.candidates[self.winner.number], self.arm.condition.selector
        pairs = zip(self.outer.inner, best.outcomes, strict=True)
        return np.concatenate([selector.example_losses(split.held_out, self._predicted(best, o)) for split, o in pairs])
