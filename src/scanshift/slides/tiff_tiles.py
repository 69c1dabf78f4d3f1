"""The tiles or strips of one image in a TIFF. tifffile decodes them; what it would pass over is refused here."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from scanshift.slides.backends import refuse_flat
from scanshift.slides.colour import to_8_bit
from scanshift.slides.levels import Size
from scanshift.slides.tile_cache import assembled

JPEG = (6, 7)
KNOWN_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)


class Tiles:
    def __init__(self, pages: Sequence[Any], order: list[int] | None = None) -> None:
        """`pages` are one, or one for each channel. `order` is where red, green and blue lie among the channels."""
        if any(page is None for page in pages):
            raise ValueError("a plane is missing; the file may be truncated, or one of a set")
        self.pages, self.page, self._order = list(pages), pages[0].keyframe, order
        page = self.page
        self.size: Size = page.imagewidth, page.imagelength
        strip = page.imagewidth, min(page.rowsperstrip or page.imagelength, page.imagelength)
        self.step: Size = (page.tilewidth, page.tilelength) if page.is_tiled else strip
        self.across = -(-self.size[0] // self.step[0])
        self.count = self.across * -(-self.size[1] // self.step[1])
        if page.parent.is_ome and page.compression in JPEG and self._is_planar_ycbcr():
            # Bio-Formats tags its JPEGs as YCbCr even where each holds a plane of red, green or blue.
            page.photometric = PHOTOMETRIC.RGB

    def _is_planar_ycbcr(self) -> bool:
        return bool(self.page.photometric == PHOTOMETRIC.YCBCR and self.page.planarconfig == PLANARCONFIG.SEPARATE)

    def refuse_unreadable(self) -> None:
        page = self.page
        if page.dtype is None or page.dtype.kind not in "ub" or page.bitspersample > 16:
            raise ValueError(f"its pixels are {page.dtype}, whose white is unknown; export 8-bit RGB")
        is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG and not self._is_planar_ycbcr()
        if page.photometric not in KNOWN_COLOURS and not is_jpeg:
            raise ValueError(f"its colour space is {PHOTOMETRIC(page.photometric).name}; export 8-bit RGB")
        if page.samplesperpixel > 4:
            raise ValueError(f"it has {page.samplesperpixel} channels; export 8-bit RGB")
        refuse_flat(*self.step)
        for plane in self.pages:
            ends = np.add(plane.dataoffsets, plane.databytecounts)
            if len(ends) < self.count or ends.max() > plane.parent.filehandle.size:
                raise ValueError("the file is truncated")

    def decode(self, index: int) -> np.ndarray:
        """In the file's depth, but a palette's colours and an unscanned tile are 8-bit."""
        planes = []
        for page in self.pages:
            key, stream = page.keyframe, page.parent.filehandle
            for i in range(index, self.count * key.shaped[0], self.count):
                if not page.databytecounts[i]:  # never scanned
                    return np.full((self.step[1], self.step[0], 3), 255, dtype=np.uint8)
                data = os.pread(stream.fileno(), page.databytecounts[i], page.dataoffsets[i])  # threads share the file
                # A JPEG decoder fills a cut-off tile with grey and reports nothing.
                if key.compression in JPEG and not data.rstrip(b"\0").endswith(b"\xff\xd9"):
                    raise ValueError(f"tile {i} of its {self.size[0]} x {self.size[1]} px image is corrupt")
                planes.append(key.decode(data, i, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0][0])
        pixels = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        white = 2**self.page.bitspersample - 1
        if self.page.photometric == PHOTOMETRIC.PALETTE:
            colours = self.page.colormap.T
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0].astype(np.intp)]
        if self.page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = (white - pixels).astype(pixels.dtype)
        if EXTRASAMPLE.ASSOCALPHA in self.page.extrasamples:  # colours are premultiplied
            return pixels[..., :-1] + (white - pixels[..., -1:])
        return pixels[..., self._order] if self._order and pixels.shape[2] == 3 else pixels

    def in_8_bits(self, index: int, bits: int | None = None) -> np.ndarray:
        """`bits` are those that the camera filled, if fewer than the file has."""
        pixels, bits = self.decode(index), bits or self.page.bitspersample
        if pixels.dtype == np.uint8 and (bits >= 8 or self.page.colormap is not None):
            return pixels
        return to_8_bit(pixels if pixels.dtype == bool else np.minimum(pixels, 2**bits - 1), bits)

    def region(self, x: int, y: int, width: int, height: int, tile: Callable[[int], np.ndarray]) -> np.ndarray:
        """RGB or RGBA, put together from the 8-bit pixels that `tile` gives for each index."""
        return assembled((x, y, width, height), self.step, self.across, tile)
