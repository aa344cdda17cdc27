"""What a verdict says beside the tests. A new remark is a function that yields sentences, and a line in `_REMARKS`."""

from collections.abc import Iterator

from lspray.metrics.threshold import RATES
from lspray.report.wording import LossFormat, counted, result_of, under
from lspray.stats.results import Results, Verdict
from lspray.stats.verdict import listed

_IN_TARGETS_UNITS = ("rmse", "mae")


def add_remarks(results: Results) -> None:
    """Give each verdict its remarks, and end its sentence with them."""
    for verdict in results["verdicts"]:
        verdict["remarks"] = [sentence for remark in _REMARKS for sentence in remark(results, verdict)]
        verdict["sentence"] = " ".join([*verdict["sentences"], *verdict["remarks"]])


def _estimate(results: Results, verdict: Verdict) -> Iterator[str]:
    condition = results["conditions"][verdict["condition"]]
    estimate = result_of(results, verdict["condition"], verdict["best"])["metrics"].get(condition["metric"])
    if condition["task"] == "classification" or estimate is None:
        return
    shown = LossFormat.usual(condition["metric"])
    target = f"'{condition['target']}'" if condition["target"] else "the target"
    if condition["task"] == "survival":
        target = "who has the event first"
    unit = f", in the units of {target}" if condition["metric"] in _IN_TARGETS_UNITS else ""
    yield (
        f"In predicting {target}, the {shown.name} of {verdict['best']} is {shown.amount(estimate['mean'])} "
        f"(95% interval {shown.amount(estimate['low'])} to {shown.amount(estimate['high'])}){unit}."
    )


def _duplicates(results: Results, verdict: Verdict) -> Iterator[str]:
    condition = verdict["condition"]
    shown = LossFormat.usual(results["conditions"][condition]["metric"])
    for method in dict.fromkeys([verdict["best"], results["best"][condition]]):
        result = result_of(results, condition, method)
        if clean := result.get("without_duplicates"):
            given = f"The {shown.name} of {method} is {shown.amount(shown.of_loss(result['mean']))} on the test set"
            copies = f"its {counted(clean['duplicates'], 'duplicate')} of training examples"
            if clean["loss"] is None:
                yield f"{given} as given; without {copies}, too little is left to score."
            else:
                score = shown.amount(shown.of_loss(clean["loss"]))
                yield f"{given} as given, and {score} without {copies} ({clean['examples']:,} remain)."


def _threshold(results: Results, verdict: Verdict) -> Iterator[str]:
    result = result_of(results, verdict["condition"], results["best"][verdict["condition"]])
    if not (chosen := result.get("threshold")):
        return
    rates = [
        f"{LossFormat.usual(name).name} {rate['mean']:.1%} ({rate['low']:.1%} to {rate['high']:.1%})"
        for name in RATES
        if (rate := result["metrics"].get(name))
    ]
    yield (
        f"With '{chosen['positive']}' as the positive class and a threshold chosen for {chosen['rate']} "
        f"{100 * chosen['target']:g}%, {result['method']} has held-out {listed(rates)}, each with its 95% interval."
    )
    reachable = chosen["cases"] / (chosen["cases"] + 1)
    if reachable < chosen["target"]:
        yield (
            f"The threshold rests on {counted(chosen['cases'], 'example')}, with which a {chosen['rate']} above "
            f"{reachable:.1%} cannot be expected."
        )


def _failures(results: Results, verdict: Verdict) -> Iterator[str]:
    if failed := [failure["method"] for failure in under(verdict["condition"], results["failures"])]:
        yield f"{listed(failed)} failed, and {'is' if len(failed) == 1 else 'are'} not compared."


_REMARKS = (
    _estimate,
    _duplicates,
    _threshold,
    _failures,
)
