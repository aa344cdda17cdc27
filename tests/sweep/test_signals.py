"""Convolutions through whole sweeps."""

import numpy as np
import pytest

from lspray import InputError, load_model
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.sweep.plan import make_plan
from tests.sweep.small import search, sweep_of, write_bags

WINDOW = {"length": 24, "stride": 8}


def bursts(n, seed=0):
    """Noise in two channels, with a slow or a fast burst of 24 steps; the labels, and where the bursts start."""
    rng, series, starts = np.random.default_rng(seed), [], []
    for i in range(n):
        series.append(0.3 * rng.standard_normal((rng.integers(70, 110), 2)))
        starts.append(rng.integers(len(series[-1]) - 24))
        series[-1][starts[-1] :][:24, 1] += 2 * np.sin(np.arange(24) * (0.5, 1.5)[i % 2] + rng.uniform(0, 6))
    return series, np.arange(n) % 2, np.array(starts)


def write_series(path, series, labels):
    np.savez(path, X=np.concatenate(series), lengths=list(map(len, series)), y=labels)
    return {"path": str(path), "structure": "sequences"}


def test_every_kind_learns_from_convolutions_and_is_saved(tmp_path):
    methods = {
        "ridge": {"alpha": 10},
        "whole": {"method": "lssvm", "summary": True, "C": 1},
        "lssvm": {"C": 1},
        "chain": {"method": "hcrf", "kind": "hidden_chain", "hidden_states": 2, "C": 1},
    }
    data = write_series(tmp_path / "a.npz", *bursts(30)[:2]) | {"window": WINDOW}
    sweep = sweep_of(data, methods=methods, model={"convolutions": 300}, protocol={"kind": "holdout", "folds": 2})
    finished = search(sweep, tmp_path)
    series, labels, starts = bursts(20, seed=1)
    for method in methods:
        assert np.mean([p.label for p in load_model(finished.model(method)).predict(series)] == labels) >= 0.9
    chosen = 8 * np.array([p.latent for p in load_model(finished.model("lssvm")).predict(series)])
    assert np.mean(np.abs(chosen - starts) < 24) >= 0.9


def test_held_out_series_shape_no_filter(tmp_path):
    series, labels, _ = bursts(12)
    objectives = []
    for changed in (False, True):
        data = write_series(tmp_path / "a.npz", series, labels)
        (arm,) = make_plan(sweep_of(data, methods={"lssvm": {"C": 1, "convolutions": 200}})).arms
        split, recipe = arm.condition.outers[0].inner[0], arm.recipe({"C": 1, "convolutions": 200})
        objectives.append(Fitter()(Fit("data", split, recipe), represent(arm.condition.data, recipe.view)).objective)
        if not changed:
            series[split.held_out[0]] = np.tile(100 * series[split.held_out[0]], (9, 1))
    assert objectives[0] == objectives[1] > 0


def test_convolutions_that_cannot_be_made_are_refused(tmp_path):
    data = write_series(tmp_path / "a.npz", *bursts(120)[:2])
    rows = write_bags(tmp_path / "a.csv") | {"ignore": ["bag", "person", "fold"]}
    for source, model, message in [
        (data, {"convolutions": -1}, "counts features"),
        (data, {"convolutions": 200_000, "window": {"length": 9}}, "a longer stride"),
        (data, {"convolutions": 10, "kind": "hidden_chain"}, "needs a window"),
        (rows, {"convolutions": 10}, "need series"),
    ]:
        with pytest.raises(InputError, match=message):
            make_plan(sweep_of(source, model=model))
