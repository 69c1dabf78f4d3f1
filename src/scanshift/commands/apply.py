"""`scanshift apply`: a stored correction on score tables, feature files or slides. Inputs are only read."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scanshift.base.digests import slug
from scanshift.base.errors import InputError, listing
from scanshift.commands.correct import Corrected
from scanshift.correction.folder import StoredCorrections, load_corrections
from scanshift.correction.marks import ATTRIBUTE, is_corrected, require_uncorrected
from scanshift.correction.score_tables import REQUIRED, correct_table, require_level, scanners_to_correct, table_changes
from scanshift.correction.slide_files import correct_slide, device_of
from scanshift.correction.table_copies import PARQUET, WORKBOOK, copy_with_changes, frame_with_changes
from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX
from scanshift.scores.feature_files import is_feature_file, read_features, rewrite_features
from scanshift.scores.feature_sheets import feature_files_in, is_feature_folder, lists_feature_files, read_feature_sheet
from scanshift.scores.table_files import read_table
from scanshift.study.sheet import require_plausible
from scanshift.study.stored_features import HDF5_SUFFIXES
from scanshift.transforms.base import Level
from scanshift.transforms.pixels import PixelCorrection

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xls", ".ods", *PARQUET, *WORKBOOK)
OME_SUFFIX = ".ome.tif"


@dataclass(frozen=True, repr=False)
class Applied:
    """What `apply` did. Printing it says which correction was used, and what to check before sign-off."""

    lines: list[str]
    table: pd.DataFrame | None = None  # the corrected copy of a DataFrame

    def __repr__(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True)
class Task:
    """One file to write."""

    path: Path
    name: Path  # of its output, within the folder
    level: Level
    scanner: str | None = None  # a table may name its own
    relinked: pd.Series | None = None  # for a sheet of feature files: each row's new `path`


def _sheet_tasks(sheet: Path, stored: StoredCorrections, scanner: str | None) -> list[Task]:
    """The new scanners' files, and a copy of the sheet that lists them beside the reference's own."""
    rows, _ = read_feature_sheet(sheet)
    chosen = rows[rows["scanner"].isin(scanners_to_correct(stored, set(rows["scanner"]), scanner, sheet))]
    tasks, paths = [], rows["file"].astype(object)
    for name, own in chosen.groupby("scanner"):
        shared = os.path.commonpath([os.path.dirname(file) for file in own["file"]])
        for row, file in own["file"].items():
            tasks.append(
                Task(Path(file), Path(slug(str(name)), os.path.relpath(file, shared)), Level.FEATURES, str(name))
            )
            paths[row] = tasks[-1].name.as_posix()
    return tasks if sheet.is_dir() else [*tasks, Task(sheet, Path(sheet.name), Level.FEATURES, relinked=paths)]


def _slide_tasks(folder: Path, scanner: str) -> list[Task]:
    """A folder of DICOM files is one slide. Of any other, the slides that lie directly in it."""
    slides = [file for file in sorted(folder.iterdir()) if SLIDE_SUFFIX.search(file.name) and file.name[0] != "."]
    if not slides:
        raise InputError(f"{folder} holds no slides, feature files or Parquet table.")
    if all(file.suffix.lower() == ".dcm" for file in slides):
        return [Task(slides[0], Path(folder.resolve().name + OME_SUFFIX), Level.PIXELS, scanner)]
    return [Task(file, Path(SLIDE_SUFFIX.sub("", file.name) + OME_SUFFIX), Level.PIXELS, scanner) for file in slides]


def _tasks(path: Path, stored: StoredCorrections, scanner: str | None) -> list[Task]:
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    if is_feature_folder(path):
        if any((path / name).is_dir() for name in (stored.origin.reference, *stored.fits)):
            return _sheet_tasks(path, stored, scanner)
        own = stored.scanner(scanner)
        return [Task(file, file.relative_to(path), Level.FEATURES, own) for file in feature_files_in(path)]
    if is_feature_file(path):
        return [Task(path, Path(path.name), Level.FEATURES, stored.scanner(scanner))]
    if path.is_dir() and not any(file.suffix.lower() in PARQUET for file in path.rglob("*")):
        return _slide_tasks(path, stored.scanner(scanner))
    if path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES:
        if lists_feature_files(read_table(path, REQUIRED)) and _acts_on_features(stored, scanner):
            return _sheet_tasks(path, stored, scanner)
        return [Task(path, Path(path.resolve().name), Level.SCORES, scanner)]
    stem = path.stem.removesuffix(".ome")
    return [Task(path, Path(stem + OME_SUFFIX), Level.PIXELS, stored.scanner(scanner))]


def _acts_on_features(stored: StoredCorrections, scanner: str | None) -> bool:
    """A table may have both scores and the paths of feature files."""
    own = stored.corrections.values() if scanner is None else [stored.corrections[stored.scanner(scanner)]]
    levels = {correction.level for correction in own if correction.name != "none"}
    return levels != {Level.SCORES} and stored.origin.n_features is not None


def _outputs(tasks: Sequence[Task], given: str | Path) -> list[Path]:
    """`given` is the file itself if there is one to write, and its name ends in a suffix."""
    out = Path(given)
    if len(tasks) == 1 and out.suffix and not out.is_dir() and not str(given).endswith("/"):
        suffixes = (".tif", ".tiff") if tasks[0].level == Level.PIXELS else (tasks[0].name.suffix.lower(),)
        if out.suffix.lower() not in suffixes:
            raise InputError(f"{out} must end in {listing(suffixes)}, or for a folder, in a slash.")
        return [out]
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    counts = Counter(str(task.name).casefold() for task in tasks)
    if twice := [task.path for task in tasks if counts[str(task.name).casefold()] > 1]:
        raise InputError(f"{listing(twice)} would write files of one name. Give each another --out.")
    return [out / task.name for task in tasks]


def _refuse_losses(tasks: Sequence[Task], outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Nothing that is read may be written, and no scanner's own file is replaced."""
    read = {path.resolve() for path in [*inputs, *(task.path for task in tasks)]}
    read |= {Path(file).resolve() for task in tasks if task.relinked is not None for file in task.relinked}
    for task, out in zip(tasks, outputs, strict=True):
        if read & {out.resolve(), *out.resolve().parents}:
            raise InputError(f"{out} is an input or lies inside one, and inputs are never written to. Change --out.")
        can_be_marked = task.level == Level.PIXELS or out.suffix.lower() in HDF5_SUFFIXES
        if out.is_dir() or (can_be_marked and out.exists() and not is_corrected(out)):
            raise InputError(f"{out} exists, and would be replaced. Remove it, or change --out.")


def _correct_features(task: Task, out: Path, stored: StoredCorrections) -> None:
    assert task.scanner is not None
    file, correction = read_features(task.path), stored.corrections[task.scanner]
    require_uncorrected(task.path)
    features = file.features
    if file.n_patches:
        stored.check_encoder(task.path, features.shape[1], file.encoder)
        features = correction.transform(features)
    mark = f"{correction.name}, from {task.scanner} to {stored.origin.reference}"
    rewrite_features(task.path, out, features, {ATTRIBUTE: mark})


def _correct_slide(task: Task, out: Path, stored: StoredCorrections, mpp: float | None, compression: str) -> list[str]:
    assert task.scanner is not None
    stored.check_device(task.scanner, task.path, device_of(task.path))
    correction = stored.corrections[task.scanner]
    pixels = correction if isinstance(correction, PixelCorrection) else PixelCorrection()
    threads = min(8, os.cpu_count() or 1)
    return correct_slide(task.path, out, pixels, stored.origin, mpp=mpp, compression=compression, threads=threads)


def _stored(correction: str | Path | Corrected) -> StoredCorrections:
    return correction.stored if isinstance(correction, Corrected) else load_corrections(correction)


def _told(done: str, scanner: str, stored: StoredCorrections) -> list[str]:
    method = stored.corrections[scanner].description
    return [f"{done}, with {scanner} mapped to {stored.origin.reference} by {method}.", *stored.cautions(scanner)]


def apply(
    correction: str | Path | Corrected,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    scanner: str | None = None,
    score: str | None = None,
    mpp: float | None = None,
    compression: str = "lossless",
) -> Iterator[str]:
    """`scanshift.apply` as a generator of its messages. It writes as you iterate, and not before."""
    require_plausible(mpp)
    stored, paths = _stored(correction), [Path(path) for path in inputs]
    tasks = [task for path in paths for task in _tasks(path, stored, scanner)]
    for task in tasks:
        if task.level != Level.SCORES and task.scanner is not None:
            require_level(stored, task.scanner, task.level, task.path)
    outputs = _outputs(tasks, out)
    _refuse_losses(tasks, outputs, [*paths, stored.folder])

    problems, corrected = list[str](), Counter[str]()
    for task, output in zip(tasks, outputs, strict=True):
        try:
            if task.relinked is not None:
                if not problems:
                    copy_with_changes(task.path, output, {"path": task.relinked}, REQUIRED)
                    yield f"The sheet of corrected files is {output}."
            elif task.level == Level.SCORES:
                frame = read_table(task.path, REQUIRED)
                corrected.update(correct_table(frame, task.path, output, stored, scanner=task.scanner, score=score))
            elif task.level == Level.FEATURES:
                _correct_features(task, output, stored)
                corrected[str(task.scanner)] += 1
            else:
                yield from _correct_slide(task, output, stored, mpp, compression)
                corrected[str(task.scanner)] += 1
        except InputError as error:
            problems.append(str(error))
    for name, count in corrected.items():
        files = "1 file" if count == 1 else f"{count:,} files"
        yield from _told(f"Wrote {files} to {out}", name, stored)
    if problems:
        raise InputError(*problems)


def apply_correction(
    correction: str | Path | Corrected,
    inputs: str | Path | Sequence[str | Path] | pd.DataFrame,
    out: str | Path | None = None,
    *,
    scanner: str | None = None,
    score: str | None = None,
    mpp: float | None = None,
    compression: str = "lossless",
) -> Applied:
    """Write corrected copies of files, or return one of a DataFrame. A file that fails stops no other.

    Parameters
    ----------
    correction : what `correct` returned, or the folder that it or a study wrote
    inputs : score tables; feature files, or a folder or sheet of them; slides, or a folder of them; or a DataFrame
    out : for files, a folder, or for one input a file
    scanner : the scanner of inputs that do not say, if the correction has several
    score : a table's column of scores, if it is not named as when the correction was fitted
    mpp, compression : of slides: µm per pixel in place of the files' own, and `lossless` or `jpeg`

    Examples
    --------
    >>> found = scanshift.correct("examples/rescans_shifted.csv", reference="old", cutoff=0.31)
    >>> today = pd.DataFrame({"specimen": ["a", "b"], "score": [0.4, 0.9]})
    >>> scanshift.apply(found, today).table["score"].round(2).tolist()
    [0.15, 0.81]
    """
    if isinstance(inputs, pd.DataFrame) != (out is None):
        raise InputError("Give `out` for files. For a DataFrame, leave it out: its corrected copy is in `.table`.")
    if isinstance(inputs, pd.DataFrame):
        stored = _stored(correction)
        changes, names = table_changes(read_table(inputs, REQUIRED), Path("The table"), stored, scanner, score)
        lines = [line for name in names for line in _told("Copied the table", name, stored)]
        return Applied(lines, frame_with_changes(inputs, changes))
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else inputs
    told = apply(correction, paths, str(out), scanner=scanner, score=score, mpp=mpp, compression=compression)
    return Applied(list(told))
