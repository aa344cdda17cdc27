"""Get at a local or remote file: its bytes, decompressed, and its lines, decoded."""

import codecs
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.paths import is_url, local_path
from lspray.errors import InputError, suggest
from lspray.support.compression import decompressed, open_by_content
from lspray.support.text import encoding_of

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_HELD_BYTES = 64 << 20  # a larger file is measured against the limits before any of it is kept


class File:
    """A path or an fsspec URL. `name` is what messages call it. `likely` is the encoding of a file that it follows."""

    def __init__(self, location: str, encoding: str | None = None, likely: str | None = None) -> None:
        self.location = location
        self._given, self._likely = encoding, likely
        self.name = _without_credentials(location) if is_url(location) else str(local_path(location))
        plain = PurePosixPath(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", self.name, flags=re.IGNORECASE))
        self.stem, self.suffix = plain.stem, plain.suffix.lower()

    def at(self, line: int, column: int | None = None) -> str:
        """A place, for a message. `line` counts from 1 and `column` from 0; both are shown from 1."""
        return f"{self.name}, line {line}" + ("" if column is None else f", column {column + 1}")

    @property
    def is_folder(self) -> bool:
        return self._info["type"] == "directory"

    def children(self) -> list["File"]:
        """Return the files at any depth below a folder, in order."""
        return [File(f"{self.location.rstrip('/')}/{path}") for path in sorted(self.files_below())]

    def files_below(self) -> dict[str, dict[str, Any]]:
        """Return the relative path of each file below a folder, but for hidden ones, with what a server says of it."""
        system, top = self.on_system
        with self.explaining_failures():
            if is_url(self.location):
                system.invalidate_cache(top)
                found = system.find(top, detail=True)
            else:
                found = {path.as_posix(): {} for path in _walk(Path(top))}
        below = {path[len(top.rstrip("/")) + 1 :]: entry for path, entry in found.items()}
        return {path: entry for path, entry in below.items() if not is_hidden(path)}

    def opened(self) -> IO[bytes]:
        """Return the bytes, decompressed, as a stream that can seek."""
        return io.BytesIO(self._unpacked) if self.is_packed else self._stored()

    @cached_property
    def is_packed(self) -> bool:
        """Whether the file is compressed, or is the only one in a zip archive."""
        with self._stored() as stored, self._unpacking(stored) as stream:
            return stream is not stored

    @contextmanager
    def opened_as(self, kind: str) -> Iterator[IO[bytes]]:
        """For a library to parse. On a damaged file, zipfile, NumPy, SciPy and Arrow raise a dozen kinds of error."""
        with self.opened() as stream:
            try:
                yield stream
            except InputError:
                raise
            except MemoryError:
                raise InputError(f"{self.name} is too large for the memory that is free") from None
            except Exception as error:
                raise InputError(f"{self.name} is not a readable {kind} file: {error}") from None

    @cached_property
    def magic(self) -> bytes:
        with self._streamed() as stream:
            return stream.read(16)

    def starts_with(self, pattern: str | bytes) -> bool:
        """Whether the first bytes match this regular expression. A str, such as TEXT, matches none."""
        return isinstance(pattern, bytes) and not self.is_folder and bool(re.match(pattern, self.magic))

    @cached_property
    def head(self) -> list[str]:
        """Enough of the text to judge its format by: the starts of the first lines, stripped."""
        return [line[:4000].strip() for line in islice(self.lines(), 500)]

    @cached_property
    def sample(self) -> list[str]:
        """The first lines of `head` that are neither blank nor comments."""
        return [line for line in self.head if line and not line.startswith(("#", "%"))][:20]

    def lines(self) -> Iterator[str]:
        """The lines of the text, each with its "\\n", whatever the compression, encoding and line ending."""
        stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        try:
            yield stream.readline().removeprefix("\ufeff")
            yield from stream
        except UnicodeError:
            raise InputError(f"{self.name} is not {self.encoding} text; set 'encoding' to what it is") from None

    @property
    def size(self) -> int:
        """Of the text, in bytes."""
        return len(self.content)

    @cached_property
    def n_lines(self) -> int:
        """Up to the last that is not empty. For UTF-16 and UTF-32, at most this many."""
        content = self.content
        end = len(content) - len(tail := content[-4096:]) + len(tail.rstrip(b"\r\n"))
        returns = content.count(b"\r", 0, end)
        return content.count(b"\n", 0, end) + (returns and returns - content.count(b"\r\n", 0, end)) + 1

    @cached_property
    def content(self) -> bytes:
        """The bytes of the text, decompressed."""
        limits.check(self._info["size"] or 0, limits.TEXT_BYTES, "bytes of text", self.name)
        return self._whole(self._text_blocks)

    @cached_property
    def encoding(self) -> str:
        """Python's name for the encoding of the text."""
        name = self._given or encoding_of(self.content, self._likely)
        if name is None:
            raise InputError(f"{self.name} is not text, nor any format that lspray reads; if it is, set 'encoding'")
        return codecs.lookup(name).name.removesuffix("-sig")

    @property
    def has_guessed_code_page(self) -> bool:
        """Whether its text was read in a code page that neither the user nor the training file had named."""
        found = vars(self).get("encoding", "utf-8")
        return not (self._given or found == self._likely or found.startswith("utf"))

    @cached_property
    def _unpacked(self) -> bytes:
        return self._whole(self._binary_blocks)

    def _whole(self, checked_blocks: Callable[[IO[bytes]], Iterator[bytes]]) -> bytes:
        """Return all the decompressed bytes. A large file is read twice, so that refusing it takes little memory."""
        held, size = [], 0
        with self._streamed() as stream:
            for block in checked_blocks(stream):
                size += len(block)
                if size <= _HELD_BYTES:
                    held.append(block)
        if size <= _HELD_BYTES:
            return b"".join(held)
        held.clear()
        with self._streamed() as stream:
            return stream.read(size)

    def _text_blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        size = n_lines = 0
        while block := stream.read(limits.LINE_BYTES):
            breaks = block.count(b"\n") or block.count(b"\r")
            if not breaks and len(block) == limits.LINE_BYTES:
                raise InputError(f"{self.name} is too large: the limit for a line is {limits.LINE_BYTES:,} bytes")
            size, n_lines = size + len(block), n_lines + breaks
            limits.check(n_lines - 1, limits.ROWS, "lines", self.name)
            limits.check(size, limits.TEXT_BYTES, "bytes of text", self.name)
            yield block

    def _binary_blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        size = 0
        while block := stream.read(limits.LINE_BYTES):
            size += len(block)
            limits.check(size, limits.BINARY_BYTES, "bytes", self.name)
            yield block

    def _stored(self) -> IO[bytes]:
        """Return the bytes as they are stored. A remote file is fetched once, whole."""
        limits.check(self._info["size"] or 0, limits.BINARY_BYTES, "bytes", self.name)
        with self.explaining_failures():
            return io.BytesIO(self._fetched) if is_url(self.location) else open_by_content(local_path(self.location))

    @contextmanager
    def _streamed(self) -> Iterator[IO[bytes]]:
        with self._stored() as stored, self._unpacking(stored) as stream:
            yield stream

    @contextmanager
    def _unpacking(self, stored: IO[bytes]) -> Iterator[IO[bytes]]:
        try:
            yield self._only_member(stored) or decompressed(stored)
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"{self.name} is too large for the memory that is free") from None
        except Exception as error:  # each format's library has errors of its own
            raise InputError(f"{self.name} is damaged or cut short: {error}") from None

    def _only_member(self, stored: IO[bytes]) -> IO[bytes] | None:
        """A zip archive of one file, other than an array, stands for that file, and takes its suffix."""
        is_archive = stored.read(2) == b"PK" and not self.name.lower().endswith(".npz") and zipfile.is_zipfile(stored)
        if is_archive:
            archive = zipfile.ZipFile(stored)
            members = [name for name in archive.namelist() if not name.endswith("/") and not is_hidden(name)]
            if len(members) == 1 and not members[0].endswith((".npy", ".xml")):
                self.suffix = File(members[0]).suffix
                return archive.open(members[0])
        stored.seek(0)
        return None

    @cached_property
    def _fetched(self) -> bytes:
        system, path = self.on_system
        return system.cat_file(path)

    @cached_property
    def _info(self) -> dict[str, Any]:
        with self.explaining_failures():
            if is_url(self.location):
                system, path = self.on_system
                return system.info(path)
            local = local_path(self.location)
            return {"type": "directory" if local.is_dir() else "file", "size": local.stat().st_size}

    @cached_property
    def on_system(self) -> tuple["AbstractFileSystem", str]:
        """The file system that holds the file, and its path there."""
        import fsspec

        if is_url(self.location):
            return fsspec.url_to_fs(self.location)
        return fsspec.filesystem("file"), local_path(self.location).absolute().as_posix()

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn a failure into an InputError. A remote library's own words may quote the URL, so they are dropped."""
        try:
            yield
        except InputError:
            raise
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist{self._nearest()}") from None
        except ImportError:
            raise InputError(f"{self.name} needs fsspec's package for this kind of URL (s3fs for s3://)") from None
        except Exception as error:
            cause = type(error).__name__ if is_url(self.location) or not str(error) else error
            raise InputError(f"{self.name} cannot be read: {cause}") from None

    def _nearest(self) -> str:
        path = local_path(self.location)
        if is_url(self.location) or not path.parent.is_dir():
            return ""
        advice = suggest(path.name, (entry.name for entry in path.parent.iterdir()))
        return f"; {advice}" if advice.endswith("?") else ""


def most(votes: Iterable[object]) -> bool:
    """Whether over half of the votes are true. A few damaged lines must not hide a file's format from its reader."""
    counted = list(map(bool, votes))
    return 2 * sum(counted) > len(counted)


def guessed_code_page(name: str, encoding: str) -> Finding:
    message = f"{name} is not Unicode, and is read as {encoding}. If its letters come out wrong, set 'encoding'."
    return Finding(FindingKind.TEXT_ENCODING, Action.READ_AS, message, key="encoding")


def is_hidden(path: str) -> bool:
    """Whether a relative path is of a file that a system keeps for itself, such as .DS_Store or Thumbs.db."""
    return bool(re.search(r"(?i)(^|/)(\.|__MACOSX/|thumbs\.db$|desktop\.ini$)", path))


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files below a local folder. Links are followed, unless they lead back to a folder above."""
    real = folder.resolve()
    if any(outer.is_relative_to(real) for outer in above) or not folder.is_dir():
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield Path(entry.path)
            elif not is_hidden(entry.name) and os.access(entry.path, os.R_OK):
                yield from _walk(Path(entry.path), (*above, real))


def _without_credentials(url: str) -> str:
    """Drop the user, password and query. Either may hold the other's marker; then nothing is safe to show."""
    scheme, _, rest = url.partition("://")
    user, _, place = rest.rpartition("@")
    return f"{scheme}://{'…' if '?' in user else place.partition('?')[0]}"
