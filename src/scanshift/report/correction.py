"""What a correction in front of the model achieves, and how to apply it."""

import math
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from scanshift.base.acceptance_terms import Decision
from scanshift.base.rows.common import CELL
from scanshift.base.rows.correction import CorrectionOutcome
from scanshift.base.tables import select
from scanshift.correction.registry import CORRECTIONS
from scanshift.report.blocks import MISSING, Block, Code, Plot, Results, Row, Verdict, table
from scanshift.report.criterion_words import changed_share, limit, rows_of
from scanshift.report.decision import bars_of
from scanshift.report.drawing import bars, pictures
from scanshift.study.config_files import SYNTHETIC_FOLDER
from scanshift.study.stored_features import is_feature_file
from scanshift.transforms.base import Level

SIGN_OFF = (
    "A correction is chosen and scored on the same rescans, by cross-fitting, so its limits are approximate. "
    "Before sign-off it needs `scanshift accept` on fresh rescans, with the correction applied."
)
UNHELPED = (CorrectionOutcome.NOTHING_HELPS, CorrectionOutcome.NO_GAIN)
VERDICTS = {
    Decision.PASS: "That would pass.",
    Decision.FAIL: "That still fails.",
    Decision.UNDECIDED: "That neither passes nor fails.",
}


def _share(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:.1%}"


def _calls(row: Row) -> str:
    return "patch calls" if row["level"] == "patch" else "calls"


def _finding(row: Row) -> str:
    before, patients = _share(row["changed_before"]), f"{row['n_units']:,} patients"
    match row["outcome"]:
        case CorrectionOutcome.TOO_FEW:
            return "no correction was tried: fitting, choosing and scoring need three patients or more."
        case CorrectionOutcome.ALIKE:
            return "no correction brings the scores clearly nearer to the reference's. That shows no call to be kept."
        case CorrectionOutcome.NOT_NEEDED if row["verdict"] == Decision.PASS:
            return f"no correction is needed: {before} of {_calls(row)} change, and it passes as it is."
        case CorrectionOutcome.NOT_NEEDED:
            return f"there is nothing to correct: {before} of {_calls(row)} change in {patients}. It has not passed."
        case CorrectionOutcome.NOTHING_HELPS | CorrectionOutcome.NO_GAIN:
            return f"nothing helps: {before} of {_calls(row)} change, and choosing a correction does not lower that."
    method = CORRECTIONS[row["method"]].description
    if not row["paired"]:
        return (
            f"{method} brings the scores nearer to the reference's. It was fitted without rescans, so it also erases "
            "any real difference in prevalence, and cannot pass."
        )
    if row["changed"] >= row["changed_before"]:
        return (
            f"{method} brings held-out scores clearly nearer to the reference's, but {patients} are too few to show "
            f"that it keeps more {_calls(row)}: {before} change without it, and {_share(row['changed'])} with it. "
            f"{VERDICTS[row['verdict']]}"
        )
    already = " It also passes without one." if row["verdict_before"] == Decision.PASS else ""
    return (
        f"{method} takes changed {_calls(row)} from {before} to {_share(row['changed'])} (upper limit "
        f"{limit(row['changed_high'], math.ceil)}, {patients}). {VERDICTS[row['verdict']]}{already}"
    )


def finding(row: Row) -> str:
    text = _finding(row)
    return text[0].upper() + text[1:]


def next_step(row: Row) -> str:
    if not row["paired"]:
        return "Scan some 60 cases on both scanners, and run `scanshift correct` on those."
    if row["outcome"] == CorrectionOutcome.TOO_FEW:
        return "Rescan more patients."
    if row["outcome"] == CorrectionOutcome.NOT_NEEDED:
        return "Leave the model as it is. `scanshift accept` on these rescans gives the record, or the number needed."
    if row["verdict_before"] == Decision.PASS:
        return f"The model may stay as it is. {SIGN_OFF}"
    if row["outcome"] in UNHELPED or row["verdict"] == Decision.FAIL:
        return (
            "Do not go live on this evidence. More rescans may show what helps, and a study of the slides themselves "
            "also tries corrections of pixels. Otherwise the model needs training on this scanner."
        )
    return SIGN_OFF


def sentence(row: Row) -> str:
    """One row of `correction_choices` in words."""
    return f"For {row['model']} from {row['source']} to {row['target']}, {_finding(row)}"


def effect(results: Results, model: str, source: str, target: str) -> str:
    """A few words for a table's cell, or nothing where no correction was tried."""
    for row in select(results["correction_choices"], model=model, source=source, target=target).to_dict("records"):
        if row["outcome"] != CorrectionOutcome.CORRECTED:
            return "nothing helps" if row["outcome"] in UNHELPED else ""
        if not row["paired"]:
            return f"{row['method']}, without rescans"
        return f"{row['changed_before']:.0%} to {row['changed']:.0%} changed by {row['method']} ({row['verdict']})"
    return ""


def commands(row: Row, config: Row) -> list[str]:
    """What applies a winner. A study's commands run in the folder that holds its `results`."""
    if pd.notna(row["command"]):
        return [row["command"]]
    folder = SYNTHETIC_FOLDER if config.get("synthetic") else config.get("folder") or Path(config["slides"]).parent
    example, level = str(Path(folder, row["example"])), CORRECTIONS[row["method"]].level
    of_pixels = not is_feature_file(example)
    scale = ["--mpp", str(row["example_mpp"])] if of_pixels and pd.notna(row.get("example_mpp")) else []
    lines = [["predict", row["model_folder"], example, "--correction", row["folder"], *scale, "--out", "predictions"]]
    if level == (Level.PIXELS if of_pixels else Level.FEATURES):
        written_as = ["--format", "tiff"] if of_pixels else []
        lines.append(["apply", row["folder"], example, *scale, *written_as, "--out", "corrected"])
    return [shlex.join(["scanshift", *words]) for words in lines]


def _winners(results: Results) -> pd.DataFrame:
    """First those that make a model pass, and then by their gain."""
    rows = select(results["correction_choices"], outcome=CorrectionOutcome.CORRECTED)
    mends = (rows["verdict"] == Decision.PASS) & (rows["verdict_before"] != Decision.PASS)
    ranked = rows.assign(mends=mends, gain=rows["changed_before"] - rows["changed"])
    return ranked.sort_values(["mends", "gain"], ascending=False)


def _command_block(results: Results, row: Row, *, folded: bool = False) -> Code:
    where = "" if pd.notna(row["command"]) else ", from the folder that holds `results`"
    caption = f"To apply the correction of {row['model']} on {row['target']}{where}:"
    return Code(caption, "\n".join(commands(row, results.config)), folded)


def headline(results: Results) -> Iterator[Block]:
    """For a study's first screen: the correction that achieves most."""
    for row in _winners(results).head(1).to_dict("records"):
        yield sentence(row)
        yield _command_block(results, row)


def summary(results: Results) -> Iterator[Block]:
    """For the first screen of `scanshift correct`."""
    for row in results["correction_choices"].to_dict("records"):
        title = f"{row['model']} from {row['source']} to {row['target']}, correction: {row['method']}"
        criteria = bars_of(rows_of(results["correction_criteria"], row))
        yield Verdict(row["verdict"], title, finding(row), next_step(row), criteria)
        if row["outcome"] == CorrectionOutcome.CORRECTED and pd.notna(row["command"]):
            yield _command_block(results, row)


def _against_reference(measure: str) -> tuple[str, Callable[[Row], str]]:
    def cell(row: Row) -> str:
        return f"{_share(row[measure])} ({_share(row['reference_' + measure])})"

    return f"{measure} (reference)", cell


def candidates(results: Results) -> Iterator[Block]:
    tried, choices = results["corrections"], results["correction_choices"]
    if tried.empty:
        return
    caption = "The share of calls that change behind each candidate, on held-out patients, with its limits."
    yield Plot("corrections", caption, bars(tried, "method", "changed", "model", ["target"]))
    caption = "Without rescans: how far held-out patients' scores lie from the reference's (Kolmogorov-Smirnov)."
    yield Plot("correction_distances", caption, bars(tried, "method", "distance", "model", ["target"]))
    rows = tried.merge(choices[[*CELL, "reference_sensitivity", "reference_specificity"]], on=CELL)
    columns: list = ["model", ("scanner", "target"), "method", "acts_on", "chosen"]
    columns += [("changed calls", changed_share), "verdict"]
    if rows["error"].notna().any():
        columns.append(("error of scores", "error"))
    if rows["distance"].notna().any():
        columns.append("distance")
    if rows[["sensitivity", "specificity"]].notna().any(axis=None):
        columns += [_against_reference("sensitivity"), _against_reference("specificity")]
    caption = (
        "Each candidate. The least error of held-out scores wins, unless a simpler one is alike or no call is gained. "
        "The row “choice” is what choosing achieves on patients who had no part in it; the others only describe"
    )
    yield table(caption, rows, *columns, folded=len(choices) > 2)


def _ratio(row: Row) -> str:
    if pd.isna(row["ratio_low"]):
        return f"{row['ratio']:.0%}"
    return f"{row['ratio']:.0%} ({row['ratio_low']:.0%} to {row['ratio_high']:.0%})"


def _nuclei(results: Results) -> Iterator[Block]:
    rows = results["correction_nuclei"]
    if rows.empty:
        return
    caption = (
        "A network can invent or erase detail. These are the nuclei in held-out patches, as a share of the "
        "reference's, with 95% intervals. They pass if the whole interval lies within 10%"
    )
    columns = ("scanner", "target"), ("correction", "method"), ("nuclei's", "measure"), ("of the reference's", _ratio)
    yield table(caption, rows, *columns, "verdict", ("patients", "n_units"))


def corrections(results: Results) -> Iterator[Block]:
    """A study's section."""
    choices = results["correction_choices"]
    if choices.empty:
        return
    yield f"A correction maps a new scanner to the reference, in front of a model that stays as it is. {SIGN_OFF}"
    columns = ("correction", "method"), "outcome", ("changed before", lambda row: _share(row["changed_before"]))
    rest = ("after", changed_share), "verdict", ("patients", "n_units")
    yield table("The chosen corrections", choices, "model", ("scanner", "target"), *columns, *rest)
    yield Plot(
        "corrected_patches",
        "Rows: the reference, the new scanner, and the new scanner behind the correction of pixels that is named.",
        pictures(results.pictured("corrected"), ["target", "title"], 5.6),
    )
    yield from _nuclei(results)
    yield from candidates(results)
    for row in _winners(results).to_dict("records"):
        yield _command_block(results, row, folded=True)
