"""The folders that CLAM, TRIDENT and STAMP write, which every command reads alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scanshift.base.errors import InputError, listing

CLAM = ("h5_files", "pt_files")  # the same features twice; the first has their coordinates
TRIDENT = re.compile(r"[\d.]+x_\d+px_\d+px_overlap")  # holds a folder for each encoder
TRIDENT_SLIDE_VECTORS = "slide_features_"
STAMP = re.compile(r".+-[0-9a-f]{8}")  # the encoder, and a hash of STAMP's code


@dataclass(frozen=True)
class Located:
    """A feature file's path, split into the user's own part and the tool's."""

    own: Path
    run: str  # the tool's folders that name an encoder and its settings; empty for CLAM's
    tool: str | None


def locate(relative: Path) -> Located:
    """
    >>> locate(Path("old/20x_256px_0px_overlap/features_uni_v1/case_12.h5")).own.as_posix()
    'old/case_12.h5'
    """
    own, run, tool = list[str](), list[str](), None
    folders = iter(relative.parts[:-1])
    for name in folders:
        if name in CLAM:
            tool = "CLAM"
        elif TRIDENT.fullmatch(name):
            tool, run = "TRIDENT", [*run, name, next(folders, "")]
        elif STAMP.fullmatch(name) and not name.rpartition("-")[2].isdecimal():  # eight digits are a date
            tool, run = "STAMP", [*run, name]
        else:
            own.append(name)
    return Located(Path(*own, relative.name), "/".join(run), tool)


def chosen_files(files: Sequence[Path], wanted: str | None) -> list[Path]:
    """Of relative paths, those with a folder named like `wanted`. Without it, TRIDENT's slide vectors come last."""
    if not wanted:
        return [file for file in files if TRIDENT_SLIDE_VECTORS not in locate(file).run] or list(files)
    chosen = [file for file in files if f"/{wanted.strip('/')}/" in f"/{file.as_posix()}"]
    chosen = chosen or [file for file in files if wanted in file.parent.as_posix()]
    if not chosen:
        folders = sorted({locate(file).run or file.parent.name for file in files})
        raise InputError(f"No folder of features is named like '{wanted}'; found {listing(folders)}.")
    return chosen


def specimen_in(name: str, scanner: str) -> str:
    """A file's name may repeat its scanner's.

    >>> specimen_in("case_12_GT450", "gt450")
    'case_12'
    """
    return re.sub(rf"^{re.escape(scanner)}[_ -]|[_ -]{re.escape(scanner)}$", "", name, flags=re.I) or name
