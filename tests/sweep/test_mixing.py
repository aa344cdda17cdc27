"""An ensemble's weights and sharpness."""

import numpy as np
import pytest
from scipy.special import softmax

from lspray.sweep.search.mixing import mix_weights, sharpness


def judges(n, strengths, seed=0):
    """Calibrated probabilities from independent readings of the label, and the labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    log_odds = [s * (s * (labels - 0.5) + rng.normal(size=n)) for s in strengths]
    return [softmax(np.c_[np.zeros(n), z], axis=1) for z in log_odds], labels


def test_the_weights_are_those_that_expectation_maximisation_finds():
    tables, labels = judges(60, (1, 1.5, 0.5))
    likelihoods, weights = np.array([table[np.arange(60), labels] for table in tables]), np.full(3, 1 / 3)
    for _ in range(500):
        weights = (weights * (likelihoods / (weights @ likelihoods)).sum(axis=1) + 2 / 3) / 62
    assert mix_weights(tables, labels, 10) == pytest.approx(dict(enumerate(weights)), abs=2e-3)


def test_few_examples_drop_no_equal_and_many_drop_the_useless():
    lightest = [min(mix_weights(*judges(40, (1.5, 1.5, 1.5), seed), 10).values()) for seed in range(20)]
    assert min(lightest) > 0.06
    assert list(mix_weights(*judges(5000, (0, 2, 1.5)), 10)) == [1, 2]
    assert mix_weights(*judges(5000, (0, 2, 1.5)), 1) == {1: 1.0}


def test_repeats_of_the_same_examples_are_no_more_evidence():
    tables, labels = judges(40, (1, 2))
    thrice = [np.tile(table, (3, 1)) for table in tables], np.tile(labels, 3)
    assert mix_weights(*thrice, 10, repeats=3) == pytest.approx(mix_weights(tables, labels, 10), abs=2e-3)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_numbers_are_weighed_by_their_precision_in_any_unit(unit):
    rng = np.random.default_rng(0)
    labels = unit * rng.normal(size=20_000)
    tables = [labels + unit * noise * rng.normal(size=20_000) for noise in (1, 2)]
    assert mix_weights(tables, labels, 10) == pytest.approx({0: 0.8, 1: 0.2}, abs=0.02)
    assert mix_weights([labels, labels], labels, 10) == {0: 0.5, 1: 0.5}


def test_independent_members_are_sharpened_and_copies_are_not():
    tables, labels = judges(4000, (1, 1, 1))
    assert sharpness(tables, [1 / 3] * 3, labels) > 2
    assert sharpness([tables[0]] * 3, [1 / 3] * 3, labels) < 1.15
