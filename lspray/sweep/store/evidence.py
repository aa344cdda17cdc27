"""`evidence/CONDITION/METHOD/`: a page of where one method found its evidence in held-out examples."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lspray.pipeline.explanation import Explanation
from lspray.stats.results import Result, Results
from lspray.support.files import file_name, write_json
from lspray.sweep.plan import Arm
from lspray.sweep.search.choice import Choice, tested

_IN_REPORT = 4  # cards of each group


def write_evidence(folder: Path, results: Results, usable: Mapping[Arm, Sequence[Choice]]) -> None:
    """For each condition: of the method to use or, if that has no evidence, of the best one that has."""
    for stale in list(folder.glob("evidence/*/*/preview.json")):
        shutil.rmtree(stale.parent)
    arms = {(arm.condition.name, arm.method.name): arm for arm in usable}
    done = set()
    for result in sorted(results["results"], key=lambda r: (r["method"] != results["best"][r["condition"]], r["mean"])):
        arm = arms[result["condition"], result["method"]]
        if arm.condition not in done and (parts := _explanations(arm, usable[arm])):
            _write(
                folder / "evidence" / file_name(arm.condition.name) / file_name(arm.method.name),
                results,
                result,
                arm,
                parts,
            )
            done.add(arm.condition)


def _explanations(arm: Arm, choices: Sequence[Choice]) -> list[Explanation]:
    """Each example once. Fits that an earlier run recorded without evidence are not run again for it."""
    data, seen, parts = arm.condition.data, np.zeros(len(arm.condition.data), bool), []
    for examples, predicted in tested(choices):
        if predicted.evidence is not None and not seen[examples].any():
            seen[examples] = True
            parts.append(Explanation(data, examples, predicted, data.classes))
    return parts


def _write(folder: Path, results: Results, result: Result, arm: Arm, parts: list[Explanation]) -> None:
    from lspray.report.evidence.cards import Cards, own_labels
    from lspray.report.evidence.page import MOST, write_page

    condition, count = arm.condition, sum(len(part.examples) for part in parts)
    groups = Cards(parts, own_labels(condition.data), condition.marks).groups(MOST)
    lines = [f"{count:,} held-out examples, each explained by a model of {arm.method.name} that was not trained on it."]
    for name, estimate in result.get("metrics", {}).items():
        if condition.metrics[name].needs == "evidence":
            lines.append("{}: {mean:.3f}, with a 95% interval of {low:.3f} to {high:.3f}.".format(name, **estimate))
    named = f": {condition.name}" * (len(results["data"]) > 1)
    write_page(folder, f"{results['name']}{named}", lines, groups)
    first = [group | {"cards": group["cards"][:_IN_REPORT]} for group in groups]
    write_json(folder / "preview.json", {"lines": lines, "groups": first}, None)
