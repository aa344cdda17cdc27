"""The command that shows how data would be read, and what a sweep would fit, without fitting anything."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lspray.cli import options
from lspray.errors import InputError, listed

if TYPE_CHECKING:
    from lspray.data.dataset import Dataset

_SWEEP_KEY = re.compile(rb"""(?m)^["']?(data|methods)["']?\s*:""")


def check(
    source: Annotated[
        str,
        Argument(metavar="SWEEP|DATA", help="A sweep file, or any data that lspray auto takes.", show_default=False),
    ],
    label: options.LabelColumn = None,
    bag: options.BagColumn = None,
    group: options.GroupColumn = None,
    file: options.FileColumn = None,
    test: options.TestData = None,
    overrides: options.Overrides = None,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Estimate the cost for this many workers, and warn if some would be idle."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a description of the data as JSON.")] = False,
) -> None:
    """Check a sweep file or a data file, without fitting anything.

    For a sweep file, it reads the data, reports any fault with its place, and counts the fits. For a data file, it
    shows how lspray auto would read it.

    With --json it prints the counts of examples, rows and groups (null without groups), the structure and the task, the
    names of the classes and features, and the findings. Each finding has a kind, columns, an action and a message. For
    a data file, the keys that were guessed are under data.
    """
    from lspray.data.encoders.work import encoding_by

    keys = options.data_keys(source, label, bag, group, file, test)
    with encoding_by("nowhere"):
        if not _is_sweep(source):
            _check_data(keys, overrides or (), as_json)
        elif len(keys) > 1:
            raise InputError("a sweep file has its own data keys; change one with --set, as in --set data.label=NAME")
        else:
            _check_sweep(Path(source), overrides or (), workers, as_json)


def _is_sweep(source: str) -> bool:
    path = Path(source)
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return True
    if not path.is_file():
        return path.exists() and not path.is_dir()  # a pipe
    with path.open("rb") as stream:
        return len({found[1] for found in _SWEEP_KEY.finditer(stream.read(1 << 16))}) == 2


def _check_sweep(path: Path, overrides: Sequence[str], workers: int | None, as_json: bool) -> None:
    from lspray.cli.sweeps import describe_plan
    from lspray.sweep.plan import make_plan

    plan = make_plan(path, overrides)
    if as_json:
        print(json.dumps(_described(replace(plan.conditions[0].data, findings=tuple(plan.findings))), indent=2))
    else:
        print(*describe_plan(plan, workers), sep="\n")


def _check_data(keys: dict[str, Any], overrides: Sequence[str], as_json: bool) -> None:
    from lspray.data.findings import DataWarning
    from lspray.data.guess import guess_keys
    from lspray.data.loading import load
    from lspray.data.spec import DataSpec
    from lspray.sweep.config import document
    from lspray.sweep.store.record import describe_data

    content = document.read({"seed": 0, "data": keys}, overrides).content
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the findings are shown below
        guess = guess_keys(content["data"]["path"], content["data"])
        data = load(DataSpec(**guess.keys).anchored(Path.cwd()), content["seed"])
    data = replace(data, findings=guess.with_findings(data.findings))
    if as_json:
        print(json.dumps(_described(data) | {"data": guess.keys}, indent=2))
        return
    print(*guess.sentences, f"{describe_data(data)}.", sep="\n")
    if data.classes:
        print(f"Classes: {listed(data.classes, 12)}")
    if data.feature_names:
        print(f"Features: {listed(data.feature_names, 12)}")
    for finding in data.findings:
        print(f"warning: {finding.message}")
    print(f"In a sweep file:\n  data: {json.dumps(guess.keys, ensure_ascii=False)}")


def _described(data: "Dataset") -> dict[str, Any]:
    """Features without names go by their numbers from 0. `groups` is a count, or None if examples are not grouped."""
    return {
        "examples": len(data),
        "rows": int(data.offsets[-1]),
        "structure": data.structure,
        "task": data.task.public_name,
        "classes": list(data.classes),
        "features": list(data.feature_names or map(str, range(data.rows.shape[1]))),
        "groups": None if data.groups is None else len(set(data.groups.tolist())),
        "findings": [
            {"kind": found.kind, "columns": found.columns, "action": found.action, "message": found.message}
            for found in data.findings
        ],
    }
