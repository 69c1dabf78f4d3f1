"""From scores to calls, and the rules that an acceptance test applies to them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.acceptance_terms import DEFAULT_MARGINS, Check
from scanshift.base.errors import InputError

ALPHA = 0.05
FAILED = -1  # the call of a scan that gave no score
MAX_CHANGED: float = DEFAULT_MARGINS["max_changed"]
MAX_CHANGED_PER_CALL: float = DEFAULT_MARGINS["max_changed_per_call"]
MAX_LOSS: float = DEFAULT_MARGINS["max_loss"]
MAX_LOOKS = 20
MAX_CUTOFFS = 20

Cutoff = float | Sequence[float] | None


def cutoffs_of(cutoff: Cutoff) -> np.ndarray:
    return np.sort(np.atleast_1d(np.asarray([] if cutoff is None else cutoff, dtype=float)))


@dataclass(frozen=True)
class Rules:
    """What counts as a change, and how much of it is acceptable. `scanshift.study.protocol` describes the fields."""

    cutoff: Cutoff = None
    tolerance: float | None = None
    max_changed: float = MAX_CHANGED
    max_changed_per_call: float = MAX_CHANGED_PER_CALL
    max_loss: float | None = None
    beyond_repeats: bool = False
    looks: int = 1
    max_to_positive: float | None = None
    max_to_negative: float | None = None
    grades: tuple[str, ...] = ()  # with names, all but the first criterion count only major changes
    major_steps: int = DEFAULT_MARGINS["major_steps"]
    major_boundaries: tuple[int, ...] = ()  # the numbers of the grades just above them
    max_major: float = DEFAULT_MARGINS["max_major"]
    max_any_grade: float = DEFAULT_MARGINS["max_any_grade"]
    unit: str | None = None
    value_range: tuple[float, float] | None = None
    relative_tolerance: float | None = None  # needs a `tolerance`, which may be 0
    max_bias: tuple[float, ...] = ()
    bias_window: float | None = None
    regression: str = "passing_bablok"
    by_patient: bool = False
    must_pass: tuple[str, ...] = ()  # subgroups, by name
    require: tuple[Check, ...] = ()
    sequential: bool = False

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

    def tolerance_at(self, value: Any) -> Any:
        """The largest difference from a reference's value that is no change."""
        return np.maximum(self.tolerance or 0, (self.relative_tolerance or 0) * np.abs(value))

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


def moved(reference: np.ndarray, new: np.ndarray, tolerance: float | np.ndarray) -> np.ndarray:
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
        changed |= moved(before, after, rules.tolerance_at(before)) != 0
    return changed


def is_major(before: np.ndarray, after: np.ndarray, rules: Rules) -> np.ndarray:
    """Of two grades by their numbers. A failed scan may hide any change, and of two grades every change is major.

    >>> is_major(np.array([0, 1, 2]), np.array([1, 2, 4]), Rules(major_boundaries=(1,))).tolist()
    [True, False, True]
    """
    steps = 1 if len(rules.grades) == 2 else rules.major_steps
    major = (abs(after - before) >= steps) | (after == FAILED)
    for boundary in rules.major_boundaries:
        major |= (before >= boundary) != (after >= boundary)
    return major
