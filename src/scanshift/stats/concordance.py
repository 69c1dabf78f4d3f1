"""Figures that describe two scanners' agreement without deciding anything.

Limits are two-sided, at 95%. A figure that the acceptance test judged keeps the limits that it was judged by.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from scanshift.base.acceptance_terms import Measure
from scanshift.stats.acceptance import AcceptanceResult, repeats_share
from scanshift.stats.calls import FAILED, Rules, count_calls
from scanshift.stats.criteria import UNLABELLED, Kind, ScannerCases, errors, losses
from scanshift.stats.limits import Share, Tally

TAIL = 0.025
NORMAL_95 = 1.96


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


def _limits(tally: Tally) -> tuple[float, float, float]:
    return tally.estimate, tally.lower(TAIL), tally.upper(TAIL)


def _agreement(reference: ScannerCases, new: ScannerCases, n_calls: int) -> Iterator[Figure]:
    """Of the scans that gave a score. Kappa's limits are the concordance's, with chance agreement held fixed."""
    scored = new.calls != FAILED
    same = _limits(reference.share(reference.calls == new.calls, scored))
    yield Figure(Measure.CONCORDANCE, Side.BOTH, None, *same)
    chance = sum(
        reference.share(reference.calls == call, scored).estimate * new.share(new.calls == call, scored).estimate
        for call in range(n_calls)
    )
    if chance < 1:
        yield Figure(Measure.KAPPA, Side.BOTH, None, *(max(-1.0, (share - chance) / (1 - chance)) for share in same))


def _bland_altman(reference: np.ndarray, new: np.ndarray) -> Iterator[Figure]:
    differences = new.astype(float) - reference
    differences = differences[~np.isnan(differences)]
    if len(differences) > 1:
        mean, reach = float(differences.mean()), NORMAL_95 * float(differences.std(ddof=1))
        yield Figure(Measure.BLAND_ALTMAN, Side.BOTH, None, mean, mean - reach, mean + reach)


def _alone(cohort: ScannerCases, side: Side, call: int) -> Iterator[Figure]:
    yield Figure(Measure.CALL_SHARE, side, call, *_limits(cohort.share(cohort.calls == call, cohort.calls != FAILED)))
    kinds = {Measure.SENSITIVITY: Kind.SENSITIVITY_LOSS, Measure.SPECIFICITY: Kind.SPECIFICITY_LOSS}
    for measure, kind in kinds.items():
        wrong, among = errors(cohort, kind, call)
        right: Share = cohort.share(~wrong, among)
        if right.n:
            yield Figure(measure, side, call, *_limits(right))


def as_judged(figure: Figure, result: AcceptanceResult) -> Figure:
    """The calls that agree are the rest of those that changed, unless failed scans or a tolerance add to these."""
    if figure.measure == Measure.CONCORDANCE and np.isclose(figure.estimate, 1 - result.changed):
        return replace(figure, low=1 - result.changed_high, high=1 - result.changed_low)
    for criterion in result.criteria:
        if (criterion.kind.value, criterion.call) == (figure.measure.value, figure.call):
            return replace(figure, estimate=criterion.estimate, low=criterion.low, high=criterion.high)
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
    if paired and reference.scores.ndim == 1:
        yield from _bland_altman(reference.scores, new.scores)
    elif paired and reference.scores.shape[1] == 2:
        yield from _bland_altman(reference.scores[:, 1], new.scores[:, 1])
    for call in range(n_calls) if n_calls > 2 else range(1, n_calls):
        yield from _alone(reference, Side.REFERENCE, call)
        yield from _alone(new, Side.NEW, call)
    if all((cohort.labels != UNLABELLED).any() for cohort in (reference, new)):
        for counts in losses(reference, new, rules, paired=paired):
            worst, best = counts.worst[0], counts.best[0]
            if worst.n:
                limits = worst.estimate, best.lower(TAIL), worst.upper(TAIL)
                yield Figure(Measure(counts.kind), Side.BOTH, counts.call, *limits)
