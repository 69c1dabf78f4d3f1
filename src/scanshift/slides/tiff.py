"""Plain and OME TIFFs through tifffile, which decodes their tiles faster than OpenSlide and reads more of them."""

from functools import cached_property, partial

import numpy as np
import tifffile

from scanshift.slides.backends import Backend
from scanshift.slides.channels import MICRONS_IN, Stated
from scanshift.slides.colour import refuse_unused_range
from scanshift.slides.levels import without_padding
from scanshift.slides.tiff_layout import slide_levels, with_scales
from scanshift.slides.tiff_tiles import Tiles
from scanshift.slides.tile_cache import CACHE_BYTES as CACHE_BYTES
from scanshift.slides.tile_cache import TileCache

MICRONS_IN_TIFF_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}


class TiffBackend(Backend):
    def __init__(self, path: str) -> None:
        # tifffile would take a plain TIFF that is named .ndpi for Hamamatsu's format.
        self._file = tifffile.TiffFile(path, is_ndpi=False)
        self._cache = TileCache(self._tile)
        try:
            self._describe()
        except Exception:
            self.close()
            raise

    def _find_levels(self) -> tuple[list[Tiles], Stated]:
        return slide_levels(self._file)

    def _describe(self) -> None:
        found, self._stated = self._find_levels()
        scaled = with_scales(found)
        self._levels, self.downsamples = [level for level, _ in scaled], [scale for _, scale in scaled]
        for level in self._levels:
            level.refuse_unreadable()
        full = self._levels[0]
        self._page = full.page
        self.sizes = [without_padding(full.size, level.size, scale) for level, scale in scaled]
        self.profile, self.mpp = self._page.iccprofile, self._stated.mpp or self._tagged_mpp()
        self.orientation = int(self._page.tags.valueof("Orientation", 1))
        self.grey = len(full.pages) == 1 and self._page.samplesperpixel < 3

    def _tagged_mpp(self) -> tuple[float, float] | None:
        unit = MICRONS_IN_TIFF_UNIT.get(int(self._page.resolutionunit))
        if self._file.is_imagej:
            unit = MICRONS_IN.get(self._file.imagej_metadata.get("unit"), unit)
        x, y = self._page.resolution
        return (unit / x, unit / y) if unit and x > 0 and y > 0 else None

    @cached_property
    def _bits(self) -> int:
        """A 16-bit file may hold fewer. Its white is known if it says how many, and keeps to that."""
        if self._page.bitspersample != 16 or self._page.colormap is not None:
            return int(self._page.bitspersample)
        coarsest, brightest = self._levels[-1], 0
        for index in range(coarsest.count):
            brightest = max(brightest, int(coarsest.decode(index)[..., :3].max()))
            if brightest >= 2**14:
                return 16
        if self._stated.bits and 8 <= self._stated.bits < 16 and brightest < 2**self._stated.bits:
            return self._stated.bits
        refuse_unused_range(brightest, 16)
        return 16

    def _tile(self, level: int, index: int) -> np.ndarray:
        return self._levels[level].in_8_bits(index, self._bits)

    def decoder(self) -> str:
        return "tifffile"

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        self._cache.make_room(self.sizes[level][0], height, self._levels[level].step)
        return self._levels[level].region(x, y, width, height, partial(self._cache.get, level))

    def close(self) -> None:
        self._cache.clear()
        self._file.close()
