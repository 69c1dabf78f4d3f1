"""Trying corrections on one model and one new scanner: the choice, each candidate's verdict, and their rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision, Kind
from scanshift.base.digests import digest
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
from scanshift.correction.scores import has_score, squared_errors
from scanshift.correction.selection import FOLDS, NONE, Choice, Rescorer, choose_on_other_cases, choose_on_rescans
from scanshift.stats.acceptance import AcceptanceResult, cohort_of
from scanshift.stats.calls import MAX_LOOKS, Rules, changed_calls, count_calls
from scanshift.stats.criteria import errors
from scanshift.transforms.base import Correction, Level
from scanshift.validation.acceptance import acceptance_findings, judge
from scanshift.validation.cases import Cases

CHOICE = "choice"  # the row of the whole procedure
CHANCE = 2  # standard errors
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


def _tried(method: str, result: AcceptanceResult | None) -> Tried:
    if result is None:
        return Tried(method=method, verdict=Decision.UNDECIDED)
    limits = Tried(changed=result.changed, changed_low=result.changed_low, changed_high=result.changed_high)
    return Tried(method=method, verdict=result.verdict) | limits


@dataclass(frozen=True)
class Trial:
    cases: Cases
    rules: Rules
    choice: Choice
    before: AcceptanceResult
    scores: dict[str, np.ndarray]  # held out, by candidate. The winner's are nested
    results: dict[str, AcceptanceResult]  # empty without rescans
    looks: int = 1  # that the winner's limits allow for
    rows: dict[str, AcceptanceResult] = field(default_factory=dict)  # each candidate's own, and that of `CHOICE`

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
            return CorrectionOutcome.CORRECTED
        if not self.cases.paired:
            return CorrectionOutcome.ALIKE
        harmless = self.before.verdict == Decision.PASS or self.before.changed == 0
        return CorrectionOutcome.NOT_NEEDED if harmless else CorrectionOutcome.NOTHING_HELPS

    def loss(self, method: str) -> float:
        """The share of changed calls, or without rescans the distance."""
        return self.results[method].changed if self.results else self.choice.distances[method]

    def error(self, scores: np.ndarray) -> float:
        """What the choice goes by: the root of patients' mean squared error. NaN without rescans."""
        scored = has_score(scores)
        if not self.cases.paired or not scored.any():
            return np.nan
        squares = pd.Series(squared_errors(self.cases.reference, self.cases.new)(scores)[scored])
        return float(np.sqrt(squares.groupby(self.cases.units[scored]).mean().mean()))

    def fit(self, devices: Iterable[str] = (), others: pd.DataFrame | None = None) -> Fit:
        """What the stored correction says of itself. `others` has the `unit` and `specimen` of further fitted scans."""
        cases, method = self.cases, self.winner.name
        fit = Fit(
            method=method,
            paired=cases.paired,
            n_units=self.before.n_units,
            verdict=self.verdict,
            devices=sorted(devices),
            salt=digest(cases.new.tobytes()),
        )
        scans = [(cases.units, cases.specimens)]
        if cases.new_units is not None and cases.new_specimens is not None:
            scans.append((cases.new_units, cases.new_specimens))
        if others is not None:
            scans.append((others["unit"].to_numpy(), others["specimen"].to_numpy()))
        for units, specimens in scans if method != NONE else []:
            fit.remember(units, specimens)
        return fit

    def findings(self, *, model: str, source: str, target: str, stored: CorrectionChoice) -> Findings:
        """`stored` has the columns that say where the winner is kept and how it is applied."""
        cases, rows = self.cases, []
        for method, scores in (
            self.choice.held_out | ({CHOICE: self.choice.nested} if CHOICE in self.rows else {})
        ).items():
            row = CorrectionTried(**_tried(method, self.rows.get(method)), chosen=method == self.winner.name)
            row["acts_on"] = None if method in (NONE, CHOICE) else CORRECTIONS[method].level
            row["error"] = self.error(scores)
            row["distance"] = self.choice.distances.get(method, np.nan)
            row["sensitivity"], row["specificity"] = _accuracy(scores, cases, self.rules, new=True)
            rows.append(row)
        choice = stored | CorrectionChoice(
            **_tried(self.winner.name, self.results.get(self.winner.name)),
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
            criteria = [*judged["acceptance_criteria"], *judged["acceptance_checks"]]
            found["correction_criteria"] = [CorrectionCriterion(**row) for row in criteria]
        return found if cases.paired else merge([found, note(UNPAIRED.format(target=target))])


def is_worth_trying(cases: Cases, rules: Rules) -> bool:
    """Where no call changes, `none` is kept whatever else is tried. Nothing mends a failed scan."""
    return not cases.paired or bool(changed_calls(cases.reference, cases.new, rules)[has_score(cases.new)].any())


def _helps(cases: Cases, rules: Rules, before: AcceptanceResult, nested: np.ndarray) -> bool:
    """Whether choosing kept more calls, or brought the scores clearly nearer while calls are too few to show it.

    Changed calls go roughly with the root of the error. Calls that fall short of that by more than chance show that
    the scores came nearer only where it does not matter.
    """
    if judge(replace(cases, new=nested), rules).changed < before.changed - 1e-12:
        return True
    errors, both = squared_errors(cases.reference, cases.new), (cases.new, nested)
    squares, changed = (
        pd.DataFrame(np.column_stack(own).astype(float), columns=["before", "after"]).groupby(cases.units).mean()
        for own in ([errors(own) for own in both], [changed_calls(cases.reference, own, rules) for own in both])
    )
    nearer, kept = (own["before"] - own["after"] for own in (squares, changed))
    if before.verdict == Decision.PASS or not nearer.mean() > nearer.sem():
        return False
    promised = changed["before"].mean() * (1 - np.sqrt(squares["after"].mean() / squares["before"].mean()))
    return bool(promised - kept.mean() < CHANCE * kept.sem())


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

    errors = squared_errors(cases.reference, cases.new)
    choice = choose_on_rescans(
        candidates,
        cases.new,
        cases.units,
        errors,
        rescore=rescore,
        folds=folds,
        seed=seed,
        helps=partial(_helps, cases, rules, before),
    )
    winner = choice.winner.name
    rows = {
        method: before if method == NONE else judge(replace(cases, new=own), rules)
        for method, own in choice.held_out.items()
    }
    looks = _looks(rows, winner, rules)
    nested = judge(replace(cases, new=choice.nested), replace(rules, looks=looks))
    # Where `none` is kept, its own figures are exact: they are what `accept` gives.
    scores = choice.held_out | ({} if winner == NONE else {winner: choice.nested})
    results = rows | ({} if winner == NONE else {winner: nested})
    return Trial(
        cases, rules, choice, before, scores, results, looks, rows | ({} if choice.too_few else {CHOICE: nested})
    )
