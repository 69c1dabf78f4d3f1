"""A corrected slide as a pyramidal TIFF, tile by tile."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import openslide

from scanshift.base.errors import InputError
from scanshift.base.logs import progress
from scanshift.correction.folder import FittedFor
from scanshift.correction.marks import require_uncorrected
from scanshift.correction.pyramids import TILE, TILES_AT_ONCE, Size, tiles_in, write_pyramid
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.transforms.pixels import PixelCorrection

MAX_ZOOM = 64  # slide pixels to a patch's; a filter's margin grows with it
DEVICE_PROPERTIES = ("aperio.ScanScope ID", "hamamatsu.NDP.S/N", "philips.DICOM_DEVICE_SERIAL_NUMBER")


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


def _corrected_tiles(
    reader: SlideReader, correction: PixelCorrection, size: Size, step: float, threads: int
) -> Iterator[np.ndarray]:
    """`step` is level-0 pixels to one of the output."""
    (across, down), margin, (left, top) = tiles_in(size), correction.margin, reader.scanned.corner
    side = TILE + 2 * margin
    padded = (
        reader.read_row([left + step * (TILE * column - margin)], top + step * (TILE * row - margin), step * side, side)
        for row in progress(range(down), Path(reader.path).name)
        for column in range(across)
    )
    with ThreadPoolExecutor(threads) as pool:
        while some := [tile for (tile,) in islice(padded, TILES_AT_ONCE)]:
            yield from pool.map(correction.transform_tile, some)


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
    ome: bool = True,
) -> list[str]:
    """Write the slide at `path`, corrected, to `out`. Returns what its user must know.

    It keeps its pixel grid, unless the correction works at one scale only. `mpp` wins over the file's own.
    Without `ome`, it is a TIFF whose levels OpenSlide reads.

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
        write_pyramid(out, tiles, (width, height), scale, about=about, compression=compression, ome=ome)
        if not scale:
            notes.append(f"{path} states no believable scale, so {out.name} has none. Give it with --mpp.")
        if step != 1:
            notes.append(f"{out.name} has {scale:g} µm per pixel, since {correction.description} works at that only.")
        if any(reader.scanned.corner):
            notes.append(f"{out.name} holds the scanned area, which starts at {reader.scanned.corner} in {path.name}.")
    return notes
