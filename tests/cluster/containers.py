"""Runs the services of docker/compose.yaml without Docker: each in Linux namespaces of its own, joined by a bridge.

The process that makes a `Stack` moves into a new network namespace, and plays Docker's host there. Nothing in the
stack has a route to anywhere else. The checkout and its Python environment stand in for the image.
"""

import ctypes
import os
import re
import secrets
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path

import psutil
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"
PATIENCE = 300
_NET, _CLONE_NEWNET = "10.77.0", 0x40000000
_FIXED = {"postgres": 2, "mlflow": 3, "head": 4}
_DIE_WITH_US = ["setpriv", "--pdeathsig=KILL"]
_NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid"]
# What the entry point of PostgreSQL's image does, given the command.
_POSTGRES_ENTRY = """
if [ ! -e "$PGDATA/PG_VERSION" ]; then
    printenv POSTGRES_PASSWORD > /run/postgresql/password
    initdb --no-sync --encoding=UTF8 --auth-host=scram-sha-256 -U "$POSTGRES_USER" --pwfile=/run/postgresql/password
    echo 'host all all all scram-sha-256' >> "$PGDATA/pg_hba.conf"
    echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres
fi
exec "$@"
"""


def services(variables):
    """The compose file's services, with ${NAME:-default} and ${NAME:?message} filled in."""

    def value(match):
        return variables.get(match[1], match[3]) if match[2] == "-" else variables[match[1]]

    text = re.sub(r"\$\{(\w+):([-?])([^}]*)}", value, (DOCKER / "compose.yaml").read_text())
    return YAML(typ="safe", pure=True).load(text)["services"]


def image_environment():
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
    return dict(pair.split("=", 1) for line in re.findall(r"^ENV (.*)", text, re.M) for pair in shlex.split(line))


def wait_for(condition, what, pause=0.1):
    """The first true value of `condition()`."""
    give_up = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


def _ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def own_network():
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as before:
        assert libc.unshare(_CLONE_NEWNET) == 0, f"network namespaces need root: {os.strerror(ctypes.get_errno())}"
        try:
            _ip("link set lo up", "link add name hub type bridge", f"addr add {_NET}.1/24 dev hub", "link set hub up")
            _ip("link set hub address 02:00:00:00:00:01")
            yield
        finally:
            libc.setns(before.fileno(), _CLONE_NEWNET)


class Container:
    """Sees the volumes of its service, and nothing of the stack's `client` folder."""

    def __init__(self, stack, service, number, serial):
        self.service, self.address, self._spec = service, f"{_NET}.{number}", stack.services[service]
        name = f"{service}-{serial}"
        self.home, self.log = stack.folder / f"c{serial}", stack.folder / f"{name}.log"
        self.home.mkdir()
        shutil.copy(DOCKER / "ray_bootstrap_config.yaml", self.home)
        self._environment = stack.environment(self.home) | {"TMPDIR": "/srv/tmp"} | self._spec["environment"]
        with (stack.folder / "hosts").open("a") as hosts:
            hosts.write(f"{self.address} {name}\n")
        command = list(self._spec["command"])
        steps = [
            "read -r wired",
            f"hostname {name}",
            f"ip link set lo up; ip addr add {self.address}/24 dev eth0; ip link set eth0 up",
            f"mount --bind {stack.folder}/hosts /etc/hosts",
            "[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf",
            *(f"mount -t tmpfs none {path}" for path in (stack.client, "/srv", "/dev/shm")),
            # Every node takes the name of its temporary folder from the head.
            f"mkdir /srv/tmp; mount --bind {self.home} /srv/tmp",
        ]
        if command[0] == "ray":
            command.append(f"--node-ip-address={self.address}")
        if service == "postgres":
            steps += [
                "mount -t tmpfs none /var/lib/postgresql",
                "mount -t tmpfs none /run",
                "mkdir -m777 /run/postgresql",
            ]
            self._environment |= {"PGDATA": "/var/lib/postgresql/data", "TMPDIR": "/run/postgresql"}
            user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
            command = [*user, "sh", "-ec", _POSTGRES_ENTRY, "sh", *command]
        for volume, path in (entry.split(":") for entry in self._spec.get("volumes", ())):
            (stack.folder / volume).mkdir(exist_ok=True)
            steps += [f"mkdir {path}", f"mount --bind {stack.folder / volume} {path}"]
            steps += [f"chown postgres {path}"] * (service == "postgres")
        # The shell stays as process 1: it reaps orphans, and its end is the end of all.
        script = "\n".join([*steps, "echo ready", f'"$@" >{self.log} 2>&1'])
        self._process = subprocess.Popen(
            [
                *_DIE_WITH_US,
                "unshare",
                *_NAMESPACES,
                "--kill-child",
                "--mount-proc",
                "sh",
                "-ec",
                script,
                "sh",
                *command,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            cwd="/" if service == "postgres" else self.home,
            start_new_session=True,
        )
        self._init = wait_for(psutil.Process(self._process.pid).children, f"{name}'s namespaces")[0]
        self._cable, self._passed = f"cable{serial}", False
        peer = f"name eth0 address 02:00:00:00:00:{number:02x} netns {self._init.pid}"
        _ip(f"link add name {self._cable} type veth peer {peer}", f"link set {self._cable} master hub up")
        with self._process.stdin, self._process.stdout:
            self._process.stdin.write(b"\n")
            self._process.stdin.flush()
            assert self._process.stdout.readline() == b"ready\n", f"{name} could not be set up"

    def start(self, *command, **environment):
        """As `docker exec`."""
        enter = ["nsenter", f"--target={self._init.pid}", *_NAMESPACES, f"--wdns={self.home}"]
        return Command([*enter, *command], self._environment | environment, self.home)

    @property
    def ended(self):
        return self._process.poll() is not None

    def healthy(self):
        """Once it has passed its health check."""
        self._passed = self._passed or self.start(*self._spec["healthcheck"]["test"][1:]).end() == 0
        return self._passed

    def freeze(self, *titles):
        """Suspend the processes that have these titles, and return them."""
        frozen = []
        for process in self._init.children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith(titles):
                    process.suspend()
                    frozen.append(process)
        return frozen

    def kill(self):
        """As `docker kill`: nothing in it gets to say goodbye."""
        with suppress(psutil.NoSuchProcess):
            self._init.kill()
        self._process.wait()
        # Sockets that are closing would keep the namespace, and its address, alive.
        subprocess.run(["ip", "link", "delete", self._cable], capture_output=True, check=False)


class Command:
    """A running command, whose output goes to a file in `folder`."""

    def __init__(self, arguments, environment, folder):
        self._file = folder / f"{secrets.token_hex(4)}.out"
        with self._file.open("w") as file:
            self.process = subprocess.Popen(
                [*_DIE_WITH_US, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env={key: value for key, value in environment.items() if value is not None},
                cwd=folder,
            )

    @property
    def output(self):
        return self._file.read_text()

    def end(self):
        try:
            return self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise AssertionError(f"{self.process.args} did not end:\n{self.output}") from None

    def expect(self, status=0):
        assert self.end() == status, self.output
        return self.output


class Stack:
    def __init__(self, folder):
        self.folder, self.client = folder, folder / "client"
        self.token, self.password = secrets.token_hex(32), secrets.token_hex(16)
        given = {"RAY_AUTH_TOKEN": self.token, "POSTGRES_PASSWORD": self.password, "WORKER_CPUS": "1"}
        self.services = services(given | {"OBJECT_STORE_BYTES": "100000000"})
        self.containers, self._serials, self._servers = [], count(10), []
        self.client.mkdir()
        names = {"127.0.0.1": "localhost", f"{_NET}.1": "host"} | {
            f"{_NET}.{number}": name for name, number in _FIXED.items()
        }
        (folder / "hosts").write_text("".join(f"{address} {name}\n" for address, name in names.items()))
        for name, number in _FIXED.items():
            for host, outer, inner in (port.split(":") for port in self.services[name].get("ports", ())):
                ends = f"TCP-LISTEN:{outer},bind={host},fork,reuseaddr,nodelay", f"TCP:{_NET}.{number}:{inner},nodelay"
                self._servers.append(Command(["socat", *ends], os.environ, folder))

    def environment(self, home):
        postgres = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        path = os.pathsep.join([os.environ["PATH"], str(DOCKER / "bin"), str(postgres), "/usr/sbin"])
        own = {"PATH": path, "PYTHONPATH": str(ROOT), "LANG": "C.UTF-8", "HOME": str(home)}
        return image_environment() | own

    def lspray(self, *arguments, **environment):
        return self.on_host("lspray", *arguments, **environment)

    def on_host(self, *arguments, **environment):
        """A user's command on the host, who has the cluster's token and address."""
        given = {"RAY_AUTH_TOKEN": self.token, "RAY_AUTH_MODE": None, "LSPRAY_ADDRESS": "http://127.0.0.1:8265"}
        return Command(arguments, self.environment(self.client) | given | environment, self.client)

    def serve(self, folder):
        """The URL at which the containers find this folder of the client's."""
        self.server = server = self.on_host(
            "python", "-um", "http.server", "--bind", f"{_NET}.1", "--directory", folder, "8000"
        )
        self._servers.append(server)
        wait_for(lambda: "Serving" in server.output, "the file server")
        return f"http://{_NET}.1:8000"

    def up(self):
        """As `docker compose up --wait`: start what is missing, each service once those it depends on are healthy.

        What ends is restarted, a few times: on a busy machine a Ray node can give up waiting for its own agents.
        """
        restarts = count()

        def ready(name):
            return self.running(name) and all(container.healthy() for container in self.running(name))

        def step():
            for ended in [container for container in self.containers if container.ended]:
                assert next(restarts) < 5, f"{ended.service} keeps ending:\n{ended.log.read_text()[-3000:]}"
                self.kill(ended)
            for name, spec in self.services.items():
                missing = spec.get("deploy", {}).get("replicas", 1) - len(self.running(name))
                if missing and all(map(ready, spec.get("depends_on", ()))):
                    for serial in islice(self._serials, missing):
                        self.containers.append(Container(self, name, _FIXED.get(name, serial), serial))
            return all(map(ready, self.services))

        wait_for(step, "every service to be healthy", pause=1)

    def running(self, service):
        return [container for container in self.containers if container.service == service]

    def kill(self, *containers):
        for container in containers:
            container.kill()
            self.containers.remove(container)

    def down(self):
        self.kill(*self.containers)
        for server in self._servers:
            server.process.kill()
            server.end()
