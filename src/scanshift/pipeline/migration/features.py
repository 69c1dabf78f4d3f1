"""Taking back the features that the first release computed."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scanshift.base.storage import read_frame
from scanshift.base.tables import matrix
from scanshift.pipeline.migration import earlier
from scanshift.pipeline.planning import paths
from scanshift.slides.arrays import PixelStore

KEY = ["path", "x", "y"]
ROUNDING = 1e-4  # of the features' largest value


class EarlierFeatures:
    """One encoder's, for the rows of a scanner's `index`."""

    def __init__(self, features: pd.DataFrame, pixels: PixelStore, index: pd.DataFrame) -> None:
        self.values, self.pixels = matrix(features, "feature"), pixels
        places = pd.MultiIndex.from_frame(features[KEY])
        self.old_rows = places.get_indexer(pd.MultiIndex.from_frame(index[KEY]))

    def find(
        self, rows: np.ndarray, batch: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        """Those of `rows`, if all their pixels are unchanged and the encoder still agrees on the first and the last."""
        old = self.old_rows[rows]
        if (old < 0).any() or not np.array_equal(self.pixels[old], batch):
            return None
        values, probed = self.values[old], encode(batch[[0, -1]])
        agrees = values.shape[1] == probed.shape[1] and (
            np.abs(values[[0, -1]] - probed).max() <= ROUNDING * np.abs(probed).max()
        )
        return values if agrees else None


def earlier_features(encoder: str, scanner: str, index: pd.DataFrame) -> EarlierFeatures | None:
    files = earlier(paths.FEATURES.at(encoder=encoder, scanner=scanner)), earlier(paths.PIXELS.at(scanner=scanner))
    try:
        features, pixels = read_frame(files[0]), PixelStore(files[1])
    except (OSError, ValueError, EOFError):  # there are none, or they are damaged
        return None
    return EarlierFeatures(features, pixels, index) if len(features) == len(pixels) else None
