"""SLURM's commands, and the batch script of a sweep."""

import getpass
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from lspray.errors import InputError, RunError

LOG = "job.log"
_WARNING_SECONDS = 60  # before the time limit, when the job is told to put itself back in the queue
_ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "BOOT_FAIL"}
_ENDED |= {"DEADLINE"}
_CPU_OPTIONS = re.compile(r"-[cs]|--(cpus-per|mincpus|exclusive|oversubscribe)")
_GPU_OPTIONS = re.compile(r"-G|--(gpus|gres)")
# The job could not be followed, or could not resume, if these were changed.
_OWN_OPTIONS = re.compile(r"-[aDeJnoW]|--(array|chdir|error|job-name|ntasks|open-mode|output|signal|wait$|wrap)")


class Request(NamedTuple):
    """What to ask SLURM for. `cpus` is the total over all nodes, or None for whole nodes; `gpus` is for each node."""

    nodes: int
    cpus: int | None
    gpus: int
    options: list[str]


class Queued(NamedTuple):
    """A job that SLURM knows. `reason` says why it waits."""

    state: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def read_options(text: str) -> list[str]:
    """Split the user's options for sbatch as a shell would. No shell ever sees them."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--sbatch: {str(error).lower()}") from None
    if words and not words[0].startswith("-"):
        raise InputError(f'--sbatch takes options of sbatch, such as "--partition=short"; got {words[0]}')
    for word in words:
        if _OWN_OPTIONS.match(word):
            raise InputError(f"--sbatch: lspray sets {word.partition('=')[0]} itself")
    return words


def batch_script(name: str, folder: Path, request: Request) -> str:
    """Return the script that runs the job in `folder`. The user's options come last, and so overrule the others."""
    if re.search(r"[%\\]", str(folder)):
        raise InputError("SLURM reads % and \\ in the path of a log as a pattern; choose a --store without them")
    lines = [
        [f"--job-name={name}"],
        [f"--nodes={request.nodes}", "--ntasks-per-node=1"],
        [f"--chdir={folder}", f"--output={LOG}", "--open-mode=append"],
        ["--requeue", f"--signal=B:USR1@{_WARNING_SECONDS}"],
    ]
    if not any(map(_CPU_OPTIONS.match, request.options)):
        lines.append([f"--cpus-per-task={math.ceil(request.cpus / request.nodes)}" if request.cpus else "--exclusive"])
    if request.gpus and not any(map(_GPU_OPTIONS.match, request.options)):
        lines.append([f"--gres=gpu:{request.gpus}"])
    if request.options:
        lines.append(request.options)
    directives = "".join(f"#SBATCH {' '.join(map(_quoted, words))}\n" for words in lines)
    return f"#!/bin/sh\n{directives}\nexec {shlex.join([sys.executable, '-m', 'lspray', 'slurm-job', str(folder)])}\n"


def _quoted(word: str) -> str:
    """Return a word as sbatch reads it from a directive. A line break would end the directive and start a command."""
    if not word.isprintable():
        raise InputError(f"a batch script cannot hold {word!r}, as it has a line break or a control character")
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def submit(script: Path) -> str:
    """Queue a batch script, and return its job's id."""
    try:
        return _call("sbatch", "--parsable", str(script)).splitlines()[-1].partition(";")[0]
    except RunError as error:
        raise InputError(f"{error}. Give the cluster's partition, account or limits with --sbatch") from None


def look_up(name: str, job_id: str) -> Queued | None:
    """Return a job's state, or None once SLURM has forgotten it, which is some minutes after its end."""
    listed = _call("squeue", "--noheader", "--states=all", f"--user={getpass.getuser()}", "--format=%i|%j|%T|%r")
    for line in listed.splitlines():
        if line.startswith(f"{job_id}|{name}|"):
            return Queued(*line.split("|", 3)[2:])
    return None


def cancel(job_id: str) -> None:
    _call("scancel", job_id)


def requeue(job_id: str) -> None:
    """Have SLURM end a running job and queue it again, under the same id."""
    _call("scontrol", "requeue", job_id)


def _call(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise InputError(f"there is no {command[0]} here; run this on a login node of the SLURM cluster") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
