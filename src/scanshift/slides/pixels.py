"""Decoding the patches of an index once, into an array on disk that every later job reads."""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from scanshift.logs import progress
from scanshift.slides.reader import SlideReader
from scanshift.storage import whole
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches

MAX_RUN_PIXELS = 4096  # width of one read, in pixels of the level that is read
READ_BYTES = 64_000_000


def turned(patch: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight ways to lay a square down."""
    return np.rot90(patch[:, ::-1] if turn >= 4 else patch, turn % 4)


def read_patches(reader: SlideReader, cells: pd.DataFrame, size: int) -> Iterator[np.ndarray]:
    """The patches of one slide, in order. Neighbours in a row share one read, which halves OpenSlide's work."""
    runs: deque[list[tuple[int, int, int]]] = deque()
    for x, y, extent in cells[["x", "y", "extent"]].to_numpy().tolist():
        reach = MAX_RUN_PIXELS * reader.downsamples[reader.level_for(extent / size)]
        run = runs[-1] if runs else []
        if run and run[-1][1:] == (y, extent) and 0 <= x - run[-1][0] <= extent and x + extent - run[0][0] <= reach:
            run.append((x, y, extent))
        else:
            runs.append([(x, y, extent)])
    for run in runs:
        yield from reader.read_row([x for x, _, _ in run], run[0][1], run[0][2], size)


def write_header(stream: BinaryIO, shape: tuple[int, ...]) -> None:
    """NumPy pads a header, so it can be written again with another first axis."""
    stream.seek(0)
    np.lib.format.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": shape})


@contextmanager
def array_file(path: str | Path, shape: tuple[int, ...]) -> Iterator[BinaryIO]:
    """A .npy file of bytes, positioned after its header. Written plainly: a full disk kills a memory map."""
    with whole(path) as scratch, scratch.open("wb") as stream:
        write_header(stream, shape)
        stream.flush()
        yield stream


def write_array(path: str | Path, shape: tuple[int, ...], batches: Iterable[np.ndarray]) -> None:
    with array_file(path, shape) as stream:
        for batch in batches:
            stream.write(np.ascontiguousarray(batch, dtype=np.uint8).data)


def write_pixels(path: str | Path, index: pd.DataFrame, cohort: Cohort, patches: Patches, threads: int = 1) -> str:
    """Returns a SHA-256 over the slides' own digests, which identifies exactly what the networks saw."""
    slides = {slide.path: slide for slide in cohort.slides}
    patch_bytes = patches.size**2 * 3
    with array_file(path, (len(index), patches.size, patches.size, 3)) as stream:
        start = stream.tell()

        def work(name: str, cells: pd.DataFrame) -> bytes:
            sha = hashlib.sha256()
            with SlideReader(slides[name].file, patches, slides[name].mpp) as reader:
                decoded = read_patches(reader, cells, patches.size)
                for row, turn, patch in zip(cells.index, cells["turn"], decoded, strict=True):
                    data = turned(patch, turn).tobytes()
                    sha.update(data)
                    if os.pwrite(stream.fileno(), data, start + row * patch_bytes) < patch_bytes:
                        raise OSError(f"No space is left to write {path}.")
            return sha.digest()

        pool = ThreadPoolExecutor(threads)
        try:
            futures = [pool.submit(work, str(name), cells) for name, cells in index.groupby("path", sort=False)]
            digests = [future.result() for future in progress(futures, f"decoding {cohort.scanner}")]
        finally:
            pool.shutdown(cancel_futures=True)
    return hashlib.sha256(b"".join(digests)).hexdigest()


class PixelStore:
    """Rows of one or more patch arrays on disk. A memory map would count every page read against the job."""

    def __init__(self, *paths: str | Path) -> None:
        arrays = [np.load(path, mmap_mode="r") for path in paths]
        self._files = [(str(path), array.offset) for path, array in zip(paths, arrays, strict=True)]
        self._starts = np.cumsum([0, *map(len, arrays)])
        self.shape: tuple[int, ...] = (int(self._starts[-1]), *arrays[0].shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        batch = np.empty((len(rows), *self.shape[1:]), dtype=np.uint8)
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        for part in np.unique(parts):
            path, offset = self._files[part]
            with open(path, "rb", buffering=0) as stream:
                for i in np.flatnonzero(parts == part):
                    stream.seek(offset + int(rows[i] - self._starts[part]) * batch[i].nbytes)
                    if stream.readinto(batch[i].data) != batch[i].nbytes:
                        raise OSError(f"{path} is shorter than its header says. Delete it and run again.")
        return batch

    def batches(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        rows = np.arange(len(self)) if rows is None else rows
        step = max(1, READ_BYTES // int(np.prod(self.shape[1:])))
        return (self[rows[start : start + step]] for start in range(0, len(rows), step))
