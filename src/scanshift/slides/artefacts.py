"""Blur, pen marks, and users' masks of what is usable."""

import numpy as np
from PIL import Image

from scanshift.errors import InputError
from scanshift.slides.appearance import grey, sharpness
from scanshift.slides.backends import refuse_flat
from scanshift.study.calibration import Filter

MAX_STRETCH = 0.05


def pen_share(patch: np.ndarray) -> float:
    """H&E absorbs green most. Green and blue inks absorb red more, and black ink everything."""
    red, green, blue = np.moveaxis(patch.astype(np.int16), 2, 0)
    black = np.maximum(np.maximum(red, green), blue) < 45
    return float(((green - red > 25) | (blue - red > 110) | black).mean())


def artefact(patch: np.ndarray, limits: Filter) -> str | None:
    if pen_share(patch) > limits.max_pen_share:
        return "pen"
    return "blurred" if sharpness(grey(patch)) < limits.min_sharpness else None


def read_mask(path: str, slide_size: tuple[int, int]) -> tuple[np.ndarray, float]:
    """An image that covers a whole slide at any scale, and the level-0 pixels in one of its own."""
    try:
        with Image.open(path, formats=["PNG", "TIFF", "BMP"]) as image:
            refuse_flat(*image.size)
            mask = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image)
    except (OSError, ValueError) as error:
        raise InputError(f"The mask {path} cannot be read as PNG, TIFF or BMP: {error}.") from None
    scale = slide_size[0] / mask.shape[1]
    if abs(slide_size[1] / scale - len(mask)) > max(1, MAX_STRETCH * len(mask)):
        raise InputError(
            f"The mask {path} is {mask.shape[1]} x {len(mask)} px, which is not the shape of its slide "
            f"({slide_size[0]} x {slide_size[1]} px). It must cover the whole slide."
        )
    return mask, scale
