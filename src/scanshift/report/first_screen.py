"""The first screen: whether each model may go live on each scanner, and whether the scanners differ."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from scanshift.base.acceptance_terms import Step
from scanshift.base.tables import select
from scanshift.report import correction
from scanshift.report.agreement import agreement
from scanshift.report.blocks import MISSING, Block, Code, Overview, Results, Row, Tile, Verdict, table
from scanshift.report.calibration import verdicts
from scanshift.report.criterion_words import changed_share, limit
from scanshift.report.decision import LIMITS, anchor_of, grid_of, tally, verdict_of
from scanshift.report.outcomes import MoveOutcome, has_own_cause, of_worst_sources, outcomes, worst_first
from scanshift.report.scanners import differences
from scanshift.report.signing import validation_record
from scanshift.report.wording import MEASURED, NO_MODEL, brief_loss, points


def _has_several_sources(results: Results) -> bool:
    return bool(results["summary"].duplicated(["model", "target"]).any())


def _card(results: Results, outcome: MoveOutcome) -> Verdict:
    card = verdict_of(results, outcome.move, next_step=outcome.next_step)
    return replace(card, findings=outcome.findings, harmful=outcome.harmful)


def _lines(results: Results, outcome: MoveOutcome) -> Iterator[str]:
    move, summary = outcome.move, outcome.summary
    if results["summary"]["source"].nunique() > 1:
        yield f"trained on {move['source']}"
    if pd.notna(move["changed"]):
        yield f"{move['changed']:.1%} of {move['level']} calls change (up to {limit(move['changed_high'], math.ceil)})"
    yield brief_loss(summary)
    if outcome.harmful and pd.notna(summary["cause"]):
        whose = "cause" if has_own_cause(results, move) else "as an encoder sees it"
        yield f"{whose}: {summary['cause']}"
    if outcome.harmful and (effect := correction.effect(results, move["model"], move["source"], move["target"])):
        yield f"correction: {effect}"


def _overview(results: Results, found: list[MoveOutcome]) -> Overview:
    """A row for each model, and a column for each new scanner."""
    tiles = {}
    for outcome in found:
        move, lines = outcome.move, [line for line in _lines(results, outcome) if line]
        tiles[move["model"], move["target"]] = Tile(move["verdict"], outcome.harmful, lines, anchor_of(move))
    return grid_of(tiles)


def _question(results: Results, found: list[MoveOutcome]) -> str:
    sources = results["summary"]["source"].unique()
    in_place = f", in place of {sources[0]}" if len(sources) == 1 else ""
    text = f"May each model go live on each scanner{in_place}? {tally([outcome.move['verdict'] for outcome in found])}."
    if _has_several_sources(results):
        text += " Each is shown for the training scanner from which it fares worst. Set `reference` to judge one alone."
    return text


def _loss(row: Row) -> str:
    if pd.isna(row["loss"]):
        return MISSING
    if row["loss_kind"] == MEASURED:
        return f"{points(row, 'loss')} of F1"
    return f"about {row['loss']:z.2f} accuracy (estimated)"


def _summary_table(results: Results) -> Block:
    """Results from before there were acceptance tables have nothing else to show."""
    return table(
        "Every model, training scanner and new scanner",
        results["summary"].sort_values(["target", "model"]),
        *(("scanner", "target"), "model", ("trained on", "source"), "decision", ("changed calls", changed_share)),
        *(("loss", _loss), "harm", ("likely cause", "cause"), ("outputs", "verdict"), "next_step"),
        folded=not results["acceptance"].empty,
    )


def _calibration_lines(summary: pd.DataFrame) -> Iterator[Block]:
    for worst in worst_first(select(summary, step=Step.CALIBRATE)).head(1).to_dict("records"):
        source, target = (json.dumps(worst[side], ensure_ascii=False) for side in ("source", "target"))
        yield Code(
            f"Calibration trains a new model. For it, add a few unlabelled slides of another organ from "
            f"{worst['target']} to the sheet, with their `organ`, and this to the study:",
            f"calibration: {{source: {source}, target: {target}, template_organ: lung}}",
        )


def answer(results: Results) -> Iterator[Block]:
    """One verdict is shown in full. Several are shown in brief, so that the warnings below stay in view."""
    found = outcomes(results)
    if len(found) == 1:
        yield _card(results, found[0])
    elif found:
        yield _question(results, found)
        yield _overview(results, found)
    yield from correction.headline(results)
    yield from differences(results)
    if results.config.get("calibration"):
        yield from verdicts(results)
    elif results["summary"].empty:
        yield NO_MODEL
    else:
        yield from _calibration_lines(results["summary"])
    yield _summary_table(results)


def each_verdict(results: Results) -> Iterator[Block]:
    found = outcomes(results)
    if len(found) > 1:
        yield from (_card(results, outcome) for outcome in found)
        if len(results["acceptance_criteria"]):
            yield LIMITS


def scores(results: Results) -> Iterator[Block]:
    return agreement(of_worst_sources(results))


def signed_record(results: Results) -> Iterator[Block]:
    """Only where each model has one scanner in use: nobody signs for the worst of several trainings."""
    if not _has_several_sources(results):
        yield from validation_record(results)
