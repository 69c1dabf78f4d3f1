"""`scanshift apply`: a stored correction on score tables, feature files or slides. Inputs are only read."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import whole
from scanshift.commands.apply_outputs import making_room, outputs_of, refuse_losses
from scanshift.commands.apply_tasks import SLIDE_FORMATS, Task, tasks_for
from scanshift.commands.correct import Corrected
from scanshift.correction.folder import StoredCorrections, load_corrections
from scanshift.correction.marks import require_uncorrected
from scanshift.correction.score_tables import REQUIRED, marks_for, require_level, table_changes, write_table
from scanshift.correction.table_copies import copy_with_changes, frame_with_changes
from scanshift.scores.exports import read_export
from scanshift.scores.feature_files import read_features, rewrite_features
from scanshift.scores.marks import add_mark
from scanshift.scores.receipts import SUFFIX, receipt_of
from scanshift.study.config import Compute
from scanshift.study.hardware import Request, command_threads
from scanshift.study.protocol import Protocol, ProtocolSource, settle
from scanshift.study.sheet import require_plausible
from scanshift.transforms.base import Correction, Level


@dataclass(frozen=True, repr=False)
class Applied:
    """What `apply` did. Printing it says which correction was used, and what to check before sign-off."""

    lines: list[str]
    table: pd.DataFrame | None = None  # the corrected copy of a DataFrame, with the column `correction`

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _correct_features(task: Task, out: Path, stored: StoredCorrections) -> None:
    assert task.scanner is not None
    file, correction = read_features(task.path), stored.corrections[task.scanner]
    require_uncorrected(task.path)
    features = file.features
    if file.n_patches:
        stored.check_encoder(task.path, features.shape[1], file.encoder)
        features = correction.transform(features)
    with whole(out) as scratch:
        rewrite_features(task.path, scratch, features)
        if correction.name != "none":
            add_mark(scratch, *marks_for(stored, task.scanner, [task.specimen], [task.patient]))


@contextmanager
def _on_a_card(correction: Correction) -> Iterator[None]:
    """Within the block, a network runs on the GPU if there is one."""
    from scanshift.correction.network import PixelNetwork

    if not isinstance(correction, PixelNetwork):
        yield
        return
    from scanshift.models.device import claim

    with claim(Request(Compute(precision="fp32"))) as device:
        correction.network.to(device.where)
        try:
            yield
        finally:
            correction.network.cpu()


def _correct_slide(task: Task, out: Path, stored: StoredCorrections, mpp: float | None, compression: str) -> list[str]:
    from scanshift.correction.slide_files import correct_slide, device_of
    from scanshift.transforms.pixels import PixelCorrection

    assert task.scanner is not None
    stored.check_device(task.scanner, task.path, device_of(task.path))
    correction = stored.corrections[task.scanner]
    pixels = correction if isinstance(correction, PixelCorrection) else PixelCorrection()
    ome, threads = task.name.stem.endswith(".ome"), command_threads()
    with _on_a_card(correction):
        return correct_slide(
            task.path, out, pixels, stored.origin, mpp=mpp, compression=compression, threads=threads, ome=ome
        )


def _stored(correction: str | Path | Corrected) -> StoredCorrections:
    return correction.stored if isinstance(correction, Corrected) else load_corrections(correction)


def _reading(stored: StoredCorrections, protocol: ProtocolSource, score: str | None) -> Protocol:
    """Without a protocol, tables are read as the one that the correction was fitted on."""
    settled = settle(stored.origin.export if protocol is None else protocol, score=score)
    if settled.reference not in (None, stored.origin.reference):
        raise InputError(
            f"The protocol's reference is '{settled.reference}', and {stored.folder} maps to "
            f"'{stored.origin.reference}'."
        )
    return settled


def _told(done: str, scanner: str, stored: StoredCorrections) -> list[str]:
    method = stored.corrections[scanner].description
    return [f"{done}, with {scanner} mapped to {stored.origin.reference} by {method}.", *stored.cautions(scanner)]


def _unused(tasks: Sequence[Task], flags: dict[Level, dict[str, bool]]) -> Iterator[str]:
    for level, given in flags.items():
        if (named := [flag for flag in given if given[flag]]) and not any(task.level == level for task in tasks):
            kind = "slides" if level == Level.PIXELS else "score tables"
            yield f"Warning: {' and '.join(named)} had no effect, since none of the inputs are {kind}."


def apply(
    correction: str | Path | Corrected,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    scanner: str | None = None,
    score: str | None = None,
    mpp: float | None = None,
    compression: str = "lossless",
    format: str = "ome-tiff",
    protocol: ProtocolSource = None,
) -> Iterator[str]:
    """`scanshift.apply` as a generator of its messages. It writes as you iterate, and not before."""
    require_plausible(mpp)
    if format not in SLIDE_FORMATS:
        raise InputError(f"The format of slides is one of {listing(SLIDE_FORMATS)}, and not '{format}'.")
    stored, paths = _stored(correction), [Path(path) for path in inputs if not str(path).endswith(SUFFIX)]
    reading = _reading(stored, protocol, score)
    tasks = [task for path in paths for task in tasks_for(path, stored, scanner, SLIDE_FORMATS[format])]
    for task in tasks:
        if task.level != Level.SCORES and task.scanner is not None:
            require_level(stored, task.scanner, task.level, task.path)
    outputs = outputs_of(tasks, out)
    refuse_losses(tasks, outputs, paths, stored)
    of_slides = {"--mpp": mpp is not None, "--compression": compression != "lossless", "--format": format == "tiff"}
    yield from _unused(tasks, {Level.PIXELS: of_slides, Level.SCORES: {"--score": score is not None}})

    def write(task: Task, output: Path) -> tuple[list[str], list[str]]:
        """Returns the scanners that it corrected, and what to say."""
        if task.relinked is not None:
            notes = copy_with_changes(task.path, output, {"path": task.relinked}, REQUIRED)
            return [], [*notes, f"The sheet of corrected files is {output}."]
        if task.copied:
            with whole(output) as scratch:
                shutil.copyfile(task.path, scratch)
            return [], []
        if task.level == Level.SCORES:
            export = read_export(task.path, reading, scores_only=True)
            changes = table_changes(export, task.path, stored, task.scanner, reading)
            return changes.scanners, write_table(export, task.path, output, changes)
        if task.level == Level.FEATURES:
            _correct_features(task, output, stored)
            return [str(task.scanner)], []
        return [str(task.scanner)], _correct_slide(task, output, stored, mpp, compression)

    problems, corrected, moved = list[str](), Counter[str](), list[Path]()
    for task, output in zip(tasks, outputs, strict=True):
        if problems and task.relinked is not None:
            continue
        try:
            with making_room(output, task, moved):
                scanners, notes = write(task, output)
        except InputError as error:
            problems.append(str(error))
        else:
            corrected.update(scanners)
            yield from notes
    if moved:
        yield f"What was in the way is now {listing(moved)}."
    for name, count in corrected.items():
        files = "1 file" if count == 1 else f"{count:,} files"
        yield from _told(f"Wrote {files} to {out}", name, stored)
    if receipts := [receipt_of(output).name for output in outputs if receipt_of(output).exists()]:
        yield f"Keep {listing(receipts)} in the table's folder: it tells `scanshift accept` what was corrected."
    if problems:
        raise InputError(*problems)


def _corrected_frame(frame: pd.DataFrame, stored: StoredCorrections, scanner: str | None, reading: Protocol) -> Applied:
    changes = table_changes(read_export(frame, reading, scores_only=True), Path("The table"), stored, scanner, reading)
    table = frame_with_changes(frame, changes.cells)
    marks = frame.get("correction", pd.Series("", frame.index)).to_numpy(object, copy=True)
    for scores in changes.scores:
        marks[scores.index - 1] = scores["mark"]
    lines = [line for name in changes.scanners for line in _told("Copied the table", name, stored)]
    return Applied(changes.notes + lines, table.assign(correction=marks))


def apply_correction(
    correction: str | Path | Corrected,
    inputs: str | Path | Sequence[str | Path] | pd.DataFrame,
    out: str | Path | None = None,
    *,
    scanner: str | None = None,
    score: str | None = None,
    mpp: float | None = None,
    compression: str = "lossless",
    format: str = "ome-tiff",
    protocol: ProtocolSource = None,
) -> Applied:
    """Write corrected copies of files, or return one of a DataFrame. A file that fails stops no other.

    Parameters
    ----------
    correction : what `correct` returned, or the folder that it or a study wrote
    inputs : score tables; feature files, or a folder or sheet of them; slides, or a folder of them; or a DataFrame
    out : for files, a folder, or for one input a file. What is in the way is moved aside
    scanner : the scanner of inputs that do not say, if the correction has several
    score : a table's column of scores, if it is not named as when the correction was fitted
    mpp, compression : of slides: µm per pixel in place of the files' own, and `lossless` or `jpeg`
    format : of slides: `ome-tiff`, or `tiff` for a pyramid that OpenSlide reads
    protocol : how to read a table, and a measurement's range. By default as when the correction was fitted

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
        return _corrected_frame(inputs, stored, scanner, _reading(stored, protocol, score))
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else inputs
    told = apply(
        correction,
        paths,
        str(out),
        scanner=scanner,
        score=score,
        mpp=mpp,
        compression=compression,
        format=format,
        protocol=protocol,
    )
    return Applied(list(told))
