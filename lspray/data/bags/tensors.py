"""The tensors in a file of `torch.save`, without PyTorch, and without running anything that the file names.

Such a file is a pickle, which no library reads as we need. PyTorch's own `weights_only` needs an install of gigabytes
on every node. ptloader, the one small library for it, has a single author and cannot read the format from before
PyTorch 1.6, which users' older features have.
"""

import math
import pickle
import zipfile
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.errors import InputError, shown

_BRAIN = "<u2"  # bfloat16 is the upper half of a float32
_TYPES = {"Float": "<f4", "Half": "<f2", "Double": "<f8", "BFloat16": _BRAIN, "Long": "<i8", "Int": "<i4"}
_TYPES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}


class _Tensor(NamedTuple):
    storage: tuple[str, str]  # key and type
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Description(pickle.Unpickler):
    """Knows the names that describe a tensor, and answers each with a stand-in of its own. Imports nothing."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.removesuffix("Storage") in _TYPES:
            return _TYPES[name.removesuffix("Storage")]
        match module, name:
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *parts: _Tensor(*parts[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "collections", "OrderedDict":
                return lambda *items: dict(*items)
        raise InputError(f"it holds {shown(f'{module}.{name}')}, and only tensors are read")

    def persistent_load(self, stored: Any) -> tuple[str, str]:
        _, kind, key, *_ = stored
        if kind not in _TYPES.values():
            raise InputError("it holds something other than tensors")
        self.types[key] = kind
        return key, kind


def read_tensors(stream: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Of a dictionary, the tensors by their keys. A lone tensor is called "features"."""
    is_zip = stream.read(2) == b"PK"
    stream.seek(0)
    saved, content = _zipped(stream) if is_zip else _before_zip(stream)
    named = saved if isinstance(saved, dict) else {"features": saved}
    return {str(key): _array(tensor, content) for key, tensor in named.items() if isinstance(tensor, _Tensor)}


def _zipped(stream: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(stream)
    limits.check(sum(member.file_size for member in archive.infolist()), limits.BINARY_BYTES, "bytes", "it")
    top = archive.namelist()[0].partition("/")[0]
    if f"{top}/byteorder" in archive.namelist() and archive.read(f"{top}/byteorder") != b"little":
        raise InputError("it was saved on a big-endian machine")
    return _Description(archive.open(f"{top}/data.pkl")).load(), lambda key: archive.read(f"{top}/data/{key}")


def _before_zip(stream: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    """Up to PyTorch 1.5: a magic number, a version, the system, the value, its storages' keys, then each storage."""
    if _Description(stream).load() != 0x1950A86A20F9469CFC6C:
        raise InputError("it was not written by torch.save")
    for _ in range(2):
        _Description(stream).load()
    description = _Description(stream)
    saved, contents = description.load(), {}
    for key in _Description(stream).load():
        size = int.from_bytes(stream.read(8), "little") * np.dtype(description.types[key]).itemsize
        limits.check(size, limits.BINARY_BYTES, "bytes", "it")
        contents[key] = stream.read(size)
    return saved, contents.__getitem__


def _array(tensor: _Tensor, content: Callable[[str], bytes]) -> NDArray[Any]:
    (key, kind), offset, shape, strides = tensor
    limits.check(math.prod(shape), limits.VALUES, "values", "it")
    size = np.dtype(kind).itemsize
    if not math.prod(shape):
        return np.empty(shape, np.float32)
    array: Any = np.ndarray(shape, kind, content(key), offset * size, [step * size for step in strides])
    return (array.astype(np.uint32) << 16).view(np.float32) if kind == _BRAIN else array
