"""The permutation engine behind every test, and the verdicts of a family of tests."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.terms import ShiftVerdict
from scanshift.stats.design import BlockDesign, Rng, count_arrangements, smallest_p

# Maps arrangements (rows of booleans: is this block in x?) to one value each. Large means different.
Statistic = Callable[[np.ndarray], np.ndarray]

# Arrangements that tie in exact arithmetic differ by rounding; counting them as smaller would shrink p.
TIE_TOLERANCE = 1e-9
SHIFT = ShiftVerdict.SHIFT
NO_EVIDENCE = ShiftVerdict.NO_EVIDENCE
TOO_FEW = ShiftVerdict.TOO_FEW


@dataclass(frozen=True)
class PermutationResult:
    statistic: float
    pvalue: float
    pvalue_floor: float  # the smallest p that this design and number of resamples can give
    exact: bool  # whether every arrangement was enumerated
    null_distribution: np.ndarray = field(repr=False)

    @property
    def null_q95(self) -> float:
        """The distance that the choice of specimens alone stays under 95% of the time."""
        return float(np.quantile(self.null_distribution, 0.95))


def permute(statistic: Statistic, design: BlockDesign, n_resamples: int, rng: Rng) -> PermutationResult:
    if n_resamples < 1:
        raise ValueError(f"n_resamples must be at least 1, not {n_resamples}.")
    shape = design.pairs, design.only_x, design.only_y
    exact = count_arrangements(*shape) <= n_resamples
    if exact:
        batches = design.every_arrangement()
    else:
        batches = design.random_arrangements(n_resamples, np.random.default_rng(rng))
    # The observed arrangement rides with the first batch, which saves a statistic one pass over the data.
    first = statistic(np.vstack([design.observed, next(batches)]))
    observed, null = float(first[0]), np.concatenate([first[1:], *map(statistic, batches)])

    as_large = np.count_nonzero(null >= observed - TIE_TOLERANCE * max(1.0, abs(observed)))
    extra = 0 if exact else 1
    floor = max(smallest_p(*shape), extra / (n_resamples + 1))
    pvalue = max(floor, (as_large + extra) / (len(null) + extra))
    return PermutationResult(observed, float(pvalue), floor, exact, null)


def unchanged(design: BlockDesign, x: np.ndarray, y: np.ndarray, n_resamples: int) -> PermutationResult | None:
    """The result for a sample against itself, where no arrangement has any distance and none need be drawn."""
    same_units = len(x) == len(y) and np.array_equal(design.blocks[: len(x)] + design.pairs, design.blocks[len(x) :])
    if n_resamples < 1 or design.only_x or design.only_y or not (same_units and np.array_equal(x, y)):
        return None
    exact = 2**design.pairs <= n_resamples
    floor = max(smallest_p(design.pairs, 0, 0), 0 if exact else 1 / (n_resamples + 1))
    return PermutationResult(0.0, 1.0, floor, exact, np.zeros(min(2**design.pairs, n_resamples)))


def as_samples(x: ArrayLike, y: ArrayLike, *, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Two finite matrices of observations by variables."""
    a, b = (np.asarray(sample) for sample in (x, y))
    a, b = (sample if sample.dtype.kind == "f" else sample.astype(float) for sample in (a, b))
    a, b = (sample[:, None] if sample.ndim == 1 else sample for sample in (a, b))
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1] or not a.shape[1]:
        raise ValueError(f"x and y need the same columns; their shapes are {a.shape} and {b.shape}.")
    if min(len(a), len(b)) < least:
        raise ValueError(f"Each sample needs at least {least} observations; found {len(a)} and {len(b)}.")
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise ValueError("x and y must be finite; found NaN or infinity.")
    return a, b


def holm(pvalues: ArrayLike) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    raw = np.asarray(pvalues, dtype=float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return adjusted


def verdict(p_adjusted: float, p_floor: float, family_size: int, alpha: float) -> ShiftVerdict:
    if p_adjusted <= alpha:
        return SHIFT
    return TOO_FEW if p_floor * family_size > alpha else NO_EVIDENCE
