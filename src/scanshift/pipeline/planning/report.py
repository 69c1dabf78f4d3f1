"""From all jobs' findings to tables, and from tables to the report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from scanshift.base.columns import CALIBRATION_TABLES, SHIFT_TABLES, TABLES
from scanshift.base.digests import digest
from scanshift.pipeline.planning import (
    acceptance,
    calibration,
    causes,
    correction,
    encoding,
    explain,
    models,
    patches,
    paths,
    shift,
    slide_level,
    sources,
    stored_features,
    translation,
)
from scanshift.pipeline.planning.job import Job, Names
from scanshift.pipeline.planning.paths import RESULTS, Input
from scanshift.study.cohort import Cohort
from scanshift.study.plan import Study


@dataclass(frozen=True, kw_only=True)
class ReviewDesign(Job):
    rule = "review_design"
    outputs: ClassVar = {"findings": paths.DESIGN}

    study: Study = field(repr=False)
    described: str  # the study, as far as it counts
    tilings: list[Input]  # not read: generated and downloaded slides must be there
    slides: list[Cohort] = field(default_factory=list, repr=False)  # whose files it reads

    @classmethod
    def of(cls, study: Study) -> Self:
        cohorts = digest([study.cohort(scanner).digest for scanner in study.scanners])
        skipped = [slide.path for slide in study.skipped]
        return cls(
            study=study,
            described=repr((study.config, cohorts, study.sheet.warnings, skipped)),
            tilings=outputs_of(study, patches.TileJob, "findings"),
            slides=[study.cohort(scanner) for scanner in study.scanners],
        )


# Every kind of job that comes before the tables. Rows stand in the tables in this order.
ANALYSES: tuple[type[Job], ...] = (
    *sources.JOBS,
    ReviewDesign,
    *patches.JOBS,
    *encoding.JOBS,
    *stored_features.JOBS,
    *models.JOBS,
    *shift.JOBS,
    *explain.JOBS,
    *causes.JOBS,
    *acceptance.JOBS,
    *slide_level.JOBS,
    *correction.JOBS,
    *translation.JOBS,
    *calibration.JOBS,
)


def outputs_of(study: Study, kind: type[Job], name: str, root: str = RESULTS) -> list[Input]:
    """The output of this name, of every job of one kind that the study wants."""
    return [kind.outputs[name].at(**names) for names in kind.wanted(study, root)]


def table_names(study: Study) -> list[str]:
    if study.config.calibration:
        return [*SHIFT_TABLES, *CALIBRATION_TABLES]
    return list(SHIFT_TABLES)


def tables_under(study: Study, root: str) -> list[Input]:
    return [paths.TABLE.at(root, table=name) for name in table_names(study)]


@dataclass(frozen=True, kw_only=True)
class Aggregate(Job):
    rule = "aggregate"
    outputs: ClassVar = {"pictures": paths.PICTURES, "jobs": paths.DEVICES}

    findings: list[Input]
    tables: dict[str, list[str]]  # each with its columns
    alpha: float
    published: str | None

    @classmethod
    def of(cls, study: Study, root: str) -> Self:
        finders = [kind for kind in ANALYSES if kind.reported and "findings" in kind.outputs]
        return cls(
            root=root,
            findings=[path for kind in finders for path in outputs_of(study, kind, "findings", root)],
            tables={name: TABLES[name] for name in table_names(study)},
            alpha=study.config.alpha,
            published=study.config.published,
        )

    def all_outputs(self) -> list[str]:
        return [*super().all_outputs(), *(str(paths.TABLE.at(self.root, table=name)) for name in self.tables)]


@dataclass(frozen=True, kw_only=True)
class SummariseSeeds(Job):
    rule = "summarise_seeds"
    outputs: ClassVar = {"spread": paths.SPREAD}

    tables: dict[str, list[Input]]  # by root

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{}] if len(study.roots) > 1 else []

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(tables={root: tables_under(study, root) for root in study.roots})


@dataclass(frozen=True, kw_only=True)
class RecordProvenance(Job):
    rule = "record_provenance"
    outputs: ClassVar = {"provenance": paths.PROVENANCE}

    config: dict[str, Any]
    weights: list[Input]
    digests: list[Input]  # of pixel stores
    streamed: list[tuple[Input, str]]  # each other scanner's index, and the identities of its slides
    devices: list[Input]

    @classmethod
    def of(cls, study: Study) -> Self:
        networks = sources.DownloadWeights, sources.ImportModel, slide_level.ImportSlideModel
        tiled = [names["scanner"] for names in patches.TileJob.each(study)]
        read = [
            (paths.FEATURES.at(**names), digest(study.cohort(names["scanner"]).images))
            for names in stored_features.ReadFeatures.each(study)
        ]
        decoded = [
            (paths.INDEX.at(scanner=scanner), digest(study.cohort(scanner).images))
            for scanner in tiled
            if not study.stores_pixels(scanner)
        ]
        stored = [paths.PIXEL_DIGEST.at(scanner=scanner) for scanner in tiled if study.stores_pixels(scanner)]
        return cls(
            config=study.config.model_dump(mode="json") | {"classes": study.classes},
            weights=[path for kind in networks for path in outputs_of(study, kind, "folder")],
            digests=[*stored, *outputs_of(study, translation.PixelsCalibration, "digest")],
            streamed=[*decoded, *read],
            devices=[paths.DEVICES.at(root) for root in study.roots],
        )


@dataclass(frozen=True, kw_only=True)
class RenderReport(Job):
    rule = "render_report"
    outputs: ClassVar = {"page": paths.REPORT, "figures": paths.FIGURES, "verdicts": paths.VERDICTS}

    tables: list[Input]
    pictures: Input
    provenance: Input

    @classmethod
    def of(cls, study: Study) -> Self:
        tables = tables_under(study, RESULTS) + outputs_of(study, SummariseSeeds, "spread")
        return cls(tables=tables, pictures=paths.PICTURES.at(), provenance=paths.PROVENANCE.at())


UP_TO_TABLES: tuple[type[Job], ...] = (*ANALYSES, Aggregate, SummariseSeeds)
ALL_JOBS: tuple[type[Job], ...] = (*UP_TO_TABLES, RecordProvenance, RenderReport)
