"""Do the scanners differ, and does it hurt the models?"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, seed_of
from scanshift.pipeline.planning.models import each_cell, features_by_scanner
from scanshift.pipeline.planning.paths import RESULTS, Input
from scanshift.study import config
from scanshift.study.plan import Study


@dataclass(frozen=True, kw_only=True)
class MmdJob(Job):
    rule = "mmd"
    outputs: ClassVar = {"findings": paths.MMD}

    encoder: str
    source: str
    target: str
    features: dict[str, Input]  # these three by scanner. Feature files give only the first
    recoloured: dict[str, Input]
    layers: dict[str, Input]
    settings: config.Mmd
    n_resamples: int
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [
            {"encoder": encoder, "source": source, "target": target}
            for encoder in study.config.encoders
            for source, target in study.pairs
        ]

    @classmethod
    def of(cls, study: Study, encoder: str, source: str, target: str) -> Self:
        pair = source, target
        encoded = () if study.from_features else pair
        return cls(
            encoder=encoder,
            source=source,
            target=target,
            features={scanner: paths.FEATURES.at(encoder=encoder, scanner=scanner) for scanner in pair},
            recoloured={scanner: paths.RECOLOURED.at(encoder=encoder, scanner=scanner) for scanner in encoded},
            layers={scanner: paths.FEATURE_LAYERS.at(encoder=encoder, scanner=scanner) for scanner in encoded},
            settings=study.config.mmd,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, RESULTS, "mmd", encoder, source, target),
        )


@dataclass(frozen=True, kw_only=True)
class BbsdJob(Job):
    rule = "bbsd"
    outputs: ClassVar = {"findings": paths.BBSD}
    each = staticmethod(each_cell)

    source: str
    target: str
    logits: dict[str, Input]  # of the source's models, by the scanner that they ran on
    layers: dict[str, Input]
    classes: dict[str, list[str]]  # by model
    cutoffs: dict[str, float | None]
    draws: int
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        pair = source, target
        return cls(
            root=root,
            source=source,
            target=target,
            logits={scanner: paths.LOGITS.at(root, source=source, target=scanner) for scanner in pair},
            layers={scanner: paths.MODEL_LAYERS.at(root, source=source, target=scanner) for scanner in pair},
            classes={name: list(study.classes) or model.classes for name, model in study.models_of(source).items()},
            cutoffs={name: model.cutoff for name, model in study.models_of(source).items()},
            draws=study.config.bbsd.draws,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, root, "bbsd", source, target),
        )


@dataclass(frozen=True, kw_only=True)
class PadJob(NetworkJob):
    rule = "pad"
    outputs: ClassVar = {"findings": paths.PAD}

    extractor: str
    features: dict[str, Input]  # by scanner
    settings: config.Pad
    splits: dict[str, str]  # by unit, where the discriminator's are not the study's
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{"extractor": extractor} for extractor in study.extractors]

    @classmethod
    def of(cls, study: Study, root: str, extractor: str) -> Self:
        if extractor == config.POOLED:
            features = {scanner: paths.POOLED_FEATURES.at(root, scanner=scanner) for scanner in study.scanners}
        else:
            features = features_by_scanner(study, extractor)
        seed = seed_of(study, root, "pad", extractor)
        settings, splits = study.config.pad, study.probe_splits
        return cls(root=root, extractor=extractor, features=features, settings=settings, splits=splits, seed=seed)


JOBS: tuple[type[Job], ...] = (MmdJob, BbsdJob, PadJob)
