"""From one scanner's scans to its charts, its alarms and what they mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scanshift.base.monitoring_terms import Controls, Grouping, State
from scanshift.base.rows.monitoring import Alarm, ChartPoint, Monitored
from scanshift.monitoring.controls import MIN_DAYS, control_signals, second_opinion
from scanshift.monitoring.grouping import grouped, step_within
from scanshift.monitoring.scans import DatedScans, date_text, parted
from scanshift.monitoring.signals import Signal, feature_signals, score_signals, standard_deviations
from scanshift.stats.charts import control_limit, normal_scores, scan

MIN_CASES, MIN_BLOCKS = 20, 3  # in the baseline of scores. Features need twice as many
CONTROLS_SHARE = 0.3  # of the false alarms, where cases are charted too
LONGEST = 2  # a stretch, in baselines. Beyond that, the baseline's own noise is most of what is left
CALM = 0.5  # of the limit, under which an alarm has ended
COARSE, BLIND = 1.0, 2.0  # shifts in standard deviations: a chart that needs this much warns, or is of no use
FINDINGS = {Controls.MOVED: State.SCANNER, Controls.STEADY: State.CASES}
PLURALS = {
    Grouping.DAY: "days",
    Grouping.BATCH: "runs of batches",
    Grouping.WEEK: "weeks",
    Grouping.FOUR_WEEKS: "months",
}


@dataclass(frozen=True)
class Promise:
    """The chance of any false alarm on a scanner, within each run of `horizon` cases."""

    false_alarm: float = 0.05
    horizon: int = 1000

    def limit(self, signal: Signal, share: float) -> float:
        return control_limit(self.false_alarm * share, self.horizon, signal.noise.n_blocks - 1, signal.shortest)


@dataclass
class Watched:
    summary: Monitored
    alarms: list[Alarm] = field(default_factory=list)
    charts: list[ChartPoint] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _detectable(signal: Signal, limit: float) -> float:
    """The shift that puts the longest stretch at the limit."""
    return float(limit * signal.noise.error * np.sqrt(1 + 1 / LONGEST))


def _case_signals(
    cases: DatedScans, n: int, classes: Sequence[str], are_features: bool, promise: Promise, found: Watched
) -> list[Signal]:
    """None, with the reason in the summary, if the baseline is too small."""
    times = 2 if are_features else 1
    if n < times * MIN_CASES:
        found.summary["reason"] = f"Its baseline has {n} routine cases, and needs at least {times * MIN_CASES}."
        return []
    values = cases.values[:n]
    if are_features:
        baseline = (values - values.mean(axis=0)) / standard_deviations(values)
    else:
        baseline = np.column_stack([normal_scores(column, column) for column in values.T])
    grouping, blocks = grouped(cases, baseline)
    n_blocks = len(np.unique(blocks[:n]))
    found.summary |= {"grouping": grouping, "n_groups": n_blocks}
    too_few = (
        f"Cases of one {grouping} are not independent, and its baseline has too few {PLURALS[grouping]}: {n_blocks}."
    )
    if n_blocks < times * MIN_BLOCKS:
        found.summary["reason"] = too_few
        return []
    signals = feature_signals(cases, blocks, n) if are_features else score_signals(cases, blocks, n, classes)
    first, noise = signals[0], signals[0].noise
    if _detectable(first, promise.limit(first, first.share)) > BLIND:
        found.summary["reason"] = too_few
        return []
    if noise.of_case:
        found.summary["day_share"] = noise.of_day / (noise.of_day + noise.of_case)
    main = baseline @ np.linalg.svd(baseline[:: 1 + n // 500], full_matrices=False)[2][0]
    if (day := step_within(main, cases.days[:n], blocks[:n])) is not None:
        found.warnings.append(
            f"its baseline is not steady: it changes about {date_text(day)}. That blunts the chart, or raises an alarm "
            "for the past. Choose a steady period with --baseline-from and --baseline-until."
        )
    return signals


def _excursions(statistics: np.ndarray, limit: float) -> Iterator[tuple[int, int]]:
    """Where a chart passes its limit, and where it is calm again or ends."""
    sizes, end = np.abs(statistics), 0
    while len(beyond := np.flatnonzero(sizes[end:] > limit)):
        start = end + beyond[0]
        calm = np.flatnonzero(np.sign(statistics[start]) * statistics[start:] < CALM * limit)
        end = start + calm[0] if len(calm) else len(sizes)
        yield start, end


def _alarms(
    signal: Signal,
    statistics: np.ndarray,
    starts: np.ndarray,
    limit: float,
    cases: DatedScans,
    controls: DatedScans,
    until: int,
) -> Iterator[Alarm]:
    days = signal.since
    assert days
    for alarm, end in _excursions(statistics, limit):
        # The date of the change is clearer a while after the alarm, and the stretch that stands out most is its span.
        soon = alarm + np.abs(statistics[alarm : min(end, 2 * alarm - starts[alarm] + 1)]).argmax()
        change, peak = starts[soon], alarm + np.abs(statistics[alarm:end]).argmax()
        is_over = end < len(statistics)
        last = days.day[peak] if is_over else max([days.day[-1], *controls.days[-1:]])
        row: Alarm = {
            "date": date_text(days.day[alarm]),
            "signal": signal.name,
            "change_date": date_text(days.day[min(change, alarm)]),
            "end_date": date_text(days.day[end]) if is_over else None,
        }
        if signal.view:
            row["n_cases"] = len(cases.between(until + 1, days.day[alarm]))
            row |= second_opinion(signal, cases.between(days.day[change], last), controls, until, last)
        else:
            shift = days.shift[change:][days.day[change:] <= last].mean()
            row |= {"n_cases": int(days.cases[: alarm + 1].sum()), "shift": shift, "controls": Controls.MOVED}
        yield row | {"finding": FINDINGS.get(row["controls"], State.UNCLEAR)}


def _points(signal: Signal, statistics: np.ndarray, limit: float) -> Iterator[ChartPoint]:
    for days, charted in ((signal.baseline, None), (signal.since, statistics)):
        if days:
            dates = days.day.astype("datetime64[D]").astype(str).tolist()
            values = [None] * len(dates) if charted is None else charted.tolist()
            for date, n, shift, value in zip(dates, days.cases.tolist(), days.shift.tolist(), values, strict=True):
                yield {
                    "signal": signal.name,
                    "date": date,
                    "n_cases": n,
                    "shift": shift,
                    "statistic": value,
                    "limit": limit,
                }


def _heed_controls(alarms: list[Alarm]) -> None:
    """An alarm on the control slides settles those on the cases of the same time."""
    for control in [alarm for alarm in alarms if alarm["signal"].startswith("controls")]:
        for alarm in alarms:
            start = max(alarm["change_date"], control["change_date"])
            ends = [row["end_date"] for row in (alarm, control) if row["end_date"]]
            if all(start < end for end in ends) and alarm["finding"] == State.UNCLEAR:
                alarm["finding"] = State.SCANNER


def _control_warnings(
    scans: DatedScans, cases: DatedScans, controls: DatedScans, until: int, charted: bool
) -> Iterator[str]:
    if len(controls) and not charted:
        yield (
            f"its control slides have no chart of their own, which takes repeated scans on {MIN_DAYS} days of the "
            "baseline. They only help to explain an alarm on the cases."
        )
    if charted and controls.days[-1] <= until < scans.days[-1]:
        yield "no control slide was scanned after the baseline."
    later = len(scans) - scans.count_until(until)
    unused = later - sum(len(part) - part.count_until(until) for part in (cases, controls))
    if unused:
        yield f"{unused:,} rescans are left out, because their specimens have no scan in the baseline to compare with."


def watch(
    scans: DatedScans, until: int, promise: Promise, *, classes: Sequence[str] = (), are_features: bool = False
) -> Watched:
    """Chart one scanner's scans after the day `until` against those up to it. `classes` names several scores."""
    cases, controls = parted(scans, until)
    n, n_earlier = cases.count_until(until), controls.count_until(until)
    found = Watched({"n_baseline": n, "n_cases": len(cases) - n, "n_controls": len(set(controls.specimens))})
    found.summary["n_control_scans"] = len(controls) - n_earlier
    found.summary["n_since"] = len(scans) - scans.count_until(until)
    if len(scans):
        found.summary |= {"first_date": date_text(scans.days[0]), "last_date": date_text(scans.days[-1])}

    of_cases = _case_signals(cases, n, classes, are_features, promise, found)
    of_controls = control_signals(controls, until, scans.values[: scans.count_until(until)], classes, are_features)
    share = CONTROLS_SHARE if of_cases and of_controls else float(bool(of_controls))
    signals = [replace(signal, share=signal.share * (1 - share)) for signal in of_cases]
    signals += [replace(signal, share=signal.share * share) for signal in of_controls]
    for signal in signals:
        limit, statistics = promise.limit(signal, signal.share), np.zeros(0)
        if signal.since:
            statistics, starts = scan(signal.since, LONGEST * signal.noise.n_blocks, signal.shortest)
            found.alarms += _alarms(signal, statistics, starts, limit, cases, controls, until)
        found.charts += _points(signal, statistics, limit)
    found.alarms.sort(key=lambda alarm: alarm["date"])
    _heed_controls(found.alarms)

    found.warnings += _control_warnings(scans, cases, controls, until, bool(of_controls))
    if of_cases:
        found.summary["detectable"] = detectable = _detectable(signals[0], promise.limit(signals[0], signals[0].share))
        if detectable > COARSE:
            found.warnings.append(
                f"its baseline is so short that a shift under {detectable:.1f} standard deviations is mostly missed."
            )
    if any(signal.since for signal in signals):
        findings = [alarm["finding"] for alarm in found.alarms]
        found.summary["finding"] = min(findings, key=list(State).index, default=State.NO_ALARM)
    else:
        found.summary["finding"] = State.NOT_WATCHED
        if signals:
            found.summary["reason"] = "It has no scan after the baseline that could be charted."
    return found
