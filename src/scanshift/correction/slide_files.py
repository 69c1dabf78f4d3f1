"""A corrected slide as a pyramidal OME-TIFF, written tile by tile in memory that does not grow with the slide."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import openslide
import tifffile

from scanshift.base.errors import InputError
from scanshift.base.logs import progress
from scanshift.base.storage import whole
from scanshift.correction.folder import FittedFor
from scanshift.correction.marks import SOFTWARE, require_uncorrected
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.transforms.pixels import PixelCorrection

TILE = 512
HALF = TILE // 2
TILES_AT_ONCE = 8
MAX_ZOOM = 64  # slide pixels to a patch's; a filter's margin grows with it
COMPRESSIONS: dict[str, dict[str, Any]] = {
    "lossless": {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": True},
    "jpeg": {"compression": "jpeg", "compressionargs": {"level": 95}, "subsampling": (1, 1)},
}
DEVICE_PROPERTIES = ("aperio.ScanScope ID", "hamamatsu.NDP.S/N", "philips.DICOM_DEVICE_SERIAL_NUMBER")

Size = tuple[int, int]  # width and height


def device_of(path: str | Path) -> str | None:
    """The scanner's maker, and its serial number if the file states one. Plain images state neither."""
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor in (None, "generic-tiff"):
        return None
    try:
        with openslide.OpenSlide(path) as slide:
            return " ".join([vendor, *(slide.properties[key] for key in DEVICE_PROPERTIES if key in slide.properties)])
    except openslide.OpenSlideError as error:
        raise InputError(f"The slide {path} cannot be read: {error}.") from None


def _tiles_in(size: Size) -> Size:
    return math.ceil(size[0] / TILE), math.ceil(size[1] / TILE)


def _level_sizes(size: Size) -> list[Size]:
    sizes = [size]
    while max(sizes[-1]) > TILE:
        sizes.append((math.ceil(sizes[-1][0] / 2), math.ceil(sizes[-1][1] / 2)))
    return sizes


def _corrected_tiles(
    reader: SlideReader, correction: PixelCorrection, size: Size, step: float, threads: int
) -> Iterator[np.ndarray]:
    """`step` is level-0 pixels to one of the output."""
    (across, down), margin, (left, top) = _tiles_in(size), correction.margin, reader.scanned.corner
    side = TILE + 2 * margin
    padded = (
        reader.read_row([left + step * (TILE * column - margin)], top + step * (TILE * row - margin), step * side, side)
        for row in progress(range(down), Path(reader.path).name)
        for column in range(across)
    )
    with ThreadPoolExecutor(threads) as pool:
        while some := [tile for (tile,) in islice(padded, TILES_AT_ONCE)]:
            yield from pool.map(correction.transform_tile, some)


def _spilling(tiles: Iterable[np.ndarray], halves: IO[bytes]) -> Iterator[np.ndarray]:
    """Pass tiles on, and keep each at half its size on disk, for the next level."""
    for tile in tiles:
        tile = np.ascontiguousarray(tile)
        halves.write(cv2.resize(tile, (HALF, HALF), interpolation=cv2.INTER_AREA).data)
        yield tile


def _from_halves(halves: IO[bytes], finer: Size) -> Iterator[np.ndarray]:
    across, down = _tiles_in(finer)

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


def write_pyramid(
    path: Path, tiles: Iterator[np.ndarray], size: Size, mpp: float | None, *, about: str, compression: str = "lossless"
) -> None:
    """`tiles` are level 0's, row by row. Each further level is half the one before, down to a single tile."""
    sizes = _level_sizes(size)
    metadata: dict[str, Any] = {"axes": "YXS", "Name": path.name, "Description": about}
    if mpp:
        metadata |= {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp}  # in µm, OME's default
    with whole(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True, ome=True) as tiff, ExitStack() as spills:
        for level, (width, height) in enumerate(sizes):
            options = dict(COMPRESSIONS[compression])
            if level == 0:
                options |= {"subifds": len(sizes) - 1, "metadata": metadata, "software": SOFTWARE}
            else:
                options |= {"subfiletype": 1, "metadata": None}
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
            tiles = _from_halves(halves, (width, height))


def _zoom(reader: SlideReader, correction: PixelCorrection, origin: FittedFor) -> float:
    """The slide's pixels to each pixel of the patches that the correction was fitted on."""
    is_one_patch = reader.size == (origin.patch_size, origin.patch_size)
    if not origin.mpp or not correction.margin or is_one_patch:
        return 1
    if not reader.mpp:
        raise InputError(
            f"The slide {reader.path} states no believable µm per pixel, and the correction depends on the scale. "
            "Give it with --mpp."
        )
    if not 1 / MAX_ZOOM <= origin.mpp / reader.mpp <= MAX_ZOOM:
        raise InputError(
            f"The slide {reader.path} has {reader.mpp:g} µm per pixel, and the correction was fitted at "
            f"{origin.mpp:g}. The limit is a factor of {MAX_ZOOM}."
        )
    return origin.mpp / reader.mpp


def correct_slide(
    path: Path,
    out: Path,
    correction: PixelCorrection,
    origin: FittedFor,
    *,
    mpp: float | None = None,
    compression: str = "lossless",
    threads: int = 1,
) -> list[str]:
    """Write the slide at `path`, corrected, to the OME-TIFF `out`. Returns what its user must know.

    It keeps its pixel grid, unless the correction works at one scale only. `mpp` wins over the file's own.

    >>> stored = load_corrections("results/corrections/old/new/resnet18")  # doctest: +SKIP
    >>> correct_slide(Path("12.svs"), Path("12.ome.tif"), stored.corrections["new"], stored.origin)  # doctest: +SKIP
    []
    """
    require_uncorrected(path)
    with SlideReader(str(path), Patches(icc="apply" if origin.icc_applied else "ignore"), mpp) as reader:
        zoom, notes = _zoom(reader, correction, origin), []
        step = 1 if correction.zooms else zoom
        width, height = (max(1, round(side / step)) for side in reader.scanned.size)
        tiles = _corrected_tiles(reader, correction.zoomed(zoom), (width, height), step, threads)
        about = f"Corrected to match {origin.reference} by {correction.description}, for the model {origin.model}."
        scale = reader.mpp * step if reader.mpp else None
        write_pyramid(out, tiles, (width, height), scale, about=about, compression=compression)
        if not scale:
            notes.append(f"{path} states no believable scale, so {out.name} has none. Give it with --mpp.")
        if step != 1:
            notes.append(f"{out.name} has {scale:g} µm per pixel, since {correction.description} works at that only.")
        if any(reader.scanned.corner):
            notes.append(f"{out.name} holds the scanned area, which starts at {reader.scanned.corner} in {path.name}.")
    return notes
