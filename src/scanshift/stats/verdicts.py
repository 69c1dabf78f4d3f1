"""From a family of raw p-values to verdicts."""

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.terms import ShiftVerdict

SHIFT = ShiftVerdict.SHIFT
NO_EVIDENCE = ShiftVerdict.NO_EVIDENCE
TOO_FEW = ShiftVerdict.TOO_FEW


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
