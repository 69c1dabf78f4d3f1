"""What lies behind an acceptance verdict: old against new scores, the changed slides, and measures of agreement."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Measure
from scanshift.base.tables import select
from scanshift.report.acceptance_words import PLURALS, counted, moves, of_call, rows_of
from scanshift.report.blocks import MISSING, Block, Results, Row, Table, table
from scanshift.report.score_plots import score_plots
from scanshift.report.wording import points

MAX_LISTED = 25  # changed slides of one model and scanner; the table holds all
MAX_OPEN = 2  # with more models and scanners than this, a study's further tables start folded

MEASURES = {
    Measure.CONCORDANCE: "Calls that agree",
    Measure.KAPPA: "Cohen's kappa",
    Measure.REPEATS_CHANGED: "Changed between repeats",
    Measure.CALL_SHARE: "Share called {call}",
    Measure.SENSITIVITY: "Sensitivity{of}",
    Measure.SPECIFICITY: "Specificity{of}",
    Measure.BLAND_ALTMAN: "Bland-Altman limits",
}
LOSSES = {Measure.SENSITIVITY: Measure.SENSITIVITY_LOSS, Measure.SPECIFICITY: Measure.SPECIFICITY_LOSS}


def _value(rows: pd.DataFrame) -> str:
    if rows["estimate"].isna().all():
        return ""
    row = rows.iloc[0]
    values = row["estimate"], row["low"], row["high"]
    if row["measure"] in LOSSES.values():
        loss = {"loss": row["estimate"], "loss_low": row["low"], "loss_high": row["high"]}
        return f"{'gain' if row['estimate'] < 0 else 'loss'} of {points(loss, 'loss', gain=row['estimate'] < 0)}"
    if row["measure"] not in (Measure.KAPPA, Measure.BLAND_ALTMAN):
        return "{:.1f}% ({:.1f} to {:.1f})".format(*(100 * value for value in values))
    style = "z.2f" if row["measure"] == Measure.KAPPA else "z.3g"
    return "{} ({} to {})".format(*(format(value, style) for value in values))


def _measures(results: Results, move: Row, about: str, folded: bool) -> Table:
    found = rows_of(results["acceptance_measures"], move).fillna({"scanner": "", "call": ""})
    rows = []
    for measure, name in MEASURES.items():
        for call, own in select(found, measure=measure).groupby("call", sort=False):
            both = select(found, measure=LOSSES.get(measure, measure), call=call, scanner="")
            sides = [_value(select(own, scanner=move[side])) for side in ("source", "target")]
            rows.append([name.format(call=call, of=of_call(call)), *sides, _value(both)])
    header = ["", f"on {move['source']}", f"on {move['target']}", "between the two"]
    return Table(f"Agreement{about}, with 95% limits: two-sided, but one-sided for a criterion", header, rows, folded)


def _score(column: str) -> Callable[[Row], str]:
    return lambda row: MISSING if pd.isna(row[column]) else f"{row[column]:.5g}"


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


def _changed(results: Results, move: Row, about: str, folded: bool) -> Table:
    rows = rows_of(results["changed_calls"], move)
    columns: list[Any] = ["specimen"]
    if (rows["unit"] != rows["specimen"]).any():
        columns.append(("patient", lambda row: row["unit"].removeprefix("patient ")))
    caption = f"Changed slides{about}"
    if move["level"] == "patch":
        columns.append(("changed patches", lambda row: f"{row['n_changed']:.0f} of {row['n_cases']:.0f}"))
        caption = f"Slides with changed {PLURALS['patch']}{about}, each with its commonest change"
    for side, name in (("source", "reference"), ("target", "new")):
        columns.append((f"score on {move[side]}", _score(f"{name}_score")))
        if rows[f"{name}_call"].notna().any():
            columns.append((f"call on {move[side]}", f"{name}_call"))
    if rows["label"].notna().any():
        columns.append("label")
    if len(rows) > MAX_LISTED:
        caption += f": the largest {MAX_LISTED} changes of {len(rows):,}. changed_calls.csv lists all"
    listed = table(caption, rows.head(MAX_LISTED), *columns, folded=folded)
    return _with_pictures(listed, results, move)


def agreement(results: Results) -> Iterator[Block]:
    acceptance = results["acceptance"]
    if acceptance.empty:
        return
    many = len(acceptance) > MAX_OPEN
    yield from score_plots(results, brief=many)
    for number, move in enumerate(moves(acceptance)):
        # What is folded does not print, and a command's page is a record.
        folded = number >= MAX_OPEN and "command" not in results.config
        about = f" of {move['model']}, from {move['source']} to {move['target']}" if len(acceptance) > 1 else ""
        yield _changed(results, move, about, folded)
        yield _measures(results, move, about, folded)
        left_out = rows_of(results["left_out"], move)
        caption = f"Left out{about}: {counted(len(left_out), 'specimen', 'specimens')}"
        yield table(caption, left_out, "specimen", "reason", folded=True)
