"""The first release's functions for one fit, which `support.moved` serves under their old names."""

from typing import Any

from lspray.data.dataset import Index
from lspray.errors import InputError
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.kinds import KINDS, default_kind
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.kinds.members import Member, Members
from lspray.pipeline.recipe import Recipe

_LINEAR = {name: kind for name, kind in KINDS.items() if isinstance(kind, LinearKind)}
STRUCTURES = {name: kind.structures for name, kind in _LINEAR.items()}
FIXED = {name: method.fixed for name, method in LinearKind.methods.items()}
PIPELINE_KEYS = ("kind", "window", "summary", "standardize", "feature_map", "components", "gamma", "multiclass")


def estimator_class(kind: str) -> Any:
    return _LINEAR[kind].estimator_class()


def estimator_defaults(kind: str) -> dict[str, Any]:
    return dict(_LINEAR[kind].defaults)


def is_numeric(name: str) -> bool:
    tables = [kind.parameters for kind in _LINEAR.values()] + [each.parameters for each in LinearKind.methods.values()]
    return any(table[name].type in ("real", "whole") for table in tables if name in table)


def check_view(view: View) -> None:
    kind = _LINEAR[view.kind]
    if view.structure not in kind.structures:
        raise InputError(f"kind '{view.kind}' cannot learn {view.structure}; use kind: {default_kind(view.structure)}")
    for key in "window", "summary":
        if getattr(view, key) and key not in kind.takes:
            raise InputError(f"{key} does not apply to kind '{view.kind}'")


def train(recipe: Recipe, examples: Examples, threads: int = 1) -> list[Member]:
    trained = recipe.kind.train(recipe, examples, threads, None)
    assert isinstance(trained, Members)
    return trained.members


def predict(members: list[Member], examples: Examples) -> Index:
    return Members(members).predict(examples).values
