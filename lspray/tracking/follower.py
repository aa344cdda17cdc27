"""The mirror's own process: it writes the driver's entries in order, and notes what MLflow would not take."""

import os
import time
from collections import Counter, deque
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from filelock import FileLock

from lspray.support.process import CLOSED, Pipe, to_parent
from lspray.support.redact import remember
from lspray.tracking.entries import Entry
from lspray.tracking.errors import describe, is_passing
from lspray.tracking.runs import Mirrored
from lspray.tracking.target import SETTINGS, Target
from lspray.tracking.views import run_page
from lspray.tracking.writer import Writer

_RESTART_SECONDS = 45  # after the last fit, how long a server that has been seen is given to come back
_TRIES = 3  # of what fails for a cause that is not known to pass
_MOST_REFUSED = 20  # runs, before the rest are given up too
_MOST_NAMED = 8


class _Gap(NamedTuple):
    what: str
    cause: str
    passing: bool


def main() -> None:
    pipe = to_parent()
    match pipe.receive():
        case ("prepare", target):
            remember(target.given)
            if not target.given:
                _skip_disk_waits()
            serve(pipe, target)
    os._exit(0)  # sooner than MLflow's exit handlers


def serve(pipe: Pipe, target: Target) -> None:
    """Touches no store until the sweep starts, which bad input may yet prevent."""
    with suppress(Exception):  # it comes again with the first write, which reports it
        os.environ.update(SETTINGS)
        import_module("lspray.tracking.pyfunc")
        if not target.is_server:
            import_module("mlflow.store.tracking.sqlalchemy_store")
    match pipe.receive():
        case ("start", sweep, folder):
            with suppress(Exception):
                if not target.given and (note := target.repair()):
                    pipe.send("note", note)
            # The mirror of a driver that was killed may still be ending its last write.
            with FileLock(folder / ".mirror.lock"):
                Follower(pipe, target, sweep).follow()


def _skip_disk_waits() -> None:
    """A power cut can then undo the store's last few writes, which the next run makes again from the ledger."""
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))


class Follower:
    def __init__(self, pipe: Pipe, target: Target, sweep: Mirrored) -> None:
        self._pipe, self._target, self._sweep = pipe, target, sweep
        self._writer: Writer | None = None
        self._waiting = deque[Entry]()
        self._progress: Entry | None = None
        self._parents: dict[str, Entry] = {}
        self._unattached: dict[str, tuple[Entry, _Gap]] = {}
        self._gaps: list[_Gap] = []
        self._seen = self._finishing = False

    def follow(self) -> None:
        self._write_all()
        if self._writer:
            self._attach_again()
            with suppress(Exception):
                self._writer.tidy()
        gaps = self._gaps + [gap for _, gap in self._unattached.values()]
        self._pipe.send("ended", _summary(gaps), not all(gap.passing for gap in gaps))

    def _write_all(self) -> None:
        failing_since, tries = None, 0
        while not self._pipe.closed.is_set():
            self._receive()
            if self._finishing and not self._waiting:
                return
            try:
                self._write_next()
                failing_since, tries = None, 0
                continue
            except Exception as error:
                cause, passing = describe(error), is_passing(error)
            # The write may have landed all the same, so what MLflow holds is read again.
            connected, self._writer = bool(self._writer), None
            failing_since, tries = failing_since or time.monotonic(), 0 if passing else tries + 1
            if passing or tries >= _TRIES:
                self._pipe.send("trouble", "the runs", cause)
            patient = self._seen and time.monotonic() - failing_since < _RESTART_SECONDS
            if tries >= _TRIES and connected and self._can_skip():
                self._gaps.append(_Gap(f"the run '{self._waiting.popleft().title}'", cause, False))
                tries = 0
            elif tries >= _TRIES or (passing and self._finishing and not patient):
                return self._gaps.append(_Gap("the results" if self._seen else "the whole sweep", cause, passing))
            self._pipe.closed.wait(1 if passing else 0.2)

    def _can_skip(self) -> bool:
        return bool(self._waiting) and self._waiting[0].key != self._sweep.key and len(self._gaps) < _MOST_REFUSED

    def _receive(self) -> None:
        while (message := self._pipe.receive(0 if self._busy else None)) not in (None, CLOSED):
            match message:
                case ("write", entry):
                    self._waiting.append(entry)
                case ("progress", entry):
                    self._progress = entry
                case _:
                    self._finishing = True

    @property
    def _busy(self) -> bool:
        return bool(self._waiting or self._progress or self._finishing)

    def _write_next(self) -> None:
        self._writer = writer = self._writer or Writer(self._target, self._sweep)
        self._seen = True
        if self._waiting:
            self._write(writer, self._waiting[0])
            self._waiting.popleft()
            if self._finishing:
                self._pipe.send("working")
        if progress := self._progress:
            self._progress = None
            writer.progress(progress)

    def _write(self, writer: Writer, entry: Entry) -> None:
        if entry.tags["level"] != "trial":
            self._parents[entry.key] = entry
        if entry.parent and entry.parent not in writer.runs:  # it was deleted while the sweep ran
            self._write(writer, self._parents[entry.parent])
        writer.write(entry)
        if not entry.parent:
            run, server = writer.runs[entry.key].id, self._target.browser_url
            self._pipe.send("run", run, server and run_page(server, writer.experiment, run))
        if entry.files or entry.model:
            self._attach(writer, entry)

    def _attach(self, writer: Writer, entry: Entry) -> None:
        """A failure here holds up no other run."""
        try:
            writer.attach(entry)
            self._unattached.pop(entry.key, None)
        except Exception as error:
            what = f"the model of '{entry.title}'" if entry.model else "the report and the other files"
            self._unattached[entry.key] = entry, _Gap(what, describe(error), is_passing(error))
            self._pipe.send("trouble", "files and models", describe(error))
            with suppress(Exception):
                writer.note_missing(entry, describe(error))

    def _attach_again(self) -> None:
        assert self._writer
        give_up, rounds = time.monotonic() + _RESTART_SECONDS, Counter[str]()
        while time.monotonic() < give_up:
            due = [entry for entry, gap in self._unattached.values() if gap.passing or rounds[entry.key] < _TRIES - 1]
            if not due or self._pipe.closed.wait(1):
                return
            for entry in due:
                rounds[entry.key] += 1
                self._attach(self._writer, entry)
                self._pipe.send("working")


def _summary(gaps: list[_Gap]) -> str:
    """With the cause of the first that will not pass."""
    if not gaps:
        return ""
    named = [gap.what for gap in gaps[:_MOST_NAMED]]
    if len(gaps) > _MOST_NAMED:
        named.append(f"{len(gaps) - _MOST_NAMED} more")
    return f"{', '.join(named)} ({min(gaps, key=lambda gap: gap.passing).cause})"
