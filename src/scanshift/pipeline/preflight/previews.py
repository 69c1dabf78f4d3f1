"""Images that lie among slides and are none: masks, thumbnails, labels, and pictures of a program's results."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import prod
from pathlib import Path

import numpy as np

from scanshift.base.errors import InputError
from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX, Reason
from scanshift.pipeline.preflight.probes import Probe
from scanshift.slides.reader import SlideReader

MASKS = {"mask", "masks", "segmentation", "segmentations"}
RESULTS = {"heatmap", "heatmaps", "overlay", "overlays", "stitches", "contours", "visualization"}
THUMBNAILS = {"thumb", "thumbs", "thumbnail", "thumbnails", "overview", "overviews", "preview", "previews"}
# These also name classes (`label_1`, and a macrometastasis), so they count only at the end of a name.
LAST_WORDS = {"label", "labels", "macro"}
PLAIN_SUFFIX = re.compile(r"\.(tiff?|btf|tf[28]|png|jpe?g|jp2|j2k|bmp|webp)$", re.I)  # any program may write these
MAX_PREVIEW_PIXELS = 25_000_000
MAX_PREVIEW_SHARE = 0.1  # of its slide's pixels
MAX_MASK_VALUES = 16
LOOKED_AT = 64  # pixels across and down, of an image that may be a mask


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _by_name(relative: Path, probe: Probe, meant: Collection[str]) -> Reason | None:
    own = words(SLIDE_SUFFIX.sub("", relative.name))
    folders = [word for part in relative.parent.parts for word in words(part)[-1:]]
    said = {*own, *folders}.difference(meant)
    if said & MASKS:
        return Reason.MASK
    if said & RESULTS:
        return Reason.OUTPUT
    last = {*own[-1:], *(set(folders) - {"macro"})}.difference(meant)
    if (said & THUMBNAILS or last & LAST_WORDS) and prod(probe.size) <= MAX_PREVIEW_PIXELS:
        return Reason.PREVIEW
    return None


def _has_few_values(path: Path) -> bool:
    """Pixels are picked, and not averaged, which would add values along a mask's edges."""
    try:
        with SlideReader(str(path)) as reader:
            downsample = reader.downsamples[-1]
            if prod(reader.scanned.size) > MAX_PREVIEW_PIXELS * downsample**2:
                return False
            pixels = reader.thumbnail(downsample)[0]
    except InputError:
        return False
    down, across = (max(1, side // LOOKED_AT) for side in pixels.shape[:2])
    return len(np.unique(pixels[::down, ::across].reshape(-1, 3), axis=0)) <= MAX_MASK_VALUES


def _starts(path: Path) -> list[str]:
    """`a_b.c.png` gives `a`, `a_b` and `a_b.c`."""
    return [path.name[: mark.start()] for mark in re.finditer(r"[_ .-]", path.name)]


def non_slides(
    probes: Mapping[Path, Probe], folder: Path, meant: Mapping[Path, Collection[str]]
) -> Iterator[tuple[Path, Reason]]:
    """`meant` are the words in each path that the user's pattern spells out, or gives as a label."""
    by_stem = defaultdict(list)
    for path in probes:
        by_stem[path.parent, SLIDE_SUFFIX.sub("", path.name)].append(path)
    for path, probe in probes.items():
        if not PLAIN_SUFFIX.search(path.name):
            continue
        namesakes = [other for start in _starts(path) for other in by_stem.get((path.parent, start), [])]
        largest = max((prod(probes[other].size) for other in namesakes if other.suffix != path.suffix), default=0)
        if reason := _by_name(path.relative_to(folder), probe, meant[path]):
            yield path, reason
        elif probe.grey and _has_few_values(path):
            yield path, Reason.MASK
        elif 0 < prod(probe.size) < min(MAX_PREVIEW_PIXELS, MAX_PREVIEW_SHARE * largest):
            yield path, Reason.PREVIEW
