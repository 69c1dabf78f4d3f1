"""Tissue detection against each slide's own background, so that a pale scanner loses no more than a dark one."""

from functools import reduce

import cv2
import numpy as np

FILL = 254  # at or above this in every channel: never scanned
BLACK = 16  # some scanners fill with black instead
MIN_BACKGROUND = 180
MAX_BACKGROUND_TINT = 25
BRIGHTEST_SHARE = 0.1


def background(thumbnail: np.ndarray) -> np.ndarray:
    """The colour of empty glass. An image that shows none is measured against white."""
    step = max(1, max(thumbnail.shape) // 512)
    pixels = thumbnail[::step, ::step].reshape(-1, 3)
    pixels = pixels[pixels.min(axis=1) < FILL]
    if len(pixels):
        darkest = pixels.min(axis=1)
        colour = np.median(pixels[darkest >= np.quantile(darkest, 1 - BRIGHTEST_SHARE)], axis=0)
        if colour.min() >= MIN_BACKGROUND and np.ptp(colour) <= MAX_BACKGROUND_TINT:
            return colour
    return np.full(3, 255.0)


def scanned_mask(thumbnail: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(thumbnail, 2, 0)
    darkest, brightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    return (darkest < FILL) & (brightest > BLACK)


def tissue_mask(thumbnail: np.ndarray, threshold: float, gap: float) -> np.ndarray:
    """Gaps of up to `gap` pixels are closed, so that scattered cells, fat and alveoli count as tissue."""
    limits = background(thumbnail) - 255 * threshold
    darker = [thumbnail[..., channel] < limit for channel, limit in enumerate(limits)]
    stained = (darker[0] | darker[1] | darker[2]) & (reduce(np.maximum, np.moveaxis(thumbnail, 2, 0)) > BLACK)
    side = 2 * int(gap / 2) + 1
    closed = cv2.morphologyEx(stained.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return closed > 0


def mask_shares(mask: np.ndarray, scale: float, xs: np.ndarray, ys: np.ndarray, extent: int) -> np.ndarray:
    """The share of each grid cell (rows by columns) in a mask that has `scale` level-0 pixels a pixel."""

    def edges(starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        low = np.rint(starts / scale).astype(int).clip(0, length - 1)
        return low, np.rint((starts + extent) / scale).astype(int).clip(low + 1, length)

    (top, bottom), (left, right) = edges(ys, mask.shape[0]), edges(xs, mask.shape[1])
    shares = np.empty((len(ys), len(xs)))
    for row, (start, end) in enumerate(zip(top, bottom, strict=True)):
        running = np.concatenate([[0], mask[start:end].sum(axis=0).cumsum()])
        shares[row] = (running[right] - running[left]) / ((right - left) * (end - start))
    return shares
