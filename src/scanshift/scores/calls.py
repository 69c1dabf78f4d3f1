"""A model's scores and calls, from a frame of its outputs.

The frame has `logit_k` for each class. It may also have `score_0`: the model's own score, on the scale of its cut-off.
"""

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from scanshift.base.tables import matrix
from scanshift.stats.calls import calls_of


def scores_of(logits: np.ndarray, cutoff: float | None) -> np.ndarray:
    """Each class's probability, or with a cut-off the second class's alone."""
    probabilities = softmax(logits.astype(np.float64), axis=1)
    return probabilities if cutoff is None else probabilities[:, 1]


def scores_in(frame: pd.DataFrame, cutoff: float | None) -> np.ndarray:
    if cutoff is not None and "score_0" in frame and frame["score_0"].notna().any():
        return frame["score_0"].to_numpy()
    return scores_of(matrix(frame, "logit"), cutoff)


def calls_in(frame: pd.DataFrame, cutoff: float | None) -> np.ndarray:
    """The number of each row's class: the likeliest, or the side of the cut-off."""
    if cutoff is None:
        return matrix(frame, "logit").argmax(axis=1)
    return calls_of(scores_in(frame, cutoff), cutoff)


def centred(logits: np.ndarray, cutoff: float | None) -> np.ndarray:
    """Logits whose two classes are equally likely at the cut-off, so that confidence is the distance from it."""
    if cutoff is None or not 0 < cutoff < 1:
        return logits
    return logits - np.array([0, logit(cutoff)])
