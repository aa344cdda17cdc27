"""Kaplan-Meier curves of the held-out examples, in a group of high risk and a group of low risk."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.report.chart import PAINT, Chart, chart
from lspray.report.held_out import HeldOut
from lspray.report.layout import Block, Section, SideBySide, Text
from lspray.report.tables import Cell, Table
from lspray.report.view import View
from lspray.report.wording import shortened

Floats = NDArray[np.float64]
_MOST_METHODS, _MOST_STEPS, _MOST_TICKS, _TIMES_SHOWN = 3, 400, 60, 5
_Z = 1.959964  # the normal quantile of a 95% interval
_COLOURS = {"high risk": "c1", "low risk": "c0"}
_HOW = (
    "A held-out example is at high risk if its risk is above 0, which each model sets at the median of its own "
    "training examples. An example that was held out several times counts once, with its mean risk. Bands are "
    "pointwise 95% intervals, and ticks are censored examples. There is no log-rank test, as the groups of different "
    "folds are not independent; the c-index is tested instead."
)


class Group(NamedTuple):
    times: Floats
    events: NDArray[np.bool_]


class Curve(NamedTuple):
    """From each of `times` on, the estimated chance of no event so far, and its 95% interval. The first time is 0."""

    times: Floats
    survival: Floats
    low: Floats
    high: Floats


def section(view: View) -> Section | None:
    if view.mistakes is None or view.results["conditions"][view.condition]["task"] != "survival":
        return None
    split = {method: risk_groups(held) for method, held in view.mistakes.methods.items()}
    shown = [(method, groups) for method, groups in split.items() if len(groups) == 2][:_MOST_METHODS]
    if not shown:
        return None
    time_name = shortened(view.results["conditions"][view.condition]["target"] or "time", 30)
    charts = [_chart(method, groups, time_name) for method, groups in shown]
    blocks: list[Block] = [Text(_HOW, is_aside=True), SideBySide(charts, is_narrow=True), _table(shown, time_name)]
    return Section("Risk groups", blocks)


def risk_groups(held: HeldOut) -> dict[str, Group]:
    """Return the examples above a risk of 0, and the others. A group with no example is left out."""
    assert held.events is not None
    _, first, example = np.unique(held.example, return_index=True, return_inverse=True)
    is_high = np.bincount(example, held.predicted) > 0
    sides = {"high risk": first[is_high], "low risk": first[~is_high]}
    return {name: Group(held.truth[rows], held.events[rows]) for name, rows in sides.items() if len(rows)}


def kaplan_meier(group: Group) -> Curve:
    """Return the product-limit estimate, with Greenwood's variance taken on the log-log scale."""
    times, moment, counts = np.unique(group.times, return_inverse=True, return_counts=True)
    at_risk, events = np.cumsum(counts[::-1])[::-1], np.bincount(moment, group.events)
    survival = np.cumprod(1 - events / at_risk)
    low, high = survival.copy(), survival.copy()
    inside = (survival > 0) & (survival < 1)
    variance = np.cumsum(events / (at_risk * np.maximum(at_risk - events, 1)))[inside]
    factor = np.exp(_Z * np.sqrt(variance) / -np.log(survival[inside]))
    low[inside], high[inside] = survival[inside] ** factor, survival[inside] ** (1 / factor)
    return Curve(np.r_[0, times], np.r_[1, survival], np.r_[1, low], np.r_[1, high])


def _evenly(count: int, most: int) -> NDArray[np.int64]:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))


def _chart(method: str, groups: dict[str, Group], time_name: str) -> Chart:
    with chart(f"{method}: Kaplan-Meier curves", time_name, "fraction with no event", 290) as c:
        c.ax.set_ylim(-0.01, 1.02)
        for name, group in groups.items():
            exact, colour = kaplan_meier(group), _COLOURS[name]
            curve = Curve(*(part[_evenly(len(part), _MOST_STEPS)] for part in exact))
            c.ax.fill_between(curve.times, curve.low, curve.high, step="post", color=PAINT[colour], alpha=0.15, lw=0)
            c.line(curve.times, curve.survival, colour, f"{name} ({len(group.times):,})", drawstyle="steps-post")
            censored = np.unique(group.times[~group.events])
            censored = censored[_evenly(len(censored), _MOST_TICKS)]
            heights = exact.survival[np.searchsorted(exact.times, censored, "right") - 1]
            c.ax.plot(censored, heights, "|", color=PAINT[colour], markersize=4, markeredgewidth=0.7)
    return c


def _table(shown: list[tuple[str, dict[str, Group]]], time_name: str) -> Table:
    last = max(group.times.max() for group in shown[0][1].values())
    moments = sorted({float(f"{last * step / _TIMES_SHOWN:.2g}") for step in range(1, _TIMES_SHOWN)})
    rows = []
    for method, groups in shown:
        for name, group in groups.items():
            curve = kaplan_meier(group)
            halved = curve.times[curve.survival <= 0.5 + 1e-12]
            median = f"{halved[0]:,.4g}" if len(halved) else "not reached"
            at_risk = [f"{np.sum(group.times >= moment):,}" for moment in moments]
            texts = [method, name, f"{len(group.times):,}", f"{group.events.sum():,}", median, *at_risk]
            rows.append([Cell(text) for text in texts])
    header = ["method", "group", "examples", "events", "median time", *(f"at {moment:,g}" for moment in moments)]
    return Table(f"The groups, and how many of each are still at risk at a value of {time_name}.", header, rows, 2)
