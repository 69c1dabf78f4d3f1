"""The slide sheet: a row for each image."""

import csv
import io
import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import find_header, read_text, restore
from scanshift.study.config_files import absolute
from scanshift.study.splits import SPELLINGS, hashed_split

REQUIRED = ("path", "scanner", "specimen")
FILE_COLUMNS = ("annotation", "mask", "nuclei")
OPTIONAL = ("patient", "split", "label", "mpp", "organ", *FILE_COLUMNS)
MAX_SHEET_BYTES = 200_000_000
MAX_SCANNERS = 64
PLAUSIBLE_MPP = (0.02, 20.0)
NO_PATIENT = ("unknown", "n/a", "#n/a", "n.a.", "na", "nan", "none", "null", "missing", "anonymous", "-", "--", "?")

Row = dict[str, str]


@dataclass(frozen=True)
class Slide:
    path: str  # as the sheet spells it
    file: str
    scanner: str
    specimen: str
    unit: str  # what a test permutes and a split keeps together: the patient if named, else the specimen
    split: str
    label: str | None = None
    mpp: float | None = None
    organ: str | None = None
    annotation: str | None = None
    mask: str | None = None
    nuclei: str | None = None
    row: int = field(default=0, repr=False, compare=False)  # moving a row must rerun nothing


@dataclass
class Sheet:
    """The rows that could be read, and what is wrong with the rest."""

    slides: list[Slide] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unsplit: set[str] = field(default_factory=set)  # the units whose split it leaves open
    rows: list[Row] = field(default_factory=list, repr=False)  # with all their columns, in lower case


def patient_unit(patient: str) -> str:
    """Patients and specimens are often both numbered from 1."""
    return f"patient {patient}"


def _read_rows(path: Path, sheet: Sheet) -> dict[int, Row]:
    text = read_text(path, MAX_SHEET_BYTES)
    layout = find_header(text, REQUIRED, path)
    for column in sorted(set(layout.columns) - {*REQUIRED, *OPTIONAL}):
        if near := get_close_matches(column, sorted(set(OPTIONAL) - set(layout.columns)), n=1, cutoff=0.75):
            sheet.warnings.append(f"{path.name}: the column '{column}' is not used. Did you mean '{near[0]}'?")
    lines = io.StringIO(text).readlines()[layout.title_rows + 1 :]
    rows, number = {}, layout.title_rows + 1
    width = max(i for i, name in enumerate(layout.columns, 1) if name)
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True), layout.title_rows + 2
        ):
            cells = [restore(cell.strip()) for cell in cells]
            row = dict.fromkeys((*REQUIRED, *OPTIONAL), "") | dict(zip(layout.columns, cells, strict=False))
            if any(cells[width:]):
                sheet.errors.append(
                    f"{path.name}, row {number}: more cells than the header has columns. "
                    f"Put quotes around a value that contains {layout.delimiter!r}."
                )
            elif any(set(row[key]) & set("\n\0") for key in (*REQUIRED, *OPTIONAL)):
                sheet.errors.append(f"{path.name}, row {number}: a value spans lines. Is a quote left open?")
            elif any(cells) and [cell.lower() for cell in cells[:width]] != layout.columns[:width]:
                for key in ("scanner", "specimen", "patient", "label", "organ"):
                    row[key] = unicodedata.normalize("NFC", row[key])
                rows[number] = row
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Is a quote left open?") from None
    return rows


def _mpp(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _row_errors(row: Row) -> list[str]:
    errors = [f"`{column}` is empty" for column in REQUIRED if not row[column]]
    if row["split"] and row["split"].lower() not in SPELLINGS:
        errors.append(f"the split '{row['split']}' is not train, val or test")
    low, high = PLAUSIBLE_MPP
    if row["mpp"] and not low <= _mpp(row["mpp"]) <= high:
        errors.append(f"the mpp '{row['mpp']}' is not a number of µm per pixel from {low} to {high:g}")
    return errors


def _variants(items: Iterable[tuple[int, str, str]]) -> dict[str, dict[str, int]]:
    """For each key, the values that it goes with and the first row of each."""
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for number, key, value in items:
        if value:
            seen[key].setdefault(value, number)
    return seen


def _clashes(variants: dict[str, dict[str, int]]) -> list[tuple[str, str]]:
    return [
        (key, " and ".join(f"'{value}' (row {number})" for value, number in values.items()))
        for key, values in variants.items()
        if len(values) > 1
    ]


def read_sheet(path: Path, *, folder: Path | None = None, split_seed: int = 0) -> Sheet:
    sheet, base = Sheet(), folder or path.parent
    rows, first_row = {}, dict[str, int]()
    for number, row in _read_rows(path, sheet).items():
        errors = _row_errors(row)
        row["file"] = absolute(row["path"], base)
        if row["path"] and (first := first_row.setdefault(row["file"], number)) != number:
            errors.append(f"'{row['path']}' is already listed in row {first}")
        sheet.errors += [f"{path.name}, row {number}: {error}." for error in errors]
        if not errors:
            rows[number] = row

    sheet.rows = list(rows.values())
    for column in ("scanner", "label", "specimen", "patient"):
        spellings = _variants((n, row[column].casefold(), row[column]) for n, row in rows.items())
        (sheet.errors if column in ("scanner", "label") else sheet.warnings).extend(
            f"{path.name}: the {column}s {both} differ only in letter case. Spell them alike if they are one."
            for _, both in _clashes(spellings)
        )
    patients = _variants((n, row["specimen"], row["patient"]) for n, row in rows.items())
    sheet.errors += [
        f"{path.name}: specimen '{specimen}' belongs to the patients {both}. Give each specimen its own id."
        for specimen, both in _clashes(patients)
    ]
    unnamed = _variants((n, row["patient"], row["specimen"]) for n, row in rows.items())
    placeholders = [
        f"{path.name}: {len(specimens)} specimens count as one patient, '{patient}'. Leave an unknown patient empty."
        for patient, specimens in unnamed.items()
        if patient.casefold() in NO_PATIENT and len(specimens) > 1
    ]
    sheet.warnings += placeholders
    for row in rows.values():
        patient = next(iter(patients[row["specimen"]]), None)
        row["unit"] = patient_unit(patient) if patient else row["specimen"]
    splits = _variants((n, row["unit"], SPELLINGS.get(row["split"].lower(), "")) for n, row in rows.items())
    sheet.errors += [
        f"{path.name}: '{unit}' is in the splits {both}. All its slides must share one."
        for unit, both in _clashes(splits)
    ]
    if _clashes(splits):  # warnings are not shown beside errors, and these may be the cause
        sheet.errors += placeholders

    sheet.unsplit = {row["unit"] for row in rows.values() if not splits[row["unit"]]}
    sheet.slides = [
        Slide(
            path=row["path"],
            file=row["file"],
            scanner=row["scanner"],
            specimen=row["specimen"],
            unit=row["unit"],
            split=next(iter(splits[row["unit"]]), None) or hashed_split(row["unit"], split_seed),
            label=row["label"] or None,
            mpp=_mpp(row["mpp"]) if row["mpp"] else None,
            organ=row["organ"].casefold() or None,
            row=number,
            annotation=absolute(row["annotation"], base) if row["annotation"] else None,
            mask=absolute(row["mask"], base) if row["mask"] else None,
            nuclei=absolute(row["nuclei"], base) if row["nuclei"] else None,
        )
        for number, row in rows.items()
    ]
    sheet.slides.sort(key=lambda slide: (slide.scanner, slide.specimen, slide.path))
    refuse_many_scanners({slide.scanner for slide in sheet.slides}, path)
    return sheet


def refuse_many_scanners(scanners: Collection[str], path: Path) -> None:
    if len(scanners) > MAX_SCANNERS:
        raise InputError(
            f"{path} names {len(scanners)} scanners, and the limit is {MAX_SCANNERS}: {listing(sorted(scanners))}. "
            "Are the columns in the order of the header?"
        )


def require_plausible(mpp: float | None) -> None:
    low, high = PLAUSIBLE_MPP
    if mpp is not None and not low <= mpp <= high:
        raise InputError(f"--mpp {mpp} is not a number of µm per pixel from {low} to {high:g}.")
