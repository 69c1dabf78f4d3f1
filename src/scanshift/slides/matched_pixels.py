"""Decoding matched patches."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from scanshift.base.encoded import PLACE
from scanshift.base.keys import stage_key
from scanshift.base.storage import read_frame
from scanshift.slides.pixels import pixel_settings, turned
from scanshift.slides.read_ahead import Decode
from scanshift.slides.reader import SlideReader
from scanshift.slides.registration import cut
from scanshift.slides.streaming import Stream
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches
from scanshift.study.sources import PairSource

AFFINE = list("abcdef")
MAP_COLUMNS = ["target_path", *AFFINE]  # what a matched index has beside a scanner's


def pair_rows(rows: np.ndarray) -> np.ndarray:
    """Where both patches of some rows of a matched index are in `MatchedPixels`."""
    return (2 * rows[:, None] + [0, 1]).ravel()


class MatchedPixels(Stream):
    """Two rows for each of `index`: the fixed slide's patch, and then its match on the moving one."""

    rows_a_patch = 2

    def __init__(
        self, index: pd.DataFrame, fixed: Cohort, moving: Cohort, patches: Patches, stored: str | None = None
    ) -> None:
        doubled = index.iloc[np.arange(len(index)).repeat(2)]
        super().__init__(doubled, (len(doubled), patches.size, patches.size, 3), stored)
        self.fixed, self.moving, self.patches = fixed, moving, patches
        self._places, self._affines = doubled[PLACE].to_numpy(float), doubled[AFFINE].to_numpy(float)
        self._partner_of = dict(zip(index["path"], index["target_path"], strict=True))

    def describe(self, path: str, rows: np.ndarray) -> object:
        slides = self.fixed.pixels_of(path), self.moving.pixels_of(self._partner_of[path])
        cells = np.column_stack([self._places[rows], self._affines[rows], rows % 2])
        return stage_key("matched_pixels"), pixel_settings(self.patches), slides, cells.tobytes()

    @contextmanager
    def opened(self, path: str) -> Iterator[Decode]:
        size, slide, other = self.patches.size, self.fixed.slide_at(path), self.moving.slide_at(self._partner_of[path])

        def decode(rows: np.ndarray) -> Iterator[np.ndarray]:
            for row in rows:
                x, y, extent, turn = self._places[row]
                if row % 2:
                    patch = cut(moving, self._affines[row].reshape(2, 3), np.array([x, y, extent]), size)
                    assert patch is not None, "the index holds only cells that both scans cover"
                else:
                    patch = fixed.read_row([x], y, extent, size)[0]
                yield turned(patch, int(turn))
            self.fixed.refuse_if_replaced(path)
            self.moving.refuse_if_replaced(other.path)

        with (
            SlideReader(slide.file, self.patches, slide.mpp) as fixed,
            SlideReader(other.file, self.patches, other.mpp) as moving,
        ):
            yield decode

    def decode(self, path: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        with self.opened(path) as decode:
            yield from decode(rows)


def open_pairs(source: PairSource) -> tuple[pd.DataFrame, MatchedPixels]:
    index = read_frame(source.index)
    return index, MatchedPixels(index, source.fixed, source.moving, source.patches, source.stored)
