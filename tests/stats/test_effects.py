import math
from itertools import product

import numpy as np
import pytest

from lspray.stats.effects import Tried, effects

RANGE, GRID = {"low": 1e-3, "high": 1e3, "log": True}, {"values": [0.1, 1, 10]}


def searched(loss, searches=5, trials=20, seed=0):
    """Random searches over x and y, on splits that differ in difficulty far more than settings differ in loss."""
    rng, found = np.random.default_rng(seed), []
    for search in range(searches):
        for x, y in rng.uniform(-3, 3, (trials, 2)):
            losses = 5 * search + loss(x, y) + np.arange(3) + rng.normal(0, 0.1, 3)
            found.append(Tried(search, {"x": 10**x, "y": 10**y}, losses.tolist()))
    return effects({"y": RANGE, "x": RANGE}, found).parameters


def test_importance_is_the_share_of_variance_and_the_good_range_holds_the_minimum():
    found = searched(lambda x, y: 2 * x + y)
    assert list(found) == ["x", "y"] and found["x"].importance == pytest.approx(0.8, abs=0.05)
    assert found["x"].importance + found["y"].importance == pytest.approx(1)
    bowl = searched(lambda x, y: abs(x))
    assert [stretch.is_good for stretch in bowl["x"].stretches] == [False, False, True, False, False]
    assert bowl["y"].importance < 0.02 and bowl["x"].trend is None


def test_a_trend_is_named_only_where_the_loss_still_falls():
    found = searched(lambda x, y: x - y)
    assert (found["x"].trend, found["y"].trend) == ("below", "above")
    assert sum(searched(lambda x, y: 0, seed=seed)["x"].trend is not None for seed in range(40)) <= 4


def test_a_value_is_not_blamed_for_its_search_or_its_company():
    """The good value 0.1 is tried mostly in the hard search, and mostly beside the bad kernel."""
    counts = {(0, 0.1, "bad"): 2, (0, 1.0, "good"): 9, (0, 1.0, "bad"): 1, (1, 0.1, "bad"): 9, (1, 0.1, "good"): 1}
    counts |= {(1, 1.0, "good"): 2}
    trials = [
        Tried(search, {"epsilon_h": epsilon, "kernel": kernel}, [search + epsilon / 10 + 0.5 * (kernel == "bad")])
        for (search, epsilon, kernel), count in counts.items()
        for _ in range(count)
    ]
    found = effects({"epsilon_h": GRID, "kernel": {"values": ["bad", "good"]}}, trials).parameters
    low, high = found["epsilon_h"].stretches
    assert high.loss - low.loss == pytest.approx(0.09, abs=0.002) and found["epsilon_h"].trend == "below"
    assert found["kernel"].trend is None


def test_a_pruned_trial_is_compared_on_the_splits_that_it_ran():
    trials = [Tried(0, {"C": 1.0}, [0.1, 0.9]), Tried(0, {"C": 10.0}, [0.1, 0.9]), Tried(0, {"C": 0.1}, [0.3])]
    assert effects({"C": GRID}, trials).losses == pytest.approx([0.5, 0.5, 0.7])


def test_equal_losses_and_fixed_parameters_have_no_effect():
    trials = [
        Tried(0, {"C": C, "alpha": a, "beta": 1.0}, [0.1 + 0.2] * 3) for C, a in product([1.0, 10.0], [2, math.inf])
    ]
    found = effects(dict.fromkeys(["C", "alpha", "beta"], GRID), trials).parameters
    assert {name: (effect.importance, effect.trend) for name, effect in found.items()} == {
        "C": (0, None),
        "alpha": (0, None),
    }
