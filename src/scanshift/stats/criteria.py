"""Count patients for each criterion of an acceptance test.

Every criterion is counted twice: at its worst, where a failed scan is a changed or wrong call, for the upper limit;
and at its best, where it is not, for the lower.
"""

from dataclasses import dataclass

import numpy as np

from scanshift.base.acceptance_terms import Kind
from scanshift.stats.calls import FAILED, MAX_LOSS, Rules, changed_calls, count_calls, failed_scans, moved
from scanshift.stats.limits import Difference, PairedDifference, Share, Tally

UNLABELLED = -1


@dataclass(frozen=True)
class Counts:
    """A criterion before its limits. One that holds in two directions has a tally for each."""

    kind: Kind
    call: int | None
    margin: float
    worst: tuple[Tally, ...]
    best: tuple[Tally, ...]


@dataclass(frozen=True)
class ScannerCases:
    """One scanner's cases."""

    scores: np.ndarray
    calls: np.ndarray
    units: np.ndarray  # each case's patient, numbered from 0
    labels: np.ndarray  # the true call, or UNLABELLED
    patches: bool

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


def _subsets(reference: ScannerCases, rules: Rules) -> list[tuple[int | None, np.ndarray, float]]:
    """All cases, and then those of each of the reference's calls, with the margin for them."""
    n_calls = count_calls(reference.scores, rules.cutoff)
    calls = range(n_calls) if n_calls > 1 else ()
    per_call = [(call, reference.calls == call, rules.max_changed_per_call) for call in calls]
    return [(None, reference.everything, rules.max_changed), *per_call]


def changes(reference: ScannerCases, new: ScannerCases, rules: Rules) -> list[Counts]:
    changed, found = changed_calls(reference.scores, new.scores, rules), []
    for call, among, margin in _subsets(reference, rules):
        worst, best = reference.share(changed, among), reference.share(changed & (new.calls != FAILED), among)
        found.append(Counts(Kind.CHANGED if call is None else Kind.CHANGED_IN_CALL, call, margin, (worst,), (best,)))
    return found


def excesses(reference: ScannerCases, new: ScannerCases, repeat: np.ndarray, rules: Rules) -> list[Counts]:
    """A case without a repeat excuses no change in the upper limit, and any change in the lower."""
    changed, found = changed_calls(reference.scores, new.scores, rules), []
    noise = changed_calls(reference.scores, repeat, rules)
    for call, among, margin in _subsets(reference, rules):
        worst = reference.difference(changed, noise & ~failed_scans(repeat), among)
        best = reference.difference(changed & (new.calls != FAILED), noise, among)
        found.append(Counts(Kind.EXCESS if call is None else Kind.EXCESS_IN_CALL, call, margin, (worst,), (best,)))
    return found


def net_changes(reference: ScannerCases, new: ScannerCases, rules: Rules) -> list[Counts]:
    """The size of the change in each call's share, and for a tolerance, of rises minus falls."""
    failed, n_calls = new.calls == FAILED, count_calls(reference.scores, rules.cutoff)

    def counts(kind: Kind, call: int | None, gained: np.ndarray, lost: np.ndarray, had: np.ndarray | None) -> Counts:
        could_gain, could_lose = (failed, failed) if had is None else (failed & ~had, failed & had)
        gains = reference.difference(gained | could_gain, lost, reference.everything)
        losses = reference.difference(lost | could_lose, gained, reference.everything)
        seen = reference.difference(gained, lost, reference.everything)
        return Counts(kind, call, rules.max_changed, worst=(gains, losses), best=(seen, seen.negated()))

    found = []
    for call in range(n_calls) if n_calls > 2 else range(1, n_calls):  # of two calls, one mirrors the other
        had, has = reference.calls == call, new.calls == call
        found.append(counts(Kind.NET_CHANGE, call, has & ~had, had & ~has & ~failed, had))
    if rules.tolerance is not None and reference.scores.ndim == 1:
        direction = moved(reference.scores, new.scores, rules.tolerance)
        found.append(counts(Kind.NET_MOVE, None, direction > 0, direction < 0, None))
    return found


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
