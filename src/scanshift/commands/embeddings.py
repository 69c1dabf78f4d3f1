"""Users' own embeddings and scores: one table, or a sheet of HDF5 files as CLAM and TRIDENT write them."""

import io
from fnmatch import fnmatch
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow

from scanshift.digests import derive_seed
from scanshift.errors import InputError, listing
from scanshift.sampling import subset
from scanshift.spreadsheets import column_name, find_header, read_text
from scanshift.study.sheet import patient_unit, read_sheet, refuse_many_scanners
from scanshift.study.splits import SPELLINGS

REQUIRED = ("scanner", "specimen")
ABOUT = (*REQUIRED, "patient", "label", "split")
# Numbers that describe a patch's place. They differ between scanners, and would pass for a shift.
BOOKKEEPING = r"|x|y|[xy]_?coord|coords?(_?[xy])?|extent|width|height|level|mpp|index|id|.*_id|patch|tile|row|col|slide"
MAX_CSV_BYTES = 2_000_000_000

Loaded = tuple[pd.DataFrame, np.ndarray, list[str]]  # a row about each patch, its numbers, and their names


def _read(path: Path) -> pd.DataFrame:
    """Rows are numbered as a spreadsheet shows them."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            frame = frame.reset_index(drop=not any(frame.index.names))
            frame.index += 1
        else:
            text = read_text(path, MAX_CSV_BYTES)
            layout = find_header(text, REQUIRED, path)
            as_text = {"dtype": object, "na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
            frame = pd.read_csv(
                io.StringIO(text), sep=layout.delimiter, skiprows=layout.title_rows, header=None, **as_text
            )
            frame.index += layout.title_rows + 1
            header = frame.iloc[0]
            frame = frame[(frame != "").any(axis=1) & (frame != header).any(axis=1)].set_axis(header, axis=1)
            if layout.delimiter != ",":
                frame = frame.replace(r"^(-?\d+),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)
    except (pd.errors.ParserError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} cannot be read as a table: {str(error).strip()}.") from None
    names = [str(name).strip() for name in frame.columns]
    frame.columns = pd.Index([column_name(name) if column_name(name) in (*ABOUT, "path") else name for name in names])
    if not set(REQUIRED) <= set(frame.columns):
        raise InputError(f"{path} needs the columns {listing(REQUIRED)}; found {listing(frame.columns)}.")
    return frame.loc[:, frame.columns != ""]


def _splits(about: pd.DataFrame, path: Path) -> pd.Series:
    """As in a slide sheet, a unit has one split, which any of its rows may name."""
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


def _about(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    about = frame.reindex(columns=list(ABOUT)).astype("string").fillna("").apply(lambda column: column.str.strip())
    for column in REQUIRED:
        if len(empty := about.index[about[column] == ""]):
            raise InputError(f"{path}, row {empty[0]}: `{column}` is empty.")
    scanners = about["scanner"].drop_duplicates()
    refuse_many_scanners(set(scanners), path)
    if len(alike := scanners[scanners.str.casefold().duplicated(keep=False)]):
        raise InputError(f"{path}: the scanners {listing(alike)} differ only in letter case.")
    patients = about[about["patient"] != ""].drop_duplicates(["specimen", "patient"]).set_index("specimen")["patient"]
    if patients.index.has_duplicates:
        raise InputError(
            f"{path}: the specimens {listing(patients.index[patients.index.duplicated()])} have two patients."
        )
    named = {specimen: patient_unit(patient) for specimen, patient in patients.items()}
    about["unit"] = [named.get(specimen, specimen) for specimen in about["specimen"]]
    return about.assign(split=_splits(about, path), label=about["label"].replace("", pd.NA))


def _numbers(frame: pd.DataFrame, path: Path, pattern: str | None) -> tuple[np.ndarray, list[str]]:
    found: dict[str, np.ndarray] = {}
    for name, column in frame.drop(columns=list(ABOUT), errors="ignore").items():
        if pattern and not fnmatch(str(name), pattern):
            continue
        if isinstance(column.iloc[0], np.ndarray):  # a whole vector in each cell
            if column.map(np.shape).nunique() > 1:
                raise InputError(f"{path}: the vectors in '{name}' differ in length.")
            found |= {f"{name}_{i}": own for i, own in enumerate(np.stack(column.tolist()).reshape(len(column), -1).T)}
        elif (values := pd.to_numeric(column, errors="coerce")).notna().any():
            found[str(name)] = values.to_numpy(float, na_value=np.nan)
    names = pd.Series(list(found), dtype=object)
    if not pattern and not (bookkeeping := names.str.fullmatch(BOOKKEEPING, case=False)).all():
        names = names[~bookkeeping]
    if names.empty:
        raise InputError(
            f"{path} has no column of numbers{f' like {pattern}' if pattern else ''}; found {listing(frame.columns)}."
        )
    values = np.column_stack([found[name] for name in names])
    if len(faults := np.argwhere(~np.isfinite(values))):
        row, column = faults[0]
        raise InputError(
            f"{path}, row {frame.index[row]}: '{names.iloc[column]}' is not a finite number. "
            "Mend it, or choose other columns with --columns."
        )
    return values, list(names)


def _features_in(file: str, cap: int, seed: int) -> np.ndarray:
    try:
        with h5py.File(file) as stored:
            if "features" not in stored:
                raise InputError(f"{file} has no data set 'features'; found {listing(stored)}.")
            data = stored["features"]
            values = data[()][None] if data.ndim == 1 else data[subset(np.arange(len(data)), cap, seed)]
    except OSError as error:
        raise InputError(f"{file} cannot be read as HDF5: {error}.") from None
    if values.ndim != 2 or not np.isfinite(values).all():
        raise InputError(f"{file}: 'features' must be patches by features, and finite; its shape is {values.shape}.")
    return values.astype(np.float32)


def _from_hdf5(path: Path, cap: int) -> Loaded:
    sheet = read_sheet(path)
    if sheet.errors:
        raise InputError(*sheet.errors)
    slides = sorted(sheet.slides, key=lambda slide: slide.row)
    parts = [_features_in(slide.file, cap, derive_seed(slide.specimen)) for slide in slides]
    widths = {part.shape[1]: slide.path for part, slide in zip(parts, slides, strict=True)}
    if len(widths) > 1:
        raise InputError(f"{listing(widths.values())} have {listing(widths)} features. Use one encoder for all slides.")
    about = pd.DataFrame(map(vars, slides)).loc[lambda rows: rows.index.repeat(list(map(len, parts)))]
    columns = ["path", "scanner", "specimen", "unit", "label", "split"]
    return about[columns], np.concatenate(parts), [f"features_{i}" for i in range(parts[0].shape[1])]


def load(path: Path, pattern: str | None, cap: int) -> Loaded:
    """`cap` bounds the patches that are read of one HDF5 file."""
    frame = _read(path)
    if frame.empty:
        raise InputError(f"{path} has no rows.")
    if "path" in frame and frame["path"].astype(str).str.fullmatch(r".*\.(h5|hdf5)\s*", case=False).all():
        return _from_hdf5(path, cap)
    return _about(frame, path), *_numbers(frame, path, pattern)
