"""Where a budgeted sweep is kept. It goes on from an earlier result of the same search, and replaces no other."""

import json
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from lspray.auto.designs import Design, Designs
from lspray.auto.draft import Draft
from lspray.auto.growth import Size
from lspray.sweep.config.methods import ENSEMBLE
from lspray.sweep.options import RunOptions
from lspray.sweep.store.record import make_record

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


class Earlier(NamedTuple):
    """How far an earlier call took the same search."""

    design: Design
    size: Size


def name_of(path: str | Path) -> str:
    """Return the default name for a data file or folder: cohort.v2.csv.gz gives cohort.v2-auto."""
    file = Path(path).absolute()
    if file.is_dir():
        return f"{file.resolve().name or 'data'}-auto"
    if file.suffix.lower() in _COMPRESSED:
        file = file.with_suffix("")
    return f"{file.stem or 'data'}-auto"


def find_place(draft: Draft, designs: Designs, options: RunOptions) -> tuple[Draft, Earlier | None]:
    """Name the draft the first of NAME, NAME-2, NAME-3, … whose folder has no result, or has one of this search."""
    for number in count(1):
        name = draft.name if number == 1 else f"{draft.name}-{number}"
        folder = options.folder(name)
        if not (folder / "results.json").exists():
            return draft.renamed(name), None
        record = _read_record(folder)
        if record and [data["digest"] for data in record["data"].values()] == [draft.data.digest]:
            renamed = draft.renamed(name)
            if earlier := _as_round_of(renamed, designs, record):
                return renamed, earlier
    raise AssertionError("the numbers have no end")


def _read_record(folder: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / "record.json").read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and {"key", "data", "sweep", "protocol"} <= set(record) else None


def _as_round_of(draft: Draft, designs: Designs, record: dict[str, Any]) -> Earlier | None:
    """Return the design and size at which the draft is the recorded sweep, if there are such."""
    trials = {}
    for name, keys in record["sweep"]["methods"].items():
        if (keys or {}).get("method", name) != ENSEMBLE:
            trials[name] = (keys or {}).get("search", {}).get("trials", 0)
    if not all(0 < trials[name] <= draft.most_trials.get(name, 0) for name in trials):
        return None
    for design in designs:
        size = Size(trials, 1 if "repeats" in design.protocol else record["protocol"].get("repeats", 1))
        if design.settled | {"repeats": 1} == record["protocol"] | {"repeats": 1}:
            plan = draft.planned(trials, design.repeated(size.repeats))
            return Earlier(design, size) if make_record(plan)["key"] == record["key"] else None
    return None
