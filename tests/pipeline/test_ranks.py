import numpy as np
from scipy.stats import rankdata

from lspray.data.dataset import Dataset
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing
from lspray.pipeline.steps.ranks import Ranks


def test_ranks_are_scipys_with_ties_in_the_middle():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.standard_cauchy(900), rng.integers(3, size=900), np.ones(900)].astype(np.float32)
    expected = (rankdata(rows, axis=0) - 0.5) / 900
    examples = Examples.as_read(Dataset("bags", rows, np.arange(901), None, ()))
    ranked = Ranks.fit(Preprocessing(standardize="rank"), examples).transform(examples)
    assert np.abs(ranked.rows - expected).max() < 0.02
