"""What the programs that make features from slides write beside them: their own name, and where each patch lies.

| program | features   | `coords` are in                 | a patch's size, and the network's name                      |
|---------|------------|---------------------------------|-------------------------------------------------------------|
| CLAM    | `features` | pixels of level 0               | `patch_size`, `patch_level` and `downsample`, if at all     |
| TRIDENT | `features` | pixels of level 0               | `patch_size_level0` of `coords`; `encoder` of `features`    |
| STAMP 2 | `feats`    | micrometres                     | the file's `tile_size_um` (`tile_size` in 2.0); `extractor` |
| STAMP 1 | `feats`    | pixels of 256/224 micrometres   | always 224 of those; `extractor`                            |
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Attributes = Mapping[str, object]
_STAMP_1_PIXELS, _STAMP_1_MICROMETRES = 224, 256


class Patches(NamedTuple):
    """`boxes` has a row of left, top, right and bottom edges for each patch."""

    boxes: NDArray[np.float32]
    in_micrometres: bool


def extractor_name(stated: Attributes) -> str | None:
    """Return the name of the network that made the features, without the hash of its code that STAMP may append."""
    name = _text(stated, "encoder") or _text(stated, "extractor")
    return re.sub(r"-[0-9a-f]{8,}$", "", name) or None


def patches_at(corners: NDArray[np.float64], stated: Attributes) -> Patches:
    """Return the patches whose left and top edges are `corners`, in a file with these attributes."""
    in_micrometres = "tile_size_um" in stated or _text(stated, "unit") == "um"
    if in_micrometres:
        size = _number(stated, "tile_size_um") or _number(stated, "tile_size") or _usual_step(corners)
    else:
        size = _stated_pixels(stated) or _usual_step(corners) or _number(stated, "patch_size")
        if "extractor" in stated and not _stated_pixels(stated) and round(size) == _STAMP_1_PIXELS:
            corners, size, in_micrometres = corners * _STAMP_1_MICROMETRES / size, _STAMP_1_MICROMETRES, True
    return Patches(np.hstack([corners, corners + (size or 1)], dtype=np.float32), in_micrometres)


def _stated_pixels(stated: Attributes) -> float:
    """Return a patch's side in pixels of level 0, or 0 if the attributes do not settle it."""
    if size := _number(stated, "patch_size_level0"):
        return size
    size = _number(stated, "patch_size")
    if downsample := _number(stated, "downsample"):
        return size * downsample
    scanned, used = _number(stated, "level0_magnification"), _number(stated, "target_magnification")
    if scanned and used:
        return size * scanned / used
    return 0 if _number(stated, "patch_level") else size


def _usual_step(corners: NDArray[np.float64]) -> float:
    """Return the commonest distance between neighbours in a row or a column, or 0 for a single patch."""
    by_rows = corners[np.lexsort(corners.T)]
    by_columns = corners[np.lexsort(corners.T[::-1])][:, ::-1]
    moves = np.concatenate([np.diff(by_rows, axis=0), np.diff(by_columns, axis=0)])
    along = moves[(moves[:, 1] == 0) & (moves[:, 0] > 0), 0]
    steps, counts = np.unique(along if len(along) else np.abs(moves[moves != 0]), return_counts=True)
    return float(steps[counts.argmax()]) if len(steps) else 0


def _number(stated: Attributes, key: str) -> float:
    return float(np.ravel(np.asarray(stated.get(key, 0)))[0])


def _text(stated: Attributes, key: str) -> str:
    value = stated.get(key, "")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
