"""What `scanshift apply` has to write for its inputs: one task for each file."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scanshift.base.digests import slug
from scanshift.base.errors import InputError
from scanshift.correction.folder import StoredCorrections
from scanshift.correction.score_tables import REQUIRED, scanners_to_correct
from scanshift.correction.table_copies import PARQUET, WORKBOOK
from scanshift.scores.feature_files import holds_features, is_feature_file
from scanshift.scores.feature_folders import specimen_in
from scanshift.scores.feature_sheets import is_feature_folder, lists_feature_files, read_feature_sheet, scanners_in
from scanshift.scores.table_files import read_table
from scanshift.transforms.base import Level

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xls", ".ods", *PARQUET, *WORKBOOK)
OME_SUFFIX = ".ome.tif"
SLIDE_FORMATS = {"ome-tiff": OME_SUFFIX, "tiff": ".tif"}
TWIN_FOLDERS = ("h5_files", "pt_files")  # CLAM writes each slide into both


@dataclass(frozen=True)
class Task:
    """One file to write."""

    path: Path
    name: Path  # of its output, within the folder
    level: Level
    scanner: str | None = None  # a table may name its own
    relinked: pd.Series | None = None  # for a sheet of feature files: each row's new `path`
    copied: bool = False  # a file that a tool keeps beside its features, such as an index or its settings
    specimen: str = ""  # of a feature file
    patient: str = ""


def _files_in(folder: Path) -> list[Path]:
    """At any depth, but for hidden ones."""
    found = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in found if not any(part.startswith(".") for part in file.relative_to(folder).parts)]


def _feature_task(file: Path, name: Path, scanner: str, specimen: str = "", patient: str = "") -> Task:
    copied = not (is_feature_file(file) and holds_features(file))
    return Task(file, name, Level.FEATURES, scanner, copied=copied, specimen=specimen or file.stem, patient=patient)


def _folder_tasks(folder: Path, stored: StoredCorrections, scanner: str | None) -> list[Task]:
    """Of one scanner's folder, all files. Of one that has a folder for each scanner, those of the new ones."""
    files = {file: file.relative_to(folder) for file in _files_in(folder)}
    known = {stored.origin.reference, *stored.fits}
    if not any(known.intersection(name.parent.parts) for name in files.values()):
        own = stored.scanner(scanner)
        return [_feature_task(file, name, own, specimen_in(file.stem, own)) for file, name in files.items()]
    return [
        _feature_task(file, name, own, specimen_in(file.stem, own))
        for own in scanners_to_correct(stored, scanners_in(folder), scanner, folder)
        for file, name in files.items()
        if own in name.parent.parts
    ]


def _listed_tasks(rows: pd.DataFrame, scanner: str, listed: set[Path]) -> list[Task]:
    """One scanner's rows of a sheet, and the unlisted files that go with them: those of their name, and settings."""
    files = [Path(file) for file in rows["file"]]
    whose = {file.stem: pair for file, *pair in zip(files, rows["specimen"], rows["patient"], strict=True)}
    folders = {file.parent for file in files}
    folders |= {own.with_name(twin) for own in folders if own.name in TWIN_FOLDERS for twin in TWIN_FOLDERS}
    folders = set(filter(Path.is_dir, folders))
    root = Path(os.path.commonpath(list(folders)))

    def task(file: Path, specimen: str = "", patient: str = "") -> Task:
        return _feature_task(file, Path(slug(scanner), file.relative_to(root)), scanner, specimen, patient)

    tasks = list(map(task, files, rows["specimen"], rows["patient"]))
    for file in sorted(file for folder in folders for file in folder.iterdir() if file.is_file()):
        stem = file.stem.removesuffix(".index")
        if file not in listed and stem in whose:
            tasks.append(task(file, *whose[stem]))
        elif file.name.endswith("config.json"):
            tasks.append(task(file))
    return tasks


def _sheet_tasks(sheet: Path, stored: StoredCorrections, scanner: str | None) -> list[Task]:
    """The new scanners' files, and a copy of the sheet that lists them beside the reference's own."""
    rows, _ = read_feature_sheet(sheet)
    listed = set(map(Path, rows["file"]))
    names = scanners_to_correct(stored, set(rows["scanner"]), scanner, sheet)
    tasks = [task for name in names for task in _listed_tasks(rows[rows["scanner"] == name], name, listed)]
    written = {task.path: task.name.as_posix() for task in tasks}
    paths = rows["file"].map(lambda file: written.get(Path(file), file)).astype(object)
    return [*tasks, Task(sheet, Path(sheet.name), Level.FEATURES, relinked=paths)]


def _slide_tasks(folder: Path, scanner: str, suffix: str) -> list[Task]:
    """A folder of DICOM files is one slide. Of any other, the slides that lie directly in it."""
    from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX  # imports the readers of slides

    slides = [file for file in sorted(folder.iterdir()) if SLIDE_SUFFIX.search(file.name) and file.name[0] != "."]
    if not slides:
        raise InputError(f"{folder} holds no slides, feature files or Parquet table.")
    if all(file.suffix.lower() == ".dcm" for file in slides):
        return [Task(slides[0], Path(folder.resolve().name + suffix), Level.PIXELS, scanner)]
    return [Task(file, Path(SLIDE_SUFFIX.sub("", file.name) + suffix), Level.PIXELS, scanner) for file in slides]


def _acts_on_features(stored: StoredCorrections, scanner: str | None) -> bool:
    """A table may have both scores and the paths of feature files."""
    own = stored.corrections.values() if scanner is None else [stored.corrections[stored.scanner(scanner)]]
    levels = {correction.level for correction in own if correction.name != "none"}
    return levels != {Level.SCORES} and stored.origin.n_features is not None


def tasks_for(path: Path, stored: StoredCorrections, scanner: str | None, slide_suffix: str) -> list[Task]:
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    if is_feature_folder(path):
        return _folder_tasks(path, stored, scanner)
    if is_feature_file(path):
        return [Task(path, Path(path.name), Level.FEATURES, stored.scanner(scanner), specimen=path.stem)]
    if path.is_dir() and not any(file.suffix.lower() in PARQUET for file in path.rglob("*")):
        return _slide_tasks(path, stored.scanner(scanner), slide_suffix)
    if path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES:
        if _acts_on_features(stored, scanner) and lists_feature_files(read_table(path, REQUIRED)):
            return _sheet_tasks(path, stored, scanner)
        return [Task(path, Path(path.resolve().name), Level.SCORES, scanner)]
    stem = path.stem.removesuffix(".ome")
    return [Task(path, Path(stem + slide_suffix), Level.PIXELS, stored.scanner(scanner))]
