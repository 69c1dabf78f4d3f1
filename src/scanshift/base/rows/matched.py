"""The same tissue on two scanners"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Cell, EncoderPair, High, Low, Pair, Patches, SlidePath, Specimen, Units

ScoreChange = Annotated[float, "The change in the probability of the class that was called on the source"]


class RegistrationRow(Pair, total=False):
    """How each pair of scans was laid over one another."""

    specimen: Specimen
    source_path: Annotated[str, "The source's slide"]
    target_path: Annotated[str, "The target's slide"]
    method: Annotated[str, "What the map was found from"]
    status: Annotated[str, "`registered`, or why not"]
    residual: Annotated[float | None, "The median offset that is left, in pixels of a patch"]
    rotation: Annotated[float, "In degrees"]
    scale: Annotated[float, "The target's pixels for one of the source's"]
    mirrored: Annotated[bool, "Whether one scan mirrors the other"]
    patches: Annotated[int, "The matched patches that it gave"]
    a: Annotated[float, "The affine map between level-0 pixels: the target's x is `a x + b y + c`"]
    b: Annotated[float, "See `a`"]
    c: Annotated[float, "See `a`"]
    d: Annotated[float, "The target's y is `d x + e y + f`"]
    e: Annotated[float, "See `d`"]
    f: Annotated[float, "See `d`"]


class Agreement(Cell, total=False):
    """How often a model's call stays on matched test patches. It restates `changed` of `acceptance`."""

    agreement: Annotated[float, "The mean of patients' shares of patches whose call stays"]
    agreement_low: Annotated[float, "Its one-sided 95% lower limit"]
    agreement_high: Annotated[float, "Its one-sided upper limit"]
    score_change: ScoreChange
    score_change_low: Low
    score_change_high: High
    accuracy_bound: Annotated[float, "The most that plain accuracy can have changed: the upper limit of disagreement"]
    n_patches: Patches
    n_units: Units


class AgreementCurve(Cell, total=False):
    """The accuracy lost if the probabilities on the source were the truth, at a range of temperatures."""

    confidence: Annotated[float, "Their mean confidence at one temperature"]
    drop: Annotated[float, "The accuracy lost there"]


class Disagreement(Cell, total=False):
    """Each matched test patch."""

    specimen: Specimen
    path: SlidePath
    x: Annotated[int, "Its left edge, in level-0 pixels"]
    y: Annotated[int, "Its top edge"]
    extent: Annotated[float, "Its side"]
    agrees: Annotated[bool, "Whether the call stays"]
    score_change: ScoreChange


class Retrieval(EncoderPair, total=False):
    """Whether a patch finds its match among the other patches of its specimen, on both scanners."""

    cosine: Annotated[float, "The mean cosine similarity of matched patches' features"]
    cosine_low: Low
    cosine_high: High
    top1: Annotated[float, "The share whose nearest neighbour is the match"]
    top1_low: Low
    top1_high: High
    top10: Annotated[float, "The share whose match is among the ten nearest"]
    top10_low: Low
    top10_high: High
    candidates: Annotated[float, "The mean number of patches searched"]
    n_patches: Patches
    n_units: Units


class ModelCause(Cell, total=False):
    """What undoing each difference between two scanners does to one model's calls, on matched test patches."""

    cause: Annotated[
        str | None,
        "Colour, sharpness, scale or orientation, several joined by `and` with the strongest first, or "
        "`unexplained`. Empty where too few calls change to tell",
    ]
    n_patches: Annotated[int, "The matched patches that were tried"]
    n_units: Units
    n_changed: Annotated[int, "Those whose call differs between the scanners, each as it scans them"]
    removed_by_colour: Annotated[
        float, "The share by which the changed calls fall once colour is undone. Negative if they rise"
    ]
    removed_by_sharpness: Annotated[float, "The same for sharpness"]
    removed_by_scale: Annotated[float, "The same for the field of view. Empty where that is equal"]
    removed_by_orientation: Annotated[float, "The same for turns and mirroring. Empty where the scans lie alike"]
    removed_together: Annotated[float, "The same for all at once. Tried only where none alone removes enough"]


class MatchedTables(TypedDict, total=False):
    registration: list[RegistrationRow]
    agreement: list[Agreement]
    agreement_curve: list[AgreementCurve]
    disagreement: list[Disagreement]
    retrieval: list[Retrieval]
    model_causes: list[ModelCause]
