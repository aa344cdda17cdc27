"""One sweep from top to bottom: load and plan, search, score and test, write."""

import errno
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock, Timeout

from lspray.cluster.mapper import map_batches
from lspray.cluster.pool import RayPool
from lspray.cluster.workers import Workers
from lspray.data.encoders.work import encoding_by
from lspray.data.saving import is_in_memory, save_data
from lspray.errors import InputError, RunError
from lspray.report import prepare_report, shown, write_report
from lspray.stats.results import Results
from lspray.support.files import file_name
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.futures import gather
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.plan import Arm, Plan, make_plan
from lspray.sweep.progress import Watcher
from lspray.sweep.protocols import Outer
from lspray.sweep.search.choice import Choice
from lspray.sweep.search.ensemble import Ensemble
from lspray.sweep.search.loop import Search
from lspray.sweep.search.race import Race
from lspray.sweep.search.trials import Trial
from lspray.sweep.store.ledger import Ledger, already_running, parse_url
from lspray.sweep.store.record import make_record, write_record
from lspray.sweep.store.results import Searches, summarise, write_results
from lspray.sweep.tracker import Tracker
from lspray.tracking.mirror import Standby
from lspray.tracking.target import Target

_DATA = ".data"
_STORE_FILES = (_DATA, "ledger.db", "mlflow.db", "mlflow-artifacts")


@dataclass(frozen=True)
class RunOptions:
    """Where a sweep runs and is kept. None of it changes a result. `close` it, to end any Ray that it started."""

    store: Path
    workers: int | None = None
    address: str | None = None
    tracking_uri: str | None = None
    ledger: str | None = None
    retry_failed: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be 1 or more; got {self.workers}")

    def folder(self, name: str) -> Path:
        if name.casefold().startswith(_STORE_FILES):
            raise InputError(f"the store uses the name '{name}' itself; give the sweep another")
        return self.store / file_name(name)

    @cached_property
    def ray(self) -> Workers:
        """The workers that encode the data and then do the fits."""
        return Workers(self.address, self.workers)

    def encoding(self) -> AbstractContextManager[None]:
        """Images and text that are read in this block are encoded by the workers."""
        return encoding_by(partial(map_batches, self.ray))

    def close(self) -> None:
        self.ray.close()

    @property
    def ledger_url(self) -> sql.URL:
        return (
            parse_url(self.ledger) if self.ledger else sql.URL.create("sqlite", database=str(self.store / "ledger.db"))
        )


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
    """Run the sweep in a file or a dictionary, as `lspray run` does, and return the content of `results.json`.

    `overrides` are KEY=VALUE texts, as for `--set`. A dictionary's `data` may be in memory: `X` and `y`, or a
    DataFrame as its `path`. Bad input raises `InputError`; a sweep that cannot finish, or
    that has no usable trial, raises `RunError`.
    """
    options = RunOptions(Path(store), workers, address, tracking_uri, ledger, retry_failed)
    if isinstance(sweep, Mapping) and isinstance(sweep.get("data"), Mapping):
        sweep = {**sweep, "data": stored_data(sweep["data"], options.store)}
    with closing(options):
        with options.encoding():
            plan = make_plan(sweep, overrides)
        return shown(execute(plan, options, Watcher()))


def stored_data(section: Mapping[str, Any], store: Path) -> dict[str, Any]:
    """The `data` keys, with what is in memory saved in the store, so that the recorded sweep can run again."""
    return save_data(section, store.absolute() / _DATA) if is_in_memory(section) else dict(section)


def execute(
    plan: Plan,
    options: RunOptions,
    watcher: Watcher,
    content: dict[str, Any] | None = None,
    searched: tuple[Searches, Counts] | None = None,
    standby: Standby | None = None,
) -> Results:
    """`content` is the sweep file to record, if not the plan's own. With `searched`, only the writing is left."""
    folder, record = options.folder(plan.name), make_record(plan, content)
    tracker = Tracker(plan, record, folder, Target(options.store, options.tracking_uri), watcher, options.ledger)
    for note in plan.warnings:
        watcher.say(f"warning: {note}")
    with opened(plan, options, watcher) as (ledger, pool), ExitStack() as stack:
        write_record(folder, record)
        stack.enter_context(closing(tracker.begin(standby)))
        watcher.begin(record["key"])
        prepare_report()

        def on_trial(arm: Arm, trial: Trial) -> None:
            tracker.trial(arm, trial)
            watcher.trial(arm, trial)

        def tick() -> None:
            tracker.progress(counts)
            watcher.progress(counts)

        if searched:
            searches, counts = searched
            for choice in chain(*searches.values()):
                for trial in choice.trials:
                    tracker.trial(choice.arm, trial)
        else:
            counts = Counts(plan.fits)
            with closing(pool):
                searches = search_all(
                    plan, Scheduler(Dispatcher(ledger, pool, options.retry_failed), counts), on_trial, tick
                )
        results = summarise(plan, record, searches, counts)
        for note in write_results(folder, results, searches):
            watcher.say(f"warning: {note}")
        methods = tracker.methods(results)
        write_report(folder)
        watcher.end(results)
        tracker.finish(results, methods)
    if not results["results"]:
        first = results["failures"][0]
        raise RunError(
            f"{first['method']}: {first['error']}. No method has a result; {folder / 'fits.csv'} has each fit's error. "
            "A failed fit is tried again only with --retry-failed."
        )
    return results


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
    """The sweep's lock and its ledger, and workers that start with the first fit. The caller closes the pool."""
    pool, url = RayPool(options.ray, dict(plan.sweep.resources), watcher.say), options.ledger_url
    with (
        _explaining_disk_errors(options.store),
        _only_driver(options.folder(plan.name), plan.name),
        closing(Ledger(url, plan.name, watcher.say)) as ledger,
    ):
        yield ledger, pool


@contextmanager
def _only_driver(folder: Path, name: str) -> Iterator[None]:
    """The system frees this lock however its holder ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"cannot make the folder {folder}, as a file is in the way; choose another --store") from None
    lock = FileLock(folder / ".driver.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise already_running(name, folder.parent) from None
    try:
        for unfinished in folder.glob("**/.*.partial"):
            unfinished.unlink()
        yield
    finally:
        lock.release()


@contextmanager
def _explaining_disk_errors(store: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        cure = "Choose a --store that can be written to" if error.errno in (errno.EACCES, errno.EROFS) else None
        raise RunError(
            f"cannot write to {error.filename or store}: {error.strerror}. "
            f"{cure or 'The disk is full: free some space, and the same command carries on from what is recorded'}."
        ) from None
