"""The commands that run a sweep as a job, on a Ray cluster or under SLURM."""

import os
import secrets
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from lspray.cli import options, slurm
from lspray.cli.budget import started_budget
from lspray.cluster.jobs import Jobs, keep_folder_on_head
from lspray.errors import InputError, RunError
from lspray.support.files import file_name
from lspray.support.redact import redact, remember
from lspray.sweep.remote import fetch as remote
from lspray.sweep.remote.slurm_jobs import Settings, find_job

if TYPE_CHECKING:
    from lspray.cli.leaderboard import LeaderboardWatcher
    from lspray.sweep.config.spec import Sweep
    from lspray.sweep.options import RunOptions

_ADDRESS = Option(
    metavar="URL", envvar="LSPRAY_ADDRESS", help="The URL of the cluster's Ray dashboard, such as http://HEAD:8265."
)
Dashboard = Annotated[str | None, _ADDRESS]
SlurmStore = Annotated[
    Path, Option(metavar="DIR", envvar="LSPRAY_STORE", help="The store to which a SLURM job was submitted.")
]
OnSlurm = Annotated[
    bool, Option("--slurm", help="Look for the job in SLURM. That is the default if there is no address.")
]
JobId = Annotated[
    str | None, Argument(metavar="[JOB]", help="A job's id, or its sweep's name. By default it is the latest job.")
]
_LINK_SECONDS = 30


def submit(
    sweep: options.SweepFile,
    address: Dashboard = None,
    store: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="The folder for the results. Give an absolute path on the head or, with --slurm, a folder on a "
            "shared disk.",
        ),
    ] = None,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="The most fits that may run at once.")] = None,
    tracking_uri: Annotated[
        str | None, Option(metavar="URI", help="The address of the MLflow server, as the head sees it.")
    ] = None,
    ledger: Annotated[
        str | None, Option(metavar="URL", help="The address of the PostgreSQL ledger, as the head sees it.")
    ] = None,
    overrides: options.Overrides = None,
    retry_failed: options.RetryFailed = False,
    wait: Annotated[bool, Option(help="Follow the job's log to its end.")] = True,
    shared_data: Annotated[
        bool,
        Option(
            "--shared-data", help="Let the head read the data itself. It is then neither checked here nor uploaded."
        ),
    ] = False,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Run as much of the sweep as fits in this time, as lspray auto does.")
    ] = None,
    on_slurm: Annotated[
        bool, Option("--slurm", help="Submit the sweep to SLURM. The job then starts Ray for itself.")
    ] = False,
    nodes: Annotated[
        int | None, Option(min=1, metavar="N", help="With --slurm, ask for this many nodes. The default is one.")
    ] = None,
    sbatch: Annotated[
        str,
        Option(
            metavar="OPTIONS",
            help='With --slurm, pass these options to sbatch, as in "--partition=short --time=4:00:00".',
        ),
    ] = "",
    dry_run: Annotated[
        bool, Option("--dry-run", help="With --slurm, print the batch script and submit nothing.")
    ] = False,
) -> None:
    """Send a sweep to a Ray cluster or to SLURM.

    If the job is interrupted, submit the sweep again, and it carries on from its finished fits. The store, the ledger
    and the tracking URI default to LSPRAY_STORE, LSPRAY_LEDGER and LSPRAY_TRACKING_URI. For a Ray cluster those are
    read on its head, and for SLURM they are read here.
    """
    from lspray.data.encoders.work import encoding_by
    from lspray.data.paths import is_url
    from lspray.sweep.config import document
    from lspray.sweep.config.spec import read_sweep
    from lspray.sweep.plan import make_plan

    if not on_slurm and (nodes or sbatch or dry_run):
        raise InputError("--nodes, --sbatch and --dry-run work only with --slurm")
    if not (on_slurm or address):
        raise InputError("give --address, the URL of a Ray dashboard; or --slurm")
    remember(ledger, tracking_uri)
    assignments = overrides or ()
    checked = read_sweep(document.read(sweep, assignments))
    # To check examples' files at a URL is to download them all, which is left to the head.
    if not (shared_data or any(is_url(condition.data.root or "") for condition in checked.conditions)):
        with encoding_by("nowhere"):
            make_plan(sweep, assignments)
    if address and not on_slurm:
        where = {"store": store, "ledger": ledger, "tracking_uri": tracking_uri, "workers": workers}
        return send(checked, address, where | {"retry_failed": retry_failed, "budget": budget}, wait, shared_data)
    folder = Path(store or os.environ.get("LSPRAY_STORE") or options.DEFAULT_STORE)
    ledger = ledger or os.environ.get("LSPRAY_LEDGER")
    tracking_uri = tracking_uri or os.environ.get("LSPRAY_TRACKING_URI")
    settings = Settings(checked.heading.name, str(Path.cwd()), workers, tracking_uri, ledger, retry_failed, budget)
    written = slurm.write_job(checked, folder, settings, nodes or 1, sbatch)
    if dry_run:
        slurm.show_script(written)
    else:
        slurm.queue(written, wait)


def send(checked: "Sweep", address: str, settings: dict[str, Any], wait: bool = True, shared: bool = False) -> None:
    """`settings` are the job's: its store, ledger, tracking_uri and workers, and perhaps retry_failed and a budget."""
    from lspray.auto.budget import seconds_of
    from lspray.sweep.remote import upload
    from lspray.sweep.store.record import anchored_content

    remember(settings["ledger"], settings["tracking_uri"])
    upload.check_lasting(settings["store"], settings["ledger"], settings["tracking_uri"], settled=False)
    if settings.get("budget") is not None:
        seconds_of(settings["budget"])
    with tempfile.TemporaryDirectory() as scratch:
        packed = upload.pack_sweep(checked, Path(scratch), shared)
        upload.write_manifest(Path(scratch), **settings, sweep=packed, original=anchored_content(checked))
        jobs = Jobs(address)
        job_id = jobs.submit("job", Path(scratch), {"sweep": checked.heading.name})
    print(f"Job: {job_id}", flush=True)
    _follow(jobs, job_id, to_end=wait)


def status(
    address: Dashboard = None, job: JobId = None, store: SlurmStore = options.DEFAULT_STORE, on_slurm: OnSlurm = False
) -> None:
    """Show a job's state, its progress and its best result so far."""
    if on_slurm or not address:
        queued = find_job(store, job)
        state, reason = queued.state()
        why = f" ({reason})" if state == "PENDING" and reason != "None" else ""
        print(f"Job {queued.id}, sweep {queued.settings.name}: {state}{why}")
        log = queued.latest_log()
    else:
        jobs = Jobs(address)
        found = jobs.find(job)
        print(f"Job {found.id}, sweep {found.metadata['sweep']}: {found.state}")
        log = jobs.log(found.id)
    lines = redact(log).splitlines()
    for start in "fits ", "Held-out ", "MLflow: ", "Report: ", "error: ":
        if latest := [line for line in lines if line.startswith(start)][-1:]:
            print(*latest)


def logs(
    address: Dashboard = None,
    job: JobId = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing the log until the job ends.")] = False,
    store: SlurmStore = options.DEFAULT_STORE,
    on_slurm: OnSlurm = False,
) -> None:
    """Print a job's log."""
    if on_slurm or not address:
        queued = find_job(store, job)
        return slurm.follow(queued) if follow else print(redact(queued.log()), end="")
    jobs = Jobs(address)
    job_id = jobs.find(job).id
    if follow:
        return _follow(jobs, job_id, to_end=True)
    print(redact(jobs.log(job_id)), end="")


def stop(
    address: Dashboard = None, job: JobId = None, store: SlurmStore = options.DEFAULT_STORE, on_slurm: OnSlurm = False
) -> None:
    """Stop a job.

    Its finished fits stay in the ledger, so the sweep carries on from them if you submit it again.
    """
    if on_slurm or not address:
        queued = find_job(store, job)
        return print(f"Job {queued.id}: {queued.stop().state}")
    jobs = Jobs(address)
    stopped = jobs.stop(jobs.find(job).id)
    print(f"Job {stopped.id}: {stopped.state}")


def fetch(
    job: JobId = None,
    address: Annotated[str | None, _ADDRESS] = None,
    tracking_uri: Annotated[
        str | None,
        Option(
            metavar="URI", help="Download from this MLflow server instead. JOB is then a run's id or a sweep's name."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to download into. By default it is lspray-runs/NAME.")
    ] = None,
) -> None:
    """Download a finished job's results, report and models."""
    from lspray.tracking.download import download
    from lspray.tracking.target import Target

    if tracking_uri and job:
        folder = out or options.DEFAULT_STORE / file_name(job)
        download(Target(options.DEFAULT_STORE, tracking_uri), job, folder, models=True)
    elif address and not tracking_uri:
        jobs = Jobs(address)
        found = jobs.find(job)
        folder = out or options.DEFAULT_STORE / file_name(found.metadata["sweep"])
        remote.fetch(jobs, found, folder)
    else:
        raise InputError("give --address, or --tracking-uri and a sweep's name. A SLURM job's results are in its store")
    print(f"Fetched into {folder}. Report: {folder / 'report.html'}")


def job() -> None:
    """What `submit` runs on the head."""
    from lspray.sweep.remote import upload

    # Before the slow imports, so that a refusal is prompt.
    manifest = upload.read_manifest()
    store, ledger, tracking_uri = manifest["store"], manifest["ledger"], manifest["tracking_uri"]
    upload.check_lasting(store, ledger, tracking_uri, settled=True)

    budget = started_budget(manifest["budget"]) if manifest.get("budget") else None

    from lspray.cli.leaderboard import LeaderboardWatcher
    from lspray.sweep.options import RunOptions
    from lspray.tracking.errors import NotMirroredError

    keep_folder_on_head()
    address, folder = os.environ.get("RAY_ADDRESS", "auto"), Path(store or options.DEFAULT_STORE)
    where = RunOptions(folder, manifest["workers"], address, tracking_uri, ledger, bool(manifest.get("retry_failed")))
    refusal, watcher = None, LeaderboardWatcher(budget) if budget else None
    try:
        if watcher:
            _run_within(manifest, where, watcher)
        else:
            _run_whole(manifest, where)
    except NotMirroredError as error:
        refusal = NotMirroredError(f"{error} Meanwhile `lspray fetch` gets the results from the head.")
    # A sweep with a budget takes another name if its own has a result that it must not replace.
    written = watcher.folder if watcher and watcher.folder else where.folder(manifest["sweep"]["name"])
    remote.leave_archive(written, name := secrets.token_hex(8))
    print(remote.ARCHIVE_LINE + name, flush=True)
    if refusal:
        raise refusal


def _run_whole(manifest: dict[str, Any], where: "RunOptions") -> None:
    from lspray.cli.progress import TerminalWatcher
    from lspray.cli.sweeps import watch
    from lspray.sweep.plan import make_plan

    class JobWatcher(TerminalWatcher):
        def begin(self, key: str) -> None:
            self.say(remote.KEY_LINE + key)
            if not (where.tracking_uri or "").startswith("http"):
                self.say(f"MLflow: no server; on the head, run lspray ui --store {where.store}")

    with where.encoding():
        plan = make_plan(manifest["sweep"])
    watch(plan, where, JobWatcher(), manifest["original"])


def _run_within(manifest: dict[str, Any], where: "RunOptions", watcher: "LeaderboardWatcher") -> None:
    from lspray.auto.run import run_within

    print(f"{remote.BUDGET_LINE}{manifest['budget']}", flush=True)
    with watcher, where.encoding():
        run_within(manifest["sweep"], watcher.budget, where, watcher, original=manifest["original"])


def _follow(jobs: Jobs, job_id: str, to_end: bool) -> None:
    """Unless `to_end`, only until the job is past its checks and has given its link. Exits as the job did."""
    leave_at, this_job = None, f"{job_id} --address {redact(jobs.address)}"
    try:
        for line in jobs.follow(job_id):
            if line is not None:
                if not line.startswith(remote.ARCHIVE_LINE):
                    print(redact(line), flush=True)
                if line.startswith((remote.KEY_LINE, remote.BUDGET_LINE)):
                    leave_at = time.monotonic() + _LINK_SECONDS
            if not to_end and leave_at and (time.monotonic() > leave_at or (line or "").startswith("MLflow")):
                return print(f"The job is still running. To see how far it is: lspray status {this_job}")
    except RunError as error:
        advice = f"The job may be running still: lspray status {this_job}. If the head is gone, submit it again"
        raise RunError(f"{error}. {advice}") from None
    except Exception:
        raise
    except BaseException:  # Ctrl-C
        print(f"The job is still running. To end it: lspray stop {this_job}", file=sys.stderr)
        raise Exit(1) from None
    ended = jobs.info(job_id)
    if ended.exit_code == 127:
        raise RunError("the cluster has no lspray on its PATH; install this version on every node")
    if ended.exit_code in (1, 2):
        raise Exit(ended.exit_code)
    if ended.state != "SUCCEEDED":
        cause = ended.message.partition("\n")[0].partition(", last available logs")[0].rstrip(".")
        raise RunError(f"job {job_id} is {ended.state}: {cause}. Submit the sweep again to resume it.")
    print(f"\nFor the report and the models: lspray fetch {this_job}")
