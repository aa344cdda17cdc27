"""Finding lspray's runs in MLflow, by the tags that it gives them."""

from collections.abc import Callable, Iterator
from typing import Any

from lspray.errors import InputError, suggest

KEY, SWEEP, PARENT = "lspray.key", "lspray.sweep", "mlflow.parentRunId"
NAME, LAST_RUN = "lspray.name", "lspray.last_run"
SWEEPS = f"tags.level = 'sweep' AND tags.`{SWEEP}` != ''"
ACTIVE, DELETED, ALL = 1, 2, 3  # MLflow's ViewType
_PAGE, _EXPERIMENTS_AT_ONCE = 1000, 100


def _paged(ask: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = ask(*arguments, max_results=_PAGE, page_token=token)
        yield from page
        if not (token := page.token):
            return


def search(client: Any, experiments: list[str], where: str, view: int = ACTIVE) -> Iterator[Any]:
    for start in range(0, len(experiments), _EXPERIMENTS_AT_ONCE):
        yield from _paged(client.search_runs, experiments[start : start + _EXPERIMENTS_AT_ONCE], where, view)


def experiments(client: Any) -> list[str]:
    return [experiment.experiment_id for experiment in _paged(client.search_experiments)]


def sweeps(client: Any) -> list[Any]:
    """The runs of all sweeps; first the one that was last run or replayed."""
    found = search(client, experiments(client), SWEEPS)
    return sorted(found, key=lambda run: -int(run.data.tags.get(LAST_RUN, run.info.start_time)))


def sweep_name(run: Any) -> str:
    return str(run.data.tags.get(NAME, run.info.run_name))


def find_sweep(client: Any, wanted: str | None, place: str) -> Any:
    """By the id of any of its runs, its key, its name (the latest of that name) or its run's name; None: the latest."""
    from mlflow.exceptions import MlflowException

    runs = sweeps(client)
    for run in runs:
        if wanted in (None, run.info.run_id, run.data.tags[KEY], sweep_name(run)):
            return run
    try:
        key = client.get_run(wanted).data.tags.get(SWEEP)
    except MlflowException:
        key = None
    for run in runs:
        if key == run.data.tags[KEY] or wanted == run.info.run_name:
            return run
    if not runs:
        raise InputError(f"{place} has no such sweep; run one first")
    latest = "; ".join(f"{run.info.run_id} ({run.info.run_name})" for run in runs[:5])
    advice = suggest(str(wanted), sorted(set(map(sweep_name, runs))))
    raise InputError(f"{place} has no such sweep or run as '{wanted}'. The latest are {latest}; {advice}")


def delete_orphans(client: Any, among: list[str], spare: str | None = None) -> None:
    """MLflow deletes a run without those under it. They follow here, and can be restored as it can."""
    deleted = [run for run in search(client, among, SWEEPS, DELETED) if run.info.status != "RUNNING"]
    alive = {run.data.tags[SWEEP] for run in search(client, among, SWEEPS)} if deleted else set()
    for experiment, sweep in {(run.info.experiment_id, run.data.tags[SWEEP]) for run in deleted}:
        if sweep not in (*alive, spare):
            for orphan in list(search(client, [experiment], f"tags.`{SWEEP}` = '{sweep}'")):
                client.delete_run(orphan.info.run_id)
