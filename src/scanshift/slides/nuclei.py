"""Nuclei of a patch, found here or given by the user, and their size and texture."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from scanshift.base.errors import InputError
from scanshift.slides.appearance import grey
from scanshift.slides.masks import placed_mask
from scanshift.slides.pixels import turned
from scanshift.slides.reader import SlideReader
from scanshift.study.coco import load_json
from scanshift.study.sheet import Slide

# Optical densities of haematoxylin, eosin and DAB in R, G and B (Ruifrok and Johnston 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
FEATURES = (
    "nucleus area",
    "angular second moment",
    "contrast",
    "correlation",
    "variance",
    "inverse difference moment",
    "sum average",
    "sum variance",
    "sum entropy",
    "entropy",
    "difference variance",
    "difference entropy",
    "information correlation 1",
    "information correlation 2",
)
GREY_LEVELS = 64
MIN_AREA = 4  # pixels
MIN_STAIN = 0.02  # the least range of haematoxylin in a patch that has nuclei

Cutter = Callable[[int, int, int], np.ndarray]


def segment(patch: np.ndarray) -> np.ndarray:
    """A number for each nucleus: Otsu's threshold on haematoxylin, with touching nuclei split by a watershed."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu
    from skimage.segmentation import watershed

    stain = cv2.GaussianBlur(-np.log((patch + 1.0) / 256) @ np.linalg.inv(STAINS)[:, 0], (0, 0), 0.7)
    mask = stain > threshold_otsu(stain)
    if np.ptp(stain) < MIN_STAIN or not mask.any():
        return np.zeros(mask.shape, dtype=int)
    depth = cv2.GaussianBlur(ndimage.distance_transform_edt(mask), (0, 0), 1)
    reach = 2 * round(2 * np.median(depth[mask])) + 1  # about a nucleus's width, whatever the magnification
    peaks = (depth == ndimage.maximum_filter(depth, max(3, reach))) & mask
    nuclei = watershed(-depth, ndimage.label(peaks, np.ones((3, 3)))[0], mask=mask)
    return np.where(np.bincount(nuclei.ravel())[nuclei] >= MIN_AREA, nuclei, 0)


def nuclear_features(patch: np.ndarray, nuclei: np.ndarray) -> list[float]:
    """The mean area in pixels, and Haralick's 13 features of the pixels inside nuclei. NaN without nuclei."""
    from mahotas.features import haralick

    inside = nuclei > 0
    levels = (1 + grey(patch) * (GREY_LEVELS - 1)).astype(np.uint8) * inside
    try:
        texture = haralick(levels, ignore_zeros=True, return_mean=True)
    except ValueError:  # no two pixels of nuclei are neighbours in some direction
        return [np.nan] * len(FEATURES)
    return [inside.sum() / len(np.unique(nuclei[inside])), *texture]


def _from_image(path: str, reader: SlideReader, size: int) -> Cutter:
    """Numbered nuclei, or a binary mask, of the slide or its scanned area at any scale."""
    from scipy import ndimage

    mask, scale, (left, top) = placed_mask(path, reader.size, reader.scanned)
    mask = ndimage.label(mask)[0] if not ((mask > 0) & (mask < mask.max())).any() else mask

    def cut(x: int, y: int, extent: int) -> np.ndarray:
        steps = (np.arange(size) + 0.5) * extent / size
        rows, columns = (((start + steps) / scale).astype(int) for start in (y - top, x - left))
        return mask[np.ix_(rows.clip(max=mask.shape[0] - 1), columns.clip(max=mask.shape[1] - 1))]

    return cut


def _from_hovernet(path: str, mpp: float | None, size: int) -> Cutter:
    """Contours count pixels at the magnification `mag`, of which 10x is about 1 µm/px."""
    content = load_json(path)
    try:
        scale = 2 ** round(np.log2(10 / content["mag"] / mpp)) if content.get("mag") and mpp else 1
        contours = [scale * np.array(entry["contour"], float).reshape(-1, 2) for entry in content["nuc"].values()]
        corners = np.array([contour[0] for contour in contours]).reshape(-1, 2)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is not HoVer-Net's JSON ({type(error).__name__}: {error}).") from None

    def cut(x: int, y: int, extent: int) -> np.ndarray:
        nuclei = np.zeros((size, size), dtype=np.int32)
        near = (np.abs(corners - [x + extent / 2, y + extent / 2]) < extent).all(axis=1)
        for number in np.flatnonzero(near).tolist():
            cv2.fillPoly(nuclei, [np.rint((contours[number] - [x, y]) * size / extent).astype(np.int32)], number + 1)
        return nuclei

    return cut


def given_nuclei(cells: pd.DataFrame, slides: Sequence[Slide], size: int) -> Iterator[np.ndarray]:
    """The user's nuclei for each patch of an index, in its order."""
    by_path = {slide.path: slide for slide in slides}
    for path, own in cells.groupby("path", sort=False):
        slide = by_path[str(path)]
        assert slide.nuclei
        with SlideReader(slide.file, mpp=slide.mpp) as reader:
            if Path(slide.nuclei).suffix.lower() == ".json":
                cut = _from_hovernet(slide.nuclei, reader.mpp, size)
            else:
                cut = _from_image(slide.nuclei, reader, size)
        for x, y, extent, turn in own[["x", "y", "extent", "turn"]].to_numpy().tolist():
            yield turned(cut(x, y, extent), turn)
