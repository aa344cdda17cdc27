"""Every test that applies, on every ordered pair of methods, and the verdict of one of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from lspray.errors import InputError, suggest
from lspray.stats.ttests import constant_difference, holm, identical, paired, welch
from lspray.stats.verdict import LEVEL, TEST_NAMES, listed, sentence

Losses = Mapping[str, Sequence[float] | np.ndarray]
Samples = dict[str, np.ndarray]
Test = Callable[[np.ndarray, np.ndarray], float]

_NEEDS = {
    "paired": "the same folds for every method",
    "corrected": "the same folds for every method, and test_train_ratio",
    "examples": "example_losses, equally many for every method",
}


@dataclass(frozen=True)
class Comparison:
    """Rows {condition, test, a, b, p, p_holm} for "a beats b", and {condition, test, best, beats, sentence}."""

    tests: list[dict[str, Any]]
    verdict: dict[str, Any]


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
    tests = [
        {"condition": condition, "test": name, **row}
        for name, (test, samples) in plan.items()
        for row in _family(test, samples)
    ]
    rows = [row for row in tests if row["test"] == verdict_test]
    return Comparison(tests, {"condition": condition, **_verdict(verdict_test, plan[verdict_test][1], rows)})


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
    plan: dict[str, tuple[Test, Samples]] = {"welch": (welch, folds)}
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


def _family(test: Test, samples: Samples) -> list[dict[str, Any]]:
    """All ordered pairs. Methods with identical losses enter Holm's family once, as the first of them."""
    first = {method: next(m for m in samples if identical(samples[m], x)) for method, x in samples.items()}
    pairs = list(permutations(dict.fromkeys(first.values()), 2))
    raw = [test(samples[a], samples[b]) for a, b in pairs]
    found = {pair: {"p": p, "p_holm": q} for pair, p, q in zip(pairs, raw, holm(raw), strict=True)}
    same = {"p": 0.5, "p_holm": 1.0}
    return [{"a": a, "b": b, **found.get((first[a], first[b]), same)} for a, b in permutations(samples, 2)]


def _verdict(test: str, samples: Samples, rows: list[dict[str, Any]]) -> dict[str, Any]:
    means = {method: float(np.sum(x / len(x))) for method, x in samples.items()}
    lowest = [method for method, mean in means.items() if math.isclose(mean, min(means.values()), rel_tol=1e-12)]
    best = lowest[0]
    beats = [row["b"] for row in rows if row["a"] == best and row["p_holm"] < LEVEL]
    others = [method for method in samples if method not in lowest and method not in beats]
    text = sentence(test, lowest, beats, others)
    level = [method for method in others if constant_difference(samples[best], samples[method])]
    if level and test in ("paired", "corrected"):
        text += f" The gap to {listed(level)} is the same on every fold, so only its sign counts: use more folds."
    return {"test": test, "best": best, "beats": beats, "sentence": text}
