"""Get at a local or remote file: its bytes, decompressed, and its lines, decoded."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import IO, Any

from lspray.data import limits
from lspray.data.spec import is_url, local_path
from lspray.errors import InputError, suggest

WORKBOOK = "is a spreadsheet's workbook; save the sheet as CSV"
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
# Between one-byte code pages a detector can only guess, so it is offered the commonest; `encoding` names any other.
_LIKELY_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


class File:
    """A path or an fsspec URL. `name` is what messages call it."""

    def __init__(self, location: str, encoding: str | None = None) -> None:
        self.location = location
        self.encoding = encoding
        self.name = _without_credentials(location) if is_url(location) else str(local_path(location))
        plain = PurePosixPath(re.sub(r"\.(gz|bz2|xz)$", "", self.name, flags=re.IGNORECASE))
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
        """The bytes as stored. A remote file is fetched once, whole."""
        limits.check(self._info["size"] or 0, limits.BINARY_BYTES, "bytes", self.name)
        with self._explained():
            return io.BytesIO(self._fetched) if is_url(self.location) else local_path(self.location).open("rb")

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
        with self.opened() as stream:
            return stream.read(16)

    def starts_with(self, pattern: str | bytes) -> bool:
        """Whether the stored bytes match this regular expression. A str, such as TEXT, matches none."""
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
        stream = io.TextIOWrapper(io.BytesIO(self._content), self._encoding)
        try:
            yield stream.readline().removeprefix("\ufeff")
            yield from stream
        except UnicodeError:
            raise InputError(f"{self.name} is not {self._encoding} text; set 'encoding' to what it is") from None

    @cached_property
    def _content(self) -> bytes:
        unpack = next((how for magic, how in _COMPRESSED.items() if self.starts_with(magic)), None)
        content, n_lines = io.BytesIO(), 0
        with self.opened() as stored, self._explained():
            limits.check(self._info["size"] or 0, limits.TEXT_BYTES, "bytes of text", self.name)
            stream = unpack(stored) if unpack else stored
            while block := stream.read(limits.LINE_BYTES):
                breaks = block.count(b"\n") or block.count(b"\r")
                if not breaks and len(block) == limits.LINE_BYTES:
                    raise InputError(f"{self.name} is too large: the limit for a line is {limits.LINE_BYTES:,} bytes")
                n_lines += breaks
                content.write(block)
                limits.check(n_lines, limits.ROWS, "lines", self.name)
                limits.check(content.tell(), limits.TEXT_BYTES, "bytes of text", self.name)
        return content.getvalue()

    @cached_property
    def _encoding(self) -> str:
        if self.encoding:
            return self.encoding
        if _is_utf8(self._content):
            return "utf-8"
        from charset_normalizer import from_bytes

        match = from_bytes(self._content, cp_isolation=_LIKELY_ENCODINGS, threshold=1, enable_fallback=False).best()
        if match is None or "\0" in str(match):
            raise InputError(f"{self.name} is not text, nor any format that lspray reads; if it is, set 'encoding'")
        return match.encoding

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
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile):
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


def _is_utf8(content: bytes) -> bool:
    try:
        return b"\0" not in content and (content.isascii() or bool(content.decode()))
    except UnicodeDecodeError:
        return False


def _without_credentials(url: str) -> str:
    """Drop the user, password and query. Either may hold the other's marker; then nothing is safe to show."""
    scheme, _, rest = url.partition("://")
    user, _, place = rest.rpartition("@")
    return f"{scheme}://{'…' if '?' in user else place.partition('?')[0]}"
