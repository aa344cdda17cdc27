"""The variables of a MATLAB 7.3 file, which is HDF5, in the forms that `scipy.io.loadmat` gives for older ones."""

from typing import IO, Any

import h5py
import numpy as np
from scipy import sparse

from lspray.data import limits
from lspray.errors import InputError

_NUMBERS = {"double", "single", "logical", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def hdf5_variables(stream: IO[bytes], source: str, unreadable: Any) -> dict[str, Any]:
    """`unreadable` stands for each of MATLAB's own objects."""
    with h5py.File(stream, "r") as root:
        reader = _Reader(root, source, unreadable)
        return {name: reader.value(node) for name, node in _members(root).items() if not name.startswith("#")}


def _members(group: Any) -> dict[str, Any]:
    """Without links, which can lead to other files."""
    return {name: group[name] for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)}


class _Reader:
    def __init__(self, root: Any, source: str, unreadable: Any) -> None:
        self.root, self.source, self.unreadable, self.n_values = root, source, unreadable, 0

    def value(self, node: Any) -> Any:
        kind = np.asarray(node.attrs.get("MATLAB_class", "cell")).astype(str).item()
        if kind not in {*_NUMBERS, "char", "cell", "struct"}:
            return self.unreadable
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        if "MATLAB_sparse" in node.attrs:
            parts = {name: self._stored(part).ravel() for name, part in _members(node).items()}
            shape = int(node.attrs["MATLAB_sparse"]), len(parts["jc"]) - 1
            matrix = sparse.csc_matrix((parts.get("data", []), parts.get("ir", []), parts["jc"]), shape)
            matrix.check_format(full_check=True)
            return matrix
        if isinstance(node, h5py.Group):
            return self._struct(_members(node))
        array = self._stored(node)
        if kind == "char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
        if kind == "cell":
            return np.fromiter((self.value(self.root[cell]) for cell in array.flat), object).reshape(array.shape)
        return array

    def _struct(self, fields: dict[str, Any]) -> Any:
        """In an array of structs, each field is stored as cells, but with no class."""
        values = {name: self.value(node) for name, node in fields.items()}
        several = [values[name].shape for name, node in fields.items() if "MATLAB_class" not in node.attrs]
        struct = np.empty(several[0] if several else (1, 1), [(name, object) for name in values])
        for name, value in values.items():
            struct[name][... if several else (0, 0)] = value
        return struct

    def _stored(self, dataset: Any) -> Any:
        """HDF5 has MATLAB's axes in reverse."""
        if dataset.external or dataset.is_virtual:
            raise InputError(f"{self.source}, variable '{dataset.name}': its values are in another file")
        self.n_values += dataset.size
        limits.check(self.n_values, limits.VALUES, "values", self.source)
        return np.asarray(dataset[()]).T
