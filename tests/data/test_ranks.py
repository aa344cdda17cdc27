import numpy as np
from lspray.data.features.ranks import learn_knots, to_ranks
from scipy.stats import rankdata


def test_ranks_are_scipys_with_ties_in_the_middle():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.standard_cauchy(900), rng.integers(3, size=900), np.ones(900)].astype(np.float32)
    expected = (rankdata(rows, axis=0) - 0.5) / 900
    to_ranks(rows, learn_knots(rows))
    assert np.abs(rows - expected).max() < 0.02
