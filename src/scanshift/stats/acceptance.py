"""May a model go live on a new scanner? A test that passes only when harm has been ruled out."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.acceptance_terms import Decision, Design, Step
from scanshift.base.errors import InputError
from scanshift.stats.calls import FAILED, Cutoff, Rules, as_scores, calls_of, changed_calls, count_calls
from scanshift.stats.criteria import UNLABELLED, Counts, Kind, ScannerCases, changes, excesses, losses, net_changes
from scanshift.stats.design import BlockDesign
from scanshift.stats.limits import Share, Tally

MAX_MORE = 100_000  # patients; past this, collecting more is no advice
PROBABLY = 0.8416  # standard deviations of bad luck that `more_needed` allows for: four times in five suffice


@dataclass(frozen=True)
class Criterion:
    """`high` is the one-sided 95% limit (of one look). `low` also allows for the number of criteria."""

    kind: Kind
    call: int | None  # numbered from 0: negative and positive, the grades, or the classes
    estimate: float
    low: float
    high: float
    margin: float
    n_units: float  # patients; for patches, the sum of their fractions in this call

    @property
    def verdict(self) -> Decision:
        if self.high <= self.margin:
            return Decision.PASS
        return Decision.FAIL if self.low > self.margin else Decision.UNDECIDED


@dataclass(frozen=True)
class AcceptanceResult:
    verdict: Decision
    design: Design
    criteria: tuple[Criterion, ...]
    n_units: int  # patients on the new scanner
    changed: float  # the mean of patients' own shares, failed scans included; NaN without rescans
    changed_low: float
    changed_high: float
    more_needed: int | None  # further patients that would probably settle an undecided test, if any number would
    next_step: Step


def cohort_of(
    scores: ArrayLike, groups: ArrayLike | None, labels: ArrayLike | None, rules: Rules, *, patches: bool = False
) -> ScannerCases:
    values = as_scores(scores)
    if values.ndim not in (1, 2) or np.isinf(values).any():
        raise InputError(f"Scores must be finite, and of shape (n,) or (n, classes), not {values.shape}.")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if not len(values):
        raise InputError("There are no scores.")
    n_calls = count_calls(values, rules.cutoff)
    if n_calls == 1 and rules.tolerance is None:
        raise InputError("Give the model's cut-off, or for a measurement, a tolerance.")
    truth = np.full(len(values), np.nan) if labels is None else np.asarray(labels, dtype=float)
    truth = np.nan_to_num(truth, nan=UNLABELLED)
    if truth.shape != (len(values),) or not np.isin(truth, range(UNLABELLED, max(n_calls, 2))).all():
        raise InputError(f"Expected {len(values)} labels, each a call's number from 0 to {n_calls - 1}, or NaN.")
    units = BlockDesign.of(len(values), 0, groups, None if groups is None else []).blocks
    return ScannerCases(values, calls_of(values, rules.cutoff), units, truth.astype(int), patches)


def judged(counts: Counts, alpha: float, n_criteria: int) -> Criterion:
    """A pass needs every criterion, so upper limits need no allowance. Any one can fail, so lower limits do."""
    low = max(tally.lower(alpha / n_criteria / len(counts.best)) for tally in counts.best)
    if len(counts.best) > 1:
        low = max(low, 0.0)  # the size of a change in either direction
    high = max(tally.upper(alpha) for tally in counts.worst)
    return Criterion(counts.kind, counts.call, _estimate(counts.worst), low, high, counts.margin, counts.worst[0].n)


def _estimate(tallies: Sequence[Tally]) -> float:
    return max(tally.estimate for tally in tallies)


def _after(counts: Counts, more: int, n_units: int, z: float) -> Counts:
    """The counts after `more` patients like those so far. A call with no cases is taken to be rare."""
    share = min(1, counts.worst[0].n / n_units) or 1 / (n_units + 2)
    arrive = max(0, more * share - PROBABLY * sqrt(more * share * (1 - share)))
    worst, best = (tuple(tally.grown(arrive, z) for tally in side) for side in (counts.worst, counts.best))
    return replace(counts, worst=worst, best=best)


def _more_needed(found: Sequence[Counts], n_units: int, alpha: float) -> int | None:
    """Towards a fail if some estimate is beyond its margin, and otherwise towards a pass."""
    beyond = [counts for counts in found if _estimate(counts.best) > counts.margin]

    def settled(more: int) -> bool:
        if beyond:
            later = (judged(_after(counts, more, n_units, -PROBABLY), alpha, len(found)) for counts in beyond)
            return any(criterion.verdict == Decision.FAIL for criterion in later)
        grown = (_after(counts, more, n_units, PROBABLY) for counts in found)
        return all(tally.within(counts.margin, alpha) for counts in grown for tally in counts.worst)

    return 1 + bisect_left(range(1, MAX_MORE), True, key=settled) if settled(MAX_MORE) else None


def _decide(criteria: Sequence[Criterion]) -> Decision:
    verdicts = {criterion.verdict for criterion in criteria}
    if Decision.FAIL in verdicts:
        return Decision.FAIL
    return Decision.PASS if verdicts == {Decision.PASS} else Decision.UNDECIDED


def _step_if_undecided(design: Design, found: Sequence[Counts], any_failed: bool, more: int | None) -> Step:
    if design == Design.UNLABELLED:
        return Step.RESCANS_OR_LABELS
    if not any(_estimate(counts.best) > counts.margin for counts in found):
        blocked = [counts for counts in found if _estimate(counts.worst) >= counts.margin > _estimate(counts.best)]
        if blocked:
            return Step.MEND_FAILED_SCANS if any_failed else Step.MORE_REPEATS
        if any(counts.worst[0].n == 0 for counts in found):
            return Step.MISSING_CALL
    if more is None:
        return Step.AT_THE_MARGIN
    return Step.MORE_LABELLED if design == Design.LABELLED else Step.MORE_RESCANS


def repeats_share(reference: ScannerCases, repeat: np.ndarray, rules: Rules) -> Share:
    """Changed calls between two scans on the reference scanner, among the cases that have both."""
    repeated = calls_of(repeat, rules.cutoff) != FAILED
    return reference.share(changed_calls(reference.scores, repeat, rules), repeated)


def _step_if_failed(design: Design, reference: ScannerCases, repeat: np.ndarray | None, rules: Rules) -> Step:
    if design == Design.LABELLED:
        return Step.RESCAN_TO_CORRECT
    if repeat is None or rules.beyond_repeats:
        return Step.CORRECT
    noisy = repeats_share(reference, repeat, rules).estimate > rules.max_changed
    return Step.NOISY_REFERENCE if noisy else Step.CORRECT


def _paired_counts(reference: ScannerCases, new: ScannerCases, repeat: np.ndarray | None, rules: Rules) -> list[Counts]:
    if not rules.beyond_repeats:
        found = changes(reference, new, rules)
    elif repeat is None:
        raise InputError("Judging beyond repeats needs a second scan of the specimens on the reference scanner.")
    else:
        found = [*excesses(reference, new, repeat, rules), *net_changes(reference, new, rules)]
    if rules.max_loss is None:
        return found
    if (reference.labels == UNLABELLED).all() or count_calls(reference.scores, rules.cutoff) == 1:
        raise InputError("A margin for the loss in sensitivity and specificity needs labels, and a cut-off or classes.")
    return [*found, *losses(reference, new, rules, paired=True)]


def acceptance_test(
    reference: ArrayLike,
    new: ArrayLike,
    *,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    groups: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    repeat: ArrayLike | None = None,
    paired: bool = True,
    new_groups: ArrayLike | None = None,
    new_labels: ArrayLike | None = None,
    patches: bool = False,
    max_changed: float = Rules.max_changed,
    max_changed_per_call: float = Rules.max_changed_per_call,
    max_loss: float | None = None,
    beyond_repeats: bool = False,
    looks: int = 1,
    doubt: Step | None = None,
) -> AcceptanceResult:
    """Decide whether a model's calls on a new scanner are close enough to those on the reference.

    It passes if every criterion's one-sided 95% upper limit is within its margin, fails if some lower limit is
    beyond its margin, and is otherwise undecided. Limits count patients.

    Parameters
    ----------
    reference, new : shape (n,), or (n, classes) for class probabilities
        The same cases in the same order, unless `paired` is false. NaN in `new` is a failed scan.
    cutoff : a number, or several for grades
        A score at the cut-off is positive. Without one, probabilities give the likeliest class.
    tolerance : for a measurement, a difference above this is a change
    groups : the patient of each case. Without them, each case is its own patient
    labels : the true call of each case, numbered from 0; NaN where unknown
    repeat : a second scan of each case on the reference scanner; NaN where there is none
    paired : false if `new` holds other cases, with `new_groups` and `new_labels`
    patches : the cases are patches, so that a patient weighs in a call by the fraction of patches in it
    max_changed, max_changed_per_call : margins for the share of changed calls, overall and within each call
    max_loss : margin for the loss in sensitivity and in specificity
        For other cases it is 0.05 unless given. With rescans, losses are criteria only if it is given.
    beyond_repeats : apply the margins to each patient's excess over `repeat`, and to the net change of each call
    looks : how many times the data will be tested as they grow. Choose it before the first
    doubt : what must be settled before a pass. With it, met margins give `undecided` and this next step

    Examples
    --------
    >>> scores = np.linspace(0, 1, 60)
    >>> acceptance_test(scores, scores + 0.001, cutoff=0.5).verdict.value
    'pass'
    >>> acceptance_test(scores[::10], scores[::10], cutoff=0.5).more_needed
    53
    """
    rules = Rules(cutoff, tolerance, max_changed, max_changed_per_call, max_loss, beyond_repeats, looks)
    before = cohort_of(reference, groups, labels, rules, patches=patches)
    if (before.calls == FAILED).any():
        raise InputError("Some reference scores are missing. Leave those cases out: they have no call to keep.")
    again = None if repeat is None else cohort_of(repeat, None, None, rules).scores
    if paired:
        if new_groups is not None or new_labels is not None:
            raise InputError("new_groups and new_labels describe other cases. Pass paired=False with them.")
        after = replace(cohort_of(new, None, None, rules), units=before.units, labels=before.labels, patches=patches)
        if any(scores is not None and scores.shape != before.scores.shape for scores in (after.scores, again)):
            raise InputError(f"Every scan needs the reference's shape, {before.scores.shape}. Are the cases paired?")
        if again is not None and np.isnan(again).all():
            again = None
        design = Design.RESCANS if again is None else Design.REPEATS
        found = _paired_counts(before, after, again, rules)
    else:
        if beyond_repeats or (groups is None) != (new_groups is None):
            raise InputError("Other cases cannot be judged beyond repeats, and need groups on both sides or neither.")
        after = cohort_of(new, new_groups, new_labels, rules, patches=patches)
        if after.scores.shape[1:] != before.scores.shape[1:]:
            raise InputError("The two scanners' scores must have the same classes.")
        labelled = all((cohort.labels != UNLABELLED).any() for cohort in (before, after))
        found = losses(before, after, rules, paired=False) if labelled else []
        design = Design.LABELLED if found else Design.UNLABELLED

    criteria = tuple(judged(counts, rules.alpha, len(found)) for counts in found)
    verdict, more, step = _decide(criteria), None, Step.SIGN_OFF
    if verdict == Decision.FAIL:
        step = _step_if_failed(design, before, again, rules)
    elif verdict == Decision.UNDECIDED:
        more = _more_needed(found, min(before.n_units, after.n_units), rules.alpha) if found else None
        step = _step_if_undecided(design, found, bool((after.calls == FAILED).any()), more)
    elif doubt:
        verdict, step = Decision.UNDECIDED, doubt
    changed = (np.nan, np.nan, np.nan)
    if paired:
        overall = judged(changes(before, after, rules)[0], rules.alpha, len(found)) if beyond_repeats else criteria[0]
        changed = overall.estimate, overall.low, overall.high
    return AcceptanceResult(verdict, design, criteria, after.n_units, *changed, more, step)
