"""Score tables: a model's output for each scan, in long or wide form. Nothing that changes an answer is guessed."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.identities import identities, ids
from scanshift.scores.score_columns import (
    CLASS_PREFIX,
    class_labels,
    exact_numbers,
    position,
    scanner_columns,
    score_columns,
    score_labels,
)
from scanshift.scores.table_files import KNOWN, as_text, read_table
from scanshift.stats.criteria import UNLABELLED

AGGREGATES = ("mean", "max")
MISSING_MEANS = ("failed", "not-scanned")
SCAN = ["scanner", "specimen", "date", "scan"]  # what tells one scan from another
DIGITS = 14  # of a mean, so that the mean of scores at the cut-off is at the cut-off


@dataclass
class ScoreTable:
    """A row for each scan.

    `about` has `scanner`, `specimen`, `patient`, `unit` (the patient, or else the specimen), `split`, `batch`, `date`,
    `label` (a call's number, or -1), `scan` (0 for the first on that scanner) and `row` (its first in the file).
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


def _unpivoted(frame: pd.DataFrame, columns: list[str], missing: str | None, name: str) -> pd.DataFrame:
    """A wide table in long form. Each row keeps its number in the file."""
    values = exact_numbers(frame, columns, name)
    if missing is None and len(blank := np.argwhere(np.isnan(values))):
        row, column = blank[0]
        raise InputError(
            f"{name}, row {frame.index[row]}: '{columns[column]}' is blank ({len(blank)} cells in all). Say what a "
            "blank means: --missing failed counts it as a changed call, and --missing not-scanned leaves it out."
        )
    about = frame.drop(columns=columns)
    return pd.concat(about.assign(scanner=scanner, score=own) for scanner, own in zip(columns, values.T, strict=True))


def _with_classes(table: ScoreTable, labels: pd.Series, positive: str | None) -> None:
    """Of two classes, the positive one comes second. Of more, its probability becomes the one score."""
    classes = [CLASS_PREFIX.sub("", column) for column in table.columns]
    codes = class_labels(labels, classes, table.name)
    if positive is None and sorted(classes) == ["0", "1"]:
        positive = "1"
    table.classes, table.positive_known = classes, positive is not None
    if positive is not None:
        chosen = position(positive, classes)
        if chosen is None:
            raise InputError(f"{table.name}: '{positive}' is not among the classes {listing(classes)}.")
        codes = codes.where(codes == UNLABELLED, (codes == chosen).astype(int))
        if len(classes) == 2:
            order = [1 - chosen, chosen]
            table.scores, table.classes = table.scores[:, order], [classes[i] for i in order]
            table.columns = [table.columns[i] for i in order]
        else:
            table.scores, table.classes, table.columns = table.scores[:, [chosen]], None, [table.columns[chosen]]
    table.about["label"] = codes.to_numpy()


def _aggregated(table: ScoreTable, aggregate: str | None) -> None:
    """One row for each scan. A scan with any empty row has failed: its other rows might hide the finding."""
    about = table.about
    scans = about.groupby(SCAN, sort=False, dropna=False).ngroup().to_numpy()
    again = pd.Series(scans).duplicated().to_numpy()
    if not again.any():
        return
    if aggregate is None:
        rows = about[scans == scans[again][0]]
        raise InputError(
            f"{table.name}: specimen '{rows['specimen'].iloc[0]}' has {len(rows)} rows on '{rows['scanner'].iloc[0]}' "
            f"(rows {rows['row'].iloc[0]} and {rows['row'].iloc[1]}). If they are parts of one scan, join them with "
            "--aggregate mean or --aggregate max. If they are repeated scans, number them in a column `scan`."
        )
    if aggregate == "max" and table.classes and not table.positive_known:
        raise InputError(f"{table.name}: --aggregate max needs one class's score. Name the class with --positive.")
    values = pd.DataFrame(table.scores)
    joined = values.groupby(scans).agg(aggregate).mask(values.isna().groupby(scans).any())
    if aggregate == "mean":
        joined = joined.map(lambda value: float(f"{value:.{DIGITS}g}"))
    elif table.classes:
        joined[0] = 1 - joined[1]
    table.notes.append(f"{len(about):,} rows were joined by their {aggregate} into {len(joined):,} scans.")
    labels = about["label"].where(about["label"] != UNLABELLED).groupby(scans)
    if mixed := int((labels.nunique() > 1).sum()):
        if about["label"].max() > 1 or not table.positive_known:
            specimens = about["specimen"][labels.transform("nunique") > 1].unique()
            raise InputError(f"{table.name}: the specimens {listing(specimens)} have two labels. Give each one.")
        table.notes.append(f"{mixed:,} scans have positive and negative rows, and are labelled positive.")
    table.about = about[~again].assign(label=labels.max().fillna(UNLABELLED).astype(int).to_numpy())
    table.scores = joined.to_numpy()


def _specimens_labels(about: pd.DataFrame, name: str) -> pd.Series:
    """A specimen has one label, which any of its scans may give."""
    given = about[about["label"] != UNLABELLED].drop_duplicates(["specimen", "label"])
    if len(twice := given["specimen"][given["specimen"].duplicated()]):
        raise InputError(
            f"{name}: the specimens {listing(twice.unique())} have two labels. An id on two scanners is one specimen "
            "scanned twice, so give other cases ids of their own."
        )
    return about.groupby("specimen")["label"].transform("max")


def _natural(text: str) -> list[tuple[str, int]]:
    """`scan2` comes before `scan10`."""
    return [(word, int(number or -1)) for word, number in re.findall(r"([^0-9]*)([0-9]{0,18})", text.casefold())]


def _numbered_scans(table: ScoreTable) -> pd.Series:
    about = table.about
    names = sorted(about["scan"].unique(), key=_natural)
    if (
        about.duplicated(["scanner", "specimen"]).any()
        and len(names) > 1
        and not all(name.isdecimal() for name in names)
    ):
        table.warnings.append(f"Scans are taken in the order {listing(names)}. Number them to choose another.")
    ordered = about.assign(scan=pd.Index(names).get_indexer(about["scan"])).sort_values(["date", "scan"])
    return ordered.groupby(["scanner", "specimen"]).cumcount()


def _dates_joined(frame: pd.DataFrame, about: pd.DataFrame) -> list[str]:
    """Rows of one scan that bear different dates are probably repeats, whose mean would hide their changes."""
    days = as_text(frame["date"]).str.replace(r"[ T]\d{1,2}:\d\d.*", "", regex=True)
    dated = about.assign(date=days)[(days != "").to_numpy()].drop_duplicates(SCAN)
    specimens = dated["specimen"][dated.duplicated(["scanner", "specimen", "scan"])].unique()
    if not len(specimens):
        return []
    return [
        f"Rows of different dates were joined into one scan, for {listing(specimens)}. If they are repeated scans, "
        "number them in a column `scan`."
    ]


def _empty_columns(frame: pd.DataFrame, used: Sequence[str]) -> list[str]:
    others = [name for name in frame if name not in (*KNOWN, *used)]
    return [name for name in others if frame[name].astype("string").fillna("").eq("").all()]


def read_scores(
    source: str | Path | pd.DataFrame,
    *,
    score: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    scanners: Sequence[str] | None = None,
    labels: bool = True,
    parse_dates: Callable[[pd.Series], pd.Series] | None = None,
) -> ScoreTable:
    """Read a model's scores from CSV, `.csv.gz`, Parquet, Excel or a DataFrame.

    A long table has `scanner`, `specimen` and `score`. A wide one has `specimen`, and a column of scores named after
    each scanner. Either may have `patient`, `label`, `split`, `scan`, `date` and `batch`.

    Parameters
    ----------
    score : the column of scores in a long table, or a pattern such as `p_*` for class probabilities
    positive : the positive label or class, where these have names
    aggregate : `mean` or `max`, for several rows of one scan
    missing : what an empty score means, `failed` or `not-scanned`. A wide table with blanks must say
    scanners : read only these
    labels : false leaves the column `label` unread
    parse_dates : turns the column `date`, whose index holds the row numbers, into dates. With it, rows of different
        dates are different scans. Without it, dates are not read

    >>> table = read_scores(pd.DataFrame({"specimen": ["a", "b"], "old": [0.1, 0.9], "new": [0.2, 0.8]}))
    >>> table.scanners, table.scores.tolist()
    (['old', 'new'], [0.1, 0.9, 0.2, 0.8])
    """
    if aggregate not in (None, *AGGREGATES) or missing not in (None, *MISSING_MEANS):
        raise InputError(f"aggregate is one of {listing(AGGREGATES)}, and missing one of {listing(MISSING_MEANS)}.")
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    frame = read_table(source if isinstance(source, pd.DataFrame) else Path(source), ("specimen",))
    frame = frame.rename(columns=lambda column: unicodedata.normalize("NFC", column))
    scanners = scanners and [unicodedata.normalize("NFC", scanner) for scanner in scanners]
    if not labels:
        frame = frame.drop(columns="label", errors="ignore")
    wide, warnings = "scanner" not in frame, []
    if wide and score is not None:
        raise InputError(f"{name} has no column `scanner`, which --score needs; found {listing(frame)}.")
    columns = scanner_columns(frame, scanners, name) if wide else score_columns(frame, score, name)
    unused = [column for column in frame if column not in (*KNOWN, *columns)]
    if wide and not scanners and (empty := _empty_columns(frame, columns)):
        warnings.append(f"The columns {listing(empty)} are empty, and are not taken for scanners.")
    if wide:
        frame = _unpivoted(frame, columns, missing, name)
    about, cautions = identities(frame, name)
    about = about.astype(object).assign(
        scan=ids(frame["scan"]) if "scan" in frame else "",
        batch=as_text(frame["batch"]) if "batch" in frame else "",
        date=parse_dates(frame["date"]) if parse_dates and "date" in frame else pd.NaT,
        row=frame.index,
    )
    if aggregate and "date" in frame and not parse_dates:
        cautions += _dates_joined(frame, about)
    values = exact_numbers(frame, ["score"] if wide else columns, name)
    table = ScoreTable(name, about.reset_index(drop=True), values, columns, wide, warnings=warnings + cautions)
    positive = positive and unicodedata.normalize("NFC", positive)
    if values.shape[1] > 1:
        _with_classes(table, table.about["label"], positive)
    else:
        table.about["label"], table.notes = score_labels(table.about["label"], positive, name)
    what = "each scanner's scores" if wide else "class probabilities" if table.classes else "the score"
    left_out = f" Not used: {listing(unused)}." if unused else ""
    table.notes.insert(0, f"Read as {what}: {listing(table.columns)}.{left_out}")

    if absent := [scanner for scanner in scanners or () if scanner not in table.scanners]:
        raise InputError(f"{name} has no scanner {listing(absent)}; found {listing(table.scanners)}.")
    kept = table.about["scanner"].isin(scanners or table.scanners).to_numpy()
    if missing == "not-scanned":
        kept = kept & ~np.isnan(table.scores).any(axis=1)
    table.about, table.scores = table.about[kept], table.scores[kept]
    if table.about.empty:
        raise InputError(f"{name} has no scores.")
    _aggregated(table, aggregate)
    table.about = table.about.assign(label=_specimens_labels(table.about, name), scan=_numbered_scans(table))
    table.about = table.about.reset_index(drop=True)
    if table.classes is None:
        table.scores = table.scores[:, 0]
    return table
