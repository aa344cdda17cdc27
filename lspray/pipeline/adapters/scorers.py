"""A user's own network in a sweep. A recipe names it under `estimator`, the key by which code travels to workers."""

import inspect
from functools import partial
from typing import Any

from lspray.errors import BadKey, InputError
from lspray.pipeline.user_code import TRUST, Imported, import_named, is_trusted


def resolve(keys: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that a recipe gains from `scorer` and `scorer_arguments`."""
    name, given, folder = keys.get("scorer"), keys.get("scorer_arguments") or {}, keys.get("estimator_path")
    if name is None and not given:
        return {}
    if not isinstance(name, str):
        raise BadKey("scorer", "name the class of your network, as in scorer: networks.MyNetwork")
    try:
        inspect.signature(_find(name, folder).member).bind(1, 1, **given)
    except TypeError as error:
        call = f"{name}(n_features, n_outputs, **scorer_arguments)" if given else f"{name}(n_features, n_outputs)"
        raise BadKey("scorer_arguments" if given else "scorer", f"cannot call {call}: {error}") from None
    own = {"estimator": name, "scorer_arguments": given, "scorer_version": _find(name, folder).version}
    return own | ({"estimator_path": folder} if folder else {})


def for_training(arguments: dict[str, Any]) -> Any:
    if not (name := arguments.get("estimator")):
        return None
    folder = arguments.get("estimator_path")
    if _find(name, folder).version != arguments["scorer_version"]:
        raise OSError(f"this worker and the driver have different versions of {name}")
    return partial(_find(name, folder).member, **arguments["scorer_arguments"])


def for_loading(arguments: dict[str, Any]) -> Any:
    """A model file may come from anyone, so its word is not enough to import a module, or to look in a folder."""
    if not (name := arguments.get("estimator")):
        return None
    if not is_trusted(dotted := name.replace(":", ".")):
        package = dotted.partition(".")[0]
        raise InputError(f"loading this model would import {name}; if you trust it, set {TRUST}={package}")
    try:
        return partial(_find(name, None).member, **arguments["scorer_arguments"])
    except BadKey as error:
        raise InputError(f"this model needs its scorer: {error}; install it, or set PYTHONPATH") from None


def _find(name: str, folder: str | None) -> Imported:
    imported = import_named("scorer", name, folder, "networks.MyNetwork")
    found = imported.member
    if not (inspect.isfunction(found) or (inspect.isclass(found) and hasattr(found, "forward"))):
        raise BadKey("scorer", f"{name} is neither a subclass of torch.nn.Module nor a function that makes one")
    return imported
