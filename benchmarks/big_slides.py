"""Generated JPEG slides at 0.25 µm/px, and the plain loader that speeds are held against.

The tiles are in random order, so the slides serve only to measure speed.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import openslide
import pandas as pd
import tifffile
from PIL import Image

from scanshift.demo.tissue import section
from scanshift.slides.grid import grid
from scanshift.slides.pixels import SlidePixels
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import vendors

TILE, MPP, PATCHES = 256, 0.2525, Patches(size=224, mpp=0.5)
EXTENT = round(224 * 0.5 / MPP)


@cache
def tissue() -> np.ndarray:
    """1,024 px of it, with a camera's noise."""
    pixels = cv2.resize(section("0", 1500, ["SCC"]).pixels[494:1006, 494:1006], None, fx=2, fy=2)
    return np.clip(pixels + np.random.default_rng(0).normal(0, 5, pixels.shape), 0, 255).astype(np.uint8)


def jpeg_tiles(side: int) -> Iterator[bytes]:
    rng = np.random.default_rng(side)
    crops = (np.ascontiguousarray(tissue()[y : y + TILE, x : x + TILE]) for y, x in rng.integers(0, 768, (300, 2)))
    tiles = [imagecodecs.jpeg8_encode(crop, 80, subsampling="420") for crop in crops]
    return (tiles[number] for number in rng.integers(0, len(tiles), (-(-side // TILE)) ** 2))


def write_slide(path: Path, side: int) -> Path:
    """In the format of its suffix: svs, tif, dcm, mrxs or ndpi. The last two are held in memory whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".dcm":
        vendors.write_dicom_frames(path, list(jpeg_tiles(side)), (side, side), TILE, mpp=MPP)
    elif path.suffix == ".mrxs":
        vendors.write_mrxs(path, np.tile(tissue(), (side // 1024, side // 1024, 1)), (0, 0), (side, side), MPP, TILE)
    elif path.suffix == ".ndpi":
        vendors.write_ndpi(path, np.tile(tissue(), (side // 1024, side // 1024, 1)), MPP)
    else:
        stated = {"description": f"Aperio Image Library v12\r\nJPEG/RGB Q=80|AppMag = 40|MPP = {MPP}"}
        if path.suffix != ".svs":
            stated = {"resolution": (1e4 / MPP,) * 2, "resolutionunit": "centimeter"}
        layout = {"dtype": "u1", "tile": (TILE, TILE), "compression": "jpeg", "photometric": "ycbcr", "metadata": None}
        with tifffile.TiffWriter(path, bigtiff=True) as file:
            for own in (side, side // 4, side // 16):
                is_level = own < side and path.suffix != ".svs"
                file.write(jpeg_tiles(own), shape=(own, own, 3), subfiletype=int(is_level), **layout, **stated)
    return path


def index_of(paths: list[Path], side: int) -> pd.DataFrame:
    """Every patch of each slide."""
    ys, xs = (axis.ravel() for axis in np.meshgrid(grid(side, EXTENT), grid(side, EXTENT), indexing="ij"))
    cells = pd.DataFrame({"x": xs, "y": ys, "extent": EXTENT, "turn": 0})
    return pd.concat([cells.assign(path=str(path), specimen=path.name) for path in paths], ignore_index=True)


def stream_of(index: pd.DataFrame, patches: Patches = PATCHES) -> SlidePixels:
    slides = tuple(Slide(path, path, "scanner", path, path, "test") for path in index["path"].unique())
    return SlidePixels(index, Cohort("scanner", slides, None, ""), patches)


class PlainLoader:
    """OpenSlide's `read_region` and a bilinear resize for each patch. It serves as a torch dataset."""

    def __init__(self, index: pd.DataFrame) -> None:
        self.cells, self.slides = index[["path", "x", "y"]].to_numpy().tolist(), {}

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, row: int) -> np.ndarray:
        path, x, y = self.cells[row]
        if path not in self.slides:
            self.slides[path] = openslide.OpenSlide(path)
        region = self.slides[path].read_region((x, y), 0, (EXTENT, EXTENT)).convert("RGB")
        return np.array(region.resize((PATCHES.size, PATCHES.size), Image.Resampling.BILINEAR))
