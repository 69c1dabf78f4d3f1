"""From a user's table of dated scores, embeddings or feature files to each scanner's scans."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.monitoring.scans import DatedScans
from scanshift.scores.column_families import PROBABILITIES
from scanshift.scores.dates import read_dates
from scanshift.scores.feature_sheets import is_feature_folder
from scanshift.scores.table_files import Source, as_text, table_parts
from scanshift.scores.tables import read_scores
from scanshift.scores.vectors import Vectors, read_vectors
from scanshift.stats.charts import means_by


@dataclass
class Dated:
    scans: dict[str, DatedScans]  # by scanner
    classes: list[str]  # where each scan has a probability for each of more than two
    are_features: bool
    notes: list[str]
    warnings: list[str]


def _by_scanner(about: pd.DataFrame, values: np.ndarray) -> dict[str, DatedScans]:
    """The rows of one specimen, day and scanner become their mean. The order of the table's rows does not matter."""
    days = about["date"].to_numpy("datetime64[D]").astype(int)
    about = about.reset_index(drop=True).assign(day=days).sort_values(["day", "specimen"], kind="stable")
    found = {}
    for scanner, rows in about.groupby("scanner"):
        first, _, means = means_by(values[rows.index], rows.groupby(["day", "specimen"]).ngroup().to_numpy())
        own = rows.iloc[first]
        specimens, batches = own["specimen"].to_numpy(object), own["batch"].to_numpy(object)
        found[str(scanner)] = DatedScans(own["day"].to_numpy(), specimens, batches, means)
    return found


def _of_vectors(vectors: Vectors, name: str, order: str | None) -> Dated:
    others = vectors.others
    batches = as_text(others["batch"]).to_numpy() if "batch" in others else ""
    about = vectors.about.assign(date=read_dates(others["date"], name, order).to_numpy(), batch=batches)
    scans = _by_scanner(about, vectors.values)
    notes = [vectors.note]
    if (count := sum(map(len, scans.values()))) < len(about):
        notes.append(f"{len(about):,} rows were joined by their mean into {count:,} scans.")
    return Dated(scans, [], vectors.values.shape[1] > 1, notes, vectors.warnings)


def read_dated(
    source: Source,
    *,
    score: str | None = None,
    columns: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    date_order: str | None = None,
) -> Dated:
    """A column `score` is taken before any embeddings beside it, unless `columns` names those."""
    name = str(source) if isinstance(source, Path) else "The table"
    if isinstance(source, Path) and is_feature_folder(source):
        raise InputError(f"{name} says no dates. List its files in a sheet: `path`, `scanner`, `specimen` and `date`.")
    if score and columns:
        raise InputError("Give --score for scores, or --columns for embeddings, and not both.")
    header = next(table_parts(source, ("specimen",), parse_numbers=True), pd.DataFrame()).columns
    if "date" not in header:
        raise InputError(f"{name} needs a column `date`, with the day of each scan; found {listing(header)}.")
    if columns or (not score and "score" not in header and "scanner" in header):
        vectors = read_vectors(source, columns=columns, pooled=True)
        if columns or (vectors.kind != PROBABILITIES and vectors.values.shape[1] > 1):
            return _of_vectors(vectors, name, date_order)

    parse_dates = partial(read_dates, path=name, order=date_order)
    reading: dict[str, Any] = {"score": score, "positive": positive, "aggregate": aggregate, "missing": missing}
    table = read_scores(source, **reading, scanners=None, labels=False, parse_dates=parse_dates)
    values, classes = table.scores.reshape(len(table.scores), -1), table.classes or []
    if len(classes) == 2:
        values, classes = values[:, 1:], []
    if len(models := table.by_model()) > 1:
        raise InputError(f"{name} has the models {listing(models)}. Give each a table of its own.")
    failed, warnings = table.failed, list(table.warnings)
    for scanner, rows in table.about[failed].groupby("scanner"):
        warnings.append(
            f"{len(rows):,} scans on {scanner} have no score, the last on {rows['date'].max():%Y-%m-%d}. They are not "
            "charted, and a rise in failed scans raises no alarm."
        )
    scans = _by_scanner(table.about[~failed], values[~failed])
    if unscored := [scanner for scanner in table.scanners if scanner not in scans]:
        raise InputError(f"{name}: no scan on {listing(unscored)} has a score.")
    return Dated(scans, classes, False, table.notes, warnings)
