"""A study that starts from feature files: one job stands in for tiling and encoding."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names
from scanshift.study.cohort import Cohort
from scanshift.study.plan import Study
from scanshift.study.settings import Classes

WIDEST_PATCH = 4 * 3072  # bytes of features


@dataclass(frozen=True, kw_only=True)
class ReadFeatures(Job):
    rule = "read_features"
    outputs: ClassVar = {"features": paths.FEATURES, "findings": paths.ENCODING}

    encoder: str
    scanner: str
    cohort: Cohort
    classes: Classes
    max_per_slide: int | None

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        encoders = study.config.encoders if study.from_features else {}
        return [{"encoder": encoder, "scanner": scanner} for encoder in encoders for scanner in study.scanners]

    @classmethod
    def of(cls, study: Study, encoder: str, scanner: str) -> Self:
        cohort, cap = study.cohort(scanner), study.config.patches.max_per_slide
        return cls(encoder=encoder, scanner=scanner, cohort=cohort, classes=study.classes, max_per_slide=cap)


def reading_memory(job: ReadFeatures, attempt: int) -> int:
    """In MB. The sample is held three times while it is written, and in float32 where the files may have float16."""
    cap = job.max_per_slide * WIDEST_PATCH if job.max_per_slide else math.inf
    sample = sum(min(cap, 2 * os.path.getsize(slide.file)) for slide in job.cohort.slides)
    return int(attempt * (3000 + 3 * sample / 1e6))


JOBS: tuple[type[Job], ...] = (ReadFeatures,)
