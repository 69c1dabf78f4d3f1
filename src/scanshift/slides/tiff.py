"""Plain and OME TIFFs through tifffile, which decodes their tiles faster than OpenSlide and reads more of them."""

import os
from collections import OrderedDict
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from scanshift.maps import Area
from scanshift.slides.backends import refuse_flat
from scanshift.slides.colour import refuse_unused_range, to_8_bit

CACHE_BYTES = 200_000_000
MICRONS_IN = {"µm": 1.0, "um": 1.0, "micron": 1.0, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}
MICRONS_IN_TIFF_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}
JPEG = (6, 7)


class TiffBackend:
    bounds: Area | None = None

    def __init__(self, path: str) -> None:
        # tifffile would take a plain TIFF that is named .ndpi for Hamamatsu's format.
        self._file = tifffile.TiffFile(path, is_ndpi=False)
        self._cache: OrderedDict[tuple[int, int], np.ndarray] = OrderedDict()
        self._cached_bytes = 0
        self._range_checked = False
        self._levels = self._find_levels()
        self._page = self._levels[0][0].keyframe
        self.sizes = [(level[0].keyframe.imagewidth, level[0].keyframe.imagelength) for level in self._levels]
        self.downsamples = [self._downsample(size) for size in self.sizes]
        self.profile, self.mpp = self._page.iccprofile, self._mpp()
        self._refuse_unreadable(os.path.getsize(path))

    def _find_levels(self) -> list[list[Any]]:
        """Each level's pages: one, or one for each channel."""
        if not self._file.series:
            raise ValueError("it holds no image; the file may be truncated")
        main = max(self._file.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
        if len(main.pages) != 1 and (
            len(main.pages) != 3 or main.keyframe.samplesperpixel != 1 or "C" not in main.axes
        ):
            raise ValueError(f"it has the axes {main.axes} with sizes {main.shape}; export one RGB plane")
        levels = [list(level.pages) for level in main.levels]
        if len(levels) == 1:
            # Pyramids of plain pages, whose factors tifffile does not recognise.
            height, width = main.keyframe.imagelength, main.keyframe.imagewidth
            for page in (series.keyframe for series in self._file.series if len(series.pages) == 1):
                alike = abs(page.imagewidth * height / width - page.imagelength) <= 2
                if page.is_reduced and page.is_tiled and alike and page.imagewidth < width:
                    levels.append([page])
        return sorted(levels, key=lambda pages: -pages[0].keyframe.imagewidth)

    def _downsample(self, size: tuple[int, int]) -> float:
        """A whole factor if the size is that factor's, rounded: sizes alone would give 4.0003 for 4."""
        ratios = [full / side for full, side in zip(self.sizes[0], size, strict=True)]
        factor = round(max(ratios))
        whole = all(abs(full / factor - side) < 1 for full, side in zip(self.sizes[0], size, strict=True))
        return float(factor) if whole else sum(ratios) / 2

    def _mpp(self) -> tuple[float, float] | None:
        if self._file.is_ome:
            images = tifffile.xml2dict(self._file.ome_metadata)["OME"]["Image"]
            for pixels in (image["Pixels"] for image in (images if isinstance(images, list) else [images])):
                if pixels["SizeX"] == self.sizes[0][0] and "PhysicalSizeX" in pixels and "PhysicalSizeY" in pixels:
                    x, y = (
                        float(pixels[f"PhysicalSize{axis}"])
                        * MICRONS_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                        for axis in "XY"
                    )
                    return x, y
        unit = MICRONS_IN_TIFF_UNIT.get(int(self._page.resolutionunit))
        if self._file.is_imagej:
            unit = MICRONS_IN.get(self._file.imagej_metadata.get("unit"), unit)
        x, y = self._page.resolution
        return (unit / x, unit / y) if unit and x > 0 and y > 0 else None

    def _refuse_unreadable(self, file_size: int) -> None:
        page = self._page
        if page.dtype is None or page.dtype.kind not in "ub" or page.bitspersample > 16:
            raise ValueError(f"its pixels are {page.dtype}, whose white is unknown; export 8-bit RGB")
        known = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE
        if page.photometric not in known and not (page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG):
            raise ValueError(f"its colour space is {PHOTOMETRIC(page.photometric).name}; export 8-bit RGB")
        if page.samplesperpixel > 4:
            raise ValueError(f"it has {page.samplesperpixel} channels; export 8-bit RGB")
        refuse_flat(*self._segment_size(page))
        for level in (page for pages in self._levels for page in pages):
            if level is None or np.add(level.dataoffsets, level.databytecounts).max() > file_size:
                raise ValueError("the file is truncated")

    @staticmethod
    def _segment_size(page: Any) -> tuple[int, int]:
        if page.is_tiled:
            return page.tilewidth, page.tilelength
        return page.imagewidth, min(page.rowsperstrip or page.imagelength, page.imagelength)

    def _decode(self, level: int, index: int) -> np.ndarray:
        planes = []
        for page in self._levels[level]:
            key = page.keyframe
            width, height = self._segment_size(key)
            per_plane = -(-key.imagewidth // width) * -(-key.imagelength // height)
            for i in range(index, per_plane * key.shaped[0], per_plane):
                if not page.databytecounts[i]:  # never scanned
                    return np.full((height, width, 3), 255, dtype=np.uint8)
                self._file.filehandle.seek(page.dataoffsets[i])
                data = self._file.filehandle.read(page.databytecounts[i])
                # A JPEG decoder fills a cut-off tile with grey and reports nothing.
                if key.compression in JPEG and not data.rstrip(b"\0").endswith(b"\xff\xd9"):
                    raise ValueError(f"tile {i} of level {level} is corrupt")
                planes.append(key.decode(data, i, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0][0])
        pixels = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        if self._page.photometric == PHOTOMETRIC.PALETTE:
            colours = self._page.colormap.T
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0].astype(np.intp)]
        if self._page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = (2**self._page.bitspersample - 1 - pixels).astype(pixels.dtype)
        if tifffile.EXTRASAMPLE.ASSOCALPHA in self._page.extrasamples:  # colours are premultiplied
            return pixels[..., :-1] + (2**self._page.bitspersample - 1 - pixels[..., -1:])
        return pixels

    def _segment(self, level: int, index: int) -> np.ndarray:
        if (level, index) not in self._cache:
            pixels = self._decode(level, index)
            if pixels.dtype != np.uint8 or (self._page.bitspersample < 8 and self._page.colormap is None):
                pixels = to_8_bit(pixels, self._page.bitspersample)
            while self._cache and self._cached_bytes + pixels.nbytes > CACHE_BYTES:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
            self._cache[level, index] = pixels
            self._cached_bytes += pixels.nbytes
        self._cache.move_to_end((level, index))
        return self._cache[level, index]

    def _check_range(self) -> None:
        self._range_checked = True
        if self._page.bitspersample == 16 and self._page.colormap is None:
            level = len(self.sizes) - 1
            (full_width, full_height), (width, height) = (
                self.sizes[level],
                self._segment_size(self._levels[level][0].keyframe),
            )
            brightest = 0
            for index in range(-(-full_width // width) * -(-full_height // height)):
                if (brightest := max(brightest, int(self._decode(level, index)[..., :3].max()))) >= 2**14:
                    break
            refuse_unused_range(brightest, 16)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        if not self._range_checked:
            self._check_range()
        step_x, step_y = self._segment_size(self._levels[level][0].keyframe)
        across = -(-self.sizes[level][0] // step_x)
        pieces = []
        for top in range(y - y % step_y, y + height, step_y):
            for left in range(x - x % step_x, x + width, step_x):
                segment = self._segment(level, top // step_y * across + left // step_x)
                piece = segment[max(y - top, 0) : y + height - top, max(x - left, 0) : x + width - left]
                pieces.append((max(top - y, 0), max(left - x, 0), piece))
        region = np.full((height, width, 4 if any(p.shape[2] in (2, 4) for *_, p in pieces) else 3), 255, np.uint8)
        for top, left, piece in pieces:
            piece = piece[..., [0, 0, 0, 1]] if piece.shape[2] == 2 else piece
            region[top : top + piece.shape[0], left : left + piece.shape[1], : max(3, piece.shape[2])] = piece
        return region

    def close(self) -> None:
        self._file.close()
