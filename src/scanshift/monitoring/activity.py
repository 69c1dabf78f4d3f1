"""Whether a scanner works at all: its failed scans, its number of scans, and silence. All days are sorted numbers."""

from collections.abc import Iterator
from math import ceil, log

import numpy as np
from scipy.special import ndtri

from scanshift.base.monitoring_terms import State
from scanshift.base.rows.monitoring import Alarm, ChartPoint
from scanshift.monitoring.charting import Promise, Watched, chart, dates_of, excursions
from scanshift.monitoring.scans import date_text
from scanshift.monitoring.signals import share_signal

FAILED, NUMBER, SILENCE = "scans: failed", "scans: number", "scans: silence"
FAILED_SHARE, NUMBER_SHARE, SILENCE_SHARE = 0.1, 0.025, 0.025  # of the false alarms. Scores have the rest
MIN_DAYS = 5  # with scans in the baseline, for a chart of failed ones
WEEK, MIN_WEEKS = 7, 3
HOLIDAY = 2  # weeks without scans that raise no alarm
LOW_WEEKS = HOLIDAY + 2  # in a row. A holiday touches one week more than it lasts
SHUT_WEEKS = 7  # in a row, where they are low only for their days without any scan
LOW = 0.7  # of the usual number. A week with more is never low
MAD_TO_SD = 1.4826


def _horizon_days(baseline: np.ndarray, promise: Promise) -> float:
    return max(promise.days, promise.horizon * (np.ptp(baseline) + 1) / len(baseline))


def failed_scans(days: np.ndarray, failed: np.ndarray, until: int, promise: Promise) -> Watched:
    """The chart of the share of scans without a score. Only a rise is an alarm."""
    n = int(np.searchsorted(days, until, side="right"))
    found = Watched({"n_failed": int(failed[n:].sum())})
    if len(np.unique(days[:n])) < MIN_DAYS:
        return found
    for passed in chart(share_signal(FAILED, FAILED_SHARE, failed, days, days, n), promise, found, rises_only=True):
        changed = (days >= passed.change) & (days <= (days[-1] if passed.calm is None else passed.peak))
        row: Alarm = {"finding": State.FAILING, "n_cases": int((days[n:] <= passed.alarm).sum())}
        row |= {"counted": "failed scans", "before": failed[:n].mean(), "since": failed[changed].mean()}
        found.alarms.append(passed.row(FAILED) | row)
    return found


def _weekly(days: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each day from `first` to `last`, the scans of the seven days that end on it."""
    ends = np.arange(first, last + 1)
    return np.searchsorted(days, ends, side="right") - np.searchsorted(days, ends - WEEK, side="right")


def _number_points(
    days: np.ndarray, first: int, weekly: np.ndarray, shifts: np.ndarray, statistics: np.ndarray | None, limit: float
) -> Iterator[ChartPoint]:
    ends = first + np.arange(len(weekly))
    counts = np.searchsorted(days, ends, side="right") - np.searchsorted(days, ends)
    charted = [None] * len(ends) if statistics is None else statistics.tolist()
    for date, n, value, shift, t in zip(dates_of(ends), counts, weekly, shifts, charted, strict=True):
        point: ChartPoint = {"signal": NUMBER, "date": date, "n_cases": n, "shift": shift, "value": value}
        yield point | {"statistic": t, "limit": limit}


def _least_low(shifts: np.ndarray, weeks: int) -> np.ndarray:
    """For each day, the highest of so many weeks in a row that end on it. Weeks before the first count as usual."""
    reach = WEEK * (weeks - 1)
    padded = np.concatenate([np.zeros(reach), shifts])
    return np.max([padded[back : back + len(shifts)] for back in range(0, reach + 1, WEEK)], axis=0).clip(max=0)


def number_of_scans(days: np.ndarray, until: int, resumed: int, promise: Promise) -> Watched:
    """The chart of scans in seven days, which knows no weekends. Several low weeks in a row are an alarm.

    It runs from the day after `resumed` to the last scan. What follows that is silence.
    """
    found, baseline = Watched({}), days[days <= until]
    if not len(baseline) or (weeks := (until + 1 - baseline[0]) / WEEK) < MIN_WEEKS:
        return found
    spans = (baseline[0] + WEEK - 1, until), (resumed + WEEK, days[-1])
    earlier, later = (_weekly(days, *span) for span in spans)
    # The root of a count varies by 0.5 at any volume. Medians are not moved by a holiday in the baseline.
    usual = np.median(np.sqrt(earlier))
    spread = max(0.5, MAD_TO_SD * np.median(np.abs(np.sqrt(earlier) - usual))) * np.sqrt(1 + 1 / weeks)
    chance = promise.false_alarm * NUMBER_SHARE * WEEK / _horizon_days(baseline, promise)
    limit = float(max(-ndtri(chance ** (1 / (LOW_WEEKS - 1))), (1 - np.sqrt(LOW)) * usual / spread))

    # Days without scans may be holidays. They are filled in from the rest of their week, unless they keep coming.
    usual_days, worked = (_weekly(np.unique(days), *span) for span in spans)
    filled = np.where(worked > 0, later * np.maximum(np.median(usual_days) / np.maximum(worked, 1), 1), usual**2)
    before, since, if_open = ((np.sqrt(weekly) - usual) / spread for weekly in (earlier, later, filled))
    of_open_days = _least_low(if_open, LOW_WEEKS)
    statistics = np.minimum(of_open_days, _least_low(since, SHUT_WEEKS))
    found.charts += _number_points(days, spans[0][0], earlier, before, None, limit)
    found.charts += _number_points(days, spans[1][0], later, since, statistics, limit)
    entries = np.arange(len(since))
    for passed in excursions(spans[1][0] + entries, statistics, entries, limit):
        low_weeks = LOW_WEEKS if of_open_days[passed.alarm - spans[1][0]] < -limit else SHUT_WEEKS
        change, last = passed.alarm + 1 - WEEK * low_weeks, days[-1] if passed.calm is None else passed.peak
        a_week = WEEK * ((days >= change) & (days <= last)).sum() / (last + 1 - change)
        row: Alarm = {"finding": State.FEWER, "change_date": date_text(change), "counted": "scans a week"}
        row |= {"n_cases": int((days <= passed.alarm).sum()) - len(baseline), "before": usual**2, "since": a_week}
        found.alarms.append(passed.row(NUMBER) | row)
    return found


def silent_from(baseline: np.ndarray, last: int, promise: Promise) -> int:
    """The day on which a scanner that last worked on `last` has paused for longer than a holiday and its rhythm allow.

    Only the days of the week on which it works are counted. Pauses are taken to have an exponential tail.
    """
    worked = np.unique(baseline)
    if len(worked) < MIN_DAYS:
        return last + WEEK * HOLIDAY + int(np.diff(worked).max(initial=WEEK))
    on_weekday = np.bincount((worked + 3) % WEEK, minlength=WEEK)  # day 0 was a Thursday
    week = on_weekday > on_weekday.max() / 4
    dates = worked.astype("datetime64[D]")
    pauses = np.busday_count(dates[:-1], dates[1:], weekmask=week)
    n_pauses = _horizon_days(baseline, promise) * len(pauses) / np.ptp(worked)
    tail = log(n_pauses / (promise.false_alarm * SILENCE_SHARE)) * (1 + 2 / np.sqrt(len(pauses)))
    # A holiday in the baseline says nothing about the rhythm.
    usual = np.minimum(pauses, max(np.quantile(pauses, 0.9), 1))
    allowed = max(HOLIDAY * week.sum() + np.median(pauses), usual.mean() + usual.std() * tail)
    due = np.busday_offset(np.datetime64(int(last), "D"), ceil(allowed), roll="backward", weekmask=week)
    return int(due.astype(int))
