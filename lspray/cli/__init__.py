"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

from lspray import __version__
from lspray.cli import auto, check, compare, explain, infer, jobs, outputs, slurm_job, sweeps
from lspray.errors import InputError, RunError
from lspray.support.garbage import RARELY
from lspray.support.redact import redact

app = typer.Typer(
    help="Find the best model for your data, and test whether it really beats the others. To begin, give a "
    "data file to lspray auto.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    auto.auto,
    *(
        sweeps.init,
        check.check,
        sweeps.run,
        sweeps.reproduce,
        outputs.ui,
        outputs.report,
        outputs.export,
        outputs.predict,
        explain.explain,
    ),
    *(jobs.submit, jobs.status, jobs.logs, jobs.stop, jobs.fetch, compare.compare, infer.infer),
):
    app.command()(command)
app.command(hidden=True)(jobs.job)
app.command(hidden=True)(slurm_job.slurm_job)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lspray {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version, and do nothing else.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""


class _Stopped(BaseException):
    """Ctrl-C or SIGTERM. It is no KeyboardInterrupt, which libraries on the way up would swallow or reword."""


def _stop(number: int, _: Any) -> None:
    raise _Stopped(number)


def _show_warning(message: Warning | str, *_: Any) -> None:
    print(f"warning: {redact(message)}", file=sys.stderr)


def main() -> None:
    """Exit status: 0 done, 2 bad input, 1 anything else."""
    gc.set_threshold(RARELY)
    atexit.register(gc.freeze)  # spares the last collection, of all that was imported
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _stop)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    try:
        app()
    except (InputError, RunError) as error:
        print(f"error: {redact(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except _Stopped:
        print("stopped; nothing that was recorded is lost, and the same command carries on", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        print(f"error: {redact(error)}", file=sys.stderr)
        sys.exit(1)
    except Exception:
        import traceback

        print(redact(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(1)
