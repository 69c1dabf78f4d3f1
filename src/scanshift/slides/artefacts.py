"""Blur, pen marks, and users' masks of what is usable."""

import numpy as np

from scanshift.slides.appearance import grey, sharpness
from scanshift.slides.maps import Area
from scanshift.slides.masks import placed_mask
from scanshift.study.calibration import Filter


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
    mask = placed_mask(path, slide_size, Area((0, 0), slide_size))
    return mask.values, mask.scale
