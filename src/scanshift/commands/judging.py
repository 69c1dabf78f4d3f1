"""What `accept` and `correct` start from: a table of scans, and the rules that make calls of its scores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.names import as_names
from scanshift.base.storage import Findings, merge, note
from scanshift.commands.publishing import digests_of
from scanshift.scores.scans import ScoreTable
from scanshift.scores.tables import read_scores
from scanshift.stats.calls import Rules
from scanshift.validation.cases import targets_of

if TYPE_CHECKING:
    from scanshift.validation.model_scores import ScoredSheet


@dataclass(frozen=True)
class Scored:
    source: str | Path | pd.DataFrame
    table: ScoreTable
    rules: Rules
    reference: str
    targets: list[str]
    name: str  # the model's
    sheet: "ScoredSheet | None"  # if a model scored feature files
    notes: Findings
    settings: dict[str, Any]  # for the provenance

    def inputs(self) -> list[dict[str, str]]:
        return self.sheet.inputs() if self.sheet else digests_of(self.source)

    @contextmanager
    def about(self, target: str) -> Iterator[None]:
        """Errors within say which table and scanners they are about."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.table.name}, '{target}' against '{self.reference}': {error}") from None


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


def open_scores(
    source: str | Path | pd.DataFrame,
    rules: Rules,
    reading: Mapping[str, Any],
    *,
    reference: str,
    targets: str | Sequence[str] | None,
    name: str | None,
    model: str | Path | None,
    factory: str | None,
    output: str,
    classes: str | Sequence[str],
) -> Scored:
    """`reading` has options of `read_scores`, and the rest are `accept`'s. A model runs only once all is checked."""
    (reference,), sheet, warnings = as_names(reference), None, []
    chosen = {**reading, "scanners": [reference, *as_names(targets)] if targets else None}
    if model or factory:
        from scanshift.validation.model_scores import ScoredSheet  # imports torch

        sheet = ScoredSheet(source, chosen, model, factory, output, as_names(classes))
        if rules.cutoff is None and rules.tolerance is None:
            rules = replace(rules, cutoff=sheet.usual_cutoff)
    elif output != "auto" or classes:
        raise InputError("--output and --classes describe a --model.")
    table = sheet.table() if sheet else read_scores(source, **chosen)
    new_scanners = targets_of(table, reference)
    require_calls(table, rules)
    settings = {"date": date.today().isoformat(), "reference": reference, **reading, **vars(rules)}
    if sheet:
        table, warnings, settings = sheet.score(), sheet.warnings(rules.cutoffs.tolist()), settings | sheet.settings()
    named_after = model or ("model" if isinstance(source, pd.DataFrame) else source)
    name = name or Path(named_after).name.partition(".")[0] or "model"
    notes = merge([*(note(text, warning=False) for text in table.notes), *map(note, warnings + table.warnings)])
    return Scored(source, table, rules, reference, new_scanners, name, sheet, notes, settings)
