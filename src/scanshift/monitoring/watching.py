"""From one scanner's scores or features to their charts, their alarms and what those mean."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scanshift.base.monitoring_terms import Controls, Grouping, State
from scanshift.base.rows.monitoring import Alarm
from scanshift.monitoring.calls import Calls, call_signals, size_in_sight, size_of_change
from scanshift.monitoring.charting import Excursion, Promise, Watched, chart
from scanshift.monitoring.controls import MIN_DAYS, bad_scans, control_signals, repeat_spread, second_opinion
from scanshift.monitoring.grouping import grouped, is_doubtful, step_within
from scanshift.monitoring.scans import DatedScans, date_text, parted
from scanshift.monitoring.signals import Signal, feature_signals, score_signals, standard_deviations
from scanshift.stats.charts import normal_scores

MIN_CASES, MIN_BLOCKS = 20, 3  # in the baseline of scores. Features need twice as many
ENOUGH_WEEKS = 10  # to tell how much weeks differ
CONTROLS_SHARE = 0.3  # of the false alarms, where cases are charted too
CALLS_SHARE = 0.25  # of those on the cases
# Shifts in standard deviations: a chart that needs this much warns, or is of no use. One takes 24% positives to 61%.
COARSE, BLIND = 0.7, 1.0
FINDINGS = {Controls.MOVED: State.SCANNER, Controls.STEADY: State.CASES}
PLURALS = {
    Grouping.DAY: "days",
    Grouping.BATCH: "runs of batches",
    Grouping.WEEK: "weeks",
    Grouping.FOUR_WEEKS: "months",
}
NO_CALLS = Calls()


def _scaled(signals: list[Signal], share: float) -> list[Signal]:
    return [replace(signal, share=signal.share * share) for signal in signals]


def _case_signals(
    cases: DatedScans, n: int, classes: Sequence[str], are_features: bool, calls: Calls, found: Watched
) -> list[Signal]:
    """None, with the reason in the summary, if the baseline is too small to chart."""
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
    if n_blocks < times * MIN_BLOCKS:
        found.summary["reason"] = (
            f"Cases of one {grouping} are related, and its baseline has too few {PLURALS[grouping]}: {n_blocks}."
        )
        return []
    signals = feature_signals(cases, blocks, n) if are_features else score_signals(cases, blocks, n, classes)
    noise = signals[0].noise
    if noise.of_case:
        found.summary["day_share"] = noise.of_day / (noise.of_day + noise.of_case)
    main = baseline @ np.linalg.svd(baseline[:: 1 + n // 500], full_matrices=False)[2][0]
    if (day := step_within(main, cases.days[:n], blocks[:n])) is not None:
        found.warnings.append(
            f"its baseline is not steady: it changes about {date_text(day)}. That blunts the chart, or raises an alarm "
            "for the past. Choose a steady period with --baseline-from and --baseline-until."
        )
    if is_doubtful(cases, main, blocks):
        signals = [replace(signal, doubtful=True) for signal in signals]
        if grouping == Grouping.WEEK and n_blocks < ENOUGH_WEEKS:
            found.warnings.append(
                "the days of one week look somewhat alike, which may be chance. If staining batches last for days, "
                f"name them in a column `batch` and take a baseline of {ENOUGH_WEEKS} weeks, or expect false alarms."
            )
    of_calls = call_signals(calls, cases, blocks, n, signals)
    return _scaled(signals, 1 - CALLS_SHARE) + _scaled(of_calls, CALLS_SHARE) if of_calls else signals


def _in_sight(
    signals: list[Signal], cases: DatedScans, n: int, calls: Calls, promise: Promise, found: Watched
) -> list[Signal]:
    """The charts of the cases, unless they could not see a large change. The summary gets what they can see."""
    summary, detectable = found.summary, promise.detectable(signals[0])
    summary |= {"detectable": detectable}
    summary |= size_in_sight(calls, signals[0], cases.values, n, detectable)
    shares = f"{summary['baseline_share']:.0%} to {summary['detectable_share']:.0%}"
    rise = f"{summary['counted']} would have to rise from {shares}"
    if detectable > BLIND:
        size = f"{n:,} cases in {summary['n_groups']} {PLURALS[summary['grouping'] or Grouping.DAY]}"
        summary["reason"] = f"Its baseline of {size} is too short to see a large change: {rise}."
        return []
    if detectable > COARSE:
        found.warnings.append(f"its baseline is so short that {rise}.")
    return signals


def _alarm(
    signal: Signal, passed: Excursion, cases: DatedScans, controls: DatedScans, until: int
) -> tuple[Alarm, DatedScans]:
    """Also returns the cases of the time that it is about."""
    days = signal.since
    assert days
    last = max([days.day[-1], *controls.days[-1:]]) if passed.calm is None else passed.peak
    row, changed = passed.row(signal.name), cases.between(passed.change, last)
    if signal.view:
        row["n_cases"] = len(cases.between(until + 1, passed.alarm))
        row |= second_opinion(signal, changed, controls, until, last)
    else:
        row["n_cases"] = int(days.cases[days.day <= passed.alarm].sum())
        row["shift"] = days.shift[(days.day >= passed.change) & (days.day <= last)].mean()
        row["controls"] = Controls.MOVED
    return row | {"finding": FINDINGS.get(row["controls"], State.UNCLEAR)}, changed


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
            f"its control slides have no chart of their own, which takes steady scans on at least {MIN_DAYS} days of "
            "the baseline. They only help to explain an alarm on the cases."
        )
    if charted and controls.days[-1] <= until < scans.days[-1]:
        yield "no control slide was scanned after the baseline."
    later = len(scans) - scans.count_until(until)
    unused = later - sum(len(part) - part.count_until(until) for part in (cases, controls))
    if unused:
        yield f"{unused:,} rescans are left out, because their specimens have no scan in the baseline to compare with."


def watch(
    scans: DatedScans,
    until: int,
    promise: Promise,
    *,
    classes: Sequence[str] = (),
    are_features: bool = False,
    calls: Calls = NO_CALLS,
) -> Watched:
    """Chart one scanner's scans after the day `until` against those up to it. `classes` names several scores."""
    cases, controls = parted(scans, until)
    n, n_earlier = cases.count_until(until), controls.count_until(until)
    found = Watched({"n_baseline": n, "n_cases": len(cases) - n, "n_controls": len(set(controls.specimens))})
    found.summary["n_control_scans"] = len(controls) - n_earlier
    found.summary["n_since"] = len(scans) - scans.count_until(until)
    if len(scans):
        found.summary |= {"first_date": date_text(scans.days[0]), "last_date": date_text(scans.days[-1])}

    baseline = scans.values[: scans.count_until(until)]
    if len(controls) and not are_features:
        bad, found.odd_days = bad_scans(controls, until, baseline)
        controls = controls[~bad | (controls.days > until)]
    of_cases = _case_signals(cases, n, classes, are_features, calls, found)
    of_controls = control_signals(controls, until, baseline, classes, are_features)
    if of_cases:
        of_cases = _in_sight(_scaled(of_cases, 1 - CONTROLS_SHARE * bool(of_controls)), cases, n, calls, promise, found)
    if of_cases:
        of_controls = _scaled(of_controls, CONTROLS_SHARE)
    elif of_controls and n > 1:  # they are all that is left, and must see a change that is large among the cases
        in_sight = promise.detectable(of_controls[0]) * repeat_spread(controls, until)
        of_controls = of_controls if in_sight <= BLIND * np.sqrt(cases.values[:n].var(axis=0).sum()) else []

    for signal in (*of_cases, *of_controls):
        for passed in chart(signal, promise, found):
            row, changed = _alarm(signal, passed, cases, controls, until)
            if of_cases and len(changed):
                row |= size_of_change(calls, signal if signal.view else of_cases[0], cases.values[:n], changed.values)
            found.alarms.append(row)
    found.alarms.sort(key=lambda alarm: alarm["date"])
    _heed_controls(found.alarms)

    found.warnings += _control_warnings(scans, cases, controls, until, bool(of_controls))
    if any(signal.since for signal in (*of_cases, *of_controls)):
        findings = [alarm["finding"] for alarm in found.alarms]
        found.summary["finding"] = min(findings, key=list(State).index, default=State.NO_ALARM)
    else:
        found.summary["finding"] = State.NOT_WATCHED
        if of_cases or of_controls:
            found.summary["reason"] = "It has no scan after the baseline that could be charted."
    return found
