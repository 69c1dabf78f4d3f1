"""`scanshift accept`: may a model go live on a new scanner? Only a `model` imports torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.columns import tables_of
from scanshift.base.errors import InputError
from scanshift.base.names import as_names
from scanshift.base.rows.acceptance import AcceptanceTables
from scanshift.base.rows.drawn import DrawnTables
from scanshift.base.storage import merge, note, tagged
from scanshift.base.tables import as_tables
from scanshift.commands.accept_drawn import judge_drawn
from scanshift.commands.judging import open_scores
from scanshift.commands.publishing import digests_of, require_own_folder
from scanshift.commands.recording import Outcome, write_record
from scanshift.pipeline.provenance import record
from scanshift.stats.calls import Cutoff
from scanshift.study.protocol import ProtocolSource, settle
from scanshift.validation.borderline import read_archive

USED_PACKAGES = ("scanshift", "python", "numpy", "scipy", "pandas", "pyarrow")


def accept(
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
    archive: str | Path | pd.DataFrame | None = None,
    correction: str | Path | None = None,
    inputs: Sequence[Mapping[str, str]] | None = None,
    warnings: Sequence[str] = (),
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    max_changed: float | None = None,
    max_changed_per_call: float | None = None,
    max_loss: float | None = None,
    beyond_repeats: bool = False,
    looks: int | None = None,
    sequential: bool = False,
    drawn: str | Path | None = None,
    not_found: str | Sequence[str] = (),
) -> Outcome:
    """Judge each new scanner in a score table against the reference.

    Parameters
    ----------
    table : a score table, as `scanshift.scores.tables.read_scores` takes it, with `score`, `positive`, `aggregate`,
        `missing`, `match` and `date_order`. With `model`, a sheet or folder of feature files
    out : a folder for the tables and the report. Without it, nothing is written
    protocol : a protocol's file, or its keys, such as `{"grades": ["low", "high"], "call_of": "patient"}`. It can hold
        the parameters from `reference` on, and any that contradicts it is an error
    reference : the scanner in use
    targets : the new scanner, or several; by default all others
    name : the model's name in the tables and the report; by default the file's
    model, factory, output, classes : a slide-level model that scores the feature files, as
        `scanshift.models.slide_level.sheets.open_sheet` takes it
    other_cases : do not pair specimens that are on both scanners
    archive : the reference's scores of other cases, which show whether the rescans lack borderline ones
    correction : a correction's folder. It is applied, and the patients that it was fitted on are left out
    inputs, warnings : for a caller that computed the scores: the files that it read, each with `input` and `sha256`,
        and what the reader should know
    cutoff : a score at or above it is positive. Several give grades
    tolerance : for a measurement, a difference above this is a change
    max_changed, max_changed_per_call : the share of calls that may change in all (0.05), and within each call (0.15)
    max_loss : the sensitivity and specificity that may be lost. For other cases it is 0.05 unless given
    beyond_repeats : judge the excess over repeated scans on the reference
    looks : how many times the growing data will be tested (1)
    sequential : judge consecutive rescans by a test that may be repeated as often as cases are added
    drawn : the folder that `draw` wrote. `table` then holds all rescans so far, and the record goes there unless `out`
        is given. While the verdict is undecided, its `to_rescan.csv` lists what to rescan next
    not_found : drawn slides that could not be found, where the table has no score to say so

    Examples
    --------
    >>> scores = pd.DataFrame({"specimen": ["a", "b"], "old": [0.1, 0.9], "new": [0.2, 0.8]})
    >>> accept(scores, reference="old", cutoff=0.5).verdict.value
    'undecided'
    """
    protocol = settle(**locals())
    scoring: dict[str, Any] = {"model": model, "factory": factory, "output": output, "classes": classes}
    if (out := drawn if out is None else out) is not None:
        require_own_folder(Path(out), "accept")
    if drawn is None:
        if not_found:
            raise InputError("--not-found goes with --drawn. Otherwise, leave such slides out of the table.")
        scored = open_scores(table, protocol, **scoring)
        others = None if archive is None else read_archive(archive, protocol)
        parts = [
            scored.notes,
            *(scored.judged(own, target, others) for own in scored.models for target in scored.targets),
        ]
        settings, facts = scored.settings, scored.facts
    elif archive is not None:
        raise InputError("Drawn rescans are judged against the archive that they were drawn from. Leave out --archive.")
    else:
        scored, parts, settings, facts = judge_drawn(table, Path(drawn), protocol, scoring, as_names(not_found))
    parts[1:1] = map(note, warnings)
    names = [*tables_of(AcceptanceTables), *(tables_of(DrawnTables) if drawn else ()), "notes"]
    if sheet := scored.sheet:
        parts.append(tagged(sheet.findings(), model=scored.name, source=scored.reference))
    tables = as_tables(merge(parts), [*names, *(["slide_scores"] if sheet else [])])
    tables["notes"] = tables["notes"].drop_duplicates(ignore_index=True)
    if out is None:
        return Outcome(tables)

    read = [*(inputs or scored.inputs()), *([] if archive is None else digests_of(archive))]
    provenance = record({"command": "accept"} | settings, inputs=read) | facts
    if not inputs and not sheet:  # the scores came ready made, so no network or slide reader had a part in them
        provenance["versions"] = {package: provenance["versions"][package] for package in USED_PACKAGES}
    pictures = sheet.pictures(tables["changed_calls"]) if sheet and not drawn else []
    return write_record(tables, provenance, Path(out), pictures)
