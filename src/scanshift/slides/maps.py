"""Patches drawn on a picture of their slide."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw


class Area(NamedTuple):
    """A rectangle of a slide, in level-0 pixels."""

    corner: tuple[int, int]
    size: tuple[int, int]


def with_cells(
    image: Image.Image, shown: Area, cells: np.ndarray, fills: Iterable[str], *, outlined: bool
) -> Image.Image:
    """`cells` are rows of x, y and extent, and `fills` their colours as #rrggbbaa."""
    image = image.convert("RGB")
    draw, factor = ImageDraw.Draw(image, "RGBA"), image.width / shown.size[0]
    for cell, fill in zip(cells, fills, strict=True):
        corner = cell[:2] - shown.corner
        box = factor * np.concatenate([corner, corner + cell[2]])
        draw.rectangle(box.tolist(), fill=fill, outline=fill[:7] if outlined else None)
    return image
