"""Scoring slides' usable tissue as it is decoded: without blur, pen marks, and what a user's mask leaves out."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.base.rows.calibration import Filtered
from scanshift.slides.annotations import annotations_of
from scanshift.slides.appearance import grey, sharpness
from scanshift.slides.arrays import READ_BYTES
from scanshift.slides.maps import Area
from scanshift.slides.masks import placed_mask
from scanshift.slides.pictures import fitted
from scanshift.slides.pixels import read_patches
from scanshift.slides.read_ahead import PIECE, in_turn
from scanshift.slides.reader import SlideReader
from scanshift.slides.tiling import tile_slide
from scanshift.slides.tissue import mask_shares
from scanshift.study.calibration import Filter
from scanshift.study.hardware import count_cores
from scanshift.study.settings import Classes, Patches
from scanshift.study.sheet import Slide

MIN_USABLE = 0.5  # of a patch, in a user's mask

Inspected = tuple[np.ndarray, str | None]  # a patch, and its artefact


def pen_share(patch: np.ndarray) -> float:
    """H&E absorbs green most. Green and blue inks absorb red more, and black ink everything."""
    red, green, blue = cv2.split(np.ascontiguousarray(patch))
    black = np.maximum(np.maximum(red, green), blue) < 45
    inked = (cv2.subtract(green, red) > 25) | (cv2.subtract(blue, red) > 110) | black
    return np.count_nonzero(inked) / inked.size


def artefact(patch: np.ndarray, limits: Filter) -> str | None:
    if pen_share(patch) > limits.max_pen_share:
        return "pen"
    return "blurred" if sharpness(grey(patch)) < limits.min_sharpness else None


def read_mask(path: str, slide_size: tuple[int, int]) -> tuple[np.ndarray, float]:
    """An image that covers a whole slide at any scale, and the level-0 pixels in one of its own."""
    mask = placed_mask(path, slide_size, Area((0, 0), slide_size))
    return mask.values, mask.scale


@dataclass
class Scan:
    patches: Patches
    limits: Filter
    classes: Classes = field(default_factory=dict)
    coco: str | None = None
    pictured: int = 0  # how many slides leave a thumbnail
    side: int = 400  # of a thumbnail
    counts: list[Filtered] = field(default_factory=list)
    thumbnails: dict[str, tuple[Image.Image, Area]] = field(default_factory=dict)
    _kept: list[pd.DataFrame] = field(default_factory=list)
    threads: int = field(default_factory=count_cores)  # that decode a slide

    def _inspected(self, reader: SlideReader, slide: Slide, cells: pd.DataFrame) -> Iterator[Inspected]:
        def inspect(start: int) -> list[Inspected]:
            patches = read_patches(reader, cells.iloc[start : start + PIECE], self.patches.size)
            return [(patch, None if slide.mask else artefact(patch, self.limits)) for patch in patches]

        with ThreadPoolExecutor(self.threads) as pool:
            pieces = (pool.submit(inspect, start) for start in progress(range(0, len(cells), PIECE), slide.path))
            for piece in in_turn(pieces, 2 * self.threads):
                yield from piece

    def _usable(self, slide: Slide) -> Iterator[np.ndarray]:
        with SlideReader(slide.file, self.patches, slide.mpp) as reader:
            annotations = annotations_of(slide, self.coco, reader.origin)
            tiling = tile_slide(reader, self.patches, self.classes, annotations, slide.label, all_tissue=True)
            if tiling.thumbnail is not None and len(self.thumbnails) < self.pictured:
                self.thumbnails[slide.path] = fitted(tiling.thumbnail, self.side), tiling.area
            tissue = tiling.dropped == ""
            if slide.mask:
                mask, scale, (left, top) = placed_mask(slide.mask, reader.size, reader.scanned)
                shares = mask_shares(mask > 0, scale, tiling.xs - left, tiling.ys - top, tiling.extent)
                tiling.dropped[tissue & (shares < MIN_USABLE)] = "masked"
            cells, faults = pd.DataFrame(tiling.cells(self.classes)), []
            for patch, fault in self._inspected(reader, slide, cells):
                faults.append(fault)
                if not fault:
                    yield patch
        found = Counter(faults)
        dropped: Filtered = {"blurred": found["blurred"], "pen": found["pen"], "masked": int(tissue.sum()) - len(cells)}
        self.counts.append({"path": slide.path, "patches": int(tissue.sum()), "kept": found[None], **dropped})
        kept = cells[np.array([not fault for fault in faults], dtype=bool)]
        self._kept.append(kept.assign(path=slide.path, specimen=slide.specimen, unit=slide.unit))

    def score(
        self, slides: Sequence[Slide], networks: Mapping[str, Callable[[np.ndarray], np.ndarray]]
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The patches that were kept, and each network's outputs on them. A batch may span slides."""
        stream = (patch for slide in progress(slides, "scoring slides") for patch in self._usable(slide))
        parts: dict[str, list[np.ndarray]] = {name: [] for name in networks}
        size = max(1, READ_BYTES // (3 * self.patches.size**2))
        with ThreadPoolExecutor(1) as pool:  # reads on, and searches the next slide for tissue, while the networks run
            for pixels in in_turn((pool.submit(lambda: np.array(list(islice(stream, size)))) for _ in count()), 1):
                if not len(pixels):
                    break
                for name, network in networks.items():
                    parts[name].append(network(pixels))
        if not any(parts.values()):
            found = ", ".join(f"{sum(row[key] for row in self.counts)} {key}" for key in ("blurred", "pen", "masked"))
            raise InputError(f"No usable tissue was found in {listing(s.path for s in slides)} (dropped: {found}).")
        return pd.concat(self._kept, ignore_index=True), {name: np.concatenate(own) for name, own in parts.items()}
