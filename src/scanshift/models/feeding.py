"""Batches on the device: resident where the data fits, and read ahead of the network where it does not."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from scanshift.models.device import Device
from scanshift.slides.arrays import PixelStore
from scanshift.slides.streaming import Stream

Inputs = np.ndarray | PixelStore

RESIDENT_SHARE = 0.5  # of a card's free memory; the rest is for activations
MOST_ON_A_CPU = 64
CPU_PIXELS = 16 * 224**2 * 3  # more than these in a batch outgrow the processor's cache


def host_buffer(device: Device, shape: tuple[int, ...]) -> np.ndarray:
    """For patches on their way to the device. A card copies from pinned memory while it computes."""
    buffer = torch.empty(shape, dtype=torch.uint8)
    return (buffer.pin_memory() if device.is_cuda else buffer).numpy()


def uploaded(pixels: np.ndarray, device: Device) -> torch.Tensor:
    """Returns once `pixels` may be written over, without waiting for what the card is computing."""
    if not device.is_cuda:
        return torch.tensor(pixels)
    with torch.cuda.stream(device.copy_stream):
        batch = torch.from_numpy(pixels).to(device.where)
    batch.record_stream(torch.cuda.current_stream(device.where))
    return batch


class Feeder:
    def __init__(
        self,
        inputs: Inputs | torch.Tensor,
        device: Device,
        *,
        resident: bool | None = None,
        sharing: int = 1,
        threads: int = 1,
    ) -> None:
        """`sharing` is the number of feeders on the device, this one included. `threads` decode a `Stream`."""
        self.inputs, self.device, self.threads = inputs, device, threads
        self.resident: torch.Tensor | None = None
        if isinstance(inputs, torch.Tensor):
            self.resident = inputs
        elif isinstance(inputs, np.ndarray):
            self.resident = torch.tensor(inputs, device=device.where)
        elif self._fits(sharing) if resident is None else resident:
            self.resident = torch.empty(inputs.shape, dtype=torch.uint8, device=device.where)
            for rows in inputs.chunks(np.arange(len(inputs))):
                self.resident[rows[0] : rows[-1] + 1] = torch.from_numpy(inputs[rows])

    def _fits(self, sharing: int) -> bool:
        if not self.device.is_cuda:
            return False  # the operating system's cache already holds what fits
        free, _ = torch.cuda.mem_get_info(self.device.where)
        return bool(sharing * np.prod(self.inputs.shape) < RESIDENT_SHARE * free)

    def _read(self, rows: np.ndarray) -> torch.Tensor:
        batch = torch.as_tensor(self.inputs[rows])
        return batch.pin_memory() if self.device.is_cuda else batch

    def _decoded(self, stream: Stream, steps: Sequence[np.ndarray]) -> Iterator[torch.Tensor]:
        with stream.read_ahead(steps, self.threads, partial(host_buffer, self.device)) as reading:
            for chunks in reading:
                parts = [uploaded(chunk.pixels, self.device) for chunk in chunks]
                reading.refuse_damaged()
                yield parts[0] if len(parts) == 1 else torch.cat(parts)

    def batches(self, steps: Sequence[np.ndarray]) -> Iterator[torch.Tensor]:
        """One batch for each array of rows. No step waits for the device."""
        if not len(steps):
            return
        if self.resident is not None:
            on_device = torch.from_numpy(np.concatenate(steps)).to(self.device.where)
            yield from (self.resident[rows] for rows in on_device.split([len(step) for step in steps]))
            return
        if isinstance(self.inputs, Stream):
            yield from self._decoded(self.inputs, steps)
            return
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(self._read, steps[0])
            for following in [*steps[1:], None]:
                batch = pending.result()
                if following is not None:
                    pending = pool.submit(self._read, following)
                yield batch.to(self.device.where, non_blocking=True)

    def size_for(self, values: int, most: int) -> int:
        """The rows of a batch that holds about so many values."""
        return int(np.clip(values // np.prod(self.inputs.shape[1:]), 4, most))

    def in_order(self, rows: np.ndarray) -> tuple[int, Iterator[torch.Tensor]]:
        """Batches of a size that suits any network, and their number. `batches.in_batches` suits them to one."""
        size = self.size_for(CPU_PIXELS, MOST_ON_A_CPU)
        steps = [rows[start : start + size] for start in range(0, len(rows), size)]
        return len(steps), self.batches(steps)
