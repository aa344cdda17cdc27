"""Every test that applies, on every ordered pair of methods, and the verdict of one of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from lspray.errors import InputError, suggest
from lspray.stats.decision import Design, Family, decide
from lspray.stats.intervals import difference_interval
from lspray.stats.results import PairTest, Verdict
from lspray.stats.ttests import (
    Difference,
    holdout_difference,
    holm,
    identical,
    paired_difference,
    unpaired_difference,
)
from lspray.stats.verdict import LEVEL, PROBABILITY_METRIC, TEST_NAMES

Losses = Mapping[str, Sequence[float] | np.ndarray]
Samples = dict[str, np.ndarray]

_NEEDS = {
    "paired": "the same folds for every method",
    "corrected": "the same folds for every method, and test_train_ratio",
    "examples": "example_losses, equally many for every method, and the same folds for every method",
}


@dataclass(frozen=True)
class Comparison:
    tests: list[PairTest]
    verdict: Verdict


class _Measured(NamedTuple):
    """Each method's losses by one metric: on each fold and, under holdout, on each test example."""

    metric: str
    folds: Samples
    examples: Samples | None
    labels: int | None  # how many labels one repeat tests, if the losses are fractions of them

    def seen_by(self, test: str) -> Samples:
        return self.examples if test == "examples" and self.examples is not None else self.folds


def compare(
    losses: Losses,
    *,
    verdict_test: str,
    condition: str = "default",
    test_train_ratio: float | None = None,
    example_losses: Losses | None = None,
    margin: float | None = None,
    repeats: int = 1,
    examples: int | None = None,
    holdout_ratio: float = 0.0,
    metric: str = "loss",
    brier: Losses | None = None,
    example_brier: Losses | None = None,
) -> Comparison:
    """Compare methods by their test losses, one per fold, in the same order of folds for all.

    `welch` is always computed, `paired` when the methods have equally many folds, `corrected` when `test_train_ratio`
    (test rows over training rows of a fold) is given too, and `examples` when `example_losses` is: per method, one
    value per test example or group, whose mean is the method's loss. With a single fold, only `examples` is.
    That test also takes `holdout_ratio`: the number of test examples over the number that the search was given.

    Two methods are the same if the interval of their difference lies within `margin` of 0. `repeats` is the number
    of repeats that the folds come from. If the losses are fractions, such as error rates, give `examples`, the number
    of labels that one repeat tests. Gaps are then worded in points, and equal losses do not pass for certainty.

    `metric` names the losses. `brier` and `example_brier` are like `losses` and `example_losses`, for the Brier scores
    of the methods that give probabilities. The verdict's test is run on those too, and adjusted together with the rest.
    """
    if verdict_test not in TEST_NAMES:
        raise InputError(f"unknown test '{verdict_test}'; {suggest(verdict_test, TEST_NAMES)}")
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"the margin must be a number, 0 or more, not {margin}")
    if test_train_ratio is not None and not 0 < test_train_ratio < math.inf:
        raise InputError(f"the ratio of test to training rows must be a positive number, not {test_train_ratio}")
    design = Design(
        verdict_test, metric, test_train_ratio, holdout_ratio, repeats, margin, in_points=examples is not None
    )
    measured = _measured(metric, losses, example_losses, examples)
    probabilities = _measured(PROBABILITY_METRIC, brier, example_brier, None) if brier else None
    for each in filter(None, [measured, probabilities]):
        if verdict_test not in _applicable(each, design):
            raise InputError(f"the test '{verdict_test}' needs {_NEEDS[verdict_test]}")
    families = {
        test: _family(condition, test, design, measured, probabilities if test == verdict_test else None)
        for test in _applicable(measured, design)
    }
    deciding = families[verdict_test]
    rows = [row for family in families.values() for row in family.rows]
    verdict = decide(condition, measured.seen_by(verdict_test), deciding, design)
    return Comparison(rows + deciding.probability_rows, verdict)


def _measured(metric: str, losses: Losses, example_losses: Losses | None, labels: int | None) -> _Measured:
    folds = _samples(losses)
    if example_losses is None:
        return _Measured(metric, folds, None, labels)
    examples = _samples(example_losses)
    if examples.keys() != folds.keys() or not _are_aligned(examples):
        raise InputError("example_losses must hold the same methods as losses, with equally many values each")
    return _Measured(metric, folds, {method: examples[method] for method in folds}, labels)


def _samples(losses: Losses) -> Samples:
    if not losses:
        raise InputError("there are no methods to compare")
    samples = {method: np.asarray(values, dtype=float) for method, values in losses.items()}
    for method, x in samples.items():
        if x.ndim != 1 or not len(x) or not np.isfinite(x).all():
            raise InputError(f"the losses of '{method}' must be a list of one or more finite numbers")
    return samples


def _are_aligned(samples: Samples) -> bool:
    return len({len(x) for x in samples.values()}) == 1


def _applicable(measured: _Measured, design: Design) -> list[str]:
    """Return the names of the tests that these losses allow."""
    if not _are_aligned(measured.folds):
        return ["welch"]
    tests = ["welch", "paired"]
    if design.test_train_ratio is not None:
        tests.append("corrected")
    if measured.examples is not None:
        if design.test == "examples" and all(len(x) == 1 for x in measured.folds.values()):
            return ["examples"]
        tests.append("examples")
    return tests


def _difference(test: str, design: Design, measured: _Measured, a: str, b: str) -> Difference:
    x, y = measured.folds[a], measured.folds[b]
    if test == "welch":
        return unpaired_difference(x, y)
    if test == "paired":
        return paired_difference(x, y)
    if test == "corrected":
        return paired_difference(x, y, design.test_train_ratio or 0.0)
    assert measured.examples is not None
    by_example = measured.examples[a], measured.examples[b]
    return holdout_difference(*by_example, x, y, design.repeats, design.holdout_ratio)


def _family(condition: str, test: str, design: Design, losses: _Measured, probabilities: _Measured | None) -> Family:
    """Run one test on all ordered pairs. Methods with identical losses enter Holm's family once."""
    differences: dict[tuple[str, str, str], Difference] = {}  # by metric, a and b
    stands_for: dict[tuple[str, str], str] = {}  # by metric and method: the first method with the same losses
    measures = [losses] if probabilities is None else [losses, probabilities]
    for measured in measures:
        samples = measured.seen_by(test)
        for method, x in samples.items():
            stands_for[measured.metric, method] = next(other for other in samples if identical(samples[other], x))
        for a, b in permutations(samples, 2):
            first_a, first_b = stands_for[measured.metric, a], stands_for[measured.metric, b]
            differences[measured.metric, a, b] = _difference(test, design, measured, first_a, first_b)
    counted = [(m, a, b) for m, a, b in differences if stands_for[m, a] == a and stands_for[m, b] == b]
    adjusted = dict(zip(counted, holm([differences[key].p for key in counted]), strict=True))

    def rows(measured: _Measured) -> list[PairTest]:
        found, metric = [], measured.metric
        for a, b in permutations(measured.folds, 2):
            mean, low, high = difference_interval(differences[metric, a, b], measured.labels)
            found.append(
                PairTest(
                    condition=condition,
                    test=test,
                    a=a,
                    b=b,
                    p=differences[metric, a, b].p,
                    p_holm=adjusted.get((metric, stands_for[metric, a], stands_for[metric, b]), 1.0),
                    difference=mean,
                    low=low,
                    high=high,
                    metric=metric,
                )
            )
        return found

    return Family(
        rows=rows(losses),
        probability_rows=[] if probabilities is None else rows(probabilities),
        differences={(a, b): found for (metric, a, b), found in differences.items() if metric == losses.metric},
        level=LEVEL / max(sum(p >= LEVEL for p in adjusted.values()), 1),
    )
