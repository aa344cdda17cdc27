"""Open .npz files, checking sizes from their headers first. Nothing is unpickled."""

import math
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from lspray.data import limits
from lspray.data.raw import RawData, Request
from lspray.data.readers.arrays import from_arrays
from lspray.data.readers.files import File
from lspray.errors import InputError

_SPARSE_PARTS = (("data", "indices", "indptr"), ("data", "row", "col"), ("data", "coords"))


def is_npz(file: File, _: Request) -> bool:
    members = member_names(file)
    if not any(name.endswith(".npy") for name in members):
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise InputError(f"{file.name} is an office document; save the sheet as CSV, or the workbook as .xlsx")
        raise InputError(f"{file.name} is a zip archive with no arrays; unpack it")
    return True


def read_npz(file: File, request: Request) -> RawData:
    return from_arrays(_with_sparse_matrices(npz_arrays(file), file), request, file.name)


def _with_sparse_matrices(stored: dict[str, Any], file: File) -> dict[str, Any]:
    """Put together what `scipy.sparse.save_npz` takes apart. The parts' names may start with the matrix's own."""
    for start in [name.removesuffix("shape") for name in stored if name.endswith("shape")]:
        parts = next((keys for keys in _SPARSE_PARTS if all(start + key in stored for key in keys)), None)
        if parts is None:
            continue
        data, *where = (stored.pop(start + key) for key in parts)
        layout = np.asarray(stored.pop(f"{start}format", "csr" if "indptr" in parts else "coo")).astype(str).item()
        name = start.rstrip("_.") or "X"
        try:
            if layout not in ("csr", "csc", "coo"):
                raise ValueError(f"it is in the {layout} format; save it as csr")
            shape = tuple(stored.pop(f"{start}shape"))
            limits.check(shape[0], limits.ROWS, "rows", file.name)
            limits.check(shape[-1], limits.FEATURES, "features", file.name)
            if layout == "coo":
                stored[name] = sparse.coo_matrix((data, tuple(where[0] if len(where) == 1 else where)), shape)
            else:
                stored[name] = getattr(sparse, f"{layout}_matrix")((data, *where), shape)
                stored[name].check_format(full_check=True)
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"{file.name}, sparse matrix '{name}': {error}") from None
    return stored


def member_names(file: File) -> list[str]:
    with file.opened_as(".npz") as stream, zipfile.ZipFile(stream) as archive:
        return archive.namelist()


def npz_arrays(file: File) -> dict[str, Any]:
    with file.opened_as(".npz") as stream, zipfile.ZipFile(stream) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        n_values = n_bytes = 0
        for name in members:
            with archive.open(name) as member:
                read_header = npy.read_array_header_1_0 if npy.read_magic(member)[0] == 1 else npy.read_array_header_2_0
                shape, _, dtype = read_header(member)
            if dtype.hasobject:
                raise InputError(
                    f"{file.name}, array '{name[:-4]}': it holds pickled Python objects, which lspray never loads; "
                    "store text as str, ragged data as one array with 'offsets', and a sparse X as the arrays "
                    "X_data, X_indices, X_indptr and X_shape"
                )
            n_values += abs(math.prod(shape))
            n_bytes += abs(math.prod(shape)) * dtype.itemsize
        limits.check(n_values, limits.VALUES, "values", file.name)
        limits.check(n_bytes, limits.BINARY_BYTES, "bytes", file.name)
        return {name[:-4]: npy.read_array(archive.open(name), allow_pickle=False) for name in members}
