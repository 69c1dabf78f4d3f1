"""Why do the scanners differ, what happens to the same tissue, and which encoder suffers least?"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.encoding import patch_features
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, Store, seed_of
from scanshift.pipeline.planning.models import Trained, features_by_scanner, trained_on
from scanshift.pipeline.planning.patches import PatchSource, each_scanner, patches_of
from scanshift.pipeline.planning.paths import After, Input
from scanshift.pipeline.planning.scale import settled
from scanshift.study.cohort import Cohort
from scanshift.study.config import Matching, Ranking
from scanshift.study.plan import Study
from scanshift.study.settings import Patches
from scanshift.study.sources import Encoded, PairSource


def each_matched_pair(study: Study) -> list[Names]:
    return [{"source": source, "target": target} for source, target in study.matched_pairs]


def matched_store(first: str, second: str) -> Store:
    """A pair of `Study.matched_pairs`. Each patch of the first scanner is followed by its match on the second."""
    return Store(
        paths.MATCHED_INDEX.at(source=first, target=second), paths.MATCHED_PIXELS.at(source=first, target=second)
    )


@dataclass(frozen=True, kw_only=True)
class MeasureAppearance(Job):
    rule = "measure_appearance"
    outputs: ClassVar = {"measured": paths.APPEARANCE_VALUES, "findings": paths.APPEARANCE}
    each = staticmethod(each_scanner)

    scanner: str
    patches: PatchSource

    @classmethod
    def of(cls, study: Study, scanner: str) -> Self:
        return cls(scanner=scanner, patches=patches_of(study, scanner))


@dataclass(frozen=True, kw_only=True)
class CompareAppearance(Job):
    rule = "compare_appearance"
    outputs: ClassVar = {"findings": paths.APPEARANCE_TESTS}

    measured: dict[str, Input]  # by scanner
    pairs: list[tuple[str, str]]
    n_resamples: int
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [] if study.from_features else [{}]

    @classmethod
    def of(cls, study: Study) -> Self:
        measured = {scanner: paths.APPEARANCE_VALUES.at(scanner=scanner) for scanner in study.scanners}
        return cls(
            measured=measured, pairs=study.pairs, n_resamples=study.config.n_resamples, seed=study.config.seed[0]
        )


@dataclass(frozen=True, kw_only=True)
class Match(Job):
    rule = "match"
    outputs: ClassVar = {"patches": paths.MATCHED_INDEX, "findings": paths.REGISTRATION}
    each = staticmethod(each_matched_pair)

    source: str
    target: str
    indexes: dict[str, Input]  # by scanner. Only the source's is read, but the target's slides must be there too
    fixed: Cohort
    moving: Cohort
    patches: Patches
    settings: Matching
    skip_damaged: bool

    @classmethod
    def of(cls, study: Study, source: str, target: str) -> Self:
        return cls(
            source=source,
            target=target,
            indexes={scanner: paths.INDEX.at(scanner=scanner) for scanner in (source, target)},
            fixed=study.cohort(source),
            moving=study.cohort(target),
            patches=settled(study),
            settings=study.config.matching,
            skip_damaged=study.config.damaged_slides == "skip",
        )


def pairs_of(study: Study, first: str, second: str, *, stored: bool) -> PairSource:
    store = matched_store(first, second)
    pixels = After(store.pixels) if stored else None
    return PairSource(store.index, study.cohort(first), study.cohort(second), settled(study), pixels)


@dataclass(frozen=True, kw_only=True)
class MatchPixels(Job):
    rule = "match_pixels"
    outputs: ClassVar = {"pixels": paths.MATCHED_PIXELS}
    each = staticmethod(each_matched_pair)
    on_demand = True

    source: str
    target: str
    pairs: PairSource

    @classmethod
    def of(cls, study: Study, source: str, target: str) -> Self:
        return cls(source=source, target=target, pairs=pairs_of(study, source, target, stored=False))


@dataclass(frozen=True, kw_only=True)
class ScoreMatched(NetworkJob):
    rule = "score_matched"
    outputs: ClassVar = {"logits": paths.MATCHED_LOGITS, "findings": paths.AGREEMENT}
    each = staticmethod(each_matched_pair)

    source: str
    target: str
    pairs: PairSource
    registration: Input
    encoders: dict[str, Input]
    models: dict[str, dict[str, Trained]]  # by the scanner that they were trained on, in the store's order
    scaling: str
    seed: int
    encoded: dict[str, Encoded] = field(default_factory=dict)  # the source's own patches, by encoder

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        return cls(
            root=root,
            source=source,
            target=target,
            pairs=pairs_of(study, source, target, stored=source in study.sources or target in study.sources),
            registration=paths.REGISTRATION.at(source=source, target=target),
            encoders={name: paths.encoder_weights(name) for name in study.config.encoders},
            models={scanner: trained_on(study, root, scanner) for scanner in (source, target)},
            scaling=study.config.pixel_scaling,
            seed=seed_of(study, root, "score_matched", source, target),
            encoded={name: patch_features(study, name, source) for name in study.config.encoders},
        )


@dataclass(frozen=True, kw_only=True)
class RankEncoder(Job):
    rule = "rank_encoder"
    outputs: ClassVar = {"findings": paths.RANKING}

    encoder: str
    features: dict[str, Input]  # by scanner
    classes: list[str]
    settings: Ranking
    splits: dict[str, str]  # by unit, where the probe's are not the study's
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{"encoder": encoder} for encoder in study.config.encoders]

    @classmethod
    def of(cls, study: Study, encoder: str) -> Self:
        return cls(
            encoder=encoder,
            features=features_by_scanner(study, encoder),
            classes=list(study.classes),
            settings=study.config.ranking,
            splits=study.probe_splits,
            seed=study.config.seed[0],
        )


@dataclass(frozen=True, kw_only=True)
class Project(Job):
    rule = "project"
    outputs: ClassVar = {"findings": paths.PROJECTIONS}

    features: dict[str, dict[str, Input]]  # by encoder, and then by scanner
    layers: dict[str, dict[str, Input]]  # by source, and then by target

    @classmethod
    def of(cls, study: Study) -> Self:
        layers: dict[str, dict[str, Input]] = {}
        for source, target in study.cells:
            layers.setdefault(source, {})[target] = paths.MODEL_LAYERS.at(source=source, target=target)
        return cls(features={name: features_by_scanner(study, name) for name in study.config.encoders}, layers=layers)


JOBS: tuple[type[Job], ...] = (
    MeasureAppearance,
    CompareAppearance,
    Match,
    MatchPixels,
    ScoreMatched,
    RankEncoder,
    Project,
)
