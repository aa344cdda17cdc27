"""The model file: a folder with `model.json` and `arrays.npz`. Nothing in it is pickled, and none of it is run.

A network's weights are in `weights.safetensors`, and `seen.npy` has a hash of each training example. An ensemble has a
model folder for each member, under `members/`. `model.json` has a checksum of every file, so it is written last.
"""

import hashlib
import io
import json
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from lspray import __version__
from lspray.data.dataset import Dataset
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.formats import model_file as earlier
from lspray.metrics.calibration import Calibration
from lspray.metrics.threshold import Threshold
from lspray.pipeline import payload
from lspray.pipeline.adapters.neural import WEIGHTS
from lspray.pipeline.adapters.skops_file import UNSAVED
from lspray.pipeline.composite import Ensemble, Pipeline
from lspray.pipeline.examples import Arrays, prefixed
from lspray.pipeline.model_description import Description, EnsembleDescription, PipelineDescription, checksum_of
from lspray.pipeline.predictor import Predictor
from lspray.pipeline.recipe import Recipe
from lspray.support.files import write_json, write_whole

FORMAT = 2
_DESCRIPTION, _ARRAYS, _WEIGHTS, _SEEN = "model.json", "arrays.npz", "weights.safetensors", "seen.npy"
# These data keys belong to the training file alone. The others give its layout, which a file to be predicted shares.
_NOT_LAYOUT = {
    *("builtin", "samples", "path", "test_path", "join", "root"),
    *("loader", "loader_path", "options", "noise", "truth"),
}


class Part(NamedTuple):
    """A trained model to be saved, alone or as a member. `packed` is the payload of its final fit."""

    packed: bytes
    recipe: Recipe
    calibration: Calibration | None = None
    weight: float = 1.0


def save_parts(
    folder: Path,
    parts: Sequence[Part],
    data: Dataset,
    spec: DataSpec,
    costs: Any = None,
    seen: Any = None,
    threshold: Threshold | None = None,
) -> None:
    """One part is a plain model, and several are an ensemble. See `Predictor` for the last three."""
    shutil.rmtree(folder / "members", ignore_errors=True)
    files = {}
    if seen is not None:
        content = io.BytesIO()
        np.save(content, np.unique(seen))
        files[_SEEN] = content.getvalue()
    decision = {"classes": data.classes, "costs": costs}
    if threshold is not None:
        decision |= {"costs": None, "threshold": threshold._asdict()}
    if len(parts) == 1:
        _write(folder, _described(parts[0], data, spec) | decision, files | _array_files(parts[0]))
        return
    for i, part in enumerate(parts):
        member = folder / "members" / str(i)
        _write(member, _described(part, data, spec), _array_files(part))
        files[f"members/{i}/{_DESCRIPTION}"] = (member / _DESCRIPTION).read_bytes()
    locator = max(range(len(parts)), key=lambda i: _ability_to_locate(parts[i]))
    _write(folder, {"weights": [part.weight for part in parts], "locator": locator} | decision, files)


def why_unsaved(packed: bytes) -> str | None:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return archive[UNSAVED].tobytes().decode() if UNSAVED in archive else None


def load_model(path: str | Path) -> Predictor:
    """Load the saved model in a folder such as `lspray-runs/NAME/models/CONDITION/METHOD`, and return a `Predictor`.

    Nothing in the folder is unpickled. A folder that holds no model, or a damaged one, raises `InputError`.
    """
    folder = Path(path).parent if Path(path).name in (_DESCRIPTION, _ARRAYS, _WEIGHTS) else Path(path)
    if not (folder / _DESCRIPTION).is_file():
        below = sorted(found.parent for found in folder.glob(f"**/{_DESCRIPTION}"))
        advice = f"try {below[0]}" if below else "a sweep saves models in STORE/NAME/models/CONDITION/METHOD"
        raise InputError(f"{folder} is not a model folder, as it has no {_DESCRIPTION}; {advice}")
    try:
        return _load(folder)
    except InputError:
        raise
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(folder, ": ".join([_DESCRIPTION, *map(str, fault["loc"]), fault["msg"]])) from None
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(folder, f"{type(error).__name__}: {error}") from None


def _ability_to_locate(part: Part) -> tuple[bool, bool, float]:
    return part.recipe.kind.locates(part.recipe), part.recipe.hidden, part.weight


def _described(part: Part, data: Dataset, spec: DataSpec) -> dict[str, Any]:
    return {
        "view": part.recipe.view._asdict(),
        "arguments": part.recipe.arguments,
        "classes": data.classes,
        "n_features": data.rows.shape[1],
        "layout": spec.model_dump(mode="json", exclude=_NOT_LAYOUT, exclude_defaults=True),
        "reading": data.reading.to_json(),
        "feature_names": data.feature_names,
        "calibration": part.calibration._asdict() if part.calibration else None,
    }


def _array_files(part: Part) -> dict[str, bytes]:
    with np.load(io.BytesIO(part.packed), allow_pickle=False) as archive:
        if WEIGHTS not in archive:
            return {_ARRAYS: part.packed}
        others = {name: archive[name] for name in archive if name != WEIGHTS}
        return {_ARRAYS: payload.pack(others), _WEIGHTS: archive[WEIGHTS].tobytes()}


def _write(folder: Path, description: dict[str, Any], files: dict[str, bytes]) -> None:
    for stale in {_ARRAYS, _WEIGHTS, _SEEN} - set(files):
        (folder / stale).unlink(missing_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    written = {"format": FORMAT, "lspray": __version__, **description, "files": checksums}
    write_json(folder / _DESCRIPTION, written | {"checksum": checksum_of(written)})


def _load(folder: Path) -> Predictor:
    description, files = _read(folder)
    model: Pipeline | Ensemble
    if isinstance(description, PipelineDescription):
        model, main = Pipeline.from_arrays(description.model_dump(), _arrays(files)), description
    else:
        assert isinstance(description, EnsembleDescription)
        members, arrays = [], Arrays()
        for i in range(len(description.weights)):
            member, member_files = _read(folder / "members" / str(i))
            if not isinstance(member, PipelineDescription) or member.classes != description.classes:
                raise _damaged(folder, f"members/{i} does not belong to this ensemble")
            members.append(member)
            arrays |= prefixed(f"members/{i}/", _arrays(member_files))
        arguments = description.model_dump() | {"members": [member.model_dump() for member in members]}
        model, main = Ensemble.from_arrays(arguments, arrays), members[description.locator]
    layout = {key: value for key, value in main.layout.items() if key not in _NOT_LAYOUT}
    DataSpec.model_validate(layout | {"path": str(folder)})
    return Predictor(
        model=model,
        classes=tuple(description.classes),
        n_features=main.n_features,
        feature_names=tuple(main.feature_names) if main.feature_names else None,
        layout=layout,
        reading=Reading.from_json(main.reading),
        costs=description.threshold.costs if description.threshold else description.costs,
        threshold=description.threshold,
        seen=np.load(io.BytesIO(files[_SEEN]), allow_pickle=False) if _SEEN in files else None,
    )


def _read(folder: Path) -> tuple[Description, dict[str, bytes]]:
    """Return a folder's description and the content of the files that it lists, all checked."""
    written = json.loads((folder / _DESCRIPTION).read_bytes())
    if written["format"] > FORMAT:
        raise InputError(f"{folder} has model format {written['format']}, from a newer lspray; upgrade lspray")
    if earlier.is_without_checksums(written):
        written = earlier.upgraded(written, folder)
    elif written.get("checksum") != checksum_of(written):
        raise _damaged(folder, f"{_DESCRIPTION} has changed since it was saved")
    description = (EnsembleDescription if "weights" in written else PipelineDescription).model_validate(written)
    members = [f"members/{i}/{_DESCRIPTION}" for i in range(len(written.get("weights", ())))]
    files = {}
    for name in (_ARRAYS, _WEIGHTS, _SEEN, *members):
        if name not in description.files:
            continue
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        files[name] = (folder / name).read_bytes()
        if description.files[name] not in (None, hashlib.sha256(files[name]).hexdigest()):
            raise _damaged(folder, f"{name} has changed since it was saved")
    return description, files


def _arrays(files: dict[str, bytes]) -> Arrays:
    with np.load(io.BytesIO(files[_ARRAYS]), allow_pickle=False) as archive:
        arrays = dict(archive)
    if _WEIGHTS in files:
        arrays[WEIGHTS] = np.frombuffer(files[_WEIGHTS], np.uint8)
    return arrays


def _damaged(folder: Path, cause: str) -> InputError:
    advice = "Running its sweep again writes it anew from the ledger"
    return InputError(f"{folder}: the model is damaged ({cause}). {advice}")
