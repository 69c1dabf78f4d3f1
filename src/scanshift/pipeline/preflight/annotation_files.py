"""Which of a folder's annotation files belongs to which slide."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from scanshift.base.errors import InputError
from scanshift.pipeline.preflight.inventory import ANNOTATION_SUFFIXES, SLIDE_SUFFIX, Inventory, Reason
from scanshift.pipeline.preflight.label_checks import are_alike
from scanshift.pipeline.preflight.memo import Memo
from scanshift.pipeline.preflight.probes import Probe, with_shapes
from scanshift.slides.annotations import coco_images
from scanshift.study.sheet import Slide


@dataclass
class Attached:
    files: dict[Path, Path] = field(default_factory=dict)  # by slide
    probes: dict[Path, Probe] = field(default_factory=dict)  # with the shapes of those files
    coco: Path | None = None  # one of the files, if the study can name it for all slides


def _beside(slide: Path, files: set[Path]) -> list[Path]:
    stems = dict.fromkeys((slide.name, slide.stem, SLIDE_SUFFIX.sub("", slide.name)))  # the fullest name first
    return [
        path for stem in stems for suffix in ANNOTATION_SUFFIXES if (path := slide.with_name(stem + suffix)) in files
    ]


class _Attacher:
    def __init__(
        self, found: Inventory, slides: Mapping[Path, Slide], probes: Mapping[Path, Probe], memo: Memo
    ) -> None:
        self.found, self.slides, self.probes, self.memo = found, slides, probes, memo
        self.attached = Attached()

    def _read(self, slide: Path, file: Path) -> Probe | None:
        probe = with_shapes(self.probes[slide], replace(self.slides[slide], annotation=str(file)), None, self.memo)
        if probe.errors:
            self.found.leave_out(file, Reason.UNREADABLE, probe.errors[0])
        return probe if probe.annotated else None

    def _attach(self, slide: Path, file: Path, probe: Probe) -> None:
        self.attached.files[slide], self.attached.probes[slide] = file, probe

    def own_files(self) -> None:
        """Of several, the first that holds a shape."""
        files = set(self.found.annotations)
        for slide in self.slides:
            read = {file: probe for file in _beside(slide, files) if (probe := self._read(slide, file))}
            if read:
                best = max(read, key=lambda file: bool(read[file].areas))
                self._attach(slide, best, read[best])
                for file in read.keys() - {best}:
                    self.found.leave_out(file, Reason.SECOND_FILE)

    def _listed_in(self, file: Path, slides: list[Path]) -> dict[Path, Probe]:
        try:
            if not coco_images(str(file)):
                return {}
        except InputError as error:
            self.found.leave_out(file, Reason.UNREADABLE, str(error))
            return {}
        return {slide: probe for slide in slides if (probe := self._read(slide, file))}

    def shared_files(self) -> dict[Path, set[Path]]:
        """COCO files, each with all the slides that it would label if the study named it."""
        taken = {*self.attached.files.values(), *self.found.left_out}
        bare = [slide for slide in self.slides if slide not in self.attached.files]
        files = [file for file in self.found.annotations if file.suffix.lower() == ".json" and file not in taken]
        reach = {}
        for file in sorted(files, key=lambda file: -len(file.parts)):  # a nearer file wins
            listed = self._listed_in(file, bare)
            reach[file] = set(listed)
            # A file in one scanner's folder is not meant for its namesakes in another's.
            nearness = {slide: len(os.path.commonpath([slide, file])) for slide in listed}
            below = {slide for slide in listed if slide.is_relative_to(file.parent)}
            nearest = max(nearness.values(), default=0)
            for slide in below or {slide for slide in listed if nearness[slide] == nearest}:
                if slide in self.attached.files:
                    self.found.leave_out(file, Reason.SECOND_FILE)
                else:
                    self._attach(slide, file, listed[slide])
        return reach

    def drop_ambiguous(self) -> None:
        takers = defaultdict(list)
        for slide, file in self.attached.files.items():
            takers[file, self.attached.probes[slide].image].append(slide)
        for (file, _), slides in takers.items():
            if not are_alike(self.probes[slide].scanned for slide in slides):
                self.found.leave_out(file, Reason.AMBIGUOUS)
                for slide in slides:
                    if self.attached.probes[slide].stated_size != self.probes[slide].size:
                        del self.attached.files[slide], self.attached.probes[slide]


def attach(found: Inventory, slides: Mapping[Path, Slide], probes: Mapping[Path, Probe], memo: Memo) -> Attached:
    """Every annotation file of the inventory ends up attached, or left out."""
    matcher = _Attacher(found, slides, probes, memo)
    matcher.own_files()
    reach = matcher.shared_files()
    matcher.drop_ambiguous()
    attached = matcher.attached
    used = set(attached.files.values())
    for file in found.annotations:
        if file in used:
            found.left_out.pop(file, None)
        elif file not in found.left_out:
            found.leave_out(file, Reason.NO_SLIDE)
    shared = [file for file in reach if file in used]
    if len(shared) == 1 and all(attached.files.get(slide) == shared[0] for slide in reach[shared[0]]):
        attached.coco = shared[0]
    return attached
