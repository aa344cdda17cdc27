"""The verdict on each rival of the best method: worse, the same within a margin, or undecided, and what would help."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspray.stats.results import Outcome, PairTest, Verdict
from lspray.stats.ttests import Difference, critical_t, mean_of
from lspray.stats.verdict import LEVEL, listed, sentence

_ENOUGH_REPEATS = 5  # beyond it, the corrected variance hardly falls


class Design(NamedTuple):
    """What a verdict rests on, beside the losses. `in_points` says that the losses are shares, such as error rates."""

    test: str
    metric: str
    test_train_ratio: float | None
    holdout_ratio: float
    repeats: int
    margin: float | None
    in_points: bool

    def numbers(self, *gaps: float) -> list[str]:
        """Write the gaps to the same decimals: three digits of the largest or, for points, two and a decimal."""
        values = [100 * gap if self.in_points else gap for gap in gaps]
        size = max(map(abs, values))
        if not 1e-6 < size < 1e9:
            return [f"{value:z.2g}" for value in values]
        magnitude = math.floor(math.log10(size))
        decimals = max(1 - magnitude, 1) if self.in_points else max(2 - magnitude, 0)
        return [f"{value:z.{decimals}f}" for value in values]

    @property
    def unit(self) -> str:
        return " points" if self.in_points else ""

    def lead(self, row: PairTest) -> str:
        """Say by how much `a` is ahead of `b`."""
        gap, low, high = self.numbers(-row["difference"], -row["high"], -row["low"])
        return f"{gap}{self.unit} (95% interval {low} to {high})"


class Family(NamedTuple):
    """The tests that Holm's method adjusts together: one test on all ordered pairs, on the losses and probabilities.

    `differences` are those of the losses. `level` is the p that one more pair would need in order to be significant.
    """

    rows: list[PairTest]
    probability_rows: list[PairTest]
    differences: dict[tuple[str, str], Difference]
    level: float


def decide(condition: str, samples: dict[str, np.ndarray], family: Family, design: Design) -> Verdict:
    means = {method: mean_of(x) for method, x in samples.items()}
    lowest = [method for method, mean in means.items() if math.isclose(mean, min(means.values()), rel_tol=1e-12)]
    best, margin = lowest[0], design.margin
    rows = {row["b"]: row for row in family.rows if row["a"] == best}
    beats = [method for method, row in rows.items() if row["p_holm"] < LEVEL]
    unbeaten = [method for method in rows if method not in beats]
    same = [m for m in unbeaten if margin is not None and -margin <= rows[m]["low"] and rows[m]["high"] <= margin]
    undecided = [method for method in unbeaten if method not in same]
    wins_on_probabilities = [row for row in family.probability_rows if row["p_holm"] < LEVEL]
    better_probabilities = [row["b"] for row in wins_on_probabilities if row["a"] == best]
    worse_probabilities = [row["a"] for row in wins_on_probabilities if row["b"] == best]

    text = [sentence(design.test, lowest, beats, [method for method in unbeaten if method not in lowest])]
    if beats:
        nearest = min(beats, key=means.__getitem__)
        text.append(f"It is better than {nearest} by {design.lead(rows[nearest])}.")
    only_probabilities = [method for method in better_probabilities if method not in beats]
    text += _about_probabilities(only_probabilities, worse_probabilities, design.metric)
    if same and margin is not None:
        text.append(f"It is the same as {listed(same)}, to within {design.numbers(margin)[0]}{design.unit}.")
    if undecided:
        nearest = min(undecided, key=lambda method: (not family.differences[best, method].error, means[method]))
        text.append(f"Against {nearest} it is undecided: the gap is {design.lead(rows[nearest])}.")
        text.append(_advice(family.differences[best, nearest], family.level, design))

    outcome: Outcome = "better"
    if undecided or not rows:
        outcome = "undecided"
    elif same:
        outcome = "same"
    return Verdict(
        condition=condition,
        test=design.test,
        best=best,
        beats=beats,
        sentence=" ".join(text),
        sentences=text,
        remarks=[],
        outcome=outcome,
        same=same,
        undecided=undecided,
        margin=margin,
        detectable={method: _detectable(family.differences[best, method], family.level) for method in undecided},
        better_probabilities=better_probabilities,
        worse_probabilities=worse_probabilities,
    )


def _about_probabilities(behind: Sequence[str], ahead: Sequence[str], metric: str) -> list[str]:
    """Say which kind of win it is, where the probabilities show one that the loss does not."""
    text = []
    if behind:
        text.append(
            f"It gives significantly better probabilities than {listed(behind)} (Brier score): "
            f"that is a win on probabilities, and not on {metric}."
        )
    if ahead:
        text.append(f"It gives significantly worse probabilities than {listed(ahead)} (Brier score).")
    return text


def _detectable(difference: Difference, level: float) -> float | None:
    """Return the smallest gap between these two methods that would have been significant, if any would."""
    if not difference.error:
        return None
    gap = critical_t(level, difference.freedom) * difference.error
    return gap if math.isfinite(gap) else None


def _advice(difference: Difference, level: float, design: Design) -> str:
    """Name the smallest gap that would have been significant for one pair, and the cheapest way to a smaller one."""
    smallest, gap = _detectable(difference, level), abs(difference.mean)
    unit = "example" if design.test == "examples" else "fold"
    if smallest is None and gap:
        return f"The gap is the same on every {unit}, so only its sign can be tested; use more {unit}s."
    if smallest is None:
        cure = "a margin would let them count as the same" if design.margin is None else "it would take more examples"
        return f"Their losses are equal on every {unit}; {cure}."
    needed = f"{design.numbers(smallest)[0]}{design.unit}"
    text = f"To be significant among all the comparisons, that gap had to reach {needed}"
    if design.in_points and smallest >= 1:
        text = "In this study, no gap of any size between these two would have been significant"
    if design.test in ("welch", "paired"):
        return f"{text}; more folds or fewer methods would help."
    if design.test == "corrected" and design.repeats < _ENOUGH_REPEATS and design.test_train_ratio:
        folds, ratio = difference.freedom + 1, design.test_train_ratio
        more_folds = folds * _ENOUGH_REPEATS / design.repeats
        shrinkage = math.sqrt((1 / more_folds + ratio) / (1 / folds + ratio))
        lower = critical_t(level, more_folds - 1) * difference.error * shrinkage
        if lower < 0.9 * smallest:
            gain = "find a gap of" if design.in_points and smallest >= 1 else "lower that to"
            return f"{text}; {_ENOUGH_REPEATS} repeats would {gain} about {design.numbers(lower)[0]}{design.unit}."
    # The standard error falls with the root of the number of examples. Either a real gap or a small one settles it.
    growth = (smallest / gap) ** 2 if gap else math.inf
    if design.margin is not None and design.margin > gap:
        half_width = critical_t(LEVEL / 2, difference.freedom) * difference.error
        growth = min(growth, (half_width / (design.margin - gap)) ** 2)
    if growth > 100:
        return f"{text}; to settle so small a gap would take over 100 times as many examples."
    times = float(f"{max(growth, 1.1):.2g}")
    return f"{text}; if the gap holds, about {times:g} times as many examples would settle it."
