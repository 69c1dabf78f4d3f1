"""Batches for inference. On a card their size follows the network and the card, and halves when memory runs out."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from weakref import WeakKeyDictionary

import numpy as np
import torch

from scanshift.base.logs import log, progress
from scanshift.models.feeding import CPU_PIXELS, MOST_ON_A_CPU, Feeder

Step = Callable[[torch.Tensor], torch.Tensor]

MEMORY_SHARE = 0.4  # of the card, for activations. Resident patches and the weights need the rest
PROBE, MOST = 4, 512  # patches

POSITION: ContextVar[int | None] = ContextVar("position", default=None)  # in the pass, of the batch being run
_SIZES: WeakKeyDictionary[object, dict[tuple[object, ...], int]] = WeakKeyDictionary()  # by network, and its input


def _measured_size(step: Step, feeder: Feeder, rows: np.ndarray) -> int:
    """A power of two, from the card's whole memory: rounding follows the size, which so is the same in every job."""
    card = feeder.device.where
    probe = next(feeder.batches([np.resize(rows, PROBE)]))
    step(probe)  # autocast's copies of the weights are made once, and are no cost of a patch
    torch.cuda.reset_peak_memory_stats(card)
    before = torch.cuda.memory_allocated(card)
    step(probe)
    each = max(1, (torch.cuda.max_memory_allocated(card) - before) / PROBE)
    fitting = MEMORY_SHARE * torch.cuda.mem_get_info(card)[1] / each
    return 2 ** int(np.log2(np.clip(fitting, 1, MOST)))


def _first_size(step: Step, feeder: Feeder, rows: np.ndarray) -> int:
    if not feeder.device.is_cuda:
        return feeder.size_for(CPU_PIXELS, MOST_ON_A_CPU)
    try:
        return _measured_size(step, feeder, rows)
    except torch.OutOfMemoryError:
        return 1


def in_batches(network: object, step: Step, feeder: Feeder, rows: np.ndarray, what: str) -> Iterator[torch.Tensor]:
    """`step` of each batch of `rows`, in their order. The size that suits `network` is remembered."""
    sizes, key = _SIZES.setdefault(network, {}), (feeder.device, *feeder.inputs.shape[1:])
    if len(rows) and key not in sizes:
        sizes[key] = _first_size(step, feeder, rows)
    done = 0
    while done < len(rows):
        size = sizes[key]
        starts = range(done, len(rows), size)
        batches = feeder.batches([rows[start : start + size] for start in starts])
        try:
            for start in progress(starts, what):
                position = POSITION.set(start)
                try:
                    result = step(next(batches))
                finally:
                    POSITION.reset(position)
                done = start + size
                yield result
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            sizes[key] = size // 2
            log.warning("Warning: %s: the card's memory ran out. Batches now hold %d.", what, sizes[key])
