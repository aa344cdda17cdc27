"""Programs written against the first release import as they did."""

import json
from importlib import import_module
from pathlib import Path

import pytest

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures/names-1.json").read_text())


def test_every_released_name_imports():
    missing = [
        f"{module}.{name}"
        for module, names in RELEASED.items()
        for name in names.split()
        if not hasattr(import_module(module), name)
    ]
    assert not missing


def test_a_name_that_never_was_is_refused():
    with pytest.raises(ImportError):
        from lspray.sweep.ledger import Journal  # noqa: F401
