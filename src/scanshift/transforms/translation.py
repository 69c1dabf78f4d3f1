"""What every way of making the source's patches look like the target's has in common."""

from typing import Protocol, Self

import numpy as np

from scanshift.slides.pixels import PixelStore

Site = tuple[PixelStore, np.ndarray]  # a scanner's patches, and the rows that fitting may see


class Translation(Protocol):
    """`stains.Normaliser` and `translator.Translator` are the two kinds."""

    def fit(self, source: Site, template: Site) -> Self:
        """Learn the map from the source's patches to the template's. No patch needs a partner."""

    def transform(self, patches: np.ndarray) -> np.ndarray:
        """uint8 patches of the source, N x H x W x 3, as the target would have seen them."""
