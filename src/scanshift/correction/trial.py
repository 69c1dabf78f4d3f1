"""Trying corrections on one model and one new scanner: the choice, each candidate's verdict, and their rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from scanshift.base.acceptance_terms import Decision, Kind
from scanshift.base.rows.correction import (
    CorrectionChoice,
    CorrectionCriterion,
    CorrectionOutcome,
    CorrectionTried,
    Tried,
)
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.correction.candidates import Candidate, Sample, candidates_for
from scanshift.correction.folder import Fit
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.scores import has_score
from scanshift.correction.selection import FOLDS, NONE, Choice, Rescorer, choose_on_other_cases, choose_on_rescans
from scanshift.stats.acceptance import AcceptanceResult, cohort_of
from scanshift.stats.calls import MAX_LOOKS, Rules, changed_calls, count_calls
from scanshift.stats.criteria import errors
from scanshift.transforms.base import Correction, Level
from scanshift.validation.acceptance import acceptance_findings, judge
from scanshift.validation.cases import Cases

UNPAIRED = (
    "The corrections of '{target}' were fitted without rescans. They make its cases look like the reference's, and so "
    "erase a real difference in prevalence too. No changed call can be counted. Prefer rescans: 60 are often enough."
)


def _accuracy(scores: np.ndarray, cases: Cases, rules: Rules, *, new: bool) -> tuple[float, float]:
    """Sensitivity and specificity as acceptance counts them, where there are two calls and labels of each."""
    units, labels = (cases.new_units, cases.new_labels) if new and not cases.paired else (cases.units, cases.labels)
    if labels is None or count_calls(scores, rules.cutoff) != 2:
        return np.nan, np.nan
    cohort = cohort_of(scores, units, labels, rules, patches=cases.patches)
    counted = (errors(cohort, kind, 1) for kind in (Kind.SENSITIVITY_LOSS, Kind.SPECIFICITY_LOSS))
    sensitivity, specificity = (
        cohort.share(~wrong, among).estimate if among.any() else np.nan for wrong, among in counted
    )
    return sensitivity, specificity


@dataclass(frozen=True)
class Trial:
    cases: Cases
    rules: Rules
    choice: Choice
    before: AcceptanceResult
    scores: dict[str, np.ndarray]  # held out, by candidate. The winner's are nested
    results: dict[str, AcceptanceResult]  # empty without rescans
    looks: int = 1  # that the winner's limits allow for

    @property
    def winner(self) -> Correction:
        return self.choice.winner

    @property
    def verdict(self) -> Decision:
        return self.results[self.winner.name].verdict if self.results else Decision.UNDECIDED

    @property
    def outcome(self) -> CorrectionOutcome:
        if self.choice.too_few:
            return CorrectionOutcome.TOO_FEW
        if self.winner.name != NONE:
            gains = not self.results or self.results[self.winner.name].changed < self.before.changed
            return CorrectionOutcome.CORRECTED if gains else CorrectionOutcome.NO_GAIN
        if not self.cases.paired:
            return CorrectionOutcome.ALIKE
        harmless = self.before.verdict == Decision.PASS or self.before.changed == 0
        return CorrectionOutcome.NOT_NEEDED if harmless else CorrectionOutcome.NOTHING_HELPS

    def loss(self, method: str) -> float:
        """What the choice goes by: the share of changed calls, or without rescans the distance."""
        return self.results[method].changed if self.results else self.choice.distances[method]

    def fit(self, devices: Iterable[str] = ()) -> Fit:
        """What the stored correction says of itself."""
        method, paired, n_units = self.winner.name, self.cases.paired, self.before.n_units
        return Fit(method=method, paired=paired, n_units=n_units, verdict=self.verdict, devices=sorted(devices))

    def _tried(self, method: str) -> Tried:
        if not self.results:
            return Tried(method=method, verdict=Decision.UNDECIDED)
        result = self.results[method]
        limits = Tried(changed=result.changed, changed_low=result.changed_low, changed_high=result.changed_high)
        return Tried(method=method, verdict=result.verdict) | limits

    def findings(self, *, model: str, source: str, target: str, stored: CorrectionChoice) -> Findings:
        """`stored` has the columns that say where the winner is kept and how it is applied."""
        cases, rows = self.cases, []
        for method, scores in self.scores.items():
            row = CorrectionTried(**self._tried(method), chosen=method == self.winner.name)
            row["acts_on"] = None if method == NONE else CORRECTIONS[method].level
            row["distance"] = self.choice.distances.get(method, np.nan)
            row["sensitivity"], row["specificity"] = _accuracy(scores, cases, self.rules, new=True)
            rows.append(row)
        choice = stored | CorrectionChoice(
            **self._tried(self.winner.name),
            outcome=self.outcome,
            changed_before=self.before.changed,
            verdict_before=self.before.verdict,
            paired=cases.paired,
            level="patch" if cases.patches else "slide",
            n_units=self.before.n_units,
            looks=self.looks,
        )
        on_reference = _accuracy(cases.reference, cases, self.rules, new=False)
        choice["reference_sensitivity"], choice["reference_specificity"] = on_reference
        move = {"model": model, "source": source, "target": target}
        found = tagged({"corrections": rows, "correction_choices": [choice]}, **move)
        if cases.paired:
            corrected = replace(cases, new=self.scores[self.winner.name])
            judged = acceptance_findings(corrected, replace(self.rules, looks=self.looks), **move)
            found["correction_criteria"] = [CorrectionCriterion(**row) for row in judged["acceptance_criteria"]]
        return found if cases.paired else merge([found, note(UNPAIRED.format(target=target))])


def is_worth_trying(cases: Cases, rules: Rules) -> bool:
    """Where no call changes, `none` wins whatever else is tried. Nothing mends a failed scan."""
    return not cases.paired or bool(changed_calls(cases.reference, cases.new, rules)[has_score(cases.new)].any())


def _looks(results: Mapping[str, AcceptanceResult], winner: str, rules: Rules) -> int:
    """The k-th candidate that has not failed is judged at 5% / k².

    Nested cross-fitting alone lets a candidate pass that was lucky in every fold: up to 9% of the time among eight.
    """
    simpler = list(results)[: list(results).index(winner)]
    place = 1 + sum(results[method].verdict != Decision.FAIL for method in simpler)
    return min(MAX_LOOKS, rules.looks * place**2)


def try_corrections(
    cases: Cases,
    rules: Rules,
    others: Iterable[Candidate] = (),
    *,
    rescore: Rescorer | None = None,
    methods: Collection[str] | None = None,
    folds: int = FOLDS,
    seed: int = 0,
) -> Trial:
    """Fit, choose and judge corrections of one model's scores on a new scanner.

    Parameters
    ----------
    cases, rules
        As for acceptance: the scores of both scanners, and what counts as too much change.
    others, rescore
        Corrections of features or pixels, and the function that runs the model behind them on rows of `cases.new`.
    methods
        The names of those to try; by default all. `none` is always tried.
    folds, seed
        How patients are divided.

    Examples
    --------
    >>> old, ids = np.linspace(-4, 4, 80), np.arange(80)
    >>> trial = try_corrections(Cases(old, old + 2, ids, ids), Rules(cutoff=0))
    >>> trial.winner.name, trial.before.verdict.value
    ('line', 'fail')
    """
    before = judge(cases, rules)
    scored = has_score(cases.new)
    units = cases.units if cases.new_units is None else cases.new_units
    if cases.paired:
        sample = Sample(cases.new[scored], cases.reference[scored], units[scored])
    else:
        sample = Sample(cases.new[scored], cases.reference, units[scored], cases.units)
    candidates = [*candidates_for({Level.SCORES: sample}), *others]
    candidates = [candidate for candidate in candidates if methods is None or candidate.name in methods]
    if not cases.paired:
        choice = choose_on_other_cases(
            candidates, cases.new, units, cases.reference, cases.units, rescore=rescore, seed=seed
        )
        return Trial(cases, rules, choice, before, choice.held_out, {})

    def changed(scores: np.ndarray) -> np.ndarray:
        return changed_calls(cases.reference, scores, rules)

    choice = choose_on_rescans(candidates, cases.new, cases.units, changed, rescore=rescore, folds=folds, seed=seed)
    scores = choice.held_out | {choice.winner.name: choice.nested}
    results = {method: judge(replace(cases, new=own), rules) for method, own in scores.items()}
    looks = _looks(results, choice.winner.name, rules)
    if looks != rules.looks:
        results[choice.winner.name] = judge(replace(cases, new=choice.nested), replace(rules, looks=looks))
    # Where `none` wins, its own figures are exact. But having been chosen, it passes only if the choosing does.
    passes_by_luck = before.verdict == Decision.PASS and results[NONE].verdict != Decision.PASS
    if choice.winner.name == NONE and not passes_by_luck:
        scores[NONE], results[NONE] = cases.new, before
    return Trial(cases, rules, choice, before, scores, results, looks)
