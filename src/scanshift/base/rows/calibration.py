"""Calibration"""

from typing import Annotated, TypedDict

from scanshift.base.rows import common
from scanshift.base.rows.appearance import Contrast, Difference, Metric, Moments, Value, Wasserstein

Arm = Annotated[str, "The way of training that is compared, such as `none` or `cross_organ`"]
Target = Annotated[str, "The scanner that is calibrated for"]
Level = Annotated[str, "`patch` or `patient`"]
ImageSet = Annotated[str, "The images: a scanner's, its template, or the source's as an arm sees them"]
Converged = Annotated[bool, "Whether the reconstruction loss had settled"]
Reconstruction = Annotated[float, "The reconstruction loss"]


class _OfTarget(TypedDict, total=False):
    target: Target


class _OfArm(_OfTarget, total=False):
    arm: Arm


class _OfSet(_OfTarget, total=False):
    set: ImageSet


class _OfSets(_OfTarget, total=False):
    set_a: ImageSet
    set_b: Annotated[str, "The images that they are compared with"]


class _Experiment(TypedDict, total=False):
    arm: Arm
    tested_on: Annotated[str, "A scanner's name, with a suffix for translated images"]
    level: Level


class ArmAuc(_Experiment, common.OfClass, total=False):
    """Each arm's AUC."""

    auc: Annotated[float, "The AUC of the class against the rest, or the mean over classes"]
    auc_low: common.Low
    auc_high: common.High
    target: Target
    n_units: common.Units
    open_to_leakage: Annotated[bool, "Whether the arm saw the test slides while it was trained"]


class Delong(_OfTarget, common.OfClass, total=False):
    """DeLong's test between two arms' AUCs by patient."""

    arm: Arm
    reference: Annotated[str, "The arm that it is compared with"]
    auc: Annotated[float, "The arm's AUC"]
    auc_reference: Annotated[float, "The reference's AUC"]
    p: Annotated[float, "The raw p-value"]
    p_adjusted: Annotated[float, "After Holm's adjustment over one reference's tests"]


class Gain(_OfArm, total=False):
    """What each arm gains on the target."""

    level: Level
    gain: Annotated[float, "Its mean AUC less that of `none`"]
    gain_low: common.Low
    gain_high: common.High
    recovered: Annotated[float, "That as a share of the ceiling's gain"]


class _Prediction(_OfArm, total=False):
    unit: Annotated[str, "The patient"]
    label: common.Label
    predicted: Annotated[str, "The likeliest class"]


class PatientScore(_Prediction, common.OfClass, total=False):
    """Each test patient's scores."""

    score: Annotated[float, "The probability of the class"]


class Filtered(_OfTarget, total=False):
    """What the artefact filter left of each test slide."""

    path: common.SlidePath
    patches: Annotated[int, "Patches of tissue"]
    kept: Annotated[int, "Those that were scored"]
    blurred: Annotated[int, "Those dropped as blurred"]
    pen: Annotated[int, "Those dropped for pen marks"]
    masked: Annotated[int, "Those dropped by the sheet's mask"]


class TrainingStep(_OfArm, total=False):
    """The CycleGAN's mean losses between checks."""

    step: Annotated[int, "Steps so far"]
    reconstruction: Reconstruction
    cycle: Annotated[float, "The cycle loss"]
    identity: Annotated[float, "The identity loss"]
    adversarial: Annotated[float, "The generators' adversarial loss"]
    discriminator: Annotated[float, "The discriminators' loss"]
    converged: Converged


class TranslatorRow(_OfArm, total=False):
    """How each CycleGAN ended."""

    steps: Annotated[int, "Steps of training"]
    converged: Converged
    reconstruction: Reconstruction
    seam: Annotated[float, "How far overlapping tiles disagree on the same pixels, in grey levels"]
    glass_darkening: Annotated[float, "How much empty glass darkens, in grey levels"]


class _OfMeasure(_OfArm, total=False):
    method: Annotated[str, "`BBSD` or `MMD`"]
    network: Annotated[str, "`classifier`, or the encoder"]


class ShiftLeft(_OfMeasure, common.StatisticColumns, total=False):
    """The shift that is left between each arm's images and the target's."""

    null_q95: common.NullQuantile


class SetColour(_OfSet, Moments, total=False):
    """The colour of each set of images."""


class SetValue(_OfSet, Value, total=False):
    """The same measurements on a sample of single patches."""


class SetDistance(_OfSets, Contrast, total=False):
    """Those measurements compared between two sets."""


class TemplateCheck(_OfTarget, total=False):
    """Whether the template looks more like the target than the source does."""

    source_distance: Annotated[float, "The colour distance from the source to the target"]
    template_distance: Annotated[float, "That from the template to the target"]
    nearer: Annotated[bool, "Whether the second is the smaller"]


class Leakage(_OfSets, total=False):
    """Whether translation changed the nuclei, which would carry more than style across."""

    metric: Metric
    wasserstein: Wasserstein
    relative: Annotated[float, "That in standard deviations of the target's values"]
    difference: Difference
    p_patch: common.PatchP
    p_specimen: common.SpecimenP
    segmentation: Annotated[str, "How nuclei were found"]


class Tsne(_OfTarget, total=False):
    """Patches in a t-SNE of an encoder's features."""

    network: Annotated[str, "The encoder"]
    set: ImageSet
    label: common.Label
    x: Annotated[float, "The first coordinate"]
    y: Annotated[float, "The second"]


class CalibrationTables(TypedDict, total=False):
    calibration: list[ArmAuc]
    calibration_delong: list[Delong]
    calibration_gain: list[Gain]
    calibration_patients: list[PatientScore]
    calibration_filter: list[Filtered]
    calibration_training: list[TrainingStep]
    calibration_translators: list[TranslatorRow]
    calibration_shift: list[ShiftLeft]
    calibration_colour: list[SetColour]
    calibration_values: list[SetValue]
    calibration_distances: list[SetDistance]
    template_check: list[TemplateCheck]
    leakage: list[Leakage]
    calibration_tsne: list[Tsne]
