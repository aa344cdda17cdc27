"""Finding lspray's runs in MLflow, by the tags that it gives them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lspray.errors import InputError, suggest

KEY, SWEEP, PARENT = "lspray.key", "lspray.sweep", "mlflow.parentRunId"
NAME, LAST_RUN, OWNER = "lspray.name", "lspray.last_run", "lspray.owner"
_DELETED_WITH = "lspray.deleted_with"
SWEEPS = f"tags.level = 'sweep' AND tags.`{SWEEP}` != ''"
ACTIVE, DELETED, ALL = 1, 2, 3  # MLflow's ViewType
_PAGE, _EXPERIMENTS_AT_ONCE = 1000, 100


class Mirrored(NamedTuple):
    """The sweep that a mirror writes. `key` is a hash of its settings and data, and `owner` names its driver's lock."""

    name: str
    key: str
    owner: str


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
        if key == run.data.tags[SWEEP] or wanted == run.info.run_name:
            return run
    if not runs:
        raise InputError(f"{place} has no such sweep; run one first")
    latest = "; ".join(f"{run.info.run_id} ({run.info.run_name})" for run in runs[:5])
    advice = suggest(str(wanted), sorted(set(map(sweep_name, runs))))
    raise InputError(f"{place} has no such sweep or run as '{wanted}'. The latest are {latest}; {advice}")


def follow_deletions(client: Any, among: list[str], spare: str | None = None) -> None:
    """Delete the runs under each deleted sweep, and restore those under each restored one. MLflow does neither.

    The runs of the sweep `spare` are not deleted, as it is being written.
    """
    alive = list(search(client, among, SWEEPS))
    in_use = {run.data.tags[SWEEP] for run in alive}
    for sweep in list(search(client, among, SWEEPS, DELETED)):
        if sweep.info.status != "RUNNING" and sweep.data.tags[SWEEP] not in (*in_use, spare):
            where = f"tags.`{SWEEP}` = '{sweep.data.tags[SWEEP]}'"
            for orphan in list(search(client, [sweep.info.experiment_id], where)):
                client.set_tag(orphan.info.run_id, _DELETED_WITH, sweep.info.run_id)
                client.delete_run(orphan.info.run_id)
    methods = search(client, among, f"tags.level = 'method' AND tags.`{_DELETED_WITH}` != ''", DELETED)
    restored = {run.data.tags[_DELETED_WITH] for run in methods} & {run.info.run_id for run in alive}
    for sweep_id in restored:
        children = search(client, among, f"tags.`{_DELETED_WITH}` = '{sweep_id}'", DELETED)
        # The methods come last, so that work that is cut short is found again.
        for child in sorted(children, key=lambda run: run.data.tags["level"] == "method"):
            client.restore_run(child.info.run_id)
            client.delete_tag(child.info.run_id, _DELETED_WITH)
