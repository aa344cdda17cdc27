"""A sweep file as plain data that remembers its lines, so that every complaint can name one."""

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from lspray.errors import InputError, suggest
from lspray.support.redact import redact

Keys = tuple[str | int, ...]
_MOST_BYTES, _MOST_VALUES = 4 << 20, 1_000_000
_BACKSLASH = "in double quotes a backslash starts an escape, so write a Windows path in single quotes or with /"
_NO_BREAK = "the file has a no-break space (U+00A0), as text copied from a web page may; type a plain space instead"
_SCALARS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_TEXT = {f"tag:yaml.org,2002:{name}" for name in ("str", "timestamp", "value")}


@dataclass
class Document:
    """`folder` is what relative paths start from. `places` says where each key was written."""

    content: dict[str, Any]
    source: str
    folder: Path
    default_name: str
    places: dict[Keys, str] = field(default_factory=dict)

    def error(self, keys: Keys, message: str) -> InputError:
        written = next((keys[:end] for end in range(len(keys), 0, -1) if keys[:end] in self.places), None)
        place = self.places[written] if written else self.source
        where = ".".join(key for key in keys if isinstance(key, str))
        return InputError(redact(f"{place}: {where}: {message}" if where else f"{place}: {message}"))

    def mapping(self, keys: Keys, known: Iterable[str] | None = None) -> dict[str, Any]:
        """The mapping at `keys`, empty if it is left out. It may have only the `known` keys."""
        value = self.mapping(keys[:-1]).get(str(keys[-1])) if keys else self.content
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise self.error(keys, f"expected keys and values, as in {{key: value}}; got {value!r}")
        if known is not None:
            self.refuse_unknown(keys, value, known)
        return value

    def refuse_unknown(self, keys: Keys, names: Iterable[str], known: Iterable[str]) -> None:
        known = list(known)
        for name in names:
            if name not in known:
                advice = "put a space after the colon" if ":" in name else suggest(name, known)
                raise self.error((*keys, name), f"unknown key '{name}'; {advice}")

    def set(self, assignment: str) -> None:
        """Apply `--set KEY=VALUE`: a dotted key, and a YAML value."""
        dotted, equals, text = assignment.partition("=")
        place = f"--set {dotted}"
        if not equals or not dotted:
            raise InputError(f"{place}: write KEY=VALUE, as in --set search.trials=50")
        value = _parse(text, place, {})
        parent, keys, rest = self.content, list[str](), dotted
        while rest not in parent and "." in rest:
            # A key such as "noise 0.5" has a dot of its own.
            key = max((key for key in parent if rest.startswith(f"{key}.")), key=len, default=rest.partition(".")[0])
            if not isinstance(parent.get(key), dict):
                parent[key] = {}
                self.places[(*keys, key)] = place
            parent, keys, rest = parent[key], [*keys, key], rest[len(key) + 1 :]
        if rest in ("path", "test_path", "data_dir") and isinstance(value, str) and Path(value).exists():
            value = str(Path(value).absolute())
        parent[rest], path = value, (*keys, rest)
        self.places = {at: line for at, line in self.places.items() if at[: len(path)] != path} | {path: place}


def read(sweep: str | Path | Mapping[str, Any], assignments: Iterable[str] = ()) -> Document:
    if isinstance(sweep, Mapping):
        document = Document(_plain(sweep), "the sweep", Path.cwd(), "sweep")
    else:
        path, places = Path(sweep), dict[Keys, str]()
        content = _parse(_bytes(path), str(path), places)
        if not isinstance(content, dict):
            raise InputError(f"{path}: a sweep file has keys such as 'data' and 'methods'; `lspray init` writes one")
        document = Document(content, str(path), path.absolute().parent, path.stem, places)
    for assignment in assignments:
        document.set(assignment)
    return document


def _bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the sweep file: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"{path}: a sweep file may have {_MOST_BYTES >> 20} MiB at most; is this the data file?")
    return content


def _plain(value: Any) -> Any:
    """What Python callers pass, as a file would have it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else copy.copy(value)


def _parse(text: str | bytes, source: str, places: dict[Keys, str]) -> Any:
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        return None if root is None else _Builder(source, places, yaml.constructor).build(root, ())
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        advice = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        if "escape" in f"{error.problem}":
            advice = f"; {_BACKSLASH}"
        elif "\xa0" in ((error.problem_mark and error.problem_mark.buffer) or ""):
            advice = f"; {_NO_BREAK}"
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}{context}{advice}") from None
    except YAMLError as error:
        raise InputError(f"{source}: not YAML text; save it as UTF-8 ({str(error).splitlines()[0]})") from None
    except RecursionError:
        raise InputError(f"{source}: a value holds itself, or is nested too deeply") from None


@dataclass
class _Builder:
    """Keys are kept as written, so a class named 007 or true can be one."""

    source: str
    places: dict[Keys, str]
    constructor: SafeConstructor
    built: int = 0

    def place(self, node: Node) -> str:
        return f"{self.source}, line {node.start_mark.line + 1}"

    def refuse_no_break(self, node: Node) -> None:
        """Where a plain space would have been YAML's own. Within a name it is the user's text."""
        if not getattr(node, "style", None) and re.search(r"^\xa0|[:,]\xa0|\xa0$", node.value):
            raise InputError(f"{self.place(node)}: {_NO_BREAK}")

    def build(self, node: Node, keys: Keys) -> Any:
        self.built += 1
        if self.built > _MOST_VALUES:
            raise InputError(f"{self.source}: its aliases expand to more than {_MOST_VALUES:,} values")
        if isinstance(node, MappingNode):
            return self.mapping(node, keys)
        if isinstance(node, SequenceNode):
            self.places |= {(*keys, i): self.place(item) for i, item in enumerate(node.value)}
            return [self.build(item, (*keys, i)) for i, item in enumerate(node.value)]
        if str(node.tag) not in _SCALARS | _TEXT:
            raise InputError(f"{self.place(node)}: the tag {node.tag} is not allowed in a sweep file")
        if (
            getattr(node, "style", None) == '"'
            and keys
            and str(keys[-1]).endswith(("path", "dir", "root"))
            and not node.value.isprintable()
        ):
            raise InputError(f"{self.place(node)}: {_BACKSLASH}")
        self.refuse_no_break(node)
        # A label or a column such as 007 is not the number 7.
        if str(node.tag) in _TEXT or (len(node.value) > 1 and node.value.isdigit() and node.value[0] == "0"):
            return node.value
        try:
            return self.constructor.construct_object(node)
        except (ValueError, KeyError):
            raise InputError(f"{self.place(node)}: '{node.value}' is not what its tag says") from None

    def mapping(self, node: MappingNode, keys: Keys) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise InputError(f"{self.place(key)}: a key must be a name")
            self.refuse_no_break(key)
            if str(key.tag).endswith(":merge"):
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(other, MappingNode):
                        raise InputError(f"{self.place(key)}: << merges keys and values only")
                    merged = self.build(other, keys) | merged
                continue
            if key.value in own:
                first = self.places[(*keys, key.value)].rpartition(", ")[2]
                raise InputError(
                    f"{self.place(key)}: duplicate key '{key.value}', first given on {first}; remove or rename one"
                )
            self.places[(*keys, key.value)] = self.place(key)
            own[key.value] = self.build(value, (*keys, key.value))
        return merged | own
