"""One bag's file: HDF5, NumPy, PyTorch or delimited text.

A patch's size is the attribute `patch_size_level0`, or else `patch_size` scaled by `downsample` or by the
magnifications. Without either, it is the commonest step between patches.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.bags.extractors import Attributes, Patches, patches_at
from lspray.data.bags.tensors import read_tensors
from lspray.data.paths import is_url, local_path
from lspray.data.raw import Request, plain
from lspray.data.readers.files import File
from lspray.data.spec import DataSpec
from lspray.errors import InputError, listed

_FEATURES = ("features", "feats", "feature", "embeddings")
_COORDINATES = ("coords", "coordinates")
_BLOCK = 1 << 21  # values read at a time
_NOTHING = np.empty((0, 0), np.float32)


class StoredArray(Protocol):
    """A NumPy array, or an HDF5 data set, whose values are read only when it is indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


@dataclass(frozen=True)
class Bag:
    """`corners` are the patches' left and top edges, and `stated` the attributes that an HDF5 file has."""

    values: StoredArray
    corners: StoredArray | None = None
    stated: Attributes = field(default_factory=dict)
    columns: list[str] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features. A lone vector is one row, and a batch of one bag is that bag."""
        shape = tuple(map(int, self.values.shape or ()))
        if self.values.dtype.kind in "biuf":
            match shape:
                case (width,):
                    return int(width > 0), width
                case (rows, width) | (1, rows, width):
                    limits.check_dense(rows, width, "it")
                    return rows, width
        raise InputError(f"it holds {self.values.dtype} of shape {shape}, not numbers of shape (rows, features)")

    @property
    def dtype(self) -> str:
        return "float16" if self.values.dtype.kind == "f" and self.values.dtype.itemsize == 2 else "float32"

    def start_hash(self) -> "hashlib._Hash":
        """Return the hash of its content, yet to be updated with each of its blocks."""
        return hashlib.sha256(f"{self.dtype} {self.shape}".encode())

    def blocks(self) -> Iterator[NDArray[np.floating]]:
        """Yield the rows as `dtype`, a few at a time."""
        count, width = self.shape
        limits.check_dense(count, width, "it")
        step = max(_BLOCK // max(width, 1), 1)
        for start in range(0, count, step):
            match len(self.values.shape):
                case 1:
                    block = self.values[()][None]
                case 2:
                    block = self.values[start : start + step]
                case _:
                    block = self.values[0, start : start + step]
            with np.errstate(over="ignore"):
                block = np.ascontiguousarray(block, self.dtype)
            yield block

    def patches(self) -> Patches | None:
        """Return where the rows lie in their slide, if the file says."""
        count = self.shape[0]
        if self.corners is None:
            return None
        shape = tuple(self.corners.shape or ())
        if count == 1 and (len(self.values.shape) == 1 or shape[-2:] != (1, 2)):
            return None  # TRIDENT keeps the patches' coords beside one vector for the whole slide
        if shape not in ((count, 2), (1, count, 2)):
            raise InputError(f"its coords, of shape {shape}, are not an x and a y for each of {count:,} rows")
        limits.check(count, limits.PATCHES, "patches", "it")
        corners = np.asarray(self.corners[()], np.float64).reshape(count, 2)
        if not np.isfinite(corners).all():
            raise InputError("its coords are not all finite")
        return patches_at(corners, self.stated)


@contextmanager
def open_bag(location: str) -> Iterator[Bag]:
    """The content decides the format, and the suffix only where the content says nothing."""
    file = File(location)
    is_numpy = file.starts_with(rb"\x93NUMPY")
    is_on_disk = not is_url(location) and not file.is_packed
    if file.starts_with(rb"\x89HDF") or (file.suffix in (".h5", ".hdf5") and not is_numpy):
        import h5py

        with file.opened_as("HDF5") as stream, h5py.File(file.name if is_on_disk else stream) as stored:
            arrays = {name: item for name, item in stored.items() if isinstance(item, h5py.Dataset)}
            values, corners = _features_and_corners(arrays)
            _check_written(values)
            stated = dict(stored.attrs) | dict(getattr(values, "attrs", {})) | dict(getattr(corners, "attrs", {}))
            yield Bag(values, corners, stated)
    elif is_numpy or file.suffix == ".npy":
        with file.opened_as("NumPy") as stream:
            if not is_numpy or b"'|O'" in stream.read(128):
                raise InputError("it holds no array of numbers, and a pickle is never loaded")
            stream.seek(0)
            yield Bag(np.load(local_path(location), mmap_mode="r") if is_on_disk else np.load(stream))
    elif file.suffix in (".pt", ".pth"):
        with file.opened_as("PyTorch") as stream:
            yield Bag(*_features_and_corners(read_tensors(stream)))
    else:
        yield _delimited(file)


def _features_and_corners(arrays: Mapping[str, StoredArray]) -> tuple[StoredArray, StoredArray | None]:
    lower = {name.lower(): array for name, array in arrays.items()}
    corners = next((lower[name] for name in _COORDINATES if name in lower), None)
    for name in _FEATURES:
        if name in lower:
            return lower[name], corners
    tables = [array for name, array in lower.items() if not name.startswith("coord") and len(array.shape or ()) > 1]
    if len(tables) != 1:
        others = f", only {listed(arrays, 5)}" if arrays else ""
        raise InputError(f"it has no array 'features'{others}")
    return tables[0], corners


def _check_written(dataset: Any) -> None:
    """HDF5 gives zeros for values that were declared and never written, as when an extractor was interrupted."""
    if not dataset.size or dataset.is_virtual:
        return
    if dataset.chunks:
        needed = np.prod([-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True)])
        is_whole = dataset.id.get_num_chunks() >= needed
    else:
        is_whole = dataset.id.get_storage_size() > 0
    if not is_whole:
        raise InputError(f"it declares features of shape {dataset.shape}, and not all of them were written")


def _delimited(file: File) -> Bag:
    from lspray.data.numerals import is_number
    from lspray.data.readers.delimited import read_csv
    from lspray.data.tables.features import Gaps, number_columns
    from lspray.data.tables.profile import Profile

    first = re.split(r"[,;\t| ]+", file.sample[0].strip(",;")) if file.sample else []
    counts = len(first) > 1 and all(cell == str(j) for j, cell in enumerate(first[:100]))  # pandas' own names
    if len(file.sample) < 2 and (counts or not any(map(is_number, first))):
        return Bag(_NOTHING)
    table = read_csv(file, Request(DataSpec(path=file.name, header=counts or None)))
    names = [plain(table.name(j)) for j in table.used] if table.header and not counts else None
    rows = number_columns(Profile.of(table), table.used, Gaps.KEPT)
    return Bag(rows.astype(np.float32, order="C"), columns=names)
