"""The critical-difference diagram of methods that were ranked over several data sets."""

import math

from lspray.report.chart import PAINT, Chart, chart
from lspray.report.wording import told_apart
from lspray.stats.results import Across

_NOTE = (
    "A thick bar joins methods that Wilcoxon's test, Holm-adjusted, does not tell apart. "
    "CD is Nemenyi's critical difference, for comparison."
)


def critical_difference(across: Across) -> Chart:
    """Each method hangs from its mean rank. A bar joins methods that Wilcoxon's test does not tell apart."""
    ranks, groups, length = across["mean_ranks"], across["groups"], across["critical_difference"]
    k, left = len(ranks), 1 - 0.04 * len(ranks)
    top = -1.9 - 0.45 * len(groups)  # the ruler and the bars lie between the axis and the first method
    with chart(
        "Critical-difference diagram", "mean rank (1 is best)", height=round(45 + 22 * (k - top)), note=_NOTE
    ) as c:
        names = told_apart(list(ranks), 14)
        c.ax.set_yticks(range(k), [f"{name}  {rank:.2f}" for name, rank in zip(names, ranks.values(), strict=True)])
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
