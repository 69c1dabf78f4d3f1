"""95% intervals from a bootstrap over units."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

from scanshift.stats.design import BlockDesign
from scanshift.stats.limits import Share

N_BOOTSTRAP = 1000
TAIL = 0.025


def resample_units(units: ArrayLike, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's unit, and how often each replicate draws each unit. Row 0 is the sample itself."""
    design = BlockDesign.of(len(np.asarray(units)), 0, units, [])
    return design.blocks, with_observed(design.bootstrap_weights(N_BOOTSTRAP, rng))


def with_observed(weights: np.ndarray) -> np.ndarray:
    return np.vstack([np.ones(weights.shape[1]), weights])


def estimate(values: np.ndarray, n_units: int, bounds: tuple[float, float] = (0, 1)) -> tuple[float, float, float]:
    """The estimate (`values[0]`) and its limits from the replicates after it.

    Plain percentiles are too narrow with few units, so they are widened as a t interval would be. Replicates that
    are NaN, because they drew no patch of some class, are left out.

    A bootstrap knows only the units that were seen: if they all agree, it has no width. But n units can miss a kind
    that makes up `1 - 0.025^(1/n)` of all. So the limits reach at least as far as that share of units at either of
    `bounds` would move the estimate.
    """
    value, replicates = float(values[0]), values[1:][np.isfinite(values[1:])]
    if n_units < 2 or not len(replicates):
        return value, np.nan, np.nan
    tail = ndtr(-np.sqrt(n_units / (n_units - 1)) * stdtrit(n_units - 1, 1 - TAIL))
    low, high = np.quantile(replicates, [tail, 1 - tail])
    unseen = Share(0, n_units).upper(TAIL)
    lowest, highest = (value + unseen * (bound - value) for bound in bounds)
    return value, float(min(low, lowest)), float(max(high, highest))


def mean_estimate(
    values: ArrayLike, units: ArrayLike, rng: np.random.Generator, bounds: tuple[float, float] = (0, 1)
) -> tuple[float, float, float]:
    blocks, weights = resample_units(units, rng)
    means = weights @ np.bincount(blocks, np.asarray(values, dtype=float)) / (weights @ np.bincount(blocks))
    return estimate(means, weights.shape[1], bounds)


def share_estimate(hits: ArrayLike, units: ArrayLike, rng: np.random.Generator) -> tuple[float, float, float]:
    """As `mean_estimate`, but never narrower than Clopper-Pearson on the units, whose patches may all go together."""
    share, low, high = mean_estimate(hits, units, rng)
    sizes = np.bincount(BlockDesign.of(len(np.asarray(units)), 0, units, []).blocks)
    n = sizes.sum() ** 2 / (sizes**2).sum()  # Kish's effective number, since large units weigh more
    exact = Share(share * n, n)
    return share, float(np.fmin(low, exact.lower(TAIL))), float(np.fmax(high, exact.upper(TAIL)))


def columns(name: str, values: tuple[float, float, float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
