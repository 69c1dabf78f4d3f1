"""Matched patches moved by the error of their registration, to show what that error does alone."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.slides.streaming import Stream

LEAST_OFFSET = 1 / 64  # pixels; OpenCV rounds a smaller one to none
VERSION = 1  # of `moved`. It is part of the keys of cached outputs


def moved(patch: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """By `offset` pixels, x and y. Lanczos' kernel blurs least, and blur would overstate what an offset does."""
    shift = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(patch, shift, patch.shape[1::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


class OffsetPixels(Stream):
    """The rows of `pairs`, each moved as far as its slide's residual, in a direction of its own."""

    rows_a_patch = 2

    def __init__(self, index: pd.DataFrame, pairs: Stream, residuals: Mapping[str, float]) -> None:
        """`residuals` are in patch pixels, by the `path` of `index`."""
        doubled = index.iloc[np.arange(len(index)).repeat(2)]
        super().__init__(doubled, pairs.shape)
        places = doubled[["specimen", "x", "y"]].itertuples(index=False)
        angles = np.radians([derive_seed("offset", *place) % 360 for place in places])
        self.pairs, self.sizes = pairs, doubled["path"].map(residuals).to_numpy(float)
        self._offsets = self.sizes[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    def describe(self, path: str, rows: np.ndarray) -> object:
        return VERSION, self.pairs.describe(path, rows), self._offsets[rows].round(4).tobytes()

    def decode(self, path: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        yield from map(moved, self.pairs[rows], self._offsets[rows])
