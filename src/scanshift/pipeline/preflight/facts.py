"""A study together with what its files say."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from math import prod
from statistics import median

from scanshift.pipeline.preflight.memo import Memo
from scanshift.pipeline.preflight.probes import NAME_SEPARATOR, Probe, probe_study
from scanshift.pipeline.preflight.slide_model_checks import probe_feature_files
from scanshift.slides.grid import extent_of, positions, with_scale
from scanshift.study.cohort import class_of
from scanshift.study.plan import Study
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide


class StudyFacts:
    def __init__(self, study: Study, memo: Memo | None = None) -> None:
        self.study, self.config = study, study.config
        coco = study.config.annotations
        self.coco = coco if coco and os.path.isfile(coco) else None
        self.probes = probe_study(study, self.coco, memo)
        self.damaged = [slide for slide in study.slides if slide.file in self.probes and self[slide].damage]
        self.slides = [slide for slide in study.task_slides if study.from_features or not self[slide].damage]
        self.feature_files = probe_feature_files(study) if study.from_features else None
        # Generated and downloaded files do not exist before the first run.
        readable = study.from_features or all(probe.size[0] or probe.damage for probe in self.probes.values())
        self.complete = readable and self.coco == coco

    def __getitem__(self, slide: Slide) -> Probe:
        return self.probes[slide.file]

    @cached_property
    def patches(self) -> Patches:
        return with_scale(self.config.patches, self.slides)

    def most_patches(self, slide: Slide, patches: Patches) -> int:
        count = prod(positions(length, extent_of(self[slide], patches)) for length in self[slide].scanned)
        return min(count, patches.max_per_slide or count)

    def mpp(self, scanner: str) -> float | None:
        known = [mpp for slide in self.study.by_scanner[scanner] if (mpp := slide.mpp or self[slide].mpp)]
        return median(known) if known else None

    def class_shares(self, slide: Slide) -> dict[str, float]:
        """Of the slide's labelled area."""
        areas = Counter[str]()
        named = self[slide].areas if self[slide].annotated else {slide.label: 1.0} if slide.label else {}
        for names, area in named.items():
            if area and (name := class_of(self.study.classes, *names.split(NAME_SEPARATOR))):
                areas[name] += area  # type: ignore[assignment]
        return {name: area / areas.total() for name, area in areas.items()}

    def class_counts(self, slides: Iterable[Slide]) -> Counter[str]:
        """How many slides show each class."""
        return Counter(name for slide in slides for name in self.class_shares(slide))
