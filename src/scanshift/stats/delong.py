"""DeLong's test for two correlated ROC curves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from scanshift.stats.univariate import midranks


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
