"""Many slides' feature files: a sheet that lists them, or a folder with a subfolder for each scanner."""

from pathlib import Path

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import restore
from scanshift.scores.feature_files import HDF5_SUFFIXES, holds_features, is_feature_file
from scanshift.scores.identities import identities
from scanshift.scores.table_files import REQUIRED, as_text, read_table
from scanshift.study.config_files import absolute


def feature_files_in(folder: Path) -> list[Path]:
    """One file for each slide, at any depth. CLAM writes a slide both ways, and its HDF5 file has the coordinates."""
    found = [
        file
        for file in sorted(folder.rglob("*"))
        if is_feature_file(file) and not file.name.startswith(".") and file.is_file() and holds_features(file)
    ]
    in_hdf5 = {file.stem for file in found if file.suffix.lower() in HDF5_SUFFIXES}
    return [file for file in found if file.suffix.lower() in HDF5_SUFFIXES or file.stem not in in_hdf5]


def is_feature_folder(path: Path) -> bool:
    return path.is_dir() and any(map(is_feature_file, path.rglob("*")))


def lists_feature_files(frame: pd.DataFrame) -> bool:
    """Whether a table of `read_table` is a sheet of feature files."""
    return "path" in frame and any(map(is_feature_file, as_text(frame["path"]).unique()))


def _folder_as_sheet(folder: Path) -> pd.DataFrame:
    rows, seen = [], dict[tuple[str, str], Path]()
    for scanner in sorted(child for child in folder.iterdir() if child.is_dir()):
        for file in feature_files_in(scanner):
            if (first := seen.setdefault((scanner.name, file.stem), file)) != file:
                raise InputError(
                    f"{first} and {file} have one name, as with two encoders or patch sizes. "
                    "List the files to use in a sheet with the columns `path`, `scanner` and `specimen`."
                )
            rows.append({"path": file.relative_to(folder).as_posix(), "scanner": scanner.name, "specimen": file.stem})
    if not rows:
        raise InputError(
            f"{folder} needs a subfolder of feature files for each scanner. "
            "Or list the files in a sheet with the columns `path`, `scanner` and `specimen`."
        )
    return read_table(pd.DataFrame(rows))


def read_feature_sheet(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """A row for each feature file, and any warnings.

    The rows have the columns of `identities`, the absolute `file`, and the sheet's other columns, `path` among them.
    In a folder, each subfolder is a scanner and each file's name is its specimen.
    """
    in_folder = is_feature_folder(path)
    frame = _folder_as_sheet(path) if in_folder else read_table(path, ("path", *REQUIRED))
    about, warnings = identities(frame, path)
    paths = as_text(frame["path"]).map(restore)
    files = pd.Series([absolute(name, path if in_folder else path.parent) for name in paths], paths.index)
    problems, first_rows = [], dict[str, object]()
    for row, name, file in zip(paths.index, paths, files, strict=True):
        if not is_feature_file(name):
            problems.append(f"{path.name}, row {row}: '{name}' is not a feature file ({listing(('.h5', '.pt'))}).")
        elif (first := first_rows.setdefault(file, row)) != row:
            problems.append(f"{path.name}, row {row}: '{name}' is already listed in row {first}.")
        elif not Path(file).is_file():
            problems.append(f"{path.name}, row {row}: there is no file at {file}.")
    if problems:
        raise InputError(*problems)
    others = frame.drop(columns=[*about.columns, "path", "file"], errors="ignore")
    return about.assign(path=paths, file=files).join(others), warnings
