import math

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from lspray.models.setting import Setting
from lspray.models.shares import positive_shares, shares


@pytest.mark.parametrize(
    ("entropy", "expected"),
    [((1, 2, 0), 0.4156827842), ((1, 1, 1), 0.5849474576), ((1, 0.1, 0.5), 0.2523948242), ((1, 1e4, 1), 0.9999485653)],
)
def test_shares_weigh_the_scores_to_the_value_of_the_entropy(entropy, expected):
    scores = np.array([1, 0.2, -0.5])
    assert shares(scores, *Setting.of(0, *entropy)[1:]) @ scores == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("a", "b"), [(1, 0), (200, 100), (1e6, 0.5), (5, -40), (1e-4, 0)])
@pytest.mark.parametrize("scale", [0.01, 1, 50])
def test_shares_are_a_distribution_whose_mean_score_is_the_secant(a, b, scale):
    scores = scale * np.random.default_rng(0).normal(size=3000)
    found = shares(scores, a, b)
    assert found.min() >= 0 and found.sum() == pytest.approx(1)
    assert found @ scores == pytest.approx((logsumexp(a * scores) - logsumexp(b * scores)) / (a - b), abs=1e-5 * scale)


def test_limits():
    assert shares([1, 3, 3], math.inf, 0).tolist() == [0, 0.5, 0.5]
    assert shares([2, 2], 1, 0).tolist() == [0.5, 0.5]
    assert shares([1, 2, 4], 1, 1) == pytest.approx(softmax([1, 2, 4]))
    assert positive_shares(np.array([3, -9, 1])).tolist() == [0.75, 0, 0.25]
    assert positive_shares(np.array([-1, -2])).tolist() == [0.5, 0.5]
