"""What a patch looks like, in a few numbers: colour, sharpness and orientation."""

from collections.abc import Iterable

import cv2
import numpy as np
import pandas as pd

COLOUR = ("brightness", "contrast", "red", "green", "blue", "hue", "saturation", "value")
METRICS = (*COLOUR, "sharpness", "orientation")

# Any fixed moments would do; these are typical of H&E, and keep the clipping small.
REFERENCE_MEAN = np.array([0.78, 0.60, 0.72])
REFERENCE_SD = np.array([0.08, 0.11, 0.08])
MOMENT_REDUCTION = 8  # moments come from reduced patches, so that blur does not pass for low contrast

cv2.setNumThreads(1)


def grey(patch: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.ascontiguousarray(patch).astype(np.float32) / 255, cv2.COLOR_RGB2GRAY)


def sharpness(image: np.ndarray) -> float:
    """The Laplacian's spread over the image's own, so that a pale scan is not taken for a blurred one."""
    return float(cv2.Laplacian(image, cv2.CV_32F).std() / max(image.std(), 1 / 255))


def _orientation(image: np.ndarray) -> float:
    """From -1 where all structure runs across to 1 where it runs down."""
    along_x, along_y = (float(np.square(cv2.Sobel(image, cv2.CV_32F, *order)).mean()) for order in ((1, 0), (0, 1)))
    return (along_x - along_y) / max(along_x + along_y, 1e-12)


def measure(patch: np.ndarray) -> list[float]:
    """The METRICS. Colours run from 0 to 1; hue is an angle in turns, weighted by saturation."""
    rgb = patch.astype(np.float32) / 255
    image, hsv = grey(patch), cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    angle, saturation = np.radians(hsv[..., 0]), hsv[..., 1]
    hue = np.arctan2((saturation * np.sin(angle)).sum(), (saturation * np.cos(angle)).sum()) / (2 * np.pi) % 1
    colour = [image.mean(), image.std(), *cv2.mean(rgb)[:3], hue, *cv2.mean(hsv)[1:3]]
    return [*map(float, colour), sharpness(image), _orientation(image)]


def measure_all(batches: Iterable[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame([measure(patch) for batch in batches for patch in batch], columns=list(METRICS))


def colour_moments(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation, from 0 to 1."""
    sums = np.zeros((2, 3))
    count = 0
    for patch in (patch for batch in batches for patch in batch):
        side = max(2, len(patch) // MOMENT_REDUCTION)
        small = cv2.resize(patch.astype(np.float32) / 255, (side, side), interpolation=cv2.INTER_AREA).astype(float)
        sums += [small.mean(axis=(0, 1)), np.square(small).mean(axis=(0, 1))]
        count += 1
    mean, square = sums / count
    return mean, np.sqrt(np.maximum(square - mean**2, 1e-6))


def match_moments(batch: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Give a scanner's patches the reference moments. Each scanner is matched alone, so none depends on another."""
    levels = (np.arange(256)[:, None] / 255 - mean) / sd * REFERENCE_SD + REFERENCE_MEAN
    table = np.rint(255 * levels.clip(0, 1)).astype(np.uint8)
    return table[batch, np.arange(3)]
