"""The files of a user's own code, which have to travel with a sweep."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def top_module(name: str, folder: str | Path) -> Path | None:
    """The module or package in `folder` that a dotted name starts with."""
    top = Path(folder, name.replace(":", ".").partition(".")[0])
    return top.with_suffix(".py") if top.with_suffix(".py").is_file() else top if top.is_dir() else None


def with_imports(module: Path) -> set[Path]:
    """A module, and the modules and packages beside it that it imports, at any depth."""
    found, waiting = set[Path](), [module]
    while waiting:
        if (source := waiting.pop()) not in found:
            found.add(source)
            names = {name for file in files_in(source) if file.suffix == ".py" for name in imported_names(file)}
            for top in (module.with_name(name) for name in names - {"lspray"}):
                waiting += [top] if (top / "__init__.py").is_file() else filter(Path.is_file, [top.with_suffix(".py")])
    return found


def files_in(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    for file in sorted(source.rglob("*")):
        if file.is_file() and not {"__pycache__", ".git"} & set(file.relative_to(source).parts):
            yield file


def imported_names(file: Path) -> Iterator[str]:
    """Yield the top-level name of each module that a Python file imports by its absolute name."""
    with suppress(SyntaxError, ValueError):  # Python says so itself, if that module is ever imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
