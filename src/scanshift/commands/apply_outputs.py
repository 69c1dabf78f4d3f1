"""Where `scanshift apply` writes. It destroys nothing: a scanner's own file is refused, and any other moved aside."""

import filecmp
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import earlier_name
from scanshift.commands.apply_tasks import OME_SUFFIX, Task
from scanshift.correction.folder import StoredCorrections
from scanshift.correction.marks import is_corrected
from scanshift.scores.feature_files import read_features
from scanshift.scores.identities import ids
from scanshift.scores.receipts import receipt_of
from scanshift.scores.table_files import read_table
from scanshift.transforms.base import Level

SAME_FEATURES = 1e-2  # of their size. They may be stored in half precision


def outputs_of(tasks: Sequence[Task], given: str | Path) -> list[Path]:
    """`given` is the file itself if there is one to write, and its name ends in a suffix."""
    out = Path(given)
    if len(tasks) == 1 and out.suffix and not out.is_dir() and not str(given).endswith("/"):
        is_slide = tasks[0].level == Level.PIXELS
        suffixes = (".tif", ".tiff") if is_slide else (tasks[0].name.suffix.lower(),)
        if out.suffix.lower() not in suffixes:
            raise InputError(f"{out} must end in {listing(suffixes)}, or for a folder, in a slash.")
        if is_slide and out.stem.lower().endswith(".ome") and not tasks[0].name.name.endswith(OME_SUFFIX):
            raise InputError(f"{out} is named as an OME-TIFF, and --format asks for a plain one. Leave out `.ome`.")
        return [out]
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    counts = Counter(str(task.name).casefold() for task in tasks)
    if twice := [task.path for task in tasks if counts[str(task.name).casefold()] > 1]:
        raise InputError(f"{listing(twice)} would write files of one name. Give each another --out.")
    return [out / task.name for task in tasks]


def _holds_raw_features(out: Path, task: Task, stored: StoredCorrections) -> bool:
    """Release 0.1 marked no `.pt` file, so its output is known by its values, unless another scanner's name is near."""
    assert task.scanner is not None
    found, given = read_features(out).features, read_features(task.path).features
    others = {stored.origin.reference, *stored.fits} - {task.scanner}
    if found.shape != given.shape or not others.isdisjoint(out.resolve().parts[-len(task.name.parts) - 2 :]):
        return True
    stored.check_encoder(task.path, given.shape[1], None)
    wanted = stored.corrections[task.scanner].transform(given)
    return bool(np.linalg.norm(found - wanted) > SAME_FEATURES * np.linalg.norm(given - wanted))


def _holds_a_slide(out: Path) -> bool:
    from scanshift.slides.reader import SlideReader

    with SlideReader(str(out)):
        return True


def _holds_other_scanners(out: Path, stored: StoredCorrections) -> bool:
    frame = read_table(out, ("specimen",))
    if "scanner" in frame:
        return set(ids(frame["scanner"])).isdisjoint(stored.fits)
    if not set(frame).isdisjoint(stored.fits):
        return False
    return stored.origin.reference in (*frame, out.name.partition(".")[0], out.absolute().parent.name)


def _is_a_scanners_own(out: Path, task: Task, stored: StoredCorrections) -> bool:
    """A corrected file in its place would be taken for that scanner's."""
    if task.copied or task.relinked is not None or is_corrected(out) or receipt_of(out).exists():
        return False
    try:
        if task.level == Level.SCORES:
            return _holds_other_scanners(out, stored)
        return _holds_a_slide(out) if task.level == Level.PIXELS else _holds_raw_features(out, task, stored)
    except InputError:  # it is no file of that kind
        return False


def refuse_losses(
    tasks: Sequence[Task], outputs: Sequence[Path], inputs: Sequence[Path], stored: StoredCorrections
) -> None:
    """Before anything is written."""
    read = {path.resolve() for path in [*inputs, stored.folder, *(task.path for task in tasks)]}
    listed = (Path(file) for task in tasks if task.relinked is not None for file in task.relinked)
    read |= {file.resolve() for file in listed if file.is_absolute()}
    for task, out in zip(tasks, outputs, strict=True):
        if read & {out.resolve(), *out.resolve().parents}:
            raise InputError(f"{out} is an input or lies inside one, and inputs are never written to. Change --out.")
        if out.is_dir() and not task.path.is_dir():
            raise InputError(f"{out} is a folder, and a file would take its place. Change --out.")
        if out.exists() and _is_a_scanners_own(out, task, stored):
            raise InputError(f"{out} exists, and holds a scanner's own {task.level}, which must stay. Change --out.")


def _aside(out: Path, task: Task) -> Path:
    """A tool that lists a folder's slides or features must not find the earlier one among them."""
    return earlier_name(out, keep_ending=task.level == Level.SCORES or task.relinked is not None)


def _move(old: Path, new: Path) -> None:
    old.rename(new)
    if receipt_of(old).exists():
        receipt_of(old).replace(receipt_of(new))


@contextmanager
def making_room(out: Path, task: Task, moved: list[Path]) -> Iterator[None]:
    """What is in the way goes aside, and is added to `moved`. It comes back if the block fails."""
    if not out.exists():
        yield
        return
    _move(out, aside := _aside(out, task))
    try:
        yield
    except BaseException:
        if not out.exists():
            _move(aside, out)
        raise
    if out.is_file() and aside.is_file() and filecmp.cmp(out, aside, shallow=False):
        aside.unlink()
        receipt_of(aside).unlink(missing_ok=True)
    else:
        moved.append(aside)
