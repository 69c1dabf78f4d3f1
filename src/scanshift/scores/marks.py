"""Corrected feature files say that they are, so that none is corrected twice or judged as if it were raw."""

import os
import zipfile
from pathlib import Path

import h5py

ATTRIBUTE = "scanshift_correction"
OPENING = f"\n{ATTRIBUTE}: ".encode()
MAX_TRAILER = 4096  # bytes


def add_mark(path: Path, mark: str) -> None:
    """An attribute of an HDF5 file. Any other gets it after its data, where torch and NumPy do not look."""
    trailer = OPENING + mark.encode()
    if h5py.is_hdf5(path):
        with h5py.File(path, "r+", locking=False) as stored:
            stored.attrs[ATTRIBUTE] = mark
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = trailer
    else:
        with path.open("ab") as stream:
            stream.write(trailer)


def mark_of(path: str | Path) -> str | None:
    """The correction that gave this file's features, if any. A damaged file has none: its reader will name it."""
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, locking=False) as stored:
                return stored.attrs.get(ATTRIBUTE)
        with open(path, "rb") as stream:
            stream.seek(max(0, os.path.getsize(path) - MAX_TRAILER))
            _, found, mark = stream.read().rpartition(OPENING)
    except OSError:
        return None
    return mark.decode(errors="replace") if found else None
