import numba
import numpy as np
import pytest

from lspray import LatentClassifier
from lspray.learners import lbfgs
from lspray.pipeline.head_start import compile_descent, descends_on_sketches
from lspray.sweep.plan import make_plan


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code has types")
@pytest.mark.parametrize("solver", ["cccp", "streamed"])
def test_it_compiles_the_very_kernel_that_a_fit_uses(solver):
    bags = np.random.default_rng(0).normal(size=(20, 30, 3))
    LatentClassifier(solver=solver).fit(bags, np.arange(20) % 2)
    used = list(lbfgs._compiled_steps.signatures)
    compile_descent()
    assert used
    assert lbfgs._compiled_steps.signatures == used


@pytest.mark.parametrize(("task", "expected"), [("classification", True), ("regression", False)])
def test_only_a_latent_classifier_has_it_compiled(task, expected, tmp_path):
    bags = np.random.default_rng(0).normal(size=(40, 3, 2))
    np.savez(tmp_path / "bags.npz", X=bags, y=np.arange(40) % 2 if expected else bags[:, 0, 0])
    data = {"path": str(tmp_path / "bags.npz"), "structure": "bags", "task": task}
    arms = make_plan({"data": data, "methods": {"uf": {}, "dummy": {}}}).arms
    assert [descends_on_sketches(arm.recipe({})) for arm in arms] == [expected, False]
