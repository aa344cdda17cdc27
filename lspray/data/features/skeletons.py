"""Per-frame features of Kinect's 20-joint skeleton."""

from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.raw import RawData
from lspray.data.spec import DataSpec

Floats = NDArray[np.float32]

JOINTS = (
    "hip_centre",
    "spine",
    "shoulder_centre",
    "head",
    *(f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist", "hand")),
    *(f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "ankle", "foot")),
)
_FRAMES_PER_SECOND = 30
_LIMBS = ((0, 1, 2, 3), (2, 4, 5, 6, 7), (2, 8, 9, 10, 11), (0, 12, 13, 14, 15), (0, 16, 17, 18, 19))
_BONES = [bone for limb in _LIMBS for bone in pairwise(limb)]
# (end, corner, end) for every two bones that meet.
_CORNERS = np.array(
    [
        (a, corner, b)
        for corner in range(len(JOINTS))
        for a, b in combinations([sum(bone) - corner for bone in _BONES if corner in bone], 2)
    ]
)


def add_skeleton_features(examples: RawData, spec: DataSpec, rng: np.random.Generator) -> None:
    """Replace joint positions by the chosen features, a recording at a time. `spec.noise` is in centimetres."""
    chosen = [_FEATURES[name] for name in spec.chosen_features(tuple(_FEATURES)) or ["joints"]]
    names = tuple(name for _, family in chosen for name in family)
    limits.check_dense(len(examples.rows), len(names), examples.source)
    rows = np.empty((len(examples.rows), len(names)), np.float32)
    for start, end in pairwise(examples.offsets):
        positions = examples.rows[start:end]
        tracked = positions.any(axis=1)
        if spec.noise:
            positions = positions + spec.noise / 100 * rng.standard_normal(positions.shape, np.float32)
        joints = _bridged(positions, tracked).reshape(-1, len(JOINTS), 3)
        rows[start:end] = np.hstack([compute(joints).reshape(end - start, -1) for compute, _ in chosen])
    examples.rows, examples.feature_names, examples.content = rows, names, "numbers"


def _bridged(positions: Floats, tracked: NDArray[np.bool_]) -> Floats:
    """Interpolate over untracked frames, and hold the pose at either end, so that frames keep their numbers."""
    if tracked.all():
        return positions
    frames = np.arange(len(positions))
    columns = [np.interp(frames, frames[tracked], column) for column in positions[tracked].T]
    return np.column_stack(columns).astype(np.float32)


def _centred(joints: Floats) -> Floats:
    return joints[:, 1:] - joints[:, :1]


def _velocities(joints: Floats) -> Floats:
    return _FRAMES_PER_SECOND * np.diff(joints, axis=0, prepend=joints[:1])


def _angles(joints: Floats) -> Floats:
    """In radians. Unlike arccos, arctan2 is accurate for a straight limb and defined for a bone of no length."""
    u, v = (joints[:, _CORNERS[:, end]] - joints[:, _CORNERS[:, 1]] for end in (0, 2))
    return np.arctan2(np.linalg.norm(np.cross(u, v), axis=2), np.einsum("tac,tac->ta", u, v))


_FEATURES = {
    "joints": (_centred, [f"{joint}.{axis}" for joint in JOINTS[1:] for axis in "xyz"]),
    "velocities": (_velocities, [f"{joint}.v{axis}" for joint in JOINTS for axis in "xyz"]),
    "angles": (_angles, ["angle({},{},{})".format(*(JOINTS[j] for j in corner)) for corner in _CORNERS]),
}
