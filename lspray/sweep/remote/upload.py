"""The folder that travels to a cluster as a job: the sweep, its loader and its data, and where to keep the results.

Ray logs a job's command and environment, but not its files; so URLs, which may hold passwords, go in the folder.
"""

import json
import os
import shutil
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from lspray import __version__
from lspray.cluster.jobs import UPLOAD_LIMIT
from lspray.data.paths import is_url, local_path
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.support.files import write_json
from lspray.support.modules import files_in, top_module, with_imports
from lspray.sweep.store.ledger import parse_url
from lspray.tracking.target import Target

if TYPE_CHECKING:
    from lspray.sweep.config.spec import Sweep

MANIFEST = "lspray-job.json"
_SETTINGS = {"store": "LSPRAY_STORE", "ledger": "LSPRAY_LEDGER", "tracking_uri": "LSPRAY_TRACKING_URI"}
_LASTING = "give --ledger postgresql://... and --tracking-uri http://..., or an absolute --store on the head"


def write_manifest(folder: Path, **content: Any) -> None:
    write_json(folder / MANIFEST, {"version": __version__} | content)


def read_manifest() -> dict[str, Any]:
    """On the cluster. A setting that the submitter left out comes from the head's environment."""
    manifest: dict[str, Any] = json.loads(Path(MANIFEST).read_bytes())
    if manifest["version"] != __version__:
        raise InputError(
            f"the cluster has lspray {__version__} and the submitter {manifest['version']}; install one version on both"
        )
    return manifest | {key: manifest.get(key) or os.environ.get(name) for key, name in _SETTINGS.items()}


def check_lasting(store: str | None, ledger: str | None, tracking_uri: str | None, settled: bool) -> None:
    """Refuse what would be kept in the job's own folder. Unless `settled`, the head may yet supply what is missing."""
    if ledger:
        parse_url(ledger)
    target = Target(Path(), tracking_uri)
    if target.scheme == "file" and not target.uri.removeprefix("file:").startswith("/"):
        raise InputError(f"--tracking-uri names a relative folder, which would vanish with the job's; {_LASTING}")
    for flag, url in ("--ledger", ledger), ("--tracking-uri", tracking_uri):
        if url and url.startswith("sqlite") and not url.partition(":///")[2].startswith("/"):
            raise InputError(
                f"{flag} names a relative SQLite file, which would vanish with the job's folder; {_LASTING}"
            )
    if (store and PurePosixPath(store).is_absolute()) or (ledger and target.is_server):
        return
    if store or settled:
        lost = "MLflow's record or its artifacts" if ledger else "the ledger"
        raise InputError(f"{lost} would be kept in the job's folder, and vanish with it; {_LASTING}")


def pack_sweep(sweep: "Sweep", folder: Path, shared: bool) -> dict[str, Any]:
    """Copy the sweep's local files into `folder`, as they lie to each other, and return a sweep that reads the copies.

    If the data is `shared`, the cluster reads it where it is, and only code travels.
    """
    files = [{k: p for k, p in c.data.local_files().items() if k == "loader" or not shared} for c in sweep.conditions]
    estimators = {
        method.name: module
        for method in sweep.methods
        if (home := method.model.get("estimator_path"))
        and (module := top_module(method.model.get("scorer") or method.model["estimator"], home))
    }
    sources = {path for own in files for key, path in own.items() if key != "root"}
    for module in [own["loader"] for own in files if "loader" in own] + list(estimators.values()):
        sources |= with_imports(module)
    for condition, own in zip(sweep.conditions, files, strict=True):
        if not shared and condition.data.file is not None:
            sources |= _examples_files(condition.data)
            own |= {"root": local_path(root)} if (root := condition.data.root) and not is_url(root) else {}
    top = _copy(sources, [own["root"] for own in files if "root" in own], folder)

    def moved(path: Path) -> Path:
        return Path("files", os.path.relpath(path, top))

    content = {key: value for key, value in sweep.document.content.items() if key not in ("data", "data_dir")}
    written = content.get("conditions") or {}
    conditions = {
        condition.name: (written.get(condition.name) or {})
        | {"data": _moved(condition.data, {key: moved(path) for key, path in own.items()})}
        for condition, own in zip(sweep.conditions, files, strict=True)
    }
    homes = {name: {"estimator_path": moved(module).parent.as_posix()} for name, module in estimators.items()}
    methods = {name: keys | homes[name] if name in homes else keys for name, keys in content["methods"].items()}
    return content | {"name": sweep.heading.name, "conditions": conditions, "methods": methods}


def as_submitted(content: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
    """A sweep that was made from a packed one, with the paths of the `original` in place of those of the copies."""
    places = ("data", "data_dir", "conditions")
    homes = {name: keys.get("estimator_path") for name, keys in original["methods"].items() if keys}
    methods = {
        name: keys | {"estimator_path": homes[name]} if homes.get(name) else keys
        for name, keys in content["methods"].items()
    }
    kept = {key: value for key, value in content.items() if key not in (*places, "methods")}
    return kept | {key: original[key] for key in places if key in original} | {"methods": methods}


def _examples_files(spec: DataSpec) -> set[Path]:
    from lspray.data.readers.listing import named_files

    return {local_path(location) for location in named_files(spec) if not is_url(location)}


def _copy(sources: set[Path], roots: list[Path], folder: Path) -> str:
    """Returns the folder that `folder/files` stands for."""
    files = {Path(os.path.normpath(file)) for source in sources for file in files_in(source)}
    size = sum(file.stat().st_size for file in files)
    if size > UPLOAD_LIMIT - (1 << 20):
        raise InputError(
            f"the data takes {size >> 20} MiB, and Ray uploads {UPLOAD_LIMIT >> 20} MiB at most. Put it on shared "
            "storage: give data.path as a URL such as s3://..., or pass --shared-data if the head sees the same path"
        )
    top = os.path.commonpath([Path(os.path.normpath(path)).parent for path in (*sources, *roots)] or [Path()])
    for file in files:
        target = folder / "files" / file.relative_to(top)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return top


def _moved(spec: DataSpec, copies: dict[str, Path]) -> dict[str, Any]:
    """A key of `copies` may be dotted, as truth.path is."""
    keys = spec.model_dump(mode="json", exclude_defaults=True, exclude={"loader_path"})
    for key, path in copies.items():
        outer, _, inner = key.partition(".")
        if key == "loader":
            keys["loader_path"] = path.parent.as_posix()
        elif outer == "join":
            keys[outer][int(inner)]["path"] = path.as_posix()
        else:
            keys[outer] = keys[outer] | {inner: path.as_posix()} if inner else path.as_posix()
    return keys
