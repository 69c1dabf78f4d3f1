"""What a record shows beside the verdict: the kind of output, the table of old against new calls, and agreement."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from scanshift.base.acceptance_terms import Measure, OutputKind
from scanshift.base.rows.acceptance import AcceptanceMeasure, AcceptanceRow, CallCount
from scanshift.base.storage import Findings
from scanshift.stats.acceptance import AcceptanceResult
from scanshift.stats.calls import FAILED, Rules, changed_calls, count_calls, is_major
from scanshift.stats.concordance import Figure, Side, WeightedCases, as_judged, describe, weighted_kappa
from scanshift.stats.criteria import ScannerCases
from scanshift.stats.regression import method_line
from scanshift.validation.cases import Cases

MAX_TABULATED = 25  # calls; a table of more has too many cells to read


def call_names(rules: Rules, classes: Sequence[str] | None, n_calls: int) -> list[str | None]:
    """From the lowest. Cut-offs halfway between whole numbers divide grades that go by those numbers.

    >>> call_names(Rules([0.5, 1.5]), None, 3), call_names(Rules(20, tolerance=5, unit="%"), None, 2)
    (['grade 0', 'grade 1', 'grade 2'], ['below 20%', '20% or more'])
    """
    cutoffs = [f"{cutoff:g}" for cutoff in rules.cutoffs]
    if rules.grades:
        return list(rules.grades)
    if classes and len(cutoffs) < 2:
        return list(classes)
    if not cutoffs:
        return [f"class {number}" for number in range(n_calls)] if n_calls > 1 else [None]
    if rules.unit:
        unit = "%" if rules.unit == "%" else f" {rules.unit}"
        between = (f"{low} to under {high}{unit}" for low, high in pairwise(cutoffs))
        return [f"below {cutoffs[0]}{unit}", *between, f"{cutoffs[-1]}{unit} or more"]
    if len(cutoffs) == 1:
        return ["negative", "positive"]
    if rules.tolerance is None and rules.cutoffs[0] % 1 == 0.5 and (np.diff(rules.cutoffs) == 1).all():
        return [f"grade {rules.cutoffs[0] - 0.5 + number:g}" for number in range(len(cutoffs) + 1)]
    return [f"below {cutoffs[0]}", *(f"{low} to {high}" for low, high in pairwise(cutoffs)), f"from {cutoffs[-1]}"]


def output_of(scores: np.ndarray, rules: Rules) -> OutputKind:
    if rules.grades:
        return OutputKind.GRADES
    if scores.ndim == 1 and (rules.tolerance is not None or rules.max_bias):
        return OutputKind.MEASUREMENT
    if len(rules.cutoffs) > 1:
        return OutputKind.GRADES
    return OutputKind.CALL if count_calls(scores, rules.cutoff) == 2 else OutputKind.CLASSES


def about_output(before: ScannerCases, after: ScannerCases, rules: Rules, *, paired: bool) -> AcceptanceRow:
    """The columns of `acceptance` from which a record says what a call is."""
    row = AcceptanceRow(output=output_of(before.scores, rules))
    if row["output"] == OutputKind.MEASUREMENT:
        row["measured_in"], row["relative_tolerance"] = rules.unit, rules.relative_tolerance
        row["regression"] = rules.regression
    if row["output"] == OutputKind.GRADES:
        row["major_steps"] = 1 if len(rules.grades) == 2 else rules.major_steps
        row["major_boundaries"] = " or ".join(rules.grades[number] for number in rules.major_boundaries) or None
        row["n_major"] = int(is_major(before.calls, after.calls, rules).sum()) if paired else None
    return row


def _call_table(
    before: ScannerCases, after: ScannerCases, rules: Rules, names: Sequence[str | None]
) -> list[CallCount]:
    graded = output_of(before.scores, rules) == OutputKind.GRADES
    rows = []
    for was in range(len(names)):
        for now in [*range(len(names)), *([FAILED] if (after.calls == FAILED).any() else [])]:
            cell = (before.calls == was) & (after.calls == now)
            row = CallCount(reference_call=str(names[was]), new_call="failed" if now == FAILED else str(names[now]))
            row["n_cases"], row["share"] = int(cell.sum()), before.share(cell, before.everything).estimate
            row["major"] = bool(is_major(np.array(was), np.array(now), rules)) if graded else None
            rows.append(row)
    return rows


def _figures(cases: Cases, before: ScannerCases, after: ScannerCases, rules: Rules) -> list[Figure]:
    figures = list(describe(before, after, cases.repeat, rules, paired=cases.paired))
    output = output_of(before.scores, rules)
    if cases.paired and output == OutputKind.GRADES:
        figures += weighted_kappa(before, after, count_calls(before.scores, rules.cutoff))
    if cases.paired and output == OutputKind.MEASUREMENT and not cases.patches:
        weights = before.weights if isinstance(before, WeightedCases) else None
        line = method_line(before.scores, after.scores, method=rules.regression, groups=before.units, weights=weights)
        if np.isfinite(line.coefficients).all():
            figures.append(Figure(Measure.SLOPE, Side.BOTH, None, *line.slope))
            figures.append(Figure(Measure.INTERCEPT, Side.BOTH, None, *line.intercept))
    return figures


def _only_calls_changed(before: ScannerCases, after: ScannerCases, rules: Rules) -> bool:
    """No scan failed, and no score moved beyond a tolerance while its call stayed."""
    changed = changed_calls(before.scores, after.scores, rules)
    return bool((changed == (before.calls != after.calls)).all() and (after.calls != FAILED).all())


def figures_of(
    cases: Cases,
    before: ScannerCases,
    after: ScannerCases,
    rules: Rules,
    result: AcceptanceResult,
    *,
    names: Sequence[str | None],
    source: str,
    target: str,
) -> Findings:
    """The rows of `acceptance_measures` and `call_table`. `names` are the calls'.

    Drawn cases are weighted back to their archive. Limits for a fixed number of cases do not hold for a sample that
    grew until it passed, so there only the figures that the test itself judged have any.
    """
    if cases.weights is not None:
        before, after = (WeightedCases(**vars(side), weights=cases.weights) for side in (before, after))
    figures = _figures(cases, before, after, rules)
    if result.design.is_sequential:
        kept = Measure.BLAND_ALTMAN  # its limits are of the cases, and not of an estimate
        figures = [own if own.measure == kept else replace(own, low=np.nan, high=np.nan) for own in figures]
    only_calls = cases.paired and _only_calls_changed(before, after, rules)
    scanners = {Side.REFERENCE: source, Side.NEW: target, Side.BOTH: None}
    measures = []
    for figure in (as_judged(own, result, only_calls=only_calls) for own in figures):
        call = None if figure.call is None else names[figure.call]
        row = AcceptanceMeasure(measure=figure.measure, scanner=scanners[figure.side], call=call)
        measures.append(row | AcceptanceMeasure(estimate=figure.estimate, low=figure.low, high=figure.high))
    counts = _call_table(before, after, rules, names) if cases.paired and 1 < len(names) <= MAX_TABULATED else []
    return {"acceptance_measures": measures, "call_table": counts}
