"""What a scanner's slide files say of it: the device, and its colour profile."""

from contextlib import suppress

from PIL.ImageCms import PyCMSError

from scanshift.base.errors import InputError
from scanshift.correction.slide_files import device_of
from scanshift.slides.reader import SlideReader
from scanshift.study.cohort import Cohort
from scanshift.transforms.pixels import IccProfile


def devices_of(cohort: Cohort) -> set[str]:
    """A slide that cannot be read says nothing here. The study reports it where it is tiled."""
    found = set()
    for slide in cohort.slides:
        with suppress(InputError):
            found.add(device_of(slide.file))
    return {device for device in found if device}


def _profile(cohort: Cohort) -> bytes | None:
    """Of the first slide that opens."""
    for slide in cohort.slides:
        with suppress(InputError), SlideReader(slide.file) as reader:
            return reader.profile
    return None


def by_profiles(new: Cohort, reference: Cohort) -> list[IccProfile]:
    """The correction that the scanners' ICC profiles give, if they differ and can be read."""
    own, wanted = _profile(new), _profile(reference)
    if own != wanted:
        with suppress(PyCMSError):
            return [IccProfile.between(own, wanted)]
    return []
