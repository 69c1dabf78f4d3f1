"""Can a correction in front of a model keep its calls on a new scanner?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.base.errors import InputError
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.acceptance import Matched, judged, matched_between, scans_of
from scanshift.pipeline.planning.explain import PairSource, pairs_of
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, seed_of
from scanshift.pipeline.planning.models import Trained, trained
from scanshift.pipeline.planning.patches import PatchSource, patches_of
from scanshift.pipeline.planning.paths import Input
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.slide_level import BagSource, bag_source, bags_by_encoder
from scanshift.pipeline.planning.sources import network_files
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.study.arms import CROSS_ORGAN
from scanshift.study.cohort import Cohort
from scanshift.study.config import IMAGENET_RESNET, CorrectionSettings
from scanshift.study.plan import Study
from scanshift.study.settings import Encoder, Model, Patches, is_program

UNAVAILABLE = "unavailable.txt"  # in the guide's folder, in place of weights that could not be fetched


def _models(study: Study, source: str, target: str) -> dict[str, Model]:
    """Those that are meant to go live on `target`, and for which the study has what a correction needs."""
    config = study.config
    rescanned = bool(scans_of(study, source).keys() & scans_of(study, target).keys())
    matched = rescanned and bool({(source, target), (target, source)} & set(study.matched_pairs))
    models: dict[str, Model] = {}
    if matched or config.correction.unpaired:
        models |= study.models_of(source)
    if rescanned or config.correction.unpaired:
        models |= study.slide_models_of(source)
    return {name: model for name, model in models.items() if source in (config.reference, model.source)}


def _needs_guide(study: Study, source: str, target: str) -> bool:
    """Whether `network` is tried, and no model is sure to have an encoder that gradients pass through."""
    config = study.config
    if not config.correction.tries("network", "pixels") or not matched_between(study, paths.RESULTS, source, target):
        return False

    def shows_stages(model: Model) -> bool:
        if model.encoder:
            encoder = config.encoders[model.encoder]
            return not (encoder.factory or is_program(encoder.weights))
        return not (model.factory or model.exported) if model.imported else bool(model.backbone)

    return bool(config.correction.encoder) or not any(map(shows_stages, _models(study, source, target).values()))


@dataclass(frozen=True)
class TranslatorSource:
    folder: Input
    patches: Patches


def _translator(study: Study, root: str, source: str, target: str) -> TranslatorSource | None:
    """The cross-organ CycleGAN between these scanners, if it was fitted at the models' scale."""
    calibration = study.config.calibration
    if not calibration or calibration.source != source or target not in calibration.target:
        return None
    patches = settled(study, calibration.patches)
    if CROSS_ORGAN.name not in study.arms(target) or patches.mpp != settled(study).mpp:
        return None
    return TranslatorSource(paths.TRANSLATOR.at(root, arm=CROSS_ORGAN.name, target=target), patches)


@dataclass(frozen=True, kw_only=True)
class Correct(NetworkJob):
    rule = "correct"
    outputs: ClassVar = {"folder": paths.CORRECTIONS, "findings": paths.CORRECTION_TRIALS}

    source: str
    target: str
    models: dict[str, Trained]
    judged: dict[str, Judged]  # by model
    patch_logits: dict[str, Input]  # by the scanner that the models ran on. Empty without a patch model
    slide_logits: dict[str, Input]  # likewise
    scanned: dict[str, HeldOutSpecimen]
    margins: Acceptance
    per_specimen: int
    encoders: dict[str, Input]  # none in a study from feature files
    matched: Matched | None
    pairs: PairSource | None
    unmatched: dict[str, PatchSource]  # by scanner, where patches that are not matched may serve
    bags: dict[str, dict[str, BagSource]]  # by scanner, and then by encoder
    cohorts: dict[str, Cohort]
    translator: TranslatorSource | None
    guide: Input | None
    patches: Patches | None  # None in a study from feature files
    scaling: str
    settings: CorrectionSettings
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterator[Names]:
        for source in study.scanners if study.config.correction.enabled else []:
            for target in study.scanners:
                if source != target and _models(study, source, target):
                    yield {"source": source, "target": target}

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        models, settings, pair = _models(study, source, target), study.config.correction, (source, target)
        levels, has_pixels = {model.level for model in models.values()}, not study.from_features
        encoders = sorted({model.encoder for model in models.values() if model.encoder and has_pixels})
        matched = matched_between(study, root, source, target)

        def logits(pattern: paths.Pattern, level: str) -> dict[str, Input]:
            return {scanner: pattern.at(root, source=source, target=scanner) for scanner in pair if level in levels}

        return cls(
            root=root,
            source=source,
            target=target,
            models={name: trained(model, root, name, source) for name, model in models.items()},
            judged=judged(study, models),
            patch_logits=logits(paths.LOGITS, "patch"),
            slide_logits=logits(paths.SLIDE_LOGITS, "slide"),
            scanned=scans_of(study, target),
            margins=study.config.acceptance,
            per_specimen=study.config.matching.max_per_specimen,
            encoders={name: paths.encoder_weights(name) for name in encoders},
            matched=matched,
            pairs=pairs_of(study, *matched.scanners, stored=True) if matched else None,
            unmatched={scanner: patches_of(study, scanner) for scanner in pair if settings.unpaired and has_pixels},
            bags={scanner: bags_by_encoder(study, source, scanner) for scanner in pair},
            cohorts={scanner: study.cohort(scanner) for scanner in pair},
            translator=_translator(study, root, source, target) if settings.tries("cyclegan", "pixels") else None,
            guide=paths.GUIDE.at() if _needs_guide(study, source, target) else None,
            patches=settled(study) if has_pixels else None,
            scaling=study.config.pixel_scaling,
            settings=settings,
            seed=seed_of(study, root, "correct", source, target),
        )


@dataclass(frozen=True, kw_only=True)
class DownloadGuide(Job):
    """The encoder that the correction `network` is tuned on, where it is not the models' own."""

    rule = "download_guide"
    outputs: ClassVar = {"folder": paths.GUIDE}

    encoder: Encoder
    named: bool  # by the user
    patch_size: int
    files: list[str]

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{}] if any(_needs_guide(study, **names) for names in Correct.each(study)) else []

    @classmethod
    def of(cls, study: Study) -> Self:
        named = study.config.correction.encoder
        encoder = named or IMAGENET_RESNET
        return cls(
            encoder=encoder, named=bool(named), patch_size=study.config.patches.size, files=network_files(encoder)
        )


@dataclass(frozen=True, kw_only=True)
class FindDirections(NetworkJob):
    """How an encoder's features differ between `scanner` and all others, in training patients' rescans."""

    rule = "find_directions"
    outputs: ClassVar = {"directions": paths.DIRECTIONS}

    encoder: str
    scanner: str
    pairs: list[PairSource]  # in a study of slides, with the encoder's `weights`
    weights: Input | None
    scaling: str
    bags: BagSource | None  # in a study from feature files
    other_bags: list[BagSource]

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        wanted = {
            (model.encoder, scanner)
            for scanner in study.scanners
            for model in (study.models_of(scanner) | study.slide_models_of(scanner)).values()
            if model.remove_directions and model.encoder
        }
        return [{"encoder": encoder, "scanner": scanner} for encoder, scanner in sorted(wanted)]

    @classmethod
    def of(cls, study: Study, encoder: str, scanner: str) -> Self:
        trained = {slide.specimen for slide in study.by_scanner[scanner] if slide.split == "train"}
        others = [
            other
            for other, slides in study.by_scanner.items()
            if other != scanner and not trained.isdisjoint(slide.specimen for slide in slides)
        ]
        of_files, matched = study.from_features, [pair for pair in study.matched_pairs if scanner in pair]
        job = cls(
            encoder=encoder,
            scanner=scanner,
            pairs=[pairs_of(study, *pair, stored=False) for pair in matched if {*pair} & {*others}],
            weights=None if of_files else paths.encoder_weights(encoder),
            scaling=study.config.pixel_scaling,
            bags=bag_source(study, encoder, scanner) if of_files else None,
            other_bags=[bag_source(study, encoder, other) for other in others if of_files],
        )
        if not (job.pairs or job.other_bags):
            raise InputError(job.no_pairs())
        return job

    def no_pairs(self) -> str:
        return (
            f"`remove_directions` learns from training specimens that '{self.scanner}' shares with another scanner, "
            "and none could be matched. Rescan some of the `train` split, or leave the setting out."
        )


JOBS: tuple[type[Job], ...] = (DownloadGuide, FindDirections, Correct)
