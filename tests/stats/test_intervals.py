import math

import numpy as np
import pytest
from scipy import stats

from lspray.errors import InputError
from lspray.stats import compare, holdout_interval, interval

NOISE = np.random.default_rng(0).normal(size=(3, 25))
NOISE -= NOISE.mean(axis=1, keepdims=True)


def verdict(losses, **options):
    return compare(losses, **{"verdict_test": "corrected", "test_train_ratio": 0.25, **options}).verdict


def test_differences_and_their_intervals_match_scipy():
    x, y, u, v = (np.random.default_rng(seed).random(n) for seed, n in enumerate([25, 25, 40, 40]))
    found = compare({"x": x, "y": y}, verdict_test="examples", test_train_ratio=0.25, example_losses={"x": u, "y": v})
    rows = {row["test"]: [row["difference"], row["low"], row["high"]] for row in found.tests if row["a"] == "x"}
    gap, error = np.mean(x - y), math.sqrt(np.var(x - y, ddof=1) * (1 / 25 + 0.25))
    assert rows["corrected"] == pytest.approx([gap, *stats.t.interval(0.95, 24, gap, error)])
    assert rows["paired"] == pytest.approx([gap, *stats.ttest_rel(x, y).confidence_interval()])
    assert rows["welch"] == pytest.approx([gap, *stats.ttest_ind(x, y, equal_var=False).confidence_interval()])
    plain = stats.ttest_rel(u, v).confidence_interval()
    assert rows["examples"][0] == pytest.approx(np.mean(u - v)) and rows["examples"][1] < plain.low
    steady = compare({"x": x, "y": x}, verdict_test="examples", example_losses={"x": u, "y": v}).tests[-2]
    assert [steady["low"], steady["high"]] == pytest.approx(list(plain))


def test_one_methods_interval():
    x = 0.3 + 0.05 * NOISE[0]
    error = math.sqrt(np.var(x, ddof=1) * (1 / 25 + 0.25))
    assert interval(x, 0.25) == pytest.approx((0.3, *stats.t.interval(0.95, 24, 0.3, error)))
    assert interval(x, 0.25, examples=10_000) == interval(x, 0.25)
    assert holdout_interval(x) == pytest.approx((0.3, *stats.ttest_1samp(x, 0).confidence_interval()))
    assert interval([0, 0, 3], 0.5, bounds=(0, math.inf)).low == 0


@pytest.mark.parametrize("wrong", [0, 20, 100])
def test_folds_that_agree_give_wilsons_interval(wrong):
    expected = stats.binomtest(wrong, 100).proportion_ci(method="wilson")
    assert interval([wrong / 100] * 5, 0.25, examples=100) == pytest.approx((wrong / 100, *expected), abs=1e-12)


@pytest.mark.parametrize("rate", [0.005, 0.02, 0.3])
def test_intervals_cover_small_error_rates(rate):
    samples = np.random.default_rng(0).binomial(20, rate, (500, 5)) / 20
    assert np.mean([low <= rate <= high for _, low, high in (interval(x, 0.25, examples=100) for x in samples)]) > 0.95


def test_the_three_verdicts():
    best = 0.1 + 0.02 * NOISE[0]
    rivals = {"far": best + 0.1 + 0.02 * NOISE[1], "twin": best + 0.001 + 0.002 * NOISE[2]}
    rivals["noisy"] = best + 0.01 + 0.03 * NOISE[2]
    found = verdict({"best": best, **rivals}, margin=0.01, repeats=5, examples=200)
    assert (found["beats"], found["same"], found["undecided"]) == (["far"], ["twin"], ["noisy"])
    for phrase in (
        "better than far by 10.0 points",
        "same as twin, to within 1.0 points.",
        "noisy it is undecided",
        "as many",
    ):
        assert phrase in found["sentence"]
    outcomes = [verdict({"best": best, name: x}, margin=0.01)["outcome"] for name, x in rivals.items()]
    assert outcomes == ["better", "same", "undecided"]
    assert verdict({"best": best, "twin": rivals["twin"]})["outcome"] == "undecided"
    with pytest.raises(InputError, match="margin"):
        verdict(rivals, margin=-1)


def test_the_smallest_gap_is_where_the_verdict_turns():
    def with_gap(gap):
        return verdict({"best": 0.02 * NOISE[0, :5], "far": 9 + 0.02 * NOISE[1, :5], "near": near + gap})

    near = 0.02 * (NOISE[2, :5] - NOISE[2, :5].mean() + NOISE[0, :5].mean())
    smallest = with_gap(0.001)["detectable"]["near"]
    assert (with_gap(0.999 * smallest)["beats"], with_gap(1.001 * smallest)["beats"]) == (["far"], ["far", "near"])
    assert "5 repeats would lower that" in with_gap(0.001)["sentence"]


def test_no_gap_is_named_that_an_error_rate_could_not_have():
    said = verdict({"x": [0.1, 0.5, 0.1], "y": [0.5, 0.1, 0.2], "z": [0.9, 0.8, 1]}, examples=30)["sentence"]
    assert "no gap of any size" in said


def test_equal_losses_on_few_examples_do_not_show_two_methods_the_same():
    perfect = {"x": [0] * 5, "y": [0] * 5}
    assert [verdict(perfect, margin=0.01, examples=n)["outcome"] for n in (40, 4000)] == ["undecided", "same"]
    (row, _) = compare({"x": [0.1] * 3, "y": [0.3] * 3}, verdict_test="paired").tests[-2:]
    assert row["low"] < row["difference"] < row["high"] == 0
