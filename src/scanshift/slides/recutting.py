"""Matched patches in either scanner's own orientation and scale.

The matched store lays both scans as the first scanner does, but a model meets each scan as it was scanned.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from scanshift.base.rows.matched import RegistrationRow
from scanshift.slides.grid import patch_extent
from scanshift.slides.matching import REGISTERED
from scanshift.slides.pixels import PixelStore, turned
from scanshift.slides.reader import SlideReader
from scanshift.slides.registration import IDENTITY, apply, cut
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches

# Smaller differences are those of any two scans of a slide.
MIN_TURN = np.radians(2)
MIN_ZOOM = 0.02


class Frame(NamedTuple):
    """Whether patches take the second scanner's orientation, and its scale, in place of the first's."""

    turned: bool = False
    scaled: bool = False


Recut = dict[Frame, np.ndarray]  # 2 x N x H x W x 3: the first scanner's patches, and the second's


@dataclass(frozen=True)
class Geometry:
    """How the second scanner's patches lie on the first's slide. None where they lie as its own do."""

    affine: np.ndarray
    turn: np.ndarray | None
    zoom: float | None  # the field of view, over the first scanner's

    def effective(self, frame: Frame) -> Frame:
        return Frame(frame.turned and self.turn is not None, frame.scaled and self.zoom is not None)


def geometry_of(affine: np.ndarray, extents: tuple[float, float], patches: Patches) -> Geometry:
    """From the registration, and the side of a study's patch on each slide in level-0 pixels."""
    left, stretches, right = np.linalg.svd(affine[:, :2])
    turn = (left @ right).T
    zoom = extents[1] / (extents[0] * np.sqrt(stretches.prod()))
    # Patches that are turned at random have no orientation to differ in.
    is_turned = patches.orientation == "as_scanned" and np.abs(turn - np.eye(2)).max() > MIN_TURN
    return Geometry(affine, turn if is_turned else None, zoom if abs(zoom - 1) > MIN_ZOOM else None)


def _cut_pair(
    readers: list[SlideReader], geometry: Geometry, frame: Frame, cell: np.ndarray, size: int
) -> list[np.ndarray | None]:
    centre = cell[:2] + cell[2] / 2
    extent = cell[2] * geometry.zoom if frame.scaled and geometry.zoom else cell[2]
    turn = geometry.turn if frame.turned and geometry.turn is not None else np.eye(2)
    square, cuts = np.append(centre - extent / 2, extent), []
    for reader, affine in zip(readers, (IDENTITY, geometry.affine), strict=True):
        about_centre = np.column_stack([affine[:, :2] @ turn, apply(affine, centre - turn @ centre)])
        cuts.append(cut(reader, about_centre, square, size))
    return cuts


def _recut_slide(
    readers: list[SlideReader], affine: np.ndarray, cells: pd.DataFrame, stored: np.ndarray, patches: Patches
) -> tuple[Geometry, Recut, np.ndarray]:
    """The frames that differ on this slide, and which patches both scans reach in all of them."""
    geometry = geometry_of(affine, (cells["extent"].iloc[0], patch_extent(readers[1], patches)), patches)
    frames = {Frame(): stored}
    complete = np.ones(len(cells), dtype=bool)
    for frame in {geometry.effective(Frame(*flags)) for flags in product((False, True), repeat=2)} - {Frame()}:
        frames[frame] = np.zeros_like(stored)
        for row, cell in enumerate(cells[["x", "y", "extent"]].to_numpy(float)):
            for side, patch in enumerate(_cut_pair(readers, geometry, frame, cell, patches.size)):
                if patch is None:
                    complete[row] = False
                else:
                    frames[frame][side, row] = turned(patch, cells["turn"].iloc[row])
    return geometry, frames, complete


def stored_pairs(pairs: PixelStore, rows: np.ndarray) -> np.ndarray:
    """Rows of a matched index, as 2 x N x H x W x 3."""
    return np.stack([pairs[2 * rows], pairs[2 * rows + 1]])


def recut(
    index: pd.DataFrame,
    pairs: PixelStore,
    cohorts: tuple[Cohort, Cohort],
    registrations: Iterable[RegistrationRow],
    patches: Patches,
) -> tuple[pd.DataFrame, Recut]:
    """Some rows of a matched index in every frame that differs on some slide, and the rows that this leaves.

    The slides are read again, since a turned or wider patch reaches beyond the stored one.
    """
    found = {r["source_path"]: r for r in registrations if r["status"] == REGISTERED}
    slides, kept = [], []
    for path, cells in index.groupby("path", sort=False):
        row = found[str(path)]
        first, second = cohorts[0].slide_at(row["source_path"]), cohorts[1].slide_at(row["target_path"])
        affine = np.array([[row["a"], row["b"], row["c"]], [row["d"], row["e"], row["f"]]])
        stored = stored_pairs(pairs, cells.index.to_numpy())
        with SlideReader(first.file, patches, first.mpp) as a, SlideReader(second.file, patches, second.mpp) as b:
            geometry, frames, complete = _recut_slide([a, b], affine, cells, stored, patches)
        slides.append((geometry, {frame: pixels[:, complete] for frame, pixels in frames.items()}))
        kept.append(cells[complete])
    turns = {frame.turned for _, frames in slides for frame in frames}
    scales = {frame.scaled for _, frames in slides for frame in frames}
    return pd.concat(kept), {
        frame: np.concatenate([frames[geometry.effective(frame)] for geometry, frames in slides], axis=1)
        for frame in (Frame(*flags) for flags in product(turns, scales))
    }
