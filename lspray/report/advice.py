"""What the reader should know before trusting a result."""

import math
from collections.abc import Iterator
from typing import Any

from lspray.report.cells import guard, guard_notice
from lspray.report.wording import Record, conditions, counted, has_conditions, methods, value_text
from lspray.stats.results import Failure, Result, Results

# A winner in this share of a continuous range, at either end, is at its edge.
_MARGIN = 0.05
# Numbers that are names, with no order to extend.
_UNORDERED = {"background_class", "random_state"}
_LEAST = dict.fromkeys(
    ["hidden_states", "hidden_layers", "components", "n_neighbors", "min_samples_leaf", "max_depth"], 1
)
_MOST = dict.fromkeys(["max_features", "subsample", "l1_ratio"], 1)


def warnings(results: Results) -> list[str]:
    def place(entry: Result | Failure) -> str:
        return f"{entry['method']} ({entry['condition']})" if has_conditions(results) else entry["method"]

    found = [*results["notes"]]
    found += [
        f"{place(failure)} has no usable trial: {failure['error'].removeprefix('no usable trial: ')}"
        for failure in results["failures"]
    ]
    for result in results["results"]:
        if at_edge := list(edges(result)):
            found.append(f"{place(result)} may do better beyond the values that were searched: {'; '.join(at_edge)}.")
    if failed := results["trials"]["failed"]:
        found.append(f"{counted(failed, 'trial')} failed; the error column of fits.csv says why.")
    if results["unconverged"]:
        found.append(
            f"{counted(results['unconverged'], 'fit')} did not converge; a higher max_iter or max_epochs may help."
        )
    classes = [str(name) for own in results["conditions"].values() for name in own["classes"]]
    if guarded := {name for name in (*classes, *methods(results), *conditions(results)) if guard(name) != name}:
        found.append(guard_notice(guarded))
    return found


def edges(result: Result) -> Iterator[str]:
    """Yield advice to widen each range at whose end the final model, or half of the splits, found their winner.

    An end is named only if the trials show the loss still falling there. A winner does not count if a value away from
    that end scored as well.
    """
    splits, settings = result["params"], [*result["params"], result["final_params"] or {}]
    ties = result["ties"] or [{}] * len(settings)
    for name, space in result["space"].items():
        winners = [tied.get(name) or [params.get(name)] for params, tied in zip(settings, ties, strict=True)]
        for direction, end in _open_ends(name, space):
            *in_splits, in_final = (all(_at(value, end, space) for value in values) for values in winners)
            hits = sum(in_splits)
            if result["trends"].get(name) != direction or not (in_final or 2 * hits >= len(splits)):
                continue
            where = [f"{hits} of {len(splits)} splits"] if hits else []
            if in_final:
                where.append("the final model")
            evidence = f" (that end was chosen for {' and '.join(where)})" if len(splits) > 1 else ""
            yield f"try {name} {direction} {value_text(end)}{evidence}"


def _open_ends(name: str, space: Record) -> Iterator[tuple[str, float]]:
    """Yield the ends beyond which a search could go. No search goes past 0 or inf.

    A list of two numbers has no inside, so that a winner at one of its ends says nothing.
    """
    values = space["values"] if "values" in space else [space["low"], space["high"]]
    numbers = {number for value in values if (number := _number(value)) is not None}
    if name in _UNORDERED or len(numbers) < (3 if "values" in space else 2):
        return
    if min(numbers) > _LEAST.get(name, 0):
        yield "below", min(numbers)
    if max(numbers) not in (math.inf, _MOST.get(name)):
        yield "above", max(numbers)


def _at(value: Any, end: float, space: Record) -> bool:
    number = _number(value)
    if number is None or "values" in space:
        return number == end
    warp = math.log if space.get("log") else float
    return abs(warp(number) - warp(end)) <= _MARGIN * (warp(space["high"]) - warp(space["low"]))


def _number(value: Any) -> float | None:
    if value == "inf":
        return math.inf
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
