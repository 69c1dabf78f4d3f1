"""From a user's table of dated scores, embeddings or feature files to each scanner's and model's scans."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.monitoring.calls import Calls
from scanshift.monitoring.history import ScanSeries
from scanshift.monitoring.scans import DatedScans
from scanshift.scores.column_families import PROBABILITIES
from scanshift.scores.dates import read_dates
from scanshift.scores.exports import read_export
from scanshift.scores.feature_sheets import is_feature_folder
from scanshift.scores.identities import ids
from scanshift.scores.scans import ScoreTable
from scanshift.scores.table_files import Source, as_text, table_parts
from scanshift.scores.tables import read_scores
from scanshift.scores.vectors import Vectors, read_vectors
from scanshift.stats.charts import means_by
from scanshift.study.protocol import Protocol, settle

OF_SCORES = ("score", "cutoff", "thresholds", "grades", "values", "no_result", "models")  # keys that embeddings lack


@dataclass
class Dated:
    scans: dict[str, DatedScans]  # by scanner
    classes: list[str]  # where each scan has a probability for each of more than two
    are_features: bool
    notes: list[str]
    warnings: list[str]


@dataclass
class Routine:
    series: dict[tuple[str, str], ScanSeries]  # by scanner and model, which is "" if the table names none
    notes: list[str]
    warnings: list[str] = field(default_factory=list)


def _series(about: pd.DataFrame, values: np.ndarray) -> dict[tuple[str, str], ScanSeries]:
    """The rows of one specimen, day and scanner become their mean. The order of the table's rows does not matter."""
    about = about.reset_index(drop=True).assign(day=about["date"].to_numpy("datetime64[D]").astype(int))
    about = about.assign(failed=np.isnan(values).any(axis=1)).sort_values(["day", "specimen"], kind="stable")
    found = {}
    for (scanner, model), attempts in about.groupby(["scanner", "model"]):
        rows = attempts[~attempts["failed"]]
        first, _, means = means_by(values[rows.index], rows.groupby(["day", "specimen"]).ngroup().to_numpy())
        own = rows.iloc[first]
        scans = DatedScans(
            own["day"].to_numpy(), own["specimen"].to_numpy(object), own["batch"].to_numpy(object), means
        )
        failed = attempts[attempts["failed"]].drop_duplicates(["day", "specimen"])
        found[str(scanner), str(model)] = ScanSeries(scans, failed["day"].to_numpy())
    return found


def _of_vectors(vectors: Vectors, name: str, protocol: Protocol) -> Routine:
    others = vectors.others
    about = vectors.about.assign(
        date=read_dates(others["date"], name, protocol.date_order).to_numpy(),
        batch=as_text(others["batch"]).to_numpy() if "batch" in others else "",
        model=ids(others["model"]).to_numpy() if "model" in others else "",
    )
    are_features = vectors.values.shape[1] > 1
    series = {key: replace(own, are_features=are_features) for key, own in _series(about, vectors.values).items()}
    found = Routine(series, [vectors.note], list(vectors.warnings))
    if (count := sum(len(own.scans) for own in series.values())) < len(about):
        found.notes.append(f"{len(about):,} rows were joined by their mean into {count:,} scans.")
    if idle := [f"--{key}" for key in ("positive", "aggregate", "missing") if getattr(protocol, key)]:
        found.warnings.append(f"{listing(idle)} had no effect: the table is read as embeddings.")
    return found


def _calls(table: ScoreTable, protocol: Protocol, model: str) -> Calls:
    classes, rules = table.classes or [], protocol.rules(model, probabilities=bool(table.classes))
    if len(rules.cutoffs) and (len(classes) > 2 or (classes and not table.positive_known)):
        raise InputError(
            f"A cut-off applies to one of the classes {listing(classes)}. Name it with --positive, or leave out "
            "--cutoff to chart the likeliest class."
        )
    cutoffs = rules.cutoffs.tolist() or ([0.5] if len(classes) == 2 else [])
    names = list(rules.grades) or classes
    return Calls(cutoffs, names if not cutoffs or len(names) == len(cutoffs) + 1 else ())


def _of_scores(source: Source, name: str, protocol: Protocol, has_models: bool) -> Routine:
    """A repeated row is joined with its twin, since nobody may be there to mend the table."""
    reading: dict[str, Any] = protocol.reading() | {"scanners": None, "aggregate": protocol.aggregate or "mean"}
    parse_dates = partial(read_dates, path=name, order=protocol.date_order)
    table = read_scores(source, **reading, labels=False, parse_dates=parse_dates)
    about, values, classes = table.about, table.scores.reshape(len(table.scores), -1), table.classes or []
    if has_models and (about["model"] == "").all():  # each scanner runs a model of its own
        about = about.assign(model=ids(read_export(source, protocol)["model"]).loc[about["row"]].to_numpy())
    if len(classes) == 2:
        values, classes = values[:, 1:], []
    series = {
        (scanner, model): replace(own, calls=_calls(table, protocol, model), classes=classes)
        for (scanner, model), own in _series(about, values).items()
    }
    found = Routine(series, table.notes, table.warnings)
    if protocol.correction and (about["correction"] == "").all():
        found.warnings.append(
            "The protocol names a correction, and these scores are not marked as corrected. To chart the calls that "
            "are reported, watch the table that `scanshift apply` writes."
        )
    return found


def read_routine(source: Source, protocol: Protocol, columns: str | None = None) -> Routine:
    """A column `score` is taken before any embeddings beside it, unless `columns` names those."""
    name = str(source) if isinstance(source, Path) else "The table"
    if isinstance(source, Path) and is_feature_folder(source):
        raise InputError(f"{name} says no dates. List its files in a sheet: `path`, `scanner`, `specimen` and `date`.")
    is_of_scores = any(getattr(protocol, key) for key in OF_SCORES)
    if columns and (protocol.score or protocol.cutoffs):
        raise InputError("Give --score and --cutoff for scores, or --columns for embeddings, and not both.")
    renamed = read_export(source, protocol) if protocol.columns else source
    header = next(table_parts(renamed, ("specimen",), parse_numbers=True), pd.DataFrame()).columns
    if "date" not in header:
        raise InputError(f"{name} needs a column `date`, with the day of each scan; found {listing(header)}.")
    if columns or (not is_of_scores and "score" not in header and "scanner" in header):
        vectors = read_vectors(renamed, columns=columns, pooled=True, failed_scans=not columns)
        if columns or (vectors.kind != PROBABILITIES and vectors.values.shape[1] > 1):
            return _of_vectors(vectors, name, protocol)
    return _of_scores(source, name, protocol, "model" in header)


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
    """`read_routine` for one model and no protocol, without the failed scans."""
    protocol = settle(score=score, positive=positive, aggregate=aggregate, missing=missing, date_order=date_order)
    routine = read_routine(source, protocol, columns)
    scans = {scanner: own.scans for (scanner, _), own in routine.series.items()}
    if len(scans) < len(routine.series):
        raise InputError("A scanner has several models. `scanshift.monitor` watches each of them.")
    first = next(iter(routine.series.values()))
    return Dated(scans, list(first.classes), first.are_features, routine.notes, routine.warnings)
