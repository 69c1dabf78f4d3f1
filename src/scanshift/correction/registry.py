"""Every correction, from the simplest to the least simple. Among equally good ones the earliest wins."""

from scanshift.correction.features import MeanShift, Ridge
from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.network import PixelNetwork
from scanshift.correction.scores import Line, QuantileMap
from scanshift.correction.stain_maps import Macenko, Reinhard
from scanshift.transforms.base import Correction, NoCorrection
from scanshift.transforms.pixels import AffineColour, ColourAndSpectrum, CubicColour, IccProfile, Spectrum

CORRECTIONS: dict[str, type[Correction]] = {
    kind.name: kind
    for kind in (
        NoCorrection,
        Line,
        QuantileMap,
        MeanShift,
        Ridge,
        IccProfile,
        AffineColour,
        Reinhard,
        Macenko,
        Spectrum,
        CubicColour,
        ColourAndSpectrum,
        PixelNetwork,
        ReverseGenerator,
    )
}
