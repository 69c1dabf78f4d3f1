"""Changed calls in a user's table of probabilities, which may have many rows for one scan of a specimen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision, Step
from scanshift.base.errors import InputError, listing
from scanshift.base.storage import Findings, merge, note
from scanshift.base.tables import matrix, select, with_matrix
from scanshift.scores.calls import scores_of
from scanshift.stats.calls import Rules
from scanshift.validation.acceptance import acceptance_findings
from scanshift.validation.cases import Cases
from scanshift.validation.rescans import left_out, other_cases, paired_cases, slide_cases

# Columns that may name an image within its specimen. A name alone proves nothing: two scans' patch 7 need not be the
# same tissue. So such a column is used only if the scores that it pairs go together within specimens.
IMAGE_COLUMN = re.compile(
    r"(image|img|patch|tile|field|region|roi|view|slide)[_ ]?(id|name|no|number|index|idx)?", re.I
)
PLACE_COLUMNS = (("x", "y"), ("coord_x", "coord_y"), ("row", "col"))
MIN_CORRELATION, MIN_SPARE_ROWS = 0.5, 30


@dataclass(frozen=True)
class Scans:
    """Two scanners' test rows. `position` is a row's place in `others`, the table's columns that were not tested."""

    reference: pd.DataFrame
    new: pd.DataFrame
    others: pd.DataFrame

    def keys(self, rows: pd.DataFrame, columns: Sequence[str]) -> pd.MultiIndex:
        own = self.others.iloc[rows["position"]]
        return pd.MultiIndex.from_arrays([rows["specimen"], *(own[column].astype(str) for column in columns)])

    def partners(self, columns: Sequence[str]) -> pd.DataFrame | None:
        """For each row of the reference, its rescan or NaN. None if the columns do not tell rows apart."""
        before, after = self.keys(self.reference, columns), self.keys(self.new, columns)
        if before.has_duplicates or after.has_duplicates:
            return None
        return self.new.set_axis(after).reindex(before).reset_index(drop=True)


def _within_specimens(rows: pd.DataFrame, specimens: np.ndarray) -> np.ndarray:
    scores = pd.DataFrame(scores_of(matrix(rows, "logit"), None))
    return (scores - scores.groupby(specimens).transform("mean")).to_numpy().ravel()


def _go_together(reference: pd.DataFrame, rescans: pd.DataFrame) -> bool:
    specimens = reference["specimen"].to_numpy(object)
    if len(reference) - len(set(specimens)) < MIN_SPARE_ROWS or rescans["specimen"].isna().any():
        return False
    before, after = _within_specimens(reference, specimens), _within_specimens(rescans, specimens)
    return bool(before @ after > MIN_CORRELATION * np.linalg.norm(before) * np.linalg.norm(after))


def _candidates(columns: pd.Index) -> Iterator[Sequence[str]]:
    yield from ([name] for name in columns if IMAGE_COLUMN.fullmatch(name))
    yield from (pair for pair in PLACE_COLUMNS if set(pair) <= set(columns))


def _matched(scans: Scans, match: Sequence[str]) -> tuple[Sequence[str], pd.DataFrame | None]:
    """The columns that pair the rows, and each reference row's rescan."""
    if not match:
        for columns in _candidates(scans.others.columns):
            rescans = scans.partners(columns)
            if rescans is not None and _go_together(scans.reference, rescans):
                return columns, rescans
        return [], None
    rescans = scans.partners(match)
    if rescans is None:
        raise InputError(f"--match: some rows of one specimen and scanner have the same {listing(match)}.")
    if rescans["specimen"].isna().all():
        raise InputError(f"--match: no row has the same specimen and {listing(match)} on both scanners.")
    return match, rescans


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each specimen, with its mean probabilities, and its label if all its rows have the same."""
    specimens = rows["specimen"].to_numpy(object)
    grouped = rows.groupby(specimens)
    about = grouped[["specimen", "unit", "split"]].first()
    about["label"] = grouped["label"].first().where(grouped["label"].nunique() == 1)
    means = pd.DataFrame(scores_of(matrix(rows, "logit"), None)).groupby(specimens).mean()
    return with_matrix(about, "logit", np.log(np.maximum(means.to_numpy(), np.finfo(float).tiny)))


def _cases(
    scans: Scans, classes: Sequence[str], cutoff: float | None, match: Sequence[str]
) -> tuple[Cases, bool, Findings]:
    """The cases, whether they are specimens' means, and a note on how rows were paired."""
    reference, new = scans.reference, scans.new
    several = bool(reference["specimen"].duplicated().any() or new["specimen"].duplicated().any())
    if not several:
        return slide_cases(reference, new, classes, cutoff), False, {}
    rescanned = reference[reference["specimen"].isin(new["specimen"])]
    if rescanned.empty:
        return other_cases(reference, new, classes, cutoff, patches=True), False, {}
    columns, rescans = _matched(replace(scans, reference=rescanned), match)
    if rescans is None:
        text = (
            "Specimens have several rows, and no column was found that marks the same image on both scanners. So "
            "changed calls are those of each specimen's mean score, which cannot pass. Name such columns with --match."
        )
        return slide_cases(_means(reference), _means(new), classes, cutoff), True, note(text)
    cases = paired_cases(rescanned, rescans, classes, cutoff, patches=True)
    cases.left_out = left_out(reference["specimen"], new["specimen"])
    return cases, False, note(f"Rows are paired by specimen and {listing(columns)}.", warning=False)


def judge_table(
    scans: Scans,
    classes: Sequence[str],
    rules: Rules,
    move: dict[str, str],
    *,
    match: Sequence[str] = (),
    assumed_cutoff: bool = False,
) -> Findings:
    """The acceptance tables of one `move`, which has `model`, `source` and `target`.

    What had to be assumed never passes: neither a cut-off, nor specimens' means in place of their rows.
    """
    scans = replace(scans, reference=select(scans.reference, split="test"), new=select(scans.new, split="test"))
    cutoff = None if rules.cutoff is None else float(rules.cutoffs[0])
    cases, averaged, how = _cases(scans, classes, cutoff, match)
    if len(classes) == 2 and classes[0] == f"not {classes[1]}":  # one score, whose classes have no names
        cases.classes = None
    findings = acceptance_findings(cases, rules, **move)
    (verdict,) = findings["acceptance"]
    if verdict["verdict"] == Decision.PASS and (averaged or assumed_cutoff):
        verdict["verdict"], verdict["next_step"] = Decision.UNDECIDED, Step.MATCH_ROWS if averaged else Step.GIVE_CUTOFF
    return merge([how, findings])
