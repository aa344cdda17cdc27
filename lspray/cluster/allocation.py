"""Ray inside a SLURM allocation: a head on the batch script's node, and a worker node on each of the others."""

import ipaddress
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from lspray.cluster import environment
from lspray.errors import RunError
from lspray.support.process import descendants, kill
from lspray.support.redact import redact

_STARTED = "Ray runtime started"  # what `ray start` prints once its node is ready
_START_SECONDS = 600  # importing from a shared disk can be slow
_STOP_SIGNALS = signal.SIGTERM, signal.SIGUSR2
_OBJECT_STORE_SHARE = 0.3  # of a node's memory, which is Ray's own default


def node_count() -> int:
    return int(os.environ["SLURM_JOB_NUM_NODES"])


def cpus_here() -> int:
    return int(os.environ["SLURM_CPUS_ON_NODE"])


@contextmanager
def ray_on_all_nodes() -> Iterator[str]:
    """Start Ray on the allocation, and give its head's address. The other nodes join while the sweep begins.

    Ray's token is new for each run. It reaches the nodes and this process's children only through the environment.
    """
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    host, (port, client_port) = _own_address(), _free_ports(2)
    address = f"{host}:{port}"
    head = ["--head", "--include-dashboard=false", f"--port={port}", f"--ray-client-server-port={client_port}"]
    with _ray_node([*head, f"--node-ip-address={host}"]):
        others = node_count() - 1
        step = [f"--nodes={others}", f"--ntasks={others}", f"--exclude={os.environ['SLURMD_NODENAME']}"]
        step += ["--whole", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0", "--quiet"]
        workers = subprocess.Popen(["srun", *step, sys.executable, "-m", __name__, address], stdin=subprocess.DEVNULL)
        try:
            yield address
        finally:
            # srun would kill its tasks outright, and they would leave their temporary folders behind.
            workers.send_signal(signal.SIGUSR2)
            with suppress(subprocess.TimeoutExpired):
                workers.wait(20)
            workers.terminate()


def join(address: str) -> None:
    """Be a worker node of the head at `address`, until told to stop."""

    def leave(*_: object) -> None:
        for number in _STOP_SIGNALS:  # a second one must not cut the cleaning short
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in _STOP_SIGNALS:
        signal.signal(number, leave)
    with _ray_node([f"--address={address}"]) as node:
        print(f"node {os.environ['SLURMD_NODENAME']} has joined with {cpus_here()} CPUs", flush=True)
        node.wait()


@contextmanager
def _ray_node(options: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Run `ray start` with this node's share of the allocation. Ray by itself would count the whole machine."""
    ray = shutil.which("ray", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]))
    if not ray:
        raise RunError(f"the `ray` command is neither beside {sys.executable} nor on the PATH")
    scratch = environment.make_scratch()
    command = [ray, "start", "--block", f"--temp-dir={scratch}", f"--num-cpus={cpus_here()}", *_memory_options()]
    # With port 0 the system chooses, so that two jobs can share a machine.
    command += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0", *options]
    log, settings = scratch / "start.log", environment.for_node(scratch) | {"PYTHONUNBUFFERED": "1"}
    with log.open("wb") as file:
        node = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=settings)
    try:
        give_up = time.monotonic() + _START_SECONDS
        while _STARTED not in (printed := log.read_text(errors="replace")):
            if node.poll() is not None or time.monotonic() > give_up:
                raise RunError(f"Ray did not start on {socket.gethostname()}:\n{redact(printed[-1500:])}")
            time.sleep(0.2)
        yield node
    finally:
        kill(descendants(node.pid))
        node.kill()
        node.wait()
        shutil.rmtree(scratch, ignore_errors=True)


def _memory_options() -> list[str]:
    """Return Ray's options for the memory that SLURM gave this node, if it gave less than all."""
    per_cpu, per_node = (int(os.environ.get(name, 0)) for name in ("SLURM_MEM_PER_CPU", "SLURM_MEM_PER_NODE"))
    allocated = (per_node or per_cpu * cpus_here()) << 20
    if not 0 < allocated < psutil.virtual_memory().total:
        return []
    object_store = int(min(_OBJECT_STORE_SHARE * allocated, 0.9 * shutil.disk_usage("/dev/shm").free))
    return [f"--object-store-memory={object_store}", f"--memory={allocated - object_store}"]


def _own_address() -> str:
    """Return the address by which the other nodes know this one. Its own name may stand for loopback here."""
    with suppress(OSError):
        named = socket.gethostbyname(socket.gethostname())
        if not ipaddress.ip_address(named).is_loopback:
            return named
    import ray

    return str(ray.util.get_node_ip_address())


def _free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


if __name__ == "__main__":
    join(sys.argv[1])
