"""A SLURM cluster of two nodes, each in Linux namespaces of its own. Make it inside `containers.own_network()`.

The controller runs beside the tests. The nodes share the disk with them, but have their own temporary folders.
"""

import os
import secrets
import socket
import subprocess
from contextlib import suppress

import psutil

from tests.cluster.containers import ROOT, Command, wait_for

_CONTROLLER = "10.77.0.1"
NODES = {"node1": "10.77.0.11", "node2": "10.77.0.12"}
_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({controller})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=4000
SchedulerParameters=sched_interval=2
MessageTimeout=60
KillWait=10
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={names} NodeAddr={addresses} CPUs=1 RealMemory=4000
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, folder):
        self.folder, self._daemons = folder, []
        host = socket.gethostname().partition(".")[0]
        places = {"names": ",".join(NODES), "addresses": ",".join(NODES.values()), "controller": _CONTROLLER}
        (folder / "slurm.conf").write_text(_CONFIGURATION.format(host=host, folder=folder, **places))
        hosts = {"localhost": "127.0.0.1", host: _CONTROLLER} | NODES
        (folder / "hosts").write_text("".join(f"{address} {name}\n" for name, address in hosts.items()))
        (folder / "munge.key").write_bytes(secrets.token_bytes(64))
        (folder / "home").mkdir()
        self.environment = {
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "PYTHONPATH": str(ROOT),
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "SLURM_CONF": str(folder / "slurm.conf"),
        }

    def up(self):
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._start("munged", "--foreground", "--force", f"--socket={self.folder}/munge.socket", *files)
        wait_for((self.folder / "munge.socket").exists, "munge")
        self._start("slurmctld", "-D")
        for name, address in NODES.items():
            self._start_node(name, address)
        wait_for(lambda: self.ask("sinfo", "-h", "-p", "usual", "-o", "%D %T") == "2 idle", "the nodes", pause=1)

    def down(self):
        for daemon in self._daemons:
            daemon.process.kill()
            daemon.end()

    def ask(self, *command):
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        return done.stdout.strip()

    def lspray(self, *arguments):
        """A user's command on the login node."""
        return Command(["python", "-m", "lspray", *arguments], self.environment | {"TMPDIR": "/srv"}, self.folder)

    def processes(self):
        """The command lines of all that runs on the nodes."""
        lines = []
        for daemon in self._daemons:
            for process in psutil.Process(daemon.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    lines.append(" ".join(process.cmdline()))
        return "\n".join(lines)

    def _start(self, *command):
        self._daemons.append(Command(command, self.environment, self.folder))
        return self._daemons[-1]

    def _start_node(self, name, address):
        steps = [
            f"hostname {name}",
            f"mount --bind {self.folder}/hosts /etc/hosts",
            "[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf",
            "mount -t tmpfs none /srv; mount -t tmpfs none /dev/shm",
            "until ip link set eth0 up 2>/dev/null; do sleep 0.1; done",
            f"ip link set lo up; ip addr add {address}/24 dev eth0",
            f"slurmd -D -N {name}; exit",  # the shell stays as process 1, and reaps orphans
        ]
        namespaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
        node = self._start("unshare", *namespaces, "sh", "-ec", "\n".join(steps))
        (first,) = wait_for(psutil.Process(node.process.pid).children, f"{name}'s namespaces")
        cable = f"link add name {name} type veth peer name eth0 netns {first.pid}\nlink set {name} master hub up"
        subprocess.run(["ip", "-batch", "-"], input=cable, text=True, check=True)
