"""Methods compared over several data sets, as Demšar (2006) and Benavoli, Corani and Mangili (2016) advise."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import permutations

import numpy as np

from lspray.stats.results import Across, RankTest
from lspray.stats.ttests import holm
from lspray.stats.verdict import LEVEL, listed

_DIGITS = 12  # of the largest value; the rest is rounding, which must not break a tie


def compare_across(
    losses: Mapping[str, Mapping[str, float]], *, relative: bool = False, data_sets: Mapping[str, str] | None = None
) -> Across | None:
    """Rank methods over several data sets, or return None if there is nothing to rank.

    `losses[condition][method]` is a method's mean loss in one condition.

    Only methods with a loss in every condition take part. `relative` is for conditions whose losses have different
    units: Wilcoxon's test then ranks each difference over the size of its two losses. `data_sets` names the data set
    of each condition. The conditions of one data set are not independent, so their losses are averaged first.
    """
    conditions = [condition for condition, own in losses.items() if own]
    methods = [m for m in losses[conditions[0]] if all(m in losses[c] for c in conditions)] if conditions else []
    if min(len(conditions), len(methods)) < 2:
        return None
    from scipy.stats import studentized_range

    by_data_set = defaultdict(list)
    for condition in conditions:
        row = np.array([losses[condition][method] for method in methods], float)
        if relative:
            row /= np.abs(row).mean() or 1.0
        by_data_set[data_sets[condition] if data_sets else condition].append(row)
    table = np.array([np.mean(rows, axis=0) for rows in by_data_set.values()])
    n, k = table.shape
    ranks = np.array([_ranks(row) for row in table])
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    mean_ranks = {methods[j]: float(ranks[:, j].mean()) for j in order}
    tests, family = _tests({methods[j]: (table[:, j], ranks[:, j]) for j in order}, relative)
    if n == 1:
        text = (
            f"The {len(conditions)} conditions share their examples, so they are one data set, and no test across "
            f"them is valid. Averaged over them, {next(iter(mean_ranks))} has the lowest loss."
        )
    else:
        text = _sentence(mean_ranks, tests, n, family)
        if n < len(conditions):
            text += f" Of the {len(conditions)} conditions, those that share their examples count as one data set."
    if absent := list(dict.fromkeys(m for own in losses.values() for m in own if m not in methods)):
        text += f" These methods are not ranked, as they do not have a loss on every one: {listed(absent)}."
    return Across(
        conditions=conditions,
        data_sets=n,
        mean_ranks=mean_ranks,
        friedman_p=_friedman(ranks),
        critical_difference=float(studentized_range.ppf(1 - LEVEL, k, math.inf) * math.sqrt(k * (k + 1) / (12 * n))),
        tests=tests,
        groups=_groups(list(mean_ranks), tests),
        sentence=text,
    )


def wilcoxon(differences: np.ndarray) -> float:
    """The exact p for "the differences lie below 0". Zeros are dropped, and equal sizes share a rank."""
    signed = differences[differences != 0]
    if not len(signed):
        return 0.5
    doubled = np.rint(2 * _ranks(np.abs(signed))).astype(int)
    # SciPy's is exact only without ties, or for few differences and then slowly. Error rates tie often.
    chances = np.zeros(doubled[signed > 0].sum() + 1)
    chances[0] = 1
    for rank in doubled:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(float(chances.sum()), 1.0)


def _ranks(values: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    return rankdata(np.round(values / (np.abs(values).max() or 1.0), _DIGITS))


def _friedman(ranks: np.ndarray) -> float:
    """With the allowance for ties. SciPy's refuses two methods."""
    from scipy.special import chdtrc

    freedom, centred = ranks.shape[1] - 1, ranks - ranks.mean()
    spread = (centred**2).sum()
    return float(chdtrc(freedom, freedom * (centred.sum(axis=0) ** 2).sum() / spread)) if spread else 1.0


def _tests(columns: dict[str, tuple[np.ndarray, np.ndarray]], relative: bool) -> tuple[list[RankTest], int]:
    """All ordered pairs, from each method's losses and ranks, and the size of Holm's family."""

    def differences(a: str, b: str) -> np.ndarray:
        (x, x_ranks), (y, y_ranks) = columns[a], columns[b]
        return np.divide(x - y, abs(x) + abs(y) if relative else 1.0, out=np.zeros(len(x)), where=x_ranks != y_ranks)

    first = {a: next(b for b in columns if not differences(a, b).any()) for a in columns}
    pairs = list(permutations(dict.fromkeys(first.values()), 2))
    raw = [wilcoxon(differences(a, b)) for a, b in pairs]
    found = dict(zip(pairs, zip(raw, holm(raw), strict=True), strict=True))
    tests = []
    for a, b in permutations(columns, 2):
        p, p_holm = found.get((first[a], first[b]), (0.5, 1.0))
        wins, ties, losses = (int((np.sign(differences(a, b)) == sign).sum()) for sign in (-1, 0, 1))
        tests.append(RankTest(a=a, b=b, p=p, p_holm=p_holm, wins=wins, ties=ties, losses=losses))
    return tests, len(pairs)


def _groups(methods: list[str], tests: list[RankTest]) -> list[list[str]]:
    """The longest runs of neighbours in rank, of which no two differ: the bars of a critical-difference diagram."""
    differ = {frozenset((row["a"], row["b"])) for row in tests if row["p_holm"] < LEVEL}
    groups, reached = [], 0
    for start in range(len(methods)):
        stop = start + 1
        while stop < len(methods) and not any(frozenset((m, methods[stop])) in differ for m in methods[start:stop]):
            stop += 1
        if stop > max(reached, start + 1):
            groups.append(methods[start:stop])
        reached = max(reached, stop)
    return groups


def _sentence(mean_ranks: dict[str, float], tests: list[RankTest], n: int, family: int) -> str:
    best, rank = next(iter(mean_ranks.items()))
    leaders = [method for method, other in mean_ranks.items() if other == rank]
    beats = [row["b"] for row in tests if row["a"] == best and row["p_holm"] < LEVEL]
    lead = f"{best} has" if len(leaders) == 1 else f"{listed(leaders)} tie for"
    found = f"{best} beats {listed(beats)}" if beats else "its lead is not significant over any other method"
    text = (
        f"Over {n} data sets, {lead} the best mean rank, {rank:.2f}; {found} "
        f"(Wilcoxon signed-rank test, Holm-adjusted, {LEVEL:.0%} level)."
    )
    if family and (needed := math.floor(math.log2(family / LEVEL)) + 1) > n:
        text += f" Even a win on every data set would be significant only with {needed} of them."
    return text
