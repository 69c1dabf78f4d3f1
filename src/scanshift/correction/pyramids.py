"""A pyramid of tiles in a TIFF, written in memory that does not grow with the slide.

As OME-TIFF its reduced levels are sub-images, which Bio-Formats reads and OpenSlide does not. As plain TIFF it is laid
out as an SVS, the one layout from which OpenSlide takes the levels, the scale and the magnification.
"""

import math
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import tifffile

from scanshift.base.storage import whole
from scanshift.correction.marks import SOFTWARE

TILE = 512
HALF = TILE // 2
TILES_AT_ONCE = 8
THUMBNAIL = 1024  # pixels on its longer side, roughly
OBJECTIVES = (5, 10, 20, 40, 80)
COMPRESSIONS: dict[str, dict[str, Any]] = {
    "lossless": {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": True},
    "jpeg": {"compression": "jpeg", "compressionargs": {"level": 95}, "subsampling": (1, 1)},
}

Size = tuple[int, int]  # width and height


def tiles_in(size: Size) -> Size:
    return math.ceil(size[0] / TILE), math.ceil(size[1] / TILE)


def _level_sizes(size: Size) -> list[Size]:
    sizes = [size]
    while max(sizes[-1]) > TILE:
        sizes.append((math.ceil(sizes[-1][0] / 2), math.ceil(sizes[-1][1] / 2)))
    return sizes


def _spilling(tiles: Iterable[np.ndarray], halves: IO[bytes]) -> Iterator[np.ndarray]:
    """Pass tiles on, and keep each at half its size on disk, for the next level."""
    for tile in tiles:
        tile = np.ascontiguousarray(tile)
        halves.write(cv2.resize(tile, (HALF, HALF), interpolation=cv2.INTER_AREA).data)
        yield tile


def _from_halves(halves: IO[bytes], finer: Size) -> Iterator[np.ndarray]:
    across, down = tiles_in(finer)

    def quarter(row: int, column: int) -> np.ndarray:
        halves.seek((min(row, down - 1) * across + min(column, across - 1)) * HALF * HALF * 3)
        pixels = np.frombuffer(halves.read(HALF * HALF * 3), np.uint8).reshape(HALF, HALF, 3)
        # Beyond the image, its edge repeats.
        if row >= down:
            pixels = np.broadcast_to(pixels[-1:], pixels.shape)
        if column >= across:
            pixels = np.broadcast_to(pixels[:, -1:], pixels.shape)
        return pixels

    for row in range(0, down, 2):
        for column in range(0, across, 2):
            yield np.vstack([np.hstack([quarter(y, column), quarter(y, column + 1)]) for y in (row, row + 1)])


def _thumbnail(halves: IO[bytes], size: Size) -> np.ndarray:
    across, down = tiles_in(size)
    side = min(HALF, math.ceil(THUMBNAIL / max(across, down)))
    halves.seek(0)

    def next_tile() -> np.ndarray:
        pixels = np.frombuffer(halves.read(HALF * HALF * 3), np.uint8).reshape(HALF, HALF, 3)
        return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)

    mosaic = np.vstack([np.hstack([next_tile() for _ in range(across)]) for _ in range(down)])
    return mosaic[: math.ceil(size[1] * side / TILE), : math.ceil(size[0] * side / TILE)]


def magnification(mpp: float) -> int:
    """The nominal objective: scanners call anything from 0.22 to 0.28 µm per pixel 40x. OpenSlide wants an integer."""
    exact = 10 / mpp
    return next((power for power in OBJECTIVES if math.isclose(exact, power, rel_tol=0.2)), max(1, round(exact)))


def _svs_description(size: Size, mpp: float | None, about: str) -> bytes:
    fields = [f"Aperio layout, written by scanshift\r\n{size[0]}x{size[1]} ({TILE}x{TILE})"]
    if mpp:
        fields += [f"AppMag = {magnification(mpp)}", f"MPP = {mpp:.6g}"]
    return "|".join([*fields, "Correction = " + about.replace("|", "/")]).encode()


def _ome_metadata(path: Path, mpp: float | None, about: str) -> dict[str, Any]:
    """Its id follows from its name, so that the same slide gives the same bytes."""
    identity = uuid.uuid5(uuid.NAMESPACE_URL, f"{path.absolute()} {about}")
    metadata = {"axes": "YXS", "Name": path.name, "Description": about, "UUID": identity.urn}
    return metadata | {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else metadata  # in µm, OME's default


def write_pyramid(
    path: Path,
    tiles: Iterator[np.ndarray],
    size: Size,
    mpp: float | None,
    *,
    about: str,
    compression: str = "lossless",
    ome: bool = True,
) -> None:
    """`tiles` are level 0's, row by row. Each further level is half the one before, down to a single tile."""
    sizes = _level_sizes(size)
    with whole(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True, ome=ome) as tiff, ExitStack() as spills:
        for level, (width, height) in enumerate(sizes):
            options = COMPRESSIONS[compression] | {"software": SOFTWARE, "metadata": None}
            if not ome:
                options["description"] = _svs_description(size, mpp, about)
            elif level == 0:
                options |= {"subifds": len(sizes) - 1, "metadata": _ome_metadata(path, mpp, about)}
            else:
                options["subfiletype"] = 1
            if mpp:
                options |= {"resolution": (1e4 / mpp / 2**level,) * 2, "resolutionunit": "CENTIMETER"}
            halves = spills.enter_context(tempfile.TemporaryFile(dir=path.parent))
            tiff.write(
                _spilling(tiles, halves),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                photometric="rgb",
                buffersize=TILES_AT_ONCE * TILE * TILE * 3,
                **options,
            )
            if level == 0 and not ome:  # readers of an SVS take its second image for the thumbnail
                tiff.write(_thumbnail(halves, size), photometric="rgb", compression="zlib", metadata=None)
            tiles = _from_halves(halves, (width, height))
