"""The ensemble of one outer split: a mix of the other methods' trials there, chosen on their validation splits."""

from dataclasses import dataclass, field

import numpy as np

from lspray.sweep.execution.futures import Steps, gather
from lspray.sweep.search.choice import Choice, combined
from lspray.sweep.search.loop import Search
from lspray.sweep.search.mixing import mix_weights
from lspray.sweep.search.trials import Fold, Trial, mean_loss

_LOCATOR = 0.01  # the weight of a member that is there for its evidence alone


@dataclass(eq=False)
class Ensemble(Choice):
    """Its one trial has each method's weight as a parameter. That trial's loss flatters, as the weights saw it."""

    sources: list[Search] = field(default_factory=list)

    def steps(self) -> Steps[None]:
        yield from gather([source.searched for source in self.sources])
        if any(source.candidates for source in self.sources):
            self._choose()
        else:
            self.error = "none of its methods has a usable trial"
        yield from self.refit(planned=self.arm.method.most_members)

    def _choose(self) -> None:
        condition, inner = self.arm.condition, self.outer.inner
        candidates = [candidate for source in self.sources for candidate in source.candidates.values()]
        losses = [source.trials[number].loss for source in self.sources for number in source.candidates]
        field_name = "probabilities" if condition.data.classes else "values"
        tables = [np.concatenate([getattr(c.calibrated(o), field_name) for o in c.outcomes]) for c in candidates]
        chosen = mix_weights(tables, condition.labels_of(inner), self.arm.method.most_members)
        # So that the mix can say where the evidence is, if any of its methods can.
        locators = [i for i, candidate in enumerate(candidates) if candidate.recipe.hidden]
        if locators and not set(locators) & set(chosen) and (most := self.arm.method.most_members) > 1:
            best = min(locators, key=lambda i: losses[i])
            chosen = dict(list(chosen.items())[: most - 1])
            chosen = {i: w * (1 - _LOCATOR) / sum(chosen.values()) for i, w in chosen.items()} | {best: _LOCATOR}
        self.members = {candidates[i]: chosen[i] for i in sorted(chosen, key=lambda i: -chosen[i])}
        folds = self._folds()
        # The mix was chosen by its probabilities. On structured labels, one model's joint decoding may do better.
        lone = min((source for source in self.sources if source.candidates), key=lambda source: source.winner.loss)
        if condition.data.structure not in ("bags", "sequences") and lone.winner.loss < mean_loss(folds):
            self.members, self.costs, folds = {lone.candidates[lone.winner.number]: 1.0}, lone.costs, lone.winner.folds
        weights: dict[str, float] = {}
        for member, weight in self.members.items():
            weights[member.arm.method.name] = round(weights.get(member.arm.method.name, 0) + weight, 6)
        self.trials.append(trial := Trial(self.outer.number, 0, weights, None, folds, "complete"))
        self.leaders.tell(trial)
        self.on_trial(self.arm, trial)

    def _folds(self) -> list[Fold]:
        selector, folds = self.arm.condition.selector, []
        for k, split in enumerate(self.outer.inner):
            parts = [member.calibrated(member.outcomes[k]) for member in self.members]
            loss = selector.loss(split.held_out, combined(list(self.members.values()), parts, self.costs))
            folds.append(Fold(loss, None, True, 0, None))
        return folds
