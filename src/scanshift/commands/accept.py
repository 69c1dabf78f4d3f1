"""`scanshift accept`: may a model go live on a new scanner? Only a `model` imports torch."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision
from scanshift.base.columns import tables_of
from scanshift.base.errors import InputError, listing
from scanshift.base.rows.acceptance import AcceptanceTables
from scanshift.base.rows.attachments import Picture
from scanshift.base.storage import merge, note, tagged
from scanshift.base.tables import Tables, as_tables
from scanshift.commands.publishing import digests_of, publish, require_own_folder
from scanshift.pipeline.provenance import record
from scanshift.report.acceptance_words import advice, moves, reason, title
from scanshift.report.wording import note_lines, wrapped
from scanshift.scores.tables import ScoreTable, read_scores
from scanshift.stats.calls import Rules
from scanshift.validation.acceptance import acceptance_findings
from scanshift.validation.cases import cases_of, targets_of

EXIT_STATUS = {Decision.PASS: 0, Decision.FAIL: 3, Decision.UNDECIDED: 4}
USED_PACKAGES = ("scanshift", "python", "numpy", "scipy", "pandas", "pyarrow")


@dataclass(frozen=True, repr=False)
class Outcome:
    """What `accept` found. Printing it gives each verdict with its reason and next step."""

    tables: Tables  # by name, as they are written

    @property
    def verdict(self) -> Decision:
        """The worst over all new scanners."""
        return Decision(moves(self.tables["acceptance"])[0]["verdict"])

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    def __repr__(self) -> str:
        lines = note_lines(self.tables["notes"])
        for move in moves(self.tables["acceptance"]):
            lines.append(f"\n{move['verdict'].upper()}: {title(move)}")
            lines.append(wrapped(reason(move, self.tables["acceptance_criteria"]), "  "))
            lines.append(wrapped(f"Next: {advice(move)}", "  "))
        return "\n".join(lines)


def require_calls(table: ScoreTable, rules: Rules) -> None:
    """Refuse rules that leave open what a call is."""
    if table.classes is None and not len(rules.cutoffs) and rules.tolerance is None:
        raise InputError(
            "Give the model's cut-off with --cutoff X, or for a measurement, the largest harmless difference with "
            "--tolerance X."
        )
    if table.classes and len(rules.cutoffs) and not table.positive_known:
        raise InputError(
            f"A cut-off applies to one of the classes {listing(table.classes)}. Name it with --positive, or leave out "
            "--cutoff to compare the likeliest class."
        )


def _write(tables: Tables, provenance: dict[str, Any], pictures: Sequence[Picture], out: Path) -> None:
    from scanshift.report.agreement import agreement
    from scanshift.report.attention import attention
    from scanshift.report.decision import cautions, decision
    from scanshift.report.signing import validation_record

    sections = {"Decision": decision, "Warnings": cautions, "Scores": agreement}
    sections |= {"Attention": attention, "Record": validation_record}
    heading = "Validation of a model on a new scanner"
    publish(tables, provenance, out, sections=sections, title=heading, pictures=pictures)


def accept(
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
    inputs: Sequence[Mapping[str, str]] | None = None,
    warnings: Sequence[str] = (),
    **rules: Any,
) -> Outcome:
    """Judge each new scanner in a score table against the reference.

    Parameters
    ----------
    table : a score table, as `scanshift.scores.tables.read_scores` takes it, with `score`, `positive`, `aggregate`
        and `missing`. With `model`, a sheet or folder of feature files
    out : a folder for the tables and the report. Without it, nothing is written
    reference : the scanner in use
    targets : the new scanners; by default all others
    name : the model's name in the tables and the report; by default the file's
    model, factory, output, classes : a slide-level model that scores the feature files, as
        `scanshift.models.slide_level.sheets.open_sheet` takes it
    other_cases : do not pair specimens that are on both scanners
    inputs, warnings : for a caller that computed the scores: the files that it read, each with `input` and `sha256`,
        and what the reader should know
    **rules : `cutoff`, `tolerance`, `max_changed`, `max_changed_per_call`, `max_loss`, `beyond_repeats` and `looks`,
        as in `scanshift.stats.acceptance_test`

    Examples
    --------
    >>> scores = pd.DataFrame({"specimen": ["a", "b"], "old": [0.1, 0.9], "new": [0.2, 0.8]})
    >>> accept(scores, reference="old", cutoff=0.5).verdict.value
    'undecided'
    """
    chosen = Rules(**rules)
    if out is not None:
        require_own_folder(Path(out), "accept")
    reference = unicodedata.normalize("NFC", reference)
    reading: dict[str, Any] = {"score": score, "positive": positive, "aggregate": aggregate, "missing": missing}
    scanners = [reference, *targets] if targets else None
    sheet = None
    if model or factory:
        from scanshift.validation.model_scores import ScoredSheet

        sheet = ScoredSheet(table, reading | {"scanners": scanners}, model, factory, output, classes)
        if chosen.cutoff is None and chosen.tolerance is None:
            chosen = replace(chosen, cutoff=sheet.usual_cutoff)
    elif output != "auto" or classes:
        raise InputError("--output and --classes describe a --model.")
    scores = sheet.table() if sheet else read_scores(table, **reading, scanners=scanners)
    new_scanners = targets_of(scores, reference)
    require_calls(scores, chosen)
    if sheet:
        scores, warnings = sheet.score(), [*warnings, *sheet.warnings(chosen.cutoffs.tolist())]
    named_after = model or ("model" if isinstance(table, pd.DataFrame) else table)
    name = name or Path(named_after).name.partition(".")[0] or "model"

    parts = [note(text, warning=False) for text in scores.notes] + [
        note(text) for text in [*warnings, *scores.warnings]
    ]
    for target in new_scanners:
        cases = cases_of(scores, reference, target, other_cases=other_cases)
        try:
            parts.append(acceptance_findings(cases, chosen, model=name, source=reference, target=target))
        except InputError as error:
            raise InputError(f"{scores.name}, '{target}' against '{reference}': {error}") from None
    if sheet:
        parts.append(tagged(sheet.findings(), model=name, source=reference))
    tables = as_tables(merge(parts), [*tables_of(AcceptanceTables), "notes", *(["slide_scores"] if sheet else [])])
    tables["notes"] = tables["notes"].drop_duplicates(ignore_index=True)

    if out is not None:
        config: dict[str, Any] = {"command": "accept", "date": date.today().isoformat(), "reference": reference}
        config |= {"other_cases": other_cases} | reading | vars(chosen)
        if sheet:
            config, inputs = config | sheet.settings(), sheet.inputs()
        provenance = record(config, inputs=inputs or digests_of(table))
        if not inputs:  # the scores came ready made, so no network or slide reader had a part in them
            provenance["versions"] = {package: provenance["versions"][package] for package in USED_PACKAGES}
        _write(tables, provenance, sheet.pictures(tables["changed_calls"]) if sheet else [], Path(out))
    return Outcome(tables)
