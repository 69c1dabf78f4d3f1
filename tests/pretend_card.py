"""A pretend CUDA card. Values are computed on the CPU, under CUDA's rules about which memory may meet.

A storage that is "on the card" carries a mark. The card also counts those storages' bytes, and runs out of them.
"""

import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 1)  # not the first card, so that a bare "cuda" would be another
HOST = torch.device("cpu")
aten = torch.ops.aten
MAY_MIX = (aten.copy_, aten.index, aten.index_put_, aten._index_put_impl_)  # only their first tensor sets the device


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def is_cuda(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class Memory:
    def __init__(self, total):
        self.total = self.limit = total  # a lower `limit` is as if another process held the rest
        self.used = self.peak = 0

    def hold(self, tensor):
        storage = tensor.untyped_storage()
        if not on_card(tensor):
            if self.used + storage.nbytes() > self.limit:
                raise torch.OutOfMemoryError("The pretend card is out of memory.")
            storage.on_card = True
            self.used += storage.nbytes()
            self.peak = max(self.peak, self.used)
            weakref.finalize(storage, self.release, storage.nbytes())
        return tensor

    def release(self, size):
        self.used -= size

    def reset_peak(self, device):
        self.peak = self.used


def require_same_strides(tensors):
    layouts = {tuple(step for step, n in zip(own.stride(), own.shape, strict=True) if n > 1) for own in tensors}
    if len(layouts) > 1:
        raise RuntimeError("fused Adam: the strides of a parameter, its gradient and its moments differ")


class Operations(TorchDispatchMode):
    """An operation refuses tensors of both devices, and leaves its results where its inputs are."""

    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        given = tensors_in(args, kwargs)
        deciding = given[:1] if op.overloadpacket in MAY_MIX else given
        is_on_card = any(map(on_card, deciding))
        left_behind = [own for own in deciding if own.ndim and own.numel() and not on_card(own)]
        indexed_from_card = op is aten.index.Tensor and not is_on_card and any(map(on_card, given))
        if (is_on_card and left_behind) or indexed_from_card:
            raise RuntimeError(f"{op}: tensors on cuda and on cpu")
        if op.overloadpacket is aten._fused_adam_:
            for together in zip(*args[:4], strict=True):
                require_same_strides(together)
        result = op(*args, **(kwargs or {}))
        for tensor in tensors_in(result) if is_on_card else ():
            self.memory.hold(tensor)
        return result


class Calls(TorchFunctionMode):
    """Whatever names a device: `.device`, `.to`, `.cpu`, `.numpy`, and the functions that make tensors."""

    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if function == torch.Tensor.device.__get__:
            return CUDA if on_card(args[0]) else HOST
        if name in ("numpy", "__array__") and on_card(args[0]):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name == "cpu" and on_card(args[0]):
            return torch.empty(args[0].shape, dtype=args[0].dtype).copy_(args[0])
        to_card = any(map(is_cuda, [*args, *kwargs.values()]))
        generator = kwargs.get("generator")
        if generator is not None and getattr(generator, "on_card", False) != to_card:
            raise RuntimeError("the generator is on another device")
        if not to_card or name == "_parse_to":
            return function(*args, **kwargs)
        args = [HOST if is_cuda(value) else value for value in args]
        result = function(*args, **{key: HOST if is_cuda(value) else value for key, value in kwargs.items()})
        return self.memory.hold(result.clone() if name == "to" and not on_card(args[0]) else result)


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_card = is_cuda(device)


@contextmanager
def pretend_card(total=2**34):
    """Within the block, `CUDA` is a card of so many bytes. Yields its `Memory`."""
    memory, autocast = Memory(total), torch.autocast
    replaced = {
        "torch.Generator": Generator,
        "torch.Tensor.pin_memory": lambda tensor: tensor,
        "torch.Tensor.record_stream": lambda tensor, stream: None,
        "torch.cuda.Stream": lambda device: "copies",
        "torch.cuda.stream": nullcontext,
        "torch.cuda.current_stream": lambda device: "computes",
        "torch.autocast": lambda kind, *args, **options: autocast("cpu", *args, **options),
        "torch.cuda.get_device_name": lambda device: "pretend",
        "torch.cuda.mem_get_info": lambda device: (memory.limit - memory.used, memory.total),
        "torch.cuda.memory_allocated": lambda device: memory.used,
        "torch.cuda.max_memory_allocated": lambda device: memory.peak,
        "torch.cuda.reset_peak_memory_stats": memory.reset_peak,
    }
    with ExitStack() as stack:
        for name, replacement in replaced.items():
            stack.enter_context(mock.patch(name, replacement))
        with Operations(memory), Calls(memory):
            yield memory
