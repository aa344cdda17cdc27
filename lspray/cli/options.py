"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_STORE = Path("lspray-runs")

SweepFile = Annotated[Path, Argument(metavar="SWEEP", help="The sweep file.", show_default=False)]
Store = Annotated[Path, Option(metavar="DIR", envvar="LSPRAY_STORE", help="Holds results, ledger and MLflow's record.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Fits at once.  [default: one for each core]")]
RayAddress = Annotated[
    str | None, Option("--address", metavar="RAY", help="Attach to a running cluster: its head's HOST:PORT, or auto.")
]
TrackingUri = Annotated[
    str | None, Option(metavar="URI", envvar="LSPRAY_TRACKING_URI", help="An MLflow server, in place of the store's.")
]
LedgerUrl = Annotated[
    str | None, Option(metavar="URL", envvar="LSPRAY_LEDGER", help="A PostgreSQL ledger, in place of the store's.")
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, as in search.trials=50. Repeatable.")
]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Try the fits that are recorded as failed again.")]

LabelColumn = Annotated[
    str | None, Option("--label", metavar="L", help="The label's column: a name, or a number from 0.")
]
BagColumn = Annotated[str | None, Option("--bag", metavar="B", help="The column that says which rows are one example.")]
GroupColumn = Annotated[
    str | None, Option("--group", metavar="G", help="The column of what must stay on one side of a split, or false.")
]
FileColumn = Annotated[str | None, Option("--file", metavar="F", help="The column that names each example's file.")]
TestData = Annotated[str | None, Option("--test", metavar="DATA", help="A test set, on which the models are scored.")]


def data_keys(
    path: str, label: str | None, bag: str | None, group: str | None, file: str | None, test: str | None
) -> dict[str, str | int]:
    """Return the data keys that the options give. A column is a name, or a number."""
    keys: dict[str, str | int] = {"path": path}
    for key, text in {"label": label, "bag": bag, "group": group, "file": file}.items():
        if text:
            keys[key] = int(text) if text.removeprefix("-").isdecimal() else text
    if group == "false":
        keys["group"] = False
    if test:
        keys["test_path"] = test
    return keys
