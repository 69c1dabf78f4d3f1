"""Whether a study's encoder gives the features of the user's own pipeline, on the same patches. It takes torch."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import aligned
from scanshift.models.backbones import Backbone
from scanshift.models.device import CPU
from scanshift.models.failures import LoadError
from scanshift.models.inference import run
from scanshift.models.loaders import open_network
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX
from scanshift.scores.feature_files import FeatureFile, read_features
from scanshift.scores.feature_folders import specimen_in
from scanshift.slides.grid import extent_of
from scanshift.slides.reader import SlideReader
from scanshift.study.networks import as_begun
from scanshift.study.presets import HALF, IMAGENET, Pooling
from scanshift.study.sheet import Slide

PATCHES = 16  # of each file
FEWEST_PATCHES = 4
MAX_FILES = 20
MIN_COSINE, MAX_GAP = 0.99, 0.15
SAME_AREA = 1.05
# Where pipelines usually differ, as an encoder's settings.
CHANGES: list[dict[str, Any]] = [
    *({"pooling": pooling.value} for pooling in Pooling),
    *({"mean": list(colours.mean), "std": list(colours.std)} for colours in (IMAGENET, HALF)),
    *({"crop": crop} for crop in (1.0, 0.9, 0.875)),
    *({"interpolation": name} for name in ("bilinear", "bicubic")),
    {"input_size": 224},
]


@dataclass(frozen=True)
class OwnPatches:
    """Some of one file's features, and the pixels at their coordinates."""

    file: FeatureFile
    pixels: np.ndarray
    extent: float  # in level-0 pixels
    studys_extent: int

    @property
    def same_area(self) -> bool:
        return 1 / SAME_AREA <= self.extent / self.studys_extent <= SAME_AREA


@dataclass(frozen=True)
class Likeness:
    cosine: float  # the median over patches
    lowest: float
    gap: float  # the median distance from a patch's own vector, as a share of that between two patches

    @classmethod
    def of(cls, ours: np.ndarray, theirs: np.ndarray) -> "Likeness":
        if ours.shape != theirs.shape:
            return cls(np.nan, np.nan, np.inf)
        cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
        gap = np.median(np.linalg.norm(ours - theirs, axis=1)) / np.median(pdist(theirs))
        return cls(float(np.median(cosines)), float(cosines.min()), float(gap))

    @property
    def agrees(self) -> bool:
        return self.cosine >= MIN_COSINE and self.gap <= MAX_GAP


@dataclass
class FeatureMatch:
    matched: list[str] = field(default_factory=list)  # the encoders that agree with every file
    lines: list[str] = field(default_factory=list)


def _slide_of(path: Path, slides: Sequence[Slide]) -> Slide:
    named = [slide for slide in slides if SLIDE_SUFFIX.sub("", Path(slide.file).name) == path.stem]
    named = named or [slide for slide in slides if slide.specimen == specimen_in(path.stem, slide.scanner)]
    if len(named) > 1:
        words = {part.casefold() for part in path.absolute().parts}
        named = [
            slide
            for slide in named
            if slide.scanner.casefold() in words or specimen_in(path.stem, slide.scanner) != path.stem
        ]
    if len(named) != 1:
        raise InputError(
            f"{path} is not of exactly one of the study's slides. Name it like its slide, and keep it below a folder "
            "that is named after its scanner."
        )
    return named[0]


def _places(file: FeatureFile, reader: SlideReader) -> tuple[np.ndarray, float]:
    """The patches' corners and their side, in level-0 pixels. Where the file states no side, its grid tells it."""
    assert file.coords is not None
    if file.coords_unit == "um" and not reader.mpp:
        raise InputError(f"{file.path} has coordinates in µm, and its slide no scale. Give the sheet's `mpp`.")
    scale = reader.mpp if reader.mpp and file.coords_unit == "um" else 1
    if file.extent:
        extent = file.extent
    elif file.tile_um and reader.mpp:
        extent = file.tile_um / reader.mpp
    elif file.patch_size and file.level is not None and file.level < len(reader.downsamples):
        extent = file.patch_size * reader.downsamples[int(file.level)]
    else:
        corners = np.asarray(read_features(file.path).coords) / scale
        steps = np.abs(np.diff(corners[np.lexsort(corners.T)], axis=0)).max(axis=1)
        sides, counts = np.unique(steps[steps > 0], return_counts=True)
        extent = float(sides[counts.argmax()])
    return file.coords / scale, extent


def _own_patches(path: Path, facts: StudyFacts) -> OwnPatches:
    file, slide = read_features(path, cap=PATCHES), _slide_of(path, facts.slides)
    if file.coords is None or len(np.unique(file.coords, axis=0)) < FEWEST_PATCHES:
        raise InputError(f"{path} needs {FEWEST_PATCHES} patches with coordinates. Of CLAM's files, give the .h5.")
    with SlideReader(slide.file, facts.patches, slide.mpp) as reader:
        corners, extent = _places(file, reader)
        if (corners < 0).any() or (corners >= reader.size).any():
            raise InputError(f"{path} has patches outside {slide.path}, so it is of another scan.")
        pixels = np.stack([reader.read_row([x], y, extent, facts.patches.size)[0] for x, y in corners.tolist()])
    return OwnPatches(file, pixels, extent, extent_of(facts[slide], facts.patches))


def _better_settings(encoder: Backbone, own: OwnPatches, scaling: str) -> tuple[dict[str, Any], Likeness]:
    """Takes the best of `CHANGES`, as long as one closes much of the gap."""

    def tried(settings: dict[str, Any]) -> Likeness:
        description = {key: value for key, value in encoder.description.items() if key != "margin" or not settings}
        with suppress(LoadError, RuntimeError, AssertionError):  # the network has no such tokens, or takes no such size
            changed = Backbone(description | settings, scaling, encoder.body)
            return Likeness.of(run(changed, own.pixels, CPU), own.file.features)
        return Likeness(np.nan, np.nan, np.inf)

    settings, best = dict[str, Any](), tried({})
    while not best.agrees:
        change, found = min(((change, tried(settings | change)) for change in CHANGES), key=lambda pair: pair[1].gap)
        if not found.gap < 0.9 * best.gap:
            break
        settings, best = settings | change, found
    return settings, best


def _advice(name: str, encoder: Backbone, own: OwnPatches, scaling: str) -> str:
    settings, found = _better_settings(encoder, own, scaling)
    if found.agrees:
        shown = ", ".join(f"{key}: {value}" for key, value in settings.items())
        return f"{name} agrees with {own.file.path.name} (cosine {found.cosine:.4f}) if you add {{{shown}}} to it."
    return (
        f"No usual change makes {name} agree with {own.file.path.name}. Check its weights, and that `patches.size`, "
        "`patches.icc` and any stain normalisation are those of your pipeline."
    )


def _areas(samples: Sequence[OwnPatches]) -> Iterator[str]:
    if others := [own for own in samples if not own.same_area]:
        yield (
            f"The patches of {listing(own.file.path.name for own in others)} cover {others[0].extent:.0f} level-0 "
            f"pixels, and the study's {others[0].studys_extent}. Set `patches.size` and `patches.mpp` to your "
            "pipeline's."
        )


def match_features(facts: StudyFacts, files: Sequence[Path]) -> FeatureMatch:
    """Encode a few patches of each file with each of the study's encoders, and compare."""
    if facts.study.from_features or not facts.config.encoders:
        raise InputError("--features compares files with a study's own encoding, so it needs slides and an encoder.")
    if len(files) > MAX_FILES:
        raise InputError(f"--features takes up to {MAX_FILES} files, and one for each scanner will do.")
    samples, scaling = [_own_patches(path, facts) for path in files], facts.config.pixel_scaling
    rows: list[list[object]] = [["encoder", "file", "cosine", "lowest", "gap", ""]]
    result, advice = FeatureMatch(), list(_areas(samples))
    for name, settings in facts.config.encoders.items():
        opened = open_network(as_begun(settings))
        encoder, unlike = Backbone(opened.description, scaling, opened.body), []
        for own in samples:
            ours, theirs = run(encoder, own.pixels, CPU), own.file.features
            found = Likeness.of(ours, theirs)
            if ours.shape == theirs.shape:
                figures = [f"{found.cosine:.4f}", f"{found.lowest:.4f}", f"{found.gap:.1%}"]
                rows.append([name, own.file.path, *figures, "agrees" if found.agrees else "differs"])
            else:
                rows.append([name, own.file.path, None, None, None, f"{ours.shape[1]} features, not {theirs.shape[1]}"])
            unlike += [] if found.agrees else [own]
        if unlike:
            advice.append(_advice(name, encoder, unlike[0], scaling))
        elif all(own.same_area for own in samples):
            result.matched.append(name)
    heading = f"\nYour features against the study's, on up to {PATCHES} patches of each file"
    verdict = f"These encoders give your features: {listing(result.matched)}."
    result.lines = [heading, *aligned(rows), *advice, verdict if result.matched else "No encoder gives your features."]
    return result
