"""`results.json`, and the files beside it, as earlier releases wrote them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

Json = dict[str, Any]


def upgraded(stored: Mapping[str, Any]) -> Json:
    """Return the content of a results.json with every key that today's has. What was not recorded is left empty.

    An interval that was not recorded runs from −inf to inf. The task of a condition that was not described is
    "unknown"; such a sweep kept no predictions.
    """
    lowest = {verdict["condition"]: verdict["best"] for verdict in stored["verdicts"]}
    undescribed = {"metric": stored["metric"], "protocol": stored["protocol"], "classes": [], "task": "unknown"}
    conditions = stored.get("conditions") or {name: undescribed | {"structure": "unknown"} for name in stored["data"]}
    absent: Json = {"key": None, "best": lowest, "select_by": None, "across": None, "findings": [], "notes": []}
    results: Json = absent | {"parameter_importance": {}} | dict(stored)
    results["conditions"] = {
        name: {"target": None, "splitting": [], "counts_training": own["protocol"]["kind"] == "nested"} | own
        for name, own in conditions.items()
    }
    if across := results["across"]:
        results["across"] = {"data_sets": len(across["conditions"])} | across
    results["results"] = [{"metrics": {}, "ties": [], "trends": {}} | result for result in stored["results"]]
    results["tests"] = [_upgraded_test(test, results) for test in stored["tests"]]
    results["verdicts"] = [_upgraded_verdict(verdict, results) for verdict in stored["verdicts"]]
    return results


def _upgraded_test(test: Json, results: Json) -> Json:
    condition = test["condition"]
    test = {**test, "metric": test.get("metric", results["conditions"][condition]["metric"])}
    if "difference" in test:
        return test
    means = {result["method"]: result["mean"] for result in results["results"] if result["condition"] == condition}
    return test | {"difference": means[test["a"]] - means[test["b"]], "low": -math.inf, "high": math.inf}


def _upgraded_verdict(verdict: Json, results: Json) -> Json:
    methods = [result["method"] for result in results["results"] if result["condition"] == verdict["condition"]]
    undecided = [method for method in methods if method != verdict["best"] and method not in verdict["beats"]]
    outcome = "undecided" if undecided or not verdict["beats"] else "better"
    absent: Json = {"outcome": outcome, "same": [], "undecided": undecided, "margin": None, "detectable": {}}
    absent |= {"better_probabilities": [], "worse_probabilities": [], "sentences": [verdict["sentence"]], "remarks": []}
    return absent | verdict


def is_of_first_release(stored: Mapping[str, Any]) -> bool:
    """Return whether release 0.1.0 wrote these results. Its calibration, holdout test and Holm's family differ."""
    return "findings" not in stored


def is_repeatable(test: Mapping[str, Any], stored: Mapping[str, Any]) -> bool:
    """Return whether the release that wrote the `stored` results ran this test, and in today's way."""
    if not is_of_first_release(stored):
        return True
    metric = stored.get("conditions", {}).get(test["condition"], stored)["metric"]
    return test["test"] != "examples" and test["metric"] == metric


def repeatable_tests(stored: Mapping[str, Any]) -> list[Json]:
    """Return the stored tests, less the figures that today's refit of the same sweep would not repeat."""
    if not is_of_first_release(stored):
        return list(stored["tests"])
    pairs = zip(stored["tests"], upgraded(stored)["tests"], strict=True)
    tests = [test | {"metric": whole["metric"]} for test, whole in pairs if is_repeatable(whole, stored)]
    return [{key: value for key, value in test.items() if key != "p_holm"} for test in tests]


def changed_spaces(results: Mapping[str, Any], written_methods: Mapping[str, Any]) -> Iterator[str]:
    """Yield the methods whose searched numbers are not those of a sweep file's `methods`.

    The earliest results have no key to compare with the record's, so this is how a change is noticed in them. Only
    numbers are compared, since a sweep file can spell the other values in several ways.
    """
    for result in results["results"]:
        written = written_methods.get(result["method"]) or {}
        for name, space in result["space"].items():
            if (numbers := _numbers(written.get(name))) and numbers != _numbers(space):
                yield result["method"]


def _numbers(values: Any) -> set[float]:
    if isinstance(values, dict):
        values = values.get("values", [values.get("low"), values.get("high")])
    return {value for value in (values if isinstance(values, list) else [values]) if isinstance(value, int | float)}
