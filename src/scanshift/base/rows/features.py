"""How scanners differ in networks' features"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Encoder, EncoderPair, High, Label, Low, Patches, Scanner, ShiftTest, Units

Extractor = Annotated[str, "The encoder, or `pooled` for the model that was trained on all scanners"]
NetworkKind = Annotated[str, "`model` or `encoder`"]
Network = Annotated[str, "The model's or encoder's name"]


class FeatureTest(EncoderPair, ShiftTest, total=False):
    """MMD between subsets with as many patches of each class."""


class MmdRow(FeatureTest, total=False):
    """Maximum mean discrepancy (MMD): whether two scanners' features differ."""

    distance_low: Annotated[float, "The lower 95% limit of `distance`, from a jackknife over units"]
    distance_high: High


class PadRow(TypedDict, total=False):
    """The proxy A-distance (PAD*): how well a small network tells scanners apart."""

    extractor: Extractor
    kind: Annotated[str, "`multi` for all scanners at once, or `pairwise`"]
    source: Annotated[str, "One scanner of a pair"]
    target: Annotated[str, "The other"]
    pad: Annotated[float, "1 where every patch's scanner is recognised, and about 0 for guessing"]
    pad_low: Low
    pad_high: High
    error: Annotated[float, "The discriminator's balanced error"]
    macro_f1: Annotated[float, "Its macro F1"]
    fnr_sd: Annotated[float, "The standard deviation over scanners of the share that it misses"]
    n_patches: Patches
    n_units: Units


class PadScanner(TypedDict, total=False):
    """How well the discriminator of all scanners recognises each."""

    extractor: Extractor
    scanner: Scanner
    fnr: Annotated[float, "The share of its patches taken for another's"]
    fdr: Annotated[float, "The share of those taken for its own that are not"]
    f1: Annotated[float, "The F1 of recognising it"]


class Layer(TypedDict, total=False):
    """Representation shift, layer by layer (Stacke et al. 2020)."""

    kind: NetworkKind
    network: Network
    source: Annotated[str, "A model's own scanner, or one of a pair"]
    target: Annotated[str, "The other scanner"]
    depth: Annotated[int, "The layer's position, from 1"]
    layer: Annotated[str, "Its name"]
    distance: Annotated[float, "The mean over channels of the Wasserstein distance between activations"]
    relative: Annotated[float, "That over the source's mean standard deviation"]


class Projection(TypedDict, total=False):
    """Patches on the first two principal components of a network's features."""

    kind: NetworkKind
    network: Network
    source: Annotated[str, "A model's own scanner"]
    scanner: Annotated[str, "The patch's scanner"]
    label: Label
    x: Annotated[float, "The first component"]
    y: Annotated[float, "The second"]


class RankingRow(TypedDict, total=False):
    """Encoders, the most robust first."""

    encoder: Encoder
    robustness_index: Annotated[float, "PathoROB's index: 1 where neighbours go by class, and 0 where by scanner"]
    robustness_index_low: Low
    robustness_index_high: High
    worst_f1: Annotated[float, "A linear probe's lowest F1 on another scanner than its own"]
    worst_f1_low: Low
    worst_f1_high: High
    mmd: Annotated[float, "The largest MMD² of any pair"]
    mmd_low: Low
    mmd_high: High
    pad: Annotated[float, "PAD* over all scanners"]
    pad_low: Low
    pad_high: High
    top1: Annotated[float, "The lowest `top1` of `retrieval`"]
    top1_low: Low
    top1_high: High
    worst_source: Annotated[str, "The scanner that the probe of `worst_f1` was trained on"]
    worst_target: Annotated[str, "The scanner that it was tested on"]


class FeatureTables(TypedDict, total=False):
    mmd: list[MmdRow]
    mmd_equal_mix: list[FeatureTest]
    pad: list[PadRow]
    pad_scanners: list[PadScanner]
    layers: list[Layer]
    projections: list[Projection]
    ranking: list[RankingRow]
