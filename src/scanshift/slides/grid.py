"""Where a slide's patches lie, and how large they are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_high
from typing import Protocol

import numpy as np

from scanshift.base.digests import digest
from scanshift.base.errors import InputError
from scanshift.slides.maps import Area
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Classes, Patches
from scanshift.study.sheet import Slide

MAX_CELLS = 20_000_000
SCALE_SAMPLE = 15  # slides of a scanner whose headers settle `mpp: auto`


class Header(Protocol):
    """What an open slide and the checks' record of one both tell."""

    size: tuple[int, int]
    mpp: float | None


@dataclass
class Tiling:
    """A slide's grid. Arrays are rows by columns."""

    area: Area  # that the grid and the thumbnail cover
    xs: np.ndarray
    ys: np.ndarray
    extent: int
    labels: np.ndarray
    dropped: np.ndarray  # a reason, or "" for a patch that is kept
    thumbnail: np.ndarray | None = None
    tissue: np.ndarray | None = None
    scale: float = 1.0  # level-0 pixels in one of the thumbnail

    def kept(self) -> tuple[np.ndarray, np.ndarray]:
        """The patches that were not dropped: rows of x, y and extent, and the number of each one's class."""
        rows, columns = np.nonzero(self.dropped == "")
        boxes = np.column_stack([self.xs[columns], self.ys[rows], np.full(len(rows), self.extent)])
        return boxes, self.labels[rows, columns]

    def cells(self, classes: Classes) -> dict[str, np.ndarray]:
        """The patches that were not dropped, as the columns of an index."""
        boxes, codes = self.kept()
        x, y, extent = boxes.T
        return {"x": x, "y": y, "extent": extent, "label": np.array([*classes, None], dtype=object)[codes]}


def positions(length: int, extent: int) -> int:
    return -(-length // extent) if length >= extent else 0


def grid(length: int, extent: int) -> np.ndarray:
    """Starts of the fewest patches that cover `length`, with their overlap spread evenly."""
    return np.rint(np.linspace(0, length - extent, positions(length, extent))).astype(np.int64)


def is_precut(slide: Header, patches: Patches) -> bool:
    return tuple(slide.size) == (patches.size, patches.size)


def extent_of(slide: Header, patches: Patches) -> int:
    """A patch's side in level-0 pixels. A slide of unknown scale counts as native."""
    if not patches.mpp or not slide.mpp or is_precut(slide, patches):
        return patches.size
    return max(1, round(patches.size * float(patches.mpp) / slide.mpp))


def patch_extent(reader: SlideReader, patches: Patches) -> int:
    """As `extent_of`, but refuses a slide that cannot be cut at the study's scale."""
    if patches.mpp is None or is_precut(reader, patches):
        return patches.size
    if reader.mpp is None:
        raise InputError(
            f"The slide {reader.path} states no believable µm per pixel. "
            "Give it in the sheet's `mpp` column, or keep native pixels with `patches: {mpp: null}`."
        )
    extent = extent_of(reader, patches)
    if reader.scanned.size[0] * reader.scanned.size[1] > MAX_CELLS * extent**2:
        raise InputError(f"At {patches.mpp} µm/px, {reader.path} has more than the limit of {MAX_CELLS:,} patches.")
    return extent


def with_scale(patches: Patches, slides: Iterable[Slide]) -> Patches:
    """Settle `mpp: auto` on the coarsest scanner, so that none is upsampled."""
    if patches.mpp != "auto":
        return patches
    by_scanner: dict[str, list[Slide]] = defaultdict(list)
    for slide in slides:
        by_scanner[slide.scanner].append(slide)
    scales = [_usual_mpp(own) for own in by_scanner.values()]
    known = [scale for scale in scales if scale]
    mpp = round(max(known), 4) if known and len(known) == len(scales) else None
    return patches.model_copy(update={"mpp": mpp})


def _usual_mpp(slides: list[Slide]) -> float | None:
    """The scale of most of a scanner's slides, or else their median to two digits. One odd slide moves neither."""
    sampled = sorted(slides[1:], key=lambda slide: digest(slide.path))[: SCALE_SAMPLE - 1]
    stated = list(_stated_mpps([slides[0], *sampled]))
    if not stated or not stated[0]:
        return None
    known = [round(scale, 4) for scale in stated if scale]
    median = median_high(known)
    return median if 2 * known.count(median) > len(known) else float(f"{median:.2g}")


def _stated_mpps(slides: list[Slide]) -> Iterator[float | None]:
    for slide in slides:
        if slide.mpp:
            yield slide.mpp
            continue
        # A file that cannot be opened is reported, with all other faults, by the checks.
        with suppress(InputError), SlideReader(slide.file) as reader:
            yield reader.mpp
