"""A DICOM slide is a series of files in one folder: one or more for each level, and its label and overview."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from scanshift.base.digests import stamp
from scanshift.slides.backends import OpenSlideBackend
from scanshift.slides.levels import Size, level_scale, without_padding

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
