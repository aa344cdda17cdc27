"""The figures of a comparison: gaps to the best method, and the critical-difference diagram."""

import math
from collections.abc import Mapping

from lspray.report.chart import PAINT, Chart, chart
from lspray.report.estimates import gaps, standing
from lspray.report.wording import LossFormat, shortened
from lspray.stats.results import Across, PairTest, Verdict


def gap_chart(tests: list[PairTest], verdict: Verdict, metric: LossFormat, colour: Mapping[str, str]) -> Chart | None:
    """A row per rival: its loss minus the best method's, with the interval, beside the band of the margin."""
    if not (rows := gaps(tests, verdict)):
        return None
    label = "points behind" if metric.scale == 100 else f"extra loss ({metric.label})"
    with chart(f"Gap to {verdict['best']}", label, height=50 + 25 * max(len(rows), 2)) as c:
        c.rows([row["a"] for row in rows])
        c.ax.axvline(0, color=PAINT["ink"], linewidth=1)
        if margin := verdict.get("margin"):
            c.ax.axvspan(-metric.scale * margin, metric.scale * margin, color=PAINT["frame"], alpha=0.3, linewidth=0)
        for y, row in enumerate(rows):
            method, found = row["a"], (row["difference"], row["low"], row["high"])
            c.ax.plot([metric.scale * end for end in found[1:]], [y, y], color=PAINT[colour[method]], linewidth=2.5)
            tip = f"{method}: {metric.with_interval(*found)}, {standing(method, verdict)}"
            c.dot(metric.scale * found[0], y, f"chosen {colour[method]}", tip, radius=4)
    return c


def critical_difference(across: Across) -> Chart:
    """Each method hangs from its mean rank. A bar joins methods that Wilcoxon's test does not tell apart."""
    ranks, groups, length = across["mean_ranks"], across["groups"], across["critical_difference"]
    k, left = len(ranks), 1 - 0.04 * len(ranks)
    top = -1.9 - 0.45 * len(groups)  # the ruler and the bars lie between the axis and the first method
    with chart("Critical-difference diagram", "mean rank (1 is best)", height=round(45 + 22 * (k - top))) as c:
        c.ax.set_yticks(range(k), [f"{shortened(method, 14)}  {rank:.2f}" for method, rank in ranks.items()])
        c.ax.set(xlim=(left, k + 1 - left), ylim=(k - 0.5, top), xticks=range(1, k + 1, math.ceil(k / 8)))
        c.ax.grid(False)
        c.ax.xaxis.tick_top()
        c.ax.tick_params("x", length=3)
        for side, spine in c.ax.spines.items():
            spine.set_visible(side == "top")
        for y, rank in enumerate(ranks.values()):
            c.ax.plot([left, rank, rank], [y, y, top], color=PAINT["muted"], linewidth=1)
        for i, group in enumerate(groups):
            ends = [ranks[group[0]] - 0.01 * k, ranks[group[-1]] + 0.01 * k]
            c.ax.plot(ends, [top + 0.6 + 0.45 * i] * 2, color=PAINT["ink"], linewidth=3.5, solid_capstyle="round")
        ruler = [1, min(1 + length, k + 1 - left)]
        c.ax.plot(ruler, [-0.9] * 2, color=PAINT["c0"], linewidth=2, solid_capstyle="butt")
        c.ax.text(left, -0.9, f"CD {length:.2f} ", color=PAINT["c0"], ha="right", va="center")
    return c
