"""Whether the differences are real: each method's gap to the best, any two methods' difference, and every p-value."""

import math

from lspray.report import estimates, tables
from lspray.report.chart import PAINT, Chart, chart, height_of_rows
from lspray.report.layout import Block, Folded, Section, SideBySide
from lspray.report.view import View
from lspray.stats.results import Verdict

_NOTE = (
    "Bars are 95% intervals, each on its own; the verdict also allows for the number of pairs. "
    "A method is the same if its bar lies within the margin, which is shaded."
)


def section(view: View) -> Section | None:
    if view.verdict is None or len(view.ranked) < 2:
        return None
    results, condition = view.results, view.condition
    blocks: list[Block] = [SideBySide([_gap_chart(view, view.verdict), estimates.gaps_table(results, view.verdict)])]
    if probabilities := estimates.probability_gaps_table(results, view.verdict):
        blocks.append(probabilities)
    if len(view.ranked) > 2:
        pairs = estimates.differences_table(results, view.verdict)
        blocks.append(Folded("The difference between any two methods", [pairs], is_open=len(view.ranked) <= 4))
    blocks.append(Folded("Every pair, by every test", tables.p_tables(results, condition)))
    return Section("Is the difference real?", blocks)


def _gap_chart(view: View, verdict: Verdict) -> Chart:
    """Draw a row for each rival: its loss minus the best method's, with the interval, beside the margin."""
    metric, rows = view.metric, estimates.gaps(view.results, verdict)
    label = "points behind" if metric.scale == 100 else f"extra loss ({metric.label})"
    with chart(f"Gap to {verdict['best']}", label, height=height_of_rows(len(rows)), note=_NOTE) as c:
        c.rows([row["a"] for row in rows])
        c.ax.axvline(0, color=PAINT["ink"], linewidth=1)
        if margin := verdict["margin"]:
            c.ax.axvspan(-metric.scale * margin, metric.scale * margin, color=PAINT["frame"], alpha=0.3, linewidth=0)
        for y, row in enumerate(rows):
            method, colour = row["a"], view.colours[row["a"]]
            if math.isfinite(row["low"]):
                ends = [metric.scale * row["low"], metric.scale * row["high"]]
                c.ax.plot(ends, [y, y], color=PAINT[colour], linewidth=2.5)
            gap = metric.with_interval(row["difference"], row["low"], row["high"])
            tip = f"{method}: {gap}, {estimates.standing(method, verdict)}"
            c.dot(metric.scale * row["difference"], y, f"chosen {colour}", tip, radius=4)
    return c
