"""One scanner and model over time. Each closure ends a period, and the charts start afresh after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scanshift.base.monitoring_terms import Sequel, State
from scanshift.base.rows.monitoring import Alarm, ClosureRow, OddDay
from scanshift.monitoring import activity
from scanshift.monitoring.calls import Calls
from scanshift.monitoring.charting import Promise, Watched
from scanshift.monitoring.closures import Closure
from scanshift.monitoring.scans import DatedScans, date_text
from scanshift.monitoring.watching import NO_CALLS, watch

NEW_SCANS, NEW_DAYS = 500, 20  # that complete a new baseline, unless the first one had fewer
UNENDED = 10**6  # a day, for a new baseline that is not complete
SCORES_SHARE = 1 - activity.FAILED_SHARE - activity.NUMBER_SHARE - activity.SILENCE_SHARE


@dataclass(frozen=True)
class ScanSeries:
    """All that one model gave on one scanner."""

    scans: DatedScans  # that have a score
    failed: np.ndarray  # the day of each scan that has none
    calls: Calls = NO_CALLS
    classes: Sequence[str] = ()
    are_features: bool = False

    def attempts(self) -> tuple[np.ndarray, np.ndarray]:
        """The day of every scan, in order, and whether it failed."""
        days = np.concatenate([self.scans.days, self.failed])
        order = np.argsort(days, kind="stable")
        return days[order], order >= len(self.scans)


@dataclass(frozen=True)
class Baseline:
    first: int
    until: int

    def holds(self, days: np.ndarray) -> np.ndarray:
        return (days >= self.first) & (days <= self.until)

    def with_period(self, series: ScanSeries, resumed: int, end: int) -> ScanSeries:
        """The baseline's scans, and those from the day after `resumed` to `end`."""
        period = Baseline(max(resumed, self.until) + 1, end)
        scored, failed = (
            (self.holds(days) & (days <= end)) | period.holds(days) for days in (series.scans.days, series.failed)
        )
        return replace(series, scans=series.scans[scored], failed=series.failed[failed])


def _new_baseline(days: np.ndarray, closure: Closure, first: Baseline) -> Baseline:
    if closure.baseline_until is not None:
        return Baseline(closure.day + 1, closure.baseline_until)
    earlier, later = days[first.holds(days) & (days <= closure.day)], days[days > closure.day]
    n, n_days = NEW_SCANS, NEW_DAYS
    if len(np.unique(earlier)) >= NEW_DAYS:
        n = min(n, len(earlier))
    if len(later) < n or len(np.unique(later)) < n_days:
        return Baseline(closure.day + 1, UNENDED)
    return Baseline(closure.day + 1, int(max(later[n - 1], np.unique(later)[n_days - 1])))


def _charted(series: ScanSeries, baseline: Baseline, resumed: int, end: int, promise: Promise) -> Watched:
    own, until = baseline.with_period(series, resumed, end), baseline.until
    of_scores = replace(promise, false_alarm=promise.false_alarm * SCORES_SHARE)
    found = watch(own.scans, until, of_scores, classes=own.classes, are_features=own.are_features, calls=own.calls)
    days, failed = own.attempts()
    found.add(activity.failed_scans(days, failed, until, promise))
    found.add(activity.number_of_scans(days, min(until, end), max(resumed, until), promise))
    found.summary |= {"n_since": int((days > until).sum()), "baseline_until": date_text(until)}
    return found


def _gathering(series: ScanSeries, baseline: Baseline, end: int) -> Watched:
    n = len(series.scans.between(baseline.first, end))
    found = Watched({"finding": State.NEW_BASELINE, "first_date": date_text(baseline.first), "n_baseline": n})
    if baseline.until != UNENDED:
        found.summary["baseline_until"] = date_text(baseline.until)
    return found


def _silence(
    series: ScanSeries, rhythm: Baseline, resumed: int, end: int, promise: Promise, allowed: int | None
) -> Watched:
    """A scanner is silent while it sends no score. A long pause that has ended is only a warning."""
    days = series.scans.days[: series.scans.count_until(end)]
    last = max([resumed, *days[-1:].tolist()])
    if not last:
        return Watched({})

    def due_after(day: int) -> int:
        return activity.silent_from(days[rhythm.holds(days)], day, promise) if allowed is None else day + allowed + 1

    due = due_after(last)
    found = Watched({"silent_from": date_text(due)})
    for entry in np.flatnonzero((np.diff(days) > activity.HOLIDAY * activity.WEEK) & (days[:-1] >= resumed)):
        if days[entry] >= rhythm.until and days[entry + 1] > due_after(int(days[entry])):
            found.warnings.append(f"no score came between {date_text(days[entry])} and {date_text(days[entry + 1])}.")
    if due <= end:
        is_failing = ((series.failed > last) & (series.failed <= end)).sum() >= activity.MIN_DAYS
        row: Alarm = {"date": date_text(due), "signal": activity.SILENCE, "change_date": date_text(last + 1)}
        row["end_date"] = None
        found.alarms.append(row | {"finding": State.FAILING if is_failing else State.SILENT, "n_cases": 0})
    return found


@dataclass(frozen=True)
class Period:
    """The time after a closure, or before any."""

    baseline: Baseline
    after: Closure | None = None
    replaced: Baseline | None = None  # the baseline before a new one, which serves until that is complete

    def watched(self, series: ScanSeries, end: int, promise: Promise, max_silence: int | None) -> Watched:
        baseline, resumed = self.baseline, self.after.day if self.after else 0
        days = series.attempts()[0]
        n_since = int(Baseline(resumed + 1, end).holds(days).sum())
        if self.after and self.after.then == Sequel.RETIRED:
            if not n_since:
                return Watched({"finding": State.RETIRED})
            reason = f"It was retired on {date_text(resumed)}, and has {n_since:,} scans since."
            return Watched({"finding": State.NOT_WATCHED, "reason": reason, "n_since": n_since})

        found, rhythm = Watched({}), baseline
        if self.replaced and resumed < baseline.until:
            meanwhile = self.replaced.with_period(series, resumed, min(baseline.until, end))
            found.add(activity.failed_scans(*meanwhile.attempts(), min(self.replaced.until, resumed), promise))
        if self.replaced and not Baseline(baseline.until + 1, end).holds(days).any():
            found.add(_gathering(series, baseline, end))
            rhythm = self.replaced
        else:
            found.add(_charted(series, baseline, resumed, end, promise))
            if self.after and not n_since:
                found.summary |= {"finding": State.CLOSED, "reason": None}
        found.add(_silence(series, rhythm, resumed, end, promise, max_silence))
        return found

    def next(self, closure: Closure, series: ScanSeries, first: Baseline) -> "Period":
        if closure.then != Sequel.NEW_BASELINE:
            return replace(self, after=closure)
        is_complete = self.replaced is None or self.baseline.until <= closure.day
        new = _new_baseline(series.attempts()[0], closure, first)
        return Period(new, closure, self.baseline if is_complete else self.replaced)


def _odd_days_alone(found: Watched) -> list[OddDay]:
    """Outside the alarms, and for each day, its bad control scans and the first other chart that shows it."""
    spans = [(alarm["change_date"], alarm["end_date"] or alarm.get("closed") or "9") for alarm in found.alarms]
    with_bad_scan = {row["date"] for row in found.odd_days if "specimen" in row}
    kept: dict[tuple[str, str | None], OddDay] = {}
    for row in found.odd_days:
        is_explained = row["signal"].startswith("controls") and "specimen" not in row and row["date"] in with_bad_scan
        if not is_explained and not any(start <= row["date"] <= end for start, end in spans):
            kept.setdefault((row["date"], row.get("specimen")), row)
    return sorted(kept.values(), key=lambda row: row["date"])


def follow(
    series: ScanSeries,
    baseline: Baseline,
    as_of: int,
    promise: Promise,
    closures: Sequence[Closure] = (),
    max_silence: int | None = None,
) -> tuple[Watched, list[ClosureRow]]:
    """Every chart and alarm up to `as_of`, and the state on that day. `closures` are in the order of their dates."""
    found, rows, period = Watched({}), list[ClosureRow](), Period(baseline)
    for closure in closures:
        past = period.watched(series, min(closure.day, as_of), promise, max_silence)
        row: ClosureRow = {"date": date_text(closure.day), "reason": closure.reason, "action": closure.action}
        rows.append(row | {"by": closure.by or None, "then": closure.then, "n_alarms": len(past.alarms)})
        is_superseded = closure.then == Sequel.NEW_BASELINE and closure.day < baseline.first
        if is_superseded:  # by a later --baseline-from
            period = Period(baseline)
        elif past.alarms or closure.then != Sequel.SAME_BASELINE or past.summary["finding"] == State.RETIRED:
            for alarm in past.alarms:
                alarm["closed"] = row["date"]
            found.add(replace(past, summary={}, warnings=[]))
            period = period.next(closure, series, baseline)
    found.add(period.watched(series, as_of, promise, max_silence))

    if findings := [alarm["finding"] for alarm in found.alarms if "closed" not in alarm]:
        found.summary["finding"] = min(findings, key=list(State).index)
    days = series.attempts()[0]
    if len(days := days[days <= as_of]):
        found.summary["last_date"] = date_text(days[-1])
    for count in ("n_baseline", "n_cases", "n_since", "n_controls", "n_control_scans", "n_failed"):
        found.summary.setdefault(count, 0)  # type: ignore[misc]
    found.alarms.sort(key=lambda alarm: alarm["date"])
    points = {(point["signal"], point["date"], point["statistic"] is None): point for point in found.charts}
    found.charts, found.odd_days = list(points.values()), _odd_days_alone(found)
    return found, rows
