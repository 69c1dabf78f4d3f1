"""Every question that rescans are asked, as a change for each case, with a margin and the cases that it covers.

A *criterion* must be met for a pass. A *check* needs no proof, and fails a scanner only if its harm is shown. Which
questions come, and in what order, never depends on the new scanner's scores, so a sequential test can ask them too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scanshift.base.acceptance_terms import DEFAULT_MARGINS, Check, Kind
from scanshift.base.errors import InputError
from scanshift.stats.betting import BetSeries
from scanshift.stats.calls import FAILED, Rules, calls_of, changed_calls, count_calls, failed_scans, is_major, moved
from scanshift.stats.criteria import UNLABELLED, Counts, ScannerCases
from scanshift.stats.limits import Mean, Share, Tally

BIAS_SHARE = 0.5  # of the tolerance, the bias that is allowed by default
BIAS_WINDOW = 2  # tolerances on either side of a threshold
CRITERIA_ON_EXCESS = {Kind.CHANGED: Kind.EXCESS, Kind.CHANGED_IN_CALL: Kind.EXCESS_IN_CALL}

Event = Callable[[np.ndarray], np.ndarray]  # from a scan's scores to the cases that count against it, failed included


@dataclass(frozen=True)
class Question:
    """A patient's value is the mean over their cases that are `among`.

    `worst` counts a failed scan against the new scanner, and gives the upper limit. `best` does not, and gives the
    lower. Each has an array for each direction that is limited, with a value for each case.
    """

    kind: Kind
    margin: float
    key: str  # the protocol's, that sets the margin
    margin_is_default: bool
    cases: ScannerCases  # on the reference
    among: np.ndarray
    worst: tuple[np.ndarray, ...]
    best: tuple[np.ndarray, ...]
    call: int | None = None
    subgroup: str | None = None
    threshold: float | None = None
    is_check: bool = False
    signed: bool = False  # values lie from -scale to scale. Otherwise from 0 to 1, though a floor may lower `best`
    excess: bool = False  # over the reference's repeats
    major_only: bool = False
    by_patient: bool = False  # its cases are patients, in the order of their numbers
    covers_known: bool = True  # false if `among` depends on scans other than the reference's first
    scale: float = 1.0  # for a bias, the width of the measurement's range, or infinite without one

    @property
    def units(self) -> np.ndarray:
        return self.cases.units

    @property
    def bound(self) -> float:
        """Of a value's size, which a bet needs. Without a range, it is the span of the reference's own values."""
        return self.scale if np.isfinite(self.scale) else max(float(np.ptp(self.cases.scores)), 4 * self.margin)

    def _series(self, values: np.ndarray) -> BetSeries:
        sums, sizes = (np.bincount(self.units, own * self.among) for own in (values, 1))
        weights = sizes / np.bincount(self.units) if self.cases.patches else sizes > 0
        signed = self.signed or (values[self.among] < 0).any()
        return BetSeries.of(sums / np.maximum(sizes, 1), weights, -self.bound if signed else 0, self.bound)

    def _tally(self, values: np.ndarray) -> Tally:
        if self.kind == Kind.BIAS:
            sizes = np.bincount(self.units, self.among)
            own = np.bincount(self.units, values * self.among)[sizes > 0] / sizes[sizes > 0]
            mean = float(own.mean()) if len(own) else np.nan
            furthest = float((mean - own).max(initial=0)), float((own - mean).max(initial=0))
            return Mean(mean, float(((own - mean) ** 2).sum()), len(own), 2 * self.margin, furthest)
        if self.signed or (values[self.among] < 0).any():
            return self.cases.difference(values, np.zeros(len(values)), self.among)
        share: Share = self.cases.share(values, self.among)
        return share

    def counts(self, *, sequential: bool = False) -> Counts:
        tally = self._series if sequential else self._tally
        worst, best = (tuple(map(tally, side)) for side in (self.worst, self.best))
        return Counts(self.kind, self.call, self.margin, worst, best, self)


def highest(scores: np.ndarray, units: np.ndarray, rules: Rules) -> np.ndarray:
    """The scores of each patient's highest slide. A failed slide fails them, unless another has the highest call."""
    if scores.ndim == 2 and scores.shape[1] > 2 and not rules.grades:
        raise InputError("A patient's highest call needs calls in an order. Name them with --grades, from the lowest.")
    calls = calls_of(scores, rules.cutoff)
    order = np.lexsort((np.nan_to_num(scores.reshape(len(scores), -1)[:, -1], nan=-np.inf), calls, units))
    last = order[np.diff(units[order], append=-1) != 0]
    settled = (calls[last] == count_calls(scores, rules.cutoff) - 1) & (rules.tolerance is None)
    found = scores[last]
    found[(np.bincount(units, calls == FAILED) > 0) & ~settled] = np.nan
    return found


def of_patients(cases: ScannerCases, rules: Rules) -> ScannerCases:
    """A case for each patient. Their label is known if every slide has one, or some slide has the highest."""
    scores, n = highest(cases.scores, cases.units, rules), cases.n_units
    labels = np.full(n, UNLABELLED)
    np.maximum.at(labels, cases.units, cases.labels)
    in_part = np.bincount(cases.units, cases.labels == UNLABELLED) > 0
    labels[in_part & (labels < count_calls(scores, rules.cutoff) - 1)] = UNLABELLED
    subgroups = {name: np.bincount(cases.units, among) > 0 for name, among in cases.subgroups.items()}
    return ScannerCases(scores, calls_of(scores, rules.cutoff), np.arange(n), labels, False, subgroups)


@dataclass(frozen=True)
class PairedScans:
    """The scans of the same cases. `new_repeats` has a first and a second scan; the first is NaN without a second."""

    reference: ScannerCases
    new: np.ndarray
    rules: Rules
    repeat: np.ndarray | None = None
    new_repeats: np.ndarray | None = None
    floor: np.ndarray | None = None  # the reference's own scores after the error of registration

    @property
    def n_calls(self) -> int:
        return count_calls(self.reference.scores, self.rules.cutoff)

    @property
    def graded(self) -> bool:
        """Whether the calls are in an order, as the likeliest of several classes is not."""
        return self.n_calls > 1 and (self.reference.scores.ndim == 1 or self.n_calls == 2 or bool(self.rules.grades))

    def of_patients(self) -> "PairedScans":
        reduced = partial(highest, units=self.reference.units, rules=self.rules)
        repeat, floor = (None if own is None else reduced(own) for own in (self.repeat, self.floor))
        twice = None if self.new_repeats is None else np.stack([reduced(own) for own in self.new_repeats])
        return PairedScans(of_patients(self.reference, self.rules), reduced(self.new), self.rules, repeat, twice, floor)

    def calls(self, scores: np.ndarray) -> np.ndarray:
        return calls_of(scores, self.rules.cutoff)

    def changed(self, scores: np.ndarray) -> np.ndarray:
        return changed_calls(self.reference.scores, scores, self.rules)

    def major(self, scores: np.ndarray) -> np.ndarray:
        return is_major(self.reference.calls, self.calls(scores), self.rules)

    def counted(self, scores: np.ndarray) -> np.ndarray:
        """Of named grades only major changes count."""
        return self.major(scores) if self.rules.grades else self.changed(scores)

    def margin(self, key: str) -> tuple[float, str, bool]:
        """The margin, the protocol's key for it, and whether it is the default."""
        margin = getattr(self.rules, key) or DEFAULT_MARGINS[key]
        return margin, "max_changed" if key == "max_any_grade" else key, margin == DEFAULT_MARGINS.get(key)

    def ask(
        self, kind: Kind, key: str, event: Event, among: np.ndarray | None = None, call: int | None = None
    ) -> Question:
        """Beyond repeats, a case without a repeat excuses no change in the upper limit, and any in the lower."""
        hit = event(self.new)
        worst, best = hit.astype(float), (hit & ~failed_scans(self.new)).astype(float)
        excess = self.rules.beyond_repeats and self.repeat is not None
        if self.repeat is not None and excess:
            noise, lacking = event(self.repeat), failed_scans(self.repeat)
            worst, best = worst - (noise & ~lacking), best - (noise | lacking)
        elif self.floor is not None:
            best = best - (event(self.floor) & ~failed_scans(self.floor))
        among = self.reference.everything if among is None else among
        question = Question(kind, *self.margin(key), self.reference, among, (worst,), (best,), call)
        return replace(question, signed=excess, excess=excess, major_only=bool(self.rules.grades))

    def check(self, check: Check, question: Question) -> Question:
        """Beyond repeats, a check covers the cases that have a repeat, since no other can show an excess."""
        if check in self.rules.require:
            return question
        if question.excess and self.repeat is not None:
            question = replace(question, among=question.among & ~failed_scans(self.repeat), covers_known=False)
        return replace(question, is_check=True)


def changes(scans: PairedScans) -> list[Question]:
    """Of all cases, and within each of the reference's calls."""
    rules, reference = scans.rules, scans.reference
    found = [scans.ask(Kind.CHANGED, "max_any_grade" if rules.grades else "max_changed", scans.changed)]
    found[0] = replace(found[0], major_only=False)
    directions = ("max_to_positive", "max_to_negative")
    if scans.n_calls != 2 and any(getattr(rules, key) for key in directions):
        raise InputError("--max-to-positive and --max-to-negative are margins of a call with one cut-off.")
    for call in range(scans.n_calls) if scans.n_calls > 1 else ():
        key = directions[call] if scans.n_calls == 2 and getattr(rules, directions[call]) else "max_changed_per_call"
        found.append(scans.ask(Kind.CHANGED_IN_CALL, key, scans.counted, reference.calls == call, call))
    return [replace(own, kind=CRITERIA_ON_EXCESS[own.kind]) if own.excess else own for own in found]


def net_changes(scans: PairedScans) -> Iterator[Question]:
    """The size of the change in each call's share, and for a tolerance, of rises minus falls."""
    reference, rules, calls = scans.reference, scans.rules, scans.calls(scans.new)
    failed = calls == FAILED

    def net(kind: Kind, call: int | None, seen: np.ndarray, may_gain: np.ndarray, may_lose: np.ndarray) -> Question:
        worst, margin = (seen + may_gain, may_lose - seen), scans.margin("max_changed")
        return Question(kind, *margin, reference, reference.everything, worst, (seen, -seen), call, signed=True)

    for call in _one_against_the_rest(scans.n_calls):
        had = reference.calls == call
        seen = np.where(failed, 0, (calls == call).astype(float) - had)
        yield net(Kind.NET_CHANGE, call, seen, failed & ~had, failed & had)
    if rules.tolerance is not None and reference.scores.ndim == 1:
        direction = moved(reference.scores, scans.new, rules.tolerance_at(reference.scores))
        yield net(Kind.NET_MOVE, None, direction.astype(float), failed, failed)


def _one_against_the_rest(n_calls: int) -> range:
    """Of two calls, one mirrors the other."""
    return range(n_calls) if n_calls > 2 else range(1, n_calls)


def losses(scans: PairedScans) -> Iterator[Question]:
    """A margin that is given makes them criteria, which compare with the reference's first scan."""
    reference, rules, labels = scans.reference, scans.rules, scans.reference.labels

    def errors(scores: np.ndarray, kind: Kind, call: int) -> np.ndarray:
        calls = scans.calls(scores)
        wrong = is_major(labels, calls, rules) if rules.grades else calls != labels
        return wrong if kind == Kind.SENSITIVITY_LOSS else wrong & np.isin(calls, (call, FAILED))

    repeat = scans.repeat if rules.beyond_repeats and rules.max_loss is None else None
    other, failed = scans.floor if repeat is None else repeat, failed_scans(scans.new)
    for call in _one_against_the_rest(scans.n_calls):
        covered = {Kind.SENSITIVITY_LOSS: labels == call, Kind.SPECIFICITY_LOSS: ~np.isin(labels, (call, UNLABELLED))}
        for kind, among in covered.items():
            before, after = errors(reference.scores, kind, call), errors(scans.new, kind, call).astype(float)
            anyway = before if other is None else np.where(failed_scans(other), before, errors(other, kind, call))
            worst, best = after - (before if repeat is None else anyway), np.where(failed, 0, after - anyway)
            question = Question(kind, *scans.margin("max_loss"), reference, among, (worst,), (best,), call, signed=True)
            question = replace(question, excess=repeat is not None, major_only=bool(rules.grades))
            yield question if rules.max_loss else scans.check(Check.LOSS, question)


def _new_calls(scans: PairedScans) -> Iterator[Question]:
    """An excess is of those who came into the call on the new scanner, over those who did in the other scan."""
    other = scans.repeat if scans.rules.beyond_repeats else scans.floor
    for call in range(scans.n_calls) if scans.n_calls > 1 else ():

        def came(scores: np.ndarray, call: int = call) -> np.ndarray:
            return scans.counted(scores) & (scans.calls(scores) == call)

        among = scans.calls(scans.new) == call
        if other is not None:
            among = among | came(other)
        question = scans.ask(Kind.CHANGED_IN_NEW_CALL, "max_changed_per_call", came, among, call)
        yield scans.check(Check.NEW_CALLS, replace(question, covers_known=False))


def _patients(scans: PairedScans) -> Question:
    patients = replace(scans, rules=replace(scans.rules, tolerance=None), new_repeats=None).of_patients()
    question = patients.ask(Kind.PATIENTS_CHANGED, "max_changed", patients.counted)
    return patients.check(Check.PATIENTS, replace(question, by_patient=True))


def _new_repeats(scans: PairedScans) -> Question:
    """A second scan that fails is a change in both limits. One after a failed first scan is a retry, and no repeat."""
    first, second = np.full((2, *scans.new.shape), np.nan) if scans.new_repeats is None else scans.new_repeats
    if scans.rules.grades:
        changed = is_major(scans.calls(first), scans.calls(second), scans.rules)
    else:
        changed = changed_calls(first, second, scans.rules)
    noise = replace(scans, floor=None, new=scans.reference.scores).ask(Kind.NEW_REPEATS, "max_changed", scans.counted)
    worst, best = (changed + noise.worst[0],), (changed + noise.best[0],)
    question = replace(noise, among=~failed_scans(first), worst=worst, best=best, covers_known=False)
    return scans.check(Check.NEW_REPEATS, question)


def _subgroups(scans: PairedScans, criteria: list[Question]) -> Iterator[Question]:
    """One that must pass is asked all criteria. It cannot pass if the table has none of its cases."""
    absent = {name: ~scans.reference.everything for name in scans.rules.must_pass}
    for name, among in (absent | scans.reference.subgroups).items():
        if name in scans.rules.must_pass:
            yield from (replace(own, among=own.among & among, subgroup=name) for own in criteria)
        else:
            kind = Kind.MAJOR if scans.rules.grades else criteria[0].kind
            question = scans.ask(kind, "max_changed", scans.counted, among)
            yield scans.check(Check.SUBGROUPS, replace(question, subgroup=name))


def _bias(scans: PairedScans) -> Iterator[Question]:
    """At each threshold, or without any, of all cases. Failed scans have no value, and count as changed elsewhere."""
    rules, reference = scans.rules, scans.reference
    before, scored = reference.scores.astype(float), ~failed_scans(scans.new)
    excess = rules.beyond_repeats and scans.repeat is not None
    base = np.where(np.isnan(scans.repeat), before, scans.repeat) if excess and scans.repeat is not None else before
    difference = np.where(scored, scans.new - base, 0)
    scale = rules.value_range[1] - rules.value_range[0] if rules.value_range else np.inf
    for number, threshold in enumerate(rules.cutoffs.tolist() or [None]):
        tolerance = float(np.mean(rules.tolerance_at(before if threshold is None else threshold)))
        margin = rules.max_bias[number % len(rules.max_bias)] if rules.max_bias else BIAS_SHARE * tolerance
        window = rules.bias_window or BIAS_WINDOW * max(tolerance, margin / BIAS_SHARE)
        among = scored if threshold is None else scored & (abs(before - threshold) <= window)
        sides = (difference, -difference)
        question = Question(Kind.BIAS, margin, "max_bias", not rules.max_bias, reference, among, sides, sides)
        if margin:  # with a tolerance of 0, every difference is a change already
            question = replace(question, threshold=threshold, signed=True, excess=excess, scale=scale)
            yield scans.check(Check.BIAS, question)


def _asked(scans: PairedScans) -> list[Question]:
    rules, reference = scans.rules, scans.reference
    labelled = scans.n_calls > 1 and bool((reference.labels != UNLABELLED).any())
    applies = {
        Check.LOSS: labelled,
        Check.PATIENTS: scans.graded and not reference.patches,
        Check.NEW_CALLS: scans.n_calls > 1,
        Check.SUBGROUPS: bool(reference.subgroups),
        Check.MAJOR: scans.graded and (scans.n_calls > 2 or bool(rules.grades)),
        Check.BIAS: reference.scores.ndim == 1 and (rules.tolerance is not None or bool(rules.max_bias)),
    }
    if rules.max_loss is not None and not labelled:
        raise InputError("A margin for the loss in sensitivity and specificity needs labels, and a cut-off or classes.")
    if idle := [check for check in rules.require if not applies.get(check, True)]:
        raise InputError(f"The protocol requires `{idle[0]}`, which cannot be judged on this table and kind of output.")
    found = changes(scans)
    if applies[Check.MAJOR]:
        major = replace(scans.ask(Kind.MAJOR, "max_major", scans.major), major_only=True)
        found.insert(1 if rules.grades else len(found), major if rules.grades else scans.check(Check.MAJOR, major))
    found += net_changes(scans) if rules.beyond_repeats else ()
    found += losses(scans) if labelled else ()
    found += _bias(scans) if applies[Check.BIAS] else ()
    of_subgroups = list(_subgroups(scans, [own for own in found if not own.is_check]))
    several = reference.n_units < len(reference.units)
    if applies[Check.PATIENTS] and (several or Check.PATIENTS in rules.require):
        found.append(_patients(scans))
    return [*found, *_new_calls(scans), _new_repeats(scans), *of_subgroups]


def change_counts(reference: ScannerCases, new: ScannerCases, rules: Rules) -> list[Counts]:
    return [question.counts() for question in changes(PairedScans(reference, new.scores, rules))]


def excess_counts(reference: ScannerCases, new: ScannerCases, repeat: np.ndarray, rules: Rules) -> list[Counts]:
    scans = PairedScans(reference, new.scores, replace(rules, beyond_repeats=True), repeat)
    return [question.counts() for question in changes(scans)]


def net_counts(reference: ScannerCases, new: ScannerCases, rules: Rules) -> list[Counts]:
    return [question.counts() for question in net_changes(PairedScans(reference, new.scores, rules))]


def questions(
    reference: ScannerCases,
    new: ScannerCases,
    repeat: np.ndarray | None,
    rules: Rules,
    *,
    new_repeats: np.ndarray | None = None,
    floor: np.ndarray | None = None,
) -> list[Question]:
    """The criteria and checks of rescans. The first is the share of all calls that changed, or its excess."""
    if rules.beyond_repeats and repeat is None:
        raise InputError("Judging beyond repeats needs a second scan of the specimens on the reference scanner.")
    scans = PairedScans(reference, new.scores, rules, repeat, new_repeats, floor)
    if not rules.by_patient:
        return _asked(scans)
    return [replace(question, by_patient=True) for question in _asked(scans.of_patients())]
