"""Matched patches in either scanner's own orientation and scale.

Matching turns and rescales the second scan until it lies as the first does. A model that is live gets no such help, so
judging it on those patches would hide a scanner that is rotated or has another field of view.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from scanshift.base.rows.matched import RegistrationRow
from scanshift.slides.arrays import PixelStore
from scanshift.slides.grid import patch_extent
from scanshift.slides.matched_pixels import AFFINE, MatchedPixels
from scanshift.slides.matching import REGISTERED
from scanshift.slides.pixels import turned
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


def _own_affines(rows: pd.DataFrame, reader: SlideReader, patches: Patches) -> np.ndarray | None:
    """For each cell, the map to a patch of the second scan's own grid around the same spot. None if that is no change.

    As on that grid, a patch at the edge moves inwards. NaN where the scan is too small to hold one.
    """
    affine, extent = rows[AFFINE].to_numpy(float)[0].reshape(2, 3), float(rows["extent"].iloc[0])
    geometry = geometry_of(affine, (extent, patch_extent(reader, patches)), patches)
    if geometry.turn is None and geometry.zoom is None:
        return None
    linear = affine[:, :2] if geometry.turn is None else np.sqrt(abs(np.linalg.det(affine[:, :2]))) * np.eye(2)
    linear = linear * (geometry.zoom or 1)
    reach, corner = np.abs(linear).sum(axis=1) * extent / 2, np.array(reader.scanned.corner)
    first, last = corner + reach, corner + reader.scanned.size - reach
    if (first > last + 1).any():
        return np.full((len(rows), len(AFFINE)), np.nan)
    centres = rows[["x", "y"]].to_numpy(float) + extent / 2
    offsets = np.clip(apply(affine, centres), first, last) - centres @ linear.T
    return np.concatenate([np.broadcast_to(linear, (len(rows), 2, 2)), offsets[:, :, None]], axis=2).reshape(-1, 6)


def as_scanned(index: pd.DataFrame, moving: Cohort, patches: Patches) -> pd.DataFrame:
    """A matched index whose second patches keep their own scan's orientation and field of view.

    Parameters
    ----------
    index : as `slides.matching.register_cohorts` gives it. It is returned itself if every scan lies as the first's
    moving : the second scanner's slides

    Rows keep their labels. Those of a scan that is smaller than its own patch are left out.
    """
    own = index
    for path, rows in index.groupby("target_path", sort=False):
        slide = moving.slide_at(str(path))
        with SlideReader(slide.file, patches, slide.mpp) as reader:
            affines = _own_affines(rows, reader, patches)
        if affines is not None:
            own = index.copy() if own is index else own
            own.loc[rows.index, AFFINE] = affines
    return index if own is index else own.dropna(subset=AFFINE)


def held_out_as_scanned(pairs: MatchedPixels, index: pd.DataFrame) -> tuple[pd.DataFrame, MatchedPixels] | None:
    """The test rows of `index` and their patches, by `as_scanned`. None if `pairs` holds the same."""
    tested = index[index["split"] == "test"]
    own = as_scanned(tested, pairs.moving, pairs.patches)
    if own is tested:
        return None
    own = own.reset_index(drop=True)
    return own, MatchedPixels(own, pairs.fixed, pairs.moving, pairs.patches)
