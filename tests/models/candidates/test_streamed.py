"""The shared passes against the float64 twin, and a fit's independence of its company."""

from functools import partial

import numpy as np
import pytest

from lspray import LatentClassifier
from lspray.errors import InputError
from lspray.models.candidates.bags import Bags
from lspray.models.candidates.classification import Supervision
from lspray.models.candidates.shared_passes import ChosenBags, SharedPasses
from lspray.models.candidates.streamed import StreamedProblem
from lspray.models.inputs import Candidates, offsets_of
from lspray.models.setting import Setting
from tests.models.candidates import twin

ENTROPIES = [(0, 2, 1), (1, 2, 0.5), (1, 2, 0), (1, 1, 1), (1, 0.1, 0.5), (0.1, 2, 0.5), (0.01, 2, 0), (1, 1.001, 1)]


def planted(n=30, width=21, classes=3, dtype=np.float32):
    rng = np.random.default_rng(0)
    bags, y = [rng.normal(size=(size, width)) for size in rng.integers(1, 90, n)], np.arange(n) % classes
    for bag, label in zip(bags, y, strict=True):
        bag[0, label] += 5
    return [bag.astype(dtype) for bag in bags], y


def stored(bags):
    return Bags(np.concatenate(bags), offsets_of(map(len, bags)))


@pytest.mark.parametrize(("dtype", "width", "shift"), [(np.float32, 21, 0), (np.float16, 67, 2), (np.float32, 5, 1e5)])
@pytest.mark.parametrize("entropy", ENTROPIES)
def test_risk_and_gradient_equal_the_twin(entropy, dtype, width, shift):
    bags, y = planted(12, width)
    bags, chosen, rng = (
        [(bag + shift).astype(dtype) for bag in bags],
        np.array([7, 0, 2, 3, 10]),
        np.random.default_rng(1),
    )
    store, rows = stored(bags), np.concatenate([bags[i] for i in chosen], dtype=float)
    mean, scale = store.moments(chosen)
    np.testing.assert_allclose([mean, scale], [rows.mean(axis=0), rows.std(axis=0)], rtol=1e-6, atol=1e-7)
    loss_weights, costs, learnt = rng.random(5), rng.random((3, 3)) * (1 - np.eye(3)), np.ones((3, width + 1), bool)
    learnt[1] = False
    w, step = rng.normal(0, 0.3, (2, 3, width + 1)) * learnt
    problem = StreamedProblem(
        ChosenBags(SharedPasses(store, 4), chosen, mean, scale), Supervision(y[chosen], loss_weights, costs, learnt)
    )
    risk, gradient = problem.risk(Setting.of(0.2, *entropy))(w.ravel())
    expected = partial(
        twin.risk, [(bags[i].astype(float) - mean) / scale for i in chosen], y[chosen], loss_weights, costs
    )
    slope = (expected(w + 1e-6 * step, 0.2, *entropy) - expected(w - 1e-6 * step, 0.2, *entropy)) / 2e-6
    assert risk == pytest.approx(expected(w, 0.2, *entropy), rel=1e-5)
    assert gradient @ step.ravel() == pytest.approx(slope, rel=2e-3, abs=2e-3)


def test_a_fit_has_the_same_bits_alone_and_in_any_company():
    bags, y = planted()
    store, rng = stored(bags), np.random.default_rng(0)
    folds = [np.flatnonzero(np.arange(30) % 5 != fold) for fold in range(3)] + [np.flatnonzero(y < 2)]
    cases = [(entropy, fold) for entropy in ENTROPIES for fold in folds]

    def fit(passes, j):
        (epsilon_h, alpha, beta), fold = cases[j]
        model = LatentClassifier(5, epsilon_h=epsilon_h, alpha=alpha, beta=beta, solver="streamed")
        model.set_params(background_class=0 if j % 3 == 0 else None)
        return model.fit(ChosenBags(passes, fold, *store.moments(fold)), y[fold]).coef_.tobytes()

    alone = {j: fit(SharedPasses(store, 3), j) for j in range(len(cases))}
    for n_classes, seats in (3, 64), (17, 3):
        passes = SharedPasses(store, n_classes, seats)
        jobs = iter([(j, partial(fit, passes, j)) for j in rng.permutation(len(cases))])
        assert {j: done.value for j, done in passes.run(partial(next, jobs, None))} == alone


def test_a_job_that_fails_or_runs_late_leaves_the_others_alone():
    bags, y = planted()
    passes = SharedPasses(stored(bags), 3)
    fit = partial(LatentClassifier(solver="streamed").fit, ChosenBags(passes, np.arange(30)))
    jobs = iter([("good", partial(fit, y)), ("bad", partial(fit, y[:5]))])
    ended = dict(passes.run(partial(next, jobs, None)))
    assert ended["good"].value.converged_
    assert isinstance(ended["bad"].error, InputError)
    jobs = iter([("late", partial(fit, y))])
    assert "time limit" in str(dict(passes.run(partial(next, jobs, None), 1e-9))["late"].error)


@pytest.mark.parametrize("epsilon_y", [0, 0.01, 1])
@pytest.mark.parametrize("entropy", ENTROPIES[:3])
def test_it_reports_the_true_objective_and_is_as_low_as_the_default_solver(entropy, epsilon_y):
    bags, y = planted(90, 6)
    arguments = dict(zip(("epsilon_h", "alpha", "beta"), entropy, strict=True), C=10, epsilon_y=epsilon_y)
    model = LatentClassifier(solver="streamed", **arguments).fit(bags, y)
    assert model.converged_
    assert model.objective_ == pytest.approx(twin.objective(model, bags, y), rel=1e-4)
    assert model.objective_ <= 1.01 * LatentClassifier(**arguments).fit(bags, y).objective_
    assert model.history_ == sorted(model.history_, reverse=True)


@pytest.mark.parametrize("solver", ["cccp", "streamed"])
def test_a_warm_start_takes_fewer_passes_to_as_low_an_objective(solver):
    bags, y = planted(40)
    model = partial(LatentClassifier, solver=solver)
    cold, warm = model(1000).fit(bags, y), model(1000).fit(bags, y, start=model(100).fit(bags, y))
    assert warm.n_passes_ < cold.n_passes_ / 2
    assert warm.objective_ <= 1.01 * cold.objective_
    with pytest.raises(InputError, match="same classes and features"):
        model().fit(bags, y % 2, start=cold)


def test_ill_scaled_bags_are_solved_and_windows_are_refused():
    bags, y = planted(60, 6)
    model, spoilt = LatentClassifier(10, solver="streamed"), [bag * [1, 1, 1, 1, 1, 1e6] for bag in bags]
    assert model.fit(spoilt, y).objective_ <= 1.01 * model.fit(bags, y).objective_
    with pytest.raises(InputError, match="windows"):
        model.fit(Candidates.windows(bags, 3), y)
