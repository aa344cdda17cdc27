"""What runs on a Ray worker."""

import os
import pickle
from typing import Any

from lspray import __version__
from lspray.cluster.environment import restore_home
from lspray.errors import RunError
from lspray.support.devices import RESERVED


def run_task(version: str, pickled_function: bytes, *shared: Any) -> bytes:
    """Call a function on the shared objects, and return its result.

    The function and the result travel pickled, so that the broker between the sweep and the worker imports neither.
    """
    import ray

    if version != __version__:
        raise RunError(f"a worker has lspray {__version__} and the driver {version}; install one version everywhere")
    restore_home()
    os.environ[RESERVED] = str(len(ray.get_gpu_ids()))
    return pickle.dumps(pickle.loads(pickled_function)(*shared), protocol=5)


def node_name() -> str:
    """Return the address of this worker's node, and the start of its id."""
    import ray

    return f"{ray.util.get_node_ip_address()} {ray.get_runtime_context().get_node_id()[:8]}"
