"""How a sweep grows from round to round: which method joins or gets more trials next, and when folds are repeated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lspray.auto.costs import Cost
from lspray.sweep.protocols import Outer

# The cheapest step is taken first, with these discounts: a new method gains most, and then the first repeats.
_NEW_METHOD, _EARLY_REPEAT = 0.15, 0.3
_EARLY_REPEATS = 3


@dataclass(frozen=True)
class Size:
    trials: dict[str, int]
    repeats: int = 1


@dataclass(frozen=True)
class Growth:
    """`outers` are one round's. `most` is the largest size worth running; its first method joins first."""

    costs: dict[str, Cost]
    outers: list[Outer]
    most: Size

    def seconds(self, size: Size) -> float:
        """Of one core. A method with several trials has about two of them refitted, for the ensembles."""
        once = sum(
            n * self.costs[name].of_trial(self.outers) + min(n, 2) * self.costs[name].of_refits(self.outers)
            for name, n in size.trials.items()
        )
        return once * size.repeats

    def grown(self, size: Size, seconds: float) -> Size:
        """By as many steps as take `seconds` of one core."""
        limit = self.seconds(size) + seconds
        while steps := [(discount, step) for discount, step in self._steps(size) if self.seconds(step) <= limit]:
            # A repeat makes every later step dearer, so it waits for the methods that can still join.
            if any(len(step.trials) > len(size.trials) for _, step in steps):
                steps = [pair for pair in steps if pair[1].repeats == size.repeats]
            spent = self.seconds(size)
            size = min(steps, key=lambda pair: pair[0] * (self.seconds(pair[1]) - spent))[1]
        return size

    def towards(self, size: Size, seconds: float, at_most: float) -> Size:
        """The first steps, of `at_most` seconds if there are such, on the way to what `seconds` would give."""
        goal = self.grown(size, seconds)
        modest = replace(
            self, most=replace(goal, repeats=size.repeats) if len(goal.trials) > len(size.trials) else goal
        )
        return goal if (nearer := modest.grown(size, at_most)) == size else nearer

    def _steps(self, size: Size) -> Iterator[tuple[float, Size]]:
        for place, (name, most) in enumerate(self.most.trials.items()):
            if (now := size.trials.get(name, 0)) < most:
                more = replace(size, trials=size.trials | {name: min(most, now + max(1, now // 2))})
                # A later trial is less likely to be the best.
                yield (now**0.5 if now else _NEW_METHOD * bool(place)), more
        if size.repeats < self.most.repeats:
            yield (_EARLY_REPEAT if size.repeats < _EARLY_REPEATS else 1), replace(size, repeats=size.repeats + 1)
