"""Model folders of format 1, which have no checksums, and hold scikit-learn's estimators as skops files."""

import io
import zipfile
from pathlib import Path
from typing import Any

_FILES = ("arrays.npz", "weights.safetensors", "seen.npy")


def is_without_checksums(description: dict[str, Any]) -> bool:
    return description["format"] == 1 and not {"checksum", "files"} & set(description)


def upgraded(description: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the content of `model.json` in today's form. It lists the files that are there, each with no checksum."""
    names = [name for name in _FILES if (folder / name).exists()]
    names += [f"members/{i}/model.json" for i in range(len(description.get("weights", ())))]
    today = description | {"files": dict.fromkeys(names)}
    if isinstance(description.get("layout"), dict):  # the reading was kept among the data keys
        today["layout"] = dict(description["layout"])
        today["reading"] = today["layout"].pop("settled", {})
    return today


def with_todays_module_names(skops_file: bytes) -> bytes:
    """Return a skops file in which boosting's loss has its full module name. scikit-learn 1.7 gave it as `_loss`."""
    renamed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(skops_file)) as source, zipfile.ZipFile(renamed, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "schema.json":
                content = content.replace(b'"__module__": "_loss"', b'"__module__": "sklearn._loss._loss"')
            target.writestr(name, content)
    return renamed.getvalue()
