"""The named methods: what each fixes of the one objective, and what it leaves to search."""

from dataclasses import dataclass
from typing import Any

from lspray.data.spec import Window
from lspray.errors import suggest
from lspray.pipeline.recipe import KINDS, PIPELINE_KEYS, estimator_defaults
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.sections import Search, parse
from lspray.sweep.config.space import Range, Space, number, read_axis, size

_MARGINAL = {"epsilon_h": 1.0, "alpha": 2.0, "beta": 0.0}
_MAXIMAL = {"epsilon_h": 0.0, "alpha": 2.0, "beta": 1.0}
_LIKELIHOOD = _MARGINAL | {"epsilon_y": 1.0, "loss": "none", "cost_matrix": None}
FIXED: dict[str, dict[str, Any]] = {
    "lssvm": _MAXIMAL,
    "m3e": {"epsilon_h": 1.0, "beta": 1.0},
    "mssvm": _MARGINAL,
    "epsilon": _MARGINAL | {"epsilon_y": 1.0},  # its parameter `epsilon` replaces both temperatures
    "hcrf": _LIKELIHOOD,
    "uf": {},
    "ssvm": _MAXIMAL | {"epsilon_y": 0.0},
    "crf": _LIKELIHOOD,
    "softmax_margin": _MARGINAL,
}
_MOST_SETTINGS = 1_000_000


@dataclass(frozen=True)
class Method:
    """`model` holds this method's own values of the `model` keys; `places` says where each key was written."""

    name: str
    base: str
    model: dict[str, Any]
    space: Space
    search: Search
    places: dict[str, Keys]

    @property
    def exhaustive(self) -> bool:
        """Whether every setting is tried once, which is also best when the budget covers them all."""
        return self.search.sampler == "grid" or size(self.space) <= self.search.trials

    @property
    def trials(self) -> int:
        return int(size(self.space)) if self.exhaustive else self.search.trials

    @property
    def window(self) -> int:
        """How many trials run at once. Only a search that learns from earlier trials has to wait for them."""
        waits = self.search.prune or (self.search.sampler == "tpe" and not self.exhaustive)
        return min(self.search.window, self.trials) if waits else self.trials

    def keys(self, shared: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
        """All `model` keys of one trial, given the condition's."""
        keys = {"epsilon_y": 0.01} | shared | self.model | params | FIXED[self.base]
        if "epsilon" in params:
            keys["epsilon_y"] = keys["epsilon_h"] = keys.pop("epsilon")
        return keys


def model_keys(kinds: tuple[str, ...] = KINDS) -> list[str]:
    return list(dict.fromkeys([*(key for kind in kinds for key in estimator_defaults(kind)), *PIPELINE_KEYS]))


def read_model(document: Document, keys: Keys) -> dict[str, Any]:
    """A `model` section, whose values are held fixed."""
    return {name: _fixed(document, (*keys, name), value) for name, value in document.mapping(keys).items()}


def read_method(document: Document, name: str) -> Method:
    home = ("methods", name)
    written = dict(document.mapping(home))
    base = written.pop("method", name)
    if not isinstance(base, str) or base not in FIXED:
        advice = "" if base != name else " To use a name of your own, add a key such as 'method: uf'."
        raise document.error((*home, "method"), f"unknown method '{base}'; {suggest(str(base), FIXED)}{advice}")
    own_search = document.mapping((*home, "search"))
    search = parse(
        document,
        Search,
        document.mapping(("search",)) | own_search,
        lambda key: (*home, "search") if key in own_search else ("search",),
    )
    model = read_model(document, (*home, "model"))
    places: dict[str, Keys] = {key: (*home, "model", key) for key in model}
    space: Space = {}
    for key, value in written.items():
        if key in ("search", "model"):
            continue
        places[key] = (*home, key)
        if key in Search.model_fields and not (key == "window" and isinstance(value, dict | None)):
            raise document.error(places[key], f"put it under 'search', as in search: {{{key}: {value}}}")
        if key in ("kind", "window", "cost_matrix") or (key == "class_weight" and isinstance(value, dict)):
            model[key] = _fixed(document, places[key], value)
        else:
            space[key] = read_axis(document, places[key], value)
    method = Method(name, base, model, space, search, places)
    _check(document, method)
    return method


def _fixed(document: Document, keys: Keys, value: Any) -> Any:
    name = str(keys[-1])
    if name == "kind" and value not in KINDS:
        raise document.error(keys, f"unknown kind '{value}'; {suggest(str(value), KINDS)}")
    if name == "window" and value is not None:
        return parse(document, Window, document.mapping(keys), keys).model_dump()
    if isinstance(value, list | dict) and name not in ("cost_matrix", "class_weight"):
        raise document.error(keys, "this key takes one value; lists and ranges go directly under a method")
    return number(document, keys, name, value)


def _check(document: Document, method: Method) -> None:
    for key, place in method.places.items():
        if key in FIXED[method.base]:
            free = [base for base in ("m3e", "softmax_margin", "uf") if key not in FIXED[base]]
            instead = "set 'epsilon'" if method.base == "epsilon" and key.startswith("epsilon") else None
            others = " or ".join(base for base in free if base != "softmax_margin" or key == "epsilon_y")
            raise document.error(place, f"{method.base} fixes {key}; remove it, or {instead or f'use {others}'}")
        if key == "epsilon" and (method.base != "epsilon" or key not in method.space):
            raise document.error(place, "epsilon goes directly under the method epsilon; use epsilon_h or epsilon_y")
    if method.search.sampler != "grid":
        return
    for key, axis in method.space.items():
        if isinstance(axis, Range):
            raise document.error(method.places[key], "a grid cannot cover a range; add 'points: 5', or use tpe")
    if size(method.space) > _MOST_SETTINGS:
        message = f"the grid has {size(method.space):,} settings, and the limit is {_MOST_SETTINGS:,}; use tpe"
        raise document.error(("methods", method.name), message)
