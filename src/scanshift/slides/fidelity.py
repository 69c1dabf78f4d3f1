"""How a pyramid level differs from its slide's level 0, reduced. That is the file's doing, and not the scanner's."""

from dataclasses import dataclass

import cv2
import numpy as np

from scanshift.slides.maps import Area
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches

SPOTS = 4
SIDES = (32, 96)  # of a compared patch: the least and the most
MAX_EXTENT = 1024  # level-0 pixels across a compared patch, unless that makes it smaller than the least
SEARCHED = 2048  # pixels across the part of the coarsest level in which tissue is looked for
SEARCH_SIDE = 512
MIN_CONTRAST = 4  # grey levels; anything flatter is glass, whose only detail is noise


@dataclass(frozen=True)
class Fidelity:
    """The default is level 0's own."""

    detail: float = 1.0  # root mean square of the steps in brightness between neighbours, over that from level 0
    colour_detail: float = 1.0  # the same, of the steps in colour
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)  # mean red, green and blue, less those from level 0
    likeness: float = 1.0  # correlation of the two's textures. It is low where the level shows another place


def _spots(reader: SlideReader, extent: float) -> list[tuple[float, float]]:
    """Corners of the cells with the most contrast, of a grid over the slide's middle."""
    size = np.minimum(reader.scanned.size, round(SEARCHED * reader.downsamples[-1]))
    corner = reader.scanned.corner + (reader.scanned.size - size) // 2
    area = Area(tuple(corner.tolist()), tuple(size.tolist()))
    picture, scale = reader.thumbnail(max(1, size.max() / SEARCH_SIDE), area)
    grey = picture.mean(axis=2)
    step = int(min(max(4, extent / scale), *grey.shape))
    rows, columns = (side // step for side in grey.shape)
    cells = grey[: rows * step, : columns * step].reshape(rows, step, columns, step)
    # Between the quartiles, so that tissue wins over the edge of a blot of ink or of an unscanned area.
    contrast = np.subtract(*np.quantile(cells, [0.75, 0.25], axis=(1, 3)))
    best = np.unravel_index(np.argsort(-contrast, axis=None, kind="stable")[:SPOTS], contrast.shape)
    last = np.add(*reader.scanned) - extent
    return [tuple(np.minimum(corner + np.array([x, y]) * step * scale, last)) for y, x in zip(*best, strict=True)]


def _steps(patches: np.ndarray) -> np.ndarray:
    """Of brightness, and of colour."""
    brightness = patches.mean(axis=3, keepdims=True)
    parts = (brightness, patches - brightness)
    squares = [sum(np.mean(np.diff(part, axis=axis) ** 2) for axis in (1, 2)) for part in parts]
    return np.sqrt(np.add(squares, 0.5))  # with rounding's share, so that a grey image has no ratio of zeros


def _texture(patches: np.ndarray) -> np.ndarray:
    """Without the finest detail, which depends on how a level was made, and the coarsest, which many places share."""
    greys = patches.mean(axis=3)
    return np.array([cv2.GaussianBlur(one, (0, 0), 1.5) - cv2.GaussianBlur(one, (0, 0), 4) for one in greys])


def fidelity(path: str, downsample: float) -> Fidelity | None:
    """Of the level that serves `downsample`, on a few patches of tissue. None if none was found.

    Examples
    --------
    >>> round(fidelity("every_fourth_pixel.tif", 4).detail, 1)  # doctest: +SKIP
    1.3
    """
    with SlideReader(path) as reader, SlideReader(path, Patches(pyramid=False)) as whole:
        scale = reader.downsamples[reader.level_for(downsample)]
        if scale == 1:
            return Fidelity()
        side = int(min(np.clip(MAX_EXTENT / downsample, *SIDES), min(reader.scanned.size) / downsample))
        if side < 2:
            return None
        extent = side * downsample
        # On the level's own grid, so that neither reading is moved by a part of a pixel.
        spots = [(x // scale * scale, y // scale * scale) for x, y in _spots(reader, extent)]
        level, truth = (
            np.array([source.read_row([x], y, extent, side)[0] for x, y in spots], dtype=np.float32)
            for source in (reader, whole)
        )
    shown = np.maximum(truth.mean(axis=3).std(axis=(1, 2)), level.mean(axis=3).std(axis=(1, 2))) >= MIN_CONTRAST
    if not shown.any():
        return None
    level, truth = level[shown], truth[shown]
    detail, colour_detail = (_steps(level) / _steps(truth)).tolist()
    a, b = _texture(level), _texture(truth)
    likeness = float((a * b).mean() / max(a.std() * b.std(), 1e-6))
    return Fidelity(detail, colour_detail, tuple((level - truth).mean(axis=(0, 1, 2)).tolist()), likeness)
