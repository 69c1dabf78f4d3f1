"""Affine maps between two scans of one specimen. A map is 2 x 3, from level-0 pixels to level-0 pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from scanshift.slides.annotations import Shape
from scanshift.slides.appearance import grey
from scanshift.slides.maps import Area
from scanshift.slides.reader import SlideReader
from scanshift.slides.tissue import tissue_mask
from scanshift.study.settings import Patches

IDENTITY = np.eye(2, 3)
FEATURE_SIDE = 1200
STAINED = Patches().tissue_threshold  # where a caller gives no study's own
DUST = 0.01  # share of the stained pixels that may lie outside the tissue on each side
MAX_FEATURES = 6000
MIN_INLIERS = 12
MIN_CORRELATION = 0.4  # of two patches that show the same tissue
MAX_SKEW = 1.25  # a scanner does not stretch one axis more than this against the other
SNAP_PIXELS = 0.5


@dataclass(frozen=True)
class Registration:
    method: str
    affine: np.ndarray
    residual: float  # median offset left between matched patches, in patch pixels


def apply(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ affine[:, :2].T + affine[:, 2]


def fit_affine(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """Least squares. None where the points are too few or in a line, or the map is not one between scans."""
    if len(fixed) < 3:
        return None
    spread = np.linalg.svd(fixed - fixed.mean(axis=0), compute_uv=False)
    if spread[1] <= 0.02 * spread[0]:
        return None
    return _plausible(np.linalg.lstsq(np.column_stack([fixed, np.ones(len(fixed))]), moving)[0].T)


def _plausible(affine: np.ndarray) -> np.ndarray | None:
    most, least = np.linalg.svd(affine[:, :2], compute_uv=False)
    return affine if least > 0.02 and most < min(50, MAX_SKEW * least) else None


def from_polygons(fixed: Sequence[Shape], moving: Sequence[Shape]) -> np.ndarray | None:
    """Polygons correspond in file order: by their vertices where those are as many, else by their centroids."""
    if not fixed or [shape.names[0] for shape in fixed] != [shape.names[0] for shape in moving]:
        return None
    centroids = [np.array([shape.geometry.centroid.coords[0] for shape in side]) for side in (fixed, moving)]
    # Some formats repeat an outline's first point at its end.
    outlines = [
        [shapely.get_coordinates(shapely.remove_repeated_points(shape.geometry)) for shape in pair]
        for pair in zip(fixed, moving, strict=True)
    ]
    candidates = [centroids]
    if alike := [(a, b) for a, b in outlines if a.shape == b.shape]:
        candidates.insert(0, [np.concatenate(side) for side in zip(*alike, strict=True)])
    for a, b in candidates:
        affine = fit_affine(a, b)
        if affine is not None and np.median(np.linalg.norm(apply(affine, a) - b, axis=1)) < 0.01 * np.ptp(b):
            return affine
    return None


def normalised(image: np.ndarray) -> np.ndarray:
    """Grey, with tissue bright and its contrast stretched, whatever the scanner's colours."""
    darkness = 1 - grey(image)
    low, high = np.quantile(darkness[::2, ::2], [0.1, 0.998])
    return (255 * ((darkness - low) / max(high - low, 1e-3)).clip(0, 1)).astype(np.uint8)


def _keypoints(image: np.ndarray, scale: float, *, mirror: bool = False) -> tuple[np.ndarray, np.ndarray]:
    sift = cv2.SIFT.create(MAX_FEATURES, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(np.ascontiguousarray(image[:, ::-1] if mirror else image), None)
    points = np.array([point.pt for point in found]).reshape(-1, 2) + 0.5
    if mirror:
        points[:, 0] = image.shape[1] - points[:, 0]
    return points * scale, descriptors


def _tissue_view(reader: SlideReader, threshold: float) -> tuple[np.ndarray, float, np.ndarray]:
    """A thumbnail with its scale and corner. Tissue that is small on its glass is read again, closer."""
    (image, scale), corner = reader.overview(FEATURE_SIDE), np.array(reader.scanned.corner)
    stained = np.argwhere(tissue_mask(image, threshold, 0))[:, ::-1]
    if len(stained):
        low, high = np.quantile(stained, [DUST, 1 - DUST], axis=0)
        margin = (high - low).max() / 4 + 1
        start, end = (
            np.clip(edge * scale, 0, reader.scanned.size).astype(int) for edge in (low - margin, high + margin)
        )
        if 2 * (side := (end - start).max()) < max(reader.scanned.size):
            area = Area(tuple((corner + start).tolist()), tuple((end - start).tolist()))
            return *reader.thumbnail(side / FEATURE_SIDE, area), corner + start
    return image, scale, corner


def from_features(fixed: SlideReader, moving: SlideReader, tissue_threshold: float = STAINED) -> Iterator[np.ndarray]:
    """Maps from SIFT features of the thumbnails, at any rotation: first as they are, then mirrored."""
    image, scale, corner = _tissue_view(fixed, tissue_threshold)
    other, other_scale, other_corner = _tissue_view(moving, tissue_threshold)
    other = normalised(other)
    points, descriptors = _keypoints(normalised(image), scale)
    for mirror in (False, True):
        others, other_descriptors = _keypoints(other, other_scale, mirror=mirror)
        if min(len(points), len(others)) < MIN_INLIERS:
            return
        nearest = cv2.BFMatcher().knnMatch(descriptors, other_descriptors, k=2)
        clear = np.array([(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < 0.8 * b.distance])
        if len(clear) >= MIN_INLIERS:
            pairs = points[clear[:, 0]] + corner, others[clear[:, 1]] + other_corner
            affine, inliers = cv2.estimateAffine2D(*pairs, ransacReprojThreshold=2 * other_scale, maxIters=20000)
            if affine is not None and inliers.sum() >= MIN_INLIERS and _plausible(affine) is not None:
                yield affine


def cut(reader: SlideReader, affine: np.ndarray, cell: np.ndarray, size: int) -> np.ndarray | None:
    """The tissue of the other scan's cell (x, y, extent), laid as it lies there. None if it was not scanned."""
    corners = apply(affine, cell[:2] + cell[2] * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    scale = math.sqrt(abs(np.linalg.det(affine[:, :2])))
    side, turn = cell[2] * scale, affine[:, :2] / scale
    within = corners - reader.scanned.corner
    if (within < -side / size).any() or (within > np.array(reader.scanned.size) + side / size).any():
        return None
    wide = math.ceil(size * np.abs(turn).sum(axis=1).max()) + 8
    if np.abs(turn - turn.round()).max() * size / 2 <= SNAP_PIXELS:
        # A quarter turn needs no interpolation, whose blur would pass for scanner shift.
        turn, wide = turn.round(), size
    left, top = corners.mean(axis=0) - side * wide / size / 2
    square = reader.read_row([left], top, side * wide / size, wide)[0]
    to_square = np.column_stack([turn, (wide - 1) / 2 - turn @ np.full(2, (size - 1) / 2)])
    flags = (cv2.INTER_NEAREST if wide == size else cv2.INTER_LANCZOS4) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        np.ascontiguousarray(square), to_square, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT
    )


def offset(patch: np.ndarray, other: np.ndarray | None) -> np.ndarray:
    """Where `patch`'s centre lies in `other`, less where it should, in pixels. NaN if the two do not correlate."""
    if other is None:
        return np.full(2, np.nan)
    margin = len(patch) // 5
    image, template = (cv2.GaussianBlur(grey(p), (0, 0), 1) for p in (other, patch))
    scores = cv2.matchTemplate(image, template[margin:-margin, margin:-margin], cv2.TM_CCOEFF_NORMED)
    y, x = np.unravel_index(scores.argmax(), scores.shape)
    if scores[y, x] < MIN_CORRELATION or not (0 < x < 2 * margin and 0 < y < 2 * margin):
        return np.full(2, np.nan)
    peaks = [
        (low - high) / (2 * (low + high - 2 * top) - 1e-9)
        for low, top, high in (scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x])
    ]
    return np.array([x, y]) - margin + peaks


def refine(
    method: str, affine: np.ndarray, cells: np.ndarray, patches: Sequence[np.ndarray], moving: SlideReader
) -> Registration:
    """Check a map against the tissue at the patches' own resolution, and correct it where it is off."""
    size = len(patches[0])

    def check(candidate: np.ndarray) -> tuple[Registration, np.ndarray]:
        others = [cut(moving, candidate, cell, size) for cell in cells]
        offsets = np.array([offset(patch, other) for patch, other in zip(patches, others, strict=True)])
        # A patch that finds no partner counts as infinitely far off, unless the other scan does not reach it.
        errors = np.nan_to_num(np.linalg.norm(offsets, axis=1), nan=np.inf)[[other is not None for other in others]]
        return Registration(method, candidate, float(np.median(errors)) if len(errors) else np.inf), offsets

    first, offsets = check(affine)
    found = np.isfinite(offsets[:, 0])
    if first.residual <= 0.25 or not found.any():
        return first
    centres = cells[found, :2] + cells[found, 2:] / 2
    targets = apply(affine, centres + offsets[found] * cells[found, 2:] / size)
    typical = np.linalg.norm(offsets[found] - np.median(offsets[found], axis=0), axis=1)
    near = typical <= max(1, 3 * np.median(typical))
    better = fit_affine(centres[near], targets[near]) if near.sum() >= 6 else None
    if better is None:
        better = affine + np.column_stack([np.zeros((2, 2)), np.median(targets - apply(affine, centres), axis=0)])
    return min(first, check(better)[0], key=lambda registration: registration.residual)
