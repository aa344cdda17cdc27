"""One bag's file: HDF5, NumPy, PyTorch or delimited text."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.raw import plain
from lspray.data.readers.files import File
from lspray.data.spec import DataSpec, is_url, local_path
from lspray.errors import InputError, listed

_FEATURES = ("features", "feats", "feature", "embeddings")
_COORDINATES = ("coords", "coordinates")
_BLOCK = 1 << 21  # values read at a time
_NOTHING = np.empty((0, 0), np.float32)


class Bag(NamedTuple):
    """`values` may still be in the file. `corners` are the patches' left and top edges, and `about` describes them."""

    values: Any
    corners: Any = None
    about: Mapping[str, Any] = {}
    columns: list[str] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """A lone vector is one row, and a batch of one bag is that bag."""
        shape = self.values.shape
        if self.values.dtype.kind not in "biuf" or not shape or len(shape) > 2 + (shape[0] == 1):
            raise InputError(f"it holds {self.values.dtype} of shape {shape}, not numbers of shape (rows, features)")
        return (int(shape[0] > 0), shape[0]) if len(shape) == 1 else shape[-2:]

    @property
    def dtype(self) -> str:
        return "float16" if self.values.dtype.kind == "f" and self.values.dtype.itemsize == 2 else "float32"

    def blocks(self) -> Iterator[NDArray[Any]]:
        """The rows as `dtype`, a few at a time."""
        (count, width), axes = self.shape, len(self.values.shape)
        limits.check_dense(count, width, "it")
        step = max(_BLOCK // max(width, 1), 1)
        for start in range(0, count, step):
            block = (
                self.values[()][None] if axes == 1 else self.values[(0,) * (axes - 2) + (slice(start, start + step),)]
            )
            with np.errstate(over="ignore"):
                block = np.ascontiguousarray(block, self.dtype)
            yield block

    def boxes(self) -> NDArray[np.float32] | None:
        """(rows, 4), in the pixels of the slide's finest level."""
        if self.corners is None:
            return None
        corners, count = np.asarray(self.corners, np.float64), self.shape[0]
        if corners.shape[-2:] != (count, 2) or corners.size != 2 * count or not np.isfinite(corners).all():
            raise InputError(f"its coords, of shape {corners.shape}, are not an x and a y for each of {count:,} rows")
        corners = corners.reshape(count, 2)
        return np.hstack([corners, corners + _patch_size(self.about, corners)]).astype(np.float32)


@contextmanager
def open_bag(location: str) -> Iterator[Bag]:
    """The content decides the format, and not the suffix."""
    file = File(location)
    if file.starts_with(rb"\x89HDF") or (file.suffix in (".h5", ".hdf5") and not file.starts_with(rb"\x93NUMPY")):
        import h5py

        with (
            file.opened_as("HDF5") as stream,
            h5py.File(stream if is_url(location) or file.is_packed else file.name) as stored,
        ):
            yield _named({name: item for name, item in stored.items() if isinstance(item, h5py.Dataset)})
    elif file.starts_with(rb"\x93NUMPY") or file.suffix == ".npy":
        with file.opened_as("NumPy") as stream:
            if not file.starts_with(rb"\x93NUMPY") or b"'|O'" in stream.read(128):
                raise InputError("it holds no array of numbers, and a pickle is never loaded")
            stream.seek(0)
            yield Bag(np.load(stream) if is_url(location) else np.load(local_path(location), mmap_mode="r"))
    elif file.suffix in (".pt", ".pth"):
        from lspray.data.bags.tensors import read_tensors

        with file.opened_as("PyTorch") as stream:
            yield _named(read_tensors(stream))
    else:
        yield _delimited(file)


def _named(arrays: Mapping[str, Any]) -> Bag:
    lower = {name.lower(): array for name, array in arrays.items()}
    corners = next((lower[name] for name in _COORDINATES if name in lower), None)
    others = [name for name in lower if not name.startswith("coord") and len(lower[name].shape or ()) > 1]
    names = [name for name in _FEATURES if name in lower][:1] or others
    if len(names) != 1:
        raise InputError("it has no array 'features'" + f", only {listed(arrays, 5)}" * bool(arrays))
    return Bag(lower[names[0]], corners, dict(getattr(corners, "attrs", {})))


def _patch_size(about: Mapping[str, Any], corners: NDArray[np.float64]) -> float:
    """TRIDENT states it; CLAM states it at the level that was cut. Otherwise it is the usual step between patches."""

    def stated(key: str, default: float = 0) -> float:
        return float(np.ravel(about.get(key, default))[0])

    if stated("patch_size_level0"):
        return stated("patch_size_level0")
    zoom = stated("downsample") or stated("level0_magnification") / (stated("target_magnification") or np.inf)
    if stated("patch_size") and (zoom or not stated("patch_level")):
        return stated("patch_size") * (zoom or 1)
    in_lines = corners[np.lexsort(corners.T)], corners[np.lexsort(corners.T[::-1])][:, ::-1]
    moves = np.concatenate([np.diff(ordered, axis=0) for ordered in in_lines])
    along = moves[(moves[:, 1] == 0) & (moves[:, 0] > 0), 0]
    steps, counts = np.unique(along if len(along) else np.abs(moves[moves != 0]), return_counts=True)
    return float(steps[counts.argmax()]) if len(steps) else stated("patch_size", 1)


def _delimited(file: File) -> Bag:
    from lspray.data.numerals import Numbers, is_number
    from lspray.data.readers.cells import read_features
    from lspray.data.readers.delimited import Sheet
    from lspray.data.readers.table import has_row_names

    first = re.split(r"[,;\t| ]+", file.sample[0].strip(",;")) if file.sample else []
    counts = len(first) > 1 and all(cell == str(j) for j, cell in enumerate(first[:100]))  # pandas' own names
    if len(file.sample) < 2 and (counts or not any(map(is_number, first))):
        return Bag(_NOTHING)
    sheet = Sheet(file, DataSpec(path=file.name, header=counts or None))
    unused = sheet.blank + [0] * has_row_names(sheet)
    features = [j for j in range(sheet.width) if j not in unused]
    numbers = Numbers(None, "," if sheet.delimiter == ";" else ".", np.float32, True)
    names = [plain(sheet.header[j]) for j in features] if sheet.header and not counts else None
    return Bag(read_features(sheet, features, (), numbers)[0], columns=names)
