"""Get at a local or remote file: its bytes, decompressed, and its lines, decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import IO, Any

import chardet

from lspray.data import limits
from lspray.data.spec import is_url, local_path
from lspray.errors import InputError, suggest

WORKBOOK = "is a spreadsheet's workbook; save the sheet as CSV"
# A table has too few words to choose among all code pages. `encoding` names any other.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = ("cp1252", "iso8859-1")
_CODE_PAGES = (*_WESTERN, "cp1251", "cp932", "gb18030")
# A word in any of the others has this. Without it, chardet would read "bénin" or "£5" as Cyrillic.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{2}|[\x81-\x90\x98-\x9f]")


def _zstandard(stored: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(stored, "zstd")


_COMPRESSED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": _zstandard,
}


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
        """The files at any depth below a folder, in order, but for hidden ones."""
        with self._explained():
            system, path = self._found
            below = sorted(found[len(path.rstrip("/")) + 1 :] for found in system.find(path))
        return [File(f"{self.location.rstrip('/')}/{tail}") for tail in below if "/." not in f"/{tail}"]

    def opened(self) -> IO[bytes]:
        """The bytes, decompressed, for a reader that seeks."""
        return self._stored() if self._unpack is None else io.BytesIO(self._unpacked)

    @contextmanager
    def opened_as(self, kind: str) -> Iterator[IO[bytes]]:
        """For a library to parse. On a damaged file, zipfile, NumPy, SciPy and Arrow raise a dozen kinds of error."""
        with self.opened() as stream:
            try:
                yield stream
            except (InputError, MemoryError):
                raise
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
        content, n_lines = io.BytesIO(), 0
        with self._streamed() as stream:
            limits.check(self._info["size"] or 0, limits.TEXT_BYTES, "bytes of text", self.name)
            while block := stream.read(limits.LINE_BYTES):
                breaks = block.count(b"\n") or block.count(b"\r")
                if not breaks and len(block) == limits.LINE_BYTES:
                    raise InputError(f"{self.name} is too large: the limit for a line is {limits.LINE_BYTES:,} bytes")
                n_lines += breaks
                content.write(block)
                limits.check(n_lines - 1, limits.ROWS, "lines", self.name)
                limits.check(content.tell(), limits.TEXT_BYTES, "bytes of text", self.name)
        return content.getvalue()

    @cached_property
    def encoding(self) -> str:
        """Python's name for it."""
        words = _words(self.content)
        pages = _CODE_PAGES if _OTHER_SCRIPT.search(words) else _WESTERN
        offered = _UNICODE + ((self._likely,) if self._likely in _CODE_PAGES else pages)
        name = self._given or chardet.detect(words, include_encodings=offered, prefer_superset=True)["encoding"]
        if name is None:
            raise InputError(f"{self.name} is not text, nor any format that lspray reads; if it is, set 'encoding'")
        return codecs.lookup(name).name.removesuffix("-sig")

    def _stored(self) -> IO[bytes]:
        """A remote file is fetched once, whole."""
        limits.check(self._info["size"] or 0, limits.BINARY_BYTES, "bytes", self.name)
        with self._explained():
            return io.BytesIO(self._fetched) if is_url(self.location) else local_path(self.location).open("rb")

    @contextmanager
    def _streamed(self) -> Iterator[IO[bytes]]:
        with self._stored() as stored, self._explained():
            yield self._unpack(stored) if self._unpack else stored

    @cached_property
    def _unpack(self) -> Any:
        """The function that decompresses it, if any. A zip archive of one file, other than an array, is that file."""
        with self._stored() as stored, self._explained():
            start = stored.read(16)
            if start.startswith(b"PK") and self.suffix != ".npz" and zipfile.is_zipfile(stored):
                members = [name for name in zipfile.ZipFile(stored).namelist() if not re.search(r"/$|(^|/)\.", name)]
                if len(members) == 1 and not members[0].endswith((".npy", ".xml")):
                    self.suffix = File(members[0]).suffix
                    return lambda stored: zipfile.ZipFile(stored).open(members[0])
        return next((how for magic, how in _COMPRESSED.items() if re.match(magic, start)), None)

    @cached_property
    def _unpacked(self) -> bytes:
        content = io.BytesIO()
        with self._streamed() as stream:
            while content.write(stream.read(limits.LINE_BYTES)):
                limits.check(content.tell(), limits.BINARY_BYTES, "bytes", self.name)
        return content.getvalue()

    @cached_property
    def _fetched(self) -> bytes:
        system, path = self._found
        return system.cat_file(path)

    @cached_property
    def _info(self) -> dict[str, Any]:
        with self._explained():
            if is_url(self.location):
                system, path = self._found
                return system.info(path)
            local = local_path(self.location)
            return {"type": "directory" if local.is_dir() else "file", "size": local.stat().st_size}

    @cached_property
    def _found(self) -> tuple[Any, str]:
        import fsspec

        if is_url(self.location):
            return fsspec.url_to_fs(self.location)
        return fsspec.filesystem("file"), local_path(self.location).absolute().as_posix()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn a failure into an InputError. A remote library's own words may quote the URL, so they are dropped."""
        try:
            yield
        except InputError:
            raise
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist{self._nearest()}") from None
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile):
            raise InputError(f"{self.name} is damaged or cut short: it cannot be decompressed") from None
        except ImportError:
            raise InputError(f"{self.name} needs fsspec's package for this kind of URL (s3fs for s3://)") from None
        except Exception as error:
            cause = type(error).__name__ if is_url(self.location) else error
            raise InputError(f"{self.name} cannot be read: {cause}") from None

    def _nearest(self) -> str:
        path = local_path(self.location)
        if is_url(self.location) or not path.parent.is_dir():
            return ""
        advice = suggest(path.name, (entry.name for entry in path.parent.iterdir()))
        return f"; {advice}" if advice.endswith("?") else ""


def most(votes: Iterable[object]) -> bool:
    """A few damaged lines must not hide the format, or its reader could not say what is wrong with them."""
    counted = list(map(bool, votes))
    return 2 * sum(counted) > len(counted)


def _words(content: bytes) -> bytes:
    """What tells encodings apart: the cells that are not ASCII, once each, or else the start of wide characters."""
    if b"\0" in content:
        return content[:100_000]
    lines = islice((line for line in io.BytesIO(b"" if content.isascii() else content) if not line.isascii()), 2000)
    cells = (cell for line in lines for cell in re.split(rb"[,;\t\r\n]", line) if not cell.isascii())
    return b" ".join(dict.fromkeys(cells))


def _without_credentials(url: str) -> str:
    """Drop the user, password and query. Either may hold the other's marker; then nothing is safe to show."""
    scheme, _, rest = url.partition("://")
    user, _, place = rest.rpartition("@")
    return f"{scheme}://{'…' if '?' in user else place.partition('?')[0]}"
