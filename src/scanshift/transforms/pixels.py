"""Corrections of pixels: a colour table, a filter, or one after the other. They take uint8, N x H x W x 3."""

from typing import ClassVar, Self

import numpy as np

from scanshift.base.sampling import subset
from scanshift.transforms import colour, spectrum
from scanshift.transforms.base import Correction, Level, State

MAX_PIXELS = 2_000_000  # of each scanner, in one fit
MIN_PATCHES = 64
MAX_SIDE = 256  # a fit sees only this much of a larger patch


def patches_to_fit(side: int) -> int:
    return max(MIN_PATCHES, MAX_PIXELS // side**2)


def _sample(patches: np.ndarray) -> np.ndarray:
    """Equal numbers of patches give equal rows, so pairs stay pairs."""
    corners = patches[:, :MAX_SIDE, :MAX_SIDE]
    return subset(corners, patches_to_fit(corners.shape[1]))


class PixelCorrection(Correction):
    """Its state has a colour `table`, filter `kernels`, or both. With neither it changes nothing."""

    level = Level.PIXELS
    description = "nothing"
    zooms: ClassVar[bool] = True  # it can be adapted to images of another scale than its patches'

    def transform(self, new: np.ndarray) -> np.ndarray:
        if "table" in self.state:
            new = colour.look_up(self.state["table"], new)
        if "kernels" in self.state:
            new = np.stack([spectrum.convolve(self.state["kernels"], patch) for patch in new])
        return new

    @property
    def margin(self) -> int:
        """How many pixels around a tile its result depends on."""
        return self.state["kernels"].shape[-1] // 2 if "kernels" in self.state else 0

    def transform_tile(self, padded: np.ndarray) -> np.ndarray:
        """From a tile with its `margin` on every side to the corrected tile, which meets its neighbours unseen."""
        margin = self.margin
        return self.transform(padded[None])[0, margin : len(padded) - margin, margin : padded.shape[1] - margin]

    def zoomed(self, zoom: float) -> Self:
        """This correction for an image with `zoom` pixels to each pixel of the patches that it was fitted on."""
        if "kernels" not in self.state:
            return self
        return type(self)(self.state | {"kernels": spectrum.rescaled(self.state["kernels"], zoom)})


class IccProfile(PixelCorrection):
    """From the profile in the new scanner's files to the reference's. Patches teach it nothing."""

    name = "icc"
    description = "the slides' ICC profile"
    learns = False

    @classmethod
    def between(cls, new: bytes | None, reference: bytes | None) -> Self:
        return cls({"table": colour.between_profiles(new, reference)})


class AffineColour(PixelCorrection):
    name = "affine_colour"
    description = "an affine colour map"

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        if paired:
            return {"table": colour.fit_polynomial(_sample(new), _sample(reference), degree=1)}
        return {"table": colour.fit_moments(_sample(new), _sample(reference))}


class CubicColour(PixelCorrection):
    """A cubic polynomial of R, G and B. Without matched patches, an affine map and then a curve for each channel."""

    name = "curved_colour"
    description = "a non-linear colour map"

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        if paired:
            return {"table": colour.fit_polynomial(_sample(new), _sample(reference), degree=3)}
        return {"table": colour.fit_moments(_sample(new), _sample(reference), tone_curves=True)}


class Spectrum(PixelCorrection):
    name = "spectrum"
    description = "a sharpness filter"

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        return {"kernels": spectrum.fit_kernels(_sample(new), _sample(reference))}


class ColourAndSpectrum(PixelCorrection):
    name = "colour_and_spectrum"
    description = "a non-linear colour map and a sharpness filter"

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        new, reference = _sample(new), _sample(reference)
        recolour = CubicColour().fit(new, reference, paired=paired)
        return recolour.state | {"kernels": spectrum.fit_mixing_kernels(recolour.transform(new), reference)}
