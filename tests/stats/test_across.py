import numpy as np
import pytest
from scipy import stats

from lspray.stats import compare_across
from lspray.stats.across import wilcoxon


def across(table, **options):
    return compare_across({f"d{i}": dict(zip("abcde", row, strict=False)) for i, row in enumerate(table)}, **options)


@pytest.mark.parametrize("seed", range(4))
def test_wilcoxon_matches_scipy_with_and_without_ties(seed):
    rng = np.random.default_rng(seed)
    for d in rng.normal(-0.3, size=20), rng.integers(-4, 3, size=7).astype(float):
        assert wilcoxon(d) == pytest.approx(stats.wilcoxon(d, alternative="less").pvalue)


def test_ranks_tests_and_groups():
    table = np.random.default_rng(0).normal([9, 0, 0.2, 9.2], size=(14, 4)).round(0)
    found = across(table)
    ranks = dict(zip("abcd", stats.rankdata(table, axis=1).mean(axis=0), strict=True))
    assert found["mean_ranks"] == pytest.approx(ranks) and list(found["mean_ranks"]) == sorted(ranks, key=ranks.get)
    assert found["friedman_p"] == pytest.approx(stats.friedmanchisquare(*table.T).pvalue)
    assert found["critical_difference"] == pytest.approx(1.25, abs=0.005)  # Demšar (2006), for 4 methods on 14 sets
    assert [sorted(group) for group in found["groups"]] == [["b", "c"], ["a", "d"]]
    row = next(row for row in found["tests"] if (row["a"], row["b"]) == ("b", "a"))
    assert (row["wins"], row["ties"], row["losses"], row["p"], row["p_holm"]) == (14, 0, 0, 2**-14, 12 * 2**-14)


def test_too_few_data_sets_are_said_to_be():
    assert "only with 6 of them" in across([[0.1, 0.2]] * 5)["sentence"]
    assert "a beats b" in across([[0.1, 0.2]] * 6)["sentence"]
    assert across([[0.1, 0.2]]) is across([[0.1, 0.2], [0.1]]) is None


def test_rounding_breaks_no_tie_and_a_missing_method_is_left_out():
    found = across([[0.1 + 0.2, 0.3, 0.9], [0, 0]])
    assert found["mean_ranks"] == {"a": 1.5, "b": 1.5} and found["friedman_p"] == 1
    assert found["sentence"].endswith("on every one: c.")
    assert {(row["p"], row["ties"]) for row in found["tests"]} == {(0.5, 2)}


def test_relative_differences_do_not_depend_on_units():
    table = np.random.default_rng(1).random((8, 3))
    rescaled = table * 10.0 ** np.arange(8)[:, None]
    assert across(table, relative=True) == across(rescaled, relative=True)
    assert across(table) != across(rescaled)


def test_conditions_that_share_their_examples_are_one_data_set():
    table, names = [[0.1, 0.2]] * 8, [f"d{i}" for i in range(8)]
    assert "a beats b" in across(table)["sentence"]
    one = across(table, data_sets=dict.fromkeys(names, "d0"))
    assert one["data_sets"] == 1 and "no test across them is valid" in one["sentence"]
    assert min(row["p"] for row in one["tests"]) == 0.5
