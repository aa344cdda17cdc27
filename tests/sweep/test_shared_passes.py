"""Sweeps with `search.warm_start` and `solver: streamed`."""

import numpy as np
import pytest

from lspray import load_model
from lspray.pipeline import fitter as fit_module
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import latent, represent
from lspray.sweep.plan import make_plan
from tests.sweep.small import ShuffledPool, search, sweep_of, write_bags

METHODS = {"lssvm": {"C": [30, 1000, 10000]}, "uf": {"C": [1000, 10000], "epsilon_h": [0.01, 1]}}
WARM = {"sampler": "grid", "warm_start": True}


@pytest.fixture
def data(tmp_path):
    return write_bags(tmp_path / "bags.csv")


def fit_of(sweep, **params):
    arm = make_plan(sweep).arms[0]
    return Fit(arm.condition.data.digest, arm.condition.outers[0].inner[0], arm.recipe(params))


def ancestry(fit):
    return [(fit.recipe.arguments["C"], fit.recipe.setting.a), *(ancestry(fit.parent) if fit.parent else [])]


def test_parents_lead_down_in_c_and_then_in_temperature_and_are_part_of_the_key(data):
    cold = sweep_of(data, methods={"uf": {}}, search={})
    warm = cold | {"search": {"warm_start": True}}
    fit = fit_of(warm, C=30000, epsilon_h=0.001)
    assert ancestry(fit) == [(30000, 1500), (10000, 1500), (1000, 1500), (1000, 150), (1000, 15)]
    assert fit.parent.key == fit_of(warm, C=10000, epsilon_h=0.001).key
    assert fit.key != fit_of(cold, C=30000, epsilon_h=0.001).key
    assert fit.root.key == fit_of(cold, C=1000, epsilon_h=0.1).key
    same_pair = fit_of(warm, C=1e4, epsilon_h=0.5, alpha=1.5, beta=0.5), fit_of(warm, C=1e4, alpha=2, beta=1)
    assert same_pair[0].key == same_pair[1].key


def test_large_bags_are_streamed_only_under_warm_start(data, monkeypatch):
    monkeypatch.setattr(latent, "_LARGE_VALUES", 100)
    monkeypatch.setattr(latent, "_LARGE_BAG", 2)
    sweep = sweep_of(data, methods={"uf": {}}, search={"warm_start": True})
    assert fit_of(sweep).recipe.streams
    assert not fit_of(sweep | {"search": {}}).recipe.streams
    assert fit_of(sweep, solver="paper").recipe.arguments["solver"] == "paper"
    assert fit_of(sweep, feature_map="nystroem").recipe.arguments["solver"] == "cccp"


class Forgetful(ShuffledPool):
    """Each fit alone, on a worker that has seen nothing."""

    def collect(self, timeout):
        fits, data = self._waiting.pop()
        return [[(fit, Fitter()(fit, represent(data, fit.recipe.view))) for fit in fits]]


@pytest.mark.parametrize("model", [{}, {"solver": "streamed"}, {"solver": "streamed", "multiclass": "ovo"}])
def test_results_depend_on_neither_batches_nor_what_a_worker_remembers(data, tmp_path, model):
    sweep = sweep_of(data, methods=METHODS, search=WARM, model=model, protocol={"kind": "holdout", "folds": 2})
    together = search(sweep, tmp_path / "a")
    assert together.findings == search(sweep, tmp_path / "b", Forgetful()).findings
    assert all(result["mean"] < 0.25 for result in together.results["results"])
    rows = load_model(together.model("uf")).predict([np.array([[0.0, 0, 0, 0], [0, 4, 0, 0]])])
    assert (rows[0].label, rows[0].latent) == ("NA", 1)


class Cluster(ShuffledPool):
    """Learns that it has three slots only once it has been given a batch."""

    slots, is_counted = 1, False

    def __init__(self):
        super().__init__()
        self.batches = []

    def submit(self, fits, data):
        self.batches.append(fits)
        super().submit(fits, data)

    def collect(self, timeout):
        self.slots, self.is_counted = 3, True
        return super().collect(timeout)


def test_fits_of_all_methods_are_dealt_evenly_to_a_cluster_with_their_relatives(data, tmp_path):
    protocol, pool = {"kind": "holdout", "folds": 3}, Cluster()
    search(
        sweep_of(data, methods=METHODS, search=WARM, model={"solver": "streamed"}, protocol=protocol), tmp_path, pool
    )
    first, *rest = pool.batches[:4]
    assert len({fit.root.key for fit in first}) == 1
    assert sum(map(len, pool.batches[:4])) == 21
    assert all(4 <= len(batch) <= 8 for batch in rest)
    roots = [{fit.root.key for fit in batch} for batch in pool.batches[:4]]
    assert sum(map(len, roots)) == len(set.union(*roots))


def test_a_streamed_fit_agrees_with_one_on_a_standardised_copy(data, monkeypatch):
    monkeypatch.setattr(fit_module, "_PIECE_VALUES", 40)
    sweep = sweep_of(data, methods={"uf": {}})
    fits = [fit_of(sweep, C=10, solver=solver, epsilon_y=1) for solver in ("cccp", "streamed")]
    plain, streamed = Fitter().batch(fits, represent(make_plan(sweep).conditions[0].data, fits[0].recipe.view))
    assert streamed.objective == pytest.approx(plain.objective, rel=1e-3)
    np.testing.assert_allclose(predictions(streamed).scores, predictions(plain).scores, atol=0.05)
