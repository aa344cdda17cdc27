"""The verdict on each rival of the best method: worse, the same within a margin, or undecided, and what would help."""

import math
from typing import NamedTuple

import numpy as np

from lspray.stats.results import PairTest, Verdict
from lspray.stats.ttests import Difference, critical_t, mean_of
from lspray.stats.verdict import LEVEL, listed, sentence

_ENOUGH_REPEATS = 5  # beyond it, the corrected variance hardly falls


class Design(NamedTuple):
    """What a verdict rests on, beside the losses. The fields are the arguments of `compare`."""

    test: str
    test_train_ratio: float | None
    repeats: int
    margin: float | None
    percent: bool

    def numbers(self, *gaps: float) -> list[str]:
        """To the same decimals: three digits of the largest, or two of points, which have at least one decimal."""
        values = [gap * (100 if self.percent else 1) for gap in gaps]
        size = max(map(abs, values))
        if not 1e-6 < size < 1e9:
            return [f"{value:z.2g}" for value in values]
        return [
            f"{value:z.{max(2 - self.percent - math.floor(math.log10(size)), self.percent):d}f}" for value in values
        ]

    @property
    def unit(self) -> str:
        return " points" if self.percent else ""

    def lead(self, row: PairTest) -> str:
        gap, low, high = self.numbers(-row["difference"], -row["high"], -row["low"])
        return f"{gap}{self.unit} (95% interval {low} to {high})"


class Family(NamedTuple):
    """One test on all ordered pairs. `level` is the p that the next pair would need, after Holm's steps so far."""

    rows: list[PairTest]
    differences: dict[tuple[str, str], Difference]
    level: float


def decide(condition: str, samples: dict[str, np.ndarray], family: Family, design: Design) -> Verdict:
    means = {method: mean_of(x) for method, x in samples.items()}
    lowest = [method for method, mean in means.items() if math.isclose(mean, min(means.values()), rel_tol=1e-12)]
    best, margin = lowest[0], design.margin
    rows = {row["b"]: row for row in family.rows if row["a"] == best}
    beats = [method for method, row in rows.items() if row["p_holm"] < LEVEL]
    rest = [method for method in rows if method not in beats]
    same = [m for m in rest if margin is not None and -margin <= rows[m]["low"] and rows[m]["high"] <= margin]
    undecided = [method for method in rest if method not in same]
    text = [sentence(design.test, lowest, beats, [method for method in rest if method not in lowest])]
    if beats:
        nearest = min(beats, key=means.__getitem__)
        text.append(f"It is better than {nearest} by {design.lead(rows[nearest])}.")
    if same and margin is not None:
        text.append(f"It is the same as {listed(same)} within {design.numbers(margin)[0]}{design.unit}.")
    if undecided:
        nearest = min(undecided, key=lambda method: (not family.differences[best, method].error, means[method]))
        text.append(f"Against {nearest} it is undecided: the gap is {design.lead(rows[nearest])}.")
        text.append(_advice(family.differences[best, nearest], family.level, design))
    return Verdict(
        condition=condition,
        test=design.test,
        best=best,
        beats=beats,
        sentence=" ".join(text),
        outcome="undecided" if undecided or not rows else "same" if same else "better",
        same=same,
        undecided=undecided,
        margin=margin,
        detectable={method: _detectable(family.differences[best, method], family.level) for method in undecided},
    )


def _detectable(difference: Difference, level: float) -> float | None:
    gap = critical_t(level, difference.freedom) * difference.error if difference.error else math.inf
    return gap if math.isfinite(gap) else None


def _advice(difference: Difference, level: float, design: Design) -> str:
    """The smallest gap that would have been significant, and the cheapest way to a smaller one."""
    smallest, gap = _detectable(difference, level), abs(difference.mean)
    unit, data = ("example", "test examples") if design.test == "examples" else ("fold", "examples")
    if smallest is None and gap:
        return f"It is the same on every {unit}, so only its sign counts: use more {unit}s."
    if smallest is None:
        cure = "a margin would let them count as the same" if design.margin is None else f"it would take more {data}"
        return f"Their losses are equal on every {unit}; {cure}."
    text = f"The smallest gap this design could have found is {design.numbers(smallest)[0]}{design.unit}"
    if design.test in ("welch", "paired"):
        return f"{text}; more folds or fewer methods would lower that."
    if design.test == "corrected" and design.repeats < _ENOUGH_REPEATS and design.test_train_ratio:
        now, ratio = difference.freedom + 1, design.test_train_ratio
        then = now * _ENOUGH_REPEATS / design.repeats
        lower = critical_t(level, then - 1) * difference.error * math.sqrt((1 / then + ratio) / (1 / now + ratio))
        if lower < 0.9 * smallest:
            return f"{text}; {_ENOUGH_REPEATS} repeats would lower that to about {design.numbers(lower)[0]}."
    # The standard error falls with the root of the number of examples. Either a real gap or a small one settles it.
    growth = (smallest / gap) ** 2 if gap else math.inf
    if design.margin is not None and design.margin > gap:
        half = critical_t(LEVEL / 2, difference.freedom) * difference.error
        growth = min(growth, (half / (design.margin - gap)) ** 2)
    if growth > 100:
        return f"{text}; to settle so small a gap would take over 100 times as many {data}."
    return f"{text}; if the gap holds, about {float(f'{max(growth, 1.1):.2g}'):g} times as many {data} would settle it."
