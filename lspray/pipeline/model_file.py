"""The model file: a folder with `model.json` and `arrays.npz`. Nothing in it is pickled, and none of it is run.

A network's weights are in `weights.safetensors`, and `seen.npy` has a hash of each training example. An ensemble has a
model folder for each member, under `members/`.
"""

import io
import json
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray import __version__
from lspray.data.dataset import Dataset
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.metrics.calibration import Calibration
from lspray.pipeline.examples import View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import KINDS
from lspray.pipeline.kinds.base import Trained, under
from lspray.pipeline.kinds.networks import WEIGHTS
from lspray.pipeline.model import Model
from lspray.pipeline.recipe import Recipe
from lspray.support.files import replacing, write_json, write_whole

FORMAT = 1
_WEIGHTS_FILE = "weights.safetensors"
# The data keys that say how a file is laid out, which a file to be predicted shares.
_NOT_LAYOUT = {"builtin", "samples", "path", "test_path", "root", "loader", "loader_path", "options", "noise", "truth"}


def pack(learnt: Arrays, trained: Trained) -> bytes:
    """The content of `arrays.npz`: what the preprocessing and the model have learnt."""
    return _packed({f"features/{name}": array for name, array in learnt.items()} | trained.arrays())


def _packed(arrays: Arrays) -> bytes:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


class Part(NamedTuple):
    """A trained model to be saved, alone or as a member. `packed` is from `pack`."""

    packed: bytes
    recipe: Recipe
    calibration: Calibration | None = None
    weight: float = 1.0


def save(folder: Path, packed: bytes, recipe: Recipe, data: Dataset, spec: DataSpec) -> None:
    save_parts(folder, [Part(packed, recipe)], data, spec)


def save_parts(
    folder: Path, parts: Sequence[Part], data: Dataset, spec: DataSpec, costs: Any = None, seen: Any = None
) -> None:
    """One part is a plain model, and several are an ensemble. See `Model` for `costs` and `seen`."""
    shutil.rmtree(folder / "members", ignore_errors=True)
    for name in "seen.npy", _WEIGHTS_FILE:
        (folder / name).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if seen is not None:
        with replacing(folder / "seen.npy", binary=True) as file:
            np.save(file, np.unique(seen))
    if len(parts) == 1:
        return _save_one(folder, parts[0], data, spec, costs)
    for i, part in enumerate(parts):
        _save_one(folder / "members" / str(i), part, data, spec, None)
    (folder / "arrays.npz").unlink(missing_ok=True)
    locator = max(range(len(parts)), key=lambda i: _ability_to_locate(parts[i]))
    mix = {"weights": [part.weight for part in parts], "locator": locator, "costs": costs, "classes": data.classes}
    write_json(folder / "model.json", {"format": FORMAT, "lspray": __version__, **mix})


def _ability_to_locate(part: Part) -> tuple[bool, bool, float]:
    return part.recipe.kind.locates(part.recipe), part.recipe.hidden, part.weight


def why_unsaved(packed: bytes) -> str | None:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return archive["unsaved"].tobytes().decode() if "unsaved" in archive else None


def _write_arrays(folder: Path, packed: bytes) -> None:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        if WEIGHTS in archive:
            write_whole(folder / _WEIGHTS_FILE, archive[WEIGHTS].tobytes())
            packed = _packed({name: archive[name] for name in archive if name != WEIGHTS})
    write_whole(folder / "arrays.npz", packed)


def _save_one(folder: Path, part: Part, data: Dataset, spec: DataSpec, costs: Any) -> None:
    recipe = part.recipe
    _write_arrays(folder, part.packed)
    layout = spec.model_dump(mode="json", exclude=_NOT_LAYOUT, exclude_defaults=True)
    description = {
        "format": FORMAT,
        "lspray": __version__,
        "view": recipe.view._asdict(),
        "arguments": recipe.arguments,
        "classes": data.classes,
        "n_features": data.rows.shape[1],
        "layout": layout,
        "reading": data.reading.to_json(),
        "feature_names": data.feature_names,
        "calibration": part.calibration and part.calibration._asdict(),
        "costs": costs,
    }
    write_json(folder / "model.json", description)


def load_model(path: str | Path) -> Model:
    """The model in a folder such as `lspray-runs/NAME/models/CONDITION/METHOD`."""
    folder = Path(path).parent if Path(path).name in ("model.json", "arrays.npz", _WEIGHTS_FILE) else Path(path)
    if not (folder / "model.json").is_file():
        below = sorted(found.parent for found in folder.glob("**/model.json"))
        advice = f"try {below[0]}" if below else "a sweep saves models in STORE/NAME/models/CONDITION/METHOD"
        raise InputError(f"{folder} is not a model folder, as it has no model.json; {advice}")
    try:
        description = json.loads((folder / "model.json").read_bytes())
        if description["format"] > FORMAT:
            raise InputError(f"{folder} has model format {description['format']}, from a newer lspray; upgrade")
        if "weights" in description:
            mix = tuple((w, load_model(folder / "members" / str(i))) for i, w in enumerate(description["weights"]))
            model = replace(mix[description["locator"]][1], mix=mix)
        else:
            with np.load(folder / "arrays.npz", allow_pickle=False) as archive:
                arrays = dict(archive)
            if (folder / _WEIGHTS_FILE).exists():
                arrays[WEIGHTS] = np.fromfile(folder / _WEIGHTS_FILE, np.uint8)
            model = _restore(description, arrays)
        seen = np.load(folder / "seen.npy", allow_pickle=False) if (folder / "seen.npy").exists() else None
        return replace(model, costs=description.get("costs"), seen=seen)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: the model is damaged ({type(error).__name__}: {error})") from None


def _restore(description: dict[str, Any], arrays: Arrays) -> Model:
    view = View(**description["view"])
    names = description["feature_names"]
    layout = {key: value for key, value in dict(description["layout"]).items() if key not in _NOT_LAYOUT}
    reading = description.get("reading", layout.pop("settled", {}))  # lspray 0.1 stored it among the data keys
    return Model(
        view=view,
        learnt=under("features/", arrays),
        trained=KINDS[view.kind].restore(description["arguments"], arrays),
        classes=tuple(description["classes"]),
        n_features=description["n_features"],
        feature_names=names and tuple(names),
        layout=layout,
        reading=Reading.from_json(reading),
        calibration=Calibration(**description["calibration"]) if description.get("calibration") else None,
    )
