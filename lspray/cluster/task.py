"""What runs on a Ray worker."""

import os
import pickle
from functools import cache
from typing import Any

from lspray import __version__
from lspray.cluster.code import install_code
from lspray.errors import RunError
from lspray.pipeline.outcome import Outcome
from lspray.support.devices import RESERVED


@cache
def _fitter() -> Any:
    from threadpoolctl import threadpool_limits

    from lspray.pipeline.fit import Fitter

    # Ray gives BLAS a thread for each CPU of a task, and BLAS adds up in an order that depends on its threads.
    threadpool_limits(1)
    return Fitter()


def fit_batch(
    version: str, examples: Any, fits: bytes, seconds: float | None, threads: int, code: Any = ()
) -> list[Outcome]:
    """`fits` is pickled by the driver, so that the process in between need not import the estimators."""
    import ray

    if version != __version__:
        raise RunError(f"a worker has lspray {__version__} and the driver {version}; install one version everywhere")
    for files, folder in code:
        install_code(files, folder)
    os.environ[RESERVED] = str(len(ray.get_gpu_ids()))
    examples.fetch()
    node = f"{ray.util.get_node_ip_address()} {ray.get_runtime_context().get_node_id()[:8]}"
    return [outcome._replace(node=node) for outcome in _fitter().batch(pickle.loads(fits), examples, seconds, threads)]
