"""95% intervals from a bootstrap over units."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr, stdtrit

from scanshift.stats.design import Design

N_BOOTSTRAP = 1000


def resample_units(units: ArrayLike, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's unit, and how often each replicate draws each unit. Row 0 is the sample itself."""
    design = Design.of(len(np.asarray(units)), 0, units, [])
    return design.blocks, with_observed(design.bootstrap_weights(N_BOOTSTRAP, rng))


def with_observed(weights: np.ndarray) -> np.ndarray:
    return np.vstack([np.ones(weights.shape[1]), weights])


def estimate(values: np.ndarray, n_units: int) -> tuple[float, float, float]:
    """The estimate (`values[0]`) and its limits from the replicates after it.

    Plain percentiles are too narrow with few units, so they are widened as a t interval would be.
    Replicates that are NaN, because they drew no patch of some class, are left out.
    """
    replicates = values[1:][np.isfinite(values[1:])]
    if n_units < 2 or not len(replicates):
        return float(values[0]), np.nan, np.nan
    tail = ndtr(-np.sqrt(n_units / (n_units - 1)) * stdtrit(n_units - 1, 0.975))
    low, high = np.quantile(replicates, [tail, 1 - tail])
    return float(values[0]), float(low), float(high)


def mean_estimate(values: ArrayLike, units: ArrayLike, rng: np.random.Generator) -> tuple[float, float, float]:
    blocks, weights = resample_units(units, rng)
    means = weights @ np.bincount(blocks, np.asarray(values, dtype=float)) / (weights @ np.bincount(blocks))
    return estimate(means, weights.shape[1])


def share_estimate(hits: ArrayLike, units: ArrayLike, rng: np.random.Generator) -> tuple[float, float, float]:
    """As `mean_estimate`, but never narrower than Clopper-Pearson: a bootstrap of all hits has no width."""
    share, low, high = mean_estimate(hits, units, rng)
    k, n = np.count_nonzero(hits), len(np.asarray(hits))
    exact_low = betaincinv(k, n - k + 1, 0.025) if k else 0.0
    exact_high = betaincinv(k + 1, n - k, 0.975) if k < n else 1.0
    return share, float(np.minimum(low, exact_low)), float(np.maximum(high, exact_high))


def columns(name: str, values: tuple[float, float, float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
