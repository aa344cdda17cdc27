"""Loading what a report needs: early, and without leaving a folder among the user's settings."""

import os
import sys
import threading
from importlib import import_module
from pathlib import Path

from lspray.report.templates import environment


def prepare_report() -> None:
    """Load libraries and templates in a thread, so that a `write_report` after other work need not wait for them."""
    keep_to_cache()
    threading.Thread(target=_load, name="prepare the report").start()


def _load() -> None:
    for module in "lspray.report.sections", "lspray.report.figure_files", "pyarrow.csv", "lspray.report.evidence.cards":
        import_module(module)
    for template in (
        "report.html",
        "report_parts.html",
        "report.css",
        "evidence.html",
        "evidence_parts.html",
    ):
        environment().get_template(template)


def keep_to_cache() -> None:
    """matplotlib makes its settings folder on import. For a user who has none, its cache folder serves as that."""

    def folder(variable: str, usual: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / usual, "matplotlib")

    if sys.platform == "linux" and not os.access(folder("XDG_CONFIG_HOME", ".config"), os.F_OK):
        os.environ.setdefault("MPLCONFIGDIR", str(folder("XDG_CACHE_HOME", ".cache")))
