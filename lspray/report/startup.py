"""Importing matplotlib: early, and without leaving a folder among the user's settings."""

import os
import sys
import threading
from importlib import import_module
from pathlib import Path


def prepare_report() -> None:
    """Import matplotlib in a thread, so that a `write_report` after other work need not wait for it."""
    keep_to_cache()
    threading.Thread(target=import_module, args=["lspray.report.figures"], name="import matplotlib").start()


def keep_to_cache() -> None:
    """matplotlib makes its settings folder on import. For a user who has none, its cache folder serves as that."""

    def folder(variable: str, usual: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / usual, "matplotlib")

    if sys.platform == "linux" and not os.access(folder("XDG_CONFIG_HOME", ".config"), os.F_OK):
        os.environ.setdefault("MPLCONFIGDIR", str(folder("XDG_CACHE_HOME", ".cache")))
