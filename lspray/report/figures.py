"""The figures of one condition."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from lspray.report import axes
from lspray.report.chart import Chart, shortened
from lspray.report.trials import Level, TrialRow, level
from lspray.report.wording import LossFormat, Record, counted, setting_text, value_text

_WIDE = 520
_SHADES = 6
_COLOURS = 10


class Plane(NamedTuple):
    chart: Chart
    shades: list[tuple[str, str]]  # style, and the highest loss that has it
    methods: list[str]


def colours(methods: list[str]) -> dict[str, str]:
    return {method: f"c{i % _COLOURS}" for i, method in enumerate(methods)}


def fold_losses(entries: list[Record], metric: LossFormat, colour: dict[str, str]) -> Chart:
    """A row per method: each fold's test loss, the mean, and one standard error either side."""
    reach = [metric.scale * x for r in entries for x in (*r["test_losses"], r["mean"] - r["sem"], r["mean"] + r["sem"])]
    x = axes.linear(f"test loss ({metric.label})", reach)
    chart = _by_method("Test loss by fold", x, [result["method"] for result in entries])
    for result in entries:
        method, mean, sem = result["method"], metric.scale * result["mean"], metric.scale * result["sem"]
        for fold, loss in enumerate(result["test_losses"]):
            tip = f"{method}, fold {fold}: {metric.text(loss)}"
            offset = 18 * ((fold + 0.5) / len(result["test_losses"]) - 0.5)
            chart.dot(metric.scale * loss, method, f"faint {colour[method]}", tip, dy=offset)
        chart.line([(mean - sem, method), (mean + sem, method)], f"bar {colour[method]}")
        chart.dot(mean, method, f"chosen {colour[method]}", f"{method}: {metric.with_sem(result)}", radius=5)
    return chart


def parameter_charts(result: Record, trials: list[TrialRow], metric: LossFormat, colour: str) -> Iterator[Chart]:
    """For each searched parameter of a method, the tuning score of every complete or pruned trial."""
    shown = [t for t in trials if t.method == result["method"] and t.losses and t.state != "failed"]
    shown.sort(key=lambda trial: (trial.chosen, trial.complete))
    for name, space in result["space"].items():
        tried = [trial for trial in shown if name in trial.params]
        if not tried or ("values" in space and len(space["values"]) < 2):
            continue
        x = _parameter_axis(name, space, {trial.params[name] for trial in tried})
        y = axes.linear(metric.label, [metric.scale * trial.loss for trial in tried])
        chart = Chart(f"{result['method']}: {name}", x, y)
        searches = sorted({trial.outer for trial in tried})
        fan = min(5, 120 / len(space["values"]) / len(searches)) if "values" in space else 0
        for trial in tried:
            style = f"{'chosen' if trial.chosen else 'faint'} {colour}" if trial.complete else "pruned"
            offset = fan * (searches.index(trial.outer) - (len(searches) - 1) / 2)
            radius = 4.5 if trial.chosen else 3
            chart.dot(trial.params[name], metric.scale * trial.loss, style, _tip(trial, metric), radius, dx=offset)
        yield chart


def plane(trials: list[TrialRow], metric: LossFormat, colour: dict[str, str]) -> Plane | None:
    """The tuning score at each (a, b): the lowest that a search found there, averaged over the searches."""
    found: dict[tuple[float, float], dict[int, float]] = defaultdict(dict)
    winners: dict[str, set[tuple[float, float]]] = defaultdict(set)
    for trial in trials:
        if trial.complete and trial.ab:
            found[trial.ab][trial.outer] = min(trial.loss, found[trial.ab].get(trial.outer, math.inf))
            if trial.chosen:
                winners[trial.method].add(trial.ab)
    if not found:
        return None
    score = {ab: fmean(by_search.values()) for ab, by_search in found.items()}
    x = axes.signed_logarithmic("a (inf is the max over hidden states)", [a for a, _ in score])
    chart = Chart(
        "Tuning score over the (a, b) plane", x, axes.signed_logarithmic("b", [b for _, b in score]), _WIDE, 320
    )
    shades = _shades(sorted(score.values()))
    bounds = list(shades)
    for (a, b), loss in sorted(score.items(), key=lambda item: item[1]):
        tip = f"{setting_text({'a': a, 'b': b})}: {metric.text(loss)}"
        chart.dot(a, b, shades[bounds[bisect_left(bounds, loss)]], tip, radius=5)
    chart.dots = dict(reversed(chart.dots.items()))  # the lowest losses on top
    rings: dict[tuple[float, float], int] = defaultdict(int)
    for method, points in winners.items():
        for ab in sorted(points):
            chart.dot(*ab, f"ring {colour[method]}", f"chosen by {method}", radius=7.5 + 2.5 * rings[ab])
            rings[ab] += 1
    return Plane(chart, [(style, metric.text(bound)) for bound, style in shades.items()], list(winners))


def progress(trials: list[TrialRow], metric: LossFormat, colour: dict[str, str]) -> Chart | None:
    """Each method's best tuning score so far, averaged over its searches."""
    curves = {method: curve for method in colour if (curve := best_so_far([t for t in trials if t.method == method]))}
    if not curves:
        return None
    x = axes.linear("trials", [1, 2, *(curve[-1][0] for curve in curves.values())], whole=True)
    y = axes.linear(metric.label, [metric.scale * loss for curve in curves.values() for _, loss in curve])
    chart = Chart("Search progress", x, y, _WIDE, 320)
    for method, curve in curves.items():
        steps = [(curve[0][0], curve[0][1])]
        for count, loss in curve[1:]:
            steps += [(count, steps[-1][1]), (count, loss)]
        count, loss = curve[-1]
        chart.line([(n, metric.scale * value) for n, value in steps], colour[method], method)
        tip = f"{method}: {metric.text(loss)} after {counted(count, 'trial')}"
        chart.dot(count, metric.scale * loss, f"chosen {colour[method]}", tip, radius=4)
    return chart


def best_so_far(trials: list[TrialRow]) -> list[tuple[int, float]]:
    """(trials so far, mean over searches of the lowest complete loss), from when every search has one."""
    searches = defaultdict(list)
    for trial in trials:
        searches[trial.outer].append(trial.loss if trial.complete else math.inf)
    usable = [losses for losses in searches.values() if min(losses) < math.inf]
    best, curve = [math.inf] * len(usable), []
    for n in range(max(map(len, usable), default=0)):
        best = [min([lowest, *losses[n : n + 1]]) for lowest, losses in zip(best, usable, strict=True)]
        if max(best) < math.inf:
            curve.append((n + 1, fmean(best)))
    return curve


def convergence(trials: list[TrialRow], colour: dict[str, str]) -> Chart | None:
    """A row per method: the passes over the data that each fit took."""
    fits = [(trial.method, max(passes, 1), converged) for trial in trials for passes, converged in trial.passes]
    if not fits:
        return None
    x = axes.logarithmic("passes over the data", [passes for _, passes, _ in fits])
    chart = _by_method("Passes per fit", x, list(dict.fromkeys(method for method, _, _ in fits)))
    for i, (method, passes, converged) in enumerate(sorted(fits, key=lambda fit: not fit[2])):
        style = f"faint {colour[method]}" if converged else "unconverged"
        chart.dot(passes, method, style, radius=2 if converged else 3, dy=4 * (i % 5 - 2))
    return chart


def _by_method(title: str, x: axes.Axis, methods: list[str]) -> Chart:
    rows = methods[::-1]
    y = axes.ordinal("", rows, [shortened(method, 20) for method in rows], len(rows))
    return Chart(title, x, y, _WIDE, 50 + 36 * max(len(rows), 2))


def _parameter_axis(name: str, space: Record, tried: set[Level]) -> axes.Axis:
    if "values" not in space:
        reach = [float(value) for value in (space["low"], space["high"], *tried)]
        return axes.logarithmic(name, reach) if space.get("log") else axes.linear(name, reach)
    offered = {level(value) for value in space["values"] if not isinstance(value, list | dict)}
    levels = sorted(offered | tried, key=lambda value: (isinstance(value, str), value))
    width = max(40 // len(levels), 7)
    return axes.ordinal(name, levels, [shortened(value_text(value), width) for value in levels], 7)


def _shades(losses: list[float]) -> dict[float, str]:
    """Styles by upper bound. The bounds are quantiles, so a few bad settings do not flatten the good ones."""
    bounds = sorted({losses[math.ceil(len(losses) * (k + 1) / _SHADES) - 1] for k in range(_SHADES)})
    return {bound: f"s{round(i * (_SHADES - 1) / max(len(bounds) - 1, 1))}" for i, bound in enumerate(bounds)}


def _tip(trial: TrialRow, metric: LossFormat) -> str:
    search = "final search" if trial.outer < 0 else f"split {trial.outer}"
    note = "" if trial.complete else f", pruned after {counted(len(trial.losses), 'fold')}"
    return f"{metric.text(trial.loss)} at {setting_text(trial.params)} ({search}, trial {trial.number}{note})"
