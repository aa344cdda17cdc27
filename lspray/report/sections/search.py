"""The course of the searches: the best loss against the fits spent, the family's plane, and each search's winner."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
from matplotlib.axis import Axis

from lspray.report import tables
from lspray.report.chart import PAINT, Chart, Key, chart
from lspray.report.layout import Folded, Section, SideBySide
from lspray.report.trials import TrialRow
from lspray.report.view import COLOURS, View
from lspray.report.wording import LossFormat, counted, setting_text

_SHADES, _MOST_OPEN_ROWS = 6, 30
_PLANE_NOTE = (
    "How a latent model pools its candidates depends only on the two numbers (α+β−1)/ε_h and β/ε_h, of which a is the "
    "larger and b the smaller. LSSVM is the line a = inf, M3E the lines b = 1 and a = 1, and MSSVM the point (1, 0). "
    "A dot shows the lowest tuning score found there, averaged over the searches, and a ring marks a winner."
)
_PROGRESS_NOTE = (
    "The best tuning score so far, averaged over a method's searches. "
    "A curve that is still falling at its end may gain from more trials."
)


def section(view: View) -> Section | None:
    if not view.ranked:
        return None
    leading = dict(list(view.colours.items())[:COLOURS])
    charts = [progress(view.trials, view.tuning_metric, leading), plane(view.trials, view.tuning_metric, view.colours)]
    settings = tables.settings_table(view.results, view.condition)
    winners = Folded("Chosen settings", [settings], is_open=len(settings.rows) <= _MOST_OPEN_ROWS)
    return Section("The search", [SideBySide([made for made in charts if made]), winners])


def progress(trials: list[TrialRow], metric: LossFormat, colours: dict[str, str]) -> Chart | None:
    """Draw each method's best tuning score so far. There is nothing to draw if no search had a second trial."""
    curves = {method: curve for method in colours if (curve := best_so_far([t for t in trials if t.method == method]))}
    if not curves or not any(trial.number for trial in trials):
        return None
    with chart("Search progress", "fits spent in one search", metric.label, 230, _PROGRESS_NOTE) as c:
        c.ax.locator_params("x", integer=True, min_n_ticks=1)
        for method, curve in curves.items():
            fits, losses = np.transpose(curve)
            c.line(fits, metric.scale * losses, colours[method], method, drawstyle="steps-post")
            tip = f"{method}: {metric.text(losses[-1])} after {counted(int(fits[-1]), 'fit')}"
            c.dot(fits[-1], metric.scale * losses[-1], f"chosen {colours[method]}", tip, radius=3)
    return c


def best_so_far(trials: list[TrialRow]) -> list[tuple[int, float]]:
    """Return (fits spent, mean over searches of the lowest complete loss), from when every search has such a loss."""
    by_search = defaultdict(list)
    for trial in trials:
        by_search[trial.outer].append(trial)
    curves = []
    for own in by_search.values():
        if any(trial.complete for trial in own):
            spent = np.cumsum([0, *(len(trial.losses) + len(trial.errors) for trial in own)])
            best = np.minimum.accumulate([math.inf, *(trial.loss if trial.complete else math.inf for trial in own)])
            curves.append((spent, best))
    if not curves:
        return []
    counts = np.unique(np.concatenate([spent for spent, _ in curves]))
    means = np.mean([best[np.searchsorted(spent, counts, "right") - 1] for spent, best in curves], axis=0)
    return [(count, mean) for count, mean in zip(counts.tolist(), means.tolist(), strict=True) if mean < math.inf]


def plane(trials: list[TrialRow], metric: LossFormat, colours: dict[str, str]) -> Chart | None:
    """Draw the tuning score at each pair (a, b) that was tried, among the named members of the family."""
    score = _scores_by_pair(trials)
    if len(score) < 2:
        return None
    # Shades end at quantiles, so that a few bad settings do not flatten the good ones.
    bounds = np.unique(np.quantile([*score.values()], np.arange(1, _SHADES + 1) / _SHADES, method="inverted_cdf"))
    shades = [f"shade s{round(i)}" for i in np.linspace(0, _SHADES - 1, len(bounds))]
    winners = dict.fromkeys((trial.method, trial.ab) for trial in trials if trial.chosen and trial.ab)
    title = "Tuning score over the (a, b) plane"
    with chart(title, "a (at inf, only the best candidate counts)", "b", 230, _PLANE_NOTE) as c:
        x = _signed_log(c.ax.xaxis, {a for a, _ in score} | {1, math.inf})
        y = _signed_log(c.ax.yaxis, {b for _, b in score} | {0, 1})
        _mark_named_methods(c, x, y)
        for (a, b), loss in sorted(score.items(), key=lambda item: -item[1]):
            tip = f"{setting_text({'a': a, 'b': b})}: {metric.text(loss)}"
            c.dot(x[a], y[b], shades[bisect_left(bounds, loss)], tip, radius=3.5)
        rings: Counter[tuple[float, float]] = Counter()
        for method, (a, b) in winners:
            rings[a, b] += 1
            c.dot(x[a], y[b], f"ring {colours[method]}", f"chosen by {method}", radius=3.5 + 2 * rings[a, b])
        c.legend = [Key(shade, f"≤ {metric.text(bound)}") for shade, bound in zip(shades, bounds, strict=True)]
        c.legend += dict.fromkeys(Key(f"ring {colours[method]}", method) for method, _ in winners)
    return c


def _scores_by_pair(trials: list[TrialRow]) -> dict[tuple[float, float], float]:
    """Return the lowest loss that a search found at each pair, averaged over the searches that tried the pair.

    The searches of one outer split share their validation splits. How hard those are is taken out of each loss, as the
    distance of that split's best loss from the mean of all splits' best.
    """
    located = [(trial.ab, trial) for trial in trials if trial.complete and trial.ab]
    lowest: dict[tuple[float, float], dict[int, float]] = defaultdict(dict)
    best: dict[int, float] = {}
    for pair, trial in located:
        lowest[pair][trial.outer] = min(trial.loss, lowest[pair].get(trial.outer, math.inf))
        best[trial.outer] = min(trial.loss, best.get(trial.outer, math.inf))
    usual = fmean(best.values()) if best else 0.0
    return {pair: usual + fmean(loss - best[outer] for outer, loss in own.items()) for pair, own in lowest.items()}


def _mark_named_methods(c: Chart, x: dict[float, float], y: dict[float, float]) -> None:
    bottom, top = min(y.values()), max(y.values())
    room, colour = (top - bottom) / 8, PAINT["muted"]
    c.ax.plot([x[math.inf]] * 2, [bottom, top + room], color=colour, linewidth=1, linestyle="--")
    c.ax.text(x[math.inf], top + room, "LSSVM ", color=colour, ha="right", va="center")
    c.ax.plot([x[1], x[1], x[math.inf]], [y[0], y[1], y[1]], color=colour, linewidth=1)
    c.ax.text(x[1], y[1] + room / 3, "M3E", color=colour, ha="center", va="bottom")
    c.ax.plot(x[1], y[0], marker="D", markersize=9, markerfacecolor="none", markeredgecolor=colour)
    c.ax.text(x[1], y[0] - room, "MSSVM", color=colour, ha="center", va="center")
    c.ax.update_datalim([(x[1] - 1, y[0] - 1.3 * room), (x[1], top + 1.3 * room)])


def _signed_log(axis: Axis, values: set[float]) -> dict[float, float]:
    """Place each value: by its logarithm on each side of 0, and linearly across it. Infinity is at the far end."""
    sizes = [math.log10(abs(value)) for value in values if 0 < abs(value) < math.inf] or [0]
    top = math.ceil(max(sizes))
    decades = [10.0**e for e in range(max(math.floor(min(sizes)), top - 6), top + 1)]
    ticks = [*(-d for d in decades[::-1] if -d > 10 * min(values)), 0, *decades, *values & {math.inf}]
    place = {value: math.asinh(3 * min(value, 20 * decades[-1]) / decades[0]) for value in [*values, *ticks]}
    ticks = ticks[:: -math.ceil(len(ticks) / 8)]
    axis.set_ticks([place[tick] for tick in ticks], [f"{tick:g}" for tick in ticks])
    return place
