import numba
import numpy as np
import pytest

from lspray import LatentClassifier
from lspray.learners import lbfgs
from lspray.pipeline.head_start import compile_descent


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code has types")
@pytest.mark.parametrize("solver", ["cccp", "streamed"])
def test_it_compiles_the_very_kernel_that_a_fit_uses(solver):
    bags = np.random.default_rng(0).normal(size=(20, 30, 3))
    LatentClassifier(solver=solver).fit(bags, np.arange(20) % 2)
    used = list(lbfgs._compiled_steps.signatures)
    compile_descent()
    assert used
    assert lbfgs._compiled_steps.signatures == used
