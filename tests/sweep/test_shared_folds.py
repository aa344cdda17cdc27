"""How fits are dealt out, and how those that differ only in their model share a fold whose steps are costly."""

import numpy as np
import pytest

from lspray.data.saving import save_data
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.folds import Folds
from lspray.pipeline.kinds import represent, resolve
from lspray.sweep.execution.fit_queue import FitQueue
from lspray.sweep.plan import make_plan

RIDGE = {"kind": "ridge", "intervals": 200}


@pytest.fixture
def condition(tmp_path):
    series = list(np.random.default_rng(0).normal(size=(24, 40, 1)))
    data = save_data({"X": series, "y": np.arange(24) % 2}, tmp_path)
    sweep = {"name": "s", "data": data, "protocol": {"kind": "holdout", "folds": 3}, "methods": {"dummy": {}}}
    return make_plan(sweep).conditions[0]


def fit_and_examples(condition, fold, keys):
    recipe = resolve(keys, condition.data, 0)
    return Fit(condition.data.digest, condition.outers[0].inner[fold], recipe), represent(condition.data, recipe.view)


def test_a_costly_fold_is_kept_for_other_models_and_a_cheap_one_is_not(condition):
    folds = Folds()

    def fold_of(fold, keys):
        return folds.of(*fit_and_examples(condition, fold, keys))

    first, cheap = fold_of(0, RIDGE), fold_of(0, {"kind": "ridge"})
    assert fold_of(1, RIDGE) is not first and fold_of(0, RIDGE | {"intervals": 100}) is not first
    assert fold_of(0, RIDGE | {"kind": "svm"}) is first
    assert fold_of(0, {"kind": "ridge"}) is not cheap


def test_the_fold_that_was_used_longest_ago_makes_room(condition):
    asked = [fit_and_examples(condition, fold, RIDGE) for fold in range(3)]
    one = Folds().of(*asked[0])
    folds = Folds(most_bytes=int(1.5 * (one.train.rows.nbytes + one.held_out.rows.nbytes)))
    first, second, _ = (folds.of(*each) for each in asked)
    assert folds.of(*asked[1]) is second and folds.of(*asked[0]) is not first


def test_sharing_changes_no_outcome(condition):
    forest = {"kind": "series_forest", "n_estimators": 5}
    unscaled = [keys | {"intervals": 200, "standardize": False} for keys in (forest, {"kind": "svm"}, RIDGE)]
    asked = [fit_and_examples(condition, 0, keys) for keys in unscaled]
    assert len({fit.fold for fit, _ in asked}) == 1
    shared = Fitter()
    for fit, examples in asked:
        outcome = shared(fit, examples)
        assert outcome.error is None and outcome.payload == Fitter()(fit, examples).payload


def test_the_fits_of_a_costly_fold_go_to_one_worker_however_long_they_take(condition):
    queue = FitQueue()
    for alpha in 1, 10:
        for fold in range(3):
            queue.add(fit_and_examples(condition, fold, RIDGE | {"arguments": {"alpha": alpha}})[0], "ridge")
    batch = queue.take(shares=2)
    assert len(batch) == 2 and batch[0].fold == batch[1].fold


def test_other_methods_go_ahead_until_the_first_fit_of_a_method_has_ended(condition):
    queue, kinds = FitQueue(), ("svm", "logistic")
    for kind in kinds:
        for fold in range(3):
            queue.add(fit_and_examples(condition, fold, {"kind": kind})[0], kind)
    (svm,), (logistic,) = queue.take(shares=2), queue.take(shares=2)
    assert (svm.recipe.kind.name, logistic.recipe.kind.name) == kinds

    queue.observe(logistic, "logistic", seconds=1)
    assert queue.take(shares=2)[0].recipe.kind.name == "logistic"
    queue.observe(svm, "svm", seconds=2)
    assert queue.take(shares=2)[0].recipe.kind.name == "svm"
