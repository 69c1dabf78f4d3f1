"""Monitoring a scanner"""

from typing import Annotated, TypedDict

from scanshift.base.monitoring_terms import Controls, Grouping, State
from scanshift.base.rows.common import Scanner

Signal = Annotated[str, "What is charted, such as `cases: level` or `controls: level`"]


class Alarm(TypedDict, total=False):
    """Each time that a chart passed its limit."""

    scanner: Scanner
    date: Annotated[str, "The day on which the limit was passed. It stays the same as the table grows"]
    signal: Signal
    finding: Annotated[State, "Whether the scanner or the cases changed, as far as the control slides tell"]
    change_date: Annotated[str, "The likeliest first day of the change"]
    end_date: Annotated[str | None, "The day on which the chart fell back to half its limit, if it did"]
    n_cases: Annotated[int, "Cases, or scans of control slides, from the baseline's end to the alarm"]
    shift: Annotated[float, "Since the change, in standard deviations of the baseline's cases, or of repeated scans"]
    controls: Annotated[Controls, "What the control slides did since the change"]
    control_shift: Annotated[float | None, "For an alarm on cases, the control slides' shift on the scale of `shift`"]
    control_shift_low: Annotated[float | None, "Its lower 99% limit"]
    control_shift_high: Annotated[float | None, "Its upper 99% limit"]


class Monitored(TypedDict, total=False):
    """Each scanner that `monitor` found in the table."""

    scanner: Scanner
    finding: Annotated[State, "The gravest of its alarms' findings"]
    reason: Annotated[str | None, "Why it, or its routine cases, could not be watched"]
    first_date: Annotated[str | None, "Of its baseline"]
    last_date: Annotated[str | None, "Of its latest scan"]
    n_baseline: Annotated[int, "Routine cases in the baseline"]
    n_cases: Annotated[int, "Routine cases since"]
    n_since: Annotated[int, "All scans since, those of control slides included"]
    n_controls: Annotated[int, "Specimens of the baseline that were scanned on another date too"]
    n_control_scans: Annotated[int, "Their scans since the baseline"]
    grouping: Annotated[Grouping | None, "The cases of one such period count as dependent"]
    n_groups: Annotated[int | None, "Such periods in the baseline"]
    day_share: Annotated[
        float | None, "The share of the first signal's variance that the cases of a day have in common"
    ]
    detectable: Annotated[float | None, "The lasting shift, in standard deviations, that it finds about half the time"]


class ChartPoint(TypedDict, total=False):
    """The control charts, with a row for each signal and day."""

    scanner: Scanner
    signal: Signal
    date: Annotated[str, "The day"]
    n_cases: Annotated[int, "Its cases, or scans of control slides"]
    shift: Annotated[float, "Their mean against the baseline's, on the scale of an alarm's `shift`"]
    statistic: Annotated[float | None, "The most extreme t of the stretches that end on it; empty in the baseline"]
    limit: Annotated[float, "A statistic beyond this, of either sign, is an alarm"]


class MonitoringTables(TypedDict, total=False):
    alarms: list[Alarm]
    monitored: list[Monitored]
    control_charts: list[ChartPoint]
