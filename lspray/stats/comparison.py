"""Every test that applies, on every ordered pair of methods, and the verdict of one of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from lspray.errors import InputError, suggest
from lspray.stats.results import PairTest, Verdict
from lspray.stats.ttests import constant_difference, holm, identical, paired, welch
from lspray.stats.verdict import LEVEL, TEST_NAMES, listed, sentence

Losses = Mapping[str, Sequence[float] | np.ndarray]
Samples = dict[str, np.ndarray]
PValue = Callable[[np.ndarray, np.ndarray], float]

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
) -> Comparison:
    """Compare methods by their test losses, one per fold, in the same order of folds for all.

    `welch` is always computed, `paired` when the methods have equally many folds, `corrected` when `test_train_ratio`
    (test rows over training rows of a fold) is given too, and `examples` when `example_losses` is: per method, one
    value per test example or group, whose mean is the method's loss.
    """
    if verdict_test not in TEST_NAMES:
        raise InputError(f"unknown test '{verdict_test}'; {suggest(verdict_test, TEST_NAMES)}")
    folds = _samples(losses)
    plan = _applicable(folds, test_train_ratio, example_losses)
    if verdict_test not in plan:
        raise InputError(f"the test '{verdict_test}' needs {_NEEDS[verdict_test]}")
    tests = {name: _family(condition, name, *how) for name, how in plan.items()}
    verdict = _verdict(condition, verdict_test, plan[verdict_test][1], tests[verdict_test])
    return Comparison([row for rows in tests.values() for row in rows], verdict)


def _samples(losses: Losses) -> Samples:
    if not losses:
        raise InputError("there are no methods to compare")
    samples = {method: np.asarray(values, dtype=float) for method, values in losses.items()}
    for method, x in samples.items():
        if x.ndim != 1 or not len(x) or not np.isfinite(x).all():
            raise InputError(f"the losses of '{method}' must be a list of one or more finite numbers")
    return samples


def _applicable(
    folds: Samples, ratio: float | None, example_losses: Losses | None
) -> dict[str, tuple[PValue, Samples]]:
    if ratio is not None and not 0 < ratio < math.inf:
        raise InputError(f"the ratio of test to training rows must be a positive number, not {ratio}")
    plan: dict[str, tuple[PValue, Samples]] = {"welch": (welch, folds)}
    if _aligned(folds):
        plan["paired"] = paired, folds
        if ratio is not None:
            plan["corrected"] = partial(paired, test_train_ratio=ratio), folds
    if example_losses is not None:
        examples = _samples(example_losses)
        if examples.keys() != folds.keys() or not _aligned(examples):
            raise InputError("example_losses must hold the same methods as losses, with equally many values each")
        plan["examples"] = paired, {method: examples[method] for method in folds}
    return plan


def _aligned(samples: Samples) -> bool:
    return len({len(x) for x in samples.values()}) == 1


def _family(condition: str, name: str, test: PValue, samples: Samples) -> list[PairTest]:
    """All ordered pairs. Methods with identical losses enter Holm's family once, as the first of them."""
    first = {method: next(m for m in samples if identical(samples[m], x)) for method, x in samples.items()}
    pairs = list(permutations(dict.fromkeys(first.values()), 2))
    raw = [test(samples[a], samples[b]) for a, b in pairs]
    found = dict(zip(pairs, zip(raw, holm(raw), strict=True), strict=True))
    p = {(a, b): found.get((first[a], first[b]), (0.5, 1.0)) for a, b in permutations(samples, 2)}
    return [PairTest(condition=condition, test=name, a=a, b=b, p=p[a, b][0], p_holm=p[a, b][1]) for a, b in p]


def _verdict(condition: str, test: str, samples: Samples, rows: list[PairTest]) -> Verdict:
    means = {method: float(np.sum(x / len(x))) for method, x in samples.items()}
    lowest = [method for method, mean in means.items() if math.isclose(mean, min(means.values()), rel_tol=1e-12)]
    best = lowest[0]
    beats = [row["b"] for row in rows if row["a"] == best and row["p_holm"] < LEVEL]
    others = [method for method in samples if method not in lowest and method not in beats]
    text = sentence(test, lowest, beats, others)
    level = [method for method in others if constant_difference(samples[best], samples[method])]
    if level and test in ("paired", "corrected"):
        text += f" The gap to {listed(level)} is the same on every fold, so only its sign counts: use more folds."
    return Verdict(condition=condition, test=test, best=best, beats=beats, sentence=text)
