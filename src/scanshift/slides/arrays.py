"""Patches as an array on disk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from scanshift.base.storage import whole

READ_BYTES = 64_000_000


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
        return (self[chunk] for chunk in self.chunks(np.arange(len(self)) if rows is None else rows))

    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        """`rows` in pieces that are small enough to read at once."""
        step = max(1, READ_BYTES // int(np.prod(self.shape[1:])))
        return [rows[start : start + step] for start in range(0, len(rows), step)]
