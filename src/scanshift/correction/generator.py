"""A calibration's reverse generator as a correction. It imports torch only when it runs."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors.numpy import load_file

from scanshift.transforms.pixels import PixelCorrection

if TYPE_CHECKING:
    from scanshift.models.cyclegan import Generator

WEIGHT_PREFIX = "generator."
WINDOWS = np.array([32, 64, 128, 256, 512])  # sides that divide a slide's tiles


class ReverseGenerator(PixelCorrection):
    """The CycleGAN's generator from the target to the source. It was fitted on templates, so rescans add nothing."""

    name = "cyclegan"
    description = "the CycleGAN's reverse generator"
    learns = False
    zooms = False

    @classmethod
    def from_folder(cls, folder: str | Path, patch_size: int) -> Self:
        """`folder` is as `calibration.networks.save_generator` writes it."""
        from scanshift.models.weights import DESCRIPTION, WEIGHTS

        gan = json.dumps(json.loads(Path(folder, DESCRIPTION).read_bytes())["gan"])
        weights = {WEIGHT_PREFIX + name: values for name, values in load_file(Path(folder, WEIGHTS)).items()}
        window = WINDOWS[np.abs(np.log(WINDOWS / patch_size)).argmin()]
        return cls(weights | {"gan": np.frombuffer(gan.encode(), np.uint8), "window": np.array([window])})

    @cached_property
    def network(self) -> "Generator":
        import torch

        from scanshift.models.cyclegan import Generator
        from scanshift.study.calibration import Gan

        network = Generator(Gan.model_validate_json(self.state["gan"].tobytes()))
        names = [name for name in self.state if name.startswith(WEIGHT_PREFIX)]
        network.load_state_dict({name.removeprefix(WEIGHT_PREFIX): torch.tensor(self.state[name]) for name in names})
        return network.eval()

    def transform(self, new: np.ndarray) -> np.ndarray:
        from scanshift.models.cyclegan import translate
        from scanshift.models.device import CPU

        return np.concatenate(list(translate(self.network, np.ascontiguousarray(new), CPU)))

    @property
    def margin(self) -> int:
        return int(self.state["window"][0]) // 2

    def transform_tile(self, padded: np.ndarray) -> np.ndarray:
        """Half-overlapping windows, faded into each other: a generator's output depends on all that it is shown."""
        step, side = self.margin, 2 * self.margin
        fading = np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2  # two neighbours' weights sum to 1
        weights = np.outer(fading, fading)[..., None]
        corners = [(y, x) for y in range(0, len(padded) - step, step) for x in range(0, padded.shape[1] - step, step)]
        windows = self.transform(np.stack([padded[y : y + side, x : x + side] for y, x in corners]))
        blended = np.zeros(padded.shape)
        for (y, x), window in zip(corners, windows, strict=True):
            blended[y : y + side, x : x + side] += weights * window
        return np.rint(blended[step:-step, step:-step]).astype(np.uint8)
