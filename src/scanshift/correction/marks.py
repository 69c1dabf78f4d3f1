"""Corrected slides and HDF5 files say that they are, so that none is corrected twice."""

from pathlib import Path

import h5py
import tifffile

from scanshift.base.errors import InputError

SOFTWARE = "scanshift apply"  # a TIFF's tag
ATTRIBUTE = "scanshift_correction"  # an HDF5 file's


def is_corrected(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as features:
                return ATTRIBUTE in features.attrs
        with tifffile.TiffFile(path) as slide:
            return slide.pages.first.software == SOFTWARE
    except (OSError, ValueError, IndexError):  # of another format, or damaged, which its reader will say
        return False


def require_uncorrected(path: Path) -> None:
    if is_corrected(path):
        raise InputError(f"{path} has been corrected already. Give the original file.")
