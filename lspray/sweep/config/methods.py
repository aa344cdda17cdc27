"""The `methods` section: what each method holds fixed, and what it searches."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from typing import Any

from lspray.data.paths import local_path
from lspray.data.window_spec import Window
from lspray.errors import BadKey, suggest
from lspray.pipeline.kinds import KINDS, METHODS
from lspray.pipeline.kinds.parameters import written_parameter
from lspray.pipeline.parameters import DefaultSpace, Parameter
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.sections import EnsembleOptions, SearchOptions, parse
from lspray.sweep.config.space import Range, Space, Values, number, read_axis, size, spaced

ENSEMBLE, LENGTH = "ensemble", "window.length"
COVARIATES_ONLY = "covariates_only"
_ON_COVARIATES = "hcrf"  # with one candidate, the usual linear model of each task
_MOST_SETTINGS = 1_000_000
_GRID_POINTS = 5  # of a default range
_LENGTH = Parameter(type="whole")
_ONE_WINDOW = (
    "only a window's length is searched, as in uf: {window: {length: [10, 20]}}; to compare windows that differ "
    "otherwise, give each a method of its own, as in short: {method: uf, window: {length: 10}}"
)


@dataclass(frozen=True)
class Method:
    """`model` holds this method's own values of the `model` keys; `places` says where each key was written.

    `arguments` are the parameters that only this method has, such as another library's. `start` has the settings to
    try first. An ensemble's `model` holds `of` and `members`.
    """

    name: str
    base: str
    model: dict[str, Any]
    space: Space
    search: SearchOptions
    places: dict[str, Keys]
    arguments: dict[str, Parameter] = field(default_factory=dict)
    start: tuple[dict[str, Any], ...] = ()
    covariates_only: bool = False  # it sees nothing of an example but its covariates

    @property
    def most_members(self) -> int:
        return self.model["members"] if self.base == ENSEMBLE else 1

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
        own = self.model | params
        arguments = {name: own.pop(name) for name in list(own) if name in self.arguments}
        keys = {**named.defaults, **shared, **own, **named.fixed}
        if LENGTH in keys:
            keys["window"] = {"stride": 1, "pool": None} | (keys.get("window") or {}) | {"length": keys.pop(LENGTH)}
        if arguments and isinstance(given := keys.get("arguments") or {}, dict):
            keys["arguments"] = given | arguments
        return keys

    def filled(self, document: Document, default: DefaultSpace, shared: dict[str, Any]) -> "Method":
        """With the default's axes for what neither the method nor `shared` gives, and its portfolio after `start`."""
        named = METHODS[self.base]
        known = parameters([self.keys(shared, {})["kind"]]) | dict(named.parameters)
        given = {*self.model, *self.space, *named.fixed, *(set(shared) - set(self.arguments))}
        space = dict(self.space)
        for key, axis in default.axes.items():
            if key not in given:
                parameter = (
                    written_parameter(self.arguments[key].default, axis) if key in self.arguments else known[key]
                )
                axis = read_axis(document, ("methods", self.name, key), parameter, axis)
                space[key] = _gridded(axis, parameter) if self.search.sampler == "grid" else axis
        points = [{k: v for k, v in point.items() if k in space and space[k].holds(v)} for point in default.portfolio]
        # The method's own lists take turns.
        lists = {key: axis.values for key, axis in self.space.items() if isinstance(axis, Values)}
        points = [
            {key: values[i % len(values)] for key, values in lists.items()} | p for i, p in enumerate(points) if p
        ]
        start = [*self.start, *points]
        return replace(self, space=space, start=tuple(p for i, p in enumerate(start) if p not in start[:i]))

    def identity(self) -> list[Any]:
        axes = ", ".join(f"{name!r}: {axis.identity()}" for name, axis in self.space.items())
        parts = [self.name, self.base, self.model, list(self.space), f"{{{axes}}}", self.search.identity()]
        if self.covariates_only:
            parts.append(COVARIATES_ONLY)
        return [*parts, self.start] if self.start else parts


def _gridded(axis: Values | Range, parameter: Parameter) -> Values:
    return axis if isinstance(axis, Values) else Values(spaced(axis, _GRID_POINTS, parameter), ordered=True)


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
    base = written.pop("method", "estimator" if "estimator" in written else name)
    covariates_only = COVARIATES_ONLY in (name, base)
    if base == COVARIATES_ONLY:
        base = _ON_COVARIATES
    if base == ENSEMBLE:
        return _read_ensemble(document, name, written)
    if not isinstance(base, str) or base not in METHODS:
        advice = "" if base != name else " To use a name of your own, add a key such as 'method: uf'."
        known_names = suggest(str(base), [*METHODS, ENSEMBLE, COVARIATES_ONLY])
        raise document.error((*home, "method"), f"unknown method '{base}'; {known_names}{advice}")
    own_search = document.mapping((*home, "search"))
    search = parse(
        document,
        SearchOptions,
        document.mapping(("search",)) | own_search,
        lambda key: (*home, "search") if key in own_search else ("search",),
    )
    kinds = [name for name, kind in KINDS.items() if base in kind.methods]
    written |= _estimator_path(document, written)
    try:
        arguments = dict(KINDS[kinds[0]].own_parameters(written))
    except BadKey as error:
        raise document.error((*home, error.key), str(error)) from None
    known = parameters(kinds) | dict(METHODS[base].parameters) | arguments | {LENGTH: _LENGTH}
    model = read_model(document, (*home, "model"), kinds)
    places: dict[str, Keys] = {key: (*home, "model", key) for key in model}
    space: Space = {}
    for key, value in written.items():
        if key in ("search", "model", "start"):
            continue
        places[key] = (*home, key)
        if key == "window" and key not in arguments and isinstance(value, list):
            raise document.error(places[key], _ONE_WINDOW)
        is_searchs = key in SearchOptions.model_fields and key not in arguments
        if is_searchs and not (key == "window" and isinstance(value, dict | None)):
            raise document.error(places[key], f"put it under 'search', as in search: {{{key}: {value}}}")
        parameter = known.get(key, Parameter())
        if key == "window" and key not in arguments:
            value, lengths = searched_length(document, places[key], value)
            space |= lengths
        if _is_fixed(parameter, value):
            model[key] = _fixed(document, places[key], parameter, value)
        else:
            space[key] = read_axis(document, places[key], parameter, value)
    if len(kinds) == 1:
        model.setdefault("kind", kinds[0])
    start = _read_start(document, (*home, "start"), written.get("start") or [], space, known)
    method = Method(name, base, model, space, search, places, arguments, start, covariates_only)
    _check(document, method)
    return method


def searched_length(document: Document, keys: Keys, window: Any) -> tuple[Any, Space]:
    """A window whose length is a list or a range, as the shortest such window and that axis."""
    if not isinstance(window, dict) or not isinstance(window.get("length"), list | dict):
        return window, {}
    axis = read_axis(document, (*keys, "length"), _LENGTH, window["length"])
    return window | {"length": min(axis.extremes)}, {LENGTH: axis}


def _is_fixed(parameter: Parameter, value: Any) -> bool:
    if parameter.type == "names":
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return parameter.type == "fixed" or (parameter.type == "mapping" and isinstance(value, dict))


def _estimator_path(document: Document, written: dict[str, Any]) -> dict[str, str]:
    """A class of the user's own may lie beside the sweep file."""
    if not isinstance(name := written.get("estimator") or written.get("scorer"), str):
        return {}
    folder = str(document.folder / local_path(str(written.get("estimator_path") or ".")))
    found = PathFinder.find_spec(name.replace(":", ".").partition(".")[0], [folder])
    return {"estimator_path": folder} if found or "estimator_path" in written else {}


def _read_start(document: Document, keys: Keys, written: Any, space: Space, known: dict[str, Parameter]) -> Any:
    if not isinstance(written, list) or not all(isinstance(point, dict) for point in written):
        raise document.error(keys, "start lists settings to try first, as in start: [{C: 10}, {C: 100}]")
    points = []
    for i, point in enumerate(written):
        document.refuse_unknown((*keys, i), point, space)
        points.append({key: number(document, (*keys, i, key), known[key], value) for key, value in point.items()})
        if outside := [key for key, value in points[-1].items() if not space[key].holds(value)]:
            raise document.error(
                (*keys, i), f"{outside[0]} is outside what the method searches; widen that, or drop this"
            )
    return tuple(point for i, point in enumerate(points) if point not in points[:i])


def _read_ensemble(document: Document, name: str, written: dict[str, Any]) -> Method:
    """Of the methods that are no ensembles themselves."""
    home = ("methods", name)
    others = [
        other
        for other in document.mapping(("methods",))
        if document.mapping(("methods", other)).get("method", other) != ENSEMBLE
    ]
    options = parse(document, EnsembleOptions, written, home)
    for other in options.of:
        if other not in others:
            raise document.error(
                (*home, "of"), f"'{other}' is not another method of this sweep; {suggest(other, others)}"
            )
    if not others:
        raise document.error(home, "an ensemble mixes the sweep's other methods, and there are none")
    model = {"of": [other for other in others if other in (options.of or others)], "members": options.members}
    return Method(name, ENSEMBLE, model, {}, SearchOptions(), {})


def _fixed(document: Document, keys: Keys, parameter: Parameter, value: Any) -> Any:
    name = str(keys[-1])
    if name == "kind" and str(value) not in KINDS:
        raise document.error(keys, f"unknown kind '{value}'; {suggest(str(value), KINDS)}")
    if name == "window" and value is not None:
        if isinstance(value, list) or (isinstance(value, dict) and any(isinstance(v, list) for v in value.values())):
            raise document.error(keys, _ONE_WINDOW)
        return parse(document, Window, value if isinstance(value, dict) else document.mapping(keys), keys).model_dump()
    if isinstance(value, list | dict) and parameter.type not in ("fixed", "mapping", "names"):
        raise document.error(keys, "this key takes one value; lists and ranges go directly under a method")
    return number(document, keys, parameter, value)


def _check(document: Document, method: Method) -> None:
    for key, place in method.places.items():
        if key in METHODS[method.base].fixed:
            free = [base for base in ("m3e", "softmax_margin", "uf") if key not in METHODS[base].fixed]
            instead = "set 'epsilon'" if method.base == "epsilon" and key.startswith("epsilon") else None
            others = " or ".join(base for base in free if base != "softmax_margin" or key == "epsilon_y")
            raise document.error(place, f"{method.base} fixes {key}; remove it, or {instead or f'use {others}'}")
        if key == "epsilon" and key not in method.arguments and (method.base != "epsilon" or key not in method.space):
            raise document.error(place, "epsilon goes directly under the method epsilon; use epsilon_h or epsilon_y")
    if method.search.sampler != "grid":
        return
    for key, axis in method.space.items():
        if isinstance(axis, Range):
            raise document.error(
                method.places.get(key, ("methods", method.name)),
                "a grid cannot cover a range; add 'points: 5', or use tpe",
            )
    if size(method.space) > _MOST_SETTINGS:
        message = f"the grid has {size(method.space):,} settings, and the limit is {_MOST_SETTINGS:,}; use tpe"
        raise document.error(("methods", method.name), message)
