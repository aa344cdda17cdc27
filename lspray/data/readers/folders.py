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

from lspray.data.paths import is_url, local_path
from lspray.data.raw import whole_number
from lspray.data.readers.files import File, is_hidden
from lspray.data.registry import SCAN_SUFFIXES

# Tables name the scanned slide, where the folder holds its features.
_SCAN = re.compile(rf"(?i)({'|'.join(map(re.escape, SCAN_SUFFIXES))}|\.dcm|(\.ome)?\.tiff?)$")
# What remote file systems call the mark that changes with a file's content.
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
PathsByName = dict[str, list[str]]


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
        """The location as messages show it, without a URL's password."""
        return self.file.name

    def is_unchanged(self) -> bool:
        """Whether it is known, without reading it, to be the very file that was found."""
        return not is_url(self.location) and _local(Path(self.location)) == self


def parent(location: str) -> str:
    return location.rsplit("/", 1)[0] if is_url(location) else str(local_path(location).absolute().parent)


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


class Folder:
    """A path or an fsspec URL. The file `but`, which is the table itself, is never found in it.

    A name is found whatever its letter case, and may lack its suffix. Paths are relative to the folder.
    """

    def __init__(self, location: str, but: str = "") -> None:
        self.location = location.rstrip("/") if is_url(location) else posixpath.normpath(local_path(location))
        self._file, self._but = File(self.location), but
        self.name = self._file.name
        self._listings: dict[str, PathsByName] = {}
        self._suffixes: set[str] = set()  # of the files seen so far
        self._details: dict[str, dict[str, Any]] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The paths of all its files, at any depth."""
        entries = self._file.files_below()
        self._note(entries)
        return sorted(entries)

    def with_suffix(self, suffixes: Sequence[str]) -> list[str]:
        return [path for path in self.paths if suffix_of(path) in suffixes]

    def subfolders(self) -> list["Folder"]:
        system, top = self._file.on_system
        with self._file.explaining_failures(), suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            entries = system.ls(top, detail=True)
            names = sorted(posixpath.basename(e["name"].rstrip("/")) for e in entries if e["type"] == "directory")
            return [Folder(f"{self.location}/{name}", self._but) for name in names if not is_hidden(name)]
        return []

    def own_names(self) -> set[str]:
        """Return the names, without their suffixes, of the files that lie in the folder itself."""
        return {posixpath.splitext(name)[0] for name in self._listing("")}

    def count(self, names: Sequence[str], suffixes: Sequence[str], deep: bool) -> int:
        """Return how many of the names are found: in their places or, if `deep`, at any depth."""
        return sum(bool(self._matching(name, suffixes, deep)) for name in names)

    def locate(
        self, names: Sequence[str], suffixes: Sequence[str], preferring: bool = False
    ) -> Iterator[list[Located]]:
        """Yield the files that each name can mean. If `preferring`, those with an earlier suffix hide the others.

        Subfolders are searched only if no name is found in its place: a lost file must not be replaced by a namesake.
        """
        deep = not any(self._matching(name, suffixes, deep=False) for name in names)
        for name in names:
            paths = self._matching(name, suffixes, deep)
            if preferring:
                paths = [path for path in paths if suffix_of(path) == suffix_of(paths[0])]
            yield [file for path in paths if (file := self._located(path))]

    def namesakes(self, name: str) -> list[str]:
        """Return the paths of the files of any type that a name could mean.

        They are looked for in their place, and at any depth only if the folder has had to be searched already.
        """
        folder, last = posixpath.split(name.replace("\\", "/"))
        for paths in (self._listing(folder), vars(self).get("_all", {})):
            suffixes = ("", *sorted(self._suffixes))
            found = [path for suffix in suffixes for path in paths.get(_key(last + suffix), ())]
            if found := [path for path in dict.fromkeys(found) if self._located(path)]:
                return found
        return []

    def _matching(self, name: str, suffixes: Sequence[str], deep: bool) -> list[str]:
        """Return the paths that a name can mean, in the order of their suffixes."""
        folder, last = posixpath.split(name.replace("\\", "/"))
        paths = self._all if deep else self._listing(folder)
        if suffix_of(last) in suffixes and (found := _spelt(last, paths)):
            return found
        for stem in (last, _SCAN.sub("", last)):
            if found := [path for suffix in suffixes for path in _spelt(stem + suffix, paths)]:
                return found
        return []

    def _listing(self, folder: str) -> PathsByName:
        """Return the files of one subfolder. A web server must show an index of it."""
        if folder not in self._listings:
            system, top = self._file.on_system
            entries = {}
            with self._file.explaining_failures(), suppress(FileNotFoundError, NotADirectoryError):
                path = posixpath.join(top, folder) if folder else top
                system.invalidate_cache(path)
                for entry in system.ls(path, detail=True):
                    if entry["type"] != "directory":
                        entries[posixpath.join(folder, posixpath.basename(entry["name"]))] = entry
            self._note(entries)
            self._listings[folder] = _by_key(list(entries))
        return self._listings[folder]

    @cached_property
    def _all(self) -> PathsByName:
        return _by_key(self.paths)

    def _note(self, entries: dict[str, dict[str, Any]]) -> None:
        self._details |= entries
        self._suffixes.update(map(suffix_of, entries))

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
    """Return what all spellings of a file's name have in common.

    A spreadsheet makes 7 of 007, macOS stores accents apart, and a web server writes a space as %20.
    """
    stem, suffix = posixpath.splitext(normalize("NFC", unquote(name)).casefold())
    if stem.isdecimal():
        return f"{int(stem)}{suffix}"
    return (whole_number(stem) or stem) + suffix


def _by_key(paths: Sequence[str]) -> PathsByName:
    found = defaultdict(list)
    for path in paths:
        found[_key(posixpath.basename(path))].append(path)
    return dict(found)


def _spelt(name: str, paths: PathsByName) -> list[str]:
    """Return the files that have exactly this name or, if there are none, another spelling of it."""
    found = paths.get(_key(name), [])
    return [path for path in found if posixpath.basename(path) == name] or found
