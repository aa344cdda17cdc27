import math

import numpy as np
import pytest
from scipy import stats

from lspray.errors import InputError
from lspray.stats import compare, sem
from lspray.stats.ttests import holm

GOOD = [0.10, 0.12, 0.11, 0.09, 0.13]
CLOSE = [0.12, 0.11, 0.13, 0.10, 0.12]
BAD = [0.31, 0.30, 0.33, 0.28, 0.35]


def every_test(losses, verdict_test="corrected"):
    return compare(losses, verdict_test=verdict_test, test_train_ratio=0.25, example_losses=losses)


def p_values(comparison, key="p"):
    return {(row["test"], row["a"], row["b"]): row[key] for row in comparison.tests}


@pytest.mark.parametrize("seed", range(10))
def test_p_values_match_scipy(seed):
    rng = np.random.default_rng(seed)
    k = seed + 2
    x, y, u, v = rng.random(k), 2 * rng.random(k), rng.random(40), rng.random(40)
    p = p_values(
        compare({"x": x, "y": y}, verdict_test="examples", test_train_ratio=0.3, example_losses={"y": v, "x": u})
    )
    plain = stats.ttest_rel(x, y, alternative="less")
    assert p["welch", "x", "y"] == pytest.approx(stats.ttest_ind(x, y, equal_var=False, alternative="less").pvalue)
    assert p["paired", "x", "y"] == pytest.approx(plain.pvalue)
    assert p["corrected", "x", "y"] == pytest.approx(stats.t.cdf(plain.statistic / math.sqrt(1 + 0.3 * k), k - 1))
    testing, training = stats.sem(u - v) ** 2, (k - 1) / k * np.sum((x - y - np.mean(x - y)) ** 2)
    freedom = (testing + training) ** 2 / (testing**2 / 39 + training**2 / (k - 1))
    assert p["examples", "x", "y"] == pytest.approx(stats.t.cdf(np.mean(u - v) / (testing + training) ** 0.5, freedom))
    assert all(p[test, a, b] + p[test, b, a] == pytest.approx(1) for test, a, b in p)
    assert sem(x) == pytest.approx(stats.sem(x))


def test_only_welch_applies_to_unequal_folds():
    p = p_values(compare({"x": GOOD, "y": BAD[:3]}, verdict_test="welch", test_train_ratio=0.25))
    expected = stats.ttest_ind(GOOD, BAD[:3], equal_var=False, alternative="less").pvalue
    assert p == pytest.approx({("welch", "x", "y"): expected, ("welch", "y", "x"): 1 - expected})


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_a_copy_of_a_method_does_not_enlarge_the_family():
    alone = p_values(every_test({"good": GOOD, "bad": BAD}), "p_holm")
    copied = p_values(every_test({"good": GOOD, "bad": BAD, "copy": GOOD}), "p_holm")
    assert alone.items() <= copied.items()
    assert copied["corrected", "copy", "bad"] == alone["corrected", "good", "bad"]
    assert len(copied) == 4 * 6


@pytest.mark.parametrize("losses", [GOOD, [0, 0, 0], [0.1] * 7, [0.2]])
def test_identical_losses_give_one_half(losses):
    comparison = every_test({"x": losses, "y": losses})
    assert set(p_values(comparison).values()) == {0.5}
    assert comparison.verdict["sentence"].startswith("x and y tie for the lowest loss, but there is no significant")


def test_a_constant_difference_is_judged_by_its_sign():
    comparison = every_test({"x": GOOD, "y": [loss + 0.1 for loss in GOOD]})
    assert p_values(comparison)["corrected", "x", "y"] == 1 / 32
    assert "same on every fold" in comparison.verdict["sentence"]
    assert p_values(every_test({"x": [0.1] * 5, "y": [0.3] * 5}))["welch", "x", "y"] == 1 / 252
    assert every_test({"x": [0] * 6, "y": [0.5] * 6}).verdict["beats"] == ["y"]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0] * 3000, [1] * 3000),
        ([0.1], [0.2]),
        ([0, 0], [0.1, 0.2]),
        ([1e308, 0], [1e308, 1e308]),
        ([0, 0], [0, 1e-320]),
    ],
)
def test_extremes_give_a_probability_above_zero(x, y):
    comparison = every_test({"x": x, "y": y})
    assert all(0 < row["p"] <= row["p_holm"] <= 1 for row in comparison.tests)
    assert math.isfinite(sem(x))


def test_verdicts():
    suffix = " (Nadeau-Bengio corrected t-test, Holm-adjusted, 5% level)."
    verdict = every_test({"bad": BAD, "good": GOOD, "close": CLOSE}).verdict
    assert (verdict["best"], verdict["beats"], verdict["undecided"]) == ("good", ["bad"], ["close"])
    assert verdict["sentence"].startswith(
        "good has the lowest loss and beats bad, with no significant difference from close" + suffix
    )
    assert (
        every_test({"a": CLOSE, "b": GOOD})
        .verdict["sentence"]
        .startswith("b has the lowest loss, but there is no significant difference between b and a" + suffix)
    )
    alone = every_test({"a": GOOD})
    assert (alone.tests, alone.verdict["sentence"]) == ([], "a is the only method, so there is nothing to compare.")


def test_a_win_on_probabilities_is_named_as_one_and_adjusted_with_the_rest():
    losses, design = {"good": GOOD, "close": CLOSE}, {"verdict_test": "corrected", "test_train_ratio": 0.25}
    found = compare(losses, metric="error", brier={"good": GOOD, "close": BAD}, **design)
    assert (found.verdict["beats"], found.verdict["better_probabilities"]) == ([], ["close"])
    assert "than close (Brier score): that is a win on probabilities, and not on error." in found.verdict["sentence"]
    rows = [row for row in found.tests if row["test"] == "corrected"]
    assert [row["metric"] for row in rows] == ["error", "error", "brier", "brier"]
    assert [row["p_holm"] for row in rows] == pytest.approx(holm([row["p"] for row in rows]))
    reverse = compare(losses, brier={"good": BAD, "close": GOOD}, **design).verdict
    assert reverse["worse_probabilities"] == ["close"] and "worse probabilities than close" in reverse["sentence"]


def test_the_verdict_rests_on_the_adjusted_p():
    comparison = compare({"x": [0, 0, 0, 0, 0], "y": [0, 0, 1, 1, 1]}, verdict_test="paired")
    assert p_values(comparison)["paired", "x", "y"] < 0.05
    assert comparison.verdict["beats"] == []


@pytest.mark.parametrize(
    ("losses", "arguments", "message"),
    [
        ({}, {}, "no methods"),
        ({"x": [0.1, math.nan]}, {}, "losses of 'x'"),
        ({"x": GOOD}, {"verdict_test": "welsh"}, "did you mean 'welch'"),
        ({"x": GOOD}, {"verdict_test": "corrected"}, "test_train_ratio"),
        ({"x": GOOD}, {"test_train_ratio": -1}, "positive"),
        ({"x": GOOD}, {"example_losses": {"y": GOOD}}, "same methods"),
    ],
)
def test_bad_input(losses, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(losses, **{"verdict_test": "welch", **arguments})
