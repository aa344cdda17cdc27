"""One fit of the latent classifier against NumPy and PyTorch, and one pass against its two matrix products."""

from functools import partial
from statistics import geometric_mean

import numpy as np
from sklearn.base import clone

from benchmarks.baselines import NumpyLatent, TorchLatent
from benchmarks.harness import Row, side_by_side
from benchmarks.problems import METHODS, PROBLEMS, problem_of
from lspray import LatentClassifier
from lspray.models.setting import Setting

REPEATS = 3
TIGHTER = 1e-5, 1e-6, 1e-7
PEERS = [
    (NumpyLatent, "NumPy float64 + SciPy L-BFGS"),
    (TorchLatent, "PyTorch float32 autograd + L-BFGS"),
]


def run():
    problems = {name: load() for name, load in PROBLEMS.items()}
    yield from fits(problems)
    yield passes(problems)


def as_good(result, goal, X, y):
    """lspray's seconds and model, at the first tolerance from its default down that reaches `goal`."""
    for tol in TIGHTER:
        if result[1].objective_ > goal:
            (result,) = side_by_side(partial(clone(result[1]).set_params(tol=tol).fit, X, y), repeats=REPEATS)
    return result


def fits(problems):
    X, y, _ = problems["digits"]
    for estimator in LatentClassifier, NumpyLatent, TorchLatent:
        estimator().fit(X[:40], y[:40])
    results = {}  # (seconds, fitted model) of lspray and then of each peer
    for name, (X, y, C) in problems.items():
        for method, arguments in METHODS.items():
            fit = [partial(kind(C, **arguments).fit, X, y) for kind in (LatentClassifier, NumpyLatent, TorchLatent)]
            results[name, method] = side_by_side(*fit, repeats=REPEATS, warm=False)
    for j, (_, against) in enumerate(PEERS, 1):
        first = {key: result[0][1].objective_ / result[j][1].objective_ for key, result in results.items()}
        ours = {key: as_good(r[0], 1.01 * r[j][1].objective_, *problems[key[0]][:2]) for key, r in results.items()}
        speeds = {key: result[j][0] / ours[key][0] for key, result in results.items()}
        ratios = {key: ours[key][1].objective_ / result[j][1].objective_ for key, result in results.items()}
        parts = [
            f"{name} {geometric_mean(speeds[name, method] for method in METHODS):.1f}× "
            f"({geometric_mean(ours[name, method][0] for method in METHODS):.2f} s)"
            for name in problems
        ]
        tightened = [
            f"{' '.join(key)} ({ratio - 1:+.1%} by default, timed at tol {ours[key][1].tol:g})"
            for key, ratio in first.items()
            if ratio > 1.01
        ]
        yield Row(
            f"one fit of {', '.join(METHODS)}; geometric mean",
            against,
            f"{geometric_mean(speeds.values()):.1f}×, objective {geometric_mean(ratios.values()) - 1:+.1%}",
            f"{', '.join(parts)}; objectives {min(ratios.values()) - 1:+.1%} to {max(ratios.values()) - 1:+.1%}; "
            f"run for longer: {', '.join(tightened) or 'none'}",
        )


def passes(problems):
    ratios = {}
    for name, (X, y, C) in problems.items():
        model, problem = LatentClassifier(C, **METHODS["uf"]).fit(X, y), problem_of(X, y)
        risk = problem.risk(Setting.of(model.epsilon_y, **METHODS["uf"]))
        rows, coef = problem.x.dense(), model.coef_.astype(np.float32)
        solution = np.column_stack([model.coef_, model.intercept_]).ravel()
        # BLAS is given the better of the two layouts of the scores.
        (ours, _), (start, _), *products = side_by_side(
            partial(risk, solution),
            partial(risk, np.zeros(problem.size)),
            lambda rows=rows, coef=coef: (coef @ rows.T) @ rows,
            lambda rows=rows, coef=coef: (rows @ coef.T).T @ rows,
            repeats=25,
        )
        least = min(seconds for seconds, _ in products)
        ratios[name] = ours / least, start / least
    return Row(
        "one pass of objective and gradient, uf, at the solution",
        "its two float32 matrix products alone",
        f"{geometric_mean(late for late, _ in ratios.values()):.2f}× their time",
        ", ".join(f"{name} {late:.2f} ({early:.2f} at w = 0)" for name, (late, early) in ratios.items()),
    )
