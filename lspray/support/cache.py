"""Where lspray keeps what it can make again."""

import os
from pathlib import Path

from lspray.errors import InputError

VARIABLE = "LSPRAY_DATA_CACHE"


def cache_folder(name: str) -> Path:
    """A folder of this name in $LSPRAY_DATA_CACHE, or else in the user's cache folder. It is made if need be."""
    users = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lspray")
    folder = Path(os.environ.get(VARIABLE) or users, name).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"the cache folder {folder} cannot be made ({error.strerror}); set {VARIABLE}") from None
    return folder
