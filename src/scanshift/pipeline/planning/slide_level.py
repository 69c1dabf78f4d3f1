"""Slide-level models: training or importing them, their scores, and where they look."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.base.file_identity import identity
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.acceptance import judged, scans_of
from scanshift.pipeline.planning.encoding import tissue_features
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, seed_of
from scanshift.pipeline.planning.models import directions_of
from scanshift.pipeline.planning.paths import RESULTS, Input
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.sources import each_model, network_settings
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.study.networks import local_files
from scanshift.study.plan import Study
from scanshift.study.settings import Model, Patches
from scanshift.study.sources import BagSource


def bag_source(study: Study, encoder: str | None, scanner: str) -> BagSource:
    assert encoder
    encoded = None if study.from_features else tissue_features(study, encoder, scanner)
    return BagSource(study.cohort(scanner), study.classes, encoded)


@dataclass(frozen=True)
class SlideModelAt:
    folder: Input
    encoder: str


def slide_models(study: Study, root: str, source: str) -> dict[str, SlideModelAt]:
    return {
        name: SlideModelAt(paths.MODEL.at(root, model=name, scanner=source), model.encoder or "")
        for name, model in study.slide_models_of(source).items()
    }


def bags_by_encoder(study: Study, source: str, scanner: str) -> dict[str, BagSource]:
    """What the slide-level models of `source` read of `scanner`."""
    encoders = {model.encoder or "" for model in study.slide_models_of(source).values()}
    return {encoder: bag_source(study, encoder, scanner) for encoder in sorted(encoders)}


def each_slide_cell(study: Study) -> list[Names]:
    return [{"source": source, "target": target} for source, target in study.slide_cells]


@dataclass(frozen=True, kw_only=True)
class MakeSlideModel(Job):
    """A model from feature files has no `patches` and no `encoder`, and so cannot be applied to slides."""

    outputs: ClassVar = {"folder": paths.MODEL}

    model: str
    scanner: str
    settings: Model
    classes: list[str]
    patches: Patches | None
    scaling: str
    encoder: Input | None

    def loads(self) -> Model | None:
        return self.settings if self.settings.imported else None


def _model_fields(study: Study, root: str, model: str, scanner: str) -> dict:
    settings = network_settings(study, model)
    assert settings.encoder
    return {
        "root": root,
        "model": model,
        "scanner": scanner,
        "settings": settings,
        "classes": list(study.classes),
        "patches": None if study.from_features else settled(study),
        "scaling": study.config.pixel_scaling,
        "encoder": None if study.from_features else paths.encoder_weights(settings.encoder),
    }


@dataclass(frozen=True, kw_only=True)
class TrainSlideModel(MakeSlideModel, NetworkJob):
    rule = "train_slide_model"

    bags: BagSource
    seed: int
    directions: Input | None = None

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return each_model(study.slide_sources, study.slide_models_of, imported=False)

    @classmethod
    def of(cls, study: Study, root: str, model: str, scanner: str) -> Self:
        bags = bag_source(study, study.config.models[model].encoder, scanner)
        seed, directions = seed_of(study, root, "train", model), directions_of(study.config.models[model], scanner)
        return cls(**_model_fields(study, root, model, scanner), bags=bags, seed=seed, directions=directions)


@dataclass(frozen=True, kw_only=True)
class ImportSlideModel(MakeSlideModel):
    rule = "import_slide_model"

    files: list[str]
    features: Input | None  # without an encoder, these say how many features a patch has

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return each_model(study.slide_sources, study.slide_models_of, imported=True)

    @classmethod
    def of(cls, study: Study, root: str, model: str, scanner: str) -> Self:
        settings = study.config.models[model]
        stored = paths.FEATURES.at(encoder=settings.encoder or "", scanner=scanner)
        return cls(
            **_model_fields(study, root, model, scanner),
            files=[identity(str(file)) for file in local_files(settings)],
            features=stored if study.from_features else None,
        )


@dataclass(frozen=True, kw_only=True)
class PredictSlides(NetworkJob):
    rule = "predict_slides"
    outputs: ClassVar = {"logits": paths.SLIDE_LOGITS, "findings": paths.SLIDE_PREDICTION}
    each = staticmethod(each_slide_cell)

    source: str
    target: str
    models: dict[str, SlideModelAt]
    bags: dict[str, BagSource]  # the target's, by encoder

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        models, bags = slide_models(study, root, source), bags_by_encoder(study, source, target)
        return cls(root=root, source=source, target=target, models=models, bags=bags)


@dataclass(frozen=True, kw_only=True)
class JudgeSlides(Job):
    rule = "judge_slides"
    outputs: ClassVar = {"findings": paths.SLIDE_JUDGEMENT}
    each = staticmethod(each_slide_cell)

    source: str
    target: str
    logits: dict[str, Input]  # of the source's models, by the scanner that they ran on
    models: dict[str, Judged]
    scanned: dict[str, HeldOutSpecimen]
    margins: Acceptance
    draws: int
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        return cls(
            root=root,
            source=source,
            target=target,
            logits={own: paths.SLIDE_LOGITS.at(root, source=source, target=own) for own in (source, target)},
            models=judged(study, study.slide_models_of(source)),
            scanned=scans_of(study, target),
            margins=study.config.acceptance,
            draws=study.config.bbsd.draws,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, root, "bbsd", source, target),
        )


@dataclass(frozen=True, kw_only=True)
class MapAttention(NetworkJob):
    """For the first seed alone, which the report shows."""

    rule = "map_attention"
    outputs: ClassVar = {"findings": paths.ATTENTION}

    source: str
    target: str
    models: dict[str, SlideModelAt]
    judgement: Input
    bags: dict[str, dict[str, BagSource]]  # by scanner, and then by encoder
    patches: Patches | None

    @classmethod
    def each(cls, study: Study) -> Iterator[Names]:
        tested = {scanner: set(scans_of(study, scanner)) for scanner in study.scanners if study.slide_cells}
        for source, target in study.slide_cells:
            if source != target and tested[source] & tested[target]:
                yield {"source": source, "target": target}

    @classmethod
    def of(cls, study: Study, source: str, target: str) -> Self:
        return cls(
            source=source,
            target=target,
            models=slide_models(study, RESULTS, source),
            judgement=paths.SLIDE_JUDGEMENT.at(source=source, target=target),
            bags={scanner: bags_by_encoder(study, source, scanner) for scanner in (source, target)},
            patches=None if study.from_features else settled(study),
        )


JOBS: tuple[type[Job], ...] = (TrainSlideModel, ImportSlideModel, PredictSlides, JudgeSlides, MapAttention)
