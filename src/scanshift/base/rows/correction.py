"""Corrections in front of a model"""

from enum import StrEnum
from typing import Annotated, TypedDict

from scanshift.base.acceptance_terms import Decision
from scanshift.base.rows.acceptance import AcceptanceCriterion
from scanshift.base.rows.common import Cell, Units


class CorrectionOutcome(StrEnum):
    CORRECTED = "corrected"
    NO_GAIN = "no gain"  # in tables of version 0.1 alone, which stored a correction that did not help
    NOT_NEEDED = "not needed"  # `none` was chosen, and it passes or changes no call
    NOTHING_HELPS = "nothing helps"  # `none` was chosen, although calls change
    ALIKE = "alike"  # without rescans, `none` was chosen
    TOO_FEW = "too few patients"


class Tried(Cell, total=False):
    method: Annotated[str, "The correction"]
    changed: Annotated[float, "The mean of held-out patients' shares of changed calls; empty without rescans"]
    changed_low: Annotated[float, "Its one-sided lower limit, as in `acceptance`, but approximate"]
    changed_high: Annotated[float, "Its one-sided 95% upper limit, likewise"]
    verdict: Annotated[Decision, "The acceptance verdict on held-out patients; `undecided` without rescans"]


class CorrectionTried(Tried, total=False):
    """Each candidate, and as `choice` the whole procedure by nested cross-fitting. Only that row's verdict counts."""

    chosen: Annotated[bool, "Whether it is the one that is stored"]
    acts_on: Annotated[str | None, "`scores`, `features` or `pixels`"]
    distance: Annotated[float, "Without rescans: the KS distance of held-out scores from the reference's"]
    sensitivity: Annotated[float, "Behind this correction, where there are labels and two calls"]
    specificity: Annotated[float, "Likewise"]
    error: Annotated[
        float, "Held-out scores' root mean squared error, in logits for probabilities. The choice goes by it"
    ]


class CorrectionChoice(Tried, total=False):
    """The chosen correction for each model and new scanner, and where it is stored."""

    outcome: Annotated[CorrectionOutcome, "What the choice came to"]
    changed_before: Annotated[float, "`changed` without a correction"]
    verdict_before: Annotated[Decision, "The acceptance verdict without a correction"]
    paired: Annotated[bool, "Whether it was fitted on rescans"]
    level: Annotated[str, "What a call is about: `slide` or `patch`"]
    n_units: Units
    looks: Annotated[int, "Its limits are at 5% divided by this, which allows for simpler candidates that did not fail"]
    reference_sensitivity: Annotated[float, "The model's on the reference, where there are labels and two calls"]
    reference_specificity: Annotated[float, "Likewise"]
    folder: Annotated[str, "The stored correction"]
    command: Annotated[str | None, "Applies it to the input that it was chosen on"]
    example: Annotated[str | None, "In a study, a slide of the new scanner, as the sheet gives its path"]
    model_folder: Annotated[str | None, "In a study, the stored model"]
    example_mpp: Annotated[float | None, "The µm per pixel that the sheet gives for `example`"]


class CorrectionCriterion(AcceptanceCriterion, total=False):
    """Each criterion and check of acceptance, behind the chosen correction. Its limits are approximate."""


class CorrectedNuclei(TypedDict, total=False):
    """Nuclei in held-out matched patches, against the reference's. A correction should not invent or erase any."""

    source: Annotated[str, "The reference scanner"]
    target: Annotated[str, "The new scanner"]
    method: Annotated[str, "The correction of pixels, or `none`"]
    measure: Annotated[str, "`count`, or the mean `area` of a nucleus"]
    ratio: Annotated[float, "The geometric mean of patients' ratios to the reference"]
    ratio_low: Annotated[float, "Its 95% t interval over patients"]
    ratio_high: Annotated[float, "Likewise"]
    n_units: Units
    verdict: Annotated[Decision, "`pass` if the interval lies within 10% of the reference, `fail` if wholly beyond"]


class CorrectionTables(TypedDict, total=False):
    corrections: list[CorrectionTried]
    correction_choices: list[CorrectionChoice]
    correction_criteria: list[CorrectionCriterion]
    correction_nuclei: list[CorrectedNuclei]
