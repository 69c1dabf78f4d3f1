"""Frozen encoders. Shards of a scanner's slides fill the cache, and each encoder's features are gathered from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Self

from scanshift.base.digests import digest
from scanshift.base.keys import stage_key
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, NetworkJob
from scanshift.pipeline.planning.patches import PatchSource, TileJob, TileTissue, patches_of
from scanshift.pipeline.planning.paths import After, Input, Pattern
from scanshift.pipeline.planning.scale import settled
from scanshift.study.cohort import Cohort
from scanshift.study.plan import Study
from scanshift.study.settings import Patches
from scanshift.study.sources import Encoded

ENCODING_CODE = ("pixels", "encoding", "weights")  # the stages that shape an encoder's features


@dataclass(frozen=True, kw_only=True)
class Encode(NetworkJob):
    """It runs again only for its own slides, and so reads the scanner's index without depending on all of it."""

    rule = "encode"
    outputs: ClassVar = {"shard": paths.SHARD}
    on_demand = True
    needs_its_entries = True
    tiled_by: ClassVar[type[TileJob]] = TileJob

    scanner: str
    shard: str
    cohort: Cohort = field(repr=False)
    tiling: str  # all that decides which patches these slides give
    patches: Patches
    encoders: dict[str, Input]
    scaling: str
    index: After
    stored: After | None = field(repr=False)  # the same pixels, decoded already
    first: After | None = field(repr=False)  # a job that may leave some of the same entries

    @classmethod
    def encoder_names(cls, study: Study) -> list[str]:
        return [] if study.from_features else list(study.config.encoders)

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        scanners = study.scanners if cls.encoder_names(study) else []
        return [{"scanner": scanner, "shard": shard} for scanner in scanners for shard in study.shards(scanner)]

    @classmethod
    def of(cls, study: Study, scanner: str, shard: str) -> Self:
        cohort = study.cohort(scanner, study.shards(scanner)[shard])
        slides = [(cohort.pixels_of(s.path), cohort.shapes[s.path], s.specimen, s.label) for s in cohort.slides]
        rules = study.classes, study.config.damaged_slides, stage_key("tile")
        is_sample = cls.tiled_by is TileJob
        return cls(
            scanner=scanner,
            shard=shard,
            cohort=cohort,
            tiling=digest(slides, rules),
            patches=settled(study),
            encoders={name: paths.encoder_weights(name) for name in cls.encoder_names(study)},
            scaling=study.config.pixel_scaling,
            index=After(cls.tiled_by.outputs["patches"].at(scanner=scanner)),
            stored=patches_of(study, scanner).stored if is_sample else None,
            first=None if is_sample else After(paths.SHARD.at(scanner=scanner, shard=shard)),
        )


@dataclass(frozen=True, kw_only=True)
class EncodeTissue(Encode):
    rule = "encode_tissue"
    script = "encode"
    outputs: ClassVar = {"shard": paths.TISSUE_SHARD}
    tiled_by = TileTissue

    @classmethod
    def encoder_names(cls, study: Study) -> list[str]:
        return study.slide_encoders


def _encoded(study: Study, encoder: str, scanner: str, index: Pattern, shard: Pattern) -> Encoded:
    config = study.config
    return Encoded(
        index=index.at(scanner=scanner),
        encoder=encoder,
        weights=paths.encoder_weights(encoder),
        made_with=digest(config.pixel_scaling, config.compute.precision, *map(stage_key, ENCODING_CODE)),
        shards=[After(shard.at(scanner=scanner, shard=name)) for name in study.shards(scanner)],
    )


def patch_features(study: Study, encoder: str, scanner: str) -> Encoded:
    return _encoded(study, encoder, scanner, paths.INDEX, paths.SHARD)


def tissue_features(study: Study, encoder: str, scanner: str) -> Encoded:
    """Of all of each slide's tissue, whatever its annotations and the cap."""
    return _encoded(study, encoder, scanner, paths.TISSUE_INDEX, paths.TISSUE_SHARD)


def each_encoding(study: Study) -> list[Names]:
    return [{"encoder": name, "scanner": scanner} for name in Encode.encoder_names(study) for scanner in study.scanners]


@dataclass(frozen=True, kw_only=True)
class Features(Job):
    rule = "features"
    outputs: ClassVar = {"features": paths.FEATURES, "findings": paths.ENCODING}
    each = staticmethod(each_encoding)

    encoder: str
    scanner: str
    encoded: Encoded

    @classmethod
    def of(cls, study: Study, encoder: str, scanner: str) -> Self:
        return cls(encoder=encoder, scanner=scanner, encoded=patch_features(study, encoder, scanner))


@dataclass(frozen=True, kw_only=True)
class EncodeSample(NetworkJob):
    rule = "encode_sample"
    outputs: ClassVar = {"recoloured": paths.RECOLOURED, "layers": paths.FEATURE_LAYERS}
    each = staticmethod(each_encoding)

    encoder: str
    scanner: str
    patches: PatchSource
    weights: Input
    scaling: str
    max_recoloured: int
    shards: list[After] = field(default_factory=list, repr=False)  # which take its colours and layers as it passes

    @classmethod
    def of(cls, study: Study, encoder: str, scanner: str) -> Self:
        return cls(
            encoder=encoder,
            scanner=scanner,
            patches=patches_of(study, scanner),
            weights=paths.encoder_weights(encoder),
            scaling=study.config.pixel_scaling,
            max_recoloured=study.config.cause.max_per_specimen,
            shards=[After(paths.SHARD.at(scanner=scanner, shard=name)) for name in study.shards(scanner)],
        )


JOBS: tuple[type[Job], ...] = (Encode, EncodeTissue, Features, EncodeSample)
