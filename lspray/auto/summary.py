"""What a budgeted sweep found, as a leaderboard and in a few plain sentences."""

from collections import defaultdict
from enum import Enum, auto
from typing import Any, NamedTuple

from lspray.auto.draft import POOLED
from lspray.errors import listed
from lspray.report.wording import LossFormat, tests_of
from lspray.stats.results import PairTest, Result, Results

_LEVEL = 0.05
_LOOKING_INSIDE = {
    "bags": "Looking inside the examples",
    "sequences": "Looking inside the series",
    "tagged": "Labelling neighbours together",
    "graphs": "Labelling neighbours together",
    "multilabel": "Choosing the labels together",
}


class _Outcome(Enum):
    BETTER = auto()
    WORSE = auto()
    UNSURE = auto()


class _Gap(NamedTuple):
    words: str
    outcome: _Outcome


def leaderboard(results: Results) -> list[dict[str, Any]]:
    """Return a row for each method, best first: the tested metric with its interval, then the other metrics."""
    rows = []
    for result in sorted(results["results"], key=lambda result: result["mean"]):
        (name, first), *others = result["metrics"].items()
        row = {"method": result["method"], name: first["mean"], "low": first["low"], "high": first["high"]}
        rows.append(row | {other: estimate["mean"] for other, estimate in others})
    return rows


def sentences(results: Results) -> list[str]:
    """Say which model to use, and how it compares with the best single method, with guessing and with pooling."""
    ((condition, use),) = results["best"].items()
    ranked = sorted(results["results"], key=lambda result: result["mean"])
    by_name = {result["method"]: result for result in ranked}
    said = [_recommendation(results, by_name[use])]
    singles = [result["method"] for result in ranked if "members" not in result and result["method"] != use]
    if singles:
        said.append(f"The best single method is {singles[0]}; {use} is {_gap(results, use, singles[0]).words}.")
    if "dummy" in by_name and use != "dummy":
        over_guessing = _gap(results, use, "dummy")
        if over_guessing.outcome is not _Outcome.BETTER:
            auc = by_name[use]["metrics"].get("auc")
            if auc and auc["low"] > 0.5:
                said.append("Its AUC shows that it ranks examples better than chance.")
            else:
                said.append("Nothing shows that it has learnt anything.")
            said.append(f"Against always giving one answer, it is {over_guessing.words}.")
    if "balanced_error" in by_name[use]["metrics"] and results["metric"] == "error":
        said.append("Some classes are rare; --set metric=balanced_error would make each class count alike.")
    verdict = results["verdicts"][0]
    if verdict["best"] == use and (beaten := [name for name in verdict["better_probabilities"] if name in singles]):
        said.append(f"Its probabilities, by the Brier score, are significantly better than those of {listed(beaten)}.")
    said += verdict["remarks"]
    if POOLED in by_name and use != POOLED:
        gap = _gap(results, use, POOLED)
        subject = _LOOKING_INSIDE[results["conditions"][condition]["structure"]]
        verbs = {_Outcome.BETTER: "helped", _Outcome.WORSE: "did harm", _Outcome.UNSURE: "may or may not help"}
        said.append(f"{subject} {verbs[gap.outcome]}: against the mix of methods that do not, {use} is {gap.words}.")
    return said


def _recommendation(results: Results, result: Result) -> str:
    weights: defaultdict[str, float] = defaultdict(float)
    for member in result.get("members", ()):
        weights[member["method"]] += member["weight"]
    model = result["method"]
    if weights:
        heaviest_first = sorted(weights, key=lambda name: -weights[name])
        model += f" ({', '.join(f'{name} {weights[name]:.0%}' for name in heaviest_first)})"
    shown, estimate = LossFormat.usual(results["metric"]), result["metrics"][results["metric"]]
    mean, low, high = (_amount(shown, value, "%") for value in (estimate["mean"], estimate["low"], estimate["high"]))
    return (
        f"Use {model}. On examples that it had not seen, its "
        f"{shown.label.removesuffix(', %')} is {mean} (95% interval {low} to {high})."
    )


def _gap(results: Results, a: str, b: str) -> _Gap:
    """Compare `a` with `b`. The interval is of this pair alone, but only the verdict's test can claim a win."""
    test, shown = _test(results, a, b), LossFormat.named(results["metric"])
    if test["p_holm"] < _LEVEL:
        outcome = _Outcome.BETTER
    elif _test(results, b, a)["p_holm"] < _LEVEL:
        outcome = _Outcome.WORSE
    else:
        outcome = _Outcome.UNSURE
    is_worse = test["difference"] > 0
    low, high = (test["low"], test["high"]) if is_worse else (-test["high"], -test["low"])
    interval = f"95% interval {_amount(shown, low, '')} to {_amount(shown, high, '')}"
    size = abs(test["difference"])
    if float(_amount(shown, size, "")) == 0:
        return _Gap(f"level ({interval})", outcome)
    if outcome is _Outcome.UNSURE:
        # An interval that leaves out zero would seem to contradict a bare "may be chance".
        interval += "; not significant among so many comparisons" if low > 0 else "; that may be chance"
    return _Gap(f"{_amount(shown, size, ' points')} {'worse' if is_worse else 'better'} ({interval})", outcome)


def _test(results: Results, a: str, b: str) -> PairTest:
    """Return the test that the verdict rests on, of "a beats b"."""
    verdict = results["verdicts"][0]
    tests = tests_of(results, verdict["condition"], verdict["test"])
    return next(test for test in tests if (test["a"], test["b"]) == (a, b))


def _amount(shown: LossFormat, value: float, unit: str) -> str:
    return f"{value:.3g}" if shown.scale == 1 else f"{value * shown.scale:z.1f}{unit}"
