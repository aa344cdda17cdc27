"""Tell a URL from a path on this machine."""

import re
from pathlib import Path


def is_url(location: str) -> bool:
    """Return whether fsspec is needed to find this location. A `file://` URL is a local path."""
    return bool(re.match(r"(\w+::)*[A-Za-z][\w+.-]+://", location)) and not location.startswith("file://")


def local_path(location: str) -> Path:
    """Return the path that a location on this machine stands for, which may start with `file://` or `~`."""
    return Path(location.removeprefix("file://")).expanduser()
