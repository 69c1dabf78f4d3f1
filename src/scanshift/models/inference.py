"""Running a network over patches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from scanshift.base.errors import InputError
from scanshift.models.backbones import Backbone
from scanshift.models.batches import POSITION, Step, in_batches
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder, Inputs

MAX_ACTIVATIONS = 400  # patches whose layers are recorded


def to_device(network: nn.Module, device: Device) -> nn.Module:
    return network.to(device.where, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.no_grad()
def launched(network: Step, feeder: Feeder, rows: np.ndarray, what: str) -> torch.Tensor:
    """Outputs in fp32, joined along their second-to-last axis. A card may still be computing them."""
    joined, done = torch.empty(0), 0
    with feeder.device.autocast():
        for part in in_batches(network, network, feeder, rows, what):
            if not done:  # one block: small results kept between large activations would fragment the heap
                joined = part.new_empty(*part.shape[:-2], len(rows), part.shape[-1], dtype=torch.float32)
            joined.narrow(-2, done, part.shape[-2]).copy_(part)
            done += part.shape[-2]
    return joined


def collected(joined: torch.Tensor, what: str) -> np.ndarray:
    """Waits for what was `launched`."""
    result = joined.cpu().numpy()
    if not np.isfinite(result).all():
        raise InputError(f"{what}: the network gave NaN. Lower its `learning_rate`, or set `compute.precision: fp32`.")
    return result


def outputs(network: Step, feeder: Feeder, rows: np.ndarray, what: str) -> np.ndarray:
    return collected(launched(network, feeder, rows, what), what)


def run(
    network: nn.Module,
    inputs: Inputs,
    device: Device,
    rows: np.ndarray | None = None,
    what: str = "patches",
    *,
    threads: int = 1,
) -> np.ndarray:
    """A backbone's features or a classifier's logits, a row for each patch. `threads` decode slides."""
    rows = np.arange(len(inputs)) if rows is None else rows
    feeder = Feeder(inputs, device, resident=False, threads=threads)
    result = outputs(to_device(network, device).eval(), feeder, rows, what)
    return result[0] if isinstance(network, Classifier) else result


@contextmanager
def recording(network: nn.Module, wanted: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """Pooled activations of each stage, for the patches at the positions `wanted` of a pass inside the block."""
    body = network.body if isinstance(network, Classifier) else network
    stages: dict[str, tuple[nn.Module, Callable[[Any], torch.Tensor]]] = {}
    if isinstance(body, Backbone):
        stages = {name: (module, body.pool) for name, module in body.stages().items()}
    elif isinstance(network, Classifier) and len(network.head):
        stages = {"hidden": (network.head[1], lambda output: output[0].float())}
    kept: dict[str, torch.Tensor] = {}

    def hook(name: str) -> Callable[..., None]:
        def record(_module: nn.Module, _inputs: Any, output: Any) -> None:
            start = POSITION.get()
            if start is None:  # a trial of the card's memory
                return
            pooled = stages[name][1](output)
            if name not in kept:
                kept[name] = pooled.new_empty(len(wanted), pooled.shape[1])
            for i in np.flatnonzero((wanted >= start) & (wanted < start + len(pooled))).tolist():
                kept[name][i] = pooled[int(wanted[i]) - start]

        return record

    handles = [module.register_forward_hook(hook(name)) for name, (module, _) in stages.items()]
    layers: dict[str, np.ndarray] = {}
    try:
        yield layers
    finally:
        for handle in handles:
            handle.remove()
    layers.update({name: rows.cpu().numpy() for name, rows in kept.items()})
