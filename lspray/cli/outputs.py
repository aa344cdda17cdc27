"""The commands that use what a sweep has left: its MLflow record, its report and its models."""

import shlex
import sys
from contextlib import suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lspray.cli import options
from lspray.errors import InputError, RunError, suggest
from lspray.support.files import file_name
from lspray.support.redact import redact

_TIDY_SECONDS = 3


def ui(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME|RUN_ID]", help="The sweep to link to. By default it is the last that was run."),
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    tracking_uri: options.TrackingUri = None,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="The port to serve on. By default it is 5000, or a free one if that is taken."),
    ] = None,
) -> None:
    """Open MLflow's web pages on the store.

    It starts MLflow's server, and prints links to a sweep's own page and to the saved views. Ctrl-C stops the server.
    """
    from lspray.tracking import runs, views
    from lspray.tracking.server import serving
    from lspray.tracking.target import Target

    target = Target(store, tracking_uri)
    with target.reading() as client:
        run = runs.find_sweep(client, name, redact(target.uri))

    def show(server: str) -> None:
        print(f"Sweep {run.info.run_name}, run {run.info.run_id}")
        print(*(f"{title}: {link}" for title, link in views.links(client, server, run)), sep="\n", flush=True)

    if target.browser_url:
        return show(target.browser_url)
    with serving(target, port) as (url, server):
        show(url)
        print("Ctrl-C stops the server.", flush=True)
        try:
            while not server.closed.wait(_TIDY_SECONDS):
                with suppress(Exception):
                    runs.follow_deletions(client, runs.experiments(client))
        except BaseException:  # the way this command is meant to end
            return
        raise RunError(f"MLflow's server stopped:\n{server.last_words()}")


def report(
    name: Annotated[str, Argument(help="The name of the sweep, or the folder of its results.")],
    store: options.Store = options.DEFAULT_STORE,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to write to. By default it is the sweep's own.")
    ] = None,
) -> None:
    """Build a finished sweep's report and tables again.

    It reads the stored results, and fits nothing.
    """
    from lspray.report.page import rebuild_report

    print(rebuild_report(_finished_sweep(name, store), out))


def export(
    name: Annotated[str, Argument(help="The name of the sweep, or the folder of its results.")],
    optuna: Annotated[str, Option(metavar="URL", help="The database to write to, such as sqlite:///study.db.")],
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Write a finished sweep's searches as Optuna studies.

    You can then browse them with optuna-dashboard. Exporting a sweep again replaces only that sweep's studies.
    """
    from lspray.sweep.export import export_studies

    count = len(export_studies(_finished_sweep(name, store), optuna))
    print(
        redact(f"Wrote {count:,} {'study' if count == 1 else 'studies'}. Next: optuna-dashboard {shlex.quote(optuna)}")
    )


def _finished_sweep(name: str, store: Path) -> Path:
    for folder in store / file_name(name), Path(name):
        if (folder / "results.json").is_file():
            return folder
    finished = sorted(found.parent.name for found in store.glob("*/results.json"))
    advice = suggest(name, finished) if finished else "run it first, or give --store"
    raise InputError(f"{store} has no finished sweep '{name}'; {advice}")


def predict(
    model: options.ModelFolder,
    data: Annotated[
        str, Argument(help="The examples to predict, laid out like the training data. They need no labels.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV file to write. By default the predictions are printed.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a data key, as in bag=id or loader=mine:load."),
    ] = None,
) -> None:
    """Apply a saved model to new data.

    It writes a CSV row for each example, with its label and score, the candidate that the model chose, and the
    probability of each class if the model has those. A survival model gives a risk in place of a label.
    """
    from lspray.data.spec import DataSpec
    from lspray.pipeline.model_file import load_model
    from lspray.pipeline.predictor import Prediction, Risk
    from lspray.report.cells import guard_notice, write_csv
    from lspray.sweep.config import document
    from lspray.sweep.config.sections import parse

    if out and out.exists() and Path(data).exists() and out.samefile(data):
        raise InputError(f"--out would overwrite {data}; name another file")
    if out and not out.absolute().parent.is_dir():
        raise InputError(f"--out: the folder {out.parent} does not exist")
    keys = document.read({}, [text.removeprefix("data.") for text in overrides or ()])
    parse(keys, DataSpec, keys.content | {"path": data}, ())
    saved = load_model(model)
    header = list((Risk if saved.is_survival else Prediction)._fields)
    if saved.has_probabilities:
        header += [f"p_{name}" for name in saved.classes]
    answers = saved.answers(saved.dataset(saved.read(data, **keys.content)))
    first = next(answers)  # so that data which the model refuses leaves not even a header
    if guarded := write_csv(out or sys.stdout, header, starmap(_row, chain([first], answers))):
        print(f"warning: {guard_notice(guarded)}", file=sys.stderr)


def _row(answer: Any, probabilities: Any) -> list[Any]:
    row = [f"{value:.7g}" if name in ("score", "risk") else _cell(value) for name, value in answer._asdict().items()]
    return row if probabilities is None else [*row, *map(_cell, probabilities.T.tolist())]


def _cell(value: Any) -> Any:
    """A list is joined by spaces; an item with spaces of its own is quoted."""
    if not isinstance(value, list):
        return value
    return " ".join(text if text.split() == [text] else shlex.quote(text) for text in map(str, value))
