"""Acceptance of a new scanner"""

from typing import Annotated, TypedDict

from scanshift.base.acceptance_terms import Decision, Design, Kind, LeftOut, Measure, OutputKind, Role, Step
from scanshift.base.rows.common import Cell, Specimen, Units

Call = Annotated[str | None, "The call, grade or class that it is about; empty for all together"]
ReferenceScore = Annotated[float, "On the reference. Of several classes, the probability of the reference's call"]
NewScore = Annotated[float, "The same on the new scanner; empty for a failed scan"]


class AcceptanceRow(Cell, total=False):
    """Whether a model may go live on a new scanner."""

    verdict: Annotated[Decision, "`pass` if every criterion is met, `fail` if some criterion is surely not"]
    n_units: Units
    changed: Annotated[float, "The mean of patients' shares of changed calls, failed scans included"]
    changed_low: Annotated[float, "Its one-sided lower limit, which allows for the number of criteria"]
    changed_high: Annotated[float, "Its one-sided 95% upper limit, which allows for the number of looks"]
    more_needed: Annotated[int | None, "Further patients that would probably settle an undecided test"]
    design: Annotated[Design, "What was collected"]
    next_step: Annotated[Step, "What to do"]
    level: Annotated[str, "What a case is: `slide` or `patch`"]
    n_cases: Annotated[int, "Slides or patches on the new scanner"]
    n_changed: Annotated[int | None, "Those whose call changed, failed scans included"]
    n_failed: Annotated[int, "Those without a score on the new scanner"]
    n_reference_units: Annotated[int, "Patients on the reference scanner"]
    cutoff: Annotated[str | None, "The cut-offs, separated by spaces"]
    tolerance: Annotated[float | None, "The largest difference that is not a change"]
    looks: Annotated[int, "The number of looks that the limits allow for"]
    repeats_changed: Annotated[float | None, "The share of calls that changed between two scans on the reference"]
    call_of: Annotated[str, "Whose call was judged: each `slide`, `patch` or `patient`"]
    patients_named: Annotated[bool, "Whether patients were named. If not, each specimen was taken for one"]
    borderline: Annotated[float | None, "The rescans' share of cases near a cut-off, if there were others to compare"]
    borderline_elsewhere: Annotated[float | None, "The same share among the reference's cases that were not rescanned"]
    floor: Annotated[float | None, "The share of calls that the error of registration alone changes"]
    output: Annotated[OutputKind, "What the model gives"]
    n_major: Annotated[int | None, "Of grades, the cases with a major change, failed scans included"]
    major_steps: Annotated[int | None, "A change by this many grades or more is major"]
    major_boundaries: Annotated[str | None, "So is one from below such a grade to it or above, or back"]
    measured_in: Annotated[str | None, "A measurement's unit"]
    relative_tolerance: Annotated[float | None, "`tolerance` as a share of the reference's value. The larger one holds"]
    regression: Annotated[str | None, "The method behind a measurement's `slope` and `intercept`"]


class AcceptanceCriterion(Cell, total=False):
    """Each criterion that the verdict rests on, and in a table of their own, the further checks for harm."""

    criterion: Annotated[Kind, "What it limits"]
    call: Call
    estimate: Annotated[float, "As a share, with failed scans counted against the new scanner; a bias in its unit"]
    low: Annotated[float, "Its one-sided lower limit, which allows for the number of criteria"]
    high: Annotated[float, "Its one-sided 95% upper limit, which allows for the number of looks"]
    margin: Annotated[float, "The most that is acceptable"]
    n_units: Annotated[float, "Patients that it counts. For patches, the sum of their fractions in this call"]
    verdict: Annotated[Decision, "Of this criterion alone"]
    role: Annotated[Role, "A pass needs every `criterion` met. A `check` matters only if it fails"]
    subgroup: Annotated[str | None, "The column and value of the cases that it covers; empty for all"]
    threshold: Annotated[float | None, "Where a bias was measured; empty for all cases"]
    excess: Annotated[bool, "Whether it is of the excess over repeated scans on the reference"]
    major_only: Annotated[bool, "Whether it counts only major changes of grade"]
    flag: Annotated[str, "The flag that sets the margin. The protocol's key has the same words"]
    margin_is_default: Annotated[bool, "Whether the margin is the default one"]
    low_level: Annotated[float, "The one-sided confidence of `low`"]
    high_level: Annotated[float, "That of `high`"]


class AcceptanceMeasure(Cell, total=False):
    """Figures that describe the two scanners' agreement. Limits are two-sided, but a criterion keeps its own."""

    measure: Annotated[Measure, "`bland_altman` is the mean of new minus reference scores"]
    scanner: Annotated[str | None, "The scanner that it is of; empty if it compares both"]
    call: Call
    estimate: Annotated[float, "Its value"]
    low: Annotated[float, "Its lower 95% limit; for `bland_altman`, the lower limit of agreement"]
    high: Annotated[float, "Its upper one"]


class CallCount(Cell, total=False):
    """The table of old against new calls, with a row for each cell."""

    reference_call: Annotated[str, "The call on the reference"]
    new_call: Annotated[str, "The call on the new scanner, or `failed`"]
    n_cases: Annotated[int, "The rescanned cases with these two calls"]
    share: Annotated[float, "The mean of patients' shares of such cases. Drawn ones are weighted back to the archive"]
    major: Annotated[bool | None, "Of grades, whether such a change is major"]


class AcceptanceScore(Cell, total=False):
    """The points of the report's plot: at most 4,000 cases, or without rescans the two scanners' percentiles."""

    reference_score: ReferenceScore
    new_score: NewScore
    changed: Annotated[bool, "Whether the call changed"]


class ChangedCall(Cell, total=False):
    """Each specimen whose call changed, the largest change first. For patches, its commonest kind of change."""

    specimen: Specimen
    reference_score: ReferenceScore
    new_score: NewScore
    reference_call: Annotated[str | None, "The call on the reference"]
    new_call: Annotated[str | None, "The call on the new scanner, or `failed`"]
    unit: Annotated[str, "Its patient, or else the specimen"]
    label: Annotated[str | None, "The true call, where it is known"]
    n_changed: Annotated[int, "Its changed cases: 1 for a slide"]
    n_cases: Annotated[int, "All its cases: 1 for a slide"]
    major: Annotated[bool | None, "Of grades, whether the change is major"]


class LeftOutSpecimen(Cell, total=False):
    """Specimens that could not be compared."""

    specimen: Specimen
    reason: Annotated[LeftOut, "Why"]


class AcceptanceTables(TypedDict, total=False):
    acceptance: list[AcceptanceRow]
    acceptance_criteria: list[AcceptanceCriterion]
    acceptance_checks: list[AcceptanceCriterion]
    acceptance_measures: list[AcceptanceMeasure]
    acceptance_scores: list[AcceptanceScore]
    changed_calls: list[ChangedCall]
    call_table: list[CallCount]
    left_out: list[LeftOutSpecimen]
