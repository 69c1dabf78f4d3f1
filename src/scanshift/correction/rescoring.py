"""Running a model again on the new scanner's patches, behind a correction."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import nn

from scanshift.correction.module import in_front_of
from scanshift.correction.scans import PatchSide
from scanshift.correction.selection import Attempt, Rescorer
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.transforms.base import Correction, Level

Behind = Callable[[Correction, np.ndarray], np.ndarray]  # a network's outputs for some of a side's patches


def behind_pixels(network: nn.Module, side: PatchSide, device: Device) -> Behind:
    def outputs(correction: Correction, positions: np.ndarray) -> np.ndarray:
        with in_front_of(network, correction, device.where):
            return run(network, side.pixels, device, side.rows[positions], f"patches behind {correction.name}")

    return outputs


class Encodings:
    """An encoder's features of one scanner's patches behind any correction. Its heads share each pass."""

    def __init__(self, name: str, encoder: nn.Module, side: PatchSide, device: Device) -> None:
        self._plain = lambda: side.encoded(name, encoder, device)
        self._encode = behind_pixels(encoder, side, device)
        self._known: dict[Correction, dict[int, np.ndarray]] = {}

    def __call__(self, correction: Correction, positions: np.ndarray) -> np.ndarray:
        if correction.level != Level.PIXELS:
            return correction.transform(self._plain()[positions]).astype(np.float32)
        known = self._known.setdefault(correction, {})
        if missing := [position for position in positions.tolist() if position not in known]:
            known.update(zip(missing, self._encode(correction, np.array(missing)), strict=True))
        return np.stack([known[position] for position in positions.tolist()])


def patch_rescorer(behind: Behind, as_scores: Callable[[np.ndarray], np.ndarray]) -> Rescorer:
    """Case i is the side's patch i, and `as_scores` takes the network's outputs to the model's scores."""

    def rescore(attempts: Sequence[Attempt]) -> list[np.ndarray]:
        return [as_scores(behind(correction, rows)) for correction, rows in attempts]

    return rescore
