"""The command that plans a sweep from a data file and a budget."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lspray.cli import options
from lspray.cli.budget import started_budget

if TYPE_CHECKING:
    from lspray.cli.leaderboard import LeaderboardWatcher
    from lspray.sweep.options import RunOptions
    from lspray.sweep.plan import Loaded


def auto(
    data: Annotated[
        str, Argument(help="The data: a table, a file of series or tagged text, or a folder.", show_default=False)
    ],
    label: options.LabelColumn = None,
    bag: options.BagColumn = None,
    group: options.GroupColumn = None,
    file: options.FileColumn = None,
    test: options.TestData = None,
    budget: Annotated[
        str, Option(metavar="TIME", help="How long the search may take, such as 90s, 5m or 1h30m.")
    ] = "5m",
    name: Annotated[
        str | None,
        Option(metavar="N", help="The name of the sweep. By default it is the data's name, followed by -auto."),
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    workers: options.Workers = None,
    address: Annotated[
        str | None,
        Option(
            metavar="RAY",
            help="Use a running Ray cluster. Give its head's HOST:PORT or the word auto to attach to it, or its "
            "dashboard's URL to send it a job.",
        ),
    ] = None,
    tracking_uri: options.TrackingUri = None,
    ledger: options.LedgerUrl = None,
    overrides: options.Overrides = None,
) -> None:
    """Find the best model for a data file within a time budget.

    It works out how to read the data, chooses methods that suit it, and searches their settings. It then says how well
    each does on held-out examples, and saves a model, a report and the sweep file that it planned.
    """
    allowed = started_budget(budget)

    from lspray.auto.place import name_of
    from lspray.auto.run import drafted
    from lspray.cli.leaderboard import LeaderboardWatcher
    from lspray.sweep.options import RunOptions
    from lspray.sweep.plan import Loaded

    keys = options.data_keys(data, label, bag, group, file, test)
    watcher, loaded = LeaderboardWatcher(allowed), Loaded()
    is_sent = address and address.startswith(("http://", "https://"))
    here = RunOptions(store, workers, address, tracking_uri, ledger)
    with closing(here):
        where = None if is_sent else here
        content = drafted(name or name_of(data), keys, overrides or (), watcher, loaded, allowed, where)
        if not is_sent:
            within(content, here, watcher, loaded)
    if address and is_sent:
        from lspray.cli.jobs import send
        from lspray.sweep.config import document
        from lspray.sweep.config.spec import read_sweep

        on_head = None if store == options.DEFAULT_STORE else str(store)
        settings = {"store": on_head, "workers": workers, "tracking_uri": tracking_uri, "ledger": ledger}
        send(read_sweep(document.read(content)), address, settings | {"budget": budget})


def within(
    content: dict[str, Any], where: "RunOptions", watcher: "LeaderboardWatcher", loaded: "Loaded | None" = None
) -> Path:
    """Run as much of the sweep as the watcher's budget allows, and say where the results are."""
    from lspray.auto.run import run_within
    from lspray.cli.sweeps import point_to_results

    with watcher:
        result = run_within(content, watcher.budget, where, watcher, loaded)
    point_to_results(result.folder, where, watcher)
    print(f"Sweep: {result.folder / 'sweep.yaml'} (edit it, and go on with lspray run)")
    print(f"Model: {result.model_path} (apply it with lspray predict)")
    return result.folder
