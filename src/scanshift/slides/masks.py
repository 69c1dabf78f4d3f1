"""Users' masks, which cover a slide's canvas or, as HistoQC's may, only its scanned area."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from scanshift.base.errors import InputError
from scanshift.slides.backends import refuse_flat
from scanshift.slides.maps import Area

MAX_STRETCH = 0.05
ROUNDING = 2  # pixels of a mask
MAX_SPILL = 0.02  # of a mask's marked pixels, outside the scanned area


class Mask(NamedTuple):
    values: np.ndarray
    scale: float  # level-0 pixels in one of its own
    corner: tuple[int, int]  # in level-0 pixels


def _opened(path: str) -> Image.Image:
    try:
        image = Image.open(path, formats=["PNG", "TIFF", "BMP"])
        refuse_flat(*image.size)
    except (OSError, ValueError) as error:
        raise InputError(f"The mask {path} cannot be read as PNG, TIFF or BMP: {error}.") from None
    return image


def _misfit(size: tuple[int, int], area: Area) -> float:
    return abs(area.size[1] * size[0] / area.size[0] - size[1])


def _is_halved(size: tuple[int, int], area: Area) -> bool:
    """Magnifications, and so the scales of masks, are mostly a power of two apart."""
    return abs(area.size[0] / 2 ** round(math.log2(area.size[0] / size[0])) - size[0]) <= ROUNDING


def coverable(path: str, slide_size: tuple[int, int], scanned: Area) -> list[Area]:
    """What a mask of this file's shape may cover, the canvas first. Only its header is read."""
    with _opened(path) as image:
        size = image.size
    areas = list(dict.fromkeys([Area((0, 0), slide_size), scanned]))
    fitting = [area for area in areas if _misfit(size, area) <= max(1, MAX_STRETCH * size[1])]
    if not fitting:
        shapes = " or its scanned area ".join("({} x {} px)".format(*area.size) for area in areas)
        raise InputError(
            f"The mask {path} is {size[0]} x {size[1]} px, which is not the shape of its slide {shapes}. "
            "It must cover all of that."
        )
    fitting = [area for area in fitting if _misfit(size, area) <= ROUNDING] or fitting
    return [area for area in fitting if _is_halved(size, area)] or fitting


def _spills(values: np.ndarray, slide_size: tuple[int, int], scanned: Area) -> bool:
    """Laid over the canvas, it would mark what was never scanned."""
    scale = slide_size[0] / values.shape[1]
    left, top = (int(start / scale) for start in scanned.corner)
    right, bottom = (math.ceil(end / scale) for end in np.add(*scanned))
    return bool(np.count_nonzero(values[top:bottom, left:right]) < (1 - MAX_SPILL) * np.count_nonzero(values))


def placed_mask(path: str, slide_size: tuple[int, int], scanned: Area) -> Mask:
    """An image at any scale, placed on its slide by its shape. `slide_size` and `scanned` are a `SlideReader`'s."""
    areas = coverable(path, slide_size, scanned)
    with _opened(path) as image:
        try:
            values = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image)
        except (OSError, ValueError) as error:
            raise InputError(f"The mask {path} is damaged: {error}.") from None
    area = scanned if len(areas) > 1 and _spills(values, slide_size, scanned) else areas[0]
    return Mask(values, area.size[0] / values.shape[1], area.corner)
