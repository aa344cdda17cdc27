"""`evidence/CONDITION/METHOD/`: where one method found its evidence in the held-out examples, as a page and a table."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lspray.pipeline.explanation import CandidateTable, Explanation
from lspray.report.wording import LossFormat, setting_text
from lspray.stats.results import Result, Results
from lspray.support.files import file_name, write_json
from lspray.sweep.arms import Arm
from lspray.sweep.search.choice import Candidate, Choice

_IN_REPORT = 4  # cards of each group


class _Fold(NamedTuple):
    """What one fold's model says of its held-out examples. `number` counts as `fold` does in predictions.csv."""

    number: int
    explanation: Explanation
    model: str  # in a few words, for each card
    setting: str


def write_evidence(folder: Path, results: Results, usable: Mapping[Arm, Sequence[Choice]]) -> None:
    """Write, for each condition, that of the method to use or, if that has no evidence, of the best one that has."""
    for stale in list(folder.glob("evidence/*/*/preview.json")):
        shutil.rmtree(stale.parent)
    arms = {(arm.condition.name, arm.method.name): arm for arm in usable}
    done = set()
    for result in sorted(results["results"], key=lambda r: (r["method"] != results["best"][r["condition"]], r["mean"])):
        arm = arms[result["condition"], result["method"]]
        if arm.condition not in done and (folds := _folds(arm, usable[arm])):
            own = folder / "evidence" / file_name(arm.condition.name) / file_name(arm.method.name)
            _write(own, results, result, arm, folds)
            done.add(arm.condition)


def _folds(arm: Arm, choices: Sequence[Choice]) -> list[_Fold]:
    """Return folds that hold each example once. Fits that the ledger has without evidence are not run again for it."""
    data, folds = arm.condition.data, []
    is_explained = np.zeros(len(data), bool)
    tests = [(choice, i) for choice in choices for i in range(len(choice.outer.tests))]
    per_repeat = max(1, len(tests) // arm.condition.protocol.repeats)
    for number, (choice, i) in enumerate(tests):
        examples, predicted = choice.outer.tests[i].held_out, choice.tested[i]
        if predicted.evidence is not None and not is_explained[examples].any():
            is_explained[examples] = True
            fold, member = number % per_repeat, _locating_member(choice, i)
            model = f"fold {fold}"
            if arm.is_ensemble:
                weight = choice.members[member] / sum(choice.members.values())
                model += f", member {member.arm.method.name} of weight {weight:.0%}"
            explanation = Explanation(data, examples, predicted, data.classes)
            folds.append(_Fold(fold, explanation, model, setting_text(member.params)))
    return folds


def _locating_member(choice: Choice, test: int) -> Candidate:
    """Return the member whose evidence a choice gives on one test split: the heaviest that has any."""
    heaviest_first = sorted(choice.members, key=lambda member: -choice.members[member])
    return next(m for m in heaviest_first if m.calibrated(choice.refits[m][test]).evidence is not None)


def _write(folder: Path, results: Results, result: Result, arm: Arm, folds: list[_Fold]) -> None:
    from lspray.report.evidence.cards import Cards, own_labels
    from lspray.report.evidence.page import MOST, write_page
    from lspray.report.evidence.table import write_table

    condition, lines = arm.condition, list(_introduction(result, arm, folds))
    cards = Cards(
        [fold.explanation for fold in folds],
        own_labels(condition.data),
        condition.marks,
        [fold.model for fold in folds],
    )
    title = f"{results['name']}: {condition.name}" if len(results["data"]) > 1 else results["name"]
    groups = cards.groups(MOST)
    write_page(folder, title, lines, cards, groups, [f"{fold.model}: {fold.setting}" for fold in folds])
    write_table(folder / "evidence.csv", _tables(folds))
    first = [group | {"cards": group["cards"][:_IN_REPORT]} for group in groups]
    write_json(folder / "preview.json", {"lines": lines, "groups": first}, None)


def _introduction(result: Result, arm: Arm, folds: list[_Fold]) -> Iterator[str]:
    condition, count = arm.condition, sum(len(fold.explanation.examples) for fold in folds)
    yield f"{count:,} held-out examples, each explained by a model of {arm.method.name} that was not trained on it."
    if arm.is_ensemble:
        yield "The labels and probabilities are the whole ensemble's, and the evidence is that of one member."
    held_out = np.unique(np.concatenate([split.held_out for outer in condition.outers for split in outer.tests]))
    if count < len(held_out):
        yield (
            f"{len(held_out) - count:,} more are missing, as their fits kept no evidence. "
            "`lspray explain` shows the final model's evidence for any example."
        )
    for name, chance in result.get("chance", {}).items():
        estimate = result["metrics"][name]
        yield (
            f"{LossFormat.usual(name).name}: {estimate['mean']:.3f}, with a 95% interval of {estimate['low']:.3f} to "
            f"{estimate['high']:.3f}; chance is {chance:.3f}."
        )


def _tables(folds: list[_Fold]) -> Iterator[CandidateTable]:
    for fold in folds:
        for table in fold.explanation.tables():
            yield table._replace(columns=table.columns | {"fold": np.full(table.n_rows, fold.number)})
