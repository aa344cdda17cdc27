import numpy as np

from lspray.models.inputs import Candidates, offsets_of
from lspray.pipeline.steps.summaries import summarise


def test_each_example_has_the_statistics_of_its_own_rows():
    rng = np.random.default_rng(0)
    sizes = rng.permutation([1, 2, 2, 7, 900, *[40] * 50])  # those of 40 rows take several blocks
    bags = [rng.normal(size=(size, 80)).astype(np.float32) for size in sizes]
    whole, names = rng.normal(size=(len(bags), 80)), ["min", "max", "mean", "std", "median", "sum"]
    table = summarise(Candidates.listed(np.vstack(bags), offsets_of(sizes)), [*names, "whole"], whole)
    statistics = [np.concatenate([getattr(np, name)(bag.astype(float), axis=0) for name in names]) for bag in bags]
    np.testing.assert_allclose(table, np.hstack([statistics, whole]), rtol=1e-6, atol=1e-7)
