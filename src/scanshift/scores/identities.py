"""Whose each row of a table is: its scanner, specimen, patient, label and split, by the slide sheet's rules."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import restore
from scanshift.scores.table_files import REQUIRED, as_text
from scanshift.study.sheet import NO_PATIENT, patient_unit, refuse_many_scanners
from scanshift.study.splits import SPELLINGS

ABOUT = (*REQUIRED, "patient", "label", "split")
LIKE_PATIENT = re.compile(r"(patients?|pat|case|subject|donor|participant)[ _.-]?(id|no|nr|number|name)?|pid|mrn", re.I)
# What a spreadsheet makes of an id, or adds below a table.
SPOILT = {
    r"\d([.,]\d+)?E\+\d\d": "look like long numbers that a spreadsheet rounded",
    r"[1-9]\d{14}0+": "end in zeros after 15 digits, which is all that a spreadsheet keeps",
    r"\d{1,2}[-. ]+(?:MONTH)|(?:MONTH)[-. ]+\d\d|(19|20)\d\d-[01]\d-[0-3]\d|\d\d?/\d\d?/20\d\d": (
        "look like dates, which a spreadsheet makes of ids such as 12-3"
    ),
    r"#[A-Z/0]+[!?]?|#{3,}|Err:\d+": "are a spreadsheet's errors",
    r"(grand )?total|sum|mean|average|median|std?dev|sd": "look like a summary below the table",
}
MONTHS = "Jan|Feb|Mar|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez"
FILE_SUFFIX = re.compile(r"(\.ome)?\.(svs|ndpi|mrxs|tiff?|isyntax|scn|bif|czi|dcm|h5|pt)$")


def ids(column: pd.Series) -> pd.Series:
    """Text in one Unicode form, so that names which look alike are equal."""
    text = as_text(column)
    return text.map({value: unicodedata.normalize("NFC", restore(value)) for value in text.unique()}).astype(object)


def _labels(labels: pd.Series) -> pd.Series:
    """Class numbers that passed through a float column, such as `1.0`, are the numbers themselves."""
    return labels.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def _alike(column: pd.Series) -> pd.Series:
    values = column.drop_duplicates()
    return values[values.str.casefold().duplicated(keep=False)].sort_values(key=lambda text: text.str.casefold())


def _units(about: pd.DataFrame, path: Path | str) -> pd.Series:
    """The patient where any row of the specimen names one, else the specimen."""
    patients = about[about["patient"] != ""].drop_duplicates(["specimen", "patient"]).set_index("specimen")["patient"]
    if patients.index.has_duplicates:
        twice = patients.index[patients.index.duplicated()].unique()
        raise InputError(f"{path}: the specimens {listing(twice)} have two patients. Give each specimen its own id.")
    units = {specimen: patient_unit(patient) for specimen, patient in patients.items()}
    return pd.Series([units.get(specimen, specimen) for specimen in about["specimen"]], about.index, dtype=object)


def _splits(about: pd.DataFrame, path: Path | str) -> pd.Series:
    """A unit has one split, which any of its rows may name."""
    given = about[about["split"] != ""]
    splits = given["split"].str.lower().map(SPELLINGS)
    if len(odd := given["split"][splits.isna()]):
        raise InputError(f"{path}, row {odd.index[0]}: the split '{odd.iloc[0]}' is not train, val or test.")
    of_unit = given.assign(split=splits).drop_duplicates(["unit", "split"]).set_index("unit")["split"]
    if len(clashes := of_unit.index[of_unit.index.duplicated()].unique()):
        raise InputError(
            f"{path}: {listing(clashes)} are in two splits, so the test rows would not be held out. "
            "Split by specimen or patient, not by patch."
        )
    return about["unit"].map(of_unit).astype("string").fillna("")


def _spoilt(about: pd.DataFrame) -> Iterator[str]:
    for column in ("specimen", "patient"):
        values = about[column].drop_duplicates()
        for form, what in SPOILT.items():
            found = values[values.str.fullmatch(form.replace("MONTH", MONTHS), case=False)]
            if len(found) and (not form.startswith("[1-9]") or len(found) == (values.str.len() > 15).sum()):
                yield f"The {column}s {listing(found)} {what}. Scans may then be joined or paired wrongly."


def _bare(specimen: str) -> str:
    """Without what often differs between two exports: leading zeros, punctuation, letter case and a file's suffix."""
    words = re.findall(r"[^\W\d_]+|\d+", FILE_SUFFIX.sub("", re.sub(r"[.,]0$", "", specimen.casefold())))
    return " ".join(word.lstrip("0") or "0" for word in words)


def _nearly_paired(about: pd.DataFrame) -> Iterator[str]:
    scans = about.drop_duplicates(["scanner", "specimen"])
    lone = scans[scans.groupby("specimen")["scanner"].transform("size") < scans["scanner"].nunique()]
    lone = lone.assign(bare=lone["specimen"].map(_bare), folded=lone["specimen"].str.casefold())
    lone = lone[~lone.duplicated(["scanner", "bare"], keep=False)].drop_duplicates("folded")
    if len(near := lone[lone.duplicated("bare", keep=False)].sort_values("bare", kind="stable")):
        first, second = near.head(2).itertuples()
        yield (
            f"{near['bare'].nunique():,} specimens are not paired, since their ids differ slightly: '{first.specimen}' "
            f"on '{first.scanner}' and '{second.specimen}' on '{second.scanner}'. Spell them alike if they are one."
        )


def doubtful_ids(about: pd.DataFrame) -> list[str]:
    """Of rows with `scanner`, `specimen` and `patient`: ids that a spreadsheet spoilt, or that nearly pair."""
    return [*_spoilt(about), *_nearly_paired(about)]


def _warnings(frame: pd.DataFrame, about: pd.DataFrame) -> list[str]:
    """What may silently change which rows are paired, or which are independent."""
    found = [
        f"The {column}s {listing(alike)} differ only in letter case, and count as different. "
        "Spell them alike if they are one."
        for column in ("specimen", "patient")
        if len(alike := _alike(about[column]))
    ]
    found += doubtful_ids(about)
    unnamed = about[about["patient"].str.lower().isin(NO_PATIENT)]
    for patient, count in unnamed.groupby("patient")["specimen"].nunique().items():
        if count > 1:
            found.append(f"{count} specimens count as one patient, '{patient}'. Leave an unknown patient empty.")
    if (about["patient"] == "").all():
        for name in filter(LIKE_PATIENT.fullmatch, frame.columns.drop("patient", errors="ignore")):
            values = as_text(frame[name])
            if (about["specimen"].groupby(values[values != ""]).nunique() > 1).any():
                found.append(
                    f"The column '{name}' is not used, so every specimen counts as an independent patient. "
                    "If it names the patients, rename it to `patient`: the result overstates the evidence until then."
                )
    return found


def identities(frame: pd.DataFrame, path: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """For each row of `read_table`: `scanner`, `specimen`, `patient`, `label`, `split` and `unit`; and any warnings.

    All are text. An absent `label` is NA, and an absent `patient` or `split` is "". The `unit` is what counts as
    independent: the patient if one is named, else the specimen.
    """
    about = pd.DataFrame({name: ids(frame[name]) if name in frame else "" for name in ABOUT}, frame.index, dtype=object)
    for column in REQUIRED:
        if len(empty := about.index[about[column] == ""]):
            raise InputError(f"{path}, row {empty[0]}: `{column}` is empty.")
    refuse_many_scanners(set(about["scanner"]), Path(path))
    for column in ("scanner", "label"):
        if len(alike := _alike(about[column])):
            raise InputError(f"{path}: the {column}s {listing(alike)} differ only in letter case. Spell them alike.")
    about["unit"] = _units(about, path)
    about["split"] = _splits(about, path)
    about["label"] = _labels(about["label"]).replace("", pd.NA)
    return about.astype("string"), _warnings(frame, about)
