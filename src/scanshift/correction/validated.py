"""A correction as part of what is validated. The patients that it was fitted on say nothing of how well it works."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.correction.folder import StoredCorrections
from scanshift.correction.score_rows import corrected_rows
from scanshift.scores.scans import FITTED_ON, PATIENTS_UNKNOWN, ScoreTable
from scanshift.transforms.base import Correction, Level

if TYPE_CHECKING:
    from scanshift.validation.model_scores import ScoredSheet


def marks_of(table: ScoreTable, scanner: str) -> pd.Series:
    """The cells of the column `correction` that are filled, for one scanner."""
    marks = table.about.get("correction", pd.Series("", table.about.index))
    return marks[(table.about["scanner"] == scanner) & (marks != "")]


def fitted_units(table: ScoreTable, scanner: str) -> set[str]:
    marks = marks_of(table, scanner)
    return set(table.about["unit"][marks.index[marks.str.endswith(FITTED_ON)]])


def _corrected_scores(
    correction: Correction, stored: StoredCorrections, table: ScoreTable, rows: np.ndarray
) -> np.ndarray:
    classes, scores = stored.origin.classes, table.scores[rows]
    if table.classes is None and len(classes) in (0, 2):
        return corrected_rows(correction, stored.origin, scores[:, None], np.arange(len(scores)))[:, 0]
    if table.classes is None or set(table.classes) != set(classes):
        wanted = f"the probabilities of {listing(classes)}" if classes else "one score"
        raise InputError(f"{stored.folder} was fitted on {wanted}, which {table.name} does not have.")
    corrected = correction.transform(scores[:, [table.classes.index(name) for name in classes]])
    return corrected[:, [classes.index(name) for name in table.classes]]


def correct_features(sheet: "ScoredSheet", stored: StoredCorrections, scanners: Sequence[str]) -> ScoreTable:
    """Score the new scanners' feature files again, behind their corrections of features."""
    from scanshift.scores.feature_files import read_features

    table, rows = sheet.table(), sheet.scorer.rows.reset_index(drop=True)
    for scanner in scanners:
        correction = stored.corrections.get(scanner)
        if correction is None or correction.level != Level.FEATURES or len(marks_of(table, scanner)):
            continue
        for row in rows.index[rows["scanner"] == scanner]:
            if (file := read_features(rows["file"][row])).n_patches:
                stored.check_encoder(rows["file"][row], file.features.shape[1], file.encoder)
                sheet.values[row] = sheet.scorer.model.scores([correction.transform(file.features)])[0]
    return sheet.table()


def with_correction(
    table: ScoreTable,
    stored: StoredCorrections,
    reference: str,
    scanners: Sequence[str],
    *,
    from_features: bool = False,
) -> ScoreTable:
    """The table with its scores corrected and marked, as `apply` would give it. What is marked already stays."""
    if stored.origin.reference != reference or not set(scanners) & set(stored.fits):
        raise InputError(
            f"{stored.folder} maps {listing(stored.fits)} to '{stored.origin.reference}', and this compares "
            f"{listing(scanners)} with '{reference}'."
        )
    about = table.about.assign(correction=table.about.get("correction", ""))
    found = replace(table, about=about, scores=table.scores.copy(), warnings=list(table.warnings))
    for scanner in (name for name in scanners if name in stored.fits):
        correction, own = stored.corrections[scanner], (about["scanner"] == scanner).to_numpy()
        fresh = own & (about["correction"] == "").to_numpy()
        if correction.name == "none":
            continue
        if (own & ~fresh).any():
            found.warnings.append(f"Scores of '{scanner}' are marked as corrected, and were not corrected again.")
        if correction.level == Level.SCORES and (rows := fresh & ~table.failed).any():
            found.scores[rows] = _corrected_scores(correction, stored, table, rows)
        elif fresh.any() and not (correction.level == Level.FEATURES and from_features):
            found.warnings.append(
                f"The correction of '{scanner}' acts on {correction.level}, and cannot be applied here. The scores "
                f"are taken as made from corrected {correction.level}, which could not be checked."
            )
        about.loc[fresh, "correction"] = stored.mark(scanner)
        about.loc[own, "correction"] += stored.mark_endings(scanner, about["unit"][own], about["specimen"][own])
    return found


def described(table: ScoreTable, scanners: Sequence[str], stored: StoredCorrections | None) -> dict[str, Any] | None:
    """What the record says of the correction, or None without one."""
    marks = {scanner: own for scanner in scanners if len(own := marks_of(table, scanner))}
    if not marks and not stored:
        return None
    named = {
        scanner: "; ".join(own.str.replace(FITTED_ON, "").str.replace(PATIENTS_UNKNOWN, "").unique())
        for scanner, own in marks.items()
    }
    return {
        "folder": str(stored.folder) if stored else None,
        "sha256": stored.sha256 if stored else None,
        "methods": {scanner: fit.method for scanner, fit in stored.fits.items()} if stored else named,
        "patients_known": not any(own.str.endswith(PATIENTS_UNKNOWN).any() for own in marks.values()),
        "n_left_out": len(set().union(*(fitted_units(table, scanner) for scanner in marks))),
    }
