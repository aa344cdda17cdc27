"""What a method's searches say of each parameter: how much it matters, where it is good, and whether to go further.

Each search has validation splits of its own, some harder than others, so a trial is measured against the other trials
of its own search. Each parameter's values are cut into a few stretches, and one least-squares fit finds the effect of
every stretch of every parameter together. A value is therefore not blamed for the bad company it was tried in.

There are at most five stretches, although a list of up to eight values keeps them all apart.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.stats.ttests import critical_t
from lspray.stats.verdict import LEVEL

Level = float | str
Trend = Literal["below", "above"] | None
Floats = NDArray[np.float64]
Space = Mapping[str, Mapping[str, Any]]  # by parameter, as in results.json: `values`, or `low`, `high` and `log`

_MOST_STRETCHES = 5  # of a range, or of a long list of numbers
_MOST_LISTED = 8  # a list of numbers up to this long has a stretch for each
_RIDGE = 1e-3  # keeps the fit defined where two parameters were only ever changed together
_NEGLIGIBLE = 0.15  # of the distance from a parameter's best stretch to its worst


class Tried(NamedTuple):
    """One trial of the search numbered `search`, with its losses on the first validation splits, or on all."""

    search: int
    params: Mapping[str, Level]
    losses: Sequence[float]


class Stretch(NamedTuple):
    """Neighbouring values of one parameter, and their mean loss with the other parameters' effects evened out."""

    values: list[Level]
    loss: float
    is_good: bool  # it is within a standard error of the best stretch, or nearly as good


@dataclass(frozen=True)
class Effect:
    """`importance` is the parameter's share of the variation in loss that all the parameters explain.

    `is_clear` says that some stretch is worse than the best by more than chance allows.
    `trend` names the end of the range at which the loss is still falling, if there is one. `by_trial` holds what the
    parameter's value added to each trial's loss.
    """

    importance: float
    stretches: list[Stretch]
    is_clear: bool
    trend: Trend
    by_trial: Floats


@dataclass(frozen=True)
class Effects:
    """`losses` has each trial's loss as if all had been in one search. `parameters` has the most important first."""

    losses: Floats
    parameters: dict[str, Effect]


def effects(space: Space, trials: Sequence[Tried]) -> Effects:
    """Return the effect of each parameter that took more than one value. Every trial must have a loss."""
    if not trials:
        return Effects(np.zeros(0), {})
    losses, split_noise = _within_searches(trials)
    varied = [name for name in space if all(name in t.params for t in trials) and _distinct(trials, name)[1:]]
    most = min(max(len(trials) // (2 * len(varied) or 1) + 1, 2), _MOST_STRETCHES)
    stretches = {name: _stretches(space[name], _distinct(trials, name), most) for name in varied}
    indicators = {name: _indicators([t.params[name] for t in trials], stretches[name]) for name in varied}
    searches = [trial.search for trial in trials]
    by_search = (np.array(searches)[:, None] == np.unique(searches)).astype(float)

    design = np.hstack([by_search, *indicators.values()])
    penalty = np.r_[np.zeros(by_search.shape[1]), np.full(design.shape[1] - by_search.shape[1], _RIDGE)]
    inverse = np.linalg.inv(design.T @ design + np.diag(penalty))
    weights = inverse @ (design.T @ (losses - losses.mean()))
    residuals = losses - losses.mean() - design @ weights
    freedom = len(trials) - np.linalg.matrix_rank(design)
    # Rounding must not pass for an effect where all losses are equal.
    noise = max(residuals @ residuals / freedom if freedom else 0.0, split_noise, (1e-9 * np.abs(losses).max()) ** 2)

    own, start = {}, by_search.shape[1]
    for name in varied:
        columns = slice(start, start := start + len(stretches[name]))
        by_stretch = weights[columns] - (indicators[name] @ weights[columns]).mean()
        own[name] = by_stretch, noise * inverse[columns, columns]
    shares = _shares(own, losses)
    found = {}
    for name in sorted(varied, key=lambda name: -shares[name]):
        by_stretch, covariance = own[name]
        is_good, is_clear, trend = _judged(by_stretch, covariance)
        each = zip(stretches[name], (losses.mean() + by_stretch).tolist(), is_good, strict=True)
        is_ordered = not any(isinstance(value, str) for value in _distinct(trials, name))
        found[name] = Effect(
            shares[name],
            [Stretch(*s) for s in each],
            is_clear,
            trend if is_ordered else None,
            indicators[name] @ by_stretch,
        )
    search_offsets = by_search @ weights[: by_search.shape[1]]
    return Effects(losses - (search_offsets - search_offsets.mean()), found)


def tied_values(scored: Iterable[tuple[Mapping[str, Any], float]]) -> dict[str, list[Any]]:
    """Return each parameter's values that tie for the lowest loss, given one search's (setting, loss) pairs."""
    scored = list(scored)
    lowest = min((loss for _, loss in scored), default=0)
    values: dict[str, list[Any]] = defaultdict(list)
    for params, loss in scored:
        if math.isclose(loss, lowest, rel_tol=1e-9):
            for name, value in params.items():
                if value not in values[name]:
                    values[name].append(value)
    return {name: tied for name, tied in values.items() if len(tied) > 1}


def _within_searches(trials: Sequence[Tried]) -> tuple[Floats, float]:
    """Return each trial's loss with the difficulty of its splits taken out, and the variance that splits leave in it.

    A split's difficulty is the mean loss on it of the trials that ran all of their search's splits. A pruned trial can
    thus be compared with the rest on the splits that it did run.
    """
    by_search = defaultdict(list)
    for trial in trials:
        by_search[trial.search].append(trial.losses)
    difficulty = {}
    for search, own in by_search.items():
        splits = max(map(len, own))
        difficulty[search] = np.mean([losses for losses in own if len(losses) == splits], axis=0)
    excess = [np.asarray(t.losses) - difficulty[t.search][: len(t.losses)] for t in trials]
    usual = fmean(own.mean() for own in difficulty.values())
    variances = [own.var(ddof=1) / len(own) for own in excess if len(own) > 1]
    return usual + np.array([own.mean() for own in excess]), fmean(variances) if variances else 0.0


def _distinct(trials: Sequence[Tried], name: str) -> list[Level]:
    """Return the values that a parameter took: the numbers in order, and then the words."""
    return sorted({trial.params[name] for trial in trials}, key=lambda value: (isinstance(value, str), value))


def _stretches(axis: Mapping[str, Any], values: list[Level], most: int) -> list[list[Level]]:
    """Cut the values that were tried into stretches of equal length, by their logarithm if they were drawn so."""
    if "values" not in axis:
        places = np.array(values, float)
        places = np.log(places) if axis.get("log") else places
    elif len(values) > _MOST_LISTED and not any(isinstance(value, str) for value in values):
        places = np.arange(len(values), dtype=float)
    else:
        return [[value] for value in values]
    numbers = np.minimum((places - places[0]) / (places[-1] - places[0]) * most, most - 1).astype(int)
    return [[values[i] for i in np.flatnonzero(numbers == number)] for number in np.unique(numbers)]


def _indicators(values: list[Level], stretches: list[list[Level]]) -> Floats:
    """Return (trials, stretches), with a 1 where a trial's value lies in a stretch."""
    number = {value: i for i, stretch in enumerate(stretches) for value in stretch}
    return np.eye(len(stretches))[[number[value] for value in values]]


def _shares(fitted: Mapping[str, tuple[Floats, Floats]], losses: Floats) -> dict[str, float]:
    """Divide 1 among the parameters by the variance of their effects, less what noise alone would give them."""
    if np.ptp(losses) <= 1e-9 * np.abs(losses).max():
        return dict.fromkeys(fitted, 0.0)
    variances = {name: float(by_stretch.var()) for name, (by_stretch, _) in fitted.items()}
    beyond_noise = {
        name: max(variances[name] - float(np.diag(covariance).mean() - covariance.mean()), 0.0)
        for name, (_, covariance) in fitted.items()
    }
    parts = beyond_noise if any(beyond_noise.values()) else variances
    return {name: round(part / (sum(parts.values()) or 1), 9) for name, part in parts.items()}


def _judged(by_stretch: Floats, covariance: Floats) -> tuple[list[bool], bool, Trend]:
    """Return which stretches are good, whether any is clearly worse, and the end at which the loss is still falling."""
    best = int(by_stretch.argmin())
    gaps = by_stretch - by_stretch[best]
    errors = np.sqrt(np.maximum(np.diag(covariance) + covariance[best, best] - 2 * covariance[best], 0))
    is_good = (gaps <= np.maximum(errors, _NEGLIGIBLE * gaps.max())).tolist()
    pairs = len(gaps) * (len(gaps) - 1)  # any stretch might have come out best
    is_clear = bool((gaps > critical_t(LEVEL / pairs, math.inf) * errors).any())
    trend: Trend = None
    if is_clear and best == 0 and gaps[1] > errors[1]:
        trend = "below"
    elif is_clear and best == len(gaps) - 1 and gaps[-2] > errors[-2]:
        trend = "above"
    return is_good, is_clear, trend
