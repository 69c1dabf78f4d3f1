"""What a slide-level model's numbers mean, and the logits and scores that follow from them."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from scipy.special import softmax

SUM_TOLERANCE = 1e-3
TAKEN_FOR_SIGMOIDS = (
    "gives numbers that stayed within 0 to 1 in all trials, and no softmax. Each is taken for its class's own "
    "probability, as a sigmoid gives it."
)
SMALLEST_PROBABILITY = 1e-30  # a saturated output still gets a finite logit


class Output(StrEnum):
    LOGITS = "logits"  # one for each class, or one for the second of two
    PROBABILITIES = "probabilities"  # likewise
    SIGMOIDS = "sigmoids"  # for each class a probability of its own, so that they need not sum to 1
    SCORE = "score"  # one number on any scale, which only a cut-off turns into a call


def are_sigmoids(values: np.ndarray) -> bool:
    """Of trials that were spread widely enough for a logit to leave the range 0 to 1."""
    return bool(len(values) and ((values >= 0) & (values <= 1)).all() and np.ptp(values, axis=0).min() > 0)


def are_probabilities(values: np.ndarray) -> bool:
    """`values` is slides x outputs."""
    in_range = bool(((values >= 0) & (values <= 1 + SUM_TOLERANCE)).all())
    if values.shape[1] == 1:
        return in_range
    return in_range and bool(np.allclose(values.sum(axis=1), 1, atol=SUM_TOLERANCE))


def as_logits(values: np.ndarray, output: Output) -> np.ndarray:
    """Slides x classes. A score stands in for the second class's logit, which keeps the order of slides."""
    values = values.astype(np.float64)
    if output == Output.SIGMOIDS and values.shape[1] == 2:  # the cut-off meets the second as it is
        values = values[:, 1:]
    if output in (Output.PROBABILITIES, Output.SIGMOIDS):
        if values.shape[1] == 1:
            values = np.hstack([1 - values, values])
        return np.log(np.maximum(values, SMALLEST_PROBABILITY))
    if values.shape[1] == 1:
        return np.hstack([np.zeros_like(values), values])
    return values


def as_scores(values: np.ndarray, output: Output) -> np.ndarray:
    """A score for each slide (the second class's), or slides x classes of probabilities if there are more."""
    if output == Output.LOGITS or (output == Output.SIGMOIDS and values.shape[1] > 2):
        scores = softmax(as_logits(values, output), axis=1)
    else:
        scores = values.astype(str).astype(np.float64)  # as they print, so that a score at the cut-off stays there
    return scores[:, -1] if scores.shape[1] <= 2 else scores


def caution_about(model: str, output: Output, cutoffs: Sequence[float]) -> str | None:
    """The start of a warning, where a cut-off that may be meant for a probability meets a number that is none."""
    if output != Output.SCORE or not len(cutoffs) or not all(0 < cutoff < 1 for cutoff in cutoffs):
        return None
    return (
        f"{model} gives one number that can lie outside 0 to 1, and the cut-off is applied to that number as it is. "
        "If it is a logit and the cut-off a probability,"
    )
