"""What each method's parameters do: their importance, their good values, and the loss over one and over two."""

import math
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis

from lspray.report.chart import PAINT, Chart, Key, chart
from lspray.report.layout import Block, Folded, Section, SideBySide, Text
from lspray.report.tables import Cell, Table
from lspray.report.trials import TrialRow, scored_trials, trial_effects
from lspray.report.view import View
from lspray.report.wording import LossFormat, Record, counted, setting_text, told_apart, value_text
from lspray.stats.effects import Effect, Effects, Level, Stretch
from lspray.stats.results import Result
from lspray.stats.verdict import listed

_SHADES, _GRID, _MOST_TICKS = 6, 24, 6
_MOST_OPEN, _MOST_CHARTS = 3, 2  # methods whose parts start unfolded; parameters of a method that get a chart
_INTRODUCTION = (
    "A tuning score is a trial's mean validation loss. Each trial is measured against the others of its own search, so "
    "easy and hard splits do not blur the picture. Importance is a parameter's part of what all the parameters "
    "explain. In the charts a dot is a trial: solid if it won its search, and hollow if it was pruned."
)


class _Searched(NamedTuple):
    """One method's trials that have a loss, in the order of `effects.losses`."""

    result: Result
    trials: list[TrialRow]
    effects: Effects
    metric: LossFormat
    colour: str


def section(view: View) -> Section | None:
    blocks: list[Block] = []
    for result in view.ranked:
        method, trials = result["method"], scored_trials(view.trials, result["method"])
        searched = _Searched(result, trials, trial_effects(result, trials), view.tuning_metric, view.colours[method])
        if names := list(searched.effects.parameters):
            charts = [_loss_against(searched, name) for name in names[:_MOST_CHARTS]]
            if len(names) > 1 and (contour := _contour(searched, names[0], names[1])):
                charts.insert(0, contour)
            parts: list[Block] = [_importance_table(searched), SideBySide(charts, is_narrow=True)]
            blocks.append(Folded(f"{method}: {_in_a_sentence(searched)}", parts, is_open=len(blocks) < _MOST_OPEN))
    return Section("What the parameters do", [Text(_INTRODUCTION, is_aside=True), *blocks]) if blocks else None


def good_values(effect: Effect, axis: Record) -> str:
    """Say in words where a parameter is good, as in "10 to 300" or "0.1 or 2"."""
    if all(stretch.is_good for stretch in effect.stretches):
        return "any that was tried"
    runs: list[str] = []
    for is_good, run in groupby(effect.stretches, lambda stretch: stretch.is_good):
        values = [value for stretch in run for value in stretch.values]
        if not is_good:
            continue
        if any(isinstance(value, str) for value in values) or ("values" in axis and len(values) <= 2):
            runs += map(value_text, values)
        else:
            runs.append(_span(values))
    return listed(runs, "or") if effect.is_clear else f"perhaps {listed(runs, 'or')}"


def _span(values: list[Level]) -> str:
    ends = [
        value_text(float(f"{value:.3g}") if isinstance(value, float) else value) for value in (values[0], values[-1])
    ]
    return " to ".join(dict.fromkeys(ends))


def _in_a_sentence(searched: _Searched) -> str:
    (name, effect), *others = searched.effects.parameters.items()
    if all(stretch.is_good for stretch in effect.stretches):
        return "no parameter made a clear difference"
    good = good_values(effect, searched.result["space"][name])
    return f"{name} matters most, and its good values are {good}" if others else f"the good values of {name} are {good}"


def _importance_table(searched: _Searched) -> Table:
    def scored(stretch: Stretch) -> Cell:
        return Cell(f"{searched.metric.text(stretch.loss)} at {_span(stretch.values)}")

    rows = []
    for name, effect in searched.effects.parameters.items():
        best, *_, worst = sorted(effect.stretches, key=lambda stretch: stretch.loss)
        good = Cell(good_values(effect, searched.result["space"][name]))
        rows.append([Cell(name), Cell(f"{effect.importance:.0%}"), good, scored(best), scored(worst)])
    caption = (
        f"From {counted(len(searched.trials), 'trial')}. The last two columns give the mean tuning score "
        f"({searched.metric.label}) with the other parameters evened out."
    )
    return Table(caption, ["parameter", "importance", "good values", "lowest", "highest"], rows, labels=5)


def _loss_against(searched: _Searched, name: str) -> Chart:
    """Draw every trial's loss against one parameter, and a line through the mean of each stretch of its values."""
    result, metric, effect = searched.result, searched.metric, searched.effects.parameters[name]
    with chart(f"{result['method']}: {name}", name, metric.label) as c:
        place = _parameter_axis(c.ax.xaxis, result["space"][name], effect)
        searches = sorted({trial.outer for trial in searched.trials})
        fan = 0.4 / len(searches) if "values" in result["space"][name] else 0
        middles = [np.mean([place[value] for value in stretch.values]) for stretch in effect.stretches]
        means = [metric.scale * stretch.loss for stretch in effect.stretches]
        c.ax.plot(middles, means, color=PAINT["ink"], linewidth=1.2, marker="_", markersize=12)
        with_losses = zip(searched.trials, searched.effects.losses.tolist(), strict=True)
        for trial, loss in sorted(with_losses, key=lambda pair: (pair[0].chosen, pair[0].complete)):
            x = place[trial.params[name]] + fan * (searches.index(trial.outer) - (len(searches) - 1) / 2)
            if trial.chosen:
                c.dot(x, metric.scale * loss, f"chosen {searched.colour}", _tip(trial, metric), 4)
            else:
                style = f"faint {searched.colour}" if trial.complete else "pruned"
                c.dot(x, metric.scale * loss, style, _tip(trial, metric), 2.8)
    return c


def _contour(searched: _Searched, across: str, up: str) -> Chart | None:
    """Draw the loss over two parameters, smoothed between the trials, with the other parameters' effects taken out."""
    parameters, metric = searched.effects.parameters, searched.metric
    losses = searched.effects.losses - sum(e.by_trial for name, e in parameters.items() if name not in (across, up))
    if np.ptp(losses) <= 1e-9 * np.abs(losses).max():
        return None
    note = f"The tuning score ({metric.label}), smoothed between the trials."
    with chart(f"{searched.result['method']}: {across} and {up}", across, up, note=note) as c:
        points, grids, kernels = [], [], []
        for axis, name in (c.ax.xaxis, across), (c.ax.yaxis, up):
            place = _parameter_axis(axis, searched.result["space"][name], parameters[name])
            at = np.array([place[trial.params[name]] for trial in searched.trials])
            width = np.ptp(at) / (2 * len(parameters[name].stretches))
            grid = np.linspace(at.min() - width / 2, at.max() + width / 2, _GRID)
            points.append(at)
            grids.append(grid)
            kernels.append(np.exp(-(((grid[:, None] - at) / width) ** 2) / 2))
        surface = (kernels[1] * losses) @ kernels[0].T / (kernels[1] @ kernels[0].T)
        # Shades end at quantiles, so that a few bad settings do not flatten the good ones.
        bounds = np.unique(np.quantile(surface, np.linspace(0, 1, _SHADES + 1)))
        if len(bounds) < 2:
            return None
        shades = [f"s{round(i)}" for i in np.linspace(0, _SHADES - 1, len(bounds) - 1)]
        c.ax.contourf(*grids, surface, bounds, colors=[PAINT[shade] for shade in shades])
        c.ax.set(xlim=grids[0][[0, -1]], ylim=grids[1][[0, -1]])
        for trial, x, y in sorted(zip(searched.trials, *points, strict=True), key=lambda each: each[0].chosen):
            c.dot(x, y, "chosen card", _tip(trial, metric), 4 if trial.chosen else 1.6)
        c.legend = [Key(f"shade {s}", f"≤ {metric.text(bound)}") for s, bound in zip(shades, bounds[1:], strict=True)]
    return c


def _parameter_axis(axis: Axis, space: Record, effect: Effect) -> Mapping[Level, float]:
    """Label an axis, and return where each value lies. A range keeps its scale; listed values are spaced evenly."""
    values = [value for stretch in effect.stretches for value in stretch.values]
    if "values" in space:
        ticks = range(0, len(values), math.ceil(len(values) / _MOST_TICKS))
        width = 36 // len(ticks) if axis.axis_name == "x" else 10  # type: ignore[attr-defined]
        axis.set_ticks(list(ticks), told_apart([value_text(values[i]) for i in ticks], width))
        return {value: i for i, value in enumerate(values)}
    numbers = [float(value) for value in values]
    if not space.get("log") or numbers[-1] < 10 * numbers[0]:
        return dict(zip(values, numbers, strict=True))
    low, high = math.log10(numbers[0]), math.log10(numbers[-1])
    factors = (1, 3) if high - low < 2.5 else (1,)
    round_numbers = [f * 10.0**e for e in range(math.floor(low), math.ceil(high) + 1) for f in factors]
    labelled = [number for number in round_numbers if numbers[0] <= number <= numbers[-1]]
    labelled = labelled[:: math.ceil(len(labelled) / _MOST_TICKS)]
    axis.set_ticks(np.log10(labelled), [f"{number:g}" for number in labelled])
    return dict(zip(values, map(math.log10, numbers), strict=True))


def _tip(trial: TrialRow, metric: LossFormat) -> str:
    search = "final search" if trial.outer < 0 else f"split {trial.outer}"
    note = "" if trial.complete else f", pruned after {counted(len(trial.losses), 'fold')}"
    return f"{metric.text(trial.loss)} at {setting_text(trial.params)} ({search}, trial {trial.number}{note})"
