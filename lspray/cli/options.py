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
