"""Open .npz and .mat files, checking sizes from their headers first. Nothing is unpickled."""

import math
import zipfile
from typing import Any

from numpy.lib import format as npy
from scipy import sparse

from lspray.data import limits
from lspray.data.raw import RawData, Request
from lspray.data.readers.arrays import from_arrays
from lspray.data.readers.files import WORKBOOK, File
from lspray.errors import InputError


def is_npz(file: File, _: Request) -> bool:
    members = member_names(file)
    if not any(name.endswith(".npy") for name in members):
        workbook = "[Content_Types].xml" in members or "mimetype" in members
        raise InputError(f"{file.name} {WORKBOOK if workbook else 'is a zip archive with no arrays; unpack it'}")
    return True


def read_npz(file: File, request: Request) -> RawData:
    return from_arrays(npz_arrays(file), request, file.name)


def read_mat(file: File, request: Request) -> RawData:
    from scipy.io import matlab

    with file.opened_as("MATLAB") as stream:
        if matlab.matfile_version(stream)[0] == 2:
            raise InputError(f"{file.name} is a MATLAB 7.3 (HDF5) file; save it again with -v7")
        listed = [entry for entry in matlab.whosmat(stream) if entry[2] not in ("cell", "struct", "object", "function")]
        limits.check(sum(math.prod(shape) for _, shape, _ in listed), limits.VALUES, "values", file.name)
        names = [name for name, _, _ in listed]
        stored = matlab.loadmat(stream, variable_names=names)
        for name in names:
            if sparse.issparse(stored[name]):
                stored[name].tocsc().check_format(full_check=True)
    return from_arrays({name: stored[name] for name in names}, request, file.name)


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
                    "store text as str, and ragged data as one array with 'offsets'"
                )
            n_values += abs(math.prod(shape))
            n_bytes += abs(math.prod(shape)) * dtype.itemsize
        limits.check(n_values, limits.VALUES, "values", file.name)
        limits.check(n_bytes, limits.BINARY_BYTES, "bytes", file.name)
        return {name[:-4]: npy.read_array(archive.open(name), allow_pickle=False) for name in members}
