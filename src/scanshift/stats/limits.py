"""One-sided confidence limits for a share of patients, the difference of two shares, and a mean.

A count may be fractional: a patient with one of four slides changed adds 0.25. No limit has zero width.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, stdtrit

from scanshift.stats.betting import BetSeries

_NORMAL_SCORES = np.linspace(-6, 6, 97)
_LEVELS = ndtr(_NORMAL_SCORES)
_WEIGHTS = np.exp(-(_NORMAL_SCORES**2) / 2) / np.exp(-(_NORMAL_SCORES**2) / 2).sum()
_STEPS = 10**8  # a limit of a difference is rounded outwards to one of these
_NONE = 1e-9  # a beta distribution's parameter in place of 0


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    @property
    def variance(self) -> float:
        a, b = max(self.a, _NONE), max(self.b, _NONE)
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return betainc(max(self.a, _NONE), max(self.b, _NONE), np.clip(x, 0, 1))

    def nodes(self) -> np.ndarray:
        """Values whose mean under `_WEIGHTS` integrates over this distribution."""
        if self.a < _NONE or self.b < _NONE:
            return np.full(len(_LEVELS), float(self.a >= _NONE))
        return betaincinv(self.a, self.b, _LEVELS)


@dataclass(frozen=True)
class Share:
    """`hits` among `n` patients, with Clopper-Pearson limits.

    >>> round(Share(0, 59).upper(0.05), 4)
    0.0495
    """

    hits: float
    n: float

    @property
    def estimate(self) -> float:
        return self.hits / self.n if self.n else np.nan

    def upper(self, alpha: float) -> float:
        if self.n - self.hits < _NONE:
            return 1.0
        return float(betaincinv(self.hits + 1, self.n - self.hits, 1 - alpha))

    def within(self, margin: float, alpha: float) -> bool:
        return self.upper(alpha) <= margin

    def lower(self, alpha: float) -> float:
        if self.hits < _NONE:
            return 0.0
        return float(betaincinv(self.hits, self.n - self.hits + 1, alpha))

    def grown(self, more: float, z: float) -> "Share":
        """After `more` patients at the same rate, with `z` standard deviations more hits among them."""
        rate = self.estimate if self.n else 0.0
        added = more * rate + z * sqrt(more * max(0, rate * (1 - rate)))
        return Share(self.hits + min(max(added, 0), more), self.n + more)


class _Signed(ABC):
    """A difference's upper limit is a quantile of its least favourable confidence distribution."""

    @abstractmethod
    def negated(self) -> "_Signed": ...

    @abstractmethod
    def _pair(self) -> tuple[Beta, Beta, bool]:
        """The distributions of what is added and what is taken away, and whether they are parts of one whole."""

    def within(self, margin: float, alpha: float) -> bool:
        """Whether `upper(alpha) <= margin`, without the search for that limit."""
        return _Cdf(*self._pair())(margin) >= 1 - alpha

    def upper(self, alpha: float) -> float:
        cdf = _Cdf(*self._pair())
        step = bisect_left(range(-_STEPS, _STEPS), 1 - alpha, key=lambda step: cdf(step / _STEPS))
        return (step - _STEPS) / _STEPS

    def lower(self, alpha: float) -> float:
        return -self.negated().upper(alpha)


class _Cdf:
    """The distribution function of X - Y. It integrates over the narrower, so that the integrand is smooth."""

    def __init__(self, x: Beta, y: Beta, one_whole: bool) -> None:
        self.swapped = x.variance < y.variance and x.b >= _NONE
        wide, narrow = (y, x) if self.swapped else (x, y)
        self.nodes = narrow.nodes()
        # Given one part of a Dirichlet distribution, the other is a beta-distributed share of what is left.
        self.left = np.maximum(1 - self.nodes, _NONE) if one_whole else 1.0
        self.wide = Beta(wide.a, wide.b - narrow.a) if one_whole else wide

    def __call__(self, t: float) -> float:
        if self.swapped:
            return 1 - float(_WEIGHTS @ self.wide.cdf((self.nodes - t) / self.left))
        return float(_WEIGHTS @ self.wide.cdf((self.nodes + t) / self.left))


@dataclass(frozen=True)
class Difference(_Signed):
    """`first` minus `second`, in separate groups of patients. The two Clopper-Pearson limits are melded."""

    first: Share
    second: Share

    @property
    def estimate(self) -> float:
        return self.first.estimate - self.second.estimate

    @property
    def n(self) -> float:
        return min(self.first.n, self.second.n)

    def negated(self) -> "Difference":
        return Difference(self.second, self.first)

    def _pair(self) -> tuple[Beta, Beta, bool]:
        first, second = self.first, self.second
        return Beta(first.hits + 1, first.n - first.hits), Beta(second.hits, second.n - second.hits + 1), False

    def grown(self, more: float, z: float) -> "Difference":
        """After `more` patients in each group."""
        return Difference(self.first.grown(more, z / sqrt(2)), self.second.grown(more, -z / sqrt(2)))


@dataclass(frozen=True)
class PairedDifference(_Signed):
    """The share of `n` patients that went `up`, minus the share that went `down`.

    The limit adds one imagined patient who went up, as Clopper-Pearson does, and equals it when none went down.
    """

    up: float
    down: float
    n: float

    @property
    def estimate(self) -> float:
        return (self.up - self.down) / self.n if self.n else np.nan

    def negated(self) -> "PairedDifference":
        return PairedDifference(self.down, self.up, self.n)

    def _pair(self) -> tuple[Beta, Beta, bool]:
        return Beta(self.up + 1, self.n - self.up), Beta(self.down, self.n - self.down + 1), True

    def grown(self, more: float, z: float) -> "PairedDifference":
        up = Share(self.up, self.n).grown(more, z / sqrt(2))
        down = Share(self.down, self.n).grown(more, -z / sqrt(2))
        return PairedDifference(up.hits, min(down.hits, up.n - up.hits), up.n)


@dataclass(frozen=True)
class Mean:
    """Of one value for each of `n` patients, with Student's limits.

    A limit adds one imagined patient on its side: `reach` beyond the mean, or as far as the furthest real one. So
    neither a few equal values nor a long tail make it too narrow.
    """

    estimate: float
    squares: float  # the sum of the squared deviations
    n: float
    reach: float
    furthest: tuple[float, float] = (0, 0)  # below the mean, and above it

    def negated(self) -> "Mean":
        return Mean(-self.estimate, self.squares, self.n, self.reach, self.furthest[::-1])

    def upper(self, alpha: float) -> float:
        if self.n < 1:
            return np.inf
        reach = max(self.reach, self.furthest[1])
        variance = (self.squares + reach**2 * self.n / (self.n + 1)) / self.n
        error = sqrt(variance / (self.n + 1))
        return float(self.estimate + reach / (self.n + 1) + stdtrit(self.n, 1 - alpha) * error)

    def within(self, margin: float, alpha: float) -> bool:
        return self.upper(alpha) <= margin

    def lower(self, alpha: float) -> float:
        return -self.negated().upper(alpha)

    def grown(self, more: float, z: float) -> "Mean":
        n, variance = self.n + more, self.squares / max(self.n - 1, 1)
        mean = (self.estimate if self.n else 0.0) + z * sqrt(more * variance) / max(n, 1)
        return Mean(mean, variance * max(n - 1, 0), n, self.reach, self.furthest)


Tally = Share | Difference | PairedDifference | Mean | BetSeries
