"""From two scanners' scores to the rows of the acceptance tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision, Design, Kind, LeftOut, Measure, Role, Step
from scanshift.base.errors import InputError, listing
from scanshift.base.rows.acceptance import AcceptanceRow, AcceptanceScore, ChangedCall, LeftOutSpecimen
from scanshift.base.rows.outputs import SlideScore
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.stats.acceptance import AcceptanceResult, Criterion, acceptance_test, cohort_of
from scanshift.stats.calls import FAILED, Rules, changed_calls, count_calls, is_major
from scanshift.stats.criteria import UNLABELLED, ScannerCases
from scanshift.stats.questions import PairedScans, of_patients
from scanshift.study.protocol import flag_of
from scanshift.validation.borderline import Borderline, borderline_of
from scanshift.validation.cases import Cases, cases_of
from scanshift.validation.figures import about_output, call_names, figures_of

__all__ = ["Cases", "acceptance_findings", "call_names", "cases_of", "judge"]

MAX_POINTS = 4000
PERCENTILES = np.arange(1, 100)
CHECKED = dict.fromkeys(Kind, "a share of changed calls") | {
    Kind.SENSITIVITY_LOSS: "a loss in sensitivity",
    Kind.SPECIFICITY_LOSS: "a loss in specificity",
    Kind.MAJOR: "a share of major changes",
    Kind.PATIENTS_CHANGED: "a share of patients with another highest call",
    Kind.CHANGED_IN_NEW_CALL: "a share of changes among the new scanner's calls",
    Kind.NEW_REPEATS: "a share of changes between repeated scans",
    Kind.BIAS: "a bias",
}


def with_usable_labels(cases: Cases, rules: Rules) -> Cases:
    """Labels count only where they name the calls. Without them, rescans are judged all the same."""
    given = [labels for labels in (cases.labels, cases.new_labels) if labels is not None]
    if not given:
        return cases
    n_calls, highest = count_calls(cases.reference, rules.cutoff), max(int(labels.max()) for labels in given)
    if n_calls == 1:
        return replace(cases, labels=None, new_labels=None)
    if highest >= n_calls:
        raise InputError(
            f"The labels go up to {highest}, and the calls are numbered from 0 to {n_calls - 1}. "
            "Name the positive label with --positive."
        )
    if len(rules.cutoffs) > 1 and highest < 2:
        unused = f"The labels are not used: with {n_calls} grades, they must be the grades' numbers from 0."
        return replace(cases, labels=None, new_labels=None, warnings=[*cases.warnings, unused])
    return cases


def judge(cases: Cases, rules: Rules) -> AcceptanceResult:
    """`acceptance_test` on these cases."""
    cases, borderline = with_usable_labels(cases, rules), borderline_of(cases, rules)
    return acceptance_test(
        cases.reference,
        cases.new,
        groups=cases.units,
        labels=cases.labels,
        repeat=cases.repeat,
        paired=cases.paired,
        new_groups=cases.new_units,
        new_labels=cases.new_labels,
        patches=cases.patches,
        doubt=cases.doubt or (Step.TOO_FEW_BORDERLINE if borderline and borderline.too_few else None),
        subgroups=cases.subgroups,
        new_repeats=cases.new_repeats,
        floor=cases.floor,
        **vars(rules),
    )


def _of_patients(cases: Cases, rules: Rules) -> Cases:
    """A case for each patient, whose name stands for the specimen's."""

    def reduced(scores: np.ndarray, units: np.ndarray, labels: np.ndarray | None) -> tuple[ScannerCases, np.ndarray]:
        slides = cohort_of(scores, units, labels, rules)
        return slides, units[np.unique(slides.units, return_index=True)[1]]

    before, names = reduced(cases.reference, cases.units, cases.labels)
    scans = PairedScans(before, cases.new if cases.paired else cases.reference, rules, cases.repeat).of_patients()
    labels = None if cases.labels is None else scans.reference.labels
    found = replace(cases, reference=scans.reference.scores, specimens=names, units=names, labels=labels)
    if cases.weights is not None:
        found.weights = cases.weights[np.unique(before.units, return_index=True)[1]]
    if cases.new_units is None:
        return replace(found, new=scans.new, repeat=scans.repeat)
    after, names = reduced(cases.new, cases.new_units, cases.new_labels)
    after = of_patients(after, rules)
    labels = None if cases.new_labels is None else after.labels
    return replace(found, new=after.scores, new_specimens=names, new_units=names, new_labels=labels)


def _one_score(scores: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """The score itself, the second of two classes, or of more classes the one in `calls`."""
    if scores.ndim == 1:
        return scores
    return scores[:, 1] if scores.shape[1] == 2 else scores[np.arange(len(scores)), calls]


def _points(before: ScannerCases, after: ScannerCases, changed: np.ndarray | None) -> list[AcceptanceScore]:
    old = _one_score(before.scores, before.calls)
    if changed is None:
        new = _one_score(after.scores, after.calls)[after.calls != FAILED]
        pairs = zip(np.percentile(old, PERCENTILES), np.percentile(new, PERCENTILES), strict=True) if len(new) else ()
        return [AcceptanceScore(reference_score=float(x), new_score=float(y), changed=False) for x, y in pairs]
    new = _one_score(after.scores, before.calls)
    return [
        AcceptanceScore(reference_score=float(old[i]), new_score=float(new[i]), changed=bool(changed[i]))
        for i in subset(np.flatnonzero(after.calls != FAILED), MAX_POINTS)
    ]


def _changed(
    cases: Cases, before: ScannerCases, after: ScannerCases, changed: np.ndarray, names: list[str | None], rules: Rules
) -> list[ChangedCall]:
    old, new = _one_score(before.scores, before.calls), _one_score(after.scores, before.calls)
    frame = pd.DataFrame({"specimen": cases.specimens, "unit": cases.units, "label": before.labels})
    frame = frame.assign(old=old, new=new, was=before.calls, now=after.calls)
    frame = frame.assign(n_cases=frame.groupby("specimen")["old"].transform("size"))[changed]
    frame = frame.assign(n_changed=frame.groupby("specimen")["old"].transform("size"))
    kinds = frame.groupby(["specimen", "unit", "n_cases", "n_changed", "was", "now"], sort=False).agg(
        old=("old", "mean"), new=("new", "mean"), label=("label", "max"), often=("old", "size")
    )
    rows = kinds.reset_index().sort_values("often", ascending=False, kind="stable").drop_duplicates("specimen")
    rows = rows.assign(share=rows["n_changed"] / rows["n_cases"], move=(rows["new"] - rows["old"]).abs())
    graded = bool(rules.grades) or len(rules.cutoffs) > 1
    rows["major"] = is_major(rows["was"].to_numpy(), rows["now"].to_numpy(), rules) & graded
    rows = rows.sort_values(["major", "share", "move", "specimen"], ascending=[False] * 3 + [True], na_position="first")
    return [
        ChangedCall(
            specimen=row["specimen"],
            reference_score=row["old"],
            new_score=row["new"],
            reference_call=names[row["was"]],
            new_call="failed" if row["now"] == FAILED else names[row["now"]],
            unit=row["unit"],
            label=None if cases.patches or row["label"] == UNLABELLED else names[row["label"]],
            n_changed=row["n_changed"],
            n_cases=row["n_cases"],
            major=row["major"] if graded else None,
        )
        for row in rows.to_dict("records")
    ]


def score_rows(slides: pd.DataFrame, scores: np.ndarray, classes: Sequence[str | None]) -> list[SlideScore]:
    """`scores` has a row for each of `slides`, and a column for each of the last classes."""
    return [
        {
            "target": slide["scanner"],
            "class": name,
            "specimen": slide["specimen"],
            "unit": slide["unit"],
            "path": slide["path"],
            "label": None if pd.isna(slide["label"]) else slide["label"],
            "score": float(score),
            "n_patches": slide["n_patches"],
        }
        for slide, own in zip(slides.to_dict("records"), scores, strict=True)
        for name, score in zip(classes[-len(own) :], own, strict=True)
    ]


def _estimated(found: Criterion, names: list[str | None]) -> dict[str, Any]:
    call = None if found.call is None else names[found.call]
    return {"call": call, "estimate": found.estimate, "low": found.low, "high": found.high}


def _warnings(cases: Cases, rules: Rules, before: ScannerCases, model: str, target: str) -> Iterator[str]:
    yield from cases.warnings
    for reason in LeftOut:
        if specimens := [specimen for specimen, own in cases.left_out.items() if own == reason]:
            yield f"Left out for '{target}' as {reason}, {len(specimens):,} in all: {listing(specimens)}."
    scores = _one_score(before.scores, before.calls)
    if outside := [f"{cutoff:g}" for cutoff in rules.cutoffs if not scores.min() < cutoff <= scores.max()]:
        yield (
            f"The reference's scores of {model} run from {scores.min():.4g} to {scores.max():.4g}, all on one side "
            f"of the cut-off {listing(outside)}. Is it on the scores' scale?"
        )
    only_calls = len(np.unique(scores)) <= count_calls(before.scores, rules.cutoff)
    if cases.paired and not only_calls and np.array_equal(cases.reference, cases.new):
        yield f"Every score on '{target}' equals the reference's, which rescans rarely do. Is one a copy of the other?"
    lacking = 0 if cases.repeat is None else int(np.isnan(_one_score(cases.repeat, before.calls)).sum())
    if lacking and rules.beyond_repeats:
        yield f"{lacking:,} specimens have no repeat on the reference, so none of their changes is excused."


def _criterion_row(criterion: Criterion, names: list[str | None]) -> dict[str, Any]:
    same = "verdict margin n_units subgroup threshold excess major_only margin_is_default low_level high_level"
    row = {name: getattr(criterion, name) for name in same.split()} | _estimated(criterion, names)
    role = Role.CHECK if criterion.is_check else Role.CRITERION
    return row | {"criterion": criterion.kind, "role": role, "flag": flag_of(criterion.key)}


def _open_checks(result: AcceptanceResult, names: list[str | None], model: str, target: str) -> Iterator[str]:
    """A pass does not cover a check whose estimate is beyond its margin, where there are too few cases to show it."""
    for check in result.checks if result.verdict == Decision.PASS else ():
        if abs(check.estimate) > check.margin and (check.estimate > 0 or check.kind == Kind.BIAS):
            scale, unit = (1, "") if check.kind == Kind.BIAS else (100, " points")
            within = [check.subgroup, None if check.call is None else names[check.call]]
            about = "".join(f" ({name})" for name in within if name)
            yield (
                f"On '{target}', '{model}' shows {CHECKED[check.kind]}{about} of {scale * check.estimate:.1f}{unit}, "
                f"beyond the margin of {scale * check.margin:g}{unit}. There are too few cases to be sure, and the "
                "pass does not cover it. To rule it out, make it a criterion with --require."
            )


def findings_without_cases(
    left_out: dict[str, LeftOut], rules: Rules, *, model: str, source: str, target: str
) -> Findings:
    """Where the correction was fitted on every rescanned patient, there is nothing to judge."""
    verdict = AcceptanceRow(
        verdict=Decision.UNDECIDED, design=Design.RESCANS, next_step=Step.FRESH_RESCANS, level="slide"
    )
    verdict |= AcceptanceRow(n_units=0, n_cases=0, n_changed=0, n_failed=0, n_reference_units=0, looks=rules.looks)
    verdict |= AcceptanceRow(cutoff=" ".join(map(repr, rules.cutoffs.tolist())) or None, tolerance=rules.tolerance)
    rows = [LeftOutSpecimen(specimen=specimen, reason=reason) for specimen, reason in left_out.items()]
    return tagged({"acceptance": [verdict], "left_out": rows}, model=model, source=source, target=target)


def acceptance_findings(cases: Cases, rules: Rules, *, model: str, source: str, target: str) -> Findings:
    """The rows of every acceptance table for one model and one new scanner, and notes on what was left out.

    >>> scores, ids = np.linspace(0, 1, 60), np.arange(60).astype(str)
    >>> found = acceptance_findings(Cases(scores, scores, ids, ids), Rules(0.5), model="m", source="a", target="b")
    >>> found["acceptance"][0]["verdict"].value
    'pass'
    """
    move = {"model": model, "source": source, "target": target}
    return findings_of(judge(cases, rules), cases, rules, borderline_of(cases, rules), **move)


def findings_of(
    result: AcceptanceResult,
    cases: Cases,
    rules: Rules,
    borderline: Borderline | None,
    *,
    model: str,
    source: str,
    target: str,
) -> Findings:
    """The same for the result of any test on these cases, such as the sequential one."""
    cases, patients_named = with_usable_labels(cases, rules), bool((cases.units != cases.specimens).any())
    level = "patch" if cases.patches else "slide"
    if rules.by_patient:
        cases = replace(_of_patients(cases, rules), patches=False)
    before = cohort_of(cases.reference, cases.units, cases.labels, rules, patches=cases.patches)
    units, labels = (cases.units, cases.labels) if cases.paired else (cases.new_units, cases.new_labels)
    after = cohort_of(cases.new, units, labels, rules, patches=cases.patches)
    changed = changed_calls(before.scores, after.scores, rules) if cases.paired else None
    names = call_names(rules, cases.classes, count_calls(before.scores, rules.cutoff))
    figures = figures_of(cases, before, after, rules, result, names=names, source=source, target=target)
    repeats = [row["estimate"] for row in figures["acceptance_measures"] if row["measure"] == Measure.REPEATS_CHANGED]
    verdict = AcceptanceRow(
        verdict=result.verdict,
        n_units=result.n_units,
        changed=result.changed,
        changed_low=result.changed_low,
        changed_high=result.changed_high,
        more_needed=result.more_needed,
        design=result.design,
        next_step=result.next_step,
        level=level,
        n_cases=len(after.calls),
        n_changed=None if changed is None else int(changed.sum()),
        n_failed=int((after.calls == FAILED).sum()),
        n_reference_units=before.n_units,
        cutoff=" ".join(map(repr, rules.cutoffs.tolist())) or None,
        tolerance=rules.tolerance,
        looks=rules.looks,
        repeats_changed=next(iter(repeats), None),
        call_of="patient" if rules.by_patient else level,
        patients_named=patients_named,
        borderline=borderline.rescanned if borderline else None,
        borderline_elsewhere=borderline.elsewhere if borderline else None,
        floor=result.floor,
    )
    criteria: list[Any] = [_criterion_row(own, names) for own in result.criteria]
    checks: list[Any] = [_criterion_row(own, names) for own in result.checks]
    findings: Findings = {
        **figures,
        "acceptance": [verdict | about_output(before, after, rules, paired=cases.paired)],
        "acceptance_criteria": criteria,
        "acceptance_checks": checks,
        "acceptance_scores": _points(before, after, changed),
        "changed_calls": [] if changed is None else _changed(cases, before, after, changed, names, rules),
        "left_out": [{"specimen": specimen, "reason": reason} for specimen, reason in cases.left_out.items()],
    }
    warnings = [*_warnings(cases, rules, before, model, target), *_open_checks(result, names, model, target)]
    if borderline and borderline.too_few and result.next_step != Step.TOO_FEW_BORDERLINE:
        warnings.append(
            f"The rescans on '{target}' are more clear-cut than the other cases of '{source}': "
            f"{borderline.rescanned:.0%} are borderline, against {borderline.elsewhere:.0%}. So they understate "
            "the changes."
        )
    return merge([tagged(findings, model=model, source=source, target=target), *map(note, warnings)])
