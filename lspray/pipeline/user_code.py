"""Code that a sweep or a model file names: importing it, telling its versions apart, and whether the user trusts it."""

import hashlib
import importlib
import os
import sys
from contextlib import suppress
from importlib import metadata
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from typing import Any, NamedTuple

from lspray.errors import BadKey
from lspray.support.modules import imported_names, top_module

TRUST = "LSPRAY_TRUST"


class Imported(NamedTuple):
    """A class or function, with the user's own files that it is made of.

    `version` changes whenever what it computes may have: it is that of its library, a hash of the files, or both.
    """

    member: Any
    version: str
    files: tuple[Path, ...]
    files_hash: str


_imported: dict[tuple[str, str | None], Imported] = {}


def import_named(key: str, name: str, folder: str | None, example: str) -> Imported:
    """Import `name`, which was written under `key`. `folder` is searched after the installed packages."""
    if (name, folder) in _imported:
        return _imported[name, folder]
    module, _, member_name = name.replace(":", ".").rpartition(".")
    if folder:
        _look_in(folder, name)
    try:
        member = getattr(importlib.import_module(module), member_name)
    except Exception as error:
        advice = "" if module else f"; give the module too, as in {example}"
        raise BadKey(key, f"cannot import {name} ({type(error).__name__}: {error}){advice}") from None
    package = _top(getattr(member, "__module__", None) or module)
    files = _own_files({_top(module), package})
    files_hash = _hash(files)
    parts = [] if _source_files(package) else [_library_version(package)]
    if files:
        parts.append(files_hash)
    _imported[name, folder] = Imported(member, " ".join(parts), files, files_hash)
    return _imported[name, folder]


def forget_edited() -> None:
    """Have the user's code imported anew if it was edited since this process imported it. Call this between sweeps."""
    for key, imported in list(_imported.items()):
        if _hash(imported.files) != imported.files_hash:
            _forget(key)


def is_trusted(dotted: str) -> bool:
    packages = os.environ.get(TRUST, "").replace(",", " ").split()
    return dotted.startswith(tuple(f"{package}." for package in packages))


def _look_in(folder: str, name: str) -> None:
    """Put `folder` on the path, in place of an earlier sweep's folder that has a module of the same name."""
    if top_module(name, folder):
        for earlier_name, earlier_folder in list(_imported):
            if earlier_folder and earlier_folder != folder and _top(earlier_name) == _top(name):
                _forget((earlier_name, earlier_folder))
                with suppress(ValueError):
                    sys.path.remove(earlier_folder)
    if folder not in sys.path:
        sys.path.append(folder)


def _forget(key: tuple[str, str | None]) -> None:
    files = _imported.pop(key).files
    names = set(map(str, files))
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in names:
            del sys.modules[name]
    for file in files:
        # Python trusts its compiled copy of a file that was edited within a second and kept its size.
        with suppress(OSError):
            Path(cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()


def _own_files(tops: set[str]) -> tuple[Path, ...]:
    """Return the source of these top-level modules and of all that they import, but for what is installed."""
    found: dict[str, list[Path]] = {}
    waiting = set(tops)
    while waiting:
        top = waiting.pop()
        found[top] = _source_files(top)
        waiting |= {name for file in found[top] for name in imported_names(file)} - set(found)
    return tuple(file for top in sorted(found) for file in found[top])


def _source_files(top: str) -> list[Path]:
    """Return the Python files of a top-level module or package. One that is installed, or is not found, has none."""
    if top == "lspray" or top in sys.stdlib_module_names:
        return []
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    files = []
    for place in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
        if not _is_installed(place):
            files += sorted(place.rglob("*.py")) if spec.submodule_search_locations else [place]
    return [file for file in files if file.is_file()]


def _is_installed(place: Path) -> bool:
    """`pip install --target` leaves its records beside a package, in a folder of any name."""
    return bool({"site-packages", "dist-packages"} & set(place.parts)) or any(place.parent.glob("*.dist-info"))


def _hash(files: tuple[Path, ...]) -> str:
    contents = [file.read_bytes() if file.is_file() else b"" for file in files]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def _library_version(package: str) -> str:
    if stated := getattr(sys.modules.get(package), "__version__", None):
        return str(stated)
    return str([metadata.version(each) for each in metadata.packages_distributions().get(package, [])])


def _top(dotted: str) -> str:
    return dotted.replace(":", ".").partition(".")[0]
