"""Reinhard's and Macenko's normalisation, as baselines.

Like the CycleGAN, each is one map from the source's training patches to the template. Fitting each patch alone
would also erase the differences between classes.
"""

from collections.abc import Callable
from typing import Self

import cv2
import numpy as np

from scanshift.base.errors import InputError
from scanshift.base.sampling import subset
from scanshift.slides.arrays import PixelStore
from scanshift.study.arms import MACENKO, REINHARD
from scanshift.transforms.base import Site

Recolour = Callable[[np.ndarray], np.ndarray]  # from and to RGB in levels, with channels last

MAX_PATCHES = 1000
PIXELS_A_PATCH = 1000
MIN_DENSITY = 0.15
EXTREME = 0.01  # the share of pixels beyond a stain's direction, and beyond its greatest concentration


def sample_pixels(pixels: PixelStore, rows: np.ndarray) -> np.ndarray:
    chosen = subset(np.arange(pixels.shape[1] * pixels.shape[2]), PIXELS_A_PATCH)
    batches = pixels.batches(subset(rows, MAX_PATCHES))
    return np.concatenate([batch.reshape(len(batch), -1, 3)[:, chosen].reshape(-1, 3) for batch in batches])


def _convert(values: np.ndarray, code: int) -> np.ndarray:
    return cv2.cvtColor(values.astype(np.float32).reshape(1, -1, 3), code).reshape(values.shape)


def reinhard(source: np.ndarray, template: np.ndarray) -> Recolour:
    """Matches the mean and sd of each channel in CIELAB."""
    a, b = (_convert(sample / 255, cv2.COLOR_RGB2Lab).astype(float) for sample in (source, template))
    gain = b.std(axis=0) / np.maximum(a.std(axis=0), 1e-3)
    offset = b.mean(axis=0) - gain * a.mean(axis=0)
    return lambda rgb: 255 * _convert(_convert(rgb / 255, cv2.COLOR_RGB2Lab) * gain + offset, cv2.COLOR_Lab2RGB)


def _density(rgb: np.ndarray) -> np.ndarray:
    return -np.log((rgb.astype(np.float32) + 1) / 256)


def stain_basis(sample: np.ndarray) -> np.ndarray:
    """Haematoxylin and eosin as rows of optical density, each at its greatest concentration."""
    density = _density(sample).astype(float)
    # By length: a threshold on every channel would leave a pale scanner nothing but nuclei.
    stained = density[np.linalg.norm(density, axis=1) > MIN_DENSITY]
    if len(stained) < 100:
        raise InputError("Macenko's method found no stained pixels. Remove `macenko` from `calibration.arms`.")
    plane = np.linalg.eigh(stained.T @ stained)[1][:, :0:-1]
    plane[:, 0] *= np.sign(plane[:, 0].sum())
    along, across = (stained @ plane).T
    angles = np.quantile(np.arctan2(across, along), [EXTREME, 1 - EXTREME])
    stains = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T
    stains = stains[np.argsort(-stains[:, 0])]  # haematoxylin absorbs more red
    return stains * np.quantile(density @ np.linalg.pinv(stains), 1 - EXTREME, axis=0)[:, None]


def macenko(source: np.ndarray, template: np.ndarray) -> Recolour:
    restain = (np.linalg.pinv(stain_basis(source)) @ stain_basis(template)).astype(np.float32)
    return lambda rgb: 256 * np.exp(-_density(rgb) @ restain) - 1


METHODS = {REINHARD.name: reinhard, MACENKO.name: macenko}


def normaliser(name: str, source: np.ndarray, template: np.ndarray) -> Recolour:
    recolour = METHODS[name](source, template)
    return lambda patches: np.stack([np.rint(recolour(patch)).clip(0, 255).astype(np.uint8) for patch in patches])


class Normaliser:
    """One of the METHODS as a `Translation`.

    Examples
    --------
    >>> Normaliser("reinhard").fit((source, rows), (template, template_rows)).transform(patches)  # doctest: +SKIP
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def fit(self, source: Site, template: Site) -> Self:
        self._recolour = normaliser(self.name, sample_pixels(*source), sample_pixels(*template))
        return self

    def transform(self, patches: np.ndarray) -> np.ndarray:
        return self._recolour(patches)
