import pytest

from tests.stats.simulation import holdout, neighbours, nested, refit, ridge, winner_rates


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [nested, holdout])
@pytest.mark.parametrize(("learner", "features"), [(ridge, 30), (neighbours, 5)])
def test_equally_good_methods_are_rarely_called_different(protocol, learner, features):
    rates = winner_rates(protocol, learner, features, n=200, repeats=300)
    assert rates["verdict"] <= 0.05
    if protocol is holdout:
        assert rates["welch"] > 0.4


@pytest.mark.parametrize("protocol", [holdout, refit])
def test_a_large_test_set_does_not_turn_a_lucky_training_set_into_a_win(protocol):
    assert winner_rates(protocol, ridge, 30, n=1000, repeats=100, test_fraction=0.8)["verdict"] <= 0.06


@pytest.mark.parametrize("protocol", [nested, holdout, refit])
def test_a_real_difference_is_found(protocol):
    assert winner_rates(protocol, ridge, 5, n=1000, repeats=20, handicap=0.3)["verdict"] >= 0.9
