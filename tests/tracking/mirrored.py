"""Whole sweeps with real fits and a real MLflow, all in this process: no Ray, and the mirror in a thread."""

import os
import threading
from unittest.mock import patch

from lspray import run_sweep
from lspray.support.process import Pipe
from lspray.tracking.follower import serve
from tests.sweep import small


class Pool(small.ShuffledPool):
    def __init__(self, *_, **__):
        super().__init__()

    def close(self):
        pass


class Thread(Pipe):
    def __init__(self, *_):
        ends = [(os.fdopen(read, "rb"), os.fdopen(write, "wb")) for read, write in (os.pipe(), os.pipe())]
        super().__init__(ends[0][0], ends[1][1])
        self._thread = threading.Thread(target=self._follow, args=(Pipe(ends[1][0], ends[0][1]),), daemon=True)
        self._thread.start()

    @staticmethod
    def _follow(pipe):
        with pipe._writer:
            serve(pipe, pipe.receive()[1])

    def last_words(self):
        return ""

    def stop(self, patience):
        self._writer.close()
        self._thread.join()


def run(sweep, store, **options):
    with patch("lspray.sweep.run.RayPool", Pool), patch("lspray.tracking.mirror.Child", Thread):
        return run_sweep(sweep, store, **options)


def tiny(folder, **changes):
    """Two searches and a final one, of two trials each."""
    (folder / "bags.csv").exists() or small.write_bags(folder / "bags.csv")
    data = {"path": str(folder / "bags.csv"), "ignore": ["person", "fold"], "label_type": "text"}
    methods, protocol = {"m3e": {"alpha": [2, "inf"], "C": 10}}, {"folds": 2, "inner_folds": 2}
    return {"name": "tiny", "data": data, "protocol": protocol, "methods": methods} | changes


def at_level(runs, level):
    return sorted((run for run in runs if run.data.tags["level"] == level), key=lambda run: run.info.run_name)
