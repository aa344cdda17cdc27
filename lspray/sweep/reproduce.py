"""Fit a recorded sweep again, from MLflow's record and with an empty ledger, and list what differs."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from lspray.cluster.pool import RayPool
from lspray.errors import InputError
from lspray.formats.results import is_of_first_release, is_repeatable, repeatable_tests
from lspray.report.cells import read_csv
from lspray.sweep import protocols
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.options import RunOptions
from lspray.sweep.plan import Plan, make_plan
from lspray.sweep.progress import Watcher
from lspray.sweep.run import search_all
from lspray.sweep.store.ledger import Ledger
from lspray.sweep.store.record import FORMAT, make_record
from lspray.sweep.store.results import summarise, write_results
from lspray.tracking.download import download
from lspray.tracking.target import Target

_FIT = ("condition", "method", "outer", "trial", "fold")
_TEST = ("condition", "test", "metric", "a", "b")
_COMPUTED = ("p_", "validation_loss")  # the columns of the CSV files that hold calibrated figures start so


def reproduce(run_id: str, options: RunOptions, overrides: Iterable[str], watcher: Watcher) -> list[str]:
    """The differences; none if the sweep repeats exactly. Nothing is written to the store."""
    with tempfile.TemporaryDirectory() as scratch, closing(options):
        then, now = Path(scratch, "recorded"), Path(scratch, "refitted")
        download(Target(options.store, options.tracking_uri), run_id, then, models=False)
        recorded = json.loads((then / "record.json").read_bytes())
        if recorded["format"] > FORMAT:
            raise InputError(f"the run has record format {recorded['format']}, from a newer lspray; upgrade lspray")
        with options.encoding():
            plan = _with_recorded_splits(make_plan(recorded["sweep"], overrides), recorded)
        record = make_record(plan)
        for name, version in recorded["versions"].items():
            if record["versions"].get(name) != version:
                watcher.say(f"note: recorded with {name} {version}; this is {record['versions'].get(name)}")
        counts = Counts(plan.fits)
        with (
            closing(Ledger(RunOptions(now).ledger_url, plan.name)) as ledger,
            closing(RayPool(options.ray, dict(plan.sweep.resources), watcher.say)) as pool,
        ):
            searches = search_all(
                plan, Scheduler(Dispatcher(ledger, pool), counts), watcher.trial, lambda: watcher.progress(counts)
            )
        write_results(now, summarise(plan, record, searches, counts), searches)
        return list(differences(then, now))


def differences(then: Path, now: Path) -> Iterator[str]:
    """Between the results and the fits in two sweeps' folders."""
    old, new = (json.loads((folder / "results.json").read_bytes()) for folder in (then, now))
    for name, data in old["data"].items():
        if data["digest"] != new["data"].get(name, {}).get("digest"):
            yield f"the data of condition '{name}' is not the recorded data: it has changed since that run"
    # The first release calibrated with another optimiser, which moves the later digits of probabilities.
    tolerance = 1e-2 if is_of_first_release(old) else 1e-10
    yield from _changed("result", ("condition", "method"), old["results"], new["results"], tolerance)
    tests = [test for test in new["tests"] if is_repeatable(test, old)]
    yield from _changed("test", _TEST, repeatable_tests(old), tests, tolerance)
    old_fits, new_fits = (map(_parsed, read_csv(folder / "fits.csv")) for folder in (then, now))
    yield from _changed("fit", _FIT, old_fits, new_fits, tolerance)
    if (then / "predictions.csv").exists():
        yield from _changed_predictions(then / "predictions.csv", now / "predictions.csv", tolerance)
    for condition, method in old.get("best", {}).items():
        if method != (chosen := new["best"].get(condition)):
            yield f"the best method of condition '{condition}' was {method}, and is now {chosen}"


def _changed_predictions(then: Path, now: Path, tolerance: float) -> Iterator[str]:
    """One line for each method: there may be a row for each word of a corpus."""
    changed = Counter(
        (row["condition"], row["method"])
        for old, new in zip_longest(read_csv(then), read_csv(now))
        if not _same(old and _parsed(old), new and _parsed(new), tolerance) and (row := old or new)
    )
    for (condition, method), rows in changed.items():
        yield f"predictions condition={condition} method={method}: {rows:,} rows differ"


def _changed(
    noun: str, identity: tuple[str, ...], old: Iterable[Any], new: Iterable[Any], tolerance: float
) -> Iterator[str]:
    before, after = ({" ".join(f"{k}={row[k]}" for k in identity): row for row in rows} for rows in (old, new))
    for name in before | after:
        if name not in before or name not in after:
            yield f"{noun} {name}: only in the {'record' if name in before else 'refit'}"
            continue
        for key, value in before[name].items():
            if not _same(value, after[name].get(key), tolerance):
                yield f"{noun} {name}: {key} was {value}, and is now {after[name].get(key)}"


def _parsed(row: dict[str, str]) -> dict[str, str | float]:
    return {name: float(cell) if cell and name.startswith(_COMPUTED) else cell for name, cell in row.items()}


def _same(old: Any, new: Any, tolerance: float) -> bool:
    """A p-value's last digits are SciPy's. A later release may say more than the record."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_same(value, new.get(key), tolerance) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return all(_same(*pair, tolerance) for pair in zip(old, new, strict=True))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance / 1000)
    return bool(old == new)


def _with_recorded_splits(plan: Plan, recorded: dict[str, Any]) -> Plan:
    conditions = []
    for condition in plan.conditions:
        described = recorded["splits"].get(condition.name)
        if described and len(described[0]["test"]) + sum(map(len, described[0]["validation"])) == len(condition.data):
            condition = replace(condition, outers=protocols.restore(condition.data, condition.protocol, described))
        conditions.append(condition)
    return replace(plan, conditions=conditions)
