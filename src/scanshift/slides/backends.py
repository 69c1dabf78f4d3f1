"""Pixels of one pyramid level, through OpenSlide or Pillow, and turned upright where the file says so."""

from collections.abc import Mapping
from contextlib import suppress
from threading import Lock
from typing import Protocol

import numpy as np
import openslide
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from scanshift.slides.channels import Channel, refuse_fluorescence
from scanshift.slides.colour import refuse_unused_range, to_8_bit
from scanshift.slides.formats import BY_BIOFORMATS, BY_VIPS, UnreadFormat
from scanshift.slides.maps import Area
from scanshift.slides.tile_cache import CACHE_BYTES

MAX_FLAT_PIXELS = 500_000_000  # of an image, or a strip of one, that can only be decoded whole
Image.MAX_IMAGE_PIXELS = None  # replaced by the limit above, which has a message of its own
NDPI_FILTER = 65434  # a TIFF tag
# OpenSlide's properties, and the values by which they tell of fluorescence.
FLUORESCENCE = {
    "mirax.GENERAL.SLIDE_TYPE": "SLIDE_TYPE_FLUORESCENCE",
    "dicom.OpticalPathSequence[0].IlluminationTypeCodeSequence[0].CodeValue": "111743",
}
# For each orientation: whether stored rows are upright columns; and then, whether x and whether y run backwards.
LAYOUTS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Backend(Protocol):
    sizes: list[tuple[int, int]]  # width and height of each level
    downsamples: list[float]
    mpp: tuple[float, float] | None
    profile: bytes | None
    bounds: Area | None = None  # what was scanned, where the file says
    orientation: int = 1  # TIFF's and EXIF's number
    grey: bool = False  # one channel, or a palette
    series: str | None = None  # DICOM's identifier of all the slide's files

    def decoder(self) -> str:
        """The library that gives the pixels."""

    def interpolates(self, level: int) -> bool:
        """Whether reading the level blurs it."""
        return False

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """uint8, height x width x 1 to 4 channels. Coordinates are the level's, and within it."""

    def close(self) -> None: ...


def refuse_flat(width: int, height: int) -> None:
    if width * height > MAX_FLAT_PIXELS:
        raise UnreadFormat(
            f"its {width} x {height} pixels can only be decoded at once, and the limit is "
            f"{MAX_FLAT_PIXELS // 10**6} megapixels; it must be a tiled, pyramidal TIFF",
            BY_VIPS,
        )


def _dye(path: str, properties: Mapping[str, str]) -> str:
    """Hamamatsu and Aperio store each channel of a fluorescence scan as a slide of its own, and name its filter."""
    if properties.get("openslide.vendor") == "hamamatsu":
        with suppress(Exception), tifffile.TiffFile(path, is_ndpi=True) as file:  # a .vms is no TIFF
            return str(file.pages.first.tags.valueof(NDPI_FILTER, ""))
    return properties.get("aperio.Dye", "")


class OpenSlideBackend(Backend):
    def __init__(self, path: str) -> None:
        self._slide = openslide.OpenSlide(path)
        self._slide.set_cache(openslide.OpenSlideCache(CACHE_BYTES))
        properties = self._slide.properties
        if any(properties.get(key) == value for key, value in FLUORESCENCE.items()):
            raise ValueError("its channels are fluorescence, and only brightfield slides are read")
        refuse_fluorescence([Channel(_dye(path, properties))], stored_as_rgb=True)
        self.sizes = list(self._slide.level_dimensions)
        self._steps = self._slide.level_downsamples  # by which OpenSlide divides coordinates
        self.downsamples = list(self._steps)
        x, y = (properties.get(f"openslide.mpp-{axis}") for axis in "xy")
        self.mpp = (float(x), float(y)) if x and y else None
        # As it is stored. `color_profile` would parse it, and fail on one that may never be needed.
        self.profile = self._slide.read_region((0, 0), 0, (0, 0)).info.get("icc_profile")
        bounds = [properties.get(f"openslide.bounds-{key}") for key in ("x", "y", "width", "height")]
        left, top, width, height = (int(value or 0) for value in bounds)
        self.bounds = Area((left, top), (width, height)) if width and height else None

    def decoder(self) -> str:
        return "openslide"

    def interpolates(self, level: int) -> bool:
        return not self._steps[level].is_integer()

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        scale = self._steps[level]
        return np.asarray(self._slide.read_region((round(x * scale), round(y * scale)), level, (width, height)))

    def close(self) -> None:
        self._slide.close()


class PillowBackend(Backend):
    def __init__(self, path: str) -> None:
        try:
            self._image = Image.open(path, formats=["PNG", "JPEG", "JPEG2000", "BMP", "WEBP"])
        except UnidentifiedImageError:
            raise UnreadFormat("it is damaged, or in no format that is read", BY_BIOFORMATS) from None
        self._pixels: np.ndarray | None = None
        self._lock = Lock()
        refuse_flat(*self._image.size)
        self.sizes, self.downsamples = [self._image.size], [1.0]
        dpi = self._image.info.get("dpi", (0, 0))
        self.mpp = (25400 / float(dpi[0]), 25400 / float(dpi[1])) if min(dpi) > 0 else None
        self.profile = self._image.info.get("icc_profile") or None
        self.grey = self._image.mode not in ("RGB", "RGBA", "CMYK", "YCbCr")
        # A PNG's own `getexif` decodes the whole image, to look for tags behind it.
        with suppress(SyntaxError):  # as Pillow calls damaged tags, which viewers pass over too
            self.orientation = Image.Image.getexif(self._image).get(ExifTags.Base.Orientation, 1)

    def decoder(self) -> str:
        return "pillow"

    def _decode(self) -> np.ndarray:
        if self._image.mode.startswith("I"):
            pixels = np.asarray(self._image)[..., None]
            refuse_unused_range(int(pixels.max()), 16)
            return to_8_bit(pixels, 16)
        return np.asarray(self._image.convert("RGBA" if self._image.has_transparency_data else "RGB"))

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        with self._lock:
            if self._pixels is None:
                self._pixels = self._decode()
        return self._pixels[y : y + height, x : x + width]

    def close(self) -> None:
        self._image.close()


class Upright(Backend):
    """The image as a viewer shows it."""

    def __init__(self, stored: Backend) -> None:
        self._stored = stored
        self._transposed, self._x_backwards, self._y_backwards = LAYOUTS[stored.orientation]
        self.sizes = [(height, width) if self._transposed else (width, height) for width, height in stored.sizes]
        self.downsamples, self.mpp, self.profile = stored.downsamples, stored.mpp, stored.profile
        self.orientation, self.grey = stored.orientation, stored.grey

    def decoder(self) -> str:
        return self._stored.decoder()

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        full_width, full_height = self.sizes[level]
        left = full_width - x - width if self._x_backwards else x
        top = full_height - y - height if self._y_backwards else y
        if self._transposed:
            pixels = self._stored.read(level, top, left, height, width).swapaxes(0, 1)
        else:
            pixels = self._stored.read(level, left, top, width, height)
        return pixels[:: -1 if self._y_backwards else 1, :: -1 if self._x_backwards else 1]

    def close(self) -> None:
        self._stored.close()


def upright(backend: Backend) -> Backend:
    return Upright(backend) if backend.orientation in LAYOUTS else backend
