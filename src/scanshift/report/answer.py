"""The first screen: the answer in plain words."""

import json
from collections.abc import Iterator

import pandas as pd

from scanshift.analysis.summary import CALIBRATE, MEASURED, UNSURE, pairs_needed
from scanshift.report.blocks import MISSING, Block, Code, Results, Row, interval, table
from scanshift.report.calibration import verdicts
from scanshift.stats.verdicts import NO_EVIDENCE, SHIFT, TOO_FEW
from scanshift.tables import off_diagonal, select

MAX_NAMED = 6


def _pairs(rows: pd.DataFrame) -> str:
    names = [f"{row.source} and {row.target}" for row in rows.itertuples()]
    return "; ".join(names[:MAX_NAMED]) + (f"; and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else "")


def _scanners(results: Results) -> Iterator[str]:
    for encoder, tests in results["mmd"].groupby("encoder", sort=False):
        shifted, alike, thin = (select(tests, verdict=verdict) for verdict in (SHIFT, NO_EVIDENCE, TOO_FEW))
        parts = []
        if len(shifted) == len(tests) > 1:
            parts.append(
                f"all {len(tests)} pairs of scanners differ, most of all {_pairs(tests.nlargest(1, 'distance'))}."
            )
        elif len(shifted):
            parts.append(f"these scanners differ: {_pairs(shifted)}.")
        if len(alike):
            parts.append(f"{'There' if parts else 'there'} is no evidence of a difference between {_pairs(alike)}.")
        if len(thin):
            which = "any pair of scanners" if len(thin) == len(tests) > 1 else _pairs(thin)
            units = thin["n_paired"] + thin[["n_source_only", "n_target_only"]].min(axis=1)
            parts.append(
                f"{'There' if parts else 'there'} are too few specimens for a verdict on {which}: at most "
                f"{units.max()} a side, where {pairs_needed(len(tests), results.config['alpha'])} scanned on both "
                "would do."
            )
        causes = select(results["causes"], encoder=encoder)["cause"].value_counts()
        if len(causes):
            named = ", ".join(f"{cause} ({count} of {len(shifted)})" for cause, count in causes.items())
            parts.append(f"Likely cause: {named if len(causes) > 1 else causes.index[0]}.")
        yield f"As the encoder {encoder} sees them, {' '.join(parts)}"


def _loss(row: Row) -> str:
    if pd.isna(row["loss"]):
        return MISSING
    return (
        f"{interval('loss')(row)} F1"
        if row["loss_kind"] == MEASURED
        else f"about {row['loss']:z.2f} accuracy (estimated)"
    )


def _models(summary: pd.DataFrame) -> Iterator[str]:
    parts = []
    for model, cells in summary.dropna(subset="loss").groupby("model"):
        harmed = select(cells, harmed=True)
        if harmed.empty:
            unsure = ", but the evidence is too thin to rule one out" * (cells["next_step"] == UNSURE).any().item()
            parts.append(f"{model} shows no clear loss on another scanner{unsure}.")
            continue
        worst = harmed.nlargest(1, "loss").iloc[0].to_dict()
        where = f" in {len(harmed)} of {len(cells)} moves between scanners, at worst" if len(cells) > 1 else ""
        parts.append(f"{model} loses{where} {_loss(worst)} from {worst['source']} to {worst['target']}.")
    if parts:
        yield " ".join(parts)
    if len(thin := select(summary, verdict=TOO_FEW)):
        yield f"For {len(thin)} of {len(summary)} tests of models' outputs, the test split has too few specimens."


def _worst_sources(summary: pd.DataFrame) -> pd.DataFrame:
    ordered = summary.sort_values(["harmed", "loss"], ascending=False, kind="stable")
    return ordered.groupby(["target", "model"]).head(1).sort_values(["target", "model"])


def _calibration_lines(summary: pd.DataFrame) -> Iterator[Block]:
    if len(rows := select(summary, next_step=CALIBRATE)):
        worst = rows.nlargest(1, "loss").iloc[0]
        source, target = (json.dumps(worst[side], ensure_ascii=False) for side in ("source", "target"))
        yield Code(
            f"To calibrate, add a few unlabelled slides of another organ from {worst['target']} to the sheet, "
            "with their `organ`, and this to the study:",
            f"calibration: {{source: {source}, target: {target}, template_organ: lung}}",
        )


def answer(results: Results) -> Iterator[Block]:
    summary = results["summary"].copy()
    if sites := results.config.get("calibration"):
        calibrated = (summary["source"] == sites["source"]) & summary["target"].isin(sites["target"])
        summary.loc[calibrated & (summary["next_step"] == CALIBRATE), "next_step"] = "See the calibration below."
    yield from _scanners(results)
    yield from _models(summary)
    if results.config.get("calibration"):
        yield from verdicts(results)
    columns = ("scanner", "target"), "model", ("trained on", "source"), ("outputs", "verdict"), ("loss", _loss)
    rest = ("likely cause", "cause"), "next_step"
    several = off_diagonal(results["bbsd"])["source"].nunique() > 2
    caption = "Each model on each scanner" + ", for the training scanner from which it loses most" * several
    yield table(caption, _worst_sources(summary), *columns, *rest)
    if not results.config.get("calibration"):
        yield from _calibration_lines(summary)
    if several:
        yield table(
            "For every training scanner", summary.sort_values(["target", "model"]), *columns, *rest, folded=True
        )
