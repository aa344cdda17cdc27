"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_STORE = Path("lspray-runs")

SweepFile = Annotated[
    Path, Argument(metavar="SWEEP", help="The sweep file, which names the data and the methods.", show_default=False)
]
Store = Annotated[
    Path,
    Option(
        metavar="DIR", envvar="LSPRAY_STORE", help="The folder that holds the results, the ledger and MLflow's record."
    ),
]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="How many fits run at once. By default there is one for each core.")
]
RayAddress = Annotated[
    str | None,
    Option("--address", metavar="RAY", help="Use a running Ray cluster. Give its head's HOST:PORT, or the word auto."),
]
TrackingUri = Annotated[
    str | None,
    Option(
        metavar="URI", envvar="LSPRAY_TRACKING_URI", help="Use this MLflow server in place of the record in the store."
    ),
]
LedgerUrl = Annotated[
    str | None,
    Option(metavar="URL", envvar="LSPRAY_LEDGER", help="Keep the ledger of finished fits in this PostgreSQL database."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key of the sweep, as in search.trials=50. It may be repeated."),
]
ModelFolder = Annotated[Path, Argument(help="The saved model's folder, which is STORE/NAME/models/CONDITION/METHOD.")]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Run again the fits that the ledger records as failed.")]

LabelColumn = Annotated[
    str | None, Option("--label", metavar="L", help="The column to predict. Give its name, or its number from 0.")
]
BagColumn = Annotated[
    str | None, Option("--bag", metavar="B", help="The column that says which rows form one example.")
]
GroupColumn = Annotated[
    str | None,
    Option(
        "--group",
        metavar="G",
        help="The column that says which examples must stay on one side of every split, such as a patient's "
        "id. The word false turns grouping off.",
    ),
]
FileColumn = Annotated[str | None, Option("--file", metavar="F", help="The column that names each example's file.")]
TestData = Annotated[
    str | None, Option("--test", metavar="DATA", help="Score the models on this test set, and do not train on it.")
]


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
