"""`scanshift correct`: find the simplest correction that keeps a model's calls. On a score table, no torch."""

import shlex
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.columns import tables_of
from scanshift.base.digests import slug
from scanshift.base.errors import InputError, listing
from scanshift.base.rows.correction import CorrectionOutcome, CorrectionTables
from scanshift.base.storage import merge, note, whole
from scanshift.base.tables import Tables, as_tables
from scanshift.commands.judging import require_calls
from scanshift.commands.publishing import digests_of, publish, require_own_folder
from scanshift.correction.folder import FittedFor, model_digest, require_replaceable, save_corrections
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.trial import Trial, is_worth_trying, try_corrections
from scanshift.pipeline.provenance import record
from scanshift.report.correction import candidates, next_step, sentence, summary
from scanshift.report.decision import cautions
from scanshift.scores.tables import read_scores
from scanshift.stats.calls import Rules
from scanshift.transforms.base import Correction, Level
from scanshift.validation.cases import cases_of, targets_of

FOLDER = "correction"
MODEL_SCORES = "model_scores.csv"  # of a sheet of feature files, before any correction
TERMINAL_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Corrected:
    """What `correct` found. Printing it gives each winner's effect, and the command that applies it."""

    tables: Tables
    corrections: dict[str, Correction]  # by new scanner, fitted on all its cases

    def __repr__(self) -> str:
        lines = [f"Warning: {row.text}" for row in self.tables["notes"].itertuples() if row.level == "warning"]
        commands = []
        for row in self.tables["correction_choices"].to_dict("records"):
            lines += ["", f"{row['verdict'].upper()}: {sentence(row)}", f"Next: {next_step(row)}"]
            if row["outcome"] == CorrectionOutcome.CORRECTED and pd.notna(row["command"]):
                commands += ["", f"To apply the correction of {row['target']}:", row["command"]]
        wrapped = [textwrap.fill(line, TERMINAL_WIDTH, break_on_hyphens=False) for line in lines]
        return "\n".join([*wrapped, *commands]).strip()


def _command(out: Path, given: Path, target: str, *, several: bool) -> str:
    corrected = out / "corrected" / slug(target) if several else out / "corrected"
    words = ["scanshift", "apply", str((out / FOLDER).absolute()), str(given.absolute())]
    # Joined to its flag, so that a name with a leading dash stays a name.
    return shlex.join([*words, f"--scanner={target}", "--out", f"{corrected.absolute()}/"])


def _require_methods(methods: Sequence[str] | None, levels: Sequence[Level]) -> None:
    possible = [name for name, kind in CORRECTIONS.items() if kind.level in levels]
    if others := [name for name in methods or () if name not in possible]:
        raise InputError(
            f"This input allows the corrections {listing(possible)}, and not {listing(others)}. Those of features "
            "need feature files and --model, and those of pixels a study."
        )


def correct(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    reference: str,
    targets: Sequence[str] | None = None,
    name: str | None = None,
    model: str | Path | None = None,
    factory: str | None = None,
    output: str = "auto",
    classes: Sequence[str] = (),
    score: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    other_cases: bool = False,
    methods: Sequence[str] | None = None,
    seed: int = 0,
    **rules: Any,
) -> Corrected:
    """Fit, choose and judge a correction for each new scanner, and store the winners.

    Parameters
    ----------
    table : a score table, or with `model` a sheet or folder of feature files
    out : a folder for the tables, the report and `correction`. Without it, nothing is written
    name : the model's name in the tables; by default its file's, or the table's
    model, factory, output, classes : a slide-level model, as `scanshift.models.slide_level.sheets.open_sheet` takes it.
        With it, corrections of features are tried too
    methods : the corrections to try, beside `none`; by default all that the input allows
    seed : divides the patients into folds
    reference, targets, score, positive, aggregate, missing, other_cases, **rules : as for `accept`

    Examples
    --------
    >>> old = np.linspace(0.01, 0.99, 80)
    >>> scores = pd.DataFrame({"specimen": range(80), "old": old, "new": old**0.5})
    >>> correct(scores, reference="old", cutoff=0.5).corrections["new"].name
    'line'
    """
    chosen, folder = Rules(**rules), None if out is None else Path(out)
    if folder is not None:
        require_own_folder(folder, "correct")
        require_replaceable(folder / FOLDER)
    _require_methods(methods, (Level.SCORES, Level.FEATURES) if model or factory else (Level.SCORES,))
    reference = unicodedata.normalize("NFC", reference)
    reading: dict[str, Any] = {"score": score, "positive": positive, "aggregate": aggregate, "missing": missing}
    reading["scanners"] = [reference, *targets] if targets else None
    scored, sheet, warnings = None, None, []
    if model or factory:
        from scanshift.correction.feature_sheets import FeatureSheet  # these import torch
        from scanshift.validation.model_scores import ScoredSheet

        scored = ScoredSheet(table, reading, model, factory, output, classes)
        if chosen.cutoff is None and chosen.tolerance is None:
            chosen = replace(chosen, cutoff=scored.usual_cutoff)
    elif output != "auto" or classes:
        raise InputError("--output and --classes describe a --model.")
    scores = scored.table() if scored else read_scores(table, **reading)
    new_scanners = targets_of(scores, reference)
    require_calls(scores, chosen)
    if scored:
        scores, warnings = scored.score(), scored.warnings(chosen.cutoffs.tolist())
        sheet = FeatureSheet(scored)
    named_after = model or ("model" if isinstance(table, pd.DataFrame) else table)
    name = name or Path(named_after).name.partition(".")[0] or "model"

    trials: dict[str, Trial] = {}
    parts = [note(text, warning=False) for text in scores.notes] + list(map(note, warnings + scores.warnings))
    for target in new_scanners:
        cases = cases_of(scores, reference, target, other_cases=other_cases)
        parts += map(note, cases.warnings)
        if cases.left_out:
            lacking = f"{len(cases.left_out):,} specimens lack a scan, and are left out: {listing(cases.left_out)}"
            parts.append(note(f"For '{target}', {lacking}."))
        others = sheet.candidates(cases, reference, target) if sheet and is_worth_trying(cases, chosen) else []
        rescore = sheet.rescorer(cases, reference, target) if sheet else None
        try:
            trials[target] = try_corrections(cases, chosen, others, rescore=rescore, methods=methods, seed=seed)
        except InputError as error:
            raise InputError(f"{scores.name}, '{target}' against '{reference}': {error}") from None
    for target, trial in trials.items():
        command = None
        if folder is not None and not isinstance(table, pd.DataFrame):
            given = folder / MODEL_SCORES if sheet and trial.winner.level == Level.SCORES else Path(table)
            command = _command(folder, given, target, several=len(trials) > 1)
        parts.append(
            trial.findings(model=name, source=reference, target=target, stored={"folder": FOLDER, "command": command})
        )
    tables = as_tables(merge(parts), [*tables_of(CorrectionTables), "notes"])
    tables["notes"] = tables["notes"].drop_duplicates(ignore_index=True)

    if folder is not None:
        origin = FittedFor(
            model=name,
            reference=reference,
            classes=scores.classes or [],
            score=score,
            columns=[] if scores.wide else scores.columns,
            aggregate=aggregate,
            model_sha256=model_digest(model) if model else None,
            **(sheet.encoder() if sheet else {}),
        )
        config = {"command": "correct", "date": date.today().isoformat(), "reference": reference, "seed": seed}
        config |= {"methods": methods}
        config |= {"other_cases": other_cases} | reading | vars(chosen)
        config |= scored.settings() if scored else {}
        provenance = record(config, inputs=scored.inputs() if scored else digests_of(table))
        sections = {"Result": summary, "Warnings": cautions, "Candidates": candidates}
        save_corrections(folder / FOLDER, origin, {target: (own.winner, own.fit()) for target, own in trials.items()})
        if scored:
            with whole(folder / MODEL_SCORES) as scratch:
                scored.scorer.table(scored.values).to_csv(scratch, index=False)
        publish(tables, provenance, folder, sections=sections, title="Correcting a model on a new scanner")
    return Corrected(tables, {target: trial.winner for target, trial in trials.items()})
