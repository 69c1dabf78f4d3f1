"""May a model go live on a new scanner? A test that passes only when harm has been ruled out."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.acceptance_terms import DEFAULT_MARGINS, Check, Decision, Design, Step
from scanshift.base.errors import InputError
from scanshift.stats.betting import BetSeries
from scanshift.stats.calls import FAILED, Cutoff, Rules, as_scores, calls_of, changed_calls, count_calls
from scanshift.stats.criteria import UNLABELLED, Counts, Kind, ScannerCases, losses
from scanshift.stats.design import BlockDesign
from scanshift.stats.limits import Share, Tally
from scanshift.stats.questions import PairedScans, Question, changes, of_patients, questions

MAX_MORE = 100_000  # patients; past this, collecting more is no advice
PROBABLY = 0.8416  # standard deviations of bad luck that `more_needed` allows for: four times in five suffice


@dataclass(frozen=True)
class Criterion:
    """`high` is the one-sided 95% limit (of one look). `low` also allows for the number of criteria and checks.

    A bias has a sign. If it is negative, the two limits swap these parts.
    """

    kind: Kind
    call: int | None  # numbered from 0: negative and positive, the grades, or the classes
    estimate: float
    low: float
    high: float
    margin: float
    n_units: float  # patients; for patches, the sum of their fractions in this call
    is_check: bool = False  # it can fail a scanner, and a pass does not wait for it
    subgroup: str | None = None
    threshold: float | None = None  # of a bias
    key: str = "max_loss"  # the protocol's, that sets the margin
    margin_is_default: bool = True
    excess: bool = False  # over the reference's repeats
    major_only: bool = False
    low_level: float = np.nan  # the one-sided confidence of each limit
    high_level: float = np.nan

    @property
    def verdict(self) -> Decision:
        least, most = (-self.high, -self.low) if self.kind == Kind.BIAS and self.estimate < 0 else (self.low, self.high)
        if most <= self.margin:
            return Decision.PASS
        return Decision.FAIL if least > self.margin else Decision.UNDECIDED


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
    checks: tuple[Criterion, ...] = ()  # for harm beyond the criteria, where they cover some case
    floor: float = np.nan  # the share of calls that the error of registration alone changes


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


def described(question: Question) -> dict[str, Any]:
    """What a criterion takes over from its question."""
    names = ("is_check", "subgroup", "threshold", "key", "margin_is_default", "excess", "major_only")
    return {name: getattr(question, name) for name in names}


def judged(counts: Counts, alpha: float, n_criteria: int) -> Criterion:
    """A pass needs every criterion, so upper limits need no allowance. Any one can fail, so lower limits do."""
    each = alpha / n_criteria / len(counts.best)
    estimate, levels = _estimate(counts.worst), (1 - each, 1 - alpha)
    low, high = max(tally.lower(each) for tally in counts.best), max(tally.upper(alpha) for tally in counts.worst)
    if counts.kind == Kind.BIAS and counts.worst[0].estimate < 0:
        estimate, low, high, levels = -estimate, -high, -low, levels[::-1]
    elif len(counts.best) > 1 and counts.kind != Kind.BIAS:
        low = max(low, 0.0)  # the size of a change in either direction
    about: dict[str, Any] = {"margin_is_default": counts.margin == DEFAULT_MARGINS["max_loss"], "low_level": levels[0]}
    about |= {"high_level": levels[1]} | (described(counts.question) if counts.question else {})
    return Criterion(counts.kind, counts.call, estimate, low, high, counts.margin, counts.worst[0].n, **about)


def _estimate(tallies: Sequence[Tally]) -> float:
    return max(tally.estimate for tally in tallies)


def _after(counts: Counts, more: int, n_units: int, z: float) -> Counts:
    """The counts after `more` patients like those so far. A call with no cases is taken to be rare."""
    share = min(1, counts.worst[0].n / n_units) or 1 / (n_units + 2)
    arrive = max(0, more * share - PROBABLY * sqrt(more * share * (1 - share)))
    worst, best = (tuple(tally.grown(arrive, z) for tally in side) for side in (counts.worst, counts.best))
    return replace(counts, worst=worst, best=best)


def _more_needed(found: Sequence[Counts], n_units: int, alpha: float, n_limits: int) -> int | None:
    """Towards a fail if some estimate is beyond its margin, and otherwise towards a pass."""
    beyond = [counts for counts in found if _estimate(counts.best) > counts.margin]

    def settled(more: int) -> bool:
        if beyond:
            later = (judged(_after(counts, more, n_units, -PROBABLY), alpha, n_limits) for counts in beyond)
            return any(criterion.verdict == Decision.FAIL for criterion in later)
        grown = (_after(counts, more, n_units, PROBABLY) for counts in found)
        return all(tally.within(counts.margin, alpha) for counts in grown for tally in counts.worst)

    return 1 + bisect_left(range(1, MAX_MORE), True, key=settled) if settled(MAX_MORE) else None


def decide(criteria: Sequence[Criterion]) -> Decision:
    """Criteria and checks can both fail. Only criteria must pass."""
    if any(criterion.verdict == Decision.FAIL for criterion in criteria):
        return Decision.FAIL
    needed = {criterion.verdict for criterion in criteria if not criterion.is_check}
    return Decision.PASS if needed == {Decision.PASS} else Decision.UNDECIDED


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


def step_if_failed(
    criteria: Sequence[Criterion], reference: ScannerCases, repeat: np.ndarray | None, rules: Rules
) -> Step:
    """Of rescans."""
    if all(own.kind == Kind.NEW_REPEATS for own in criteria if own.verdict == Decision.FAIL):
        return Step.UNSTEADY_SCANNER
    if repeat is None or rules.beyond_repeats:
        return Step.CORRECT
    noisy = repeats_share(reference, repeat, rules).estimate > criteria[0].margin
    return Step.NOISY_REFERENCE if noisy else Step.CORRECT


def _above_floor(criterion: Criterion, excess: Counts) -> Criterion:
    """The lower limit is that of the excess over the floor, if that is lower. Estimates and upper limits stay."""
    if criterion.kind == Kind.BIAS:
        return criterion
    low = max(tally.lower(1 - criterion.low_level) for tally in excess.best)
    return replace(criterion, low=min(criterion.low, max(low, 0.0) if criterion.low >= 0 else low))


def _concluded(
    design: Design,
    found: Sequence[Counts],
    criteria: Sequence[Criterion],
    new: ScannerCases,
    n_units: int,
    rules: Rules,
) -> AcceptanceResult:
    """With the next step of a pass or an undecided test, and without the share of changed calls."""
    verdict, more, step = decide(criteria), None, Step.SIGN_OFF
    needed = [counts for counts, criterion in zip(found, criteria, strict=True) if not criterion.is_check]
    if verdict == Decision.UNDECIDED:
        more = _more_needed(needed, n_units, rules.alpha, len(found)) if needed else None
        step = _step_if_undecided(design, needed, bool((new.calls == FAILED).any()), more)
    full, checks = (tuple(own for own in criteria if own.is_check == wanted) for wanted in (False, True))
    return AcceptanceResult(verdict, design, full, new.n_units, np.nan, np.nan, np.nan, more, step, checks)


def _on_other_cases(before: ScannerCases, after: ScannerCases, rules: Rules) -> AcceptanceResult:
    if after.scores.shape[1:] != before.scores.shape[1:]:
        raise InputError("The two scanners' scores must have the same classes.")
    if rules.sequential:
        raise InputError("--sequential is for rescans. To top up other cases, give --looks before the first look.")
    if rules.must_pass or set(rules.require) - {Check.LOSS}:
        raise InputError("What the protocol requires needs rescans. On other cases, only the loss can be judged.")
    if rules.by_patient:
        before, after = of_patients(before, rules), of_patients(after, rules)
    labelled = all((cohort.labels != UNLABELLED).any() for cohort in (before, after))
    found = losses(before, after, rules, paired=False) if labelled else []
    criteria = [judged(counts, rules.alpha, len(found)) for counts in found]
    design = Design.LABELLED if found else Design.UNLABELLED
    result = _concluded(design, found, criteria, after, min(before.n_units, after.n_units), rules)
    return replace(result, next_step=Step.RESCAN_TO_CORRECT) if result.verdict == Decision.FAIL else result


def _suspects(found: Sequence[Counts]) -> list[Counts]:
    """Of a series, the checks that look harmful. A bet is slow to show that, so a pass waits for it."""
    return [
        counts
        for counts in found
        if counts.question and counts.question.is_check
        if any(isinstance(tally, BetSeries) and tally.looks_beyond(counts.margin) for tally in counts.best)
    ]


def _on_rescans(scans: PairedScans) -> AcceptanceResult:
    if scans.rules.by_patient:
        scans = scans.of_patients()
    before, repeat, rules, floor = scans.reference, scans.repeat, scans.rules, scans.floor
    after = replace(before, scores=scans.new, calls=scans.calls(scans.new))
    asked = questions(before, after, repeat, rules, new_repeats=scans.new_repeats)
    covering = [not question.is_check or question.among.any() for question in asked]
    found = [question.counts(sequential=rules.sequential) for question in compress(asked, covering)]
    criteria = [judged(counts, rules.alpha, len(found)) for counts in found]
    plain, at_floor = decide(criteria), np.nan if floor is None else repeats_share(before, floor, rules).estimate
    if at_floor > 0:
        excesses = compress(
            questions(before, after, repeat, rules, new_repeats=scans.new_repeats, floor=floor), covering
        )
        beyond_floor = [question.counts(sequential=rules.sequential) for question in excesses]
        criteria = [_above_floor(own, excess) for own, excess in zip(criteria, beyond_floor, strict=True)]
    design = Design.SEQUENTIAL if rules.sequential else Design.RESCANS if repeat is None else Design.REPEATS
    result = _concluded(design, found, criteria, after, after.n_units, rules)
    if result.verdict == Decision.PASS and (suspects := _suspects(found)):
        more = _more_needed(suspects, after.n_units, rules.alpha, len(found))
        result = replace(result, verdict=Decision.UNDECIDED, next_step=Step.LOOKS_HARMFUL, more_needed=more)
    if result.verdict == Decision.FAIL:
        result = replace(result, next_step=step_if_failed(criteria, before, repeat, rules))
    elif result.verdict == Decision.UNDECIDED and plain == Decision.FAIL:
        result = replace(result, next_step=Step.REGISTRATION, more_needed=None)
    overall = criteria[0]
    if rules.beyond_repeats:
        changed = changes(PairedScans(before, after.scores, replace(rules, beyond_repeats=False)))[0]
        overall = judged(changed.counts(sequential=rules.sequential), rules.alpha, len(found))
    return replace(result, changed=overall.estimate, changed_low=overall.low, changed_high=overall.high, floor=at_floor)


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
    subgroups: Mapping[str, ArrayLike] | None = None,
    new_repeats: ArrayLike | None = None,
    floor: ArrayLike | None = None,
    **more: Any,
) -> AcceptanceResult:
    """Decide whether a model's calls on a new scanner are close enough to those on the reference.

    It passes if every criterion's one-sided 95% upper limit is within its margin, fails if some lower limit is
    beyond its margin, and is otherwise undecided. Limits count patients. Checks for harm can fail it too.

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
    subgroups : by name, which cases are in each
    new_repeats : a first and a second scan on the new scanner, stacked. The first is NaN where there is no second
    floor : the reference's scores after the error of registration. A fail must exceed the changes that this causes
    **more : further fields of `scanshift.stats.calls.Rules`, such as `grades` and `max_bias`

    Examples
    --------
    >>> scores = np.linspace(0, 1, 60)
    >>> acceptance_test(scores, scores + 0.001, cutoff=0.5).verdict.value
    'pass'
    >>> acceptance_test(scores[::10], scores[::10], cutoff=0.5).more_needed
    53
    """
    rules = Rules(cutoff, tolerance, max_changed, max_changed_per_call, max_loss, beyond_repeats, looks, **more)
    before = cohort_of(reference, groups, labels, rules, patches=patches)
    if (before.calls == FAILED).any():
        raise InputError("Some reference scores are missing. Leave those cases out: they have no call to keep.")
    if paired:
        if new_groups is not None or new_labels is not None:
            raise InputError("new_groups and new_labels describe other cases. Pass paired=False with them.")
        after = cohort_of(new, None, None, rules).scores
        again, moved = (None if own is None else cohort_of(own, None, None, rules).scores for own in (repeat, floor))
        twice = None if new_repeats is None else as_scores(new_repeats)
        shapes = {own.shape for own in (after, again, moved, *(() if twice is None else twice)) if own is not None}
        if shapes != {before.scores.shape}:
            raise InputError(f"Every scan needs the reference's shape, {before.scores.shape}. Are the cases paired?")
        again = None if again is None or np.isnan(again).all() else again
        before = replace(before, subgroups={name: np.asarray(own, bool) for name, own in (subgroups or {}).items()})
        result = _on_rescans(PairedScans(before, after, rules, again, twice, moved))
    elif beyond_repeats or (groups is None) != (new_groups is None):
        raise InputError("Other cases cannot be judged beyond repeats, and need groups on both sides or neither.")
    else:
        result = _on_other_cases(before, cohort_of(new, new_groups, new_labels, rules, patches=patches), rules)
    if doubt and result.verdict == Decision.PASS:
        return replace(result, verdict=Decision.UNDECIDED, next_step=doubt)
    return result
