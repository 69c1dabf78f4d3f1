"""Embeddings or probabilities, from one table or from feature files, held once in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.scores.column_families import EMBEDDINGS, NARROW, PROBABILITIES, Columns, holds_lists, stacked_vectors
from scanshift.scores.feature_files import FeatureFile, agreement, read_features
from scanshift.scores.feature_kinds import FeatureSummary, require_one_kind
from scanshift.scores.feature_sheets import is_feature_folder, lists_feature_files, read_feature_sheet
from scanshift.scores.identities import ABOUT, LIKE_PATIENT, identities
from scanshift.scores.score_columns import exact_numbers, rows_sum_to_one
from scanshift.scores.table_files import KNOWN, WIDE, Source, as_numbers, numbers, table_parts

SAMPLE_ROWS = 1000  # from which the columns are chosen
CODES = (-9999, -999, -99, 999, 9999)
MAX_DOUBLE_WIDTH = 32  # wider rows are kept in single precision
Loaded = tuple[pd.DataFrame, np.ndarray, list[str]]  # a row about each patch, its numbers, and their names


@dataclass
class Vectors:
    """A row for each patch or slide."""

    about: pd.DataFrame  # the columns of `identities`, by the row's number in the table; for feature files also `path`
    others: pd.DataFrame  # the same rows' columns that were not tested, such as `x`, `y` or `date`
    values: np.ndarray
    names: list[str]  # of the columns of `values`
    kind: str  # `embeddings` or `probabilities`
    note: str  # what was used, and what was left out
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # of features, if the numbers came from such


class _Growing:
    """Rows gathered in one array. Joining parts at the end would hold all of them twice."""

    def __init__(self) -> None:
        self.values = np.zeros((0, 0))

    def add(self, rows: np.ndarray) -> None:
        start, width = len(self.values), rows.shape[1]
        if not start:
            self.values = np.zeros((0, width), np.float64 if width <= MAX_DOUBLE_WIDTH else np.float32)
        self.values.resize((start + len(rows), width), refcheck=False)
        self.values[start:] = rows


def _sample(parts: Iterator[pd.DataFrame], name: str) -> tuple[pd.DataFrame, Iterable[pd.DataFrame]]:
    """The first rows, and all parts again."""
    first: list[pd.DataFrame] = []
    for part in parts:
        first += [part] if len(part) else []
        if sum(map(len, first)) >= SAMPLE_ROWS:
            break
    if not first:
        raise InputError(f"{name} has no rows.")
    return pd.concat(first).head(SAMPLE_ROWS), chain(first, parts)


def _flat_numbers(part: pd.DataFrame, names: list[str], name: str) -> np.ndarray:
    chosen = part[names]
    if all(map(pd.api.types.is_numeric_dtype, set(chosen.dtypes))):
        return chosen.to_numpy(float, na_value=np.nan)
    values = np.column_stack([as_numbers(column) for _, column in chosen.items()])
    if np.isfinite(values).all() and part.attrs.get("delimiter") == "," and len(names) <= WIDE:
        for column in names:
            numbers(part, column, name)  # refuses commas that may mark thousands
    return values


def _refuse_gaps(values: np.ndarray, names: list[str], rows: pd.Index, name: str) -> None:
    if len(faults := np.argwhere(~(np.abs(values) <= np.finfo(np.float32).max))):
        row, column = faults[0]
        raise InputError(
            f"{name}, row {rows[row]}: '{names[column]}' is not a finite number. "
            "Mend it, or choose other columns with --columns."
        )


def _placeholders(values: np.ndarray, rows: pd.Index) -> Iterator[str]:
    """What a pipeline writes where it has no embedding: a code such as -999, or zeros."""
    low, high = values.min(axis=1), values.max(axis=1)
    coded = (np.isin(low, CODES) | np.isin(high, CODES)) & (np.median(np.maximum(-low, high)) < 50)
    filled = (low == high) & (values.shape[1] > NARROW)
    if 0 < (odd := coded | filled).sum() < len(values):
        first = odd.argmax()
        yield (
            f"{odd.sum():,} rows hold a placeholder, such as {max(low[first], high[first], key=abs):g} "
            f"in row {rows[first]}. They would pass for a shift: take them out if those scans failed."
        )


def _span(names: list[str]) -> str:
    return listing(names) if len(names) <= 2 * NARROW else f"'{names[0]}' to '{names[-1]}'"


def _kind(values: np.ndarray, rows: pd.Index, chosen: list[str], kind: str, sums_to_one: bool, name: str) -> str:
    if kind == EMBEDDINGS or (kind == PROBABILITIES and not sums_to_one):
        return kind
    fits = rows_sum_to_one(values) | np.isnan(values).any(axis=1)
    if sums_to_one and not fits.all():
        raise InputError(
            f"{name}, row {rows[np.argmin(fits)]}: the probabilities {listing(chosen)} do not sum to 1, as they do "
            "in other rows. Mend it, or say --kind embeddings."
        )
    return PROBABILITIES if fits.all() else EMBEDDINGS


def _from_table(
    columns: Columns, parts: Iterable[pd.DataFrame], pattern: str | None, kind: str, name: str, failed_scans: bool
) -> Vectors:
    choice = columns.choose(pattern, kind)
    may_fail = failed_scans and (kind == PROBABILITIES or (choice.sums_to_one and kind != EMBEDDINGS))
    in_vectors = [column for column in choice.columns if column in columns.vectors]
    flat = [column for column in choice.columns if column not in in_vectors]
    widths = {column: stacked_vectors(columns.sample[column][:1], name).shape[1] for column in in_vectors}
    names = flat + [f"{column}_{i}" for column, width in widths.items() for i in range(width)]
    used = set(choice.columns)
    left_out = [column for column in columns.names if column not in used]
    kept = [column for column in columns.sample if column in KNOWN or LIKE_PATIENT.fullmatch(column)]
    few = [column for column in left_out if column not in columns.vectors and not holds_lists(columns.sample[column])]
    kept = list(dict.fromkeys(kept + few[:WIDE]))

    gathered, described = _Growing(), []
    for part in filter(len, parts):
        if absent := used - set(part.columns):
            raise InputError(f"{name}: the file that holds row {part.index[0]} has no {listing(sorted(absent))}.")
        blocks = [(exact_numbers if may_fail else _flat_numbers)(part, flat, name)] if flat else []
        blocks += [stacked_vectors(part[column], name, width) for column, width in widths.items()]
        rows = np.hstack(blocks)
        _refuse_gaps(np.where(np.isnan(rows), 0, rows) if may_fail else rows, names, part.index, name)
        gathered.add(rows)
        described.append(part.reindex(columns=kept).copy())
    frame, values = pd.concat(described), gathered.values
    about, warnings = identities(frame, name)
    kind = _kind(values, frame.index, choice.columns, kind, choice.sums_to_one, name)

    what = "1 column was" if len(names) == 1 else f"{len(names)} columns were"
    note = f"{what} read as {kind}: {_span(choice.columns)}."
    if left_out:
        note += f" Left out: {listing(left_out)}."
    if kind == EMBEDDINGS and not pattern and not choice.sums_to_one and columns.probabilities:
        note += " --kind probabilities tests those that sum to 1."
    warnings += _placeholders(values, frame.index) if kind == EMBEDDINGS else []
    warnings = [choice.warning, *warnings] if choice.warning else warnings
    return Vectors(about, frame.drop(columns=list(ABOUT), errors="ignore"), values, names, kind, note, warnings)


def _stated(file: FeatureFile) -> str:
    facts = [f"the encoder '{file.encoder}'"] if file.encoder else []
    for value, unit in ((file.patch_size, " px"), (file.tile_um, " µm"), (file.magnification, "x")):
        facts += [f"{value:g}{unit}"] if value else []
    return f" The first states {', '.join(facts)}." if facts else ""


def _from_files(path: Path, cap: int | None, pooled: bool) -> Vectors:
    sheet, warnings = read_feature_sheet(path)
    gathered, counts, summaries = _Growing(), [], []
    stated: list[FeatureFile] = []  # without their rows
    first: FeatureFile | None = None
    for file, scanner, specimen in progress(sheet[["file", "scanner", "specimen"]].to_numpy(), "feature files"):
        read = read_features(file, cap, derive_seed(specimen))
        stated.append(replace(read, features=read.features[:0].copy(), coords=None))
        if read.n_patches:
            first = first or stated[-1]
            agreement([first, read])
            summaries.append(FeatureSummary.of(scanner, specimen, read))
            gathered.add(read.features.mean(axis=0, keepdims=True, dtype=float) if pooled else read.features)
        counts.append(min(1, read.n_patches) if pooled else len(read.features))
    if lost := sorted(set(sheet["scanner"]) - set(sheet["scanner"][np.array(counts) > 0])):
        raise InputError(f"{path}: no feature file of the scanners {listing(lost)} holds a patch.")
    assert first
    if not pooled:  # a monitor compares no scanner with another
        warnings += require_one_kind(summaries)
    rows = sheet.loc[sheet.index.repeat(counts)]
    described = [*ABOUT, "unit", "path"]
    width = gathered.values.shape[1]
    note = f"{width} features of {len(sheet):,} files were read as {EMBEDDINGS}"
    if pooled:
        note += ", each file as the mean of its patches"
    elif cap and any(file.n_patches > cap for file in stated):
        note += f", at most {cap} patches of each"
    note += f".{_stated(first)}"
    if left_out := [column for column in sheet if column not in (*described, "file", *KNOWN)]:
        note += f" Left out: {listing(left_out)}."
    names = [f"features_{i}" for i in range(width)]
    others, warnings = rows.drop(columns=[*described, "file"]), warnings + agreement(stated)
    return Vectors(rows[described], others, gathered.values, names, EMBEDDINGS, note, warnings, list(sheet["file"]))


def names_files(columns: Columns) -> bool:
    """A table with embeddings of its own only says in `path` where they came from."""
    return lists_feature_files(columns.sample) and all(family.width <= NARROW for family in columns.embeddings)


def read_vectors(
    source: Source,
    *,
    columns: str | None = None,
    kind: str = "auto",
    cap: int | None = None,
    pooled: bool = False,
    failed_scans: bool = False,
) -> Vectors:
    """Read embeddings or class probabilities, with `scanner` and `specimen` for each row.

    Parameters
    ----------
    source : a table, a sheet whose `path` names feature files, or a folder with a subfolder of them for each scanner
    columns : a pattern such as `feature_*`, or several with commas between. By default, the table's family of columns
    kind : `embeddings`, `probabilities`, or `auto`, which takes columns that sum to 1 for probabilities
    cap : the most patches to read of one feature file
    pooled : read each feature file as one row, the mean of its patches
    failed_scans : an empty probability is NaN, and no error

    >>> table = pd.DataFrame({"scanner": "A", "specimen": [1, 2], "f0": [3, 4], "f1": [5, 6], "magnification": 20})
    >>> read_vectors(table).note
    "2 columns were read as embeddings: 'f0', 'f1'. Left out: 'magnification'."
    """
    name = str(source) if isinstance(source, Path) else "The table"
    if isinstance(source, Path) and is_feature_folder(source):
        if kind == PROBABILITIES:
            raise InputError(f"{source} holds feature files, which are embeddings and not probabilities.")
        if columns:
            raise InputError(f"--columns chooses among a table's columns, and {source} holds feature files.")
        return _from_files(source, cap, pooled)
    sample, parts = _sample(table_parts(source, parse_numbers=True), name)
    found = Columns(sample, name)
    if isinstance(source, Path) and names_files(found) and not columns and kind != PROBABILITIES:
        return _from_files(source, cap, pooled)
    vectors = _from_table(found, parts, columns, kind, name, failed_scans)
    pa.default_memory_pool().release_unused()
    return vectors


def load(path: Path, pattern: str | None, cap: int) -> Loaded:
    """`read_vectors` as plain arrays."""
    vectors = read_vectors(path, columns=pattern, cap=cap)
    return vectors.about, vectors.values, vectors.names
