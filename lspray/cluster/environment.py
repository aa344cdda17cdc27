"""The settings that keep Ray from calling out, and a local Ray on loopback and inside one scratch folder."""

import os
import secrets
import site
import tempfile
from pathlib import Path

NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would have every worker build an environment
}
# BLAS adds up in an order that depends on its threads.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A private Ray has no dashboard, so nothing would read its metrics or its record of each task.
_NO_DASHBOARD_DATA = {"RAY_enable_metrics_collection": "0", "RAY_task_events_report_interval_ms": "0"}
_USERS_HOME = "LSPRAY_USERS_HOME"
_LONGEST_TEMP = 24  # Ray adds about 80 characters to make a socket's path, and the limit is 103


def make_scratch() -> Path:
    """Make the folder that is the HOME of the Ray processes that lspray starts, and holds their temporary files."""
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP or not os.access("/tmp", os.W_OK)
    scratch = Path(tempfile.mkdtemp(prefix="ray", dir=None if short else "/tmp"))
    # Without this file in its HOME, a Ray head asks the cloud metadata addresses which provider it runs on.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return scratch


def for_node(scratch: Path) -> dict[str, str]:
    """Return the environment in which lspray starts a Ray node. Its workers undo the HOME with `restore_home`."""
    home = Path.home()
    # Libraries look for these as they are imported, which is before a task can restore HOME.
    kept = {
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "FSSPEC_CONFIG_DIR": str(home / ".config/fsspec"),
    }
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("RAY_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR")
    }
    private = {"HOME": str(scratch), _USERS_HOME: str(home), "RAY_TMPDIR": str(scratch)}
    return kept | inherited | NO_REPORTS | ONE_THREAD | private


def for_local(scratch: Path) -> dict[str, str]:
    """Return the environment of a private Ray, which listens only on loopback and has a token of its own."""
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    return for_node(scratch) | private | _NO_DASHBOARD_DATA


def for_cluster() -> dict[str, str]:
    """Return the environment of a driver that joins a running cluster."""
    return os.environ | NO_REPORTS | ONE_THREAD


def restore_home() -> None:
    """On a worker, go back to the user's HOME, where cloud libraries look for credentials."""
    if home := os.environ.get(_USERS_HOME):
        os.environ["HOME"] = home
