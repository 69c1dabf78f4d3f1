"""Control slides: the same glass on many dates shows the scanner without the patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scanshift.base.monitoring_terms import Controls
from scanshift.base.rows.monitoring import Alarm, OddDay
from scanshift.monitoring.grouping import grouped
from scanshift.monitoring.scans import DatedScans, date_text
from scanshift.monitoring.signals import Signal
from scanshift.stats.charts import Noise, means_by, normal_scores

MIN_DAYS = 5  # of the baseline with repeated scans, for a chart
POOLED_WEIGHT = 2  # scans' worth of all slides' variance in each slide's own
LEAST_NOISE = 0.01  # of the differences between specimens, for scanners that repeat themselves exactly
CONFIDENCE = 0.99
BAD_SCAN = 2e-4  # the chance that an ordinary scan is taken for a bad one
EXCLUDED = 0.5  # of the cases' shift. It is at its largest when an alarm is raised, so all of it would be too lenient


@dataclass(frozen=True)
class Repeats:
    """Scans of control slides, of which the first `n` are in the baseline."""

    scans: DatedScans
    n: int
    slides: np.ndarray  # each scan's slide, as a number
    counts: np.ndarray  # for each scan, its slide's scans in the baseline

    @classmethod
    def of(cls, scans: DatedScans, until: int) -> "Repeats":
        slides, n = pd.factorize(scans.specimens)[0], scans.count_until(until)
        return cls(replace(scans, batches=np.full(len(scans), "")), n, slides, np.bincount(slides[:n])[slides])

    def usual(self, numbers: np.ndarray) -> np.ndarray:
        """For each scan, its slide's mean in the baseline."""
        sums = np.zeros((self.slides.max() + 1, *numbers.shape[1:]))
        np.add.at(sums, self.slides[: self.n], numbers[: self.n])
        return (sums[self.slides].T / self.counts).T

    def departures(self, numbers: np.ndarray) -> np.ndarray:
        """From `usual`. A scan of the baseline is part of that mean, which its departure is enlarged to undo."""
        enlarged = np.where(np.arange(len(numbers)) < self.n, self.counts / np.maximum(self.counts - 1, 1), 1)
        return ((numbers - self.usual(numbers)).T * np.sqrt(enlarged)).T


def _standardised(repeats: Repeats, numbers: np.ndarray, least: float) -> np.ndarray:
    """Departures in each slide's own standard deviations: one near the cut-off varies far more than a clear one."""
    departures, freedom = repeats.departures(numbers), repeats.counts - 1
    pooled = (departures[: repeats.n] ** 2).mean()
    variances = (freedom * repeats.usual(departures**2) + POOLED_WEIGHT * pooled) / (freedom + POOLED_WEIGHT)
    return departures / np.maximum(np.sqrt(variances), least)


def _signal(name: str, share: float, repeats: Repeats, numbers: np.ndarray) -> Signal:
    n, days = repeats.n, repeats.scans.days
    blocks = grouped(repeats.scans, numbers[:n, None])[1]
    noise = Noise.of(numbers[:n], days[:n], blocks[:n], least=1)
    noise = replace(noise, n_blocks=min(noise.n_blocks, n - int(repeats.slides.max())))
    since = noise.days(numbers[n:], days[n:], blocks[n:]) if len(days) > n else None
    if since:  # a slide that was scanned seldom has a less certain mean than the baseline as a whole
        own_error = np.sqrt(since.variance * means_by(1 / repeats.counts[n:], days[n:])[2])
        since = replace(since, baseline_error=np.maximum(noise.error, own_error))
    return Signal(name, share, noise, noise.days(numbers[:n], days[:n], blocks[:n]), since, shortest=1)


def _least_noise(numbers: np.ndarray) -> float:
    """A step in the last digit of rounded scores is no change."""
    steps = np.diff(np.unique(numbers))
    return max(LEAST_NOISE * numbers.std(), min(steps.min() / 2, numbers.std() / 10) if len(steps) else 0, 1e-9)


def bad_scans(controls: DatedScans, until: int, baseline: np.ndarray) -> tuple[np.ndarray, list[OddDay]]:
    """The scans whose score lies far from their slide's other scans in the baseline, and a row for each."""
    repeats, worst = Repeats.of(controls, until), np.zeros(len(controls))
    earlier = np.arange(len(controls)) < repeats.n
    others = np.maximum(repeats.counts - earlier, 1)
    for numbers, least in zip(controls.values.T, map(_least_noise, baseline.T), strict=True):
        departures = numbers - repeats.usual(numbers)
        from_others = departures * repeats.counts / others
        squares = repeats.counts * repeats.usual(departures**2) - earlier * departures * from_others
        variances = np.maximum(squares / np.maximum(others - 1, 1), least**2)
        t = from_others / np.sqrt(variances * (1 + 1 / others))
        worst = np.where(np.abs(t) > np.abs(worst), t, worst)
    bad = (others > 2) & (np.abs(worst) > stdtrit(np.maximum(others - 1, 1), 1 - BAD_SCAN / 2))
    found = zip(controls.days[bad], controls.specimens[bad], worst[bad], strict=True)
    return bad, [
        {"date": date_text(day), "signal": "controls: level", "specimen": specimen, "n_cases": 1, "shift": shift}
        for day, specimen, shift in found
    ]


def repeat_spread(controls: DatedScans, until: int) -> float:
    """The standard deviation of a slide's scans in the baseline, over all scores or features together."""
    repeats = Repeats.of(controls, until)
    repeated = np.flatnonzero(repeats.counts[: repeats.n] > 1)
    return float(np.sqrt((repeats.departures(controls.values)[repeated] ** 2).mean(axis=0).sum()))


def control_signals(
    controls: DatedScans, until: int, baseline: np.ndarray, classes: Sequence[str], are_features: bool
) -> list[Signal]:
    """Charts of the slides that recur within the baseline. `baseline` holds the values of all scans in it."""
    if not len(controls):
        return []
    repeats = Repeats.of(controls[Repeats.of(controls, until).counts >= (3 if are_features else 2)], until)
    if len(np.unique(repeats.scans.days[: repeats.n])) < MIN_DAYS:
        return []
    values = repeats.scans.values
    if are_features:
        squares = (repeats.departures(values) ** 2).sum(axis=1)
        squares[repeats.n :] /= 1 + 1 / repeats.counts[repeats.n :]
        least = np.cbrt(LEAST_NOISE**2 * baseline.var(axis=0).sum()) / 10  # cube roots of such squares are near normal
        return [_signal("controls: distance", 1, repeats, _standardised(repeats, np.cbrt(squares), max(least, 1e-9)))]
    charted = {}
    for k in range(values.shape[1]):
        of = f" of {classes[k]}" if values.shape[1] > 1 else ""
        departures = _standardised(repeats, values[:, k], _least_noise(baseline[:, k]))
        charted[f"controls: level{of}"] = departures
        usual = repeats.usual(values[:, k])
        if np.ptp(usual):  # high and low slides that move towards each other leave the level as it is
            charted[f"controls: spread{of}"] = departures * np.where(usual > np.mean(np.unique(usual)), 1, -1)
    return [_signal(name, 1 / len(charted), repeats, numbers) for name, numbers in charted.items()]


def _mean_interval(repeats: Repeats, departures: np.ndarray) -> tuple[float, float]:
    """The later scans' mean departure and its margin. Days count as independent, or with too few days, slides.

    So do the slides of a single later day, or one bad scan would pass for a change.
    """
    n, days = repeats.n, repeats.scans.days
    repeated = np.flatnonzero(repeats.counts[:n] > 1)
    parts = [means_by(departures[rows], days[rows])[2] for rows in (repeated, np.s_[n:]) if len(days[rows])]
    freedom = sum(len(part) - 1 for part in parts)
    if freedom >= MIN_DAYS - 1 and len(parts[-1]) > 1:
        mean, variance = parts[-1].mean(), sum(len(part) * part.var() for part in parts) / freedom
        variance = max(variance, parts[-1].var()) * (1 / len(parts[-1]) + (1 / repeats.counts[n:]).mean())
    else:
        by_slide = pd.Series(departures[n:]).groupby(repeats.slides[n:]).mean()
        mean, variance, freedom = by_slide.mean(), by_slide.var() / len(by_slide), len(by_slide) - 1
    return float(mean), float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)) if freedom else np.inf


def second_opinion(signal: Signal, changed: DatedScans, controls: DatedScans, until: int, last: int) -> Alarm:
    """The shift of the `changed` cases, and whether the control slides shared it, from its first day to `last`."""
    assert signal.view and signal.reference is not None
    measure, values = signal.view(changed.values)
    reference, new = measure(signal.reference), measure(values)
    levels = np.unique(reference)
    heights = normal_scores(reference, levels)

    def scaled(numbers: np.ndarray) -> np.ndarray:
        return np.interp(numbers, levels, heights)

    shift = float(scaled(new).mean() - scaled(reference).mean())
    later = controls.between(changed.days[0], last)
    if not len(later):
        return {"shift": shift, "controls": Controls.NONE}
    is_earlier = (controls.days <= until) & pd.Index(controls.specimens).isin(later.specimens)
    repeats = Repeats.of(controls[is_earlier | ((controls.days >= changed.days[0]) & (controls.days <= last))], until)
    numbers = measure(repeats.scans.values)
    mean, margin = _mean_interval(repeats, repeats.departures(scaled(numbers)))

    # Slides whose scores lie where the cases did not move cannot speak for the scanner.
    usual = repeats.usual(numbers)[repeats.n :]
    if_scanner = np.quantile(new, np.searchsorted(np.sort(reference), usual) / len(reference))
    sign = np.sign(shift)
    expected = min(abs(shift), sign * (scaled(if_scanner) - scaled(usual)).mean())
    reaches = sign * mean + margin >= EXCLUDED * expected
    if sign * mean > margin and reaches:
        opinion = Controls.MOVED
    elif abs(mean) <= margin + 1e-9 and expected > 0 and not reaches:
        opinion = Controls.STEADY
    else:
        opinion = Controls.UNSURE
    row: Alarm = {"shift": shift, "controls": opinion, "control_shift": mean}
    if np.isfinite(margin):
        row["control_shift_low"], row["control_shift_high"] = mean - margin, mean + margin
    return row
