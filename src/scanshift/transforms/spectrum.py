"""A small filter that gives one scanner's patches the other's power spectrum: it undoes blur or sharpening.

Kernels are 3 x 3 x side x side: for each of R, G and B, one on each channel of the input. Scanners store chroma more
coarsely than luma, so that a colour map alone gives fine detail false colours, which only such a mixture undoes.
"""

import math
from functools import cache

import numpy as np
from scipy import fft

from scanshift.transforms.colour import least_change

RADIUS = 4  # pixels
BANDS = 16  # from 0 to half a cycle a pixel
MAX_GAIN = 4.0
LOW_BANDS = 4  # from which the gain at frequency 0 is extrapolated
ROUNDING_POWER = 1 / 12  # of 8-bit levels
GRID = 32  # frequencies along each axis at which a kernel is fitted
TO_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
TO_RGB = np.linalg.inv(TO_LUMA_CHROMA)


def _band_covariances(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequency of each ring of the spectrum, and the covariance of R, G and B in it."""
    height, width = patches.shape[1:3]
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    planes = np.moveaxis(patches, 3, 0).astype(np.float32, order="C")
    spectra = fft.rfft2((planes - planes.mean(axis=(2, 3), keepdims=True)) * (window / np.linalg.norm(window)))
    radii = np.hypot(*np.meshgrid(fft.fftfreq(height), fft.rfftfreq(width), indexing="ij"))
    bands = np.ceil(2 * BANDS * radii)
    rings = [bands == band for band in np.unique(bands[bands > 0])]
    values = (spectra[:, :, ring].reshape(3, -1).astype(complex) for ring in rings)
    covariances = np.array([(own @ own.conj().T).real / own.shape[1] for own in values])
    return np.array([radii[ring].mean() for ring in rings]), covariances + ROUNDING_POWER * np.eye(3)


@cache
def _from_gains() -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of a grid, and the least-squares map from changes in gain there to a kernel's weights."""
    down, across = (axis.ravel() for axis in np.meshgrid(fft.fftfreq(GRID), fft.fftfreq(GRID), indexing="ij"))
    rows, columns = (axis.ravel() for axis in np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1])
    radii = np.hypot(down, across)
    waves = np.cos(2 * np.pi * (np.outer(down, rows) + np.outer(across, columns))) - 1
    weights = 1 / (radii + 0.05)
    return radii, np.linalg.pinv(waves * weights[:, None], rcond=1e-10) * weights


def _at(frequencies: np.ndarray, known: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Interpolate a 3 x 3 matrix for each of the `known` frequencies."""
    entries = [np.interp(frequencies, known, entry) for entry in matrices.reshape(-1, 9).T]
    return np.stack(entries, axis=1).reshape(-1, 3, 3)


def _kernels(frequencies: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Those that keep flat colours, and come nearest to `gains` above all at the low frequencies that carry tissue."""
    radii, solver = _from_gains()
    changes = _at(radii, np.array([0, *frequencies]), np.array([np.eye(3), *gains]) - np.eye(3))
    kernels = np.einsum("wf,fij->ijw", solver, changes).reshape(3, 3, 2 * RADIUS + 1, -1)
    kernels[:, :, RADIUS, RADIUS] += np.eye(3) - kernels.sum(axis=(2, 3))
    return kernels.astype(np.float32)


def _spectra(new: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    frequencies, own = _band_covariances(new)
    return frequencies, own, _at(frequencies, *_band_covariances(reference))


def fit_kernels(new: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Match the sharpness of luma and of each chroma channel. Contrast is left alone: that is a colour map's work.

    The patches need not be matched.
    """
    frequencies, *covariances = _spectra(new, reference)
    own, wanted = (np.einsum("ci,fij,cj->fc", TO_LUMA_CHROMA, side, TO_LUMA_CHROMA) for side in covariances)
    log_gains = np.log(wanted / own) / 2
    _, log_contrast = np.polyfit(frequencies[:LOW_BANDS] ** 2, log_gains[:LOW_BANDS], 1)
    gains = np.exp(log_gains - log_contrast).clip(max=MAX_GAIN)
    return _kernels(frequencies, TO_RGB * gains[:, None] @ TO_LUMA_CHROMA)


def fit_mixing_kernels(new: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Match the covariance of the channels at each frequency, for patches whose colours have been corrected."""
    frequencies, own, wanted = _spectra(new, reference)
    gains, axes = np.linalg.eigh([least_change(*pair) for pair in zip(own, wanted, strict=True)])
    return _kernels(frequencies, axes * gains.clip(max=MAX_GAIN)[:, None] @ axes.swapaxes(1, 2))


def rescaled(kernels: np.ndarray, zoom: float) -> np.ndarray:
    """The same filter for an image with `zoom` pixels to each of the patches'. Finer detail passes unchanged."""
    if math.isclose(zoom, 1, abs_tol=0.02):
        return kernels
    radius = math.ceil((RADIUS + 2) * max(zoom, 1))
    frequencies = fft.fftfreq(2 * radius + 1) * zoom  # in cycles for each of the patches' pixels
    waves = np.cos(2 * np.pi * np.outer(frequencies, np.arange(-RADIUS, RADIUS + 1)))
    fading = np.cos(np.pi * (np.abs(frequencies) - 0.5).clip(0, 0.5)) ** 2
    unchanged = np.eye(3)[:, :, None, None]
    gains = unchanged + (waves @ kernels @ waves.T - unchanged) * np.outer(fading, fading)
    return fft.fftshift(fft.ifft2(gains).real, axes=(2, 3)).astype(np.float32)


def convolve(kernels: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Filter one uint8 image. Slopes go on beyond its edges: a mirror's crease there would get sharpened."""
    import cv2  # commands on tables list this correction, and do without OpenCV

    radius, levels = kernels.shape[-1] // 2, image.astype(np.float32)
    held = cv2.copyMakeBorder(levels, radius, radius, radius, radius, cv2.BORDER_REPLICATE)
    mirrored = cv2.copyMakeBorder(levels, radius, radius, radius, radius, cv2.BORDER_DEFAULT)
    planes = cv2.split(2 * held - mirrored)
    filtered = [
        sum(cv2.filter2D(plane, -1, kernel) for plane, kernel in zip(planes, own, strict=True)) for own in kernels
    ]
    return np.rint(np.stack(filtered, axis=-1)[radius:-radius, radius:-radius]).clip(0, 255).astype(np.uint8)
