"""How scans look, and why they differ"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import EncoderPair, OfClass, Pair, PatchP, Scanner, SpecimenP

Metric = Annotated[str, "What was measured on each patch, such as `red`, `hue` or `sharpness`"]
Wasserstein = Annotated[float, "The Wasserstein distance between the two distributions"]
Difference = Annotated[float, "The second's mean less the first's"]


class Moments(OfClass, total=False):
    metric: Metric
    mean: Annotated[float, "Its mean over patches"]
    sd: Annotated[float, "Its standard deviation"]


class Value(TypedDict, total=False):
    metric: Metric
    value: Annotated[float, "Its value on one patch"]


class Contrast(OfClass, total=False):
    metric: Metric
    wasserstein: Wasserstein
    difference: Difference
    p_patch: PatchP
    p_specimen: SpecimenP


class _OfScanner(TypedDict, total=False):
    scanner: Scanner


class Appearance(_OfScanner, Moments, total=False):
    """Colour, contrast, sharpness and orientation of each scanner's patches."""


class AppearancePatch(_OfScanner, OfClass, Value, total=False):
    """The same measurements on a sample of single patches."""


class AppearanceTest(Pair, Contrast, total=False):
    """Those measurements compared between two scanners, by rank-sum tests."""


class CauseEvidence(EncoderPair, total=False):
    """The likely cause of a shift in an encoder's features, and the evidence for it."""

    cause: Annotated[str | None, "Colour, sharpness, orientation or class mix. Named only where MMD finds a shift"]
    left_after_colour: Annotated[float, "The share of the MMD that is left once colour moments are matched"]
    left_at_equal_mix: Annotated[float, "The share that is left at equal class mix"]
    class_mix_distance: Annotated[float, "The share of patches that would have to change class for equal mixes"]
    colour_distance: Annotated[float, "The mean Wasserstein distance of red, green and blue, from 0 to 1"]
    sharpness_ratio: Annotated[float, "The target's mean sharpness over the source's"]
    orientation_difference: Annotated[float, "The target's mean orientation less the source's"]


class AppearanceTables(TypedDict, total=False):
    appearance: list[Appearance]
    appearance_patches: list[AppearancePatch]
    appearance_tests: list[AppearanceTest]
    causes: list[CauseEvidence]
