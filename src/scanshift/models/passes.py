"""Several networks over one chunk of patches after another."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import nn

from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder, uploaded
from scanshift.models.inference import collected, launched, recording_on_device, run, to_device
from scanshift.slides.read_ahead import Chunk


class StoredOutputs(Protocol):
    """What is known of a network's outputs from elsewhere."""

    def find(
        self, rows: np.ndarray, batch: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        """The outputs for `rows`, whose pixels are `batch`. With None, the network runs on them all."""


@dataclass
class Computed:
    """What one network gave, chunk by chunk."""

    outputs: list[np.ndarray] = field(default_factory=list)
    layers: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))  # by stage


class Pass:
    """On a card, a chunk is uploaded while the last one runs. Layers are recorded for the rows `sampled`."""

    def __init__(
        self, earlier: Mapping[nn.Module, StoredOutputs | None], sampled: np.ndarray, device: Device, what: str
    ) -> None:
        self.earlier, self.sampled, self.device, self.what = earlier, sampled, device, what
        self._computed = {to_device(network, device).eval(): Computed() for network in earlier}
        self._running: dict[nn.Module, tuple[torch.Tensor, dict[str, torch.Tensor]]] = {}

    def launch(self, chunk: Chunk) -> None:
        feeder = Feeder(uploaded(chunk.pixels, self.device), self.device)
        recorded = np.flatnonzero(np.isin(chunk.rows, self.sampled))
        self.collect()
        for network, earlier in self.earlier.items():
            encode = partial(run, network, device=self.device, what=self.what)
            found = earlier.find(chunk.rows, chunk.pixels, encode) if earlier else None
            if found is not None:
                self._computed[network].outputs.append(found)
                continue
            with recording_on_device(network, recorded) as layers:
                self._running[network] = launched(network, feeder, np.arange(len(chunk.rows)), self.what), layers

    def collect(self) -> None:
        for network, (running, layers) in self._running.items():
            values, computed = collected(running, self.what), self._computed[network]
            computed.outputs.append(values[0] if isinstance(network, Classifier) else values)
            for stage, activations in layers.items():
                computed.layers[stage].append(activations.cpu().numpy())
        self._running.clear()

    def take(self) -> dict[nn.Module, Computed]:
        """What each network gave for the chunks since this was last called."""
        self.collect()
        taken, self._computed = self._computed, {network: Computed() for network in self._computed}
        return taken
