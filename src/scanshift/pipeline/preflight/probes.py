"""What a study's slides and annotation files say: each slide's header, one of its tiles, and its shapes."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import shapely

from scanshift.base.digests import digest
from scanshift.base.errors import InputError
from scanshift.base.logs import progress
from scanshift.pipeline.preflight.memo import Memo
from scanshift.slides.annotations import annotations_of
from scanshift.slides.reader import SlideReader
from scanshift.study.cohort import pixel_files
from scanshift.study.plan import Study
from scanshift.study.settings import Patches
from scanshift.study.sheet import FILE_COLUMNS, Slide

THREADS = 4
NAME_SEPARATOR = "\n"
SAMPLED = 32  # patches that are already cut and are decoded, for each scanner and suffix
DECODED_SIDE = 32

Size = tuple[int, int]


@dataclass
class Probe:
    errors: list[str] = field(default_factory=list)
    size: Size = (0, 0)  # (0, 0) where the file cannot be read, or is yet to be made
    scanned: Size = (0, 0)
    mpp: float | None = None
    icc: bool = False
    downsamples: list[float] = field(default_factory=list)
    origin: tuple[int, int] = (0, 0)
    annotated: bool = False
    areas: dict[str, float] = field(default_factory=dict)  # within the slide, by a shape's joined names
    skipped: int = 0
    damage: str | None = None  # why a slide that exists cannot be read; it is among the errors too
    orientation: int = 1
    grey: bool = False
    decoder: str | None = None  # None where no tile was decoded
    interpolated: list[bool] = field(default_factory=list)  # for each level, whether reading blurs it
    brightness: float | None = None  # of the decoded tile, from 0 to 255
    image: str | None = None  # its name in a COCO file
    stated_size: Size | None = None  # of the image that the annotations were drawn on
    stated_mpp: float | None = None

    def __post_init__(self) -> None:
        for name in ("size", "scanned", "origin", "stated_size"):
            if isinstance(value := getattr(self, name), list):  # from JSON
                setattr(self, name, tuple(value))


def _middle_brightness(reader: SlideReader, downsample: float) -> float:
    extent = DECODED_SIDE * downsample
    x, y = (start + max(0, side - extent) // 2 for start, side in zip(*reader.scanned, strict=True))
    return float(reader.read_row([x], y, extent, DECODED_SIDE)[0].mean())


def _examine(file: str, icc: str, is_cut: Callable[[Size], bool] | None) -> dict[str, Any]:
    with SlideReader(file, Patches.model_validate({"icc": icc})) as reader:
        found = {
            "size": reader.size,
            "scanned": reader.scanned.size,
            "origin": reader.origin,
            "mpp": reader.mpp,
            "icc": reader.has_icc,
            "downsamples": reader.downsamples,
            "orientation": reader.orientation,
            "grey": reader.is_grey,
        }
        if is_cut and is_cut(reader.size):
            return found
        # Patches come from a fine level and the tissue mask from a coarse one, and their encodings may differ.
        ends = {reader.downsamples[0], reader.downsamples[-1]}
        return found | {
            "brightness": max(_middle_brightness(reader, downsample) for downsample in ends),
            "decoder": reader.decoder,
            "interpolated": [reader.interpolates(downsample) for downsample in reader.downsamples],
        }


def _sample(slides: Sequence[Slide]) -> list[Slide]:
    """The choice follows from names, so that a new image displaces one at most."""
    kinds = defaultdict(list)
    for slide in sorted(slides, key=lambda slide: digest(os.path.basename(slide.file), slide.specimen)):
        kinds[slide.scanner, os.path.splitext(slide.file)[1]].append(slide)
    return [slide for kind in kinds.values() for slide in kind[:SAMPLED]]


def probe_pixels(
    slides: Sequence[Slide], memo: Memo, is_cut: Callable[[Size], bool], icc: str = "ignore"
) -> dict[str, Probe]:
    """By each slide's file. Of images whose size `is_cut`, a sample is decoded; if one of those fails, all are.

    Failures are not remembered: a file system that was out of reach may come back.
    """

    def probe(slide: Slide, spared: Callable[[Size], bool] | None) -> Probe:
        key = memo.key(pixel_files(slide), icc)
        known = memo.get(key)
        if not known or not ("decoder" in known or (spared and spared(Probe(**known).size))):
            try:
                memo.put(key, known := _examine(slide.file, icc, spared))
            except InputError as error:
                return Probe(errors=[str(error)], damage=str(error))
        return Probe(**known)

    def probe_all(chosen: Sequence[Slide], spared: Callable[[Size], bool] | None = None) -> dict[str, Probe]:
        with ThreadPoolExecutor(THREADS) as pool:
            found = pool.map(probe, chosen, repeat(spared))
            return {slide.file: own for slide, own in zip(progress(chosen, "checking slides"), found, strict=True)}

    probes = probe_all(slides, is_cut)
    cut = [slide for slide in slides if not probes[slide.file].damage and is_cut(probes[slide.file].size)]
    sampled = probe_all(_sample(cut))
    return probes | (probe_all(cut) if any(one.damage for one in sampled.values()) else sampled)


def _shapes(slide: Slide, coco: str | None, probe: Probe) -> dict[str, Any]:
    found = annotations_of(slide, coco, probe.origin)
    if found is None:
        return {}
    areas = Counter[str]()
    for shape in found.shapes:
        inside = shapely.clip_by_rect(shape.geometry, 0, 0, *probe.size) if probe.size[0] else shape.geometry
        areas[NAME_SEPARATOR.join(shape.names)] += inside.area
    return {
        "annotated": True,
        "areas": dict(areas),
        "skipped": found.skipped,
        "image": found.image,
        "stated_size": found.stated_size,
        "stated_mpp": found.stated_mpp,
    }


def with_shapes(probe: Probe, slide: Slide, coco: str | None, memo: Memo) -> Probe:
    """The probe, with what the row's own annotation file says, or else the study's."""
    path = slide.annotation or coco
    if not path or not os.path.isfile(path):
        return probe
    key = memo.key([path], slide.file, probe.size, probe.origin)
    if (known := memo.get(key)) is None:
        try:
            memo.put(key, known := _shapes(slide, coco, probe))
        except InputError as error:
            return replace(probe, errors=[*probe.errors, str(error)])
    return replace(probe, **known)


def _absent(slide: Slide, expected_later: bool) -> list[str]:
    named = {column: getattr(slide, column) for column in FILE_COLUMNS}
    errors = [
        f"the {column} file {path} does not exist."
        for column, path in named.items()
        if path and not os.path.isfile(path)
    ]
    if not os.path.exists(slide.file) and not expected_later:
        errors.append(f"the slide {slide.file} does not exist.")
    return errors


def probe_study(study: Study, coco: str | None, memo: Memo | None = None) -> dict[str, Probe]:
    """By each slide's file."""
    memo, config = memo or Memo("slides", __name__), study.config
    settings = [config.patches, *([config.calibration.patches] if config.calibration else [])]
    icc = "apply" if any(patches.icc == "apply" for patches in settings) else "ignore"
    present = [] if study.from_features else [slide for slide in study.slides if os.path.exists(slide.file)]
    probes = probe_pixels(present, memo, lambda size: size == (config.patches.size,) * 2, icc)
    for slide in study.slides:
        probe = probes.get(slide.file) or Probe()
        errors = [*_absent(slide, study.makes_files), *probe.errors]
        probe = replace(probe, errors=errors, mpp=slide.mpp or probe.mpp)
        probes[slide.file] = with_shapes(probe, slide, coco, memo)
    memo.save()
    return probes
