"""The sweep file, checked as far as that can be done without its data."""

from dataclasses import dataclass, field
from typing import Any

from lspray.data.paths import is_url, local_path
from lspray.data.spec import DataSpec
from lspray.errors import suggest
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.methods import Method, read_method, read_model, searched_length
from lspray.sweep.config.sections import Heading, ProtocolOptions, Resources, Scoring, SearchOptions, parse
from lspray.sweep.config.space import Space

_SECTIONS = ("data", "model", "conditions", "protocol", "search", "resources", "methods")
DEFAULT_CONDITION = "default"


@dataclass(frozen=True)
class Condition:
    """`data` and `model` are the sweep's, with this condition's on top. `places` is for the keys of `model`.

    `protocol` holds the condition's own keys, if it has that section. `space` has the window's length, if searched.
    """

    name: str
    data: DataSpec
    model: dict[str, Any]
    places: dict[str, Keys]
    scoring: Scoring = field(default_factory=Scoring)
    protocol: dict[str, Any] | None = None
    space: Space = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep:
    document: Document
    heading: Heading
    protocol: ProtocolOptions
    resources: Resources
    conditions: list[Condition]
    methods: list[Method]


def read_sweep(document: Document) -> Sweep:
    content = document.mapping((), (*Heading.model_fields, *_SECTIONS))
    headings = {key: value for key, value in content.items() if key not in _SECTIONS}
    heading = parse(document, Heading, {"name": document.default_name} | headings, ())
    protocol = parse(document, ProtocolOptions, document.mapping(("protocol",)), ("protocol",))
    resources = parse(document, Resources, document.mapping(("resources",)), ("resources",))
    parse(document, SearchOptions, document.mapping(("search",)), ("search",))
    names = list(document.mapping(("conditions",))) or [DEFAULT_CONDITION]
    conditions = [_read_condition(document, name, heading.data_dir) for name in names]
    methods = [read_method(document, name) for name in document.mapping(("methods",))]
    if not methods:
        raise document.error(("methods",), "name at least one method, as in methods: {lssvm: {C: [1, 10, 100]}}")
    for section, given in (("conditions", names), ("methods", [method.name for method in methods])):
        _check_names(document, section, given)
    if heading.use is not None and heading.use not in (given := [method.name for method in methods]):
        raise document.error(("use",), f"'{heading.use}' is not a method of this sweep; {suggest(heading.use, given)}")
    return Sweep(document, heading, protocol, resources, conditions, methods)


def _check_names(document: Document, section: str, names: list[str]) -> None:
    """Each becomes a folder, on file systems that ignore case too."""
    seen: set[str] = set()
    for name in names:
        if not name.strip() or not name.isprintable() or len(name) > 200:
            raise document.error((section, name), "a name needs 1 to 200 printable characters")
        if name.casefold() in seen:
            raise document.error((section, name), "another name differs from this one only in case; rename one")
        seen.add(name.casefold())


def _read_condition(document: Document, name: str, data_dir: str) -> Condition:
    home = ("conditions", name)
    written = document.mapping(home, ("data", "model", "protocol", *Scoring.model_fields))
    scoring = parse(document, Scoring, {key: written[key] for key in Scoring.model_fields if key in written}, home)
    protocol = document.mapping((*home, "protocol")) if "protocol" in written else None
    parse(document, ProtocolOptions, protocol or {}, (*home, "protocol"))
    shared, own = document.mapping(("data",)), document.mapping((*home, "data"))
    merged = shared | own
    if isinstance(shared.get("window"), dict) and isinstance(own.get("window"), dict):
        merged["window"] = shared["window"] | own["window"]
    merged["window"], space = searched_length(document, ("data", "window"), merged.get("window"))
    given = {key: value for key, value in merged.items() if value is not None}
    data = parse(document, DataSpec, given, lambda key: (*home, "data") if key in own or not shared else ("data",))
    model: dict[str, Any] = {"window": data.window.model_dump()} if data.window else {}
    if data.positive is not None:
        model["class_weight"] = "positive_ratio"
    places: dict[str, Keys] = {}
    for keys in ("model",), (*home, "model"):
        section = read_model(document, keys)
        model |= section
        places |= {key: (*keys, key) for key in section}
    return Condition(name, _anchored(data, document, data_dir), model, places, scoring, protocol, space)


def _anchored(data: DataSpec, document: Document, data_dir: str) -> DataSpec:
    """Data is looked for from `data_dir`, and a loader beside the sweep file."""
    start = data_dir if is_url(data_dir) else str(document.folder / local_path(data_dir))
    paths = {
        key: f"{start.rstrip('/')}/{path}"
        for key, path in data.data_paths().items()
        if not is_url(path) and not local_path(path).is_absolute()
    }
    return data.with_paths(paths).anchored(document.folder)
