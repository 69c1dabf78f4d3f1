"""Opening a torch checkpoint without running its code.

Only tensors and plain containers are rebuilt. Whatever else a trainer stored becomes an inert stand-in, where torch's
own `weights_only` would refuse the file.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import torch

REBUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3")


class _Inert(dict[Any, Any]):
    """It takes any arguments, items and state, and keeps those that have names."""

    def __init__(self, *_arguments: Any, **_options: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict) and "_modules" in state:
            self._modules = state["_modules"]

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __call__(self, *_arguments: Any) -> "_Inert":
        return _Inert()

    def extend(self, _items: Any) -> None:
        pass

    append = add = extend


class _CheckpointUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Each answer is a fresh object or an immutable one, so that no file can alter what the next one gets."""
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and isinstance(dtype := vars(torch).get(name), torch.dtype):
            return dtype
        if module == "torch._utils" and name in REBUILDERS:
            return lambda *parts: getattr(torch._utils, name)(*parts)
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if (module, name) == ("torch._tensor", "_rebuild_from_type_v2"):  # a tensor with attributes, or of a subclass
            return lambda rebuild, _kind, parts, _state: rebuild(*parts)
        return type(name, (_Inert,), {})


def _load(stream: IO[bytes], **options: Any) -> Any:
    return _CheckpointUnpickler(stream, **options).load()


def load_inertly(path: Path, *, mmap: bool) -> Any:
    restricted = ModuleType("restricted_pickle")
    vars(restricted).update(Unpickler=_CheckpointUnpickler, load=_load)
    return torch.load(path, "cpu", restricted, weights_only=False, mmap=mmap)
