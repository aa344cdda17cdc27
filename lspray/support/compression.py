"""Read a file whether or not it is compressed with gzip, bzip2, xz or zstd."""

import os
from pathlib import Path
from typing import IO, BinaryIO

from xopen import xopen


def open_by_content(path: Path) -> BinaryIO:
    """Open a file for `decompressed`. The stream has no name, because xopen would believe a name that ends in .gz.

    Browsers decompress such files and leave their names as they were.
    """
    return os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")


def decompressed(stored: IO[bytes]) -> IO[bytes]:
    """Return a stream of the decompressed bytes, which is `stored` itself if that is not compressed.

    Reading a damaged stream raises whichever error its format's library has for that.
    """
    return xopen(stored, "rb", threads=0)
