"""PAD* from a discriminator's predictions."""

from collections.abc import Sequence

import numpy as np

from scanshift.base.rows.features import PadRow, PadScanner
from scanshift.stats.classification import balanced_scores, confusion, confusions
from scanshift.stats.intervals import estimate, resample_units


def pad_scores(
    truth: np.ndarray, predicted: np.ndarray, units: np.ndarray, n_scanners: int, rng: np.random.Generator
) -> PadRow:
    """1 where every patch's scanner is recognised, and about 0 where the discriminator guesses."""
    blocks, weights = resample_units(units, rng)
    matrices = confusions(truth, predicted, n_scanners, blocks, weights)
    accuracy, f1 = balanced_scores(matrices)
    missed = 1 - np.diag(matrices[0]) / matrices[0].sum(axis=1)
    pad, low, high = estimate(1 - (1 - accuracy) / (1 - 1 / n_scanners), weights.shape[1])
    return {
        "pad": pad,
        "pad_low": low,
        "pad_high": high,
        "error": 1 - accuracy[0],
        "macro_f1": f1[0],
        "fnr_sd": missed.std(ddof=1),
        "n_patches": len(truth),
        "n_units": weights.shape[1],
    }


def scanner_scores(truth: np.ndarray, predicted: np.ndarray, scanners: Sequence[str]) -> list[PadScanner]:
    counts = confusion(truth, predicted, len(scanners))
    return [
        {
            "scanner": name,
            "fnr": 1 - hit / true,
            "fdr": 1 - hit / said if said else np.nan,
            "f1": 2 * hit / (true + said),
        }
        for name, hit, true, said in zip(scanners, np.diag(counts), counts.sum(axis=1), counts.sum(axis=0), strict=True)
    ]
