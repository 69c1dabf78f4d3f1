"""What was corrected says so: a slide in a tag, features in a mark, and a table in a receipt beside it."""

from pathlib import Path

import tifffile

from scanshift.base.errors import InputError
from scanshift.scores.marks import mark_of
from scanshift.study.stored_features import is_feature_file

SOFTWARE = "scanshift apply"  # a TIFF's tag


def is_corrected(path: str | Path) -> bool:
    """Of a slide or feature file."""
    if not Path(path).is_file():
        return False
    if is_feature_file(path):
        return mark_of(path) is not None
    try:
        with tifffile.TiffFile(path) as slide:
            return slide.pages.first.software == SOFTWARE
    except (OSError, ValueError, IndexError):  # of another format, or damaged, which its reader will say
        return False


def require_uncorrected(path: Path) -> None:
    if is_corrected(path):
        raise InputError(f"{path} has been corrected already. Give the original file.")
