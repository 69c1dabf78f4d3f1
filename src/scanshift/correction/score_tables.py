"""Correcting the scores in a user's table, long or wide."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import column_name
from scanshift.correction.folder import FittedFor, StoredCorrections
from scanshift.correction.score_rows import PERCENT, corrected_rows, within
from scanshift.correction.table_copies import Percent, copy_with_changes
from scanshift.scores.exports import in_percent, translated
from scanshift.scores.identities import ids
from scanshift.scores.receipts import marks_of_scores, write_receipt
from scanshift.scores.scans import models_in, scan_ids
from scanshift.scores.score_columns import CLASS_PREFIX, exact_numbers, score_columns
from scanshift.scores.table_files import as_text
from scanshift.study.protocol import Protocol
from scanshift.study.sheet import patient_unit
from scanshift.transforms.base import Correction, Level

REQUIRED = ("specimen",)
MARK = r"\w+ [0-9a-f]{12}\b"  # a method and the start of the correction's digest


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


def _rows_of_model(frame: pd.DataFrame, origin: FittedFor, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """A correction is for one model, and the rows of others stay as they are. One other name may be the same model."""
    models = models_in(frame)
    names = list(models.unique())
    if origin.model in names:
        return frame[models == origin.model], []
    if len(names) > 1:
        raise InputError(f"{path} has the models {listing(names)}, and the correction is for {origin.model}.")
    if not any(names):
        return frame, []
    return frame, [
        f"Warning: {path} has scores of the model '{names[0]}', and the correction was fitted for '{origin.model}'. "
        "It holds only if these are two names of one model."
    ]


def _require_raw(rows: pd.DataFrame, scanner: str, values: np.ndarray, path: Path) -> None:
    scanners, specimens = pd.Series(scanner, rows.index), ids(rows["specimen"])
    corrected = marks_of_scores(path, scanners, specimens, values) != "" if path.exists() else np.zeros(len(rows), bool)
    if "correction" in rows:
        corrected |= as_text(rows["correction"]).str.match(MARK).to_numpy()
    if corrected.any():
        raise InputError(
            f"{path}, row {rows.index[corrected][0]}: {corrected.sum():,} scores of '{scanner}' have been corrected "
            "already. Give the original table."
        )


def marks_for(stored: StoredCorrections, scanner: str, specimens: Sequence[str], patients: Sequence[str]) -> list[str]:
    """What is noted of each corrected scan: the correction, and whether it was fitted on that patient."""
    units = [patient_unit(patient) if patient else own for own, patient in zip(specimens, patients, strict=True)]
    return [stored.mark(scanner) + ending for ending in stored.mark_endings(scanner, units, specimens)]


def _as_written(values: pd.Series, cells: pd.Series, protocol: Protocol) -> pd.Series:
    """In the form of the cells that they replace: a number, a percentage or a grade's name."""
    scale, grades = 1 if in_percent(protocol) else 100, protocol.grades or []

    def written(value: float, cell: str) -> float | str:
        if grades and not protocol.cutoffs and cell.casefold() in map(str.casefold, grades):
            return grades[int(value)]
        return Percent(value * scale) if cell.endswith("%") else value

    return pd.Series(list(map(written, values, as_text(cells)[values.index])), values.index, dtype=object)


def _corrected(
    before: pd.DataFrame, scans: np.ndarray, scanner: str, stored: StoredCorrections, path: Path
) -> pd.DataFrame:
    """One scanner's scores, as far as they change."""
    columns = _columns_to_correct(list(before), stored.origin, path)
    correction = stored.corrections[scanner]
    try:
        values = corrected_rows(correction, stored.origin, before[columns].to_numpy(), scans, clip=False)
    except InputError as error:
        raise InputError(f"{path}, the scores of '{scanner}': {error}") from None
    after = pd.DataFrame(values, before.index, columns)
    if others := [column for column in before if column not in columns]:  # classes that share what is left
        rest = before[others].to_numpy()
        total = rest.sum(axis=1, keepdims=True)
        shares = np.divide(rest, total, out=np.full_like(rest, 1 / len(others)), where=total != 0)
        after[others] = shares * (1 - after.to_numpy())
    return after


def _kept_in_range(
    before: np.ndarray, after: pd.DataFrame, origin: FittedFor, protocol: Protocol
) -> tuple[pd.DataFrame, list[str]]:
    """A grade stays a grade, and a measurement within its range."""
    if protocol.grades and not protocol.cutoffs and after.shape[1] == 1:
        return np.floor(after + 0.5).clip(0, len(protocol.grades) - 1), []
    limits = protocol.range or origin.score_range
    if limits is None:
        beyond = int((after > PERCENT[1]).to_numpy().sum()) if not (before > PERCENT[1]).any() else 0
        text = f"Warning: {beyond:,} corrected values exceed 100. If none can, give a --protocol with its `range`."
        return after, [text] if beyond else []
    kept = pd.DataFrame(within(limits, before, after.to_numpy()), after.index, after.columns)
    if not (moved := int(((kept != after) & after.notna()).to_numpy().sum())):
        return kept, []
    span = f"below {limits[0]:g}" if limits[1] is None else f"outside {limits[0]:g} to {limits[1]:g}"
    guessed = "" if protocol.range else " If that is not the measurement's range, give a --protocol with its `range`."
    return kept, [f"{moved:,} corrected values lay {span}, and were set to the nearest end.{guessed}"]


@dataclass
class TableChanges:
    cells: dict[str, pd.Series] = field(default_factory=dict)  # as `copy_with_changes` takes them
    scores: list[pd.DataFrame] = field(default_factory=list)  # as `write_receipt` takes them, by row
    scanners: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def table_changes(
    export: pd.DataFrame, path: Path, stored: StoredCorrections, scanner: str | None, protocol: Protocol
) -> TableChanges:
    """The corrected scores of the table at `path`, which `export` holds as `read_export` gives it."""
    origin = stored.origin
    frame, warnings = _rows_of_model(translated(export, protocol)[0], origin, path)
    parts: list[tuple[str, pd.DataFrame, list[str]]]  # a scanner, its rows, and the columns of its scores
    if _is_wide(frame, stored, protocol.score):
        present = [name for name in stored.fits if name in frame]
        parts = [(name, frame, [name]) for name in scanners_to_correct(stored, present, scanner, path)]
    else:
        found = score_columns(frame, protocol.score or origin.score, str(path))
        names = ids(frame["scanner"]) if "scanner" in frame else pd.Series(stored.scanner(scanner), frame.index)
        parts = [(name, frame[names == name], found) for name in scanners_to_correct(stored, set(names), scanner, path)]

    changes = TableChanges(scanners=[name for name, _, _ in parts], notes=warnings)
    for name, rows, found in parts:
        correction = require_level(stored, name, Level.SCORES, path)
        before = pd.DataFrame(exact_numbers(rows, found, str(path)), rows.index, found)
        _require_raw(rows, name, before.to_numpy(), path)
        after = _corrected(before, scan_ids(rows), name, stored, path)
        if correction.name == "none":
            continue
        after, notes = _kept_in_range(before[after.columns].to_numpy(), after, origin, protocol)
        changes.notes += notes
        specimens, patients = ids(rows["specimen"]), ids(rows.get("patient", pd.Series("", rows.index)))
        marks = marks_for(stored, name, list(specimens), list(patients))
        for column, values in after.items():
            header = export.attrs.get("headers", {}).get(column, column)
            written = _as_written(values.dropna(), export[column], protocol)
            changes.cells[header] = pd.concat([changes.cells.get(header), written])
            scores = {"scanner": name, "specimen": specimens, "before": before[column], "value": values, "mark": marks}
            changes.scores.append(pd.DataFrame(scores))
    return changes


def write_table(export: pd.DataFrame, path: Path, out: Path, changes: TableChanges) -> list[str]:
    """Copy the table, and put the receipt beside it. Returns what its user must know."""
    header = export.attrs.get("headers", {}).get("specimen", "specimen")
    notes = copy_with_changes(path, out, changes.cells, [column_name(header)])
    if changes.scores:
        write_receipt(out, pd.concat(changes.scores, ignore_index=True))
    return changes.notes + notes


def correct_table(
    frame: pd.DataFrame, path: Path, out: Path, stored: StoredCorrections, *, scanner: str | None, score: str | None
) -> list[str]:
    """Copy the table at `path`, which `frame` holds, to `out` with its scores corrected. Returns their scanners."""
    frame = frame.rename(columns=lambda column: unicodedata.normalize("NFC", column))
    changes = table_changes(frame, path, stored, scanner, Protocol(score=score))
    write_table(frame, path, out, changes)
    return changes.scanners
