"""Scores of a classifier, computed for many bootstrap replicates at once, and DeLong's test for two AUCs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import logsumexp, ndtr, softmax

from scanshift.stats.univariate import midranks

CALIBRATION_BINS = 15
FEW_BLOCKS = 200
RANKED_TOGETHER = 2_000_000  # distinct scores by replicates


def log_odds(logits: np.ndarray) -> np.ndarray:
    """Each class against the rest. It orders patches as softmax does, without saturating into ties."""
    logits = logits.astype(np.float64)
    rest = [logsumexp(np.delete(logits, k, axis=1), axis=1) for k in range(logits.shape[1])]
    return logits - np.stack(rest, axis=1)


def confusions(
    truth: np.ndarray, predicted: np.ndarray, n_classes: int, blocks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A true-by-predicted matrix of counts for each row of block weights."""
    counts = np.zeros((weights.shape[1], n_classes, n_classes))
    np.add.at(counts, (blocks, truth, predicted), 1)
    return np.tensordot(weights, counts, axes=1)


def confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def balanced_scores(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Accuracy and F1 as on a sample with equally many patches of each class that the first matrix has."""
    present = np.flatnonzero(matrices[0].sum(axis=1))
    with np.errstate(invalid="ignore"):
        rates = matrices[:, present] / matrices[:, present].sum(axis=2, keepdims=True)
    recall = rates[:, np.arange(len(present)), present]
    f1 = 2 * recall / (1 + rates.sum(axis=1)[:, present])
    return recall.mean(axis=1), f1.mean(axis=1)


Scored = tuple[np.ndarray, np.ndarray]  # scores, and the block of each


def _wins_by_block(positives: Scored, negatives: Scored, weights: np.ndarray) -> np.ndarray:
    """The weighted number of pairs in the right order, from a table of blocks by blocks. A tie is half a win."""
    n_blocks = weights.shape[1]
    wins = np.zeros((n_blocks, n_blocks))  # by block of the negative, and of the positive
    for block in np.unique(negatives[1]):
        rivals = np.sort(negatives[0][negatives[1] == block])
        beaten = sum(np.searchsorted(rivals, positives[0], side=side) for side in ("left", "right"))
        wins[block] = np.bincount(positives[1], beaten / 2, minlength=n_blocks)
    return np.einsum("ij,ij->i", weights @ wins, weights)


def _wins_by_rank(positives: Scored, negatives: Scored, weights: np.ndarray) -> np.ndarray:
    """The same, in time that grows with the scores and not with the square of the blocks."""
    if len(positives[0]) > len(negatives[0]):  # the rarer side gives fewer levels
        return _wins_by_rank((-negatives[0], negatives[1]), (-positives[0], positives[1]), weights)
    levels, level_of = np.unique(positives[0], return_inverse=True)

    def counts(rows: np.ndarray, blocks: np.ndarray) -> csr_array:
        return csr_array((np.ones(len(rows)), (rows, blocks)), shape=(len(levels) + 1, weights.shape[1]))

    at_level = counts(level_of, positives[1])
    first_beaten = sum(counts(np.searchsorted(levels, negatives[0], side), negatives[1]) for side in ("left", "right"))
    wins, step = [], max(1, RANKED_TOGETHER // len(levels))
    for start in range(0, len(weights), step):
        some = np.ascontiguousarray(weights[start : start + step].T)
        wins.append(np.einsum("ij,ij->j", at_level @ some, np.cumsum(first_beaten @ some, axis=0)) / 2)
    return np.concatenate(wins)


def aucs(
    scores: np.ndarray, truth: np.ndarray, k: int, blocks: np.ndarray, weights: np.ndarray, *, balanced: bool
) -> np.ndarray:
    """The AUC of class `k` against the rest for each row of block weights; NaN without both kinds.

    `balanced` gives each of the other classes the same weight.
    """
    positive = truth == k
    others = np.unique(truth[~positive])
    if not positive.any() or not len(others):
        return np.full(len(weights), np.nan)
    n_blocks = weights.shape[1]
    count_wins = _wins_by_block if n_blocks <= FEW_BLOCKS else _wins_by_rank
    results = []
    for negative in [truth == other for other in others] if balanced else [~positive]:
        wins = count_wins((scores[positive], blocks[positive]), (scores[negative], blocks[negative]), weights)
        m, n = (weights @ np.bincount(blocks[kind], minlength=n_blocks) for kind in (positive, negative))
        with np.errstate(invalid="ignore"):
            results.append(wins / (m * n))
    return np.mean(results, axis=0)


def mean_balanced_auc(odds: np.ndarray, truth: np.ndarray, blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of `aucs(balanced=True)` over the classes that are present, with one pass for each and not each pair.

    A block's rows of one class share a weight, which is divided by the class's total in each replicate.
    """
    present, classes = np.unique(truth, return_inverse=True)
    if len(present) < 2:
        return np.full(len(weights), np.nan)
    cells, cell_of = np.unique(np.column_stack([blocks, classes]), axis=0, return_inverse=True)
    count_wins = _wins_by_block if len(cells) <= FEW_BLOCKS else _wins_by_rank
    totals = weights @ csr_array((np.ones(len(truth)), (blocks, classes)), shape=(weights.shape[1], len(present)))
    shares = np.asfortranarray(weights[:, cells[:, 0]] / np.maximum(totals, 1)[:, cells[:, 1]])
    wins = np.zeros(len(weights))
    for k in present:
        own, cell = truth == k, cell_of.ravel()
        wins += count_wins((odds[own, k], cell[own]), (odds[~own, k], cell[~own]), shares)
    return np.where((totals > 0).all(axis=1), wins / (len(present) * (len(present) - 1)), np.nan)


def roc_curve(scores: np.ndarray, truth: np.ndarray, k: int, points: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates of class `k` against the equally weighted rest, at up to `points` cuts."""
    cuts = np.unique(np.quantile(scores, np.linspace(0, 1, points), method="lower"))[::-1]
    cuts = np.concatenate([[np.inf], cuts])
    rates = {c: (scores[truth == c][:, None] >= cuts).mean(axis=0) for c in np.unique(truth)}
    true_rate = rates.pop(k)
    return np.mean(list(rates.values()), axis=0), true_rate


def calibration_error(logits: np.ndarray, truth: np.ndarray) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of confidence."""
    confidence = softmax(logits.astype(np.float64), axis=1).max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - (logits.argmax(axis=1) == truth))).sum() / len(truth))


@dataclass(frozen=True)
class DeLongResult:
    auc_a: float
    auc_b: float
    statistic: float
    pvalue: float


def delong_test(positive: ArrayLike, scores_a: ArrayLike, scores_b: ArrayLike) -> DeLongResult:
    """Compare the AUCs of two scorings of the same independent cases, two-sided.

    The p-value is NaN where the AUCs differ but the variance of their difference is estimated as zero.
    """
    truth = np.asarray(positive, dtype=bool)
    m, n = int(truth.sum()), int((~truth).sum())
    if min(m, n) < 2:
        raise ValueError(f"DeLong's test needs two cases of each kind; found {m} positive and {n} negative.")
    wins, losses = [], []
    for scores in (np.asarray(scores_a, dtype=float), np.asarray(scores_b, dtype=float)):
        if scores.shape != truth.shape or not np.isfinite(scores).all():
            raise ValueError("Each scoring needs one finite score for each case.")
        ranks = midranks(scores)
        wins.append((ranks[truth] - midranks(scores[truth])) / n)
        losses.append((ranks[~truth] - midranks(scores[~truth])) / m)
    auc_a, auc_b = (float(part.mean()) for part in wins)
    variance = np.var(wins[0] - wins[1], ddof=1) / m + np.var(losses[0] - losses[1], ddof=1) / n
    degenerate = 0.0 if np.isclose(auc_a, auc_b) else np.nan
    z = float((auc_a - auc_b) / np.sqrt(variance)) if variance > 1e-20 else degenerate
    return DeLongResult(auc_a, auc_b, z, float(2 * ndtr(-abs(z))))
