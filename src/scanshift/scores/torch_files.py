"""Arrays in files of `torch.save`, read without torch.

Such a file is a pickle, and a pickle can run any code. Here it can only describe arrays: each name that it asks for
resolves to a stand-in of this module, and every other name is refused.
"""

import math
import pickle
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from scanshift.base.errors import InputError

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C  # begins a file of torch before 1.6
STORAGES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}


@dataclass
class _Storage:
    dtype: str
    data: bytes = b""

    @property
    def stored_as(self) -> np.dtype:
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype).newbyteorder("<")


@dataclass
class Tensor:
    """What was saved as a torch tensor, as against a NumPy array."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def values(self) -> np.ndarray:
        dtype, data = self.storage.stored_as, self.storage.data
        if math.prod(self.shape) * dtype.itemsize > len(data):
            raise ValueError("a tensor is larger than its data")
        if 0 in self.shape:
            values = np.zeros(self.shape, dtype)
        else:
            strides = [stride * dtype.itemsize for stride in self.strides]
            values = np.ndarray(self.shape, dtype, data, self.offset * dtype.itemsize, strides)
        if self.storage.dtype == "bfloat16":  # the upper half of a float32
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "fiubSU":
            raise pickle.UnpicklingError("it holds an array of Python objects")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """TRIDENT passes NumPy arrays to `torch.save`."""

    def __init__(self, *_: object) -> None:
        self.values = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_fortran, data = state
        self.values = np.frombuffer(data, dtype.dtype).reshape(shape, order="F" if is_fortran else "C")


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        stand_ins = {
            "torch._utils._rebuild_tensor_v2": lambda *parts: Tensor(*parts[:4]),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "collections.OrderedDict": OrderedDict,
            "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
            "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype.dtype)[0],
            "numpy.ndarray": None,
            "numpy.dtype": lambda *parts: _Dtype(*parts),
            "_codecs.encode": lambda text, _: text.encode("latin-1"),
            "__builtin__.bytes": lambda: b"",
        }
        asked = f"{module}.{name}".replace("numpy._core", "numpy.core")
        if asked not in stand_ins:
            raise pickle.UnpicklingError(f"it holds a {asked}, and loading that could run code")
        return stand_ins[asked]

    def persistent_load(self, record: Any) -> _Storage:
        _, dtype, key, *_ = record
        return self.storages.setdefault(key, _Storage(dtype))


def _from_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is a compressed archive, which torch.save does not write")
        folder = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{folder}/data.pkl") as stream:
            reader = _Unpickler(stream)
            content = reader.load()
        for key, storage in reader.storages.items():
            storage.data = archive.read(f"{folder}/data/{key}")
    return content


def _from_legacy(path: Path) -> Any:
    with path.open("rb") as stream:
        if _Unpickler(stream).load() != LEGACY_MAGIC:
            raise ValueError("torch.save did not write it")
        for _ in ("version", "machine"):
            _Unpickler(stream).load()
        reader = _Unpickler(stream)
        content = reader.load()
        for key in _Unpickler(stream).load():
            storage = reader.storages[key]
            size = int.from_bytes(stream.read(8), "little") * storage.stored_as.itemsize
            storage.data = stream.read(min(size, path.stat().st_size))
    return content


def _resolved(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _resolved(value) for key, value in content.items()}
    if type(content) in (list, tuple):
        return type(content)(map(_resolved, content))
    if isinstance(content, Tensor):
        content.values()  # a damaged one fails here, where the file is named
    return content.values if isinstance(content, _Array) else content


def load_arrays(path: Path) -> Any:
    """What the file holds: a `Tensor`, a NumPy array, or plain containers of those."""
    with path.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    try:
        return _resolved(_from_zip(path) if is_zip else _from_legacy(path))
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(
            f"{path} cannot be read as features: {error}. Save them with `torch.save` as one tensor, or as HDF5."
        ) from None


def save_arrays(path: Path, content: Any) -> None:
    """Write what `load_arrays` returned, with tensors as tensors again. This imports torch."""
    import torch

    def restored(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: restored(value) for key, value in item.items()}
        if type(item) in (list, tuple):
            return type(item)(map(restored, item))
        if isinstance(item, Tensor):
            return torch.tensor(item.values()).to(getattr(torch, item.storage.dtype))
        return item

    with path.open("wb") as stream:
        torch.save(restored(content), stream)


def with_values(old: Tensor | np.ndarray, values: np.ndarray) -> Any:
    """`values` in the shape and type of `old`, for `save_arrays`."""
    if isinstance(old, np.ndarray):
        return values.reshape(old.shape).astype(old.dtype)
    import torch

    return torch.tensor(values.reshape(old.shape)).to(getattr(torch, old.storage.dtype))
