"""Sketches and the hinge oracle against the twin."""

import numpy as np
import pytest

from lspray.learners.certificate import hinge_risk
from lspray.learners.lbfgs import Curvature, descend_compiled
from lspray.models.inputs import Candidates
from lspray.models.setting import Setting
from tests.models.candidates import twin
from tests.models.candidates.test_candidates import SHAPES, Case


def sketched(problem, setting, point, w, pull=0.0):
    """The sketch's risk at w, and its gradient, which the first step of a descent runs along."""
    risk, square = problem.sketch(setting, point.ravel(), pull), (w**2).sum() / 2
    curvature = Curvature.of(w.size)
    end, values = descend_compiled(risk, 1.0, w.ravel(), curvature, 0.0, 1)
    return values[0] - square, w.ravel() - end


def direction(v):
    return v / np.linalg.norm(v)


@pytest.mark.parametrize("entropy", [(1, 2, 0.5), (1, 1, 1), (1, 0.1, 0.5), (0.02, 2, 1), (0.02, 2, 0), (0, 2, 1)])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_sketch_touches_the_risk_and_follows_it_to_first_order(shape, entropy):
    case, setting = Case(*shape), Setting.of(0.05, *entropy)
    risk, fits = case.problem.draw(setting, case.w.ravel(), 0.01, 1e-8)
    assert fits and risk == pytest.approx(twin.risk(*case.data, case.w, 0.05, *entropy), abs=1e-5)
    value, descent = sketched(case.problem, setting, case.w, case.w)
    assert value == pytest.approx(risk, abs=1e-5)
    gradient = case.problem.risk(setting)(case.w.ravel())[1] + case.w.ravel()
    np.testing.assert_allclose(direction(descent), direction(gradient), atol=1e-4)
    near = case.w - 3e-3 * direction(gradient - case.w.ravel()).reshape(case.shape)
    truth = twin.risk(*case.data, near, 0.05, *entropy)
    pulled = sketched(case.problem, setting, case.w, near, pull=1000.0)[0]
    assert pulled - 500 * 3e-3**2 == pytest.approx(truth, abs=(risk - truth) / 100)


@pytest.mark.parametrize("entropy", [(1, 2, 0.5), (0, 2, 1)])
@pytest.mark.parametrize("window", [(6, 1, None), (6, 4, 3)])
def test_windows_are_sketched_like_their_copies(window, entropy):
    case, setting = Case(4, 37 * (window[2] or window[0])), Setting.of(0.05, *entropy)
    x = Candidates.windows([case.rng.normal(size=(t, 37)) for t in case.rng.integers(2, 40, len(case.y))], *window)
    problem, near = case.problem_of(x), case.w + 1e-3 * case.weights()
    assert problem.draw(setting, case.w.ravel(), 0.01, 1e-8)[1]
    truth = twin.risk(np.split(x.dense(), x.offsets[1:-1]), *case.data[1:], near, 0.05, *entropy)
    assert sketched(problem, setting, case.w, near)[0] == pytest.approx(truth, abs=1e-5)


def test_a_sketch_that_would_save_nothing_is_refused():
    case = Case(5, 3, most=3)
    risk, fits = case.problem.draw(Setting(1.0, 1.0, 0.0), case.w.ravel(), 0.1, 1e-8)
    assert not fits and risk == pytest.approx(twin.risk(*case.data, case.w, 1, 1, 2, 0), abs=1e-5)


@pytest.mark.parametrize("window", [(1, 1, None), (6, 4, 3)])
def test_the_oracle_is_the_latent_svms_bound(window):
    case = Case(4, 7 * (window[2] or window[0]))
    x = Candidates.windows([case.rng.normal(size=(t, 7)) for t in case.rng.integers(2, 40, len(case.y))], *window)
    bags, anchor = np.split(x.dense(), x.offsets[1:-1]), case.weights()
    oracle = case.problem_of(x).oracle(Setting(0.0, np.inf, 0.0), anchor.ravel())

    def risk(w):
        gradient = np.zeros(len(w))
        return hinge_risk(oracle, w, gradient), gradient

    case.check(risk, lambda w: twin.bound(bags, *case.data[1:], w, anchor, 0, np.inf, 0))
    mu, pushed = case.rng.normal(size=oracle.widths[3]), np.zeros(oracle.size)
    oracle.push(3, mu, 1.0, pushed)
    assert oracle.norm(3, mu) == pytest.approx(pushed @ pushed)
