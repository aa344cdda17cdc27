"""Code that a sweep or a model file names: importing it, and whether the user trusts it."""

import os
import sys
from importlib import import_module
from typing import Any

from lspray.pipeline.kinds.parameters import BadKey

TRUST = "LSPRAY_TRUST"


def import_named(key: str, name: str, folder: str | None, example: str) -> Any:
    """`name` was written under `key`. `folder` is searched after the installed packages."""
    module, _, member = name.replace(":", ".").rpartition(".")
    if folder and folder not in sys.path:
        sys.path.append(folder)
    try:
        return getattr(import_module(module), member)
    except Exception as error:
        advice = f"; give the module too, as in {example}" * (not module)
        raise BadKey(key, f"cannot import {name} ({type(error).__name__}: {error}){advice}") from None


def is_trusted(dotted: str) -> bool:
    return dotted.startswith(tuple(f"{package}." for package in os.environ.get(TRUST, "").replace(",", " ").split()))
