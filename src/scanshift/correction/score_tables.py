"""Correcting the scores in a user's table, long or wide."""

import unicodedata
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.correction.folder import FittedFor, StoredCorrections
from scanshift.correction.table_copies import Changes, copy_with_changes
from scanshift.scores.identities import ids
from scanshift.scores.scans import scan_ids
from scanshift.scores.score_columns import CLASS_PREFIX, exact_numbers, score_columns
from scanshift.transforms.base import Correction, Level

REQUIRED = ("specimen",)


def _about_their_means(correction: Correction, values: np.ndarray, scans: np.ndarray) -> np.ndarray:
    """Move each scan's rows together, so that their mean is the corrected mean, which is what was validated.

    Probabilities keep their order within a scan, and are drawn together as far as they must to stay from 0 to 1.
    """
    means = pd.DataFrame(values).groupby(scans).transform("mean").to_numpy().reshape(values.shape)
    wanted = correction.transform(means)
    if "floor" not in correction.state:
        return wanted + values - means
    correction.transform(values)  # refuses rows outside 0 to 1, which their mean might hide
    if values.ndim == 1:
        shares, wanted_shares = np.column_stack([means, 1 - means]), np.column_stack([wanted, 1 - wanted])
    else:
        shares, wanted_shares = means, wanted
    spread = np.divide(wanted_shares, shares, out=np.ones_like(shares), where=shares > 0).min(axis=1).clip(max=1)
    return (wanted + (values - means) * (spread if values.ndim == 1 else spread[:, None])).clip(0, 1)


def corrected_rows(correction: Correction, origin: FittedFor, values: np.ndarray, scans: np.ndarray) -> np.ndarray:
    """`values` is rows x columns: one score, or a probability for each of the origin's classes."""
    as_fitted = values
    if values.shape[1] == 1:
        as_fitted = np.hstack([1 - values, values]) if len(origin.classes) == 2 else values[:, 0]
    if origin.aggregate == "mean":
        corrected = _about_their_means(correction, as_fitted, scans)
    else:
        corrected = correction.transform(as_fitted)
    return corrected.reshape(len(values), -1)[:, -values.shape[1] :]


def _columns_to_correct(found: list[str], origin: FittedFor, path: Path) -> list[str]:
    """Of the table's scores, in the order that the correction has them."""
    classes = {CLASS_PREFIX.sub("", column): column for column in found}
    if origin.classes and classes.keys() == set(origin.classes):
        return [classes[name] for name in origin.classes]
    if len(found) == 1 and len(origin.classes) <= 2:
        if CLASS_PREFIX.sub("", found[0]) in origin.classes[:1]:
            raise InputError(f"{path}: one score must be that of '{origin.classes[1]}', and '{found[0]}' is not.")
        return found
    if not origin.classes and origin.columns and set(origin.columns) <= set(found):
        return origin.columns
    wanted = f"the probabilities of {listing(origin.classes)}" if origin.classes else "one score"
    raise InputError(f"{path} has the scores {listing(found)}, and the correction was fitted on {wanted}.")


def require_level(stored: StoredCorrections, scanner: str, level: Level, path: Path) -> Correction:
    """The scanner's correction, if it acts on what `path` holds."""
    correction = stored.corrections[scanner]
    if correction.level != level and correction.name != "none":
        inputs = {Level.SCORES: "score tables", Level.FEATURES: "feature files", Level.PIXELS: "slides"}
        raise InputError(
            f"{path} holds {level}, and the correction of {scanner} is {correction.description}. Apply it to "
            f"{inputs[correction.level]}, or give it to `scanshift predict` with --correction."
        )
    return correction


def scanners_to_correct(stored: StoredCorrections, present: Collection[str], only: str | None, path: Path) -> list[str]:
    """Of input that names its scanners. The reference's part stays as it is, and with `only` so does any other's."""
    if only is None and (strange := sorted(set(present) - {stored.origin.reference, *stored.fits})):
        raise InputError(
            f"{path} has the scanners {listing(strange)}, and the correction maps {listing(stored.fits)} to "
            f"'{stored.origin.reference}'. To correct one scanner and copy the rest, give --scanner."
        )
    wanted = list(stored.fits) if only is None else [stored.scanner(only)]
    if not (found := [scanner for scanner in wanted if scanner in present]):
        raise InputError(f"{path} has nothing from {listing(wanted)}, so there is nothing to correct.")
    return found


def _is_wide(frame: pd.DataFrame, stored: StoredCorrections, score: str | None) -> bool:
    named = any(scanner in frame for scanner in (stored.origin.reference, *stored.fits))
    return "scanner" not in frame and score is None and named


def table_changes(
    frame: pd.DataFrame, path: Path, stored: StoredCorrections, scanner: str | None, score: str | None
) -> tuple[Changes, list[str]]:
    """The corrected scores of the table at `path`, which `frame` holds, and their scanners."""
    typed = {unicodedata.normalize("NFC", column): column for column in frame}
    frame, origin = frame.set_axis(list(typed), axis=1), stored.origin
    parts: list[tuple[str, pd.DataFrame, list[str]]]  # a scanner, its rows, and the columns of its scores
    if _is_wide(frame, stored, score):
        present = [name for name in stored.fits if name in frame]
        parts = [(name, frame, [name]) for name in scanners_to_correct(stored, present, scanner, path)]
    else:
        found = score_columns(frame, score or origin.score, str(path))
        names = ids(frame["scanner"]) if "scanner" in frame else pd.Series(stored.scanner(scanner), frame.index)
        parts = [(name, frame[names == name], found) for name in scanners_to_correct(stored, set(names), scanner, path)]

    changes: dict[str, list[pd.Series]] = {}
    for name, rows, found in parts:
        correction = require_level(stored, name, Level.SCORES, path)
        columns = _columns_to_correct(found, origin, path)
        before = exact_numbers(rows, columns, str(path))
        if correction.name == "none":
            continue
        try:
            after = pd.DataFrame(corrected_rows(correction, origin, before, scan_ids(rows)), rows.index, columns)
        except InputError as error:
            raise InputError(f"{path}, the scores of '{name}': {error}") from None
        if others := [column for column in found if column not in columns]:  # classes that share what is left
            rest = exact_numbers(rows, others, str(path))
            total = rest.sum(axis=1, keepdims=True)
            shares = np.divide(rest, total, out=np.full_like(rest, 1 / len(others)), where=total != 0)
            after[others] = shares * (1 - after.to_numpy())
        for column in after:
            changes.setdefault(typed[column], []).append(after[column].dropna())
    return {column: pd.concat(own) for column, own in changes.items()}, [name for name, _, _ in parts]


def correct_table(
    frame: pd.DataFrame, path: Path, out: Path, stored: StoredCorrections, *, scanner: str | None, score: str | None
) -> list[str]:
    """Copy that table to `out` with its scores corrected. Returns their scanners."""
    changes, scanners = table_changes(frame, path, stored, scanner, score)
    copy_with_changes(path, out, changes, REQUIRED)
    return scanners
