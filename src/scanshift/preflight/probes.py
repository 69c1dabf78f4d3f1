"""What the headers and annotation files of a study say. No pixel is decoded."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

import shapely

from scanshift.cache import cached
from scanshift.errors import InputError
from scanshift.slides.annotations import annotations_of
from scanshift.slides.reader import SlideReader
from scanshift.study.plan import Study
from scanshift.study.sheet import FILE_COLUMNS, Slide

THREADS = 4
NAME_SEPARATOR = "\n"


@dataclass
class Probe:
    errors: list[str] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)  # (0, 0) where the file cannot be read, or is yet to be made
    scanned: tuple[int, int] = (0, 0)
    mpp: float | None = None
    icc: bool = False
    downsamples: list[float] = field(default_factory=list)
    origin: tuple[int, int] = (0, 0)
    annotated: bool = False
    areas: dict[str, float] = field(default_factory=dict)  # within the slide, by a shape's joined names
    skipped: int = 0


def _header(slide: Slide, expected_later: bool) -> Probe:
    probe = Probe()
    for column in FILE_COLUMNS:
        if (path := getattr(slide, column)) and not os.path.isfile(path):
            probe.errors.append(f"the {column} file {path} does not exist.")
    if not os.path.isfile(slide.file):
        probe.errors += [] if expected_later else [f"the slide {slide.file} does not exist."]
        return probe
    try:
        with SlideReader(slide.file, mpp=slide.mpp) as reader:
            probe.size, probe.mpp, probe.icc = reader.size, reader.mpp, reader.has_icc
            probe.downsamples, probe.origin, probe.scanned = reader.downsamples, reader.origin, reader.scanned.size
    except InputError as error:
        probe.errors.append(str(error))
    return probe


def _add_annotations(probe: Probe, slide: Slide, coco: str | None) -> None:
    if slide.annotation and not os.path.isfile(slide.annotation):
        return
    try:
        found = annotations_of(slide, coco, probe.origin)
    except InputError as error:
        probe.errors.append(str(error))
        return
    if found is not None:
        areas = Counter[str]()
        for shape in found.shapes:
            inside = shapely.clip_by_rect(shape.geometry, 0, 0, *probe.size) if probe.size[0] else shape.geometry
            areas[NAME_SEPARATOR.join(shape.names)] += inside.area
        probe.annotated, probe.areas, probe.skipped = True, dict(areas), found.skipped


def probe_study(study: Study, coco: str | None) -> dict[str, Probe]:
    """By each slide's file."""
    expected_later = bool(study.config.download or study.config.synthetic)

    def compute() -> list[dict[str, object]]:
        with ThreadPoolExecutor(THREADS) as pool:
            probes = list(pool.map(lambda slide: _header(slide, expected_later), study.slides))
        for probe, slide in zip(probes, study.slides, strict=True):
            _add_annotations(probe, slide, coco)
        return [asdict(probe) for probe in probes]

    files = [getattr(slide, column) for slide in study.slides for column in ("file", *FILE_COLUMNS)]
    stored = cached("probes", filter(None, [coco, *files]), compute, key=(study.slides, expected_later))
    return {slide.file: Probe(**probe) for slide, probe in zip(study.slides, stored, strict=True)}
