"""Starting a private Ray on this machine, with no more processes than its tasks need."""

import os
import sys
from typing import Any

from lspray.support.process import descendants, kill

_KNOWN = "2.61."  # the releases whose private names `_trim` uses; any other starts whole
_UNUSED = "start_monitor", "start_log_monitor", "start_api_server"


def start_local(ray: Any, cpus: int, scratch: str | None, gpus: bool) -> None:
    """For lspray's own processes. On a busy machine a node can miss Ray's fixed time limit for starting."""
    if ray.__version__.startswith(_KNOWN):
        _trim(ray)
    options = {"include_dashboard": False, "log_to_driver": False, "_temp_dir": scratch}
    for tries_left in 2, 1, 0:
        try:
            ray.init("local", num_cpus=cpus, num_gpus=None if gpus else 0, **options)
            return
        except Exception as error:
            if not tries_left or "timed out" not in str(error).lower():
                raise
            ray.shutdown()
            kill(descendants(os.getpid()))


def _trim(ray: Any) -> None:
    """No autoscaler, log monitor, dashboard or metrics, for which `ray.init` has no switch. They take 3 s of CPU."""
    sys.modules["ray.dashboard.optional_deps"] = None  # type: ignore[assignment]  # as in Ray's minimal install
    for name in _UNUSED:
        setattr(ray._private.node.Node, name, lambda *_, **__: None)
