"""The line between two scanners' measurements, both of which have errors. It describes, and decides nothing."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from scanshift.base.errors import InputError

TAIL = 0.025
MIN_UNITS = 3  # patients; a line through fewer has no limits
N_BOOTSTRAP = 200  # enough for a standard error
MAX_PAIRS, MAX_RESAMPLED_PAIRS = 5_000_000, 100_000  # of slides; past these, a random sample of the pairs is taken


class Regression(StrEnum):
    DEMING = "deming"
    PASSING_BABLOK = "passing_bablok"


@dataclass(frozen=True)
class MethodLine:
    """new = intercept + slope x old. What the data do not give is NaN."""

    coefficients: np.ndarray  # the intercept and the slope
    deviations: np.ndarray  # a row for each resample; a coefficient's variance is the sum of their squares
    n_units: int

    def _with_limits(self, index: int) -> tuple[float, float, float]:
        """Where a few patients make up most of the variance, it is less sure, and has fewer degrees of freedom."""
        value, squares = float(self.coefficients[index]), self.deviations[:, index] ** 2
        freedom = min(self.n_units - 2, 2 * squares.sum() ** 2 / (squares**2).sum() if squares.any() else np.inf)
        reach = float(stdtrit(freedom, 1 - TAIL) * np.sqrt(squares.sum()))
        return value, value - reach, value + reach

    @property
    def intercept(self) -> tuple[float, float, float]:
        """With its two-sided 95% limits."""
        return self._with_limits(0)

    @property
    def slope(self) -> tuple[float, float, float]:
        """Likewise."""
        return self._with_limits(1)


def _deming_of(sums: np.ndarray) -> np.ndarray:
    """The intercept and slope from the sums of 1, x, y, x², y² and xy, which the last axis holds."""
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y, xx, yy, xy = np.moveaxis(sums[..., 1:] / sums[..., :1], -1, 0)
        xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
        slope = np.where(xy > 1e-12 * (xx + yy), (yy - xx + np.hypot(yy - xx, 2 * xy)) / (2 * xy), np.nan)
    return np.stack([y - slope * x, slope], axis=-1)


def _deming(x: np.ndarray, y: np.ndarray, units: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The jackknife leaves out one patient at a time."""
    terms = weights[:, None] * np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])
    by_unit = np.column_stack([np.bincount(units, term) for term in terms.T])
    without_one = _deming_of(by_unit.sum(axis=0) - by_unit)
    scale = np.sqrt(1 - 1 / len(by_unit))
    return _deming_of(by_unit.sum(axis=0)), scale * (without_one - without_one.mean(axis=0))


def _median(ordered: np.ndarray, weights: np.ndarray) -> float:
    total = np.cumsum(weights)
    if not len(total) or total[-1] == 0:
        return np.nan
    middle = [np.searchsorted(total, total[-1] / 2, side) for side in ("left", "right")]
    return float(ordered[middle].mean())


class _Slopes:
    """The slopes between pairs of slides. Those below -1 come last, which is Passing and Bablok's shifted median."""

    def __init__(self, x: np.ndarray, y: np.ndarray, most: int, rng: np.random.Generator) -> None:
        few = len(x) * (len(x) - 1) / 2 <= most
        first, second = np.triu_indices(len(x), 1) if few else rng.integers(len(x), size=(2, most))
        across, up = x[second] - x[first], y[second] - y[first]
        kept = np.abs(across + up) > 1e-9 * np.abs(across)  # neither the same point, nor a slope of -1
        slopes = np.divide(up, across, out=np.full(len(up), np.inf), where=across != 0)[kept]
        order = np.lexsort([slopes, slopes < -1])
        self.x, self.y, self.slopes = x, y, slopes[order]
        self.first, self.second = first[kept][order], second[kept][order]

    def line(self, weights: np.ndarray) -> np.ndarray:
        slope = _median(self.slopes, weights[self.first] * weights[self.second])
        if not 0 < slope < np.inf:
            return np.full(2, np.nan)
        offsets = self.y - slope * self.x
        order = np.argsort(offsets)
        return np.array([_median(offsets[order], weights[order]), slope])


def _passing_bablok(
    x: np.ndarray, y: np.ndarray, units: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bootstrap draws whole patients. Its seed is fixed, so that the same scores give the same limits."""
    rng, n_units = np.random.default_rng(0), units.max() + 1
    coefficients = _Slopes(x, y, MAX_PAIRS, rng).line(weights)
    slopes = _Slopes(x, y, MAX_RESAMPLED_PAIRS, rng)
    draws = rng.multinomial(n_units, np.full(n_units, 1 / n_units), N_BOOTSTRAP)
    lines = np.array([slopes.line(weights * drawn[units]) for drawn in draws])
    # A median of rounded values stays put in every draw, and yet is only known to within a step of the rounding.
    steps = np.diff(np.unique(np.concatenate([x, y])))
    rounding = [steps.min(initial=np.ptp(x)) / np.sqrt(12), 0]
    return coefficients, np.vstack([(lines - lines.mean(axis=0)) / np.sqrt(N_BOOTSTRAP - 1), rounding])


def method_line(
    old: ArrayLike,
    new: ArrayLike,
    *,
    method: Regression | str = Regression.DEMING,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> MethodLine:
    """Regress the new scanner's measurements on the reference's, allowing for errors in both.

    Parameters
    ----------
    old, new : shape (n,)
        The same slides in the same order. A slide with NaN on either scanner is left out.
    method : `deming` takes both scanners to be equally noisy. `passing_bablok` also resists outliers
    groups : the patient of each slide. Limits count patients
    weights : how many slides each stands for, in a drawn sample. A weighted line has no limits

    Examples
    --------
    >>> old = np.arange(10.0)
    >>> method_line(old, 1 + 1.1 * old).coefficients.round(6).tolist()
    [1.0, 1.1]
    """
    x, y = np.asarray(old, dtype=float), np.asarray(new, dtype=float)
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(f"A regression needs one value a slide on each scanner, not shapes {x.shape} and {y.shape}.")
    fit = {Regression.DEMING: _deming, Regression.PASSING_BABLOK: _passing_bablok}[Regression(method)]
    kept = np.isfinite(x) & np.isfinite(y)
    names, units = np.unique(
        np.arange(len(x))[kept] if groups is None else np.asarray(groups)[kept], return_inverse=True
    )
    if len(names) < MIN_UNITS:
        return MethodLine(np.full(2, np.nan), np.full((1, 2), np.nan), len(names))
    own = np.ones(kept.sum()) if weights is None else np.asarray(weights, dtype=float)[kept]
    centre = x[kept].mean()  # so that sums of squares keep their digits
    coefficients, deviations = fit(x[kept] - centre, y[kept] - centre, units, own)
    back = np.array([[1, -centre], [0, 1]])
    deviations = deviations @ back.T if weights is None else np.full((1, 2), np.nan)
    return MethodLine(back @ coefficients + [centre, 0], deviations, len(names))
