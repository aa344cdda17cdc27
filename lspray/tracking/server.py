"""MLflow's own server on a store, on loopback, for as long as its parent lives."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException

from lspray.errors import InputError, RunError
from lspray.support.process import Child, to_parent
from lspray.tracking.target import SETTINGS, Target

_HOST, _USUAL_PORT = "127.0.0.1", 5000


@contextmanager
def serving(target: Target, port: int | None) -> Iterator[tuple[str, Child]]:
    """The URL, once it answers, and the server's process."""
    port = _free_port(port)
    # In the environment and not the arguments, which any user of the machine can read.
    child = Child(__name__, os.environ | SETTINGS | {"MLFLOW_BACKEND_STORE_URI": target.uri})
    try:
        options = ["--no-serve-artifacts", "--default-artifact-root", target.artifacts]
        child.send("start", ["--host", _HOST, "--port", str(port), "--workers", "1", *options])
        while not _answers(port):
            if child.closed.wait(0.2):
                raise RunError(f"MLflow's server did not start:\n{child.last_words()}")
        yield f"http://{_HOST}:{port}", child
    finally:
        child.stop(patience=3)


def main() -> None:
    pipe = to_parent()
    match pipe.receive():
        case ("start", options):
            server = subprocess.Popen([sys.executable, "-P", "-m", "mlflow", "server", *options])
            while server.poll() is None and not pipe.closed.wait(0.2):
                pass
    os.killpg(0, signal.SIGKILL)


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [_USUAL_PORT, 0]:
        try:
            with socket.create_server((_HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"cannot listen on port {wanted}: {cause}; choose another with --port")


def _answers(port: int) -> bool:
    try:
        connection = HTTPConnection(_HOST, port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
