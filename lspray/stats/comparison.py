"""Every test that applies, on every ordered pair of methods, and the verdict of one of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from lspray.errors import InputError, suggest
from lspray.stats.finding import Design, Family, decide
from lspray.stats.intervals import difference_interval
from lspray.stats.results import PairTest, Verdict
from lspray.stats.ttests import Difference, holm, identical, paired_difference, unpaired_difference
from lspray.stats.verdict import LEVEL, TEST_NAMES

Losses = Mapping[str, Sequence[float] | np.ndarray]
Samples = dict[str, np.ndarray]
PValue = Callable[[np.ndarray, np.ndarray], float]
Test = Callable[[np.ndarray, np.ndarray], Difference]

_NEEDS = {
    "paired": "the same folds for every method",
    "corrected": "the same folds for every method, and test_train_ratio",
    "examples": "example_losses, equally many for every method",
}


@dataclass(frozen=True)
class Comparison:
    tests: list[PairTest]
    verdict: Verdict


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
) -> Comparison:
    """Compare methods by their test losses, one per fold, in the same order of folds for all.

    `welch` is always computed, `paired` when the methods have equally many folds, `corrected` when `test_train_ratio`
    (test rows over training rows of a fold) is given too, and `examples` when `example_losses` is: per method, one
    value per test example or group, whose mean is the method's loss. With a single fold, only `examples` is.

    Two methods are the same if the interval of their difference lies within `margin` of 0. `repeats` is the number
    of rounds that the folds come from. Give `examples` if the losses are shares, such as error rates, and one round
    tests that many labels: gaps are then worded in points, and equal losses do not pass for certainty.
    """
    if verdict_test not in TEST_NAMES:
        raise InputError(f"unknown test '{verdict_test}'; {suggest(verdict_test, TEST_NAMES)}")
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"the margin must be a number, 0 or more, not {margin}")
    folds = _samples(losses)
    plan = _applicable(folds, test_train_ratio, example_losses)
    if verdict_test not in plan:
        raise InputError(f"the test '{verdict_test}' needs {_NEEDS[verdict_test]}")
    if verdict_test == "examples" and all(len(x) == 1 for x in folds.values()):
        plan = {verdict_test: plan[verdict_test]}
    families = {name: _family(condition, name, *how, examples) for name, how in plan.items()}
    design = Design(verdict_test, test_train_ratio, repeats, margin, percent=examples is not None)
    verdict = decide(condition, plan[verdict_test][1], families[verdict_test], design)
    return Comparison([row for family in families.values() for row in family.rows], verdict)


def _samples(losses: Losses) -> Samples:
    if not losses:
        raise InputError("there are no methods to compare")
    samples = {method: np.asarray(values, dtype=float) for method, values in losses.items()}
    for method, x in samples.items():
        if x.ndim != 1 or not len(x) or not np.isfinite(x).all():
            raise InputError(f"the losses of '{method}' must be a list of one or more finite numbers")
    return samples


def _applicable(folds: Samples, ratio: float | None, example_losses: Losses | None) -> dict[str, tuple[Test, Samples]]:
    if ratio is not None and not 0 < ratio < math.inf:
        raise InputError(f"the ratio of test to training rows must be a positive number, not {ratio}")
    plan: dict[str, tuple[Test, Samples]] = {"welch": (unpaired_difference, folds)}
    if _aligned(folds):
        plan["paired"] = paired_difference, folds
        if ratio is not None:
            plan["corrected"] = partial(paired_difference, test_train_ratio=ratio), folds
    if example_losses is not None:
        examples = _samples(example_losses)
        if examples.keys() != folds.keys() or not _aligned(examples):
            raise InputError("example_losses must hold the same methods as losses, with equally many values each")
        plan["examples"] = paired_difference, {method: examples[method] for method in folds}
    return plan


def _aligned(samples: Samples) -> bool:
    return len({len(x) for x in samples.values()}) == 1


def _family(condition: str, name: str, test: Test, samples: Samples, examples: int | None) -> Family:
    """All ordered pairs. Methods with identical losses enter Holm's family once, as the first of them."""
    first = {method: next(m for m in samples if identical(samples[m], x)) for method, x in samples.items()}
    differences = {(a, b): test(samples[first[a]], samples[first[b]]) for a, b in permutations(samples, 2)}
    pairs = list(permutations(dict.fromkeys(first.values()), 2))
    adjusted = dict(zip(pairs, holm([differences[pair].p for pair in pairs]), strict=True))
    rows = []
    for (a, b), difference in differences.items():
        p, p_holm = difference.p, adjusted.get((first[a], first[b]), 1.0)
        mean, low, high = difference_interval(difference, examples)
        rows.append(
            PairTest(condition=condition, test=name, a=a, b=b, p=p, p_holm=p_holm, difference=mean, low=low, high=high)
        )
    return Family(rows, differences, LEVEL / max(sum(p >= LEVEL for p in adjusted.values()), 1))
