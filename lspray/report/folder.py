"""Reading a sweep's folder, and noticing when its files are from different runs."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from lspray.errors import InputError
from lspray.formats.results import changed_spaces, upgraded
from lspray.report.wording import Record, methods
from lspray.stats.results import Results
from lspray.stats.verdict import listed

_FORMAT = 1


def read_results(folder: Path) -> Results:
    with reading(path := folder / "results.json"):
        results = json.loads(path.read_bytes())
        if (version := results["format"]) == _FORMAT:
            return cast(Results, upgraded(results))
    raise InputError(f"{path} has format {version}, but this lspray reads format {_FORMAT}; upgrade lspray")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file that is missing or damaged."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; run the sweep to its end first") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not as lspray wrote it ({cause}); run the sweep again to restore it") from error


def mismatch(folder: Path, results: Results) -> str | None:
    """A warning, if the run that wrote sweep.yaml and record.json is not the one that gave `results`."""
    if not (path := folder / "record.json").exists():
        return None
    with reading(path):
        record = json.loads(path.read_bytes())
        if results["key"] == record["key"]:
            return None
        changed = list(dict.fromkeys(_changes(results, record)))
    if not changed and results["key"] is None:
        return None
    return (
        f"sweep.yaml and record.json are from a later run that has not finished, which changed the "
        f"{listed(changed or ['settings'])}. This report shows the earlier run; run the sweep to its end to replace it."
    )


def _changes(results: Results, record: Record) -> Iterator[str]:
    """Yield the name of each thing that both files hold, and differ in."""
    sweep = record["sweep"]
    pairs = {
        "seed": (results["seed"], sweep["seed"]),
        "metric": (results["metric"], sweep["metric"]),
        "protocol": (results["protocol"], record["protocol"]),
        "data": tuple({name: own["digest"] for name, own in side["data"].items()} for side in (results, record)),
        "methods": (set(methods(results)), set(map(str, sweep["methods"]))),
    }
    yield from (name for name, (then, now) in pairs.items() if then != now)
    if any(changed_spaces(results, sweep["methods"])):
        yield "search space"
