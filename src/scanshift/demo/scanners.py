"""Five imitated scanners.

The colour maps and scales were measured on the Multi-Scanner Canine Cutaneous SCC data set (Wilm et al. 2023,
doi 10.5281/zenodo.7418555, CC BY 4.0). A map takes cs2's [r, g, b, 1], from 0 to 1, to another scanner's RGB.
docs/imitated-scanners.md says which of the other numbers are measured, which borrowed and which invented.
Between the steps of an imitation, images are H x W x 3 floats in levels.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

# The colour of the tissue that the affine maps were measured on. Tone and saturation leave it as it is.
PIVOT = np.array([209, 148, 170], dtype=np.float32)
SHARPENING_SIGMA = 1.0  # pixels
# Two directions across the grey axis: towards red (hue 0), and towards yellow-green (hue 90).
CHROMA = np.array([[2, -1, -1], [0, np.sqrt(3), -np.sqrt(3)]], dtype=np.float32)


def sharpen(image: np.ndarray, amount: float) -> np.ndarray:
    """An unsharp mask. A negative amount blurs, and -1 is a Gaussian blur of SHARPENING_SIGMA."""
    return image + amount * (image - cv2.GaussianBlur(image, (0, 0), SHARPENING_SIGMA))


def bend_tones(image: np.ndarray, gammas: Sequence[float]) -> np.ndarray:
    """A power curve for each channel, with the value and slope of the identity at PIVOT."""
    powers = np.array(gammas, dtype=np.float32)
    return PIVOT + PIVOT / powers * ((image.clip(0) / PIVOT) ** powers - 1)


def _hue(image: np.ndarray) -> np.ndarray:
    return np.arctan2(image @ CHROMA[1], image @ CHROMA[0])


def saturate_by_hue(image: np.ndarray, swing: float, peak: float) -> np.ndarray:
    """Scales saturation by a cosine of the hue, with amplitude `swing` in the logarithm and its top at `peak`°."""
    top = float(np.radians(peak))
    gain = np.exp(swing * (np.cos(_hue(image) - top) - np.cos(_hue(PIVOT) - top)))
    grey = image.mean(axis=-1, keepdims=True)
    return grey + gain[..., None] * (image - grey)


def through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """uint8 pixels after JPEG compression, with colour kept at half the resolution."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality, subsampling="4:2:0")
    return np.array(Image.open(stream))


@dataclass(frozen=True)
class Scanner:
    mpp: float
    colour_map: tuple[tuple[float, ...], ...] = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0))
    rotated: bool = False  # by a quarter turn, on pure white fill
    gammas: tuple[float, float, float] = (1, 1, 1)  # the tone curves of R, G and B
    saturation_swing: float = 0
    saturation_peak: float = 0  # the hue that gains most, in degrees
    sharpening: float = 0  # negative blurs
    noise: float = 0  # sd in levels
    jpeg_quality: int | None = None
    defocus: float = 0  # sd of a Gaussian blur, in pixels

    def recolour(self, pixels: np.ndarray) -> np.ndarray:
        """The affine colour map alone."""
        matrix = np.array(self.colour_map, dtype=np.float32)
        return np.rint(pixels @ matrix[:, :3].T + 255 * matrix[:, 3]).clip(0, 255).astype(np.uint8)

    def imitate(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An image from cs2 as this scanner would render it: sharpness, colour, noise and JPEG, in that order.

        Parameters
        ----------
        pixels
            H x W x 3, in levels. Blur, noise and JPEG act on these pixels, so resize first. Nothing is turned.
        rng
            Draws the noise.

        Examples
        --------
        >>> patch = np.full((64, 64, 3), (209, 148, 170), dtype=np.uint8)
        >>> SCANNERS["gt450"].imitate(patch, np.random.default_rng(0)).shape
        (64, 64, 3)
        """
        image = pixels.astype(np.float32)
        if self.defocus:
            image = cv2.GaussianBlur(image, (0, 0), self.defocus)
        if self.sharpening:
            image = sharpen(image, self.sharpening)
        if self.saturation_swing:
            image = saturate_by_hue(image, self.saturation_swing, self.saturation_peak)
        if self.gammas != (1, 1, 1):
            image = bend_tones(image, self.gammas)
        image = cv2.transform(image, np.array(self.colour_map) * [1, 1, 1, 255])
        if self.noise:
            image += self.noise * rng.standard_normal(image.shape, dtype=np.float32)
        rendered = np.rint(image).clip(0, 255).astype(np.uint8)
        return through_jpeg(rendered, self.jpeg_quality) if self.jpeg_quality else rendered


SCANNERS = {
    "cs2": Scanner(4.00),
    "nz20": Scanner(
        3.59,
        ((0.926, 0.355, -0.418, 0.108), (-0.074, 1.093, 0.028, -0.006), (0.066, 0.276, 0.265, 0.363)),
        gammas=(0.86, 0.86, 0.82),
        saturation_swing=0.14,
        saturation_peak=6,
        sharpening=-0.33,
        noise=1.3,
        jpeg_quality=80,
    ),
    "nz210": Scanner(
        3.49,
        ((0.947, -0.001, -0.28, 0.316), (0.386, 0.783, -0.198, 0.044), (0.251, 0.172, 0.147, 0.394)),
        gammas=(1.02, 0.97, 0.96),
        saturation_swing=0.14,
        saturation_peak=336,
        sharpening=-0.56,
        noise=1.5,
        jpeg_quality=80,
    ),
    "p1000": Scanner(
        3.92,
        ((0.957, 0.173, -0.276, 0.199), (-0.028, 1.345, -0.092, -0.077), (0.265, 0.162, 0.254, 0.375)),
        rotated=True,
        gammas=(0.83, 0.95, 0.97),
        saturation_swing=0.12,
        saturation_peak=50,
        sharpening=0.5,
        noise=2.0,
        jpeg_quality=75,
    ),
    "gt450": Scanner(
        4.16,
        ((0.433, 0.172, -0.104, 0.517), (0.214, 0.467, 0.0, 0.369), (0.087, 0.222, 0.148, 0.567)),
        gammas=(0.7, 0.75, 0.8),
        saturation_swing=0.25,
        saturation_peak=240,
        sharpening=-0.2,
        noise=1.0,
        jpeg_quality=90,
    ),
}
