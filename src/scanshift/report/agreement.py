"""What lies behind an acceptance verdict: old against new calls and scores, the changed slides, and agreement."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Design, Kind, Measure, OutputKind
from scanshift.base.tables import select
from scanshift.report.acceptance_words import PLURALS, case_of, moves
from scanshift.report.blocks import Block, CallTable, Results, Row, Table, table
from scanshift.report.criterion_words import (
    MISSING,
    amounts,
    counted,
    criteria_of,
    criterion_name,
    given,
    of_call,
    percent_limits,
    rows_of,
    unit_of,
)
from scanshift.report.score_plots import REGRESSIONS, is_numbered, score_plots
from scanshift.report.wording import points

MAX_LISTED = 25  # changed slides of one model and scanner; the table holds all
MAX_OPEN = 2  # with more models and scanners than this, a study's further tables start folded

MEASURES = {
    Measure.SLOPE: "{regression} slope",
    Measure.INTERCEPT: "{regression} intercept",
    Measure.CONCORDANCE: "Overall percent agreement",
    Measure.POSITIVE_AGREEMENT: "Positive percent agreement{of}",
    Measure.NEGATIVE_AGREEMENT: "Negative percent agreement{of}",
    Measure.WEIGHTED_KAPPA: "Weighted kappa (quadratic)",
    Measure.KAPPA: "Cohen's kappa",
    Measure.REPEATS_CHANGED: "Changed between repeats",
    Measure.CALL_SHARE: "Share called {call}",
    Measure.SENSITIVITY: "Sensitivity{of}",
    Measure.SPECIFICITY: "Specificity{of}",
    Measure.BLAND_ALTMAN: "Bland-Altman limits",
}
LOSSES = {Measure.SENSITIVITY: Measure.SENSITIVITY_LOSS, Measure.SPECIFICITY: Measure.SPECIFICITY_LOSS}
PLAIN_NUMBERS = {Measure.KAPPA: "z.2f", Measure.WEIGHTED_KAPPA: "z.3f", Measure.SLOPE: "z.3f"}
PLAIN_NUMBERS |= dict.fromkeys((Measure.INTERCEPT, Measure.BLAND_ALTMAN), "z.3g")


def _value(rows: pd.DataFrame, move: Row) -> str:
    if rows["estimate"].isna().all():
        return ""
    row = rows.iloc[0]
    if row["measure"] in LOSSES.values():
        loss = {"loss": row["estimate"], "loss_low": row["low"], "loss_high": row["high"]}
        return f"{'gain' if row['estimate'] < 0 else 'loss'} of {points(loss, 'loss', gain=row['estimate'] < 0)}"
    if row["measure"] not in PLAIN_NUMBERS:
        return f"{row['estimate']:.1%}{percent_limits(row['low'], row['high'])}"
    unit = unit_of(move, difference=True) if row["measure"] in (Measure.INTERCEPT, Measure.BLAND_ALTMAN) else ""
    estimate, low, high = (format(row[column], PLAIN_NUMBERS[row["measure"]]) for column in ("estimate", "low", "high"))
    if row["measure"] == Measure.BLAND_ALTMAN and given(move, "output") == OutputKind.MEASUREMENT:
        return f"{low} to {high}{unit}"  # their middle is the bias, which the criteria give
    return f"{estimate}{unit}" if pd.isna(row["low"]) else f"{estimate}{unit} ({low} to {high})"


def _limits_of(move: Row) -> str:
    if move["design"] == Design.DRAWN:
        return "weighted back to the archive. Only what the test judged has limits"
    if move["design"] == Design.SEQUENTIAL:
        return "with limits only for what the test judged"
    return "with two-sided 95% limits. What the verdict rests on keeps its one-sided limits"


def _measures(results: Results, move: Row, about: str, folded: bool) -> Table:
    found = rows_of(results["acceptance_measures"], move).fillna({"scanner": "", "call": ""})
    if is_numbered(results, move):
        found = found[found["measure"] != Measure.BLAND_ALTMAN]
    regression, rows = REGRESSIONS.get(given(move, "regression")), []
    for measure, name in MEASURES.items():
        for call, own in select(found, measure=measure).groupby("call", sort=False):
            both = select(found, measure=LOSSES.get(measure, measure), call=call, scanner="")
            sides = [_value(select(own, scanner=move[side]), move) for side in ("source", "target")]
            of = "" if call == "negative" else of_call(call)
            rows.append([name.format(call=call, of=of, regression=regression), *sides, _value(both, move)])
    header = ["", f"on {move['source']}", f"on {move['target']}", "between the two"]
    scored = " of the scans that gave a score" if move["n_failed"] else ""
    equally = ". Patients weigh equally, however many calls they have" if move["n_units"] != move["n_cases"] else ""
    return Table(f"Agreement{scored}{about}, {_limits_of(move)}{equally}", header, rows, folded)


def _biases(results: Results, move: Row, about: str, folded: bool) -> Table:
    rows = []
    for row in criteria_of(results.criteria, move):
        if row["criterion"] == Kind.BIAS:
            shown = amounts(row)
            patients = f"{row['n_units']:,.0f}"
            rows.append([criterion_name(row), patients, shown["estimate"], shown["limits"], shown["margin"]])
    caption = f"Bias{about}: the mean of {move['target']} minus {move['source']}"
    if pd.notna(move["cutoff"]):
        caption += f", among the cases near each threshold on {move['source']}"
    return Table(caption, ["", "patients", "bias", "limits", "allowed"], rows, folded)


def _calls(results: Results, move: Row, about: str) -> Iterator[CallTable]:
    cells = rows_of(results["call_table"], move)
    if cells.empty:
        return
    caption = f"{PLURALS[case_of(move)].capitalize()} by their old and new call{about}"
    if move["design"] == Design.DRAWN:
        caption += ". Borderline slides were drawn more often, so brackets give the estimated share of the archive"
    if cells["major"].notna().any():
        caption += ". Major changes are shaded"

    def cell(row: Row) -> tuple[str, str]:
        kind = "same" if row["reference_call"] == row["new_call"] else "major" if given(row, "major") else "changed"
        weighted = move["design"] == Design.DRAWN and row["n_cases"]
        return f"{row['n_cases']:,.0f}" + (f" ({row['share']:.1%})" if weighted else ""), kind

    rows = {
        str(call): ([cell(row) for row in own.to_dict("records")], f"{own['n_cases'].sum():,.0f}")
        for call, own in cells.groupby("reference_call", sort=False)
    }
    totals = cells.groupby("new_call", sort=False)["n_cases"].sum()
    sums = [f"{total:,.0f}" for total in (*totals, totals.sum())]
    yield CallTable(caption, f"on {move['source']}", f"on {move['target']}", list(totals.index), rows, sums)


def _score(column: str, unit: str) -> Callable[[Row], str]:
    return lambda row: MISSING if pd.isna(row[column]) else f"{row[column]:.5g}{unit}"


def _with_pictures(listed: Table, results: Results, move: Row) -> Table:
    """A study pictures the first few specimens on both scanners. Each row of `listed` starts with its specimen."""
    pictures = rows_of(results.pictured("changed"), move)
    if pictures.empty:
        return listed
    jpegs = {(row["specimen"], row["scanner"]): row["jpeg"] for row in pictures.to_dict("records")}
    scanners = move["source"], move["target"]
    what = "changed patches" if move["level"] == "patch" else "slide"
    return replace(
        listed,
        header=[*listed.header, *(f"{what} on {scanner}" for scanner in scanners)],
        pictures=[[jpegs.get((row[0], scanner), "") for scanner in scanners] for row in listed.rows],
    )


def _changed(results: Results, move: Row, rows: pd.DataFrame, caption: str, folded: bool) -> Table:
    def patient(column: str) -> tuple[str, Callable[[Row], str]]:
        return "patient", lambda row: row[column].removeprefix("patient ")

    columns: list[Any] = [patient("specimen") if case_of(move) == "patient" else "specimen"]
    if (rows["unit"] != rows["specimen"]).any():
        columns.append(patient("unit"))
    if case_of(move) == "patch":
        columns.append(("changed patches", lambda row: f"{row['n_changed']:.0f} of {row['n_cases']:.0f}"))
        caption += ", each with its commonest change"
    for side, name in (("source", "reference"), ("target", "new")):
        if not is_numbered(results, move):
            columns.append((f"score on {move[side]}", _score(f"{name}_score", unit_of(move))))
        if rows[f"{name}_call"].notna().any():
            columns.append((f"call on {move[side]}", f"{name}_call"))
    if rows["label"].notna().any():
        columns.append("label")
    if len(rows) > MAX_LISTED:
        caption += f": the largest {MAX_LISTED} changes of {len(rows):,}. changed_calls.csv lists all"
    return _with_pictures(table(caption, rows.head(MAX_LISTED), *columns, folded=folded), results, move)


def _of_move(results: Results, move: Row, about: str, folded: bool) -> Iterator[Block]:
    """For grades, the major changes come first. For a measurement, the bias does."""
    changed = rows_of(results["changed_calls"], move)
    cases = "Slides with changed patches" if case_of(move) == "patch" else f"Changed {PLURALS[case_of(move)]}"
    calls = [] if folded else list(_calls(results, move, about))
    if given(move, "output") == OutputKind.GRADES and move["design"] not in (Design.LABELLED, Design.UNLABELLED):
        major = changed["major"].eq(True)
        yield _changed(results, move, changed[major], f"Major changes{about}", folded)
        if not move["n_major"]:
            yield f"There is no major change{about}."
        yield from calls
        yield _measures(results, move, about, folded)
        yield _changed(results, move, changed[~major], f"Minor changes{about}", folded)
    else:
        yield _biases(results, move, about, folded)
        yield _changed(results, move, changed, f"{cases}{about}", folded)
        yield from calls
        yield _measures(results, move, about, folded)
    left_out = rows_of(results["left_out"], move)
    caption = f"Left out{about}: {counted(len(left_out), 'specimen', 'specimens')}"
    yield table(caption, left_out, "specimen", "reason", folded=True)


def agreement(results: Results) -> Iterator[Block]:
    acceptance = results["acceptance"]
    if acceptance.empty:
        return
    plots = list(score_plots(results, brief=len(acceptance) > MAX_OPEN))
    only_grades = (acceptance["output"] == OutputKind.GRADES).all()
    yield from [] if only_grades else plots
    for number, move in enumerate(moves(acceptance)):
        # What is folded does not print, and a command's page is a record.
        folded = number >= MAX_OPEN and "command" not in results.config
        about = f" of {move['model']}, from {move['source']} to {move['target']}" if len(acceptance) > 1 else ""
        yield from _of_move(results, move, about, folded)
    yield from plots if only_grades else []
