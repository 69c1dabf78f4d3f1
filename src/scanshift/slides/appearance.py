"""What a patch looks like, in a few numbers: colour, sharpness and orientation."""

from collections.abc import Iterable

import cv2
import numpy as np
import pandas as pd

from scanshift.base.keys import stage_key
from scanshift.base.sampling import subset
from scanshift.base.slide_cache import Entry, SlideCache, entry_name
from scanshift.slides.streaming import Part, Stream

COLOUR = ("brightness", "contrast", "red", "green", "blue", "hue", "saturation", "value")
METRICS = (*COLOUR, "sharpness", "orientation")
MAX_MEASURED = 200  # patches of one slide

# Any fixed moments would do; these are typical of H&E, and keep the clipping small.
REFERENCE_MEAN = np.array([0.78, 0.60, 0.72])
GREEN_FIRST = [1, 0, 2]  # green varies most, and best shows structure
REFERENCE_FACTOR = np.array([[0.11, 0, 0], [0.07, 0.025, 0], [0.075, 0, 0.006]])  # Cholesky's, in that order
NOISE = 0.002  # variation below this is not stretched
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


def measured_parts(index: pd.DataFrame, pixels: Stream) -> dict[str, Part]:
    """At most `MAX_MEASURED` patches of each slide, by the name of their entry in the cache."""
    rows = np.concatenate([subset(own, MAX_MEASURED) for own in index.groupby("path", sort=False).indices.values()])
    return {entry_name("appearance", stage_key("appearance"), part.key): part for part in pixels.parts(np.sort(rows))}


def measure_slides(index: pd.DataFrame, pixels: Stream, cache: SlideCache) -> pd.DataFrame:
    """`measure_all` for the `measured_parts`, indexed by their rows."""
    parts = measured_parts(index, pixels)
    missing = {part.key: name for name, part in parts.items() if not cache.has(name)}
    due = [parts[name] for name in missing.values()]
    for part, chunks in pixels.apply(due, lambda _, batch: measure_all([batch]).to_numpy(), "measuring"):
        cache.put(missing[part.key], Entry(arrays={"values": np.concatenate(chunks)}))
    values = np.concatenate([cache.need(name).arrays["values"] for name in parts])
    return pd.DataFrame(values, index=np.concatenate([part.rows for part in parts.values()]), columns=list(METRICS))


def colour_sums(patches: Iterable[np.ndarray]) -> np.ndarray:
    """For each patch, the sums of the products of 1, R, G and B, from 0 to 1: N x 4 x 4."""
    sums = []
    for patch in patches:
        side = max(2, len(patch) // MOMENT_REDUCTION)
        small = cv2.resize(patch.astype(np.float32) / 255, (side, side), interpolation=cv2.INTER_AREA)
        terms = np.column_stack([np.ones(side**2), small.reshape(-1, 3)])
        sums.append(terms.T @ terms)
    return np.reshape(sums, (-1, 4, 4))


def moments_from(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of R, G and B, from `colour_sums`."""
    means = sums.sum(axis=0) / sums[:, 0, 0].sum()
    return means[0, 1:], means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:])


def colour_moments(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of R, G and B, from 0 to 1."""
    return moments_from(colour_sums(patch for batch in batches for patch in batch))


def match_moments(batch: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Give a scanner's patches the reference moments. Each scanner is matched alone, so none depends on another.

    Scanners mix channels, which means and sds alone would not undo.
    """
    order = np.ix_(GREEN_FIRST, GREEN_FIRST)
    linear = np.zeros((3, 3))
    linear[order] = REFERENCE_FACTOR @ np.linalg.inv(np.linalg.cholesky(covariance[order] + NOISE**2 * np.eye(3)))
    affine = np.column_stack([linear, 255 * (REFERENCE_MEAN - linear @ mean)])
    return np.stack([cv2.transform(patch, affine) for patch in batch])
