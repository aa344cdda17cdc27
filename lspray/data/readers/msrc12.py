"""MSRC-12 Kinect recordings: a folder of the original files, one of them, or the packed .npz."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.features.skeletons import JOINTS
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.archives import member_names, npz_arrays
from lspray.data.readers.arrays import Arrays
from lspray.data.readers.delimited import read_csv
from lspray.data.readers.files import File
from lspray.data.readers.grouping import group_by_default
from lspray.data.registry import ZIP
from lspray.data.tables.features import number_columns
from lspray.data.tables.profile import Profile
from lspray.errors import InputError, listed

RECORDING = re.compile(r"P\d+_\d+_(?P<gesture>\d+)A?_p(?P<subject>\d+)", re.IGNORECASE)
_FRAME = re.compile(r"\d{7,}(( [-.\d]+){3} [01](\.0*)?){20}")
_WIDTH = 1 + 4 * len(JOINTS)  # the time, then x, y, z and a flag for each joint
_POSITIONS = [j for j in range(_WIDTH) if j % 4]


def is_frame(line: str) -> bool:
    """A clock in microseconds, then joints that each end in a 0/1 flag."""
    return bool(_FRAME.fullmatch(line))


def is_msrc12(file: File, _: Request) -> bool:
    if file.starts_with(ZIP):
        return "joints_mm.npy" in member_names(file)
    if file.is_folder:
        tables = [child for child in file.children() if child.suffix == ".csv"]
        return any(RECORDING.fullmatch(child.stem) for child in tables) or any(map(_has_frames, tables[:1]))
    return bool(RECORDING.fullmatch(file.stem)) or _has_frames(file)


def _has_frames(file: File) -> bool:
    return bool(file.sample) and all(map(is_frame, file.sample[:3]))


def read_msrc12(file: File, request: Request) -> RawData:
    if file.starts_with(ZIP):
        examples, subjects = _packed(file, request)
    else:
        recordings = [child for child in file.children() if child.suffix == ".csv"] if file.is_folder else [file]
        if not recordings:
            raise InputError(
                f"{file.name} is a folder with no MSRC-12 recordings, such as P1_1_6A_p06.csv; name a file"
            )
        examples, subjects = _raw(recordings, request, file.name)
    if request.labelled:
        for key in ("group", "fold"):
            if request.spec.column(key) is not None:
                if request.spec.column(key) not in ("subject", "person") or subjects is None:
                    raise InputError(f"{file.name}: MSRC-12 offers only '{key}: subject', where it has subjects")
                setattr(examples, f"{key}s", subjects)
    if subjects is not None:
        group_by_default(examples, subjects, "subject", request)
    return _without_blank(examples, request)


def _packed(file: File, request: Request) -> tuple[RawData, NDArray[Any] | None]:
    arrays = Arrays(npz_arrays(file), "", request, file.name)
    for name in ("joints_mm", "offsets", "gesture")[: 3 if request.labelled else 2]:
        if not arrays.name(name):
            raise InputError(f"{file.name} has no array '{name}'")
    joints = arrays.numbers("joints_mm")
    if joints.shape[1:] != (len(JOINTS), 3):
        raise arrays.error("joints_mm", f"its shape is {joints.shape}, not (frames, {len(JOINTS)}, 3)")
    joints /= 1000
    offsets = arrays.offsets("offsets", len(joints))
    assert offsets is not None
    examples = RawData("sequences", joints.reshape(len(joints), -1), offsets, file.name, content="skeletons")
    n = len(examples)
    examples.names = arrays.values("name", n)
    examples.labels = arrays.values("gesture", n) if request.labelled else None
    examples.places = objects(f"{file.name}, gesture[{i}]" for i in range(n))
    return examples, arrays.values("subject", n)


def _raw(recordings: list[File], request: Request, source: str) -> tuple[RawData, NDArray[Any] | None]:
    names = [recording.stem for recording in recordings]
    places = objects(recording.name for recording in recordings)
    parsed = [RECORDING.fullmatch(name) for name in names]
    seen: dict[str, int] = {}
    for i, name in enumerate(names):
        if request.labelled and not parsed[i]:
            raise InputError(f"{places[i]}: a recording's name gives its gesture and person, as in P1_1_6A_p06.csv")
        if seen.setdefault(name, i) != i:
            raise InputError(f"{places[i]} and {places[seen[name]]} are the same recording; remove one")
    frames, total = [], 0
    while recordings:  # each lets go of its text once it is read
        frames.append(_frames(recordings.pop(0), request))
        total += len(frames[-1])
        limits.check_dense(total, len(_POSITIONS), source)
    offsets = running_total([len(part) for part in frames])
    examples = RawData("sequences", np.concatenate(frames), offsets, source, content="skeletons", places=places)
    examples.names = objects(names)
    if not request.labelled:
        return examples, None
    examples.labels, subjects = np.array([(int(m["gesture"]), int(m["subject"])) for m in parsed if m]).T
    return examples, subjects


def _frames(file: File, request: Request) -> NDArray[np.float32]:
    table = read_csv(file, request)
    if table.width != _WIDTH:
        raise InputError(f"{table.origin.top}: a frame has {_WIDTH} numbers, not {table.width}")
    return number_columns(Profile.of(table), _POSITIONS).astype(np.float32, order="C")


def _without_blank(examples: RawData, request: Request) -> RawData:
    tracked = np.logical_or.reduceat(examples.rows.any(axis=1), examples.offsets[:-1])
    if tracked.all():
        return examples
    if not tracked.any():
        raise InputError(f"{examples.source}: every frame is zero; no skeleton was tracked")
    if examples.names is None:
        examples.names = np.arange(len(examples))
    left_out = tuple(map(str, examples.names[~tracked]))
    message = f"{examples.source}: left out {listed(left_out)}, where no skeleton was tracked."
    request.findings.append(Finding(FindingKind.BAD_FILES, Action.LEFT_OUT, message, examples=left_out))
    return examples.only(tracked)
