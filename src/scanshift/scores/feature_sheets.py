"""Many slides' feature files: a sheet that lists them, or a folder with a subfolder for each scanner."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import restore
from scanshift.scores.feature_files import holds_features
from scanshift.scores.feature_folders import chosen_files, locate, specimen_in
from scanshift.scores.identities import identities
from scanshift.scores.table_files import REQUIRED, as_text, read_table
from scanshift.study.config_files import absolute
from scanshift.study.stored_features import HDF5_SUFFIXES, SUFFIXES, is_feature_file

PASSED_OVER = re.compile(r"\..*|__macosx|@eadir|results", re.I)


def _files_below(folder: Path) -> Iterator[Path]:
    """Links are followed, and hidden folders and a study's results passed over, as by `init`."""
    for root, folders, names in os.walk(folder, followlinks=True):
        loops = [name for name in folders if Path(root).resolve().is_relative_to(Path(root, name).resolve())]
        folders[:] = sorted(name for name in folders if not PASSED_OVER.fullmatch(name) and name not in loops)
        yield from (Path(root, name) for name in sorted(names) if is_feature_file(name) and not name.startswith("."))


def feature_files_in(folder: Path) -> list[Path]:
    """One file for each slide, at any depth. CLAM writes a slide both ways, and its HDF5 file has the coordinates."""
    found = sorted(file for file in _files_below(folder) if holds_features(file))
    slides = {file: (located.own.with_suffix(""), located.run) for file in found if (located := locate(file))}
    in_hdf5 = {slide for file, slide in slides.items() if file.suffix.lower() in HDF5_SUFFIXES}
    return [file for file, slide in slides.items() if file.suffix.lower() in HDF5_SUFFIXES or slide not in in_hdf5]


def is_feature_folder(path: Path) -> bool:
    if not path.is_dir():
        return False
    if any(_files_below(path)):
        return True
    if store := next(path.glob("*/*.zarr/tables"), None):
        raise InputError(
            f"{store.parent} is a Zarr store, such as LazySlide's, which is not read. Save each slide's features with "
            "`wsi.fetch.features_anndata(MODEL).write_h5ad(FILE)`."
        )
    return False


def lists_feature_files(frame: pd.DataFrame) -> bool:
    """Whether a table of `read_table` is a sheet of feature files."""
    return "path" in frame and any(map(is_feature_file, as_text(frame["path"]).unique()))


def _placed(folder: Path) -> Iterator[tuple[str, str, Path]]:
    """The scanner, the specimen and the relative path of each file that lies in a scanner's folder."""
    for file in chosen_files([file.relative_to(folder) for file in feature_files_in(folder)], None):
        scanner, *below = locate(file).own.parts
        if below:
            yield scanner, specimen_in(file.stem, scanner), file


def scanners_in(folder: Path) -> set[str]:
    """As a folder of feature files names them, if it is one of several scanners."""
    return {scanner for scanner, _, _ in _placed(folder)}


def _folder_as_sheet(folder: Path) -> pd.DataFrame:
    rows, seen = [], dict[tuple[str, str], Path]()
    for scanner, specimen, file in sorted(_placed(folder), key=lambda found: found[0]):
        first = seen.setdefault((scanner, file.stem), file)
        if first == file:
            rows.append({"path": file.as_posix(), "scanner": scanner, "specimen": specimen})
        elif first.suffix == file.suffix or locate(first).run != locate(file).run:
            raise InputError(
                f"{folder / first} and {folder / file} have one name, as with two encoders or patch sizes. "
                "List the files to use in a sheet with the columns `path`, `scanner` and `specimen`."
            )
        elif file.suffix.lower() in HDF5_SUFFIXES:  # the same features in another format, with their coordinates
            rows[[row["path"] for row in rows].index(first.as_posix())]["path"] = file.as_posix()
    if not rows:
        raise InputError(
            f"{folder} needs a subfolder of feature files for each scanner. "
            "Or list the files in a sheet with the columns `path`, `scanner` and `specimen`."
        )
    return read_table(pd.DataFrame(rows))


def read_feature_sheet(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """A row for each feature file, and any warnings.

    The rows have the columns of `identities`, the absolute `file`, and the sheet's other columns, `path` among them.
    In a folder, each subfolder that is no tool's own is a scanner, and each file's name is its specimen.
    """
    in_folder = is_feature_folder(path)
    frame = _folder_as_sheet(path) if in_folder else read_table(path, ("path", *REQUIRED))
    about, warnings = identities(frame, path)
    paths = as_text(frame["path"]).map(restore)
    files = pd.Series([absolute(name, path if in_folder else path.parent) for name in paths], paths.index)
    problems, first_rows = [], dict[str, object]()
    for row, name, file in zip(paths.index, paths, files, strict=True):
        if not is_feature_file(name):
            problems.append(f"{path.name}, row {row}: '{name}' is not a feature file ({listing(SUFFIXES)}).")
        elif (first := first_rows.setdefault(file, row)) != row:
            problems.append(f"{path.name}, row {row}: '{name}' is already listed in row {first}.")
        elif not Path(file).is_file():
            problems.append(f"{path.name}, row {row}: there is no file at {file}.")
    if problems:
        raise InputError(*problems)
    others = frame.drop(columns=[*about.columns, "path", "file"], errors="ignore")
    return about.assign(path=paths, file=files).join(others), warnings
