"""The table of scans, from which every verdict starts. It alone says what one scan is, and what a failed one is.

Rows are of one scan if they have the same model, scanner, specimen, `scan` and day. A scan with an empty score has
failed. A scanner's scans of a specimen are numbered from 0, by `scan` and then by date.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.dates import day_text, read_dates
from scanshift.scores.identities import ids
from scanshift.stats.criteria import UNLABELLED

SPECIMEN = ["model", "scanner", "specimen"]
SCAN = [*SPECIMEN, "scan", "date"]
FITTED_ON = ", fitted on this patient"  # ends a cell of the column `correction`
PATIENTS_UNKNOWN = ", its patients unknown"
SUBGROUP = "subgroup "  # begins the name of such a column in `about`
DIGITS = 14  # of a mean, so that the mean of scores at the cut-off is at the cut-off


@dataclass
class ScoreTable:
    """A row for each scan, or with a column `part`, for each of its patches or images.

    `about` has `model` (or ""), `scanner`, `specimen`, `unit` (the patient, or else the specimen), `split`, `label`
    (a call's number, or -1) and `scan` (0 for the first on that scanner). Of a user's table it also has `patient`,
    `batch`, `date`, `row` (the scan's first in the file), `correction`, and a column for each of `subgroups`.
    """

    name: str  # for messages
    about: pd.DataFrame
    scores: np.ndarray  # (scans,), or (scans, classes); NaN for a failed scan
    columns: list[str]  # where the scores came from: one column, one for each class, or in a wide table each scanner's
    wide: bool
    classes: list[str] | None = None
    positive_known: bool = True  # of two classes, whether the second is known to be the positive one
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def scanners(self) -> list[str]:
        return list(self.about["scanner"].unique())

    @property
    def failed(self) -> np.ndarray:
        return np.isnan(self.scores) if self.scores.ndim == 1 else np.isnan(self.scores).any(axis=1)

    @property
    def subgroups(self) -> list[str]:
        return [name.removeprefix(SUBGROUP) for name in self.about if name.startswith(SUBGROUP)]

    def __getitem__(self, rows: np.ndarray) -> "ScoreTable":
        return replace(self, about=self.about[rows].reset_index(drop=True), scores=self.scores[rows])

    def by_model(self) -> dict[str, "ScoreTable"]:
        """Without a column `model`, the whole table has the name ""."""
        return {name: self[(self.about["model"] == name).to_numpy()] for name in self.about["model"].unique()}


def _keys(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns of `SCAN` as text. A model or a date is kept only where it tells scans apart."""
    keys = pd.DataFrame({name: ids(frame[name]).to_numpy() if name in frame else "" for name in SCAN}, frame.index)
    if keys.groupby("scanner")["model"].nunique().max() < 2 <= keys["model"].nunique():  # the scanner's make, say
        keys["model"] = ""
    days = keys["date"].map({text: day_text(text) or None for text in keys["date"].unique()})
    several = keys.assign(date=days).groupby(SCAN[:-1])["date"].transform("nunique") > 1
    return keys.assign(date=days.fillna("").where(several, ""))


def models_in(frame: pd.DataFrame) -> pd.Series:
    """Each row's model, or "" without a column that tells models apart."""
    return _keys(frame)["model"]


def scan_ids(frame: pd.DataFrame) -> np.ndarray:
    """A number for each row of a long table, which the rows of one scan share."""
    return _keys(frame).groupby(SCAN, sort=False).ngroup().to_numpy()


def _natural(text: str) -> list[tuple[str, int]]:
    """`scan2` comes before `scan10`."""
    return [(word, int(number or -1)) for word, number in re.findall(r"([^0-9]*)([0-9]{0,18})", text.casefold())]


def numbered_scans(frame: pd.DataFrame, name: str, date_order: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """`model` and `scan` for each row of a long table, and a warning if the order of the scans is in doubt."""
    keys, warnings = _keys(frame), []
    if len(unnamed := keys.index[keys["model"] == ""]) not in (0, len(keys)):
        raise InputError(f"{name}, row {unnamed[0]}: `model` is empty, and other rows name theirs.")
    names = sorted(keys["scan"].unique(), key=_natural)
    if (keys.groupby(SPECIMEN)["scan"].nunique() > 1).any() and not all(text.isdecimal() for text in names):
        warnings.append(f"Scans are taken in the order {listing(names)}. Number them to choose another.")
    keys["scan"] = pd.Index(names).get_indexer(keys["scan"])
    if (repeated := (keys["date"] != "").to_numpy()).any():
        dated = (ids(frame["date"]) != "").to_numpy()
        days = np.full(len(keys), np.inf)
        days[dated] = read_dates(frame["date"][dated], name, date_order).to_numpy("datetime64[D]").astype(int)
        keys["date"] = np.where(repeated, days, np.inf)
    order = keys.groupby(SCAN).ngroup()
    first = keys.assign(order=order).groupby(SPECIMEN)["order"].transform("min")
    return keys[["model"]].assign(scan=(order - first).to_numpy()), warnings


def parts_of(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """A number for each row, which rows of the same image or patch share on all scanners."""
    return pd.MultiIndex.from_arrays([ids(frame[column]) for column in columns]).factorize()[0]


def join_scores(scores: np.ndarray, scans: np.ndarray, aggregate: str) -> np.ndarray:
    """The mean or the highest of each scan's rows. Any empty row fails it: its other rows might hide the finding."""
    values = pd.DataFrame(scores)
    joined = values.groupby(scans).agg(aggregate).mask(values.isna().groupby(scans).any())
    if aggregate == "mean":
        joined = joined.map(lambda value: float(f"{value:.{DIGITS}g}"))
    elif joined.shape[1] == 2:
        joined[0] = 1 - joined[1]
    return joined.to_numpy().reshape(-1, *scores.shape[1:])


def _joined_labels(table: ScoreTable, scans: np.ndarray) -> np.ndarray:
    about = table.about
    labels = about["label"].where(about["label"] != UNLABELLED).groupby(scans)
    if mixed := int((labels.nunique() > 1).sum()):
        if about["label"].max() > 1 or not table.positive_known:
            specimens = about["specimen"][labels.transform("nunique") > 1].unique()
            raise InputError(f"{table.name}: the specimens {listing(specimens)} have two labels. Give each one.")
        table.notes.append(f"{mixed:,} scans have positive and negative rows, and are labelled positive.")
    return labels.max().fillna(UNLABELLED).astype(int).to_numpy()


def joined(table: ScoreTable, aggregate: str | None) -> ScoreTable:
    """One row for each scan, or for each of its parts where the table names those."""
    about = table.about
    scans = about.groupby([key for key in (*SPECIMEN, "scan", "part") if key in about], sort=False).ngroup().to_numpy()
    again = pd.Series(scans).duplicated().to_numpy()
    if not again.any():
        return table
    if aggregate is None:
        rows = about[scans == scans[again][0]]
        raise InputError(
            f"{table.name}: specimen '{rows['specimen'].iloc[0]}' has {len(rows)} rows on '{rows['scanner'].iloc[0]}' "
            f"(rows {rows['row'].iloc[0]} and {rows['row'].iloc[1]}). If they are parts of one scan, join them with "
            "--aggregate mean or --aggregate max, or name the columns that tell them apart with --match. If they are "
            "repeated scans, number them in a column `scan`."
        )
    if aggregate == "max" and table.classes and not table.positive_known:
        raise InputError(f"{table.name}: --aggregate max needs one class's score. Name the class with --positive.")
    table.notes.append(f"{len(about):,} rows were joined by their {aggregate} into {scans.max() + 1:,} scans.")
    about = about[~again].assign(label=_joined_labels(table, scans)).reset_index(drop=True)
    return replace(table, about=about, scores=join_scores(table.scores, scans, aggregate))
