"""Patches that are decoded as they are needed, and their division into parts that are cached one by one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import TypeVar

import numpy as np
import pandas as pd

from scanshift.base.digests import digest
from scanshift.base.errors import DamagedSlides, UnreadableSlide
from scanshift.base.logs import progress
from scanshift.slides.arrays import PixelStore
from scanshift.slides.read_ahead import Decode, Empty, ReadAhead, empty_bytes, runs_of

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """Patches of one slide, or those of one specimen that came already cut, each in a file of its own."""

    key: str  # changes with their pixels, and with nothing else
    specimen: str
    paths: list[str]
    rows: np.ndarray


class Stream(PixelStore):
    """Reads as a `PixelStore` does. `index` has the `path` and `specimen` of each row, with a slide's rows together."""

    rows_a_patch = 1

    def __init__(self, index: pd.DataFrame, shape: tuple[int, ...], stored: str | None = None) -> None:
        self.shape = shape
        self.paths, self._specimens = index["path"].to_numpy(object), index["specimen"].to_numpy(object)
        self._stored = PixelStore(stored) if stored else None

    def describe(self, path: str, rows: np.ndarray) -> object:
        """All that the pixels of these rows of one slide depend on."""
        raise NotImplementedError

    def decode(self, path: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        raise NotImplementedError

    @contextmanager
    def opened(self, path: str) -> Iterator[Decode]:
        """`decode` for one slide, which several threads may call at once. A subclass keeps the slide open here."""
        yield partial(self.decode, path)

    def read_ahead(
        self, groups: Sequence[np.ndarray], threads: int = 1, empty: Empty = empty_bytes
    ) -> closing[ReadAhead]:
        """The pixels of each group of rows, in chunks, which `threads` decode before they are needed."""
        if self._stored:  # as if it were one slide
            paths, stored = np.zeros(len(self), dtype=int), self._stored.__getitem__
            return closing(ReadAhead(paths, lambda _: nullcontext(stored), self.shape[1:], groups, threads, empty))
        return closing(ReadAhead(self.paths, self.opened, self.shape[1:], groups, threads, empty))

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        if self._stored:
            return self._stored[rows]
        batch, problems = np.empty((len(rows), *self.shape[1:]), dtype=np.uint8), []
        for path, positions in self._by_slide(rows):
            try:
                for position, patch in zip(positions, self.decode(path, rows[positions]), strict=True):
                    batch[position] = patch
            except UnreadableSlide as error:
                problems += error.problems
        if problems:
            raise DamagedSlides(*problems)
        return batch

    def _by_slide(self, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each run of rows on one slide, as positions in `rows`."""
        return runs_of(self.paths[rows])

    def key(self, rows: np.ndarray) -> str:
        """Identifies the pixels of any rows, without decoding them."""
        described = [self.describe(path, rows[positions]) for path, positions in self._by_slide(rows)]
        return digest(described) + digest(described, len(rows))

    def parts(self, rows: np.ndarray | None = None) -> list[Part]:
        """A division of `rows`, which are in their order."""
        rows = np.arange(len(self)) if rows is None else rows
        slides = [(path, rows[positions]) for path, positions in self._by_slide(rows)]

        def group_of(slide: tuple[str, np.ndarray]) -> tuple[str, str | None]:
            path, own = slide
            return self._specimens[own[0]], None if self._counts[path] <= self.rows_a_patch else path

        parts = []
        for (specimen, _), group in groupby(slides, group_of):
            paths, each = zip(*group, strict=True)
            own = np.concatenate(each)
            parts.append(Part(self.key(own), specimen, list(paths), own))
        return parts

    @cached_property
    def _counts(self) -> dict[str, int]:
        return pd.Series(self.paths).value_counts().to_dict()

    def apply(
        self, parts: Sequence[Part], work: Callable[[np.ndarray, np.ndarray], T], what: str, threads: int = 1
    ) -> Iterator[tuple[Part, list[T]]]:
        """Each part, with `work(rows, pixels)` of each of its chunks. Further chunks are decoded meanwhile.

        A slide that cannot be read does not stop the others: all such are named in one error at the end.
        """
        with self.read_ahead([part.rows for part in parts], threads) as reading:
            for part, chunks in zip(progress(parts, what), reading, strict=True):
                results = [work(chunk.rows, chunk.pixels.copy()) for chunk in chunks]
                if reading.is_intact:
                    yield part, results
            reading.refuse_damaged()
