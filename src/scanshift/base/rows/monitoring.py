"""Monitoring a scanner"""

from typing import Annotated, TypedDict

from scanshift.base.monitoring_terms import Controls, Grouping, Sequel, State
from scanshift.base.rows.common import Scanner

Signal = Annotated[str, "What is charted, such as `cases: level`, `calls: positives` or `scans: failed`"]
WatchedModel = Annotated[str | None, "From the table's column `model`, if it has one"]
Counted = Annotated[str | None, "What the shares are of, such as `positives`"]


class Alarm(TypedDict, total=False):
    """Each time that a chart passed its limit, or a scanner fell silent. An alarm is open until a person closes it."""

    scanner: Scanner
    date: Annotated[str, "The day on which the limit was passed. It stays the same as the table grows"]
    signal: Signal
    finding: Annotated[State, "What changed. Only control slides can tell the scanner from the cases"]
    change_date: Annotated[str, "The likeliest first day of the change"]
    end_date: Annotated[str | None, "The day on which the chart fell back to half its limit, if it did"]
    n_cases: Annotated[int, "Cases, or scans of control slides, from the baseline's end to the alarm"]
    shift: Annotated[float, "Since the change, in standard deviations of the baseline's cases, or of repeated scans"]
    controls: Annotated[Controls, "What the control slides did since the change"]
    control_shift: Annotated[float | None, "For an alarm on cases, the control slides' shift on the scale of `shift`"]
    control_shift_low: Annotated[float | None, "Its lower 99% limit"]
    control_shift_high: Annotated[float | None, "Its upper 99% limit"]
    model: WatchedModel
    counted: Counted
    before: Annotated[float | None, "Their share in the baseline; for the number of scans, those of a usual week"]
    since: Annotated[float | None, "The same since the change"]
    closed: Annotated[str | None, "The date of the closure that covers it"]


class Monitored(TypedDict, total=False):
    """Each scanner and model that `monitor` found in the table."""

    scanner: Scanner
    finding: Annotated[State, "The gravest of its open alarms' findings"]
    reason: Annotated[str | None, "Why it, or its routine cases, could not be watched"]
    first_date: Annotated[str | None, "Of its baseline"]
    last_date: Annotated[str | None, "Of its latest scan"]
    n_baseline: Annotated[int, "Routine cases in the baseline"]
    n_cases: Annotated[int, "Routine cases since, or since the last closure"]
    n_since: Annotated[int, "All scans since, failed ones and those of control slides included"]
    n_controls: Annotated[int, "Specimens of the baseline that were scanned on another date too"]
    n_control_scans: Annotated[int, "Their scans since the baseline"]
    grouping: Annotated[Grouping | None, "The cases of one such period count as dependent"]
    n_groups: Annotated[int | None, "Such periods in the baseline"]
    day_share: Annotated[
        float | None, "The share of the first signal's variance that the cases of a day have in common"
    ]
    detectable: Annotated[float | None, "The lasting shift, in standard deviations, that it finds about half the time"]
    model: WatchedModel
    counted: Counted
    baseline_share: Annotated[float | None, "Their share in the baseline"]
    recent_share: Annotated[float | None, "Their share among the cases since"]
    detectable_share: Annotated[float | None, "What a rise of `detectable` would make of `baseline_share`"]
    n_failed: Annotated[int, "Scans since the baseline that gave no score"]
    baseline_until: Annotated[str | None, "The last day of its current baseline; empty until a new one is complete"]
    silent_from: Annotated[str | None, "The day on which it counts as silent, unless it sends a score first"]


class ChartPoint(TypedDict, total=False):
    """The control charts, with a row for each signal and day."""

    scanner: Scanner
    signal: Signal
    date: Annotated[str, "The day"]
    n_cases: Annotated[int, "Its cases, or scans of control slides"]
    shift: Annotated[float, "Their mean against the baseline's, on the scale of an alarm's `shift`"]
    statistic: Annotated[float | None, "The most extreme t of the stretches that end on it; empty in the baseline"]
    limit: Annotated[float, "A statistic beyond this, of either sign, is an alarm"]
    model: WatchedModel
    value: Annotated[float | None, "For calls and failed scans, the day's share; for their number, the last 7 days'"]


class OddDay(TypedDict, total=False):
    """Days and control scans that stand out while no alarm is on. By themselves they are no change of the scanner."""

    scanner: Scanner
    model: WatchedModel
    date: Annotated[str, "The day"]
    signal: Signal
    specimen: Annotated[str | None, "The control slide, where one scan stands out"]
    n_cases: Annotated[int, "The day's cases, or scans of control slides"]
    shift: Annotated[float, "How far it lies from the baseline, in standard deviations of such days or scans"]


class ClosureRow(TypedDict, total=False):
    """The rows of the file given with `--closed`, for each scanner and model that they cover."""

    scanner: Scanner
    model: WatchedModel
    date: Annotated[str, "Alarms up to this day are closed"]
    reason: Annotated[str, "What was found"]
    action: Annotated[str, "What was done"]
    by: Annotated[str | None, "Who closed them"]
    then: Annotated[Sequel, "What follows"]
    n_alarms: Annotated[int, "The alarms that it closed"]


class MonitoringTables(TypedDict, total=False):
    alarms: list[Alarm]
    monitored: list[Monitored]
    control_charts: list[ChartPoint]
    odd_days: list[OddDay]
    closures: list[ClosureRow]
