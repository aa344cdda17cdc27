"""Writing files that a crash cannot leave half done, under names that users' text cannot break out of."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


def digest(value: Any) -> str:
    """A hash of plain data that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_name(text: str) -> str:
    """`text` itself if it is safe as a file name everywhere; if not, what is safe of it and a hash of the whole."""
    safe = re.sub(r"[^\w .,+=@()-]", "_", text)[:60].strip(" .")
    return text if safe == text and text else f"{safe}~{digest(text)[:8]}"


def strict(value: Any) -> Any:
    """Plain data as strict JSON can hold it: an infinite number becomes "inf"."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def replacing(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """A file, UTF-8 unless `binary`, that takes the place of `path` once complete. Pipes are written directly."""
    options: dict[str, Any] = {"mode": "wb"} if binary else {"mode": "w", "encoding": "utf-8", "newline": ""}
    if path.exists() and not path.is_file():
        with path.open(**options) as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open(**options) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, binary=isinstance(content, bytes)) as file:
        file.write(content)


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_whole(path, json.dumps(strict(value), indent=indent, ensure_ascii=False) + "\n")


def model_folder(condition: str, method: str) -> str:
    """Where a final model goes, below its sweep's folder."""
    return f"models/{file_name(condition)}/{file_name(method)}"
