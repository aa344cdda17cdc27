"""What was found, as a leaderboard and in a few plain sentences."""

from typing import Any

from lspray.auto.draft import POOLED
from lspray.report.wording import LossFormat
from lspray.stats.results import Result, Results

_INSIDE = {
    "bags": "Looking inside the examples",
    "sequences": "Looking inside the series",
    "tagged": "Labelling neighbours together",
    "graphs": "Labelling neighbours together",
    "multilabel": "Choosing the labels together",
}


def leaderboard(results: Results) -> list[dict[str, Any]]:
    """A row for each method, best first: the tested metric with its interval, then the other metrics."""
    rows = []
    for result in sorted(results["results"], key=lambda result: result["mean"]):
        (name, first), *others = result["metrics"].items()
        row = {"method": result["method"], name: first["mean"], "low": first["low"], "high": first["high"]}
        rows.append(row | {other: estimate["mean"] for other, estimate in others})
    return rows


def sentences(results: Results) -> list[str]:
    ((condition, use),) = results["best"].items()
    ranked = sorted(results["results"], key=lambda result: result["mean"])
    by_name = {result["method"]: result for result in ranked}
    found = [_chosen(results, by_name[use])]
    single = next((r["method"] for r in ranked if "members" not in r and r["method"] != use), None)
    if single:
        found.append(f"The best single method is {single}; {use} is {_gap(results, use, single)[0]}.")
    if "dummy" in by_name and use != "dummy" and (chance := _gap(results, use, "dummy"))[1] != "better":
        ranks = by_name[use]["metrics"].get("auc", {"low": 0})["low"] > 0.5
        claim = "It ranks examples better than chance, but" if ranks else "Nothing shows that it has learnt anything:"
        found.append(f"{claim} against always giving one answer it is {chance[0]}.")
    if "balanced_error" in by_name[use]["metrics"] and results["metric"] == "error":
        found.append("Some classes are rare; --set metric=balanced_error would make each class count alike.")
    if POOLED in by_name and use != POOLED:
        gap, outcome = _gap(results, use, POOLED)
        answer = {"better": "helped", "worse": "did harm", "unsure": "may or may not help"}
        subject = _INSIDE[results["conditions"][condition]["structure"]]
        found.append(f"{subject} {answer[outcome]}: against the mix of methods that do not, {use} is {gap}.")
    return found


def _chosen(results: Results, result: Result) -> str:
    weights: dict[str, float] = {}
    for member in result.get("members", ()):
        weights[member["method"]] = weights.get(member["method"], 0) + member["weight"]
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in sorted(weights.items(), key=lambda pair: -pair[1]))
    shown, estimate = LossFormat.usual(results["metric"]), result["metrics"][results["metric"]]
    mean, low, high = (_amount(shown, estimate[key], "%") for key in ("mean", "low", "high"))
    return (
        f"Use {result['method']}{shares and f' ({shares})'}. On examples that it had not seen, its "
        f"{shown.label.removesuffix(', %')} is {mean} (95% interval {low} to {high})."
    )


def _gap(results: Results, a: str, b: str) -> tuple[str, str]:
    """In words, and whether `a` is better, worse or unsure. The interval is of this pair alone."""
    kind, shown = results["verdicts"][0]["test"], LossFormat.named(results["metric"])
    test = next(test for test in results["tests"] if (test["test"], test["a"], test["b"]) == (kind, a, b))
    outcome = "better" if test["high"] < 0 else "worse" if test["low"] > 0 else "unsure"
    sign = 1 if test["difference"] > 0 else -1
    low, high = (_amount(shown, end, "") for end in sorted((sign * test["low"], sign * test["high"])))
    words = f"{_amount(shown, abs(test['difference']), ' points')} {'worse' if sign > 0 else 'better'}"
    if words.startswith(("0.0 ", "0 ")):
        return f"level (95% interval {low} to {high})", outcome
    return f"{words} (95% interval {low} to {high}{', so that may be chance' * (outcome == 'unsure')})", outcome


def _amount(shown: LossFormat, value: float, unit: str) -> str:
    return f"{value:.3g}" if shown.scale == 1 else f"{value * shown.scale:z.1f}{unit}"
