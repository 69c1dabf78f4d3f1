"""Whose each row of a table is: its scanner, specimen, patient, label and split, by the slide sheet's rules."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import restore
from scanshift.scores.table_files import REQUIRED, as_text
from scanshift.study.sheet import NO_PATIENT, patient_unit, refuse_many_scanners
from scanshift.study.splits import SPELLINGS

ABOUT = (*REQUIRED, "patient", "label", "split")
LIKE_PATIENT = re.compile(r"(patients?|pat|case|subject|donor|participant)[ _.-]?(id|no|nr|number|name)?|pid|mrn", re.I)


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


def _warnings(frame: pd.DataFrame, about: pd.DataFrame) -> list[str]:
    """What may silently change which rows are paired, or which are independent."""
    found = [
        f"The {column}s {listing(alike)} differ only in letter case, and count as different. "
        "Spell them alike if they are one."
        for column in ("specimen", "patient")
        if len(alike := _alike(about[column]))
    ]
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
