"""Figures that describe two scanners' agreement without deciding anything.

Limits are two-sided, at 95%. A figure that the acceptance test judged keeps the limits that it was judged by.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from scanshift.base.acceptance_terms import Measure
from scanshift.stats.acceptance import AcceptanceResult, repeats_share
from scanshift.stats.calls import FAILED, Rules, count_calls
from scanshift.stats.criteria import UNLABELLED, Kind, ScannerCases, errors, losses
from scanshift.stats.limits import Share, Tally

TAIL = 0.025
NORMAL_95 = 1.96
PERCENT_AGREEMENTS = {1: Measure.POSITIVE_AGREEMENT, 0: Measure.NEGATIVE_AGREEMENT}  # by the reference's call


class Side(StrEnum):
    REFERENCE = "reference"
    NEW = "new"
    BOTH = "both"


@dataclass(frozen=True)
class Figure:
    measure: Measure
    side: Side
    call: int | None
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class WeightedCases(ScannerCases):
    """Cases of a drawn sample. The limits of its shares mean nothing."""

    weights: np.ndarray = field(kw_only=True)  # how many cases of the archive each stands for; alike within a patient

    def _fractions(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        return super()._fractions(values, among) * np.bincount(self.units, self.weights) / np.bincount(self.units)


def _limits(tally: Tally) -> tuple[float, float, float]:
    return tally.estimate, tally.lower(TAIL), tally.upper(TAIL)


def _agreement(reference: ScannerCases, new: ScannerCases, n_calls: int) -> Iterator[Figure]:
    """Of the scans that gave a score. Kappa's limits are the concordance's, with chance agreement held fixed."""
    scored = new.calls != FAILED
    same = _limits(reference.share(reference.calls == new.calls, scored))
    yield Figure(Measure.CONCORDANCE, Side.BOTH, None, *same)
    for call, measure in PERCENT_AGREEMENTS.items() if n_calls == 2 else ():
        if (kept := reference.share(new.calls == call, scored & (reference.calls == call))).n:
            yield Figure(measure, Side.BOTH, call, *_limits(kept))
    chance = sum(
        reference.share(reference.calls == call, scored).estimate * new.share(new.calls == call, scored).estimate
        for call in range(n_calls)
    )
    if chance < 1:
        yield Figure(Measure.KAPPA, Side.BOTH, None, *(max(-1.0, (share - chance) / (1 - chance)) for share in same))


def weighted_kappa(reference: ScannerCases, new: ScannerCases, n_calls: int) -> Iterator[Figure]:
    """With quadratic weights. Its limits are those of the weighted disagreement, with that of chance held fixed."""
    scored, grades = new.calls != FAILED, np.arange(n_calls)
    apart = (np.subtract.outer(grades, grades) / (n_calls - 1)) ** 2
    before, after = ([own.share(own.calls == grade, scored).estimate for grade in grades] for own in (reference, new))
    if (chance := before @ apart @ after) > 0:
        seen, least, most = _limits(reference.share(apart[reference.calls, new.calls], scored))
        kappas = (max(-1.0, float(1 - share / chance)) for share in (seen, most, least))
        yield Figure(Measure.WEIGHTED_KAPPA, Side.BOTH, None, *kappas)


def _bland_altman(reference: ScannerCases, new: ScannerCases) -> Iterator[Figure]:
    """Of the score, or of two classes the second's."""
    differences = (new.scores.astype(float) - reference.scores).reshape(len(new.scores), -1)[:, -1]
    scored = ~np.isnan(differences)
    if scored.sum() > 1:
        weights = reference.weights[scored] if isinstance(reference, WeightedCases) else None
        mean = float(np.average(differences[scored], weights=weights))
        reach = NORMAL_95 * float(np.sqrt(np.cov(differences[scored], aweights=weights)))
        yield Figure(Measure.BLAND_ALTMAN, Side.BOTH, None, mean, mean - reach, mean + reach)


def _alone(cohort: ScannerCases, side: Side, call: int) -> Iterator[Figure]:
    yield Figure(Measure.CALL_SHARE, side, call, *_limits(cohort.share(cohort.calls == call, cohort.calls != FAILED)))
    kinds = {Measure.SENSITIVITY: Kind.SENSITIVITY_LOSS, Measure.SPECIFICITY: Kind.SPECIFICITY_LOSS}
    for measure, kind in kinds.items():
        wrong, among = errors(cohort, kind, call)
        right: Share = cohort.share(~wrong, among)
        if right.n:
            yield Figure(measure, side, call, *_limits(right))


def as_judged(figure: Figure, result: AcceptanceResult, *, only_calls: bool) -> Figure:
    """The calls that agree are the rest of those that changed, if `only_calls` changed: no failed scan or tolerance."""
    if figure.measure == Measure.CONCORDANCE and only_calls:
        return replace(figure, estimate=1 - result.changed, low=1 - result.changed_high, high=1 - result.changed_low)
    for own in (*result.criteria, *result.checks):
        if own.call != figure.call or own.subgroup or own.excess or own.major_only:
            continue
        if own.kind.value == figure.measure.value:
            return replace(figure, estimate=own.estimate, low=own.low, high=own.high)
        if own.kind == Kind.CHANGED_IN_CALL and figure.measure in PERCENT_AGREEMENTS.values() and only_calls:
            return replace(figure, estimate=1 - own.estimate, low=1 - own.high, high=1 - own.low)
    return figure


def describe(
    reference: ScannerCases, new: ScannerCases, repeat: np.ndarray | None, rules: Rules, *, paired: bool
) -> Iterator[Figure]:
    """Concordance, kappa, Bland-Altman limits, sensitivity and specificity, as far as the data give them."""
    n_calls = count_calls(reference.scores, rules.cutoff)
    if paired and n_calls > 1 and (new.calls != FAILED).any():
        yield from _agreement(reference, new, n_calls)
    if paired and repeat is not None:
        yield Figure(Measure.REPEATS_CHANGED, Side.REFERENCE, None, *_limits(repeats_share(reference, repeat, rules)))
    if paired and reference.scores.shape[1:] in ((), (2,)):
        yield from _bland_altman(reference, new)
    for call in range(n_calls) if n_calls > 2 else range(1, n_calls):
        yield from _alone(reference, Side.REFERENCE, call)
        yield from _alone(new, Side.NEW, call)
    if all((cohort.labels != UNLABELLED).any() for cohort in (reference, new)):
        for counts in losses(reference, new, rules, paired=paired):
            worst, best = counts.worst[0], counts.best[0]
            if worst.n:
                limits = worst.estimate, best.lower(TAIL), worst.upper(TAIL)
                yield Figure(Measure(counts.kind), Side.BOTH, counts.call, *limits)
