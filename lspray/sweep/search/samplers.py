"""Where a search's settings come from: a grid in order, or an Optuna study that is never stored, only replayed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from typing import Any, Protocol

from lspray.models.setting import rounded
from lspray.sweep.config.methods import Method
from lspray.sweep.config.space import Range, Values
from lspray.sweep.search.trials import Trial


class Sampler(Protocol):
    def ask(self) -> dict[str, Any]: ...

    def tell(self, trial: Trial) -> None: ...


def make_sampler(method: Method, seed: int) -> Sampler:
    return _Grid(method) if method.exhaustive else _Study(method, seed)


class _Grid:
    """Optuna's own grid samplers repeat points under ask and tell."""

    def __init__(self, method: Method) -> None:
        self._names = list(method.space)
        first = [tuple(start[name] for name in self._names) for start in method.start if len(start) == len(self._names)]
        rest = (point for point in product(*(axis.extremes for axis in method.space.values())) if point not in first)
        self._points = chain(first, rest)

    def ask(self) -> dict[str, Any]:
        return dict(zip(self._names, next(self._points), strict=True))

    def tell(self, trial: Trial) -> None:
        """A grid does not adapt."""


@contextmanager
def _quietly() -> Iterator[Any]:
    import optuna

    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield optuna
    finally:
        optuna.logging.set_verbosity(level)


class _Study:
    """A list is searched by position, and a list of numbers in their order, so that neighbours inform each other."""

    def __init__(self, method: Method, seed: int) -> None:
        self._space = {
            name: Values(tuple(sorted(axis.values)), True) if isinstance(axis, Values) and axis.ordered else axis
            for name, axis in method.space.items()
        }
        with _quietly() as optuna:
            self._states = optuna.trial.TrialState
            self._distributions = {
                name: _distribution(optuna.distributions, axis) for name, axis in sorted(self._space.items())
            }
            self._study = optuna.create_study(direction="minimize", sampler=_sampler(optuna.samplers, method, seed))
            for start in method.start:
                self._study.enqueue_trial({name: _drawn(self._space[name], value) for name, value in start.items()})
        self._asked: dict[int, Any] = {}

    def ask(self) -> dict[str, Any]:
        with _quietly():
            trial = self._study.ask(self._distributions)
        self._asked[trial.number], drawn = trial, trial.params
        return {name: _value(axis, drawn[name]) for name, axis in self._space.items()}

    def tell(self, trial: Trial) -> None:
        asked = self._asked.pop(trial.number)
        if trial.state == "complete":
            self._study.tell(asked, trial.loss)
        elif trial.state == "pruned":
            asked.report(trial.loss, len(trial.folds))
            self._study.tell(asked, state=self._states.PRUNED)
        else:
            self._study.tell(asked, state=self._states.FAIL)


def _sampler(samplers: Any, method: Method, seed: int) -> Any:
    """Every option that shapes the search is given, since Optuna's defaults change."""
    if method.search.sampler == "random":
        return samplers.RandomSampler(seed=seed)
    if method.search.sampler == "qmc":
        return samplers.QMCSampler(qmc_type="sobol", scramble=True, seed=seed, warn_independent_sampling=False)
    startup = method.search.startup_trials
    return samplers.TPESampler(
        seed=seed, n_startup_trials=startup, n_ei_candidates=24, multivariate=True, constant_liar=True
    )


def _distribution(distributions: Any, axis: Values | Range) -> Any:
    if isinstance(axis, Range):
        kind = distributions.IntDistribution if isinstance(axis.low, int) else distributions.FloatDistribution
        return kind(axis.low, axis.high, log=axis.log)
    if axis.ordered:
        return distributions.IntDistribution(0, len(axis.values) - 1)
    return distributions.CategoricalDistribution(range(len(axis.values)))


def _drawn(axis: Values | Range, value: Any) -> Any:
    return axis.values.index(value) if isinstance(axis, Values) else value


def _value(axis: Values | Range, drawn: Any) -> Any:
    if isinstance(axis, Values):
        return axis.values[drawn]
    # Six digits are what tables show, and keep the last bit of a logarithm from changing a fit's identity.
    return drawn if isinstance(drawn, int) else rounded(min(max(float(f"{drawn:.6g}"), axis.low), axis.high))
