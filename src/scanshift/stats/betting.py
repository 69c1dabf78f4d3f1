"""Tests by betting, which hold their level at any number of looks.

A bettor starts with a wealth of 1, and stakes a part of it on each patient. If the true share of changes is at the
margin, the game is fair, and by Ville's inequality the wealth ever reaches 20 with a chance of at most 1 in 20.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any

import numpy as np

SERIES_STAKES = np.array([0.98, 0.8, 0.55, 0.3, 0.12, 0.04])  # of the most that could be lost; the wealth is split
SUSPICIOUS = 1.0  # standard errors beyond the margin, at which a check holds back a pass
HALVINGS = 20  # so a limit is rounded outwards, by a millionth of its range at most


def log_mean(logs: np.ndarray) -> np.ndarray:
    """The wealth of a bettor who split it evenly between the bets along the last axis."""
    return np.logaddexp.reduce(logs, axis=-1) - log(logs.shape[-1])


def last_rejected(rejects: Callable[[Any], Any], start: Any, end: Any) -> Any:
    """On the way from `start` to `end`, the last value that `rejects`, or `start`. Each may be an array."""
    for _ in range(HALVINGS):
        middle = (start + end) / 2
        rejected = rejects(middle)
        start, end = np.where(rejected, middle, start), np.where(rejected, end, middle)
    return start


def looks_harmful(excess: np.ndarray) -> np.ndarray:
    """From each patient's weighted value less the margin, down the first axis. It delays a pass, and fails nothing."""
    return excess.sum(axis=0) > SUSPICIOUS * np.sqrt((excess**2).sum(axis=0))


@dataclass(frozen=True)
class BetSeries:
    """The mean of consecutive patients' values, with limits that hold however often the series is topped up.

    The stakes are fixed, so the order of the patients does not matter.

    >>> [BetSeries.of(np.zeros(n), np.ones(n), 0, 1).upper(0.05) <= 0.05 for n in (60, 90)]
    [False, True]
    """

    values: np.ndarray  # the distinct ones
    counts: np.ndarray  # of patients with each; for patches, the sum of their fractions
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, lowest: float, highest: float) -> "BetSeries":
        distinct, codes = np.unique(values.clip(lowest, highest), return_inverse=True)
        return cls(distinct, np.bincount(codes, weights), lowest, highest)

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def estimate(self) -> float:
        return float(self.counts @ self.values) / self.n if self.n else np.nan

    def negated(self) -> "BetSeries":
        return BetSeries(-self.values, self.counts, -self.highest, -self.lowest)

    def _exceeds(self, mean: float, alpha: float) -> bool:
        """Whether the bets against a true mean of at most `mean` have won."""
        gains = (self.values - mean) / (mean - self.lowest)
        return bool(log_mean(self.counts @ np.log1p(gains[:, None] * SERIES_STAKES)) >= -log(alpha))

    def lower(self, alpha: float) -> float:
        return float(last_rejected(lambda mean: self._exceeds(mean, alpha), self.lowest, self.highest))

    def upper(self, alpha: float) -> float:
        return -self.negated().lower(alpha)

    def within(self, margin: float, alpha: float) -> bool:
        return margin >= self.highest or self.negated()._exceeds(-margin, alpha)

    def looks_beyond(self, margin: float) -> bool:
        excess = self.values - margin
        return bool(self.counts @ excess > SUSPICIOUS * sqrt(self.counts @ excess**2))

    def grown(self, more: float, z: float) -> "BetSeries":
        """After `more` patients like these, whose sum is `z` standard deviations higher."""
        if not self.n:
            return replace(self, values=np.zeros(1), counts=np.array([more]))
        shares, deviations = self.counts / self.n, self.values - self.estimate
        spread = sqrt(shares @ deviations**2)
        tilt = z * sqrt(more) * deviations / spread if spread > 1e-12 else 0
        return replace(self, counts=self.counts + shares * np.maximum(more + tilt, 0))
