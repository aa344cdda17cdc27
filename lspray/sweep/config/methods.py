"""The `methods` section: what each method holds fixed, and what it searches."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lspray.data.spec import Window
from lspray.errors import suggest
from lspray.pipeline.kinds import KINDS, METHODS
from lspray.pipeline.kinds.parameters import Parameter
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.sections import SearchOptions, parse
from lspray.sweep.config.space import Range, Space, number, read_axis, size

_MOST_SETTINGS = 1_000_000

_ONE_WINDOW = (
    "a method has one window, which is not searched; to compare windows, give each a method of its own, as in "
    "short: {method: uf, window: {length: 10}}"
)


@dataclass(frozen=True)
class Method:
    """`model` holds this method's own values of the `model` keys; `places` says where each key was written."""

    name: str
    base: str
    model: dict[str, Any]
    space: Space
    search: SearchOptions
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
        named = METHODS[self.base]
        return {**named.defaults, **shared, **self.model, **params, **named.fixed}

    def identity(self) -> list[Any]:
        axes = ", ".join(f"{name!r}: {axis.identity()}" for name, axis in self.space.items())
        return [self.name, self.base, self.model, list(self.space), f"{{{axes}}}", self.search.identity()]


def parameters(kinds: Iterable[str] = KINDS) -> dict[str, Parameter]:
    """Of these kinds together. Where two have one name, the earlier kind's counts."""
    return {"kind": Parameter(None, "fixed")} | dict(ChainMap(*(dict(KINDS[kind].parameters) for kind in kinds)))


def model_keys(kinds: Iterable[str] = KINDS) -> list[str]:
    return list(parameters(kinds))


def read_model(document: Document, keys: Keys, kinds: Iterable[str] = KINDS) -> dict[str, Any]:
    """A `model` section, whose values are held fixed."""
    known, written = parameters(kinds), document.mapping(keys)
    return {name: _fixed(document, (*keys, name), known.get(name, Parameter()), written[name]) for name in written}


def read_method(document: Document, name: str) -> Method:
    home = ("methods", name)
    written = dict(document.mapping(home))
    base = written.pop("method", name)
    if not isinstance(base, str) or base not in METHODS:
        advice = "" if base != name else " To use a name of your own, add a key such as 'method: uf'."
        raise document.error((*home, "method"), f"unknown method '{base}'; {suggest(str(base), METHODS)}{advice}")
    own_search = document.mapping((*home, "search"))
    search = parse(
        document,
        SearchOptions,
        document.mapping(("search",)) | own_search,
        lambda key: (*home, "search") if key in own_search else ("search",),
    )
    kinds = [name for name, kind in KINDS.items() if base in kind.methods]
    known, model = parameters(kinds) | dict(METHODS[base].parameters), read_model(document, (*home, "model"), kinds)
    places: dict[str, Keys] = {key: (*home, "model", key) for key in model}
    space: Space = {}
    for key, value in written.items():
        if key in ("search", "model"):
            continue
        places[key] = (*home, key)
        if key == "window" and isinstance(value, list):
            raise document.error(places[key], _ONE_WINDOW)
        if key in SearchOptions.model_fields and not (key == "window" and isinstance(value, dict | None)):
            raise document.error(places[key], f"put it under 'search', as in search: {{{key}: {value}}}")
        parameter = known.get(key, Parameter())
        if parameter.type == "fixed" or (parameter.type == "mapping" and isinstance(value, dict)):
            model[key] = _fixed(document, places[key], parameter, value)
        else:
            space[key] = read_axis(document, places[key], parameter, value)
    if len(kinds) == 1:
        model.setdefault("kind", kinds[0])
    method = Method(name, base, model, space, search, places)
    _check(document, method)
    return method


def _fixed(document: Document, keys: Keys, parameter: Parameter, value: Any) -> Any:
    name = str(keys[-1])
    if name == "kind" and str(value) not in KINDS:
        raise document.error(keys, f"unknown kind '{value}'; {suggest(str(value), KINDS)}")
    if name == "window" and value is not None:
        if isinstance(value, list) or (isinstance(value, dict) and any(isinstance(v, list) for v in value.values())):
            raise document.error(keys, _ONE_WINDOW)
        return parse(document, Window, document.mapping(keys), keys).model_dump()
    if isinstance(value, list | dict) and parameter.type not in ("fixed", "mapping"):
        raise document.error(keys, "this key takes one value; lists and ranges go directly under a method")
    return number(document, keys, parameter, value)


def _check(document: Document, method: Method) -> None:
    for key, place in method.places.items():
        if key in METHODS[method.base].fixed:
            free = [base for base in ("m3e", "softmax_margin", "uf") if key not in METHODS[base].fixed]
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
