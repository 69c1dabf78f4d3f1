"""Every file below a folder: an image that may be a slide, an annotation file, or left out for a reason."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import takewhile
from math import prod
from pathlib import Path

from scanshift.base.errors import listing
from scanshift.slides import annotations, dicom, formats

READ = "svs|ndpi|mrxs|scn|bif|vms|vmu|svslide|czi|avs|dcm|dicom|qptiff|tiff?|btf|tf[28]|png|jpe?g|jp2|j2k|bmp|webp"
SLIDE_SUFFIX = re.compile(rf"(\.ome)?(\.({READ})|{'|'.join(map(re.escape, formats.UNREAD))})$", re.I)
ANNOTATION_SUFFIXES = (*annotations.SUFFIXES, ".qpdata", ".ndpa", ".geojson.gz", ".geojson.zip")
UNWRITABLE = re.compile(r"[\\\n\r\ud800-\udfff]|\s$")  # in a sheet's cell


class Reason(StrEnum):
    """Each follows "Left out, since they". What most needs a look comes first."""

    UNREADABLE = "cannot be read"
    UNPLACED = "have a path from which no scanner can be told"
    ODD_NAME = "have a name that a sheet cannot hold, and must be renamed"
    NO_SLIDE = "are annotation files that match no slide (put each beside its slide, under the same name)"
    SECOND_FILE = "are annotation files of a slide that has another"
    AMBIGUOUS = "are annotation files that fit several slides of unlike sizes"
    OTHER_FEATURES = "hold features from another encoder, or the same ones in another format"
    NOT_FEATURES = "hold no features"
    MASK = "are masks"
    PREVIEW = "are thumbnails, labels or other previews"
    OUTPUT = "are a program's output"
    TWICE = "are links to a slide or folder that is listed"
    NOT_WHOLE_SLIDE = "are DICOM files of no whole slide"
    PART = "are parts of a slide for which another file stands"
    UNKNOWN = "have no suffix of a slide or of annotations"
    HIDDEN = "are hidden"


@dataclass
class Inventory:
    folder: Path
    images: list[Path] = field(default_factory=list)
    annotations: list[Path] = field(default_factory=list)
    specimens: dict[Path, str] = field(default_factory=dict)  # of DICOM slides whose paths name none
    left_out: dict[Path, tuple[Reason, str]] = field(default_factory=dict)  # a folder stands for all that it holds

    def leave_out(self, path: Path, reason: Reason, detail: str = "") -> None:
        self.left_out[path] = reason, detail

    def name(self, path: Path) -> str:
        """From the folder, and printable whatever its bytes are."""
        name = path.relative_to(self.folder).as_posix().encode(errors="backslashreplace").decode()
        return f"{name}/" if path.is_dir() else name

    def account(self) -> Iterator[str]:
        """A line for each reason, and the details of one file for each scanner's folder and suffix."""
        for reason in Reason:
            own = {path: detail for path, (why, detail) in sorted(self.left_out.items()) if why is reason}
            if own:
                yield f"Left out, since they {reason} ({len(own)}): {listing(map(self.name, own))}."
            examples: dict[object, str] = {}
            for path, detail in own.items():
                examples.setdefault((path.relative_to(self.folder).parent.parts[:1], path.suffix), detail)
            yield from (f"  {detail}" for detail in examples.values() if detail)


def _folder_reason(name: str, beside: set[str]) -> Reason | None:
    """`beside` are the names of the files next to it, in lower case."""
    name = name.lower()
    if name.startswith(".") or name in ("__macosx", "@eadir"):
        return Reason.HIDDEN
    if name == "results" or name.startswith("histoqc_output"):
        return Reason.OUTPUT
    if name.endswith("_files") and f"{name.removesuffix('_files')}.dzi" in beside:
        return Reason.OUTPUT
    if f"{name}.mrxs" in beside or (name.startswith("_") and f"{name[1:-1]}.vsi" in beside):
        return Reason.PART
    return None


def _walk(found: Inventory) -> Iterator[tuple[Path, list[str]]]:
    def failed(error: OSError) -> None:
        found.leave_out(Path(error.filename), Reason.UNREADABLE, f"{error}.")

    for root, folders, names in os.walk(found.folder, onerror=failed, followlinks=True):
        beside, entered = {name.lower() for name in names}, []
        for path in (Path(root, name) for name in sorted(folders)):
            if reason := _folder_reason(path.name, beside):
                found.leave_out(path, reason)
            elif path.is_symlink() and any(path.samefile(above) for above in path.parents):
                found.leave_out(path, Reason.TWICE)
            elif formats.is_zarr(path):
                found.images.append(path)
            else:
                entered.append(path.name)
        folders[:] = entered
        yield Path(root), sorted(names)


def _add_series(found: Inventory, files: list[Path]) -> None:
    """The DICOM files of one folder. The finest level of each series stands for its slide."""
    series: dict[str, dict[Path, dicom.Instance]] = defaultdict(dict)
    for path in files:
        if header := dicom.instance(path):
            series[header.series][path] = header
        else:
            found.leave_out(path, Reason.UNREADABLE, f"{path} has no DICOM header that names a series.")
    slides = {}
    for members in series.values():
        levels = [path for path, header in members.items() if header.is_level and all(header.size)]
        finest = max(levels, key=lambda path: prod(members[path].size), default=None)
        for path in members.keys() - {finest}:
            found.leave_out(path, Reason.PART if finest else Reason.NOT_WHOLE_SLIDE)
        if finest:
            slides[finest] = members
    found.images += slides
    for path, members in slides.items():
        if len(slides) > 1 or path.parent.parent == found.folder:  # so the folder is not the slide's own
            found.specimens[path] = _series_name(path, members)


def _series_name(finest: Path, members: dict[Path, dicom.Instance]) -> str:
    """What the files' names have in common, unless a machine chose them: then the glass slide's identifier."""
    stems = [SLIDE_SUFFIX.sub("", path.name) for path in members]
    places = zip(*(re.split(r"([_ .-])", stem) for stem in stems), strict=False)
    common = "".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, places)).strip("_ .-")
    if common and not re.fullmatch(r"[\d.]{16,}|[\da-f-]{32,}|(img?|dcm|level|instance)[\d_-]*", common, re.I):
        return common
    return members[finest].container or SLIDE_SUFFIX.sub("", finest.name)


def _is_hamamatsu_part(name: str, indexes: list[str]) -> bool:
    """A .vms or .vmu is an index of the images beside it, whose names start with its own."""
    return name.lower().endswith((".jpg", ".ngr", ".opt")) and any(
        re.match(rf"{re.escape(index[:-4])}[(_.]", name) for index in indexes
    )


def take_inventory(folder: Path) -> Inventory:
    """Sorts files by their names and by DICOM's headers. No image is opened."""
    found = Inventory(folder)
    for root, names in _walk(found):
        is_output = any(name.endswith("_mask_use.png") for name in names) and bool(SLIDE_SUFFIX.search(root.name))
        indexes, dicoms = [name for name in names if name.lower().endswith((".vms", ".vmu"))], []
        for name in names:
            path = root / name
            if name.startswith("."):
                found.leave_out(path, Reason.HIDDEN)
            elif is_output:  # HistoQC's, in a folder that is named after the slide
                found.leave_out(path, Reason.OUTPUT)
            elif UNWRITABLE.search(str(path.relative_to(folder))):
                found.leave_out(path, Reason.ODD_NAME)
            elif not path.is_file():
                found.leave_out(path, Reason.UNREADABLE, f"{path} is a link to nothing, or no plain file.")
            elif _is_hamamatsu_part(name, indexes):
                found.leave_out(path, Reason.PART)
            elif name.lower().endswith(ANNOTATION_SUFFIXES):
                found.annotations.append(path)
            elif name.upper() == "DICOMDIR":
                found.leave_out(path, Reason.NOT_WHOLE_SLIDE)
            elif name.lower().endswith((".dcm", ".dicom")):
                dicoms.append(path)
            elif SLIDE_SUFFIX.search(name):
                found.images.append(path)
            elif dicom.is_dicom(path):
                dicoms.append(path)
            else:
                found.leave_out(path, Reason.UNKNOWN)
        _add_series(found, dicoms)
    found.images.sort()
    return found
