"""Read users' files; features; splits. Names load on first use, so that a worker imports no reader."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lspray.data.dataset import Dataset
    from lspray.data.findings import DataWarning
    from lspray.data.loading import load, load_unlabelled
    from lspray.data.spec import DataSpec

__all__ = ["DataSpec", "DataWarning", "Dataset", "load", "load_unlabelled"]
_HOMES = {"DataSpec": "spec", "DataWarning": "findings", "Dataset": "dataset"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'lspray.data' has no attribute {name!r}")
    return getattr(import_module(f"lspray.data.{_HOMES.get(name, 'loading')}"), name)
