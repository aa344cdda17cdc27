"""One sweep from top to bottom, in four stages.

1. Plan: `plan_to_run` reads the data, draws the splits and checks every method. Bad input ends the run here.
2. Search: `search_all` runs each method's search in each outer split, on the workers or from the ledger.
3. Test: `summarise` scores the held-out predictions, and tests the differences between the methods.
4. Write: the results, the models and the report go to the sweep's folder, and from there to MLflow.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from lspray.cluster.pool import RayPool
from lspray.errors import RunError
from lspray.report import prepare_report, shown, write_report
from lspray.stats.results import Results
from lspray.sweep.config import document
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.futures import gather
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.options import RunOptions, stored_data
from lspray.sweep.plan import Arm, Plan, plan_of
from lspray.sweep.progress import Watcher
from lspray.sweep.protocols import Outer
from lspray.sweep.search.choice import Choice
from lspray.sweep.search.ensemble import Ensemble
from lspray.sweep.search.loop import Search
from lspray.sweep.search.race import Race
from lspray.sweep.search.trials import Trial
from lspray.sweep.store.guards import explaining_disk_errors, only_driver
from lspray.sweep.store.ledger import Ledger
from lspray.sweep.store.record import make_record, write_record
from lspray.sweep.store.results import Searches, summarise, write_results
from lspray.sweep.tracker import Tracker
from lspray.tracking.mirror import Standby
from lspray.tracking.target import Target


def run_sweep(
    sweep: str | Path | Mapping[str, Any],
    store: str | Path = "lspray-runs",
    workers: int | None = None,
    *,
    address: str | None = None,
    tracking_uri: str | None = None,
    ledger: str | None = None,
    retry_failed: bool = False,
    overrides: Iterable[str] = (),
) -> Results:
    """Run a sweep, as `lspray run` does, and return the content of `results.json`.

    `sweep` is the path of a sweep file, or a dictionary with the same keys. A dictionary's `data` may be in memory, as
    `X` and `y`, or as a DataFrame in place of its `path`. `overrides` are KEY=VALUE texts, as for `--set`. The other
    arguments are the command's options of the same names.

    Bad input raises `InputError`. A sweep that cannot finish, or that has no usable trial, raises `RunError`.
    """
    options = RunOptions(Path(store), workers, address, tracking_uri, ledger, retry_failed)
    if isinstance(sweep, Mapping) and isinstance(sweep.get("data"), Mapping):
        sweep = {**sweep, "data": stored_data(sweep["data"], options.store)}
    with closing(options):
        return shown(execute(plan_to_run(sweep, overrides, options), options, Watcher()))


def plan_to_run(sweep_file: str | Path | Mapping[str, Any], overrides: Iterable[str], options: RunOptions) -> Plan:
    """Return the sweep's plan. A sweep with no results yet will need workers, so they start while its data is read."""
    sweep = read_sweep(document.read(sweep_file, overrides))
    if not options.address and not (options.folder(sweep.heading.name) / "results.json").exists():
        options.ray.start()
    with options.encoding():
        return plan_of(sweep)


def execute(
    plan: Plan,
    options: RunOptions,
    watcher: Watcher,
    content: dict[str, Any] | None = None,
    searched: tuple[Searches, Counts] | None = None,
    standby: Standby | None = None,
) -> Results:
    """Take a plan through the other three stages, and return the content of `results.json`.

    `content` is the sweep file to record, if that is not the plan's own. `searched` is given by a caller that has
    done the search itself. `standby` is a process that was started early to write MLflow's record.
    """
    folder, record = options.folder(plan.name), make_record(plan, content)
    tracker = Tracker(plan, record, folder, Target(options.store, options.tracking_uri), watcher, options.ledger)
    for note in plan.warnings:
        watcher.say(f"warning: {note}")
    with opened(plan, options, watcher) as (ledger, pool), ExitStack() as stack:
        write_record(folder, record)
        stack.enter_context(closing(tracker.begin(standby)))
        watcher.begin(record["key"])
        prepare_report()

        if searched:
            searches, counts = searched
            _track_finished(searches, tracker)
        else:
            with closing(pool):
                searches, counts = _search(plan, Dispatcher(ledger, pool, options.retry_failed), tracker, watcher)
        results = summarise(plan, record, searches, counts)
        _write(folder, results, searches, tracker, watcher)
    if not results["results"]:
        first = results["failures"][0]
        raise RunError(
            f"{first['method']}: {first['error']}. No method has a result; {folder / 'fits.csv'} has each fit's error. "
            "A failed fit is tried again only with --retry-failed."
        )
    return results


def _search(plan: Plan, dispatcher: Dispatcher, tracker: Tracker, watcher: Watcher) -> tuple[Searches, Counts]:
    """Run the searches, and tell MLflow and the user of each trial as it ends."""
    counts = Counts(plan.fits)

    def on_trial(arm: Arm, trial: Trial) -> None:
        tracker.trial(arm, trial)
        watcher.trial(arm, trial)

    def show_progress() -> None:
        tracker.progress(counts)
        watcher.progress(counts)

    return search_all(plan, Scheduler(dispatcher, counts), on_trial, show_progress), counts


def _track_finished(searches: Searches, tracker: Tracker) -> None:
    """Tell MLflow of the trials of searches that ran before it was listening."""
    for choice in chain(*searches.values()):
        for trial in choice.trials:
            tracker.trial(choice.arm, trial)


def _write(folder: Path, results: Results, searches: Searches, tracker: Tracker, watcher: Watcher) -> None:
    """Write the results and the models, and then the report while MLflow takes in the models."""
    for note in write_results(folder, results, searches):
        watcher.say(f"warning: {note}")
    methods = tracker.methods(results)
    write_report(folder)
    watcher.end(results)
    tracker.finish(results, methods)


def search_all(
    plan: Plan, scheduler: Scheduler, on_trial: Callable[[Arm, Trial], None], tick: Callable[[], None]
) -> Searches:
    """Run every search and every ensemble of the plan to its end."""
    searches = Searches(plan.arms)
    for condition in plan.conditions:
        arms = [arm for arm in plan.arms if arm.condition is condition]
        for outer in condition.outers:
            for choice in _choices(arms, outer, scheduler, on_trial):
                searches[choice.arm].append(choice)
        for outer in condition.site_outers:  # only their test scores are kept, so nobody is told of their trials
            for choice in _choices(arms, outer, scheduler, lambda _arm, _trial: None):
                searches.at_new_sites[choice.arm].append(choice)
    running = [scheduler.spawn(choice.steps()) for choice in chain(*searches.values(), *searches.at_new_sites.values())]
    scheduler.finish(gather(running), tick)
    return searches


def _choices(
    arms: list[Arm], outer: Outer, scheduler: Scheduler, on_trial: Callable[[Arm, Trial], None]
) -> list[Choice]:
    """Return each arm's search or ensemble on one outer split."""
    racing = [arm for arm in arms if arm.method.search.race]
    race = Race(scheduler, len(racing))
    found = {
        arm.method.name: Search(arm, outer, scheduler, on_trial, race=race if arm in racing else None)
        for arm in arms
        if not arm.is_ensemble
    }
    ensembles = [
        Ensemble(arm, outer, scheduler, on_trial, sources=[found[name] for name in arm.method.model["of"]])
        for arm in arms
        if arm.is_ensemble
    ]
    return [*found.values(), *ensembles]


@contextmanager
def opened(plan: Plan, options: RunOptions, watcher: Watcher) -> Iterator[tuple[Ledger, RayPool]]:
    """Lock the sweep, and open its ledger and its pool. The caller ends the workers."""
    pool, url = RayPool(options.ray, dict(plan.sweep.resources), watcher.say), options.ledger_url
    with (
        explaining_disk_errors(options.store),
        only_driver(options.folder(plan.name), plan.name),
        closing(Ledger(url, plan.name, watcher.say)) as ledger,
    ):
        yield ledger, pool
