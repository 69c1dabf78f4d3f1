"""From scores to calls, and the rules that an acceptance test applies to them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.errors import InputError

ALPHA = 0.05
FAILED = -1  # the call of a scan that gave no score
MAX_CHANGED = 0.05
MAX_CHANGED_PER_CALL = 0.15
MAX_LOSS = 0.05
MAX_LOOKS = 20
MAX_CUTOFFS = 20

Cutoff = float | Sequence[float] | None


def cutoffs_of(cutoff: Cutoff) -> np.ndarray:
    return np.sort(np.atleast_1d(np.asarray([] if cutoff is None else cutoff, dtype=float)))


@dataclass(frozen=True)
class Rules:
    """What counts as a change, and how much of it is acceptable. `acceptance_test` describes each field."""

    cutoff: Cutoff = None
    tolerance: float | None = None
    max_changed: float = MAX_CHANGED
    max_changed_per_call: float = MAX_CHANGED_PER_CALL
    max_loss: float | None = None
    beyond_repeats: bool = False
    looks: int = 1

    def __post_init__(self) -> None:
        margins = {name: getattr(self, name) for name in ("max_changed", "max_changed_per_call", "max_loss")}
        problems = [
            f"The margin {name} is {margin:g}. It must be a share above 0 and below 1, such as 0.05 for 5%."
            for name, margin in margins.items()
            if margin is not None and not 0 < margin < 1
        ]
        cutoffs = self.cutoffs
        if not np.isfinite(cutoffs).all() or len(set(cutoffs)) < len(cutoffs) or len(cutoffs) > MAX_CUTOFFS:
            problems.append(f"The cut-offs must be at most {MAX_CUTOFFS} different numbers, not {self.cutoff}.")
        if self.tolerance is not None and not 0 <= self.tolerance < np.inf:
            problems.append(f"The tolerance is {self.tolerance:g}. It must be 0 or more, in the scores' own unit.")
        if not isinstance(self.looks, Integral) or not 1 <= self.looks <= MAX_LOOKS:
            problems.append(f"The number of looks is {self.looks}. It must be a whole number from 1 to {MAX_LOOKS}.")
        if problems:
            raise InputError(*problems)

    @classmethod
    def given(cls, **options: Any) -> "Rules":
        """From a command's parameters. None keeps a default, and parameters that are no rule are ignored."""
        return cls(**{own.name: options[own.name] for own in fields(cls) if options.get(own.name) is not None})

    @property
    def cutoffs(self) -> np.ndarray:
        return cutoffs_of(self.cutoff)

    @property
    def alpha(self) -> float:
        """The chance of a false pass that one look may use."""
        return ALPHA / self.looks


def as_scores(scores: ArrayLike) -> np.ndarray:
    """Floats keep their precision, since 0.7 in single precision lies below 0.7 in double."""
    values = np.asarray(scores)
    return values if values.dtype.kind == "f" else values.astype(float)


def failed_scans(scores: np.ndarray) -> np.ndarray:
    return np.isnan(scores) if scores.ndim == 1 else np.isnan(scores).any(axis=1)


def count_calls(scores: np.ndarray, cutoff: Cutoff) -> int:
    """How many different calls there can be. A measurement without a cut-off has one."""
    if scores.ndim == 2 and not len(cutoffs_of(cutoff)):
        return scores.shape[1]
    return len(cutoffs_of(cutoff)) + 1


def calls_of(scores: ArrayLike, cutoff: Cutoff = None) -> np.ndarray:
    """The call of each score: how many cut-offs it reaches, or `FAILED` for NaN.

    Parameters
    ----------
    scores : shape (n,), or (n, classes) for class probabilities
    cutoff : one number, or several for grades. Without one, probabilities give the likeliest class.
        With one, there must be two classes, and it applies to the second.

    >>> calls_of([0.2, 0.31, float("nan")], 0.31).tolist()
    [0, 1, -1]
    """
    values, cutoffs = as_scores(scores), cutoffs_of(cutoff)
    if values.ndim == 2 and not len(cutoffs):
        return np.where(failed_scans(values), FAILED, values.argmax(axis=1))
    if values.ndim == 2 and values.shape[1] != 2:
        raise InputError(f"A cut-off applies to one score, and there are {values.shape[1]} classes. Name its class.")
    score = values if values.ndim == 1 else values[:, 1]
    return np.where(failed_scans(values), FAILED, np.searchsorted(cutoffs.astype(values.dtype), score, side="right"))


def moved(reference: np.ndarray, new: np.ndarray, tolerance: float) -> np.ndarray:
    """+1 where a score rose by more than the tolerance, and -1 where it fell. Of classes, any move gives +1."""
    rounding = 4 * np.spacing(np.maximum(abs(reference), abs(new)))  # 0.4 - 0.3 is a little above 0.1
    beyond = abs(new - reference) > tolerance + rounding
    if reference.ndim == 2:
        return beyond.any(axis=1).astype(int)
    return np.where(beyond, np.sign(new - reference), 0).astype(int)


def changed_calls(reference: ArrayLike, new: ArrayLike, rules: Rules) -> np.ndarray:
    """Whether each case changed its call, moved by more than the tolerance, or failed on the new scanner.

    >>> changed_calls([0.2, 0.4], [0.3, 0.3], Rules(cutoff=0.31)).tolist()
    [False, True]
    """
    before, after = as_scores(reference), as_scores(new)
    changed = calls_of(before, rules.cutoff) != calls_of(after, rules.cutoff)
    if rules.tolerance is not None:
        changed |= moved(before, after, rules.tolerance) != 0
    return changed
