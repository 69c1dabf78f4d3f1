"""`scanshift correct`: find the simplest correction that keeps a model's calls. On a score table, no torch."""

import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scanshift.base.columns import tables_of
from scanshift.base.digests import slug
from scanshift.base.errors import InputError, listing
from scanshift.base.names import as_names
from scanshift.base.rows.correction import CorrectionChoice, CorrectionOutcome, CorrectionTables
from scanshift.base.spreadsheets import defuse
from scanshift.base.storage import merge, note, whole
from scanshift.base.tables import Tables, as_tables
from scanshift.commands.judging import open_scores
from scanshift.commands.publishing import publish, require_own_folder
from scanshift.correction.folder import (
    FittedFor,
    StoredCorrections,
    model_digest,
    require_replaceable,
    save_corrections,
)
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.score_rows import range_of
from scanshift.correction.trial import is_worth_trying, try_corrections
from scanshift.pipeline.provenance import record
from scanshift.report.correction import candidates, next_step, sentence, summary
from scanshift.report.decision import cautions
from scanshift.scores.exports import how_to_read
from scanshift.stats.calls import Cutoff
from scanshift.study.protocol import ProtocolSource, settle
from scanshift.transforms.base import Correction, Level
from scanshift.validation.cases import cases_of

FOLDER = "correction"
MODEL_SCORES = "model_scores.csv"  # of a sheet of feature files, before any correction
TERMINAL_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Corrected:
    """What `correct` found. Printing it gives each winner's effect, and the command that applies it."""

    tables: Tables
    corrections: dict[str, Correction]  # by new scanner, fitted on all its cases
    stored: StoredCorrections  # the same as `apply` takes them, whether or not they were written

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
    protocol: ProtocolSource = None,
    reference: str | None = None,
    targets: str | Sequence[str] | None = None,
    name: str | None = None,
    model: str | Path | None = None,
    factory: str | None = None,
    output: str = "auto",
    classes: str | Sequence[str] = (),
    score: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    match: str | Sequence[str] = (),
    date_order: str | None = None,
    other_cases: bool = False,
    methods: str | Sequence[str] | None = None,
    seed: int = 0,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    max_changed: float | None = None,
    max_changed_per_call: float | None = None,
    max_loss: float | None = None,
    beyond_repeats: bool = False,
    looks: int | None = None,
) -> Corrected:
    """Fit, choose and judge a correction for each new scanner, and store the winners.

    Parameters
    ----------
    table : a score table, or with `model` a sheet or folder of feature files
    out : a folder for the tables, the report and `correction`. Without it, nothing is written
    methods : the corrections to try, beside `none`; by default all that the input allows
    seed : divides the patients into folds
    protocol, reference, targets, name, model, factory, output, classes : as for `accept`
    score, positive, aggregate, missing, match, date_order, other_cases : likewise
    cutoff, tolerance, max_changed, max_changed_per_call, max_loss, beyond_repeats, looks : likewise

    Examples
    --------
    >>> old = np.linspace(-4, 4, 80)
    >>> scores = pd.DataFrame({"specimen": range(80), "old": old, "new": old + 2})
    >>> line = correct(scores, reference="old", targets="new", cutoff=0).corrections["new"]
    >>> line.name, line.transform(np.array([3.0])).round(6).tolist()
    ('line', [1.0])
    """
    # A correction that the protocol names is the one to be replaced, so the scores are taken without it.
    protocol = settle(**locals()).model_copy(update={"correction": None})
    folder, other_cases = None if out is None else Path(out), bool(protocol.other_cases)
    if folder is not None:
        require_own_folder(folder, "correct")
        require_replaceable(folder / FOLDER)
    methods = None if methods is None else as_names(methods)
    _require_methods(methods, (Level.SCORES, Level.FEATURES) if model or factory else (Level.SCORES,))
    scored = open_scores(table, protocol, model=model, factory=factory, output=output, classes=classes)
    reference, rules, sheet = scored.reference, scored.rules, None
    if scored.sheet:
        from scanshift.correction.feature_bags import FeatureSheet  # imports torch

        sheet = FeatureSheet(scored.sheet)

    trials, parts = {}, [scored.notes]
    for target in scored.targets:
        cases = cases_of(scored.table, reference, target, other_cases=other_cases)
        parts += map(note, cases.warnings)
        if cases.left_out:
            lacking = f"{len(cases.left_out):,} specimens lack a scan, and are left out: {listing(cases.left_out)}"
            parts.append(note(f"For '{target}', {lacking}."))
        others = sheet.candidates(cases, reference, target) if sheet and is_worth_trying(cases, rules) else []
        rescore = sheet.rescorer(cases, reference, target) if sheet else None
        with scored.about(target):
            trials[target] = trial = try_corrections(cases, rules, others, rescore=rescore, methods=methods, seed=seed)
        where = CorrectionChoice(folder=FOLDER, command=None)
        if folder is not None and not isinstance(table, pd.DataFrame):
            given = folder / MODEL_SCORES if sheet and trial.winner.level == Level.SCORES else Path(table)
            where["command"] = _command(folder, given, target, several=len(scored.targets) > 1)
        parts.append(trial.findings(model=scored.name, source=reference, target=target, stored=where))
    tables = as_tables(merge(parts), [*tables_of(CorrectionTables), "notes"])
    tables["notes"] = tables["notes"].drop_duplicates(ignore_index=True)

    origin = FittedFor(
        model=scored.name,
        reference=reference,
        classes=scored.table.classes or [],
        score=protocol.score,
        columns=[] if scored.table.wide else scored.table.columns,
        aggregate=protocol.aggregate,
        score_range=rules.value_range or range_of(scored.table.scores),
        export=how_to_read(protocol),
        model_sha256=model_digest(model) if model else None,
        **(sheet.encoder() if sheet else {}),
    )
    winners = {target: trial.winner for target, trial in trials.items()}
    fits = {target: trial.fit() for target, trial in trials.items()}
    if folder is not None:
        save_corrections(folder / FOLDER, origin, {target: (winners[target], fits[target]) for target in trials})
        if sheet:
            scores = sheet.scorer.table(sheet.values).map(lambda own: defuse(own) if isinstance(own, str) else own)
            with whole(folder / MODEL_SCORES) as scratch:
                scores.to_csv(scratch, index=False)
        config = {"command": "correct", "seed": seed, "methods": methods} | scored.settings
        sections = {"Result": summary, "Warnings": cautions, "Candidates": candidates}
        title = "Correcting a model on a new scanner"
        publish(tables, record(config, inputs=scored.inputs()) | scored.facts, folder, sections=sections, title=title)
    kept_in = Path("the correction") if folder is None else folder / FOLDER
    return Corrected(tables, winners, StoredCorrections(kept_in, origin, fits, winners))
