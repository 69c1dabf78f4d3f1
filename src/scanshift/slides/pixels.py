"""Decoding the patches of an index."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.encoded import PLACE
from scanshift.base.keys import stage_key
from scanshift.base.storage import read_frame
from scanshift.slides.read_ahead import Decode
from scanshift.slides.reader import SlideReader
from scanshift.slides.stores import write_store
from scanshift.slides.streaming import Stream
from scanshift.study.cohort import Cohort
from scanshift.study.settings import FIRST_RESAMPLER, Patches
from scanshift.study.sources import PatchSource

MAX_RUN_PIXELS = 4096  # width of one read, in pixels of the level that is read
SHORT_RUN_PIXELS = 1024  # which stay in the processor's cache. `pillow_lanczos` keeps the reads of its studies


def turned(patch: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight ways to lay a square down."""
    return np.rot90(patch[:, ::-1] if turn >= 4 else patch, turn % 4) if turn else patch


def read_patches(reader: SlideReader, cells: pd.DataFrame, size: int) -> Iterator[np.ndarray]:
    """The patches of one slide, in order. Neighbours in a row share one read."""
    return _read_cells(reader, cells[["x", "y", "extent"]].to_numpy(), size)


def _read_cells(reader: SlideReader, cells: np.ndarray, size: int) -> Iterator[np.ndarray]:
    widest = MAX_RUN_PIXELS if reader.resampler == FIRST_RESAMPLER else SHORT_RUN_PIXELS
    runs: deque[list[tuple[int, int, int]]] = deque()
    for x, y, extent in cells.tolist():
        reach = widest * reader.downsamples[reader.level_for(extent / size)]
        run = runs[-1] if runs else []
        if run and run[-1][1:] == (y, extent) and 0 <= x - run[-1][0] <= extent and x + extent - run[0][0] <= reach:
            run.append((x, y, extent))
        else:
            runs.append([(x, y, extent)])
    for run in runs:
        yield from reader.read_row([x for x, _, _ in run], run[0][1], run[0][2], size)


def pixel_settings(patches: Patches) -> dict[str, object]:
    """The settings that shape a patch's pixels once its place is known."""
    return patches.model_dump(include={"size", "icc", "pyramid", "resampler"}, exclude_none=True)


class SlidePixels(Stream):
    """The patches of `index`, decoded from the cohort's slides as they are asked for.

    `stored` is the path of an array that holds them already, if there is one.
    """

    def __init__(self, index: pd.DataFrame, cohort: Cohort, patches: Patches, stored: str | None = None) -> None:
        super().__init__(index, (len(index), patches.size, patches.size, 3), stored)
        self.cohort, self.patches = cohort, patches
        self._places = index[PLACE].to_numpy(np.int64)

    def describe(self, path: str, rows: np.ndarray) -> object:
        about = stage_key("pixels"), pixel_settings(self.patches), self.cohort.pixels_of(path)
        return about, self._places[rows].tobytes()

    @contextmanager
    def opened(self, path: str) -> Iterator[Decode]:
        slide = self.cohort.slide_at(path)

        def decode(rows: np.ndarray) -> Iterator[np.ndarray]:
            places = self._places[rows]
            yield from map(turned, _read_cells(reader, places[:, :3], self.patches.size), places[:, 3])
            self.cohort.refuse_if_replaced(path)

        with SlideReader(slide.file, self.patches, slide.mpp) as reader:
            yield decode

    def decode(self, path: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        with self.opened(path) as decode:
            yield from decode(rows)


def open_patches(source: PatchSource) -> tuple[pd.DataFrame, SlidePixels]:
    index = read_frame(source.index)
    return index, SlidePixels(index, source.cohort, source.patches, source.stored)


def write_pixels(path: str | Path, index: pd.DataFrame, cohort: Cohort, patches: Patches, threads: int = 1) -> str:
    """Returns a SHA-256 over the slides' own digests, which identifies exactly what the networks saw."""
    return write_store(path, SlidePixels(index, cohort, patches), threads=threads)
