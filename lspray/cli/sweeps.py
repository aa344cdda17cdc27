"""The commands that write, run and repeat a sweep."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from lspray.cli import options
from lspray.errors import InputError, suggest
from lspray.support.resources import resource

if TYPE_CHECKING:
    from lspray.cli.progress import TerminalWatcher
    from lspray.sweep.options import RunOptions
    from lspray.sweep.plan import Arm, LoadedCondition, Plan
    from lspray.sweep.progress import Watcher
    from lspray.tracking.mirror import Standby

_MOST_DIFFERENCES = 30


def init(
    path: Annotated[
        Path | None, Argument(help="The file to write, or a folder to write it in. By default it is JOB.yaml.")
    ] = None,
    job: Annotated[str, Option(help="Which of the sweep files that come with lspray to write.")] = "quickstart",
) -> None:
    """Write a sweep file to start from.

    It never overwrites a file that has other content.
    """
    jobs = {found.stem: found for found in sorted(resource("jobs").glob("*.yaml"))}
    if job not in jobs:
        raise InputError(f"lspray has no sweep file called '{job}'; {suggest(job, jobs)}")
    path = path or Path()
    if path.is_dir() or not path.suffix:
        path /= f"{job}.yaml"
    content = jobs[job].read_bytes()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists, and is left as it is; name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    print(f"Wrote {path}. Next: lspray run {shlex.quote(str(path))}")


def describe_plan(plan: "Plan", workers: int | None) -> list[str]:
    """Return the lines that `check` prints for a sweep."""
    from lspray.sweep.estimate import estimate

    return [
        *_outline(plan),
        *dict.fromkeys(f"  {_search_text(arm)}" for arm in plan.arms),
        f"Up to {plan.width:,} fits can run at once.",
        *estimate(plan, workers),
        *(f"warning: {note}" for note in plan.warnings + plan.idle_workers(workers)),
    ]


def run(
    sweep: options.SweepFile,
    store: options.Store = options.DEFAULT_STORE,
    workers: options.Workers = None,
    address: options.RayAddress = None,
    tracking_uri: options.TrackingUri = None,
    ledger: options.LedgerUrl = None,
    overrides: options.Overrides = None,
    retry_failed: options.RetryFailed = False,
) -> None:
    """Run a sweep file, and say which method wins.

    It searches each method's settings, tests the best ones on held-out examples, and saves the models and a report. If
    it is interrupted, run it again, and it carries on from its finished fits.
    """
    from lspray.tracking.mirror import Standby
    from lspray.tracking.target import Target

    with closing(Standby(Target(store, tracking_uri))) as standby:  # MLflow loads while this process does
        from lspray.cli.progress import TerminalWatcher
        from lspray.sweep.options import RunOptions
        from lspray.sweep.run import plan_to_run

        where = RunOptions(store, workers, address, tracking_uri, ledger, retry_failed)
        with closing(where):
            plan, watcher = plan_to_run(sweep, overrides or (), where), TerminalWatcher()
            watch(plan, where, watcher, standby=standby)
    point_to_results(where.folder(plan.name), where, watcher)


def point_to_results(folder: Path, where: "RunOptions", watcher: "Watcher") -> None:
    print(f"\nReport: {folder / 'report.html'}")
    if watcher.run_id:
        at_store = f" --store {shlex.quote(str(where.store))}" * (where.store != options.DEFAULT_STORE)
        print(f"MLflow run: {watcher.run_id}" + f" (browse it with: lspray ui{at_store})" * (not where.tracking_uri))


def reproduce(
    run_id: Annotated[str, Argument(help="The MLflow id of the sweep's run, or of any run under it.")],
    store: options.Store = options.DEFAULT_STORE,
    workers: options.Workers = None,
    address: options.RayAddress = None,
    tracking_uri: options.TrackingUri = None,
    overrides: options.Overrides = None,
) -> None:
    """Fit a recorded sweep again, and report any difference.

    No fit is taken from the ledger. The exit status is 1 if anything differs from the record.
    """
    from lspray.cli.progress import TerminalWatcher
    from lspray.sweep import reproduce as again
    from lspray.sweep.options import RunOptions

    with TerminalWatcher() as watcher:
        found = again.reproduce(run_id, RunOptions(store, workers, address, tracking_uri), overrides or (), watcher)
    if not found:
        print("Reproduced: every fit, result and test is identical to the record.")
        return
    print(f"Not reproduced: {len(found):,} difference{'s' * (len(found) > 1)} from the record.")
    print(*found[:_MOST_DIFFERENCES], *["..."] * (len(found) > _MOST_DIFFERENCES), sep="\n")
    raise Exit(1)


def watch(
    plan: "Plan",
    where: "RunOptions",
    watcher: "TerminalWatcher",
    content: dict[str, Any] | None = None,
    standby: "Standby | None" = None,
) -> None:
    from lspray.sweep.run import execute

    with watcher:
        for line in _outline(plan) + [f"warning: {note}" for note in plan.idle_workers(where.workers)]:
            watcher.say(line)
        execute(plan, where, watcher, content, standby=standby)


def _outline(plan: "Plan") -> list[str]:
    from lspray.sweep.store.record import describe_data

    designs = {condition.name: _design(condition) for condition in plan.conditions}
    is_shared = len(set(designs.values())) == 1
    lines = []
    for condition in plan.conditions:
        name = condition.name if len(plan.conditions) > 1 else plan.name
        lines.append(f"{name}: {describe_data(condition.data)}")
        if not is_shared:
            lines.append(f"  {designs[condition.name]}")
    if is_shared:
        lines.append(designs[plan.conditions[0].name])
    return [*lines, f"The sweep needs {plan.fits:,} fits at most."]


def _design(condition: "LoadedCondition") -> str:
    """Say how the methods of one condition are compared."""
    protocol = condition.protocol
    if protocol.kind == "holdout":
        folds = len(condition.outers[0].inner) // protocol.repeats
        how = f"on one test set (holdout), after a search on {folds} folds"
    else:
        folds = (len(condition.outers) - 1) // protocol.repeats  # the last search chooses the final model
        how = f"in nested cross-validation, with {folds} outer and {protocol.inner_folds} inner folds"
    repeated = f", repeated {protocol.repeats} times" if protocol.repeats > 1 else ""
    return f"Methods are compared by {condition.metric_name} {how}{repeated}."


def _search_text(arm: "Arm") -> str:
    """Say how many trials a method has, and which of its parameters they vary."""
    method = arm.method
    if arm.is_ensemble:
        return f"{method.name}: a mix of up to {method.most_members} trials of {', '.join(method.model['of'])}"
    searched = [name for name, axis in method.space.items() if len(axis.extremes) > 1]
    if not searched:
        return f"{method.name}: 1 trial, as there is nothing to search"
    sampler = "grid" if method.exhaustive else method.search.sampler
    return f"{method.name}: {method.trials:,} {sampler} trial{'s' * (method.trials > 1)} over {', '.join(searched)}"
