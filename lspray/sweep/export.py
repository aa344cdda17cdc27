"""A finished sweep's searches as Optuna studies, for optuna-dashboard and Optuna's own plots."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from lspray.errors import InputError, RunError
from lspray.report.folder import read_results, reading
from lspray.report.trials import TrialRow, read_trials
from lspray.report.wording import Record, has_conditions, tuning_format
from lspray.stats.effects import Level
from lspray.support.redact import redact, remember

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_MARK = "lspray_sweep"  # the attribute by which an earlier export is known


def export_studies(folder: Path, url: str) -> list[str]:
    """Write a study for each search of the sweep in `folder` to the database at `url`, and return their names.

    The studies of an earlier export of this sweep are replaced. Any other study is left as it is.
    """
    results = read_results(folder)
    with reading(path := folder / "fits.csv"):
        trials = read_trials(path, results)
    searches: dict[tuple[str, str, int], list[TrialRow]] = defaultdict(list)
    for condition, own in trials.items():
        for trial in own:
            searches[condition, trial.method, trial.outer].append(trial)
    spaces = {(result["condition"], result["method"]): result["space"] for result in results["results"]}
    names = {}
    for condition, method, outer in searches:
        place = [condition, method] if has_conditions(results) else [method]
        names[condition, method, outer] = "/".join(
            [results["name"], *place, "final" if outer < 0 else f"split {outer}"]
        )

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = _open(url)
    _remove_earlier_export(storage, results["name"], set(names.values()))
    for (condition, method, outer), own in searches.items():
        space = spaces.get((condition, method), {})
        searched = dict.fromkeys(name for trial in own for name in trial.params)
        distributions = {name: _distribution(space.get(name), name, own) for name in searched}
        study = optuna.create_study(storage=storage, study_name=names[condition, method, outer], direction="minimize")
        about = {_MARK: results["name"], "condition": condition, "method": method, "outer": outer}
        for key, value in (about | {"loss": tuning_format(results, condition).name}).items():
            study.set_user_attr(key, value)
        study.add_trials(_frozen(trial, distributions) for trial in own)
    return list(names.values())


def _open(url: str) -> optuna.storages.RDBStorage:
    remember(url)
    if "://" not in url:
        raise InputError(f"--optuna takes a database's URL, such as sqlite:///{url}")
    try:
        return optuna.storages.RDBStorage(url)
    except (SQLAlchemyError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise RunError(redact(f"Optuna cannot use {url}: {cause}")) from None


def _remove_earlier_export(storage: optuna.storages.RDBStorage, sweep: str, names: set[str]) -> None:
    studies = {study.study_name: study.user_attrs.get(_MARK) == sweep for study in storage.get_all_studies()}
    if taken := sorted(name for name, is_exported in studies.items() if name in names and not is_exported):
        raise InputError(f"the database has a study '{taken[0]}' that lspray did not write; export to another")
    for name, is_exported in studies.items():
        if is_exported:
            optuna.delete_study(study_name=name, storage=storage)


def _distribution(axis: Record | None, name: str, trials: Sequence[TrialRow]) -> BaseDistribution:
    """A range stays a range. Listed values become choices, and so do those of a method that has no result."""
    values = {trial.params[name] for trial in trials if name in trial.params}
    if axis is None or "values" in axis:
        return CategoricalDistribution([_choice(v) for v in sorted(values, key=lambda v: (isinstance(v, str), v))])
    # A search may start from a setting outside its range.
    numbers = [float(value) for value in values]
    low, high = min([axis["low"], *numbers]), max([axis["high"], *numbers])
    if isinstance(axis["low"], int) and all(number.is_integer() for number in numbers):
        return IntDistribution(int(low), int(high), log=axis["log"])
    return FloatDistribution(low, high, log=axis["log"])


def _choice(value: Level) -> Level:
    """Infinity becomes text, since the dashboard's JSON cannot hold it."""
    return str(value) if value in (float("inf"), float("-inf")) else value


def _frozen(trial: TrialRow, distributions: dict[str, BaseDistribution]) -> FrozenTrial:
    """The intermediate value at step k is the mean loss over the folds up to k, which is what pruning looks at."""
    params = {
        name: int(value) if isinstance(distributions[name], IntDistribution) else _choice(value)
        for name, value in trial.params.items()
    }
    return optuna.trial.create_trial(
        state=_STATES[trial.state],
        value=trial.loss if trial.complete else None,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values={k: sum(trial.losses[: k + 1]) / (k + 1) for k in range(len(trial.losses))},
        user_attrs={"chosen": trial.chosen} | ({"error": trial.errors[0]} if any(trial.errors) else {}),
    )
