"""One signal's chart: its limit, its points, where it passes the limit, and its odd days."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from scipy.special import stdtrit

from scanshift.base.rows.monitoring import Alarm, ChartPoint, Monitored, OddDay
from scanshift.monitoring.scans import date_text
from scanshift.monitoring.signals import Signal
from scanshift.stats.charts import control_limit, scan

LONGEST = 2  # a stretch, in baselines. Beyond that, the baseline's own noise is most of what is left
CALM = 0.5  # of the limit, under which an alarm has ended
DOUBTFUL_FREEDOM = 8  # at least, for blocks on slight evidence: most of their variance is that of their many days
LARGE, LASTING = 0.5, 30  # a shift in standard deviations, and days with scans: a rough baseline must not hide these
ROUGH = 0.7  # standard deviations that a baseline of independent days needs to pass its limit


@dataclass(frozen=True)
class Promise:
    """The chance of any false alarm on a scanner, within `horizon` cases or so many `days`, whichever is longer."""

    false_alarm: float = 0.05
    horizon: int = 1000
    days: int = 90

    def _looks(self, signal: Signal) -> int:
        """A chart is read once on each day that has scans."""
        return 10 * ceil(max(self.horizon / signal.noise.cases_a_day, self.days) / 10)

    def limit(self, signal: Signal, share: float) -> float:
        noise, chance, looks = signal.noise, self.false_alarm * share, self._looks(signal)
        shortest = max(1, int(signal.shortest / noise.cases_a_day))
        freedom = noise.n_blocks - 1
        if signal.doubtful:
            freedom = max(freedom, min(DOUBTFUL_FREEDOM, noise.n_days - 1))
        return control_limit(chance, looks, freedom, shortest)

    def _at_limit(self, signal: Signal) -> float:
        """The shift that puts the longest stretch at the limit."""
        return float(self.limit(signal, signal.share) * signal.noise.error * np.sqrt(1 + 1 / LONGEST))

    def never_missed(self, signal: Signal) -> float | None:
        """A lasting shift of the cases that is an alarm too, where a few weeks or wild days put the limit far out.

        It is large, and beyond chance if days are independent. One window has fewer chances than all stretches have.
        """
        noise, at_limit = signal.noise, self._at_limit(signal)
        is_rough = signal.doubtful or (noise.n_blocks == noise.n_days and at_limit > ROUGH)
        if not is_rough or not signal.view or noise.is_share:
            return None
        chances = 3 * self._looks(signal) / LASTING  # a moving window has about three in its own length
        clear = -stdtrit(noise.n_days - 1, self.false_alarm * signal.share / chances / 2)
        variance = (noise.of_day + noise.of_case / noise.cases_a_day) * (1 / noise.n_days + 1 / LASTING)
        shift = max(LARGE, float(clear * np.sqrt(variance)))
        return shift if shift < at_limit else None

    def detectable(self, signal: Signal) -> float:
        """The lasting shift that is found about half the time."""
        return self.never_missed(signal) or self._at_limit(signal)


@dataclass
class Watched:
    summary: Monitored
    alarms: list[Alarm] = field(default_factory=list)
    charts: list[ChartPoint] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    odd_days: list[OddDay] = field(default_factory=list)

    def add(self, other: "Watched") -> None:
        self.summary |= other.summary
        self.alarms += other.alarms
        self.charts += other.charts
        self.warnings += other.warnings
        self.odd_days += other.odd_days


@dataclass(frozen=True)
class Excursion:
    """Days, by their numbers."""

    alarm: int
    change: int
    peak: int  # the last day of the stretch that stands out most
    calm: int | None

    def row(self, signal: str) -> Alarm:
        calm = None if self.calm is None else date_text(self.calm)
        return {
            "date": date_text(self.alarm),
            "signal": signal,
            "change_date": date_text(self.change),
            "end_date": calm,
        }


def excursions(days: np.ndarray, statistics: np.ndarray, starts: np.ndarray, limit: float) -> Iterator[Excursion]:
    """Where a chart passes its limit, until it is calm again. `starts` says where each entry's stretch starts."""
    sizes, end = np.abs(statistics), 0
    while len(beyond := np.flatnonzero(sizes[end:] > limit)):
        alarm = end + beyond[0]
        calm = np.flatnonzero(np.sign(statistics[alarm]) * statistics[alarm:] < CALM * limit)
        end = alarm + calm[0] if len(calm) else len(sizes)
        # The date of the change is clearer a while after the alarm.
        soon = alarm + sizes[alarm : min(end, 2 * alarm - starts[alarm] + 1)].argmax()
        change, peak = min(starts[soon], alarm), alarm + sizes[alarm:end].argmax()
        yield Excursion(days[alarm], days[change], days[peak], days[end] if len(calm) else None)


def dates_of(days: np.ndarray) -> list[str]:
    return days.astype("datetime64[D]").astype(str).tolist()


def _points(signal: Signal, statistics: np.ndarray, limit: float) -> Iterator[ChartPoint]:
    noise = signal.noise
    for days, charted in ((signal.baseline, None), (signal.since, statistics)):
        if not days:
            continue
        unknown = [None] * len(days.day)
        shifts = days.shift / np.sqrt(noise.of_case) if noise.is_share else days.shift
        values = (noise.mean + days.shift).round(12).tolist() if noise.is_share else unknown
        columns = (dates_of(days.day), days.cases.tolist(), shifts.tolist(), values)
        for date, n, shift, value, t in zip(*columns, unknown if charted is None else charted.tolist(), strict=True):
            point: ChartPoint = {"signal": signal.name, "date": date, "n_cases": n, "shift": shift, "value": value}
            yield point | {"statistic": t, "limit": limit}


def _odd_days(signal: Signal) -> Iterator[OddDay]:
    for days in filter(None, (signal.baseline, signal.since)):
        for entry in np.flatnonzero(signal.noise.odd(days)):
            shift = days.shift[entry] / np.sqrt(days.variance[entry])
            yield {
                "date": date_text(days.day[entry]),
                "signal": signal.name,
                "n_cases": days.cases[entry],
                "shift": shift,
            }


def _with_first_days(starts: np.ndarray, shifts: np.ndarray, counted: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The first two days of a large change do not count in full, and so may lie before its stretch."""
    for _ in range(2):
        was_cut = sides * (shifts - counted)[starts - 1] > 0
        is_alike = 2 * np.abs(shifts[starts - 1]) > np.abs(shifts[starts])
        starts = starts - ((starts > 0) & was_cut & is_alike)
    return starts


def chart(signal: Signal, promise: Promise, found: Watched, *, rises_only: bool = False) -> list[Excursion]:
    """Add a signal's points and odd days to `found`, and return where it passed its limit."""
    noise, limit = signal.noise, promise.limit(signal, signal.share)
    statistics, passed = np.zeros(0), []
    if signal.since:
        days, share = noise.temper(signal.since), noise if noise.is_share else None
        statistics, starts = scan(days, LONGEST * noise.n_blocks, signal.shortest, share)
        if large := promise.never_missed(signal):
            lasting = limit / large * np.convolve(days.shift, np.ones(LASTING))[: len(statistics)] / LASTING
            statistics = np.where(np.abs(lasting) > np.abs(statistics), lasting, statistics)
        statistics = statistics.clip(min=0) if rises_only else statistics
        starts = _with_first_days(starts, signal.since.shift, days.shift, np.sign(statistics))
        passed = list(excursions(days.day, statistics, starts, limit))
    found.charts += _points(signal, statistics, limit)
    found.odd_days += _odd_days(signal)
    return passed
