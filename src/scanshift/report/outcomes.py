"""Each model's verdict on each new scanner, what else is known, and what to do: for the page and the terminal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision, Measure, Step
from scanshift.base.rows.common import CELL
from scanshift.base.tables import Tables, select
from scanshift.base.terms import Cause, Harm
from scanshift.report import correction
from scanshift.report.acceptance_words import PLURALS, WORST_FIRST, grid_lines, moves, reason, title
from scanshift.report.advice import advice
from scanshift.report.blocks import Results, Row
from scanshift.report.calibration import verdicts
from scanshift.report.causes import cause_sentence
from scanshift.report.criterion_words import of_call, rows_of
from scanshift.report.scanners import differences
from scanshift.report.wording import LARGE_UNSURE, losses_text, wrapped
from scanshift.shift.harm import HOLD_UPS

MAX_IN_FULL = 3  # verdicts in the terminal; of more, only the worst is given in full
HARMFUL = (Harm.SHOWN, Harm.LARGE_UNSURE, Harm.ESTIMATED)  # the worst first
# For these, the acceptance test's own advice says the same and more, such as how to add cases.
COLLECTING = (Step.ADD_RESCANS, Step.ADD_LABELLED, Step.ADD_SPECIMENS, Step.LABEL, Step.RESCAN_OR_LABEL)
LEFT_TO_ACCEPTANCE = (Step.NOTHING, *HOLD_UPS, *COLLECTING)


@dataclass(frozen=True)
class MoveOutcome:
    move: Row  # of `acceptance`
    summary: Row
    findings: list[str]  # sentences on the loss, its cause and its correction
    next_step: str

    @property
    def harmful(self) -> bool:
        return self.summary["harm"] in HARMFUL


def _place(value: object, order: tuple[object, ...]) -> int:
    return order.index(value) if value in order else len(order)


def worst_first(summary: pd.DataFrame) -> pd.DataFrame:
    ranks = summary.assign(
        by_decision=[_place(decision, WORST_FIRST) for decision in summary["decision"]],
        by_harm=[_place(harm, HARMFUL) for harm in summary["harm"]],
    )
    order = ranks.sort_values(["by_decision", "by_harm", "changed", "loss"], ascending=[True, True, False, False])
    return summary.loc[order.index]


def of_worst_sources(results: Results) -> Results:
    """With one row of `acceptance` for each model and new scanner: from the training scanner where it fares worst."""
    chosen = worst_first(results["summary"]).drop_duplicates(["model", "target"])[CELL]
    acceptance = chosen.merge(results["acceptance"], on=CELL)
    return replace(results, tables=results.tables | {"acceptance": acceptance})


def _class_measure(results: Results, summary: Row) -> str:
    """Of two classes, the second's right calls are the sensitivity, and the first's the specificity."""
    classes = list(rows_of(results["predicted_shares"], summary)["class"])
    calls = select(rows_of(results["acceptance_measures"], summary), measure=Measure.SENSITIVITY)["call"]
    if len(classes) != 2 or calls.empty:
        return f"right calls in the class “{summary['worst_class']}”"
    return ("sensitivity" if summary["worst_class"] == classes[1] else "specificity") + of_call(calls.iloc[0])


def has_own_cause(results: Results, move: Row) -> bool:
    """Whether the cause was looked for in this model's calls, which takes rescans, and not in an encoder's features."""
    return not rows_of(results["model_causes"], move).empty


def _cause(results: Results, summary: Row) -> str:
    if has_own_cause(results, summary):
        return cause_sentence(results, summary["model"], summary["source"], summary["target"])
    if pd.isna(summary["cause"]) or summary["cause"] == Cause.UNEXPLAINED:
        return ""
    return f"As an encoder sees them, the scanners differ in {summary['cause']}. That need not be this model's cause."


def _findings(results: Results, move: Row, summary: Row) -> Iterator[str]:
    yield losses_text(summary, _class_measure(results, summary), PLURALS[move["level"]])
    if summary["harm"] == Harm.LARGE_UNSURE:
        yield LARGE_UNSURE.format(n=summary["n_units"])
    if summary["harm"] in HARMFUL:
        yield _cause(results, summary)
        for row in rows_of(results["correction_choices"], summary).to_dict("records"):
            yield f"Correction: {correction.finding(row)}"


def _next_step(results: Results, move: Row, summary: Row) -> str:
    step, text = summary["step"], summary["next_step"]
    if step in LEFT_TO_ACCEPTANCE:
        return advice(move)
    if step in (Step.WEIGH_LOSS, Step.CONFIRM_LOSS, Step.IMPROVE_MODEL, Step.READ_EQUAL_MIX):
        return text
    sites = results.config.get("calibration")
    if step == Step.CALIBRATE and sites and move["source"] == sites["source"] and move["target"] in sites["target"]:
        text = "See the calibration below."
    return f"Do not go live{'' if move['verdict'] == Decision.FAIL else ' on this evidence'}. {text}"


def outcomes(results: Results) -> list[MoveOutcome]:
    """The worst first."""
    found = []
    for move in moves(of_worst_sources(results)["acceptance"]):
        (summary,) = rows_of(results["summary"], move).to_dict("records")
        findings = [text for text in _findings(results, move, summary) if text]
        found.append(MoveOutcome(move, summary, findings, _next_step(results, move, summary)))
    return found


def _lines(results: Results) -> Iterator[str]:
    for text in (*differences(results), *(verdicts(results) if results.config.get("calibration") else ())):
        yield wrapped(text, "")
    found = outcomes(results)
    for outcome in found if len(found) <= MAX_IN_FULL else found[:1]:
        yield f"\n{outcome.move['verdict'].upper()}: {title(outcome.move)}"
        yield wrapped(reason(outcome.move, results.criteria), "  ")
        if outcome.findings:
            yield wrapped(" ".join(outcome.findings), "  ")
        yield wrapped(f"Next: {outcome.next_step}", "  ")
    if len(found) > 1:
        yield "\nThat is the worst. The report gives the reason for each:" if len(found) > MAX_IN_FULL else ""
        yield from grid_lines(pd.DataFrame([outcome.move for outcome in found]))


def verdicts_text(tables: Tables, provenance: Mapping[str, Any]) -> str:
    """Which scanners differ, the worst verdicts with their reasons, and last the grid of all."""
    return "\n".join(_lines(Results(tables, pd.DataFrame(), provenance))).strip("\n")
