"""SVS pixels as they are stored.

OpenSlide addresses a level in level-0 pixels, so it interpolates one whose downsample is 4.0003, as Aperio's usually
are. That blur would pass for scanner shift.
"""

from contextlib import ExitStack, closing
from functools import cached_property
from threading import Lock

import numpy as np

from scanshift.slides.backends import OpenSlideBackend
from scanshift.slides.channels import Stated
from scanshift.slides.tiff import TiffBackend
from scanshift.slides.tiff_tiles import Tiles

JPEG_2000 = (33003, 33005)  # whose colour space and subsampling are Aperio's own
MAX_ROUNDING = 1  # mean difference of two JPEG decoders, in grey levels


class _Tiles(TiffBackend):
    def _find_levels(self) -> tuple[list[Tiles], Stated]:
        return [Tiles([page]) for page in self._file.pages if page.keyframe.is_tiled], Stated()

    def is_plain(self) -> bool:
        """One encoding, and no missing tile, which OpenSlide would fill from another level."""
        pages = [level.pages[0] for level in self._levels]
        alike = len({(page.compression, page.photometric) for page in pages}) == 1
        return alike and self._page.compression not in JPEG_2000 and all(all(page.databytecounts) for page in pages)

    def busiest_tile(self) -> tuple[int, int, int, int]:
        (width, height), (full_width, full_height) = self._levels[0].step, self.sizes[0]
        row, column = divmod(int(np.argmax(self._page.databytecounts)), self._levels[0].across)
        x, y = column * width, row * height
        return x, y, min(width, full_width - x), min(height, full_height - y)


class AperioBackend(OpenSlideBackend):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._path, self._open, self._lock = path, ExitStack(), Lock()

    @property
    def _tiles(self) -> _Tiles | None:
        with self._lock:  # or each thread would open the file
            return self._checked_tiles

    @cached_property
    def _checked_tiles(self) -> _Tiles | None:
        """None unless a tile decodes as it does in OpenSlide, which has the last word on colour."""
        try:
            tiles = self._open.enter_context(closing(_Tiles(self._path)))
        except ValueError:  # an encoding that only OpenSlide knows
            return None
        if tiles.sizes != self.sizes or not tiles.is_plain():
            return None
        tile = tiles.busiest_tile()
        difference = tiles.read(0, *tile)[..., :3].astype(int) - super().read(0, *tile)[..., :3]
        return tiles if np.abs(difference).mean() <= MAX_ROUNDING else None

    def decoder(self) -> str:
        return self._tiles.decoder() if self._tiles else super().decoder()

    def interpolates(self, level: int) -> bool:
        return super().interpolates(level) and not self._tiles

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return (self._tiles.read if self._tiles else super().read)(level, x, y, width, height)

    def close(self) -> None:
        self._open.close()
        super().close()
