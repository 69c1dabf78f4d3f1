"""A stored map of scores on rows of numbers, so that they give what was validated and stay within their range."""

import numpy as np
import pandas as pd

from scanshift.correction.folder import FittedFor
from scanshift.transforms.base import Correction

Limits = tuple[float, float | None]  # a measurement's lowest value, and its highest if it has one
PERCENT = (0, 100)


def _about_their_means(correction: Correction, values: np.ndarray, scans: np.ndarray) -> np.ndarray:
    """Move each scan's rows together, so that their mean is the corrected mean, which is what was validated.

    Probabilities keep their order within a scan, and are drawn together as far as they must to stay from 0 to 1.
    """
    means = pd.DataFrame(values).groupby(scans).transform("mean").to_numpy().reshape(values.shape)
    wanted = correction.transform(means)
    if "floor" not in correction.state:
        return wanted + values - means
    correction.transform(values)  # refuses rows outside 0 to 1, which their mean might hide
    if values.ndim == 1:
        shares, wanted_shares = np.column_stack([means, 1 - means]), np.column_stack([wanted, 1 - wanted])
    else:
        shares, wanted_shares = means, wanted
    spread = np.divide(wanted_shares, shares, out=np.ones_like(shares), where=shares > 0).min(axis=1).clip(max=1)
    return (wanted + (values - means) * (spread if values.ndim == 1 else spread[:, None])).clip(0, 1)


def range_of(scores: np.ndarray) -> Limits | None:
    """What a measurement's values suggest: never negative, and a percentage if none exceeds 100.

    Scores from 0 to 1 need none, since they are corrected as logits.
    """
    if (scores < 0).any() or not (scores > 1).any():
        return None
    return (0, None) if (scores > PERCENT[1]).any() else PERCENT


def within(limits: Limits, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A value that lay outside the limits already shows that they do not hold for it."""
    low, high = limits[0], np.inf if limits[1] is None else limits[1]
    return np.where((before < low) | (before > high), after, after.clip(low, high))


def corrected_rows(
    correction: Correction, origin: FittedFor, values: np.ndarray, scans: np.ndarray, *, clip: bool = True
) -> np.ndarray:
    """`values` is rows x columns: one score, or a probability for each of the origin's classes."""
    as_fitted = values
    if values.shape[1] == 1:
        as_fitted = np.hstack([1 - values, values]) if len(origin.classes) == 2 else values[:, 0]
    if origin.aggregate == "mean":
        corrected = _about_their_means(correction, as_fitted, scans)
    else:
        corrected = correction.transform(as_fitted)
    corrected = corrected.reshape(len(values), -1)[:, -values.shape[1] :]
    return within(origin.score_range, values, corrected) if clip and origin.score_range else corrected
