"""Permutation tests on scores, labels and ranks."""

import numpy as np
from numpy.typing import ArrayLike

from scanshift.stats.design import BlockDesign, Rng
from scanshift.stats.permutation import PermutationResult, as_samples, permute, unchanged

STEP_ELEMENTS = 1_000_000  # of arrangements by blocks, that are turned into floats at once
WALK_ELEMENTS = 40_000_000
STRIP = 64  # rows that are transposed together, and fit the processor's cache

Walk = tuple[np.ndarray, np.ndarray]  # the block of each score in rising order, and whether a tie ends there


def _walks(pooled: np.ndarray, blocks: np.ndarray) -> list[Walk]:
    """One for each column. Columns in the same or the opposite order, as of two classes, give the same distance."""
    walks, seen = [], set()
    for scores in pooled.T:
        ranks = np.unique(scores, return_inverse=True)[1]
        if ranks.tobytes() not in seen:
            seen |= {ranks.tobytes(), (ranks.max() - ranks).tobytes()}
            order = np.argsort(ranks, kind="stable")
            walks.append((blocks[order], np.diff(ranks[order], append=-1) != 0))
    return walks


def _steps(in_x: np.ndarray, m: np.ndarray, total: int) -> tuple[np.ndarray, int]:
    """The gap between the CDFs, times m n, rises by n at a score of x and falls by m at one of y.

    Returns those steps (blocks x arrangements) in the smallest integers that hold any gap, and their unit.
    """
    unit = int(np.gcd.reduce(m, initial=total))
    steps = np.empty(in_x.shape[::-1], np.min_scalar_type(-1 - max(total, (m * (total - m)).max()) // unit))
    for start in range(0, len(in_x), STRIP):
        steps[:, start : start + STRIP] = in_x[start : start + STRIP].T
    steps *= total // unit
    steps -= (m // unit).astype(steps.dtype)
    return steps, unit


def _largest_gap(walk: Walk, steps: np.ndarray) -> np.ndarray:
    """How far the sum of `steps` (blocks x arrangements) strays from 0. All arrangements take each step at once."""
    gap, highest, lowest = np.zeros((3, steps.shape[1]), steps.dtype)
    for block, ends_tie in zip(*(part.tolist() for part in walk), strict=True):
        gap += steps[block]
        if ends_tie:
            np.maximum(highest, gap, out=highest)
            np.minimum(lowest, gap, out=lowest)
    return np.maximum(highest, -lowest)


def ks_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    groups_x: ArrayLike | None = None,
    groups_y: ArrayLike | None = None,
    n_resamples: int = 9999,
    rng: Rng = None,
) -> PermutationResult:
    """Test by the Kolmogorov-Smirnov distance. With a column for each class, the largest distance counts."""
    a, b = as_samples(x, y)
    design = BlockDesign.of(len(a), len(b), groups_x, groups_y)
    total, sizes = len(design.blocks), design.sizes
    walks = _walks(np.concatenate([a, b]), design.blocks)

    def distance(in_x: np.ndarray) -> np.ndarray:
        m = np.einsum("ij,j->i", in_x, sizes).astype(np.int64)
        steps, unit = _steps(in_x, m, total)
        return np.max([_largest_gap(walk, steps) for walk in walks], axis=0) * float(unit) / (m * (total - m))

    def statistic(in_x: np.ndarray) -> np.ndarray:
        parts = np.array_split(in_x, -(-in_x.size // WALK_ELEMENTS))
        return np.concatenate([distance(part) for part in parts if len(part)])

    return unchanged(design, a, b, n_resamples) or permute(statistic, design, n_resamples, rng)


def _summed(in_x: np.ndarray, counts: np.ndarray) -> np.ndarray:
    step = max(1, STEP_ELEMENTS // len(counts))
    return np.concatenate([in_x[i : i + step].astype(float) @ counts for i in range(0, len(in_x), step)])


def chi2_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    groups_x: ArrayLike | None = None,
    groups_y: ArrayLike | None = None,
    n_resamples: int = 9999,
    rng: Rng = None,
) -> PermutationResult:
    """Test whether two samples of labels differ in their shares, by Pearson's chi-squared."""
    a, b = np.asarray(x), np.asarray(y)
    if a.ndim != 1 or b.ndim != 1 or not len(a) or not len(b):
        raise ValueError(f"x and y must be non-empty lists of labels; found shapes {a.shape} and {b.shape}.")
    design = BlockDesign.of(len(a), len(b), groups_x, groups_y)
    labels, codes = np.unique(np.concatenate([a, b]), return_inverse=True)
    counts = np.zeros((design.n_blocks, len(labels)))
    np.add.at(counts, (design.blocks, codes), 1)
    totals = counts.sum(axis=0)

    def statistic(in_x: np.ndarray) -> np.ndarray:
        seen = _summed(in_x, counts)
        share = seen.sum(axis=1) / totals.sum()
        return ((seen - share[:, None] * totals) ** 2 / totals).sum(axis=1) / (share * (1 - share))

    return unchanged(design, a, b, n_resamples) or permute(statistic, design, n_resamples, rng)


def rank_sum_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    groups_x: ArrayLike | None = None,
    groups_y: ArrayLike | None = None,
    n_resamples: int = 9999,
    rng: Rng = None,
) -> PermutationResult:
    """Wilcoxon's rank-sum test, two-sided. The statistic is the absolute rank-biserial correlation."""
    a, b = as_samples(x, y)
    if a.shape[1] != 1:
        raise ValueError(f"The rank-sum test takes one value for each observation, not {a.shape[1]}.")
    design = BlockDesign.of(len(a), len(b), groups_x, groups_y)
    rank_sums = np.bincount(design.blocks, midranks(np.concatenate([a, b])[:, 0]))

    def statistic(in_x: np.ndarray) -> np.ndarray:
        m = in_x @ design.sizes
        wins = in_x @ rank_sums - m * (m + 1) / 2
        return np.abs(2 * wins / (m * (len(design.blocks) - m)) - 1)

    return permute(statistic, design, n_resamples, rng)


def midranks(values: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[codes]
