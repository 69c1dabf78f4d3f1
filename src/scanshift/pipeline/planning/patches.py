"""From slides to patches."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, Store
from scanshift.pipeline.planning.paths import After, Input
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.sources import files_to_come
from scanshift.study.cohort import Cohort
from scanshift.study.plan import Study
from scanshift.study.settings import Classes, Patches
from scanshift.study.sources import PatchSource


def each_scanner(study: Study) -> list[Names]:
    """Those with pixels, which a study from feature files lacks."""
    return [] if study.from_features else [{"scanner": scanner} for scanner in study.scanners]


def store_of(scanner: str) -> Store:
    """A job that holds this has all of the scanner's pixels written to disk. `patches_of` does not."""
    return Store(paths.INDEX.at(scanner=scanner), paths.PIXELS.at(scanner=scanner))


def patches_of(study: Study, scanner: str) -> PatchSource:
    store = store_of(scanner)
    stored = After(store.pixels) if study.stores_pixels(scanner) else None
    return PatchSource(store.index, study.cohort(scanner), settled(study), stored)


@dataclass(frozen=True, kw_only=True)
class TileJob(Job):
    rule = "tile"
    outputs: ClassVar = {"patches": paths.INDEX, "findings": paths.TILING}
    each = staticmethod(each_scanner)

    scanner: str
    cohort: Cohort
    patches: Patches
    classes: Classes
    all_tissue: bool = False
    skip_damaged: bool
    to_come: list[str] = field(repr=False)  # a downloaded file leaves this list, and that changes no result

    @classmethod
    def of(cls, study: Study, scanner: str) -> Self:
        cohort = study.cohort(scanner)
        return cls(
            scanner=scanner,
            cohort=cohort,
            patches=settled(study),
            classes=study.classes,
            skip_damaged=study.config.damaged_slides == "skip",
            to_come=files_to_come(study, cohort.slides),
        )


@dataclass(frozen=True, kw_only=True)
class TileTissue(TileJob):
    """All of each slide's tissue, for slide-level models."""

    rule = "tile_tissue"
    script = "tile"
    outputs: ClassVar = {"patches": paths.TISSUE_INDEX, "findings": paths.TISSUE_TILING}
    reported = False

    @classmethod
    def each(cls, study: Study) -> list[Names]:
        return each_scanner(study) if study.slide_encoders else []

    @classmethod
    def of(cls, study: Study, scanner: str) -> Self:
        job = super().of(study, scanner)
        return replace(job, patches=job.patches.model_copy(update={"max_per_slide": None}), classes={})


@dataclass(frozen=True, kw_only=True)
class Pixels(Job):
    rule = "pixels"
    outputs: ClassVar = {"pixels": paths.PIXELS, "digest": paths.PIXEL_DIGEST}
    each = staticmethod(each_scanner)
    on_demand = True

    scanner: str
    index: Input
    cohort: Cohort
    patches: Patches

    @classmethod
    def of(cls, study: Study, scanner: str) -> Self:
        index = paths.INDEX.at(scanner=scanner)
        return cls(scanner=scanner, index=index, cohort=study.cohort(scanner), patches=settled(study))


JOBS: tuple[type[Job], ...] = (TileJob, TileTissue, Pixels)
