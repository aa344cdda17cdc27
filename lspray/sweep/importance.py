"""Held-out permutation importance: by how much the test loss rises when one of the user's columns is shuffled.

To limit the work, a fit may shuffle each column only once, or use a sample of its test examples. `shuffling` plans how
much it does.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lspray.data.dataset import Dataset, Index
from lspray.metrics import Predictions
from lspray.pipeline import payload
from lspray.pipeline.shuffles import Shuffles
from lspray.stats import holdout_interval, interval
from lspray.stats.results import Estimate
from lspray.sweep.arms import LoadedCondition
from lspray.sweep.evaluation import Tested, tested_to_trained, unit_losses
from lspray.sweep.protocols import PROTOCOLS
from lspray.sweep.search.choice import Choice, combined


def column_importance(condition: LoadedCondition, choices: Sequence[Choice]) -> dict[str, Estimate]:
    """Return one method's rise in loss for each column, the largest first; nothing if its fits shuffled no columns."""
    shuffles, metric = condition.shuffles, condition.metric
    if shuffles is None:
        return {}
    folds = []
    for examples, copies in _shuffled(choices, shuffles):
        if copies is None:
            return {}
        if metric.is_defined(examples):
            folds.append([(examples, predicted) for predicted in copies])
    if not folds:
        return {}
    is_nested = PROTOCOLS[condition.protocol.kind].test == "corrected"

    def losses(copy: int) -> np.ndarray:
        """Return a loss for each test fold or, where all share one test set, for each example or group."""
        sets: Tested = [fold[copy] for fold in folds]
        return np.array([metric.loss(*each) for each in sets]) if is_nested else unit_losses(condition, metric, sets)

    unshuffled, found = losses(0), dict[str, Estimate]()
    for column, name in enumerate(_column_names(condition.data, shuffles)):
        first = 1 + column * shuffles.rounds
        rises = np.mean([losses(first + k) - unshuffled for k in range(shuffles.rounds)], axis=0)
        mean, low, high = interval(rises, tested_to_trained(condition)) if is_nested else holdout_interval(rises)
        found[name] = {"mean": mean, "low": low, "high": high}
    return dict(sorted(found.items(), key=lambda item: -item[1]["mean"]))


def _column_names(data: Dataset, shuffles: Shuffles) -> list[str]:
    """Columns with no names are numbered from 0."""
    word = "channel" if data.structure == "sequences" else "feature"
    features = [data.feature_names[j] if data.feature_names else f"{word} {j}" for j in range(shuffles.features)]
    return features + [covariate.name for covariate in data.reading.covariates]


def _shuffled(choices: Sequence[Choice], shuffles: Shuffles) -> Iterator[tuple[Index, list[Predictions] | None]]:
    """Yield each test split's sample, with the method's predictions for each copy of it if the ledger has them."""
    for choice in choices:
        for i, split in enumerate(choice.outer.tests):
            parts = []
            for member, outcomes in choice.refits.items():
                if stored := payload.shuffled_part(outcomes[i].payload, shuffles):
                    parts.append(member.calibrated(outcomes[i]._replace(payload=stored)))
            copies = None
            if len(parts) == len(choice.members):
                copies = _divided(combined(list(choice.members.values()), parts, choice.label_costs), shuffles.copies)
            yield shuffles.sample(split.held_out), copies


def _divided(predicted: Predictions, count: int) -> list[Predictions]:
    def pieces(table: np.ndarray | None) -> list:
        return [None] * count if table is None else np.split(table, count)

    tables = map(pieces, (predicted.values, predicted.scores, predicted.probabilities))
    return [Predictions(*each) for each in zip(*tables, strict=True)]
