"""Count patients for each criterion of an acceptance test.

Every criterion is counted twice: at its worst, where a failed scan is a changed or wrong call, for the upper limit;
and at its best, where it is not, for the lower.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from scanshift.base.acceptance_terms import Kind
from scanshift.stats.calls import FAILED, MAX_LOSS, Rules, count_calls
from scanshift.stats.limits import Difference, PairedDifference, Share, Tally

if TYPE_CHECKING:
    from scanshift.stats.questions import Question

UNLABELLED = -1


@dataclass(frozen=True)
class Counts:
    """A criterion before its limits. One that holds in two directions has a tally for each."""

    kind: Kind
    call: int | None
    margin: float
    worst: tuple[Tally, ...]
    best: tuple[Tally, ...]
    question: "Question | None" = None  # None for other cases, which have no change of their own


@dataclass(frozen=True)
class ScannerCases:
    """One scanner's cases."""

    scores: np.ndarray
    calls: np.ndarray
    units: np.ndarray  # each case's patient, numbered from 0
    labels: np.ndarray  # the true call, or UNLABELLED
    patches: bool
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)  # by name, which cases are in it

    @property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    @property
    def everything(self) -> np.ndarray:
        return np.ones(len(self.units), dtype=bool)

    def _fractions(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each patient's sum of `values` among some cases, over their number; for patches, over all the patient's."""
        sizes = np.bincount(self.units, self.everything if self.patches else among)
        return np.bincount(self.units, values * among) / np.maximum(sizes, 1)

    def share(self, hits: np.ndarray, among: np.ndarray) -> Share:
        return Share(float(self._fractions(hits, among).sum()), float(self._fractions(among, among).sum()))

    def difference(self, first: np.ndarray, second: np.ndarray, among: np.ndarray) -> PairedDifference:
        own = self._fractions(first.astype(float) - second, among)
        up, down = float(own[own > 0].sum()), float(abs(own[own < 0]).sum())
        return PairedDifference(up, down, float(self._fractions(among, among).sum()))


def errors(cohort: ScannerCases, kind: Kind, call: int) -> tuple[np.ndarray, np.ndarray]:
    """Which calls count against sensitivity or specificity, a failed scan included, and among which cases."""
    if kind == Kind.SENSITIVITY_LOSS:
        return cohort.calls != call, cohort.labels == call
    return (cohort.calls == call) | (cohort.calls == FAILED), (cohort.labels != call) & (cohort.labels != UNLABELLED)


def losses(reference: ScannerCases, new: ScannerCases, rules: Rules, *, paired: bool) -> list[Counts]:
    """Of the positive call; or with more than two calls, of each against the rest."""
    n_calls, found = count_calls(reference.scores, rules.cutoff), []
    failed = new.calls == FAILED
    for call in range(n_calls) if n_calls > 2 else range(1, n_calls):
        for kind in (Kind.SENSITIVITY_LOSS, Kind.SPECIFICITY_LOSS):
            (before, among), (after, among_new) = errors(reference, kind, call), errors(new, kind, call)
            worst: Tally
            best: Tally
            if paired:
                worst = reference.difference(after, before, among)
                best = reference.difference(np.where(failed, before, after), before, among)
            else:
                worst = Difference(new.share(after, among_new), reference.share(before, among))
                best = Difference(new.share(after & ~failed, among_new), reference.share(before, among))
            found.append(Counts(kind, call, rules.max_loss or MAX_LOSS, (worst,), (best,)))
    return found
