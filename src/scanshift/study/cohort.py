"""The slides that one job may see."""

import os
from dataclasses import dataclass, field

from scanshift.digests import stamp
from scanshift.study.settings import Classes
from scanshift.study.sheet import FILE_COLUMNS, Slide


@dataclass(frozen=True)
class Cohort:
    """Snakemake compares params by their repr. This one's is short, and changes with any row, file or polygon."""

    scanner: str
    slides: tuple[Slide, ...] = field(repr=False)
    coco: str | None = field(repr=False)
    digest: str


def slide_stamps(slide: Slide) -> list[object]:
    """Stamps of a row's files. An MRXS keeps its pixels in a folder, and a DICOM slide in sibling files."""
    stem, suffix = os.path.splitext(file := slide.file)
    companions = {".mrxs": stem, ".dcm": os.path.dirname(file)}.get(suffix.lower())
    named = [getattr(slide, column) for column in FILE_COLUMNS]
    return [stamp(path) for path in (file, companions, *named) if path]


def class_of(classes: Classes, *names: str) -> str | None:
    """The class that lists one of `names`, or else is so named. Letter case does not matter."""
    wanted = [name.strip().casefold() for name in names]
    for name in wanted:
        for candidate, listed in classes.items():
            if name in map(str.casefold, listed):
                return candidate
    return next((candidate for candidate in classes if candidate.casefold() in wanted[:1]), None)
