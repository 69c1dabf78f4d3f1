"""Permutation tests on scores, labels and ranks."""

import numpy as np
from numpy.typing import ArrayLike

from scanshift.stats.design import Design, Rng
from scanshift.stats.permutation import PermutationResult, as_samples, permute

STEP_ELEMENTS = 1_000_000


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
    design = Design.of(len(a), len(b), groups_x, groups_y)
    total, sizes = len(design.blocks), design.sizes
    columns = []
    for scores in np.concatenate([a, b]).T:
        order = np.argsort(scores, kind="stable")
        ends = np.flatnonzero(np.diff(scores[order], append=np.inf))  # CDFs are compared after each tie
        columns.append((design.blocks[order], ends))

    def distance(in_x: np.ndarray) -> np.ndarray:
        m = in_x @ sizes
        gaps = []
        for blocks, ends in columns:
            seen_x = np.cumsum(in_x[:, blocks], axis=1, dtype=np.int32)[:, ends]
            gaps.append(np.abs(seen_x * float(total) - m[:, None] * (ends + 1)).max(axis=1))
        return np.max(gaps, axis=0) / (m * (total - m))

    def statistic(in_x: np.ndarray) -> np.ndarray:
        step = max(1, STEP_ELEMENTS // total)
        return np.concatenate([distance(in_x[i : i + step]) for i in range(0, len(in_x), step)])

    return permute(statistic, design, n_resamples, rng)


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
    design = Design.of(len(a), len(b), groups_x, groups_y)
    labels, codes = np.unique(np.concatenate([a, b]), return_inverse=True)
    counts = np.zeros((design.n_blocks, len(labels)))
    np.add.at(counts, (design.blocks, codes), 1)
    totals = counts.sum(axis=0)

    def statistic(in_x: np.ndarray) -> np.ndarray:
        seen = in_x @ counts
        share = seen.sum(axis=1) / totals.sum()
        return ((seen - share[:, None] * totals) ** 2 / totals).sum(axis=1) / (share * (1 - share))

    return permute(statistic, design, n_resamples, rng)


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
    design = Design.of(len(a), len(b), groups_x, groups_y)
    rank_sums = np.bincount(design.blocks, midranks(np.concatenate([a, b])[:, 0]))

    def statistic(in_x: np.ndarray) -> np.ndarray:
        m = in_x @ design.sizes
        wins = in_x @ rank_sums - m * (m + 1) / 2
        return np.abs(2 * wins / (m * (len(design.blocks) - m)) - 1)

    return permute(statistic, design, n_resamples, rng)


def midranks(values: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[codes]
