"""Changed calls in a user's table of probabilities, which may have many rows for one scan of a specimen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Step
from scanshift.base.errors import InputError, listing
from scanshift.base.storage import Findings, merge, note
from scanshift.base.tables import matrix, select
from scanshift.scores.calls import scores_of
from scanshift.scores.identities import ids
from scanshift.scores.scans import FITTED_ON, ScoreTable, joined, parts_of
from scanshift.stats.calls import Rules
from scanshift.stats.criteria import UNLABELLED
from scanshift.validation.acceptance import acceptance_findings
from scanshift.validation.cases import cases_of
from scanshift.validation.rescans import table_of

# Columns that may name an image within its specimen. A name alone proves nothing: two scans' patch 7 need not be the
# same tissue. So such a column is used only if the scores that it pairs go together within specimens.
IMAGE_COLUMN = re.compile(
    r"(image|img|patch|tile|field|region|roi|view|slide)[_ ]?(id|name|no|number|index|idx)?", re.I
)
PLACE_COLUMNS = (("x", "y"), ("coord_x", "coord_y"), ("row", "col"))
MIN_CORRELATION, MIN_SPARE_ROWS = 0.5, 30


@dataclass(frozen=True)
class Scans:
    """Two scanners' rows. `position` is a row's place in `others`, the table's columns that were not tested."""

    reference: pd.DataFrame
    new: pd.DataFrame
    others: pd.DataFrame

    def keys(self, rows: pd.DataFrame, columns: Sequence[str]) -> pd.MultiIndex:
        own = self.others.iloc[rows["position"]]
        return pd.MultiIndex.from_arrays([rows["specimen"], *(ids(own[column]) for column in columns)])

    def partners(self, columns: Sequence[str]) -> pd.DataFrame | None:
        """For each row of the reference, its rescan or NaN. None if the columns do not tell rows apart."""
        before, after = self.keys(self.reference, columns), self.keys(self.new, columns)
        if before.has_duplicates or after.has_duplicates:
            return None
        return self.new.set_axis(after).reindex(before).reset_index(drop=True)


def _go_together(reference: pd.DataFrame, rescans: pd.DataFrame) -> bool:
    specimens = reference["specimen"].to_numpy(object)
    if len(reference) - len(set(specimens)) < MIN_SPARE_ROWS or rescans["specimen"].isna().any():
        return False
    scores = (pd.DataFrame(scores_of(matrix(rows, "logit"), None)) for rows in (reference, rescans))
    before, after = (np.nan_to_num(own - own.groupby(specimens).transform("mean")).ravel() for own in scores)
    return bool(before @ after > MIN_CORRELATION * np.linalg.norm(before) * np.linalg.norm(after))


def _matching_columns(scans: Scans, match: Sequence[str]) -> Sequence[str]:
    """The columns that pair the rows: those given, or else any that are seen to."""
    if match:
        if (rescans := scans.partners(match)) is None:
            raise InputError(f"--match: some rows of one specimen and scanner have the same {listing(match)}.")
        if rescans["specimen"].isna().all():
            raise InputError(f"--match: no row has the same specimen and {listing(match)} on both scanners.")
        return match
    names = [[name] for name in scans.others if IMAGE_COLUMN.fullmatch(name)]
    for columns in (*names, *(pair for pair in PLACE_COLUMNS if set(pair) <= set(scans.others))):
        if (rescans := scans.partners(columns)) is not None and _go_together(scans.reference, rescans):
            return columns
    return []


def _means(table: ScoreTable) -> ScoreTable:
    """A specimen keeps its label if all its rows have the same."""
    labels = table.about["label"]
    mixed = labels.where(labels != UNLABELLED).groupby(table.about["specimen"]).transform("nunique") > 1
    table.about["label"] = labels.mask(mixed, UNLABELLED)
    return joined(table, "mean")


def judge_table(
    scans: Scans,
    classes: Sequence[str],
    rules: Rules,
    move: dict[str, str],
    *,
    match: Sequence[str] = (),
    assumed_cutoff: bool = False,
    aggregate: str | None = None,
) -> Findings:
    """The acceptance tables of one `move`, which has `model`, `source` and `target`.

    What had to be assumed never passes: neither a cut-off, nor specimens' means in place of their rows.
    """
    sides = {move["source"]: scans.reference, move["target"]: scans.new}
    table = table_of(sides, classes, None if rules.cutoff is None else float(rules.cutoffs[0]))
    table.name, doubt = "The table", Step.GIVE_CUTOFF if assumed_cutoff else None
    if len(classes) == 2 and classes[0] == f"not {classes[1]}":  # one score, whose classes have no names
        table.classes = None
    reference, new = (select(rows.assign(scan=rows.get("scan", 0)), split="test", scan=0) for rows in sides.values())
    first = replace(scans, reference=reference[reference["specimen"].isin(new["specimen"])], new=new)
    if aggregate or not table.about.duplicated(["scanner", "specimen", "scan"]).any():
        table = joined(table, aggregate)
    elif first.reference.empty:
        table.about["part"] = table.about.index
    elif columns := _matching_columns(first, match):
        table.about["part"] = parts_of(scans.others, columns)[pd.concat(sides.values())["position"]]
        table = joined(table, "mean")  # of later scans alone, whose rows were not checked to be distinct
        table.notes.append(f"Rows are paired by specimen and {listing(columns)}.")
    else:
        table, doubt = _means(table), Step.MATCH_ROWS
        table.warnings.append(
            "Specimens have several rows, and no column was found that marks the same image on both scanners. So "
            "changed calls are those of each specimen's mean score, which cannot pass. Name such columns with --match."
        )
    marks = ids(scans.others["correction"]).iloc[scans.new["position"]] if "correction" in scans.others else pd.Series()
    if any(mark.endswith(FITTED_ON) for mark in marks.unique()):
        doubt = Step.FRESH_RESCANS
        table.warnings.append(
            f"The scores of '{move['target']}' were corrected, by a correction that was fitted on some of these "
            "patients. So they cannot pass here. `scanshift accept` leaves those patients out."
        )
    elif any(marks.unique()):
        table.warnings.append(f"The scores of '{move['target']}' were corrected: {listing(marks.unique())}.")
    cases = replace(cases_of(table, *sides), doubt=doubt)
    notes = [*(note(text, warning=False) for text in table.notes), *map(note, table.warnings)]
    return merge([*notes, acceptance_findings(cases, rules, **move)])
