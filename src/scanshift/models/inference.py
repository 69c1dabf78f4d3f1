"""Running a network over patches."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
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

Stage = tuple[nn.Module, Callable[[Any], torch.Tensor]]  # a layer, and its output as N x channels x height x width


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


def stages_of(network: nn.Module) -> dict[str, Stage]:
    """The layers whose activations are compared between scanners. A program shows none."""
    body = network.body if isinstance(network, Classifier) else network
    if isinstance(body, Backbone):
        return {name: (module, body.as_grid) for name, module in body.stages().items()}
    if isinstance(network, Classifier) and len(network.head):
        return {"hidden": (network.head[1], lambda output: output[0][..., None, None])}
    return {}


@contextmanager
def recording_on_device(network: nn.Module, wanted: np.ndarray) -> Iterator[dict[str, torch.Tensor]]:
    """As `recording`, without waiting for a card."""
    stages = stages_of(network) if len(wanted) else {}
    kept: dict[str, torch.Tensor] = {}

    def record(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        start = POSITION.get()
        if start is None:  # a trial of the card's memory
            return
        grids = stages[name][1](output)
        if name not in kept:
            kept[name] = grids.new_empty(len(wanted), grids.shape[1], dtype=torch.float32)
        for i in np.flatnonzero((wanted >= start) & (wanted < start + len(grids))).tolist():
            kept[name][i] = grids[int(wanted[i]) - start].float().mean(dim=(1, 2))

    with ExitStack() as hooks:
        for name, (module, _) in stages.items():
            hooks.enter_context(module.register_forward_hook(partial(record, name)))
        yield kept


@contextmanager
def recording(network: nn.Module, wanted: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """Pooled activations of each stage, for the patches at the positions `wanted` of a pass inside the block."""
    layers: dict[str, np.ndarray] = {}
    with recording_on_device(network, wanted) as kept:
        yield layers
    layers.update({name: rows.cpu().numpy() for name, rows in kept.items()})
