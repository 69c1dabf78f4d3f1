"""Reading and writing tensors. A file is known by its content, and no code in it is ever run."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from scanshift.base.errors import listing
from scanshift.models.failures import LoadError

Tensors = dict[str, torch.Tensor]

# Keys under which training code keeps the network, the preferred first.
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "network", "teacher", "module")
SAVE_AGAIN = "Save `model.state_dict()` with torch.save, or export the network with torch.export or to ONNX."
DAMAGED = "Was its download or copy cut short?"


class _Inert:
    """Stands in for an object that a checkpoint keeps beside its tensors, such as the training arguments."""

    def __new__(cls, *_arguments: Any) -> Any:
        return OrderedDict()  # takes both the attributes and the items that a pickle gives it


class _Ignored:
    """The same for NumPy's objects, whose state is no dictionary."""

    def __init__(self, *_arguments: Any) -> None:
        pass

    def __setstate__(self, _state: Any) -> None:
        pass


def _unpickle(path: Path) -> Any:
    if not zipfile.is_zipfile(path):  # the format before torch 1.6
        return torch.load(path, "cpu", weights_only=True)
    with zipfile.ZipFile(path) as archive:
        names = {name.partition("/")[2] for name in archive.namelist()}
    if "archive_format" in names:
        raise LoadError("it is an exported program. Its name must end in .pt2.")
    if "constants.pkl" in names:
        raise LoadError(f"it is a TorchScript archive, which holds code. {SAVE_AGAIN}")
    if "data.pkl" not in names:
        raise LoadError("it is a zip archive, and no checkpoint. Unpack it.")
    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [(_Ignored if name.startswith("numpy") else _Inert, name) for name in foreign]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, "cpu", weights_only=True, mmap=True)


def _is_tensors(stored: Any) -> bool:
    return isinstance(stored, Mapping) and any(isinstance(value, torch.Tensor) for value in stored.values())


def _unwrap(stored: Any) -> Tensors:
    if hasattr(stored, "_modules"):
        raise LoadError(f"it is a whole pickled network, and opening that would run code. {SAVE_AGAIN}")
    if not isinstance(stored, Mapping):
        raise LoadError(f"it holds no named tensors. {SAVE_AGAIN}")
    for key in WRAPPERS:
        if isinstance(stored.get(key), Mapping):
            return _unwrap(stored[key])
    inner = [key for key, value in stored.items() if _is_tensors(value)]
    if len(inner) == 1:
        return _unwrap(stored[inner[0]])
    if inner or not _is_tensors(stored):
        raise LoadError(f"it is unclear which of its entries is the network: {listing(inner or stored)}. {SAVE_AGAIN}")
    return {name: value.detach() for name, value in stored.items() if isinstance(value, torch.Tensor)}


def read_safetensors(path: str | Path) -> Tensors:
    """One tensor at a time, so that the file is never in memory twice.

    Each is copied into torch's own aligned memory, since rounding on a CPU follows alignment.
    """
    with safe_open(path, "pt", backend="pread") as stored:
        return {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118 (no mapping)


def read_tensors(path: str | Path) -> Tensors:
    """The network's tensors in a safetensors file or a torch checkpoint, out of the usual wrappers."""
    path = Path(path)
    if not path.is_file():
        raise LoadError(f"{path} is not a file.")
    with path.open("rb") as stream:
        start = stream.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise LoadError("it is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository.")
    if start.startswith(b"PK") and not zipfile.is_zipfile(path):
        raise LoadError(f"its end is missing. {DAMAGED}")
    if start[8:9] == b"{":
        try:
            return read_safetensors(path)
        except SafetensorError as error:
            raise LoadError(f"it is a damaged safetensors file ({error}). {DAMAGED}") from None
    if not start.startswith((b"PK", b"\x80")):
        raise LoadError(f"it is neither safetensors nor a torch checkpoint: it starts with {start[:24]!r}.")
    try:
        return _unwrap(_unpickle(path))
    except pickle.UnpicklingError:
        raise LoadError(f"it holds objects that cannot be read without running their code. {SAVE_AGAIN}") from None


def save_tensors(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    """Only tensors that share memory are copied, since safetensors refuses those."""
    own, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        memory = tensor.untyped_storage().data_ptr()
        own[name] = tensor.clone() if memory in seen else tensor
        seen.add(memory)
    path.touch()
    mode = path.stat().st_mode
    save_file(own, path)
    path.chmod(mode)  # safetensors leaves it readable to its owner alone


def without_weights(build: Callable[[], nn.Module]) -> Any:
    """A network whose parameters have no memory or values, for `load_state_dict(assign=True)`.

    That saves the time of a random start, and a second copy of the weights. A network with buffers that no file
    holds is built in full, since it may compute those as it starts.
    """

    def emptied(_module: nn.Module, _name: str, parameter: nn.Parameter) -> nn.Parameter | None:
        return None if parameter.is_meta else nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    with register_module_parameter_registration_hook(emptied):  # type: ignore[arg-type]
        network = build()
    stored = network.state_dict()
    return network if all(name in stored for name, _ in network.named_buffers()) else build()
