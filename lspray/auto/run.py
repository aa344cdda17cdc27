"""`lspray.auto`: from examples, or a file, to a model and an honest estimate of it."""

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from lspray.auto.budget import Budget, seconds_of
from lspray.auto.designs import Designs, count_labels
from lspray.auto.draft import Draft, draft_sweep, first_recipe, read_draft
from lspray.auto.encoding import with_encoder
from lspray.auto.place import find_place, name_of
from lspray.auto.result import AutoResult
from lspray.auto.rounds import Keeper, RoundWatcher
from lspray.auto.spending import Spender
from lspray.data.encoders.work import encoding_by
from lspray.data.guess import guess_keys
from lspray.report import prepare_report, shown
from lspray.stats.results import Results
from lspray.sweep.config import document
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.local_pool import LocalPool
from lspray.sweep.options import RunOptions, stored_data
from lspray.sweep.plan import Loaded
from lspray.sweep.run import execute, opened
from lspray.sweep.store.record import describe_data
from lspray.tracking.mirror import Standby
from lspray.tracking.target import Target

# On data of this size, the first round is over before Ray would have started.
_SMALL_VALUES, _SMALL_LABELS = 2_000_000, 10_000


def auto(
    X: Any,
    y: Any = None,
    budget: str | float | timedelta = "5m",
    groups: Any = None,
    store: str | Path = "lspray-runs",
    workers: int | None = None,
    *,
    name: str | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    ledger: str | None = None,
    overrides: Sequence[str] = (),
    **data_keys: Any,
) -> AutoResult:
    """Find the best model for the data within `budget`, as `lspray auto` does, and return an `AutoResult`.

    `X` is a path, a DataFrame, an array, or a list with an array for each bag or series. `y` holds the labels, and
    `groups` says which examples must stay on one side of every split. Each has an entry for every example, or is the
    name of a column. `budget` is a time such as "90s" or "5m", a number of seconds or a timedelta.

    `data_keys` are the keys of a sweep file's `data` section, such as `bag="molecule"` or `task="regression"`.
    `overrides` are KEY=VALUE texts, as for `--set`. The other arguments are the command's options of the same names.
    """
    allowed = Budget(seconds_of(budget))
    options = RunOptions(Path(store), workers, address, tracking_uri, ledger)
    keys: dict[str, Any]
    if isinstance(X, str | Path):
        keys, default_name = {"path": str(X)}, name_of(X)
    else:
        keys, default_name = {"X": X}, "auto"
    if y is not None:
        keys["label" if isinstance(y, str | int) else "y"] = y
    if groups is not None:
        keys["group" if isinstance(groups, str | int) else "groups"] = groups
    watcher, loaded = RoundWatcher(), Loaded()
    keys = stored_data(keys | data_keys, options.store)
    with closing(options):
        content = drafted(name or default_name, keys, overrides, watcher, loaded, allowed, options)
        result = run_within(content, allowed, options, watcher, loaded)
    result.hold_model()
    return result


def drafted(
    name: str,
    keys: dict[str, Any],
    overrides: Sequence[str],
    watcher: RoundWatcher,
    loaded: Loaded,
    budget: Budget,
    options: RunOptions | None,
) -> dict[str, Any]:
    """The fullest sweep for these data keys, with the missing ones guessed. No `options`: it is run elsewhere."""
    given = document.read({"data": keys}, [text for text in overrides if text.startswith("data.")]).content["data"]
    guess = guess_keys(given["path"], given)
    keys = guess.keys
    for sentence in guess.sentences:
        watcher.say(sentence)
    others = [text for text in overrides if not text.startswith("data.")]
    if options is None:
        with encoding_by("nowhere"):
            content = draft_sweep(name, keys, others, loaded, budget.seconds)
    else:
        seed = document.read({"seed": 0}, others).content["seed"]
        keys = with_encoder(keys, seed, budget, options, watcher.say, loaded)
        content = draft_sweep(name, keys, others, loaded, budget.seconds)
    # Once a choice is written as a key, loading no longer remarks on it, but the results must.
    for key, data in loaded.items():
        loaded[key] = replace(data, findings=guess.with_findings(data.findings))
    return content


def run_within(
    content: dict[str, Any],
    budget: Budget,
    options: RunOptions,
    watcher: RoundWatcher,
    loaded: Loaded | None = None,
    original: dict[str, Any] | None = None,
) -> AutoResult:
    """Run as much of the sweep as the budget allows, and leave what `lspray run` would of that part.

    In a job, `original` is the sweep as its submitter had it, whose paths are the ones to record.
    """
    with options.encoding():
        draft = read_draft(content, Loaded() if loaded is None else loaded)
    designs = Designs(draft.content, draft.data)
    asked_name = draft.name
    draft, earlier = find_place(draft, designs, options)
    watcher.say(f"{draft.name}: {describe_data(draft.data)}")
    if draft.name != asked_name:
        watcher.say(f"{options.folder(asked_name)} has the result of other data or another search, and is left alone.")
    watcher.folder = options.folder(draft.name)
    if earlier:
        watcher.say(f"Going on from the result in {watcher.folder}.")
    keeper = Keeper(watcher.folder, watcher, original)
    spender, standby = None, None
    with ExitStack() as stack:
        try:
            with opened(draft.plan, options, watcher) as (ledger, pool), closing(pool):
                workers = Dispatcher(ledger, pool, options.retry_failed, budget.clock)
                in_process = Dispatcher(ledger, LocalPool(), options.retry_failed) if _is_small(draft) else None
                spender = Spender(draft, designs, budget, keeper, workers, in_process, bool(options.tracking_uri))
                spender.begin(earlier)
                if keeper.last is None:
                    return AutoResult(shown(json.loads((keeper.folder / "results.json").read_bytes())), keeper.folder)
                # MLflow and matplotlib load meanwhile, but not before the first result, which they would hold up.
                standby = stack.enter_context(closing(Standby(Target(options.store, options.tracking_uri))))
                prepare_report()
                spender.grow()
        except BaseException as error:
            if spender and keeper.last:
                watcher.say(f"The last finished round is kept in {keeper.folder}, with its models.")
                if not isinstance(error, Exception):  # Ctrl-C; a second one ends this too
                    _finish(spender, options, standby, _unreached(spender))
            raise
        shortfalls = spender.shortfalls()
        return AutoResult(shown(_finish(spender, options, standby, shortfalls)), keeper.folder, shortfalls)


def _is_small(draft: Draft) -> bool:
    """Say whether the first round is best done in this process. A sweep's own resources are for workers to give."""
    data, quick = draft.data, draft.quick_learner()
    if quick is None or data.on_disk or "resources" in draft.content:
        return False
    values = getattr(data.rows, "nnz", None) or math.prod(data.rows.shape)
    if first_recipe(draft.arms[quick]).view.summary:  # it has a row for each example, which one quick pass makes
        values = max(len(data) * data.rows.shape[1], values // 50)
    return values <= _SMALL_VALUES and count_labels(data) <= _SMALL_LABELS


def _unreached(spender: Spender) -> list[str]:
    missing = [*spender.untried, *spender.stopped]
    return [f"The search was interrupted before it had finished with {', '.join(missing)}."] if missing else []


def _finish(spender: Spender, options: RunOptions, standby: Standby | None, notes: list[str]) -> Results:
    """Write the last round once more, now with the report and MLflow's runs."""
    keeper = spender.keeper
    last = keeper.last
    assert last
    last.plan.notes.extend(notes)
    run = min(spender.fits_run, last.counts.done)
    counts = replace(last.counts, run=run, reused=last.counts.done - run)
    return execute(last.plan, options, keeper.watcher, keeper.sweep_file(last), (last.searches, counts), standby)
