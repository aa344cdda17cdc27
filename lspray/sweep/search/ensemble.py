"""The ensemble of one outer split: a mix of the other methods' winners there, weighed on their validation splits."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from lspray.sweep.execution.futures import Steps, gather
from lspray.sweep.search.choice import Candidate, Choice, combined
from lspray.sweep.search.loop import Search
from lspray.sweep.search.mixing import mix_weights, sharpness
from lspray.sweep.search.trials import Fold, Trial, mean_loss

_LOCATOR = 0.01  # the weight of a member that is there for its evidence alone


@dataclass(eq=False)
class Ensemble(Choice):
    """Its one trial has each method's weight as a parameter. That trial's loss flatters, as the weights saw it."""

    sources: list[Search] = field(default_factory=list)

    def steps(self) -> Steps[None]:
        yield from gather([source.searched for source in self.sources])
        if usable := [source for source in self.sources if source.candidates]:
            self._choose(usable)
        else:
            self.error = "none of its methods has a usable trial"
        yield from self.refit(planned=self.arm.method.most_members)

    def _choose(self, sources: list[Search]) -> None:
        sources = sorted(sources, key=lambda source: source.winner.loss)
        best = sources[0]
        if len(self.sources) == 1:  # there are no other methods to mix with, so its best few trials are mixed
            candidates = list(best.candidates.values())
        else:
            candidates = [source.candidates[source.winner.number] for source in sources]
        self.members = self._mix(candidates)
        folds = self._folds()
        # The mix was chosen by its probabilities. On structured labels, one model's joint decoding may do better.
        is_structured = self.arm.condition.data.structure not in ("bags", "sequences")
        if is_structured and best.winner.loss < mean_loss(folds):
            self.members, self.costs, folds = {candidates[0]: 1.0}, best.costs, best.winner.folds
        weights: defaultdict[str, float] = defaultdict(float)
        for member, weight in self.members.items():
            weights[member.arm.method.name] += weight
        params = {name: round(weight, 6) for name, weight in weights.items()}
        self.trials.append(trial := Trial(self.outer.number, 0, params, None, folds, "complete"))
        self.leaders.tell(trial)
        self.on_trial(self.arm, trial)

    def _mix(self, candidates: list[Candidate]) -> dict[Candidate, float]:
        """Return the members with their weights, heaviest first. The candidates come best first."""
        condition, most = self.arm.condition, self.arm.method.most_members
        labels = condition.labels_of(self.outer.inner)
        tables = [_out_of_fold(candidate) for candidate in candidates]
        held_out = np.concatenate([split.held_out for split in self.outer.inner])
        weights = mix_weights(tables, labels, most, repeats=round(len(held_out) / len(np.unique(held_out))))
        # One member that can say where the evidence is stays in the mix, so that the mix can too.
        locators = [i for i, candidate in enumerate(candidates) if candidate.recipe.kind.locates(candidate.recipe)]
        if locators and most > 1 and weights.keys().isdisjoint(locators):
            kept = list(weights)[: most - 1]
            total = sum(weights[i] for i in kept)
            weights = {i: weights[i] * (1 - _LOCATOR) / total for i in kept} | {locators[0]: _LOCATOR}
        if len(weights) == 1 or not condition.data.classes:
            return {candidates[i]: weight for i, weight in weights.items()}
        power = sharpness([tables[i] for i in weights], list(weights.values()), labels)
        return {candidates[i].sharpened(power): weight for i, weight in weights.items()}

    def _folds(self) -> list[Fold]:
        selector, folds = self.arm.condition.selector, []
        for k, split in enumerate(self.outer.inner):
            parts = [member.calibrated(member.outcomes[k]) for member in self.members]
            loss = selector.loss(split.held_out, combined(list(self.members.values()), parts, self.label_costs))
            folds.append(Fold(loss, None, True, 0, None))
        return folds


def _out_of_fold(candidate: Candidate) -> np.ndarray:
    """Return the candidate's probabilities, or its numbers, for all the validation splits end to end."""
    parts = [candidate.calibrated(outcome) for outcome in candidate.outcomes]
    return np.concatenate([part.values if part.probabilities is None else part.probabilities for part in parts])
