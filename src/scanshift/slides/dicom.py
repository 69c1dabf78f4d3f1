"""A DICOM slide is a series of files in one folder: one or more for each level, and its label and overview."""

import os
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np

from scanshift.base.digests import stamp
from scanshift.slides.aperio import MAX_ROUNDING
from scanshift.slides.backends import OpenSlideBackend
from scanshift.slides.colour import on_white
from scanshift.slides.levels import Size, level_scale, without_padding
from scanshift.slides.tile_cache import TileCache, assembled

if TYPE_CHECKING:
    from scanshift.slides.dicom_frames import Frames

PREAMBLE = 128  # bytes before the letters DICM
SHARED_GROUPS = 0x52009229  # the last tag that is needed; a list of every frame follows it


@dataclass(frozen=True)
class Instance:
    series: str
    is_level: bool
    size: Size
    spacing: float | None  # mm
    container: str  # the glass slide's identifier


def is_dicom(path: str | Path) -> bool:
    try:
        with open(path, "rb") as stream:
            return stream.read(PREAMBLE + 4)[PREAMBLE:] == b"DICM"
    except OSError:
        return False


@lru_cache(maxsize=100_000)
def _instance(path: str, _stamp: object) -> Instance | None:
    from pydicom.filereader import read_partial  # a study without DICOM should not wait for this import

    if not is_dicom(path):
        return None
    try:
        with open(path, "rb") as stream:
            header = read_partial(stream, stop_when=lambda tag, *_: tag > SHARED_GROUPS)
        spacings = [
            float(measures.PixelSpacing[0])
            for groups in header.get("SharedFunctionalGroupsSequence") or []
            for measures in groups.get("PixelMeasuresSequence") or []
            if measures.get("PixelSpacing")
        ]
        return Instance(
            series=str(header.SeriesInstanceUID),
            is_level="VOLUME" in header.get("ImageType", []),
            size=(int(header.get("TotalPixelMatrixColumns", 0)), int(header.get("TotalPixelMatrixRows", 0))),
            spacing=spacings[0] if spacings else None,
            container=str(header.get("ContainerIdentifier") or "").strip(),
        )
    except Exception:  # a damaged header fails in many ways, and OpenSlide passes over it too
        return None


def instance(path: str | Path) -> Instance | None:
    """What a file's header says, or None if it is no part of a DICOM series."""
    return _instance(str(path), tuple(stamp(path)))


class DicomBackend(OpenSlideBackend):
    """OpenSlide takes a level's scale from its size, which Philips pads. Here it comes from the pixel spacing."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        properties, full = self._slide.properties, self.sizes[0]
        self.series = properties.get("dicom.SeriesInstanceUID")
        if all(scale.is_integer() for scale in self.downsamples):
            return
        siblings = filter(None, map(instance, sorted(Path(os.path.abspath(path)).parent.iterdir())))
        spacings = {one.size: one.spacing for one in siblings if one.series == self.series and one.is_level}
        for level, size in enumerate(self.sizes[1:], 1):
            width, height = (int(properties[f"openslide.level[{level}].tile-{side}"]) for side in ("width", "height"))
            own, finest = spacings.get(size), spacings.get(full)
            stated = own / finest if own and finest else None
            scale = level_scale(full, size, (width, height), stated, self.downsamples[level - 1])
            self.downsamples[level] = scale or self.downsamples[level]
            self.sizes[level] = without_padding(full, size, self.downsamples[level])


class DicomFramesBackend(DicomBackend):
    """Decodes a level's frames itself, which is faster than OpenSlide and never interpolates.

    A level is left to OpenSlide unless it is one file, and one of its frames decodes as it does there.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._folder, self._open, self._lock = Path(os.path.abspath(path)).parent, ExitStack(), RLock()
        self._levels: dict[int, Frames | None] = {}
        self._cache = TileCache(self._frame)

    def _open_level(self, level: int) -> "Frames | None":
        from scanshift.slides.dicom_frames import Frames  # which imports pydicom

        wanted = self.series, True, self._slide.level_dimensions[level]
        files = [
            file
            for file in self._folder.iterdir()
            if (one := instance(file)) and (one.series, one.is_level, one.size) == wanted
        ]
        try:
            (file,) = files
            frames = self._open.enter_context(closing(Frames(file)))
        except ValueError:
            return None
        # OpenSlide interpolates other levels, so level 0 vouches for their colours.
        vouched = self._frames_of(0) is not None if super().interpolates(level) else self._agrees(level, frames)
        return frames if vouched else None

    def _agrees(self, level: int, frames: "Frames") -> bool:
        index, (width, height) = frames.busiest(), self.sizes[level]
        y, x = np.multiply(divmod(index, frames.across), frames.step[::-1]).tolist()
        own = frames.decode(index)[: max(0, height - y), : max(0, width - x)]
        if not own.size:  # a frame of padding
            return False
        wanted = on_white(super().read(level, x, y, own.shape[1], own.shape[0]), None)
        return bool(np.abs(own.astype(int) - wanted).mean() <= MAX_ROUNDING)

    def _frames_of(self, level: int) -> "Frames | None":
        with self._lock:
            if level not in self._levels:
                self._levels[level] = self._open_level(level)
            return self._levels[level]

    def _frame(self, level: int, index: int) -> np.ndarray:
        frames = self._levels[level]
        assert frames
        return frames.decode(index)

    def decoder(self) -> str:
        return "imagecodecs" if self._frames_of(0) else super().decoder()

    def interpolates(self, level: int) -> bool:
        return super().interpolates(level) and not self._frames_of(level)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        if frames := self._frames_of(level):
            self._cache.make_room(self.sizes[level][0], height, frames.step)
            return assembled((x, y, width, height), frames.step, frames.across, partial(self._cache.get, level))
        return super().read(level, x, y, width, height)

    def close(self) -> None:
        self._cache.clear()
        self._open.close()
        super().close()
