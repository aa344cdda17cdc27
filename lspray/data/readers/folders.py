"""Find files in a local or remote folder by the names that a table gives them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from lspray.data.raw import whole_number
from lspray.data.readers.files import File
from lspray.data.spec import is_url, local_path

# Tables name the scanned slide, where the folder holds its features.
_SLIDE = re.compile(r"(?i)\.(svs|ndpi|mrxs|scn|bif|czi|vsi|vms|dcm|isyntax|qptiff|(ome\.)?tiff?)$")
_STAMPS = (
    "mtime",
    "ETag",
    "etag",
    "generation",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "updated",
    "created",
)


class Located(NamedTuple):
    """A file that exists. `stamp` changes whenever its content does; it is None if the file system cannot tell."""

    location: str
    size: int
    stamp: str | None

    @property
    def file(self) -> File:
        return File(self.location)

    @property
    def name(self) -> str:
        """For messages: without a URL's password."""
        return self.file.name

    def is_unchanged(self) -> bool:
        """Whether it is known, without reading it, to be the very file that was found."""
        return not is_url(self.location) and _local(Path(self.location)) == self

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1].lower()


def parent(location: str) -> str:
    return location.rsplit("/", 1)[0] if is_url(location) else str(local_path(location).absolute().parent)


class Folder:
    """A path or an fsspec URL. The file `but`, the table itself, is never found in it."""

    def __init__(self, location: str, but: str = "") -> None:
        self.location = location.rstrip("/") if is_url(location) else posixpath.normpath(local_path(location))
        self._file, self._but = File(self.location), but
        self.name = self._file.name
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._details: dict[str, dict[str, Any]] = {}

    def with_suffix(self, suffixes: Sequence[str]) -> list[str]:
        """The paths of such files, at any depth. Of files that differ only in suffix, the one with the first."""
        best: dict[str, str] = {}
        for suffix in suffixes:
            for name in self._below:
                if name.lower().endswith(suffix):
                    best.setdefault(name[: -len(suffix)], name)
        return sorted(best.values())

    def count(self, names: Sequence[str], suffixes: Sequence[str], deep: bool) -> int:
        """How many of the names are found: in their places or, if `deep`, at any depth."""
        return sum(bool((self._deep if deep else self._direct)(name, suffixes)) for name in names)

    def locate(self, names: Sequence[str], suffixes: Sequence[str]) -> Iterator[list[Located]]:
        """The files that each name can mean. A name may lack its suffix, its subfolder or its letter case.

        Subfolders are searched only if no name is found in its place: a lost file must not be replaced by a namesake.
        """
        direct = [self._direct(name, suffixes) for name in names]
        for paths in direct if any(direct) else (self._deep(name, suffixes) for name in names):
            yield [file for path in paths if (file := self._located(path))]

    def _direct(self, name: str, suffixes: Sequence[str]) -> list[str]:
        folder, last = posixpath.split(name.replace("\\", "/"))
        if folder not in self._listings:
            self._listings[folder] = _by_key(self._listed(folder))
        return _matching(last, self._listings[folder], suffixes)

    def _deep(self, name: str, suffixes: Sequence[str]) -> list[str]:
        return _matching(posixpath.basename(name.replace("\\", "/")), self._all, suffixes)

    def _listed(self, folder: str) -> list[str]:
        """A web server must show an index of the folder."""
        system, top = self._file.on_system
        with self._file.explaining_failures(), suppress(FileNotFoundError, NotADirectoryError):
            path = posixpath.join(top, folder) if folder else top
            system.invalidate_cache(path)
            entries = {posixpath.join(folder, posixpath.basename(e["name"])): e for e in system.ls(path, detail=True)}
            self._details |= entries
            return [name for name, entry in entries.items() if entry["type"] != "directory"]
        return []

    @cached_property
    def _below(self) -> list[str]:
        system, top = self._file.on_system
        with self._file.explaining_failures():
            system.invalidate_cache(top)
            entries = {path[len(top.rstrip("/")) + 1 :]: e for path, e in system.find(top, detail=True).items()}
        self._details |= entries
        return sorted(name for name in entries if not re.search(r"(^|/)(\.|__MACOSX/)", name))

    @cached_property
    def _all(self) -> dict[str, list[str]]:
        return _by_key(self._below)

    def _located(self, path: str) -> Located | None:
        if not is_url(self.location):
            found = _local((local_path(self.location) / path).absolute())
        else:
            entry = self._details[path]
            if not any(map(entry.get, _STAMPS)):  # a web server's index has only names
                with self._file.explaining_failures():
                    entry = self._file.on_system[0].info(entry["name"])
            stamp = next((str(entry[key]) for key in _STAMPS if entry.get(key)), None)
            found = Located(f"{self.location}/{path}", entry["size"] or 0, stamp)
        return None if found and found.location == self._but else found


def _local(path: Path) -> Located | None:
    try:
        status = path.stat()
    except OSError:  # such as a broken link
        return None
    return Located(str(path), status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}")


def _key(name: str) -> str:
    """A spreadsheet makes 7 of 007, macOS stores accents apart, and a web server writes a space as %20."""
    stem, suffix = posixpath.splitext(normalize("NFC", unquote(name)).casefold())
    return (str(int(stem)) if stem.isdecimal() else whole_number(stem) or stem) + suffix


def _by_key(paths: Sequence[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in paths:
        found[_key(posixpath.basename(path))].append(path)
    return dict(found)


def _matching(name: str, paths: dict[str, list[str]], suffixes: Sequence[str]) -> list[str]:
    stems = dict.fromkeys([name, _SLIDE.sub("", name)])
    whole = [name] if name.lower().endswith(tuple(suffixes)) else []
    for candidate in (*whole, *(stem + suffix for stem in stems for suffix in suffixes)):
        if found := paths.get(_key(candidate)):
            return [path for path in found if posixpath.basename(path) == candidate] or found
    return []
