"""Examples that occur twice in a sweep: in two conditions, or in a user's test set and in the training data."""

from collections.abc import Sequence

import numpy as np

from lspray.data.dataset import Index
from lspray.data.leaks import example_hashes
from lspray.metrics import Predictions
from lspray.stats.results import WithoutDuplicates
from lspray.sweep.evaluation import Tested
from lspray.sweep.plan import LoadedCondition

_SHARED = 0.1  # of the smaller condition's distinct examples; fewer may be alike by chance


def data_sets(conditions: Sequence[LoadedCondition]) -> dict[str, str]:
    """Return for each condition the name of the first one with which it shares examples, which may be its own."""
    if len(conditions) == 1:
        return {conditions[0].name: conditions[0].name}
    hashes = {condition.name: np.unique(example_hashes(condition.data)) for condition in conditions}
    first = {condition.name: condition.name for condition in conditions}
    order = list(first)
    for i, condition in enumerate(conditions):
        for earlier in conditions[:i]:
            own, other = hashes[condition.name], hashes[earlier.name]
            shared = len(np.intersect1d(own, other, assume_unique=True))
            if shared >= _SHARED * min(len(own), len(other)) or _have_one_source(condition, earlier):
                kept, merged = sorted([first[condition.name], first[earlier.name]], key=order.index)
                first = {name: kept if owner == merged else owner for name, owner in first.items()}
    return first


def _have_one_source(one: LoadedCondition, other: LoadedCondition) -> bool:
    """Return whether two conditions read the same examples, perhaps with other noise, features or labels."""
    a, b = one.written.data, other.written.data
    if a.loader and a.loader == b.loader:  # a loader's options may pick another data set altogether
        return a.path == b.path and np.array_equal(np.asarray(one.data.labels), np.asarray(other.data.labels))
    return bool(a.path or a.builtin) and (a.path, a.builtin) == (b.path, b.builtin)


def copied_test_examples(condition: LoadedCondition) -> Index:
    """Return the examples of the user's test set that have a copy among the training examples."""
    data = condition.data
    if data.is_test is None or condition.protocol.kind != "holdout":
        return np.zeros(0, np.int64)
    hashes = example_hashes(data)
    return np.flatnonzero(data.is_test & np.isin(hashes, hashes[~data.is_test]))


def without_duplicates(condition: LoadedCondition, sets: Tested, copied: Index) -> WithoutDuplicates:
    """Score one method on the user's test set less the `copied` examples. `sets` has each fold model's predictions."""
    metric, examples = condition.metric, sets[0][0]
    is_kept = ~np.isin(examples, copied)
    kept, loss = examples[is_kept], None
    if len(kept) and metric.is_defined(kept):
        sizes = metric.truth.sizes[examples]
        loss = float(np.mean([metric.loss(kept, _of_examples(predicted, is_kept, sizes)) for _, predicted in sets]))
    return {"examples": len(kept), "duplicates": len(examples) - len(kept), "loss": loss}


def _of_examples(predicted: Predictions, is_kept: np.ndarray, sizes: Index) -> Predictions:
    """Return the predictions for some of the examples, of which each has `sizes` labels."""
    labels, evidence = np.repeat(is_kept, sizes), predicted.evidence
    if evidence is not None:
        candidates = np.diff(evidence.offsets)
        offsets = np.r_[0, np.cumsum(candidates[is_kept])]
        evidence = evidence._replace(scores=evidence.scores[np.repeat(is_kept, candidates)], offsets=offsets)
    return predicted._replace(
        values=predicted.values[labels],
        scores=None if predicted.scores is None else predicted.scores[labels],
        probabilities=None if predicted.probabilities is None else predicted.probabilities[labels],
        evidence=evidence,
    )
