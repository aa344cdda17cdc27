"""A user's own estimator, brought to workers that do not see the driver's folder."""

import atexit
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from lspray.support.modules import files_in, top_module, with_imports

Code = tuple[tuple[str, bytes], ...]


def read_code(estimator: str, folder: str) -> Code:
    """Return the estimator's module and the modules beside it that it imports, by their paths below `folder`."""
    module = top_module(estimator, folder)
    files = sorted(file for source in (with_imports(module) if module else ()) for file in files_in(source))
    return tuple((file.relative_to(folder).as_posix(), file.read_bytes()) for file in files if file.suffix == ".py")


@cache
def install_code(code: Code, folder: str) -> None:
    """On a worker. If it sees the driver's `folder`, that comes first, with whatever other files the code reads."""
    copy = tempfile.mkdtemp(prefix="lspray-code-")
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for name, content in code:
        Path(copy, name).parent.mkdir(parents=True, exist_ok=True)
        Path(copy, name).write_bytes(content)
    sys.path += [folder, copy]
