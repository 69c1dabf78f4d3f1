"""The slides that one job may see."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from scanshift.base.digests import digest, stamp
from scanshift.base.file_identity import identity
from scanshift.base.watch import ChangedFile, was_written
from scanshift.study.settings import Classes
from scanshift.study.sheet import FILE_COLUMNS, Slide
from scanshift.study.stored_features import is_feature_file


@dataclass(frozen=True)
class Cohort:
    """A job's fingerprint holds only `digest`, which changes with any row, file or polygon."""

    scanner: str
    slides: tuple[Slide, ...] = field(repr=False)
    coco: str | None = field(repr=False)
    digest: str
    # The identities of each slide's image and of its annotations, by the slide's path. The cache is keyed on them.
    images: Mapping[str, str] = field(default_factory=dict, repr=False)
    shapes: Mapping[str, str] = field(default_factory=dict, repr=False)
    others: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the rows' further files and of `coco`

    @cached_property
    def _by_path(self) -> dict[str, Slide]:
        return {slide.path: slide for slide in self.slides}

    def slide_at(self, path: str) -> Slide:
        return self._by_path[path]

    def pixels_of(self, path: str) -> tuple[object, ...]:
        """All that decides what is read from a slide."""
        return path, self.images.get(path), self.slide_at(path).mpp

    def refuse_if_replaced(self, path: str) -> None:
        """What was just read must not be kept under an earlier file's identity."""
        slide = self.slide_at(path) if path in self.images else None
        if slide and (image_identity(slide) != self.images[path] or any(map(was_written, pixel_files(slide)))):
            raise ReplacedSlide(f"The slide {path} changed during the run. Run again.")


class ReplacedSlide(ChangedFile):
    """A slide's pixels changed while a job read them."""


def pixel_files(slide: Slide) -> list[str]:
    """An MRXS keeps its pixels in a folder, and a DICOM slide in sibling files."""
    stem, suffix = os.path.splitext(slide.file)
    companion = {".mrxs": stem, ".dcm": os.path.dirname(slide.file)}.get(suffix.lower())
    return [slide.file, companion] if companion else [slide.file]


def slide_files(slide: Slide) -> list[str]:
    named = [getattr(slide, column) for column in FILE_COLUMNS]
    return [*pixel_files(slide), *filter(None, named)]


def slide_stamps(slide: Slide) -> list[object]:
    """Sizes and modification times of a row's files."""
    return [stamp(path) for path in slide_files(slide)]


def image_identity(slide: Slide) -> str:
    return digest([identity(path, is_slide=not is_feature_file(slide.file)) for path in pixel_files(slide)])


def slide_identity(slide: Slide) -> str:
    """Changes with a row and with its files' contents, but not with the folder that the study lies in."""
    cells = {key: value for key, value in vars(slide).items() if key not in ("file", "row")}
    for column in FILE_COLUMNS:
        cells[column] = cells[column] and identity(cells[column])
    return digest(cells, image_identity(slide))


def class_of(classes: Classes, *names: str) -> str | None:
    """The class that lists one of `names`, or else is so named. Letter case does not matter."""
    wanted = [name.strip().casefold() for name in names]
    for name in wanted:
        for candidate, listed in classes.items():
            if name in map(str.casefold, listed):
                return candidate
    return next((candidate for candidate in classes if candidate.casefold() in wanted[:1]), None)
