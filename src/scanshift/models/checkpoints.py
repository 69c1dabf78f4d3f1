"""Reading and writing tensors. A file is known by its content, and no code in it is ever run."""

import pickle
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from scanshift.base.errors import listing
from scanshift.base.logs import log
from scanshift.models.failures import LoadError
from scanshift.models.pickles import load_inertly

Tensors = dict[str, torch.Tensor]

# Keys under which training code keeps the network, the preferred first.
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "network", "teacher", "module")
TIMMS_AVERAGES = ("state_dict_ema", "model_ema")  # which timm loads in place of the last step's weights
AVERAGED = re.compile(r"(^|_)(ema|swa|avg|averaged|best)(_|$)", re.I)
BOOKKEEPING = re.compile(
    r"optim|sched|scaler|rng|random|loss|criterion|metric|callback|loops|history|hyper|^amp$", re.I
)
SAVE_AGAIN = "Save `model.state_dict()` with torch.save, or export the network with torch.export or to ONNX."
DAMAGED = "Was its download or copy cut short?"


def _unpickle(path: Path) -> Any:
    if not zipfile.is_zipfile(path):  # the format before torch 1.6
        return load_inertly(path, mmap=False)
    with zipfile.ZipFile(path) as archive:
        names = {name.partition("/")[2] for name in archive.namelist()}
    if "archive_format" in names:
        raise LoadError("it is an exported program. Its name must end in .pt2.")
    if "constants.pkl" in names:
        raise LoadError(f"it is a TorchScript archive, which holds code. {SAVE_AGAIN}")
    if "data.pkl" not in names:
        raise LoadError("it is a zip archive, and no checkpoint. Unpack it.")
    return load_inertly(path, mmap=True)


def _holds_tensors(stored: Any) -> bool:
    if not isinstance(stored, Mapping):
        return False
    inside = stored.values()
    return hasattr(stored, "_modules") or any(isinstance(own, torch.Tensor) or _holds_tensors(own) for own in inside)


def _differ(first: Any, second: Any) -> bool:
    a, b = (list(_unwrap(own).values()) for own in (first, second))
    return len(a) != len(b) or not all(map(torch.equal, a, b))


def _network_entry(stored: Mapping[Any, Any]) -> str | None:
    """None where the tensors lie in `stored` itself."""
    inner = [key for key, value in stored.items() if _holds_tensors(value) and not BOOKKEEPING.search(str(key))]
    usual = next((key for key in WRAPPERS if key in inner), None)
    if averaged := next((key for key in TIMMS_AVERAGES if key in inner), None):
        log.info("The checkpoint's averaged weights, '%s', are taken, as timm does. `entry` names others.", averaged)
        return averaged
    if usual:
        others = [key for key in inner if AVERAGED.search(str(key)) and not hasattr(stored[key], "_modules")]
        inner = [usual, *(key for key in others if _differ(stored[usual], stored[key]))]
    if len(inner) > 1:
        raise LoadError(
            f"it is unclear which of its entries is the network that you deploy: {listing(inner)}. Name it as "
            "`entry` in the study, or save it by itself."
        )
    return inner[0] if inner else None


def _unwrap(stored: Any, entry: str | None = None) -> Tensors:
    """`entry` is a key at any depth of wrappers, or else the start of the tensors' names."""
    if hasattr(stored, "_modules"):
        raise LoadError(f"it is a whole pickled network, and opening that would run code. {SAVE_AGAIN}")
    if not _holds_tensors(stored):
        raise LoadError(f"it holds no named tensors. {SAVE_AGAIN}")
    if entry and _holds_tensors(stored.get(entry)):
        return _unwrap(stored[entry])
    if key := _network_entry(stored):
        return _unwrap(stored[key], entry)
    tensors = {name: value.detach() for name, value in stored.items() if isinstance(value, torch.Tensor)}
    start = f"{entry.rstrip('.')}." if entry else ""
    if chosen := {name.removeprefix(start): own for name, own in tensors.items() if name.startswith(start)}:
        return chosen
    raise LoadError(f"it has no `entry` '{entry}'." if entry else f"it holds no network. {SAVE_AGAIN}")


def read_safetensors(path: str | Path) -> Tensors:
    """One tensor at a time, so that the file is never in memory twice.

    Each is copied into torch's own aligned memory, since rounding on a CPU follows alignment.
    """
    with safe_open(path, "pt", backend="pread") as stored:
        return {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118 (no mapping)


def read_tensors(path: str | Path, entry: str | None = None) -> Tensors:
    """The network's tensors in a safetensors file or a torch checkpoint, out of the usual wrappers or its `entry`."""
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
            return _unwrap(read_safetensors(path), entry)
        except SafetensorError as error:
            raise LoadError(f"it is a damaged safetensors file ({error}). {DAMAGED}") from None
    if not start.startswith((b"PK", b"\x80")):
        raise LoadError(f"it is neither safetensors nor a torch checkpoint: it starts with {start[:24]!r}.")
    try:
        return _unwrap(_unpickle(path), entry)
    except pickle.UnpicklingError:
        raise LoadError(f"its objects cannot be read. {DAMAGED} {SAVE_AGAIN}") from None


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
