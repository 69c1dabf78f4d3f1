"""One view of every slide format: 8-bit RGB at any scale, addressed in level-0 pixels."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import cv2
import numpy as np
import openslide
from PIL import Image

from scanshift.base.errors import UnreadableSlide
from scanshift.slides.aperio import AperioBackend
from scanshift.slides.backends import Backend, OpenSlideBackend, PillowBackend, upright
from scanshift.slides.colour import on_white, srgb_transform
from scanshift.slides.dicom import DicomBackend, DicomFramesBackend
from scanshift.slides.formats import BY_BIOFORMATS, PARTLY_READ, UnreadFormat, advice, refuse_unread
from scanshift.slides.maps import Area
from scanshift.slides.resampling import RESAMPLERS
from scanshift.slides.tiff import TiffBackend
from scanshift.study.settings import FIRST_RESAMPLER, Patches
from scanshift.study.sheet import PLAUSIBLE_MPP

LEVEL_SLACK = 1.01  # a level this much coarser than asked for still serves
MAX_ANISOTROPY = 1.02
BLOCK = 2048  # side of the largest region read at once for a thumbnail
LANCZOS_RADIUS = 3
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
VENDORS: dict[str, type[OpenSlideBackend]] = {"aperio": AperioBackend, "dicom": DicomFramesBackend}

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters of it is raised, with the slide's name


def _open(path: str, resampler: str) -> Backend:
    refuse_unread(path)
    with open(path, "rb") as stream:
        magic = stream.read(4)
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor == "dicom" and resampler == FIRST_RESAMPLER:  # whose studies had OpenSlide interpolate uneven levels
        return DicomBackend(path)
    if vendor not in (None, "generic-tiff"):
        return VENDORS.get(vendor, OpenSlideBackend)(path)
    stem, suffix = os.path.splitext(path)
    if suffix.lower() == ".mrxs":
        raise ValueError(f"an .mrxs file is only a preview, and its slide's folder {stem} is missing or incomplete")
    return upright(TiffBackend(path) if magic in TIFF_MAGIC else PillowBackend(path))


def _clipped(area: Area, size: tuple[int, int]) -> Area:
    left, top = np.clip(area.corner, 0, np.subtract(size, 1)).tolist()
    right, bottom = np.clip(np.add(*area), (left + 1, top + 1), size).tolist()
    return Area((left, top), (right - left, bottom - top))


def level_for(downsamples: Sequence[float], downsample: float) -> int:
    """The coarsest level that need not be enlarged, or else level 0."""
    return max((level for level, own in enumerate(downsamples) if own <= downsample * LEVEL_SLACK), default=0)


class SlideReader:
    """Several threads may read through one, and share the tiles that it has decoded."""

    def __init__(self, path: str, patches: Patches | None = None, mpp: float | None = None) -> None:
        """`mpp` is the sheet's, and wins over the file's."""
        patches = patches or Patches()
        self.path = path = str(path)
        with self._blame():
            self._backend = backend = _open(path, patches.filter)
            self.profile, self.has_icc = backend.profile, backend.profile is not None
            self._transform = srgb_transform(backend.profile) if backend.profile and patches.icc == "apply" else None
        self.resampler = patches.filter
        self.size = backend.sizes[0]
        self.orientation, self.is_grey, self.series = backend.orientation, backend.grey, backend.series
        bounds = backend.bounds or Area((0, 0), self.size)
        # An MRXS's canvas is the whole glass slide, of which only the bounds hold pixels.
        self.origin, self.scanned = bounds.corner, _clipped(bounds, self.size)
        self.downsamples = backend.downsamples if patches.pyramid else [1.0]
        self.mpp = mpp or self._own_mpp()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._backend.close()

    @contextmanager
    def _blame(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each codec has error types of its own
            message = f"The slide {self.path} cannot be read: {error}."
            if isinstance(error, UnreadFormat):
                message += f" {advice(self.path, error.command)}"
            elif isinstance(error, openslide.OpenSlideError) and self.path.lower().endswith(PARTLY_READ):
                message += f" {advice(self.path, BY_BIOFORMATS)}"
            raise UnreadableSlide(message) from error

    def _own_mpp(self) -> float | None:
        low, high = sorted(self._backend.mpp or (0.0, 0.0))
        plausible = PLAUSIBLE_MPP[0] <= low <= high <= min(PLAUSIBLE_MPP[1], low * MAX_ANISOTROPY)
        return (low + high) / 2 if plausible else None

    def level_for(self, downsample: float) -> int:
        return level_for(self.downsamples, downsample)

    @property
    def decoder(self) -> str:
        """`tifffile`, `imagecodecs`, `pillow` or `openslide`. For SVS and DICOM, telling takes decoding a tile."""
        with self._blame():
            return self._backend.decoder()

    def interpolates(self, downsample: float) -> bool:
        """Whether the level that serves `downsample` is blurred by reading it, which can pass for scanner shift."""
        with self._blame():
            return self._backend.interpolates(self.level_for(downsample))

    def _read_level(self, level: int, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """What lies outside the level, by rounding or for a filter's margin, repeats its edge."""
        width, height = self._backend.sizes[level]
        x0, y0 = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        x1, y1 = max(min(right, width), x0 + 1), max(min(bottom, height), y0 + 1)
        with self._blame():
            pixels = on_white(self._backend.read(level, x0, y0, x1 - x0, y1 - y0), self._transform)
        if (x0, y0, x1, y1) == (left, top, right, bottom):
            return pixels
        before_x, before_y = min(max(x0 - left, 0), right - left - 1), min(max(y0 - top, 0), bottom - top - 1)
        after_x, after_y = right - left - before_x - (x1 - x0), bottom - top - before_y - (y1 - y0)
        return cv2.copyMakeBorder(pixels, before_y, after_y, before_x, after_x, cv2.BORDER_REPLICATE)

    def read_row(self, xs: list[float], y: float, extent: float, size: int) -> list[np.ndarray]:
        """Squares of `extent` level-0 pixels at ascending `xs`, each as `size` pixels, from one read."""
        level = self.level_for(extent / size)
        scale = self.downsamples[level]
        side, top = extent / scale, y / scale
        lefts = [x / scale for x in xs]
        if abs(side - size) <= 0.5:  # interpolating would only blur
            starts = [round(left) - round(lefts[0]) for left in lefts]
            x0, y0 = round(lefts[0]), round(top)
            strip = self._read_level(level, x0, y0, x0 + starts[-1] + size, y0 + size)
            return [strip[:, start : start + size] for start in starts]
        margin = math.ceil(LANCZOS_RADIUS * max(1, side / size)) + 1
        x0, y0 = int(lefts[0]) - margin, int(top) - margin
        strip = self._read_level(level, x0, y0, int(lefts[-1] + side) + margin, int(top + side) + margin)
        return RESAMPLERS[self.resampler](strip, [(left - x0, top - y0) for left in lefts], side, size)

    def thumbnail(self, downsample: float, area: Area | None = None) -> tuple[np.ndarray, float]:
        """`area`, or all that was scanned, reduced by at most `downsample` in blocks; and the factor it came to."""
        area = area or self.scanned
        level = self.level_for(downsample)
        scale = self.downsamples[level]
        factor = max(1, int(downsample * LEVEL_SLACK / scale))
        if area.size == self.size:
            (x0, y0), (width, height) = (0, 0), self._backend.sizes[level]
        else:
            x0, y0 = (round(start / scale) for start in area.corner)
            width, height = (max(1, round(side / scale)) for side in area.size)
        step = max(1, BLOCK // factor) * factor
        reduced = np.empty((-(-height // factor), -(-width // factor), 3), dtype=np.uint8)
        for top in range(0, height, step):
            for left in range(0, width, step):
                right, bottom = min(left + step, width), min(top + step, height)
                block = self._read_level(level, x0 + left, y0 + top, x0 + right, y0 + bottom)
                small = np.asarray(Image.fromarray(np.ascontiguousarray(block)).reduce(factor)) if factor > 1 else block
                y, x = top // factor, left // factor
                reduced[y : y + small.shape[0], x : x + small.shape[1]] = small
        return reduced, scale * factor

    def overview(self, side: int) -> tuple[np.ndarray, float]:
        """A thumbnail whose longer side has at least `side` pixels, if the scan has."""
        return self.thumbnail(max(self.scanned.size) / side)
