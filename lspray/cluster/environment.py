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
_LONGEST_TEMP = 24  # Ray adds about 80 characters to make a socket's path, and the limit is 103


def make_scratch() -> Path:
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP or not os.access("/tmp", os.W_OK)
    scratch = Path(tempfile.mkdtemp(prefix="ray", dir=None if short else "/tmp"))
    # Without this file in its HOME, a Ray head asks the cloud metadata addresses which provider it runs on.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return scratch


def for_local(scratch: Path) -> dict[str, str]:
    # The user's packages and kernel cache stay where they are, although HOME moves.
    kept = {"PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": os.path.expanduser("~/.cache")}  # noqa: PTH111
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("RAY_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR")
    }
    private = {
        "HOME": str(scratch),
        "RAY_TMPDIR": str(scratch),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # every listener on loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    return kept | inherited | NO_REPORTS | ONE_THREAD | private


def for_cluster() -> dict[str, str]:
    return os.environ | NO_REPORTS | ONE_THREAD
