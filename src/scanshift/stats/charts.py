"""A control chart that may be read after every case.

At each date, every recent stretch of cases is compared with the baseline, and the largest standardised difference is
charted: a generalised likelihood ratio chart. Short stretches find a jump, and long ones a slow drift. Cases of one day
share a random effect, and so do the days of one *block*, such as a staining batch. One odd day is no change,
so a day counts in full only as far as the days before it bear it out.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, rel_entr

MIN_WITHIN = 10  # degrees of freedom within days. With fewer, a day counts as one case
LOOKS_TOGETHER = 256
FIRST_LOOK = 10  # for stretches that end at a run's first case, in the units of `_alarm_rate`
ORDINARY, ODD = 2.0, 3.5  # standard deviations of a day: so far it counts in full, and from there on it is pointed out
FEW = 1.5  # cases of a day that always count in a share, however rare they were in the baseline
TEMPERINGS = 6  # rounds, in each of which an odd day of the baseline inflates its variance less


def normal_scores(reference: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rank of each value among `reference`, as a normal quantile. An imaginary part breaks ties."""
    ordered = np.sort(reference)
    below = sum(np.searchsorted(ordered, values, side) for side in ("left", "right")) / 2
    return ndtri((below + 0.5) / (len(ordered) + 1))


def means_by(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's first row, number of rows and mean. A group's rows must follow each other."""
    first = np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1))
    counts = np.diff(first, append=len(groups))
    return first, counts, (np.add.reduceat(values, first).T / counts).T


def _excess_variance(means: np.ndarray, variances: np.ndarray) -> float:
    """How much the means vary beyond their own variances, by reweighted moments."""
    excess = max(float(means.var()), 1e-12)
    for _ in range(8):
        weights = 1 / (variances + excess)
        squares = (means - weights @ means / weights.sum()) ** 2 + 1 / weights.sum()
        excess = max(float(weights**2 @ (squares - variances) / (weights @ weights)), 1e-12)
    return excess


def tempered(shifts: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each shift, cut back to what is `allowed` unless the two before it lay as far out on the same side.

    >>> tempered(np.array([9.0, 0.0, 5.0, 7.0, 6.0]), np.full(5, 2.0)).tolist()
    [2.0, 0.0, 2.0, 2.0, 5.0]
    """
    padded = np.concatenate([[0, 0], shifts])
    before = np.array([padded[:-2], padded[1:-1]])
    return shifts.clip(np.minimum(-allowed, before.max(axis=0)), np.maximum(allowed, before.min(axis=0)))


def _allowed(variances: np.ndarray, cases: np.ndarray, is_share: bool) -> np.ndarray:
    return np.maximum(ORDINARY * np.sqrt(variances), FEW / cases if is_share else 0)


def _share_variance(share: float, n: int) -> float:
    """Of one case. Half a case is added on each side, since a baseline may hold none of a rare kind."""
    smoothed = (share * n + 0.5) / (n + 1)
    return smoothed * (1 - smoothed)


@dataclass(frozen=True)
class Days:
    """One signal after the baseline, with an entry for each day."""

    day: np.ndarray
    block: np.ndarray
    cases: np.ndarray
    shift: np.ndarray  # the day's mean, less the baseline's
    variance: np.ndarray  # of that mean, within its block
    block_variance: np.ndarray
    baseline_error: np.ndarray  # the standard error of the baseline's mean

    @classmethod
    def joined(cls, parts: list["Days"]) -> "Days":
        return cls(*(np.concatenate(columns) for columns in zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Noise:
    """A signal's mean in the baseline, and its variances there."""

    mean: float
    error: float  # of the mean
    of_case: float
    of_day: float
    of_block: float
    large_day: float  # a later day counts for no more cases, since the baseline cannot tell how alike they would be
    n_blocks: int
    n_days: int = 1  # that have cases
    cases_a_day: float = 1.0
    is_share: bool = False  # each value is 0 or 1

    @classmethod
    def of(
        cls, values: np.ndarray, days: np.ndarray, blocks: np.ndarray, least: float = 0, is_share: bool = False
    ) -> "Noise":
        """Rows are in the order of their days. `least` is a floor under a single case's variance."""
        first, counts, means = means_by(values, days)
        freedom = len(values) - len(means)
        of_case = ((values - np.repeat(means, counts)) ** 2).sum() / freedom if freedom >= MIN_WITHIN else 0.0
        observed = means
        for _ in range(TEMPERINGS):
            centre, earlier = counts @ means / len(values), means
            if is_share:
                of_case = _share_variance(centre, len(values))
            of_day = _excess_variance(means, of_case / counts)
            variances = of_day + of_case / counts
            means = centre + tempered(observed - centre, _allowed(variances, counts, is_share))
            if ((means - earlier) ** 2 < 0.01 * variances).all():
                break
        of_case = max(of_case, least - of_day)
        weights, of_block = 1 / (of_day + of_case / counts), 0.0
        if len(np.unique(blocks)) < len(means):
            _, lengths, sums = means_by(np.column_stack([weights, weights * means]), blocks[first])
            means, variances = sums[:, 1] / sums[:, 0], 1 / (lengths * sums[:, 0])
            of_block = _excess_variance(means, variances)
            weights = 1 / (of_block + variances)
        large_day = float(np.sort(counts)[int(0.9 * (len(counts) - 1))])
        mean, error = weights @ means / weights.sum(), weights.sum() ** -0.5
        sizes = (large_day, len(means), len(counts), float(counts.mean()))
        return cls(float(mean), float(error), float(of_case), of_day, of_block, *sizes, is_share)

    def days(self, values: np.ndarray, days: np.ndarray, blocks: np.ndarray) -> Days:
        first, counts, means = means_by(values, days)
        variance = self.of_day + self.of_case / np.minimum(counts, self.large_day)
        constant = (np.full(len(first), value) for value in (self.of_block, self.error))
        return Days(days[first], blocks[first], counts, means - self.mean, variance, *constant)

    def temper(self, days: Days) -> Days:
        return replace(days, shift=tempered(days.shift, _allowed(days.variance, days.cases, self.is_share)))

    def odd(self, days: Days) -> np.ndarray:
        """Which days stand out. In a share, a few cases never do."""
        return np.abs(days.shift) > ODD * np.sqrt(days.variance) + (FEW / days.cases if self.is_share else 0)

    def deviance(self, shift: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The likelihood ratio test of a stretch's share against the baseline's. Unlike t², it suits rare kinds."""
        counts = (self.of_case * precision, self.of_case / self.error**2)  # as many independent cases as each is worth
        shares = (np.clip(self.mean + shift, 0, 1), np.clip(self.mean, 0, 1))
        pooled = ((counts[0] * shares[0] + counts[1] * shares[1]) / (counts[0] + counts[1])).clip(1e-12, 1 - 1e-12)
        parts = [n * (rel_entr(p, pooled) + rel_entr(1 - p, 1 - pooled)) for n, p in zip(counts, shares, strict=True)]
        return np.maximum(2 * (parts[0] + parts[1]), 0)


def scan(days: Days, longest: int, shortest: int, share: Noise | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each day, the most extreme t statistic of the stretches that end on it, and the entry where that one starts.

    A stretch starts with a block, and has at most `longest` blocks. With fewer than `shortest` cases it is discounted.
    No entry depends on a later one. For a `share`, give its noise.
    """
    first, lengths, _ = means_by(days.block, days.block)
    block = np.repeat(np.arange(len(first)), lengths)
    terms = np.column_stack([1 / days.variance, days.shift / days.variance, days.cases])
    precision, total, cases = np.concatenate([part.cumsum(axis=0) for part in np.split(terms, first[1:])]).T
    weight = 1 / (days.block_variance + 1 / precision)
    so_far = np.array([weight * total / precision, weight, weight * days.baseline_error, cases])  # in the day's block
    before = np.cumsum(np.column_stack([np.zeros(4), so_far[:, first[1:] - 1]]), axis=1)  # each block

    statistics, starts = np.zeros(len(block)), np.zeros(len(block), int)
    for look in range(0, len(block), LOOKS_TOGETHER):
        rows = np.arange(look, min(look + LOOKS_TOGETHER, len(block)))
        start = np.maximum(block[rows, None] - np.arange(min(longest, len(first))), 0)
        shift, weight, error, cases = (so_far[:, rows] + before[:, block[rows]])[..., None] - before[:, start]
        squares = share.deviance(shift / weight, weight) if share else shift**2 / (weight + error**2)
        t = np.sign(shift) * np.sqrt(np.minimum(1, cases / shortest) * squares)
        extreme = np.arange(len(rows)), np.abs(t).argmax(axis=1)
        statistics[rows], starts[rows] = t[extreme], first[start[extreme]]
    return statistics, starts


def _overshoot(x: np.ndarray) -> np.ndarray:
    """Siegmund's correction for a walk in steps, which jumps over a limit that a continuous one would touch."""
    half = x / 2
    return (ndtr(half) - 0.5) / half / (half * ndtr(half) + np.exp(-(half**2) / 2) / np.sqrt(2 * np.pi))


def _alarm_rate(limits: np.ndarray, horizon: int, shortest: int) -> np.ndarray:
    """Expected runs of false alarms in `horizon` looks with a known variance, after Siegmund and Venkatraman (1995)."""
    top = limits / np.sqrt(shortest)
    x = top[:, None] * (np.arange(40) + 0.5) / 40
    per_look = top * (x * _overshoot(x) ** 2).mean(axis=1)
    if shortest > 1:  # the shortest stretch is a moving mean of its own
        per_look += 2 / shortest * _overshoot(np.sqrt(2) * top)
    return (horizon * per_look + FIRST_LOOK) * limits * np.exp(-(limits**2) / 2) / np.sqrt(2 * np.pi)


@cache
def control_limit(false_alarm: float, horizon: int, freedom: int, shortest: int) -> float:
    """The limit that `scan` passes by chance with this probability in `horizon` entries, if it is read after each.

    `freedom` is that of the baseline's variance. Reading it less often only makes false alarms rarer.
    """
    edges = ndtr(np.linspace(-7, 7, 141))
    scales, chances = np.sqrt(chdtri(freedom, (edges[1:] + edges[:-1]) / 2) / freedom), np.diff(edges)
    low, high = 1.0, 1e6
    for _ in range(24):
        middle = np.sqrt(low * high)
        chance = chances @ -np.expm1(-_alarm_rate(np.maximum(middle * scales, 1), horizon, shortest))
        low, high = (middle, high) if chance > false_alarm else (low, middle)
    return float(high)
