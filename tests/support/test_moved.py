"""Programs written against the first release import as they did."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from lspray.data import DataSpec, load
from lspray.errors import InputError

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures/names-1.json").read_text())


def test_every_released_name_imports():
    missing = [
        f"{module}.{name}"
        for module, names in RELEASED.items()
        for name in names.split()
        if not hasattr(import_module(module), name)
    ]
    assert not missing


def test_a_fit_is_done_by_the_first_release_s_functions():
    from lspray.pipeline.metrics import Metric
    from lspray.pipeline.training import predict, train

    from lspray.pipeline.examples import check_view, represent
    from lspray.pipeline.recipe import estimator_class, estimator_defaults, resolve

    data = load(DataSpec(builtin="digits", samples=60), 0)
    recipe = resolve(model={"kind": "latent", "C": 100}, data=data, seed=0)
    examples = represent(data, recipe.view)
    members = train(recipe, examples, threads=1)
    assert type(members[0].estimator) is estimator_class("latent")
    assert members[0].estimator.tol == estimator_defaults("latent")["tol"]
    assert Metric("error", data).loss(np.arange(60), predict(members, examples)) < 0.1
    with pytest.raises(InputError, match="use kind: latent"):
        check_view(recipe.view._replace(kind="chain"))


def test_a_name_that_never_was_is_refused():
    with pytest.raises(ImportError):
        from lspray.sweep.ledger import Journal  # noqa: F401
