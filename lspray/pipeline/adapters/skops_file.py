"""Estimators that have no plain form are saved with skops, which rebuilds objects without running their code."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np

from lspray.errors import InputError
from lspray.formats.model_file import with_todays_module_names
from lspray.pipeline.examples import Arrays
from lspray.pipeline.user_code import TRUST, is_trusted

SKOPS = "skops"  # the name of the file's bytes among a model's arrays
UNSAVED = "unsaved"  # in its place, the reason why there is no file


def dump(estimators: list[Any]) -> Arrays:
    import skops.io

    try:
        name, content = SKOPS, skops.io.dumps(estimators, compression=8)
    except Exception as error:
        name, content = UNSAVED, f"skops cannot store it ({type(error).__name__}: {error})".encode()
    return {name: np.frombuffer(content, np.uint8)}


def load(name: str, arrays: Arrays) -> list[Any]:
    """Return the estimators of the class `name`. A class that a stranger names could do harm, so it needs trust."""
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    if UNSAVED in arrays:
        raise InputError(f"this model of {name} was not saved: {arrays[UNSAVED].tobytes().decode()}")
    content = with_todays_module_names(arrays[SKOPS].tobytes())
    types = skops.io.get_untrusted_types(data=content)
    if strange := sorted(each for each in types if not is_trusted(each) and not _is_scikit_learns(each)):
        packages = ",".join(sorted({each.partition(".")[0] for each in strange}))
        raise InputError(
            f"loading this model would import {', '.join(strange[:8])}; if you trust it, set {TRUST}={packages}"
        )
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):  # the caller judges that
            return skops.io.loads(content, trusted=types)
    except ImportError as error:
        raise InputError(f"this model needs {name}: {error}; install it, or set PYTHONPATH") from None


def _is_scikit_learns(name: str) -> bool:
    """Say whether scikit-learn defines this class. Its modules also hold functions, and names from other packages."""
    module, _, member = name.rpartition(".")
    if name == "numpy.dtype":
        return True
    if not name.startswith("sklearn.") or "test" in module or "_build" in module:
        return False
    found = getattr(import_module(module), member, None)
    return isinstance(found, type) and found.__module__.partition(".")[0] in ("sklearn", "_loss")
