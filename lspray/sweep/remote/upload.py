"""The folder that travels to a cluster as a job: the sweep, its loader and its data, and where to keep the results.

Ray logs a job's command and environment, but not its files; so URLs, which may hold passwords, go in the folder.
"""

import ast
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from lspray import __version__
from lspray.cluster.jobs import UPLOAD_LIMIT
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.support.files import digest, write_json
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
    Target(Path(), tracking_uri)
    for flag, url in ("--ledger", ledger), ("--tracking-uri", tracking_uri):
        if url and url.startswith("sqlite") and not url.partition(":///")[2].startswith("/"):
            raise InputError(
                f"{flag} names a relative SQLite file, which would vanish with the job's folder; {_LASTING}"
            )
    if (store and PurePosixPath(store).is_absolute()) or (ledger and (tracking_uri or "").startswith("http")):
        return
    if store or settled:
        lost = "MLflow's record or its artifacts" if ledger else "the ledger"
        raise InputError(f"{lost} would be kept in the job's folder, and vanish with it; {_LASTING}")


def pack_sweep(sweep: "Sweep", folder: Path, shared: bool) -> dict[str, Any]:
    """Copy the sweep's local files into `folder`, and return a sweep that reads those copies.

    If the data is `shared`, the cluster reads it where it is, and only the loader travels.
    """
    files = [{k: p for k, p in c.data.local_files().items() if k == "loader" or not shared} for c in sweep.conditions]
    sources = {path for own in files for path in own.values()}
    for own in files:
        sources |= _with_imports(own["loader"]) if "loader" in own else set()
    size = sum(file.stat().st_size for source in sources for file in _files_in(source))
    if size > UPLOAD_LIMIT - (1 << 20):
        raise InputError(
            f"the data takes {size >> 20} MiB, and Ray uploads {UPLOAD_LIMIT >> 20} MiB at most. Put it on shared "
            "storage: give data.path as a URL such as s3://..., or pass --shared-data if the head sees the same path"
        )
    copies = {source: Path("files", digest(str(source.parent))[:8], source.name) for source in sources}
    for source, copy in copies.items():
        for file in _files_in(source):
            target = folder / copy / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    content = {key: value for key, value in sweep.document.content.items() if key not in ("data", "data_dir")}
    written = content.get("conditions") or {}
    conditions = {
        condition.name: (written.get(condition.name) or {})
        | {"data": _moved(condition.data, {key: copies[path] for key, path in own.items()})}
        for condition, own in zip(sweep.conditions, files, strict=True)
    }
    return content | {"name": sweep.heading.name, "conditions": conditions}


def _with_imports(loader: Path) -> set[Path]:
    """A loader, and the modules and packages beside it that it imports, at any depth."""
    found, waiting = set[Path](), [loader]
    while waiting:
        if (source := waiting.pop()) not in found:
            found.add(source)
            names = {name for file in _files_in(source) if file.suffix == ".py" for name in _imports(file)}
            for top in (loader.with_name(name) for name in names - {"lspray"}):
                waiting += [top] if (top / "__init__.py").is_file() else filter(Path.is_file, [top.with_suffix(".py")])
    return found


def _imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # Python says so itself, if that module is ever imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _files_in(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    for file in sorted(source.rglob("*")):
        if file.is_file() and not {"__pycache__", ".git"} & set(file.relative_to(source).parts):
            yield file


def _moved(spec: DataSpec, copies: dict[str, Path]) -> dict[str, Any]:
    keys = spec.model_dump(mode="json", exclude_defaults=True, exclude={"loader_path"})
    if "loader" in copies:
        keys["loader_path"] = copies["loader"].parent.as_posix()
    return keys | {key: path.as_posix() for key, path in copies.items() if key != "loader"}
