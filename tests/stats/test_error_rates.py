import pytest

from tests.stats.simulation import holdout, neighbours, nested, ridge, winner_rates


@pytest.mark.parametrize("protocol", [nested, holdout])
@pytest.mark.parametrize(("learner", "features"), [(ridge, 5), (ridge, 30), (neighbours, 5)])
def test_equally_good_methods_are_rarely_called_different(protocol, learner, features):
    rates = winner_rates(protocol, learner, features, n=200, repeats=1000)
    assert 0 < rates["verdict"] <= 0.08
    if protocol is holdout:
        assert rates["welch"] > 0.4


@pytest.mark.parametrize("protocol", [nested, holdout])
def test_a_real_difference_is_found(protocol):
    assert winner_rates(protocol, ridge, 5, n=1000, repeats=50, handicap=0.3)["verdict"] > 0.9
