"""The cases that an acceptance test compares: rescans, or other cases, of a reference scanner and a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import LeftOut
from scanshift.base.errors import InputError, listing
from scanshift.stats.criteria import UNLABELLED

if TYPE_CHECKING:
    from scanshift.scores.tables import ScoreTable

HELD_OUT = ("", "test")


@dataclass
class Cases:
    """Slides or matched patches. Without `paired`, `new` holds other cases, which the `new_` fields describe."""

    reference: np.ndarray  # (n,), or (n, classes) probabilities
    new: np.ndarray  # NaN for a failed scan
    specimens: np.ndarray
    units: np.ndarray
    labels: np.ndarray | None = None  # the true call's number, or -1
    repeat: np.ndarray | None = None  # a second scan on the reference; NaN where there is none
    paired: bool = True
    patches: bool = False
    classes: Sequence[str] | None = None  # of probabilities
    new_specimens: np.ndarray | None = None
    new_units: np.ndarray | None = None
    new_labels: np.ndarray | None = None
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by specimen
    warnings: list[str] = field(default_factory=list)


def targets_of(table: "ScoreTable", reference: str) -> list[str]:
    """Every scanner but the reference."""
    if reference not in table.scanners:
        raise InputError(f"{table.name} has no scores of the reference '{reference}'; found {listing(table.scanners)}.")
    if len(table.scanners) < 2:
        raise InputError(f"{table.name} has scores of '{reference}' alone. Add those of the new scanner.")
    return [scanner for scanner in table.scanners if scanner != reference]


def _scans(table: "ScoreTable", scanner: str, scan: int) -> pd.DataFrame:
    """The held-out rows of one scan, by specimen. `at` is their position in the table."""
    about = table.about.assign(at=np.arange(len(table.about)))
    rows = about[(about["scanner"] == scanner) & (about["scan"] == scan) & about["split"].isin(HELD_OUT)]
    return rows.set_index("specimen")


def _repeat(table: "ScoreTable", reference: str, specimens: pd.Index) -> np.ndarray | None:
    at = _scans(table, reference, 1)["at"].reindex(specimens, fill_value=-1).to_numpy()
    scores = table.scores[at]
    scores[at < 0] = np.nan
    return None if np.isnan(scores).all() else scores


def _unused_rows(table: "ScoreTable", reference: str, target: str) -> list[str]:
    about, found = table.about[table.about["scanner"].isin([reference, target])], []
    if trained := about["specimen"][~about["split"].isin(HELD_OUT)].nunique():
        found.append(f"{trained:,} specimens of the training and validation splits are left out.")
    if later := int((about["scan"] > (about["scanner"] == reference)).sum()):
        found.append(
            f"{later:,} later scans are not used. First scans are judged, beside the reference's first repeat."
        )
    return found


def cases_of(table: "ScoreTable", reference: str, target: str, *, other_cases: bool = False) -> Cases:
    """Pair the first scans of two scanners by specimen. If they share none, or with `other_cases`, do not pair."""
    before, after = _scans(table, reference, 0), _scans(table, target, 0)
    unscored = np.isnan(table.scores[before["at"]]).reshape(len(before), -1).any(axis=1) if len(before) else []
    left_out = dict.fromkeys(before.index[unscored], LeftOut.NO_REFERENCE_SCORE)
    paired = bool(before.index.isin(after.index).any()) and not other_cases
    before = before.drop(index=list(left_out))
    warnings = _unused_rows(table, reference, target)
    if paired:
        shared = before.index[before.index.isin(after.index)]
        left_out = dict.fromkeys(after.index.difference(shared), LeftOut.NOT_ON_REFERENCE) | left_out
        left_out |= dict.fromkeys(before.index.difference(shared), LeftOut.NOT_RESCANNED)
        if len(shared) < len(after) / 2:
            warnings.append(
                f"Only {len(shared):,} of the {len(after):,} specimens on '{target}' were also scored on "
                f"'{reference}', and only those are judged. To compare all as separate cases, give --other-cases."
            )
        before, after = before.loc[shared], after.loc[shared]
    if before.empty or after.empty:
        raise InputError(
            f"{table.name} has nothing to compare between '{reference}' and '{target}'. Each needs specimens whose "
            f"split is `test` or empty, with a score on '{reference}'."
        )
    if not paired and not other_cases:
        warnings.append(
            f"No specimen is on both '{reference}' (such as '{before.index[0]}') and '{target}' (such as "
            f"'{after.index[0]}'), so they are compared as other cases. If they are rescans, give both scans one id."
        )

    def labels_of(rows: pd.DataFrame) -> np.ndarray | None:
        return rows["label"].to_numpy() if (rows["label"] != UNLABELLED).any() else None

    cases = Cases(
        reference=table.scores[before["at"]],
        new=table.scores[after["at"]],
        specimens=before.index.to_numpy(),
        units=before["unit"].to_numpy(),
        labels=labels_of(before),
        paired=paired,
        classes=table.classes,
        left_out=left_out,
        warnings=warnings,
    )
    if paired:
        cases.repeat = _repeat(table, reference, before.index)
    else:
        cases.new_specimens, cases.new_units = after.index.to_numpy(), after["unit"].to_numpy()
        cases.new_labels = labels_of(after)
    return cases
