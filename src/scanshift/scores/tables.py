"""Score tables: a model's output for each scan, in long or wide form. Nothing that changes an answer is guessed."""

import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores import doubts
from scanshift.scores.absences import with_absent_scans
from scanshift.scores.exports import numbered_labels, read_export, translated
from scanshift.scores.identities import identities, ids
from scanshift.scores.idle_keys import idle_keys
from scanshift.scores.receipts import marks_of_scores
from scanshift.scores.scans import SUBGROUP, ScoreTable, joined, numbered_scans, parts_of
from scanshift.scores.score_columns import (
    CLASS_PREFIX,
    class_labels,
    exact_numbers,
    position,
    scanner_columns,
    score_columns,
    score_labels,
)
from scanshift.scores.table_files import KNOWN, as_text
from scanshift.stats.criteria import UNLABELLED
from scanshift.study.protocol import Protocol

AGGREGATES = ("mean", "max")
MISSING_MEANS = ("failed", "not-scanned")


def _unpivoted(
    frame: pd.DataFrame, columns: list[str], missing: str | None, name: str, unscored: np.ndarray
) -> pd.DataFrame:
    """A wide table in long form. Each row keeps its number in the file. `unscored` cells are known to have failed."""
    values = exact_numbers(frame, columns, name)
    if missing is None and len(blank := np.argwhere(np.isnan(values) & ~unscored)):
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


def _in_order_of_grades(columns: list[str], protocol: Protocol, wide: bool) -> list[str]:
    """Probabilities that are named after the grades are put in their order."""
    by_name = {CLASS_PREFIX.sub("", column).casefold(): column for column in columns}
    grades = [name.casefold() for name in protocol.grades or ()]
    return [by_name[name] for name in grades] if not wide and by_name.keys() == set(grades) else columns


def _specimens_labels(about: pd.DataFrame, name: str) -> pd.Series:
    """A specimen has one label, which any of its scans may give. So has each part, where the table names those."""
    keys = [key for key in ("model", "specimen", "part") if key in about]
    given = about[about["label"] != UNLABELLED].drop_duplicates([*keys, "label"])
    if len(twice := given["specimen"][given.duplicated(keys)]):
        raise InputError(
            f"{name}: the specimens {listing(twice.unique())} have two labels. An id on two scanners is one specimen "
            "scanned twice, so give other cases ids of their own."
        )
    return about.groupby(keys)["label"].transform("max")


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
    date_order: str | None = None,
    match: Sequence[str] = (),
    protocol: Protocol | None = None,
    for_verdict: bool = False,
) -> ScoreTable:
    """Read a model's scores from CSV, `.csv.gz`, Parquet, Excel or a DataFrame.

    A long table has `scanner`, `specimen` and `score`. A wide one has `specimen`, and a column of scores named after
    each scanner. Either may have `model`, `patient`, `label`, `split`, `scan`, `date` and `batch`.

    Parameters
    ----------
    score : the column of scores in a long table, or a pattern such as `p_*` for class probabilities
    positive : the positive label or class, where these have names
    aggregate : `mean` or `max`, for several rows of one scan
    missing : what an empty score means, `failed` or `not-scanned`. A wide table with blanks must say
    scanners : read only these
    labels : false leaves the column `label` unread
    parse_dates : turns the column `date`, whose index holds the row numbers, into the dates of `about`. Without it,
        dates are read only to put repeated scans in order
    date_order : `dmy`, `mdy` or `ymd`, for dates such as 03/04/2026
    match : where a scan has several rows that are not to be joined, the columns that mark the same image or patch
    protocol : for its `columns`, `no_result`, `values`, grades and subgroups. Its `reading()` gives all options
    for_verdict : on the protocol's `reference`. Codes among the scores are then refused and not only named, and
        `missing` also says what a specimen without a row on a new scanner is

    >>> table = read_scores(pd.DataFrame({"specimen": ["a", "b"], "old": [0.1, 0.9], "new": [0.2, 0.8]}))
    >>> table.scanners, table.scores.tolist()
    (['old', 'new'], [0.1, 0.9, 0.2, 0.8])
    """
    if aggregate not in (None, *AGGREGATES) or missing not in (None, *MISSING_MEANS):
        raise InputError(f"aggregate is one of {listing(AGGREGATES)}, and missing one of {listing(MISSING_MEANS)}.")
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    protocol = protocol or Protocol()
    frame, unscored = translated(read_export(source, protocol), protocol)
    scanners = scanners and [unicodedata.normalize("NFC", scanner) for scanner in scanners]
    if not labels:
        frame = frame.drop(columns="label", errors="ignore")
    wide, warnings = "scanner" not in frame, []
    if wide and score is not None:
        raise InputError(f"{name} has no column `scanner`, which --score needs; found {listing(frame)}.")
    columns = scanner_columns(frame, scanners, name) if wide else score_columns(frame, score, name)
    if absent := [column for column in match if column not in frame]:
        raise InputError(f"--match: {name} has no column {listing(absent)}; found {listing(frame)}.")
    describing = [*match, *protocol.subgroup_columns, "correction"]
    columns = _in_order_of_grades([column for column in columns if column not in describing], protocol, wide)
    unused = [column for column in frame if column not in (*KNOWN, *columns, *describing)]
    no_result = unscored[columns].to_numpy()
    if wide and not scanners and (empty := _empty_columns(frame, [*columns, *describing])):
        warnings.append(f"The columns {listing(empty)} are empty, and are not taken for scanners.")
    warnings += doubts.about_file(frame, columns)
    if not parse_dates:
        warnings += doubts.about_dates(frame, date_order, name)
    if positive is not None and "label" not in frame and (wide or len(columns) == 1):
        warnings.append("--positive has no effect: no label is read, and a higher score is always the positive one.")
    if wide:
        frame = _unpivoted(frame, columns, missing, name, no_result)
    about, cautions = identities(frame, name)
    about = about.astype(object).assign(
        batch=as_text(frame["batch"]) if "batch" in frame else "",
        date=parse_dates(frame["date"]) if parse_dates and "date" in frame else pd.NaT,
        row=frame.index,
        correction=as_text(frame["correction"]) if "correction" in frame else "",
        **{SUBGROUP + column: ids(frame[column]) for column in protocol.subgroup_columns},
    )
    if match:
        about["part"] = parts_of(frame, match)
    values = exact_numbers(frame, ["score"] if wide else columns, name)
    if not isinstance(source, pd.DataFrame):
        marks = marks_of_scores(Path(source), about["scanner"], about["specimen"], values)
        about["correction"] = np.where(marks == "", about["correction"], marks)
    table = ScoreTable(name, about.reset_index(drop=True), values, columns, wide, warnings=warnings + cautions)
    positive = positive and unicodedata.normalize("NFC", positive)
    if values.shape[1] > 1:
        _with_classes(table, table.about["label"], positive)
        table.positive_known |= bool(protocol.grades)
    else:
        table.about["label"], table.notes = score_labels(
            numbered_labels(table.about["label"], protocol), positive, name
        )
    what = "each scanner's scores" if wide else "class probabilities" if table.classes else "the score"
    left_out = f" Not used: {listing(unused)}." if unused else ""
    table.notes.insert(0, f"Read as {what}: {listing(table.columns)}.{left_out}")

    if absent := [scanner for scanner in scanners or () if scanner not in table.scanners]:
        raise InputError(f"{name} has no scanner {listing(absent)}; found {listing(table.scanners)}.")
    kept = table.about["scanner"].isin(scanners or table.scanners).to_numpy()
    if missing == "not-scanned":
        kept = kept & (~table.failed | (no_result.ravel(order="F") if wide else no_result.any(axis=1)))
    if not kept.any():
        raise InputError(f"{name} has no scores.")
    table = table[kept]
    if parse_dates and "date" in frame:
        frame = frame.assign(date=about["date"].to_numpy())
    scans, order = numbered_scans(frame[kept], name, date_order)
    table.about[["model", "scan"]] = scans.reset_index(drop=True)
    table.warnings += order + doubts.about_values(table, refuse=for_verdict and not protocol.range)
    n_rows, table = len(table.about), joined(table, aggregate)
    if protocol.aggregate and len(table.about) == n_rows:
        table.notes.append("No scan has several rows, so --aggregate has nothing to join.")
    table.about["label"] = _specimens_labels(table.about, name)
    if table.classes is None:
        table.scores = table.scores[:, 0]
    table.warnings += doubts.about_scanners(table)
    if for_verdict and protocol.reference:
        if not scanners:
            doubts.refuse_strangers(table, protocol.reference)
        table.warnings += idle_keys(table, protocol)
        if not protocol.other_cases:
            table = with_absent_scans(table, protocol.reference, missing)
    return table
