"""Reinhard's and Macenko's normalisation as corrections: each is one colour map for all of a scanner's slides."""

import numpy as np

from scanshift.base.errors import InputError
from scanshift.base.sampling import subset
from scanshift.transforms import colour
from scanshift.transforms.base import State
from scanshift.transforms.pixels import PixelCorrection

MAX_COLOURS = 100_000


class StainMap(PixelCorrection):
    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        from scanshift.transforms.stains import METHODS  # imports OpenCV

        try:
            recolour = METHODS[self.name](*(subset(side.reshape(-1, 3), MAX_COLOURS) for side in (new, reference)))
        except InputError:  # nothing is stained, so there is nothing to map
            return {}
        return {"table": colour.as_table(recolour(255 * colour.lattice()) / 255)}


class Reinhard(StainMap):
    name = "reinhard"
    description = "Reinhard's colour normalisation"


class Macenko(StainMap):
    name = "macenko"
    description = "Macenko's stain normalisation"
