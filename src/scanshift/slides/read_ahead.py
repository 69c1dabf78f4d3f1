"""Threads that decode patches ahead of their use, across chunks and slides, into one buffer that is used in a ring."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from scanshift.base.errors import DamagedSlides, UnreadableSlide

T = TypeVar("T")
Decode = Callable[[np.ndarray], Iterable[np.ndarray]]  # from rows on one slide to their patches
Empty = Callable[[tuple[int, ...]], np.ndarray]  # makes an array of bytes

CHUNK_BYTES = 2**27
MAX_CHUNK = 512  # patches. A chunk is a power of two, as a card's batches are, so that those are full
CHUNKS_AHEAD = 3  # that the buffer holds: one in use, and two being decoded
PIECE = 32  # patches that one thread decodes at a time


def empty_bytes(shape: tuple[int, ...]) -> np.ndarray:
    return np.empty(shape, np.uint8)


def runs_of(values: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Each run of equal values, with its positions."""
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    for positions in np.split(np.arange(len(values)), starts) if len(values) else []:
        yield values[positions[0]], positions


def in_turn(futures: Iterable[Future[T]], ahead: int) -> Iterator[T]:
    """Their results, with `ahead` more futures started than were taken."""
    started: deque[Future[T]] = deque()
    for future in futures:
        started.append(future)
        if len(started) > ahead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


class _SharedSlide:
    """The first thread to need it opens it, and the one that decodes its last patch closes it."""

    def __init__(self, opening: AbstractContextManager[Decode], rows: int) -> None:
        self._opening, self._left = opening, rows
        self._lock, self._stack = Lock(), ExitStack()
        self._decode: Decode | UnreadableSlide | None = None

    def _open(self) -> Decode:
        with self._lock:
            if self._decode is None:
                try:
                    self._decode = self._stack.enter_context(self._opening)
                except UnreadableSlide as error:
                    self._decode = error
            if isinstance(self._decode, UnreadableSlide):
                raise self._decode
            return self._decode

    def fill(self, target: np.ndarray, rows: np.ndarray) -> None:
        try:
            for place, patch in zip(target, self._open()(rows), strict=True):
                place[:] = patch
        finally:
            with self._lock:
                self._left -= len(rows)
                if not self._left:
                    self.close()

    def close(self) -> None:
        self._stack.close()
        self._decode = None


@dataclass(frozen=True)
class Chunk:
    rows: np.ndarray
    pixels: np.ndarray  # a view of the buffer, which is written over once the next chunk is asked for
    start: int  # in the buffer
    pieces: list[Future[list[str]]]  # each gives the problems of the slides that it could not read


class ReadAhead:
    """Yields, for each group of rows, an iterator over its chunks. A chunk never spans two groups.

    `paths` names the slide of every row, and `opened` opens one. A group with a slide that cannot be read loses
    chunks, and ends with `is_intact` false.
    """

    def __init__(
        self,
        paths: np.ndarray,
        opened: Callable[[Any], AbstractContextManager[Decode]],
        shape: tuple[int, ...],
        groups: Sequence[np.ndarray],
        threads: int,
        empty: Empty,
    ) -> None:
        size = min(MAX_CHUNK, 2 ** int(np.log2(max(1, CHUNK_BYTES / np.prod(shape)))))
        self._groups = [[rows[start : start + size] for start in range(0, len(rows), size)] for rows in groups]
        self._due = deque(rows for group in self._groups for rows in group)
        self._piece = max(1, size * PIECE // MAX_CHUNK)
        counts = Counter(path for rows in groups for path in paths[rows])
        self._paths, self._slides = paths, {path: _SharedSlide(opened(path), count) for path, count in counts.items()}
        self._buffer = empty((min(counts.total(), CHUNKS_AHEAD * size), *shape))
        self._started: deque[Chunk] = deque()
        self._pool = ThreadPoolExecutor(threads)
        self._problems: list[str] = []
        self.is_intact = True
        self.waited = 0.0  # seconds
        self.before_waiting: Callable[[], None] = lambda: (
            None
        )  # finishes what runs meanwhile, so that it does not count

    def _fill(self, target: np.ndarray, rows: np.ndarray) -> list[str]:
        problems: list[str] = []
        for path, positions in runs_of(self._paths[rows]):
            try:
                self._slides[path].fill(target[positions[0] : positions[-1] + 1], rows[positions])
            except UnreadableSlide as error:
                problems += error.problems
        return problems

    def _room_for(self, count: int) -> int | None:
        """Where so many patches fit in the buffer, after the newest chunk and before the oldest."""
        if not self._started:
            return 0
        oldest, newest = self._started[0].start, self._started[-1]
        end = newest.start + len(newest.rows)
        if end <= oldest:
            return end if end + count <= oldest else None
        if end + count <= len(self._buffer):
            return end
        return 0 if count <= oldest else None

    def _start_more(self) -> None:
        while self._due and (start := self._room_for(len(self._due[0]))) is not None:
            rows = self._due.popleft()
            pixels = self._buffer[start : start + len(rows)]
            spans = (slice(first, first + self._piece) for first in range(0, len(rows), self._piece))
            pieces = [self._pool.submit(self._fill, pixels[span], rows[span]) for span in spans]
            self._started.append(Chunk(rows, pixels, start, pieces))

    def _chunks(self, count: int) -> Iterator[Chunk]:
        self.is_intact = True
        for _ in range(count):
            self._start_more()
            chunk = self._started[0]
            if not all(piece.done() for piece in chunk.pieces):
                self.before_waiting()
            began = time.perf_counter()
            problems = [problem for piece in chunk.pieces for problem in piece.result()]
            self.waited += time.perf_counter() - began
            self._problems += problems
            self.is_intact &= not problems
            if self.is_intact:
                yield chunk
            self._started.popleft()

    def __iter__(self) -> Iterator[Iterator[Chunk]]:
        return (self._chunks(len(group)) for group in self._groups)

    def refuse_damaged(self) -> None:
        """One error for all the slides that could not be read."""
        if self._problems:
            raise DamagedSlides(*dict.fromkeys(self._problems))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for slide in self._slides.values():
            slide.close()
