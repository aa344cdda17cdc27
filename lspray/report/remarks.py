"""What a verdict says beside the tests. A new remark is a function that yields sentences, and a line in `_REMARKS`."""

from collections.abc import Iterator

from lspray.metrics.threshold import RATES
from lspray.report.wording import LossFormat, counted, result_of, under
from lspray.stats.results import PairTest, Results, Verdict
from lspray.stats.verdict import LEVEL, PROBABILITY_METRIC, listed

_IN_TARGETS_UNITS = ("rmse", "mae")


def add_remarks(results: Results) -> None:
    """Give each verdict its remarks, and end its sentence with them."""
    for verdict in results["verdicts"]:
        verdict["remarks"] = [sentence for remark in _REMARKS for sentence in remark(results, verdict)]
        verdict["sentence"] = " ".join([*verdict["sentences"], *verdict["remarks"]])


def _has_estimate(results: Results, verdict: Verdict) -> bool:
    """Return whether the verdict states the best method's score in a sentence, as it does for numbers and survival."""
    condition = results["conditions"][verdict["condition"]]
    metrics = result_of(results, verdict["condition"], verdict["best"])["metrics"]
    return condition["task"] != "classification" and condition["metric"] in metrics


def _estimate(results: Results, verdict: Verdict) -> Iterator[str]:
    if not _has_estimate(results, verdict):
        return
    condition = results["conditions"][verdict["condition"]]
    estimate = result_of(results, verdict["condition"], verdict["best"])["metrics"][condition["metric"]]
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
                yield f"{given} as given; without {copies}, too few examples are left to score."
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
        f"With '{chosen['positive']}' as the positive class (see data.positive) and a threshold chosen for "
        f"{chosen['rate']} {100 * chosen['target']:g}%, {result['method']} has held-out {listed(rates)}, "
        "each with its 95% interval."
    )
    reachable = chosen["cases"] / (chosen["cases"] + 1)
    if reachable < chosen["target"]:
        yield (
            f"The threshold rests on {counted(chosen['cases'], 'example')}, with which a {chosen['rate']} above "
            f"{reachable:.1%} cannot be expected."
        )


def _sites(results: Results, verdict: Verdict) -> Iterator[str]:
    """Give the model to use's score beside its score at a new site, and its AUC likewise if that is reported."""
    condition = verdict["condition"]
    result = result_of(results, condition, results["best"][condition])
    known, new = result["metrics"], result.get("new_sites", {})
    metric = results["conditions"][condition]["metric"]
    for name in dict.fromkeys([metric, "auc"]):
        if name not in known or name not in new:
            continue
        shown, estimate = LossFormat.usual(name), new[name]
        as_new = (
            f"{shown.amount(estimate['mean'])} "
            f"(95% interval {shown.amount(estimate['low'])} to {shown.amount(estimate['high'])})"
        )
        start = f"The {shown.name} of {result['method']} is"
        was_just_given = name == metric and result["method"] == verdict["best"] and _has_estimate(results, verdict)
        if was_just_given and estimate == known[name]:
            yield "That is the estimate for a new site, as the test examples' sites were all held out."
        elif was_just_given:
            yield f"That figure is for the training sites; for a new site the figure is {as_new}."
        elif estimate == known[name]:
            yield f"{start} {as_new} at a new site, as the test examples' sites were all held out."
        else:
            at_known = shown.amount(known[name]["mean"])
            yield f"{start} {at_known} at the sites that it was trained on, and {as_new} at a new site."


def _covariates(results: Results, verdict: Verdict) -> Iterator[str]:
    """Answer whether the examples' own features add anything to the covariates, by the verdict's test."""
    condition = verdict["condition"]
    ranked = sorted(under(condition, results["results"]), key=lambda result: result["mean"])
    plain = [result["method"] for result in ranked if result.get("covariates_only")]
    full = [result["method"] for result in ranked if not result.get("covariates_only")]
    if not (names := results["conditions"][condition].get("covariates")) or not full:
        return
    if not plain:
        yield f"To learn whether the features add anything to {listed(names)}, add the method covariates_only."
        return
    method = results["best"][condition] if results["best"][condition] in full else full[0]
    metric = results["conditions"][condition]["metric"]
    tests = {
        test["metric"]: test
        for test in under(condition, results["tests"])
        if (test["test"], test["a"], test["b"]) == (verdict["test"], method, plain[0])
    }
    # Where one class is rare, the features may sharpen the probabilities well before they change many labels.
    shown_tests = [tests[metric]]
    if tests[metric]["p_holm"] >= LEVEL and metric != PROBABILITY_METRIC and PROBABILITY_METRIC in tests:
        shown_tests.append(tests[PROBABILITY_METRIC])
    claim = "The features add" if shown_tests[-1]["p_holm"] < LEVEL else "Nothing shows that the features add"
    gains = ", and ".join(map(_gain, shown_tests))
    yield f"{claim} to {listed(names)}: against {plain[0]}, {method} gains {gains}."


def _gain(test: PairTest) -> str:
    shown = LossFormat.named(test["metric"])
    digits = "z.1f" if shown.scale == 100 else "z.3g"
    gain, low, high = (f"{-shown.scale * test[end]:{digits}}" for end in ("difference", "high", "low"))
    return (
        f"{gain}{' points' if shown.scale == 100 else ''} of {LossFormat.usual(test['metric']).name} "
        f"(95% interval {low} to {high}; adjusted p = {test['p_holm']:.2g})"
    )


def _failures(results: Results, verdict: Verdict) -> Iterator[str]:
    if failed := [failure["method"] for failure in under(verdict["condition"], results["failures"])]:
        yield f"{listed(failed)} failed, and {'is' if len(failed) == 1 else 'are'} not compared."


_REMARKS = (
    _estimate,
    _sites,
    _covariates,
    _duplicates,
    _threshold,
    _failures,
)
