"""The signals of routine cases. Each is a number for each case, charted by its rank in the baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scanshift.monitoring.scans import DatedScans
from scanshift.stats.charts import Days, Noise, means_by, normal_scores

SHORTEST = 10  # cases of a stretch that counts in full
LEVEL_SHARE = 0.8  # of the false alarms on scores. Their spread has the rest
COMPONENTS, MAX_FITTED = 32, 2000
RECENT = 50  # cases that point out a direction

Measure = Callable[[np.ndarray], np.ndarray]  # from scans' values to a number for each
# From the values of the cases since a change: what shows the change, and the values to measure it on.
View = Callable[[np.ndarray], tuple[Measure, np.ndarray]]


@dataclass(frozen=True)
class Signal:
    name: str
    share: float  # of the false alarms
    noise: Noise
    baseline: Days | None
    since: Days | None
    shortest: int = SHORTEST
    reference: np.ndarray | None = None  # for cases: the values that ranks are taken among
    view: View | None = None
    doubtful: bool = False  # its blocks rest on slight evidence


def share_signal(name: str, share: float, counted: np.ndarray, days: np.ndarray, blocks: np.ndarray, n: int) -> Signal:
    """The share of the scans that are `counted`. The first `n` are the baseline."""
    before, since = ((counted[rows].astype(float), days[rows], blocks[rows]) for rows in np.s_[:n, n:])
    noise = Noise.of(*before, is_share=True)
    return Signal(name, share, noise, noise.days(*before), noise.days(*since) if len(days) > n else None)


def _ranked(name: str, share: float, measure: Measure, cases: DatedScans, blocks: np.ndarray, n: int) -> Signal:
    """The first `n` cases are the reference."""
    numbers = measure(cases.values) + 1j * cases.tie_breakers
    scores = normal_scores(numbers[:n], numbers)
    before, since = (scores[:n], cases.days[:n], blocks[:n]), (scores[n:], cases.days[n:], blocks[n:])
    noise = Noise.of(*before)
    charted = noise.days(*since) if len(cases) > n else None
    reference = cases.values[:n]
    return Signal(name, share, noise, noise.days(*before), charted, SHORTEST, reference, lambda new: (measure, new))


def score_signals(cases: DatedScans, blocks: np.ndarray, n: int, classes: Sequence[str]) -> list[Signal]:
    """The level and the spread of one score, or of each class's probability."""
    signals = []
    for k in range(width := cases.values.shape[1]):

        def level(values: np.ndarray, k: int = k) -> np.ndarray:
            return values[:, k]

        def spread(values: np.ndarray, k: int = k) -> np.ndarray:
            return np.abs(normal_scores(cases.values[:n, k], values[:, k]))

        of = f" of {classes[k]}" if width > 1 else ""
        signals.append(_ranked(f"cases: level{of}", LEVEL_SHARE / width, level, cases, blocks, n))
        signals.append(_ranked(f"cases: spread{of}", (1 - LEVEL_SHARE) / width, spread, cases, blocks, n))
    return signals


def standard_deviations(values: np.ndarray) -> np.ndarray:
    """Of each feature, raised a little so that one which is nearly constant does not outweigh all others."""
    variances = values.var(axis=0, dtype=float)
    return np.sqrt(variances + 0.1 * np.median(variances[variances > 0])) if variances.any() else variances + 1


def _whitening(fitted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Shrinks the directions in which cases differ most, since a scanner's change mostly lies in others."""
    fitted = fitted[:: -(-len(fitted) // MAX_FITTED)]
    centre, scales = fitted.mean(axis=0, dtype=float), standard_deviations(fitted)
    _, singular, axes = np.linalg.svd((fitted - centre) / scales, full_matrices=False)
    variances = singular**2 / len(fitted)
    kept = min(COMPONENTS, len(fitted) // 5, fitted.shape[1] - 1)
    rest = max(variances[kept:].sum() / (fitted.shape[1] - kept), 1e-3 * variances.sum() / fitted.shape[1], 1e-12)
    axes, shrinking = axes[:kept], 1 - np.sqrt(rest / np.maximum(variances[:kept], rest))

    def whiten(values: np.ndarray) -> np.ndarray:
        scaled = (values - centre) / scales
        return scaled - (scaled @ axes.T * shrinking) @ axes

    return whiten


def _along_recent(points: np.ndarray, cases: DatedScans, blocks: np.ndarray, n: int, gap: int) -> Days | None:
    """Each block after the reference, along the direction in which the cases before it lay.

    That direction owes nothing to the block or to the reference, so without a change the ranks are as fair as any.
    """
    starts = n + means_by(blocks[n:], blocks[n:])[0]
    parts = []
    for number, (start, stop) in enumerate(zip(starts, [*starts[1:], len(cases)], strict=True)):
        if number <= gap:
            continue
        end = starts[number - gap]
        direction = points[max(n, min(end - RECENT, starts[number - gap - 1])) : end].mean(axis=0)
        reference, new = (points[rows] @ direction + 1j * cases.tie_breakers[rows] for rows in np.s_[:n, start:stop])
        noise = Noise.of(normal_scores(reference, reference), cases.days[:n], blocks[:n])
        parts.append(noise.days(normal_scores(reference, new), cases.days[start:stop], blocks[start:stop]))
    return Days.joined(parts) if parts else None


def feature_signals(cases: DatedScans, blocks: np.ndarray, n: int) -> list[Signal]:
    """How far cases lie from the baseline's centre, and whether they keep lying in one direction from it.

    The baseline's first half gives the centre and the scales, and its second half is the reference for ranks.
    """
    first = means_by(blocks[:n], blocks[:n])[0]
    half = first[len(first) // 2]
    # Where days depend on each other, so may neighbouring blocks. Then a block is left between a direction and its use.
    gap = int(len(first) < len(np.unique(cases.days[:n])))
    whiten = _whitening(cases.values[:half])
    cases, blocks, n = cases[half:], blocks[half:], n - half

    def view(new: np.ndarray) -> tuple[Measure, np.ndarray]:
        direction = whiten(new[: (len(new) + 1) // 2]).mean(axis=0)
        return lambda values: whiten(values) @ direction, new[len(new) // 2 :]

    distance = _ranked("cases: distance", 0.5, lambda values: (whiten(values) ** 2).sum(axis=1), cases, blocks, n)
    since = _along_recent(whiten(cases.values), cases, blocks, n, gap) if len(cases) > n else None
    return [distance, Signal("cases: direction", 0.5, distance.noise, None, since, SHORTEST, cases.values[:n], view)]
