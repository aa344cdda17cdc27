"""How a sweep grows from round to round: which method joins or gets more trials next, and when folds are repeated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from lspray.auto.costs import Cost
from lspray.sweep.protocols import Outer

# The cheapest step is taken first, after these discounts: a new method gains most, and then the first repeats.
_NEW_METHOD, _EARLY_REPEAT = 0.05, 0.3
_EARLY_REPEATS = 3
_REFITTED = 2  # about how many of a method's trials are refitted, as its winner or as members of the ensembles


@dataclass(frozen=True)
class Size:
    """The methods of a sweep with their numbers of trials, and how often its folds are drawn."""

    trials: dict[str, int]
    repeats: int = 1


class _Step(NamedTuple):
    size: Size
    discount: float


@dataclass(frozen=True)
class Growth:
    """`outers` are the splits of one repeat, and `most` is the largest size worth running.

    The method `lead` joins before any other, if there is time for it.
    """

    costs: dict[str, Cost]
    outers: list[Outer]
    most: Size
    lead: str | None = None

    def seconds(self, size: Size) -> float:
        """Return the seconds of one worker that all the fits of this size take."""
        return sum(self.seconds_of(name, size) for name in size.trials)

    def seconds_of(self, name: str, size: Size) -> float:
        trials = size.trials.get(name, 0)
        a_trial, a_refit = self._prices[name]
        return size.repeats * (trials * a_trial + min(trials, _REFITTED) * a_refit)

    def grown(self, size: Size, seconds: float) -> Size:
        """Return the size after as many steps as one worker can take in `seconds`."""
        limit = self.seconds(size) + seconds
        while steps := [step for step in self._steps(size) if self.seconds(step.size) <= limit]:
            # A repeat makes every later step dearer, so it waits for the methods that can still join.
            if any(len(step.size.trials) > len(size.trials) for step in steps):
                steps = [step for step in steps if step.size.repeats == size.repeats]
            spent = self.seconds(size)
            size = min(steps, key=lambda step: step.discount * (self.seconds(step.size) - spent)).size
        return size

    def towards(self, size: Size, seconds: float, at_most: float) -> Size:
        """Return the first steps on the way to what `seconds` would give: those that take `at_most`, if any do."""
        goal = self.grown(size, seconds)
        if len(goal.trials) > len(size.trials):
            on_the_way = replace(self, most=replace(goal, repeats=size.repeats))
        else:
            on_the_way = replace(self, most=goal)
        nearer = on_the_way.grown(size, at_most)
        return goal if nearer == size else nearer

    @cached_property
    def _prices(self) -> dict[str, tuple[float, float]]:
        return {name: (cost.of_trial(self.outers), cost.of_refits(self.outers)) for name, cost in self.costs.items()}

    def _steps(self, size: Size) -> Iterator[_Step]:
        for name, most in self.most.trials.items():
            trials = size.trials.get(name, 0)
            if trials >= most:
                continue
            added = min(max(1, trials // 8), most - trials)
            more = replace(size, trials=size.trials | {name: trials + added})
            if trials:
                # A later trial is less likely to be the best.
                yield _Step(more, max(1, trials**1.5 / 2) / added)
            else:
                yield _Step(more, 0 if name == self.lead else _NEW_METHOD)
        if size.repeats < self.most.repeats:
            discount = _EARLY_REPEAT if size.repeats < _EARLY_REPEATS else 1
            yield _Step(replace(size, repeats=size.repeats + 1), discount)
