"""The rows of fits.csv, gathered into trials."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from lspray.report.cells import read_csv
from lspray.report.wording import Record, value_text
from lspray.stats.effects import Effects, Level, Tried, effects
from lspray.stats.results import Result, Results


@dataclass
class TrialRow:
    """One setting in one search. `outer` is −1 in the search for the final model."""

    method: str
    outer: int
    number: int
    state: str
    params: dict[str, Level]
    ab: tuple[float, float] | None = None
    losses: list[float] = field(default_factory=list)
    passes: list[tuple[float, bool]] = field(default_factory=list)  # per finished fit, with whether it converged
    errors: list[str] = field(default_factory=list)
    chosen: bool = False

    @property
    def loss(self) -> float:
        return fmean(self.losses)

    @property
    def complete(self) -> bool:
        return self.state == "complete" and bool(self.losses)


def level(value: Any) -> Level:
    """One form for a parameter's value, whether it comes from JSON or from a cell."""
    text = repr(value) if isinstance(value, float) else value_text(value)
    if text in ("True", "False"):
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        return text
    return text if math.isnan(number) else number


def read_trials(path: Path, results: Results) -> dict[str, list[TrialRow]]:
    """The trials of each condition, each search's in order, with the winners that `results` names marked."""
    searches: dict[tuple[str, str, int], dict[str, TrialRow]] = defaultdict(dict)
    for row in read_csv(path):
        search = searches[row["condition"], row["method"], int(row["outer"])]
        if row["trial"] not in search:
            search[row["trial"]] = _trial(row)
        _add_fit(search[row["trial"]], row)
    winners = {
        (result["condition"], result["method"], outer): params
        for result in results["results"]
        for outer, params in enumerate([result["final_params"], *result["params"]], start=-1)
    }
    trials: dict[str, list[TrialRow]] = defaultdict(list)
    for key, search in searches.items():
        ordered = sorted(search.values(), key=lambda trial: trial.number)
        if (params := winners.get(key)) is not None:
            _mark_winner(ordered, params)
        trials[key[0]] += ordered
    return trials


def scored_trials(trials: list[TrialRow], method: str) -> list[TrialRow]:
    """Return the complete and the pruned trials of one method."""
    return [trial for trial in trials if trial.method == method and trial.losses and trial.state != "failed"]


def trial_effects(result: Result, trials: list[TrialRow]) -> Effects:
    """Return what a method's `scored_trials` say of its parameters."""
    return effects(result["space"], [Tried(trial.outer, trial.params, trial.losses) for trial in trials])


def _trial(row: dict[str, str]) -> TrialRow:
    columns = list(row)
    names = columns[columns.index("fold") + 1 : columns.index("validation_loss")]
    # A parameter with the name of another column is written with a prefix.
    params = {
        bare if (bare := name.removeprefix("param_")) in row else name: level(row[name]) for name in names if row[name]
    }
    return TrialRow(row["method"], int(row["outer"]), int(row["trial"]), row["state"], params)


def _add_fit(trial: TrialRow, row: dict[str, str]) -> None:
    if not row["validation_loss"]:
        trial.errors.append(row["error"])
        return
    trial.losses.append(float(row["validation_loss"]))
    trial.passes.append((float(row["passes"] or 0), row["converged"] == "True"))
    if row["a"]:
        trial.ab = float(row["a"]), float(row["b"])


def _mark_winner(trials: list[TrialRow], params: Record) -> None:
    wanted = {name: level(value) for name, value in params.items() if not isinstance(value, list | dict)}
    matches = [t for t in trials if t.complete and all(t.params.get(name, v) == v for name, v in wanted.items())]
    if matches:
        min(matches, key=lambda trial: trial.loss).chosen = True
