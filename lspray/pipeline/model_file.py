"""The model file: a folder with `model.json` and `arrays.npz`. Nothing in it is pickled, and none of it is run."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from lspray import __version__
from lspray.data.dataset import Dataset
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.pipeline.examples import View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import KINDS
from lspray.pipeline.kinds.base import Trained, under
from lspray.pipeline.model import Model
from lspray.pipeline.recipe import Recipe
from lspray.support.files import write_json, write_whole

FORMAT = 1
# The data keys that say how a file is laid out, which a file to be predicted shares.
_NOT_LAYOUT = {"builtin", "samples", "path", "test_path", "loader", "loader_path", "options", "noise"}


def pack(learnt: Arrays, trained: Trained) -> bytes:
    """The content of `arrays.npz`: what the preprocessing and the model have learnt."""
    arrays = {f"features/{name}": array for name, array in learnt.items()} | trained.arrays()
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def save(folder: Path, packed: bytes, recipe: Recipe, data: Dataset, spec: DataSpec) -> None:
    spec = spec.model_copy(update={"settled": data.settled})
    write_whole(folder / "arrays.npz", packed)
    description = {
        "format": FORMAT,
        "lspray": __version__,
        "view": recipe.view._asdict(),
        "arguments": recipe.arguments,
        "classes": data.classes,
        "n_features": data.rows.shape[1],
        "layout": spec.model_dump(mode="json", exclude=_NOT_LAYOUT, exclude_defaults=True),
        "feature_names": data.feature_names,
    }
    write_json(folder / "model.json", description)


def load_model(path: str | Path) -> Model:
    """The model in a folder such as `lspray-runs/NAME/models/CONDITION/METHOD`."""
    folder = Path(path).parent if Path(path).name in ("model.json", "arrays.npz") else Path(path)
    if not (folder / "model.json").is_file():
        below = sorted(found.parent for found in folder.glob("**/model.json"))
        advice = f"try {below[0]}" if below else "a sweep saves models in STORE/NAME/models/CONDITION/METHOD"
        raise InputError(f"{folder} is not a model folder, as it has no model.json; {advice}")
    try:
        description = json.loads((folder / "model.json").read_bytes())
        if description["format"] > FORMAT:
            raise InputError(f"{folder} has model format {description['format']}, from a newer lspray; upgrade")
        with np.load(folder / "arrays.npz", allow_pickle=False) as archive:
            return _restore(description, dict(archive))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: the model is damaged ({type(error).__name__}: {error})") from None


def _restore(description: dict[str, Any], arrays: Arrays) -> Model:
    view = View(**description["view"])
    names = description["feature_names"]
    return Model(
        view=view,
        learnt=under("features/", arrays),
        trained=KINDS[view.kind].restore(description["arguments"], arrays),
        classes=tuple(description["classes"]),
        n_features=description["n_features"],
        feature_names=names and tuple(names),
        layout={key: value for key, value in description["layout"].items() if key not in _NOT_LAYOUT},
    )
