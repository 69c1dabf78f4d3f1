"""Decoded tiles, shared by the threads that read one slide, and regions put together from them."""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, get_ident

import numpy as np

from scanshift.slides.levels import Size

CACHE_BYTES = 350_000_000  # at most: enough for a row of patches across 120,000 px of tissue at 40x
BYTES_A_THREAD = 20_000_000  # the tiles of the patches that it decodes at a time


class TileCache:
    """Keeps the tiles that were used last. A thread that asks for one that is being decoded waits for it."""

    def __init__(self, decode: Callable[[int, int], np.ndarray]) -> None:
        self._decode, self._lock = decode, Lock()
        self._tiles: OrderedDict[tuple[int, int], np.ndarray] = OrderedDict()
        self._decoding: dict[tuple[int, int], Future[np.ndarray]] = {}
        self._bytes = self._band_bytes = 0
        self._threads: set[int] = set()

    def make_room(self, level_width: int, height: int, step: Size) -> None:
        """For the tiles of a row of such reads, some of which the next row needs. More would only cost fresh memory."""
        self._band_bytes = max(self._band_bytes, 3 * level_width * (height + 2 * step[1]))
        self._threads.add(get_ident())

    def get(self, level: int, index: int) -> np.ndarray:
        key = level, index
        with self._lock:
            if key in self._tiles:
                self._tiles.move_to_end(key)
                return self._tiles[key]
            own: Future[np.ndarray] = Future()
            first = self._decoding.setdefault(key, own)
        if first is own:
            try:
                own.set_result(self._decode(level, index))
            except BaseException as error:  # it stays among `_decoding`, and so fails for every thread alike
                own.set_exception(error)
            self._keep(key, own.result())
        return first.result()

    def _keep(self, key: tuple[int, int], pixels: np.ndarray) -> None:
        room = min(CACHE_BYTES, self._band_bytes + BYTES_A_THREAD * len(self._threads))
        with self._lock:
            while self._tiles and self._bytes + pixels.nbytes > room:
                self._bytes -= self._tiles.popitem(last=False)[1].nbytes
            self._tiles[key] = pixels
            self._bytes += pixels.nbytes
            del self._decoding[key]

    def clear(self) -> None:
        with self._lock:
            self._tiles.clear()
            self._bytes = 0


def assembled(box: tuple[int, int, int, int], step: Size, across: int, tile: Callable[[int], np.ndarray]) -> np.ndarray:
    """The RGB or RGBA pixels of x, y, width and height, where tiles of the size `step` lie `across` in a row."""
    (x, y, width, height), (step_x, step_y) = box, step
    pieces = []
    for top in range(y - y % step_y, y + height, step_y):
        for left in range(x - x % step_x, x + width, step_x):
            pixels = tile(top // step_y * across + left // step_x)
            piece = pixels[max(y - top, 0) : y + height - top, max(x - left, 0) : x + width - left]
            pieces.append((max(top - y, 0), max(left - x, 0), piece))
    region = np.full((height, width, 4 if any(p.shape[2] in (2, 4) for *_, p in pieces) else 3), 255, np.uint8)
    for top, left, piece in pieces:
        piece = piece[..., [0, 0, 0, 1]] if piece.shape[2] == 2 else piece
        region[top : top + piece.shape[0], left : left + piece.shape[1], : max(3, piece.shape[2])] = piece
    return region
