"""Small pictures that jobs hand on to the report."""

import base64
import io
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd
from PIL import Image

from scanshift.base.palette import class_colour
from scanshift.base.rows.attachments import Picture, PictureAbout
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings
from scanshift.slides.arrays import PixelStore
from scanshift.slides.grid import Tiling
from scanshift.slides.maps import Area, with_cells

SIDE = 400
SHOWN = 8  # patches in a row
MAX_DRAWN_CELLS = 120  # across; a finer grid would hide the slide


def picture(kind: str, image: np.ndarray | Image.Image, **about: Unpack[PictureAbout]) -> Picture:
    image = image if isinstance(image, Image.Image) else Image.fromarray(np.ascontiguousarray(image))
    stream = io.BytesIO()
    image.convert("RGB").save(stream, "JPEG", quality=85, subsampling=0)
    return {"kind": kind, **about, "jpeg": base64.b64encode(stream.getvalue()).decode()}


def fitted(pixels: np.ndarray, side: int = SIDE) -> Image.Image:
    image = Image.fromarray(pixels)
    factor = side / max(image.size)
    return image.resize((max(1, round(image.width * factor)), max(1, round(image.height * factor))))


def mosaic(rows: Sequence[Sequence[np.ndarray] | np.ndarray], side: int = 96, gap: int = 2) -> Image.Image:
    sheet = Image.new("RGB", (max(map(len, rows)) * (side + gap) - gap, len(rows) * (side + gap) - gap), "white")
    for i, row in enumerate(rows):
        for j, patch in enumerate(row):
            sheet.paste(fitted(np.ascontiguousarray(patch), side), (j * (side + gap), i * (side + gap)))
    return sheet


def tiling_pictures(tiling: Tiling) -> dict[str, Image.Image]:
    """The slide, its tissue mask, and the grid with the kept patches in their classes' colours."""
    assert tiling.thumbnail is not None and tiling.tissue is not None
    slide = fitted(tiling.thumbnail)
    boxes, codes = tiling.kept()
    fills = (f"{class_colour(code)}50" for code in codes)
    gridded = with_cells(slide, tiling.area, boxes, fills, outlined=max(tiling.labels.shape) <= MAX_DRAWN_CELLS)
    return {"slide": slide, "tissue": fitted(tiling.tissue.astype(np.uint8) * 255), "grid": gridded}


def heat_map(thumbnail: Image.Image, shown: Area, cells: pd.DataFrame, logits: np.ndarray) -> Image.Image:
    """Each patch in its predicted class's colour, the stronger the higher its score."""
    scores = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    codes = logits.argmax(axis=1)
    fills = (f"{class_colour(code)}{round(120 * score):02x}" for code, score in zip(codes, scores, strict=True))
    return with_cells(thumbnail.convert("L"), shown, cells[["x", "y", "extent"]].to_numpy(), fills, outlined=False)


def gallery(index: pd.DataFrame, pixels: PixelStore) -> Findings:
    """A row of random patches for each class."""
    rows = index.groupby(index["label"].fillna("")).indices
    return {
        "pictures": [
            picture("patches", mosaic([pixels[subset(own, SHOWN)]]), scanner=index["scanner"].iloc[0], title=label)
            for label, own in rows.items()
        ]
    }
