"""The figures of one condition's test losses and searches."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np
from matplotlib.axis import Axis

from lspray.report.chart import PAINT, Chart, chart
from lspray.report.trials import Level, TrialRow, level
from lspray.report.wording import LossFormat, Record, counted, setting_text, shortened, value_text
from lspray.stats.results import Result

_SHADES = 6


def fold_losses(entries: list[Result], metric: LossFormat, colour: dict[str, str]) -> Chart:
    """A row per method: each fold's test loss, the mean, and one standard error either side."""
    with chart("Test loss by fold", f"test loss ({metric.label})", height=50 + 25 * max(len(entries), 2)) as c:
        c.rows([result["method"] for result in entries])
        for row, result in enumerate(entries):
            method, mean, sem = result["method"], metric.scale * result["mean"], metric.scale * result["sem"]
            for fold, loss in enumerate(result["test_losses"]):
                y = row + (fold + 0.5) / len(result["test_losses"]) / 2 - 0.25
                c.dot(metric.scale * loss, y, f"faint {colour[method]}", f"{method}, fold {fold}: {metric.text(loss)}")
            c.ax.plot([mean - sem, mean + sem], [row, row], color=PAINT[colour[method]], linewidth=2.5)
            c.dot(mean, row, f"chosen {colour[method]}", f"{method}: {metric.with_sem(result)}", radius=4)
    return c


def parameter_charts(result: Result, trials: list[TrialRow], metric: LossFormat, colour: str) -> Iterator[Chart]:
    """For each searched parameter of a method, the tuning score of every complete or pruned trial."""
    shown = [t for t in trials if t.method == result["method"] and t.losses and t.state != "failed"]
    shown.sort(key=lambda trial: (trial.chosen, trial.complete))
    for name, space in result["space"].items():
        tried = [trial for trial in shown if name in trial.params]
        if not tried or ("values" in space and len(space["values"]) < 2):
            continue
        with chart(f"{result['method']}: {name}", name, metric.label) as c:
            place = _parameter_axis(c, space, {trial.params[name] for trial in tried})
            searches = sorted({trial.outer for trial in tried})
            fan = 0.4 / len(searches) if "values" in space else 0
            for trial in tried:
                style = f"{'chosen' if trial.chosen else 'faint'} {colour}" if trial.complete else "pruned"
                x = place[trial.params[name]] + fan * (searches.index(trial.outer) - (len(searches) - 1) / 2)
                c.dot(x, metric.scale * trial.loss, style, _tip(trial, metric), 4.5 if trial.chosen else 3)
        yield c


def plane(trials: list[TrialRow], metric: LossFormat, colour: dict[str, str]) -> Chart | None:
    """The tuning score at each (a, b): the lowest that a search found there, averaged over the searches."""
    found: dict[tuple[float, float], dict[int, float]] = defaultdict(dict)
    for trial in trials:
        if trial.complete and trial.ab:
            found[trial.ab][trial.outer] = min(trial.loss, found[trial.ab].get(trial.outer, math.inf))
    if not found:
        return None
    score = {ab: fmean(by_search.values()) for ab, by_search in found.items()}
    # Shades end at quantiles, so that a few bad settings do not flatten the good ones.
    bounds = np.unique(np.quantile([*score.values()], np.arange(1, _SHADES + 1) / _SHADES, method="inverted_cdf"))
    shades = [f"shade s{round(i)}" for i in np.linspace(0, _SHADES - 1, len(bounds))]
    winners = dict.fromkeys((trial.method, trial.ab) for trial in trials if trial.chosen and trial.ab)
    with chart("Tuning score over the (a, b) plane", "a (inf is the max over hidden states)", "b", 230) as c:
        x, y = (_signed_log(axis, {ab[i] for ab in score}) for i, axis in enumerate([c.ax.xaxis, c.ax.yaxis]))
        for (a, b), loss in sorted(score.items(), key=lambda item: -item[1]):
            tip = f"{setting_text({'a': a, 'b': b})}: {metric.text(loss)}"
            c.dot(x[a], y[b], shades[bisect_left(bounds, loss)], tip, radius=3.5)
        rings: Counter[tuple[float, float]] = Counter()
        for method, (a, b) in winners:
            rings[a, b] += 1
            c.dot(x[a], y[b], f"ring {colour[method]}", f"chosen by {method}", radius=3.5 + 2 * rings[a, b])
        c.legend = [(shade, f"≤ {metric.text(bound)}") for shade, bound in zip(shades, bounds, strict=True)]
        c.legend += dict.fromkeys((f"ring {colour[method]}", method) for method, _ in winners)
    return c


def progress(trials: list[TrialRow], metric: LossFormat, colour: dict[str, str]) -> Chart | None:
    """Each method's best tuning score so far, averaged over its searches."""
    curves = {method: curve for method in colour if (curve := best_so_far([t for t in trials if t.method == method]))}
    if not curves:
        return None
    with chart("Search progress", "trials", metric.label, 230) as c:
        c.ax.locator_params("x", integer=True, min_n_ticks=1)
        for method, curve in curves.items():
            c.ax.step(*(np.array(curve) * [1, metric.scale]).T, where="post", color=PAINT[colour[method]])
            count, loss = curve[-1]
            tip = f"{method}: {metric.text(loss)} after {counted(count, 'trial')}"
            c.dot(count, metric.scale * loss, f"chosen {colour[method]}", tip, radius=3)
            c.legend.append((colour[method], method))
    return c


def best_so_far(trials: list[TrialRow]) -> list[tuple[int, float]]:
    """(trials so far, mean over searches of the lowest complete loss), from when every search has one."""
    searches = defaultdict(list)
    for trial in trials:
        searches[trial.outer].append(trial.loss if trial.complete else math.inf)
    best = [np.minimum.accumulate(losses) for losses in searches.values() if min(losses) < math.inf]
    means = [fmean(x[min(n, len(x) - 1)] for x in best) for n in range(max(map(len, best), default=0))]
    return [(count, mean) for count, mean in enumerate(means, 1) if mean < math.inf]


def convergence(trials: list[TrialRow], colour: dict[str, str]) -> Chart | None:
    """A row per method: the passes over the data that each fit took."""
    fits = [(trial.method, passes, converged) for trial in trials for passes, converged in trial.passes if passes]
    if not fits:
        return None
    methods = list(dict.fromkeys(method for method, _, _ in fits))
    with chart("Passes per fit", "passes over the data", height=50 + 25 * max(len(methods), 2)) as c:
        c.rows(methods)
        c.log_x([passes for _, passes, _ in fits])
        for i, (method, passes, converged) in enumerate(sorted(fits, key=lambda fit: not fit[2])):
            style = f"faint {colour[method]}" if converged else "unconverged"
            c.dot(passes, methods.index(method) + (i % 5 - 2) / 9, style, radius=1.5 if converged else 2.5)
    return c


def _parameter_axis(c: Chart, space: Record, tried: set[Level]) -> dict[Level, float]:
    """Where each value lies: a range keeps its scale, and listed values are spaced evenly."""
    if "values" not in space:
        c.ax.update_datalim([(space["low"], 1), (space["high"], 1)], updatey=False)
        if space.get("log"):
            c.log_x([space["low"], space["high"]])
        return {value: float(value) for value in tried}
    offered = {level(value) for value in space["values"] if not isinstance(value, list | dict)}
    levels = sorted(offered | tried, key=lambda value: (isinstance(value, str), value))
    ticks = range(0, len(levels), math.ceil(len(levels) / 6))
    c.ax.set_xticks(ticks, [shortened(value_text(levels[i]), 36 // len(ticks)) for i in ticks])
    c.ax.set_xlim(-0.5, len(levels) - 0.5)
    return {value: i for i, value in enumerate(levels)}


def _signed_log(axis: Axis, values: set[float]) -> dict[float, float]:
    """Where each value lies: by its logarithm on each side of 0, and linearly across it. Infinity is at the far end."""
    sizes = [math.log10(abs(value)) for value in values if 0 < abs(value) < math.inf] or [0]
    top = math.ceil(max(sizes))
    decades = [10.0**e for e in range(max(math.floor(min(sizes)), top - 6), top + 1)]
    ticks = [*(-d for d in decades[::-1] if -d > 10 * min(values)), 0, *decades, *values & {math.inf}]
    place = {value: math.asinh(3 * min(value, 20 * decades[-1]) / decades[0]) for value in [*values, *ticks]}
    ticks = ticks[:: -math.ceil(len(ticks) / 8)]
    axis.set_ticks([place[tick] for tick in ticks], [f"{tick:g}" for tick in ticks])
    return place


def _tip(trial: TrialRow, metric: LossFormat) -> str:
    search = "final search" if trial.outer < 0 else f"split {trial.outer}"
    note = "" if trial.complete else f", pruned after {counted(len(trial.losses), 'fold')}"
    return f"{metric.text(trial.loss)} at {setting_text(trial.params)} ({search}, trial {trial.number}{note})"
