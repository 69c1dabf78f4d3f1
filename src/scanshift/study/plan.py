"""What a study will do: its scanners, models and pairs, all known before any job runs."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from scanshift.base.digests import derive_seed, digest, stamp
from scanshift.base.errors import InputError
from scanshift.base.file_identity import identity
from scanshift.study.arms import ARMS, NONE
from scanshift.study.coco import ImageNames, image_digests
from scanshift.study.cohort import Cohort, class_of, image_identity, slide_identity
from scanshift.study.config import POOLED, Config
from scanshift.study.config_files import merge_layers, validate
from scanshift.study.settings import Classes, Model
from scanshift.study.sheet import FILE_COLUMNS, Sheet, Slide, read_sheet
from scanshift.study.splits import stratified_splits
from scanshift.study.stored_features import is_feature_file, with_stored_features

MIN_PAD_UNITS = 2  # of every scanner, in the training and in the test split
MAX_SLIDES_A_SPECIMEN = 20  # more files than this are patches that are already cut


def _spare_rescans(slides: Sequence[Slide], unsplit: set[str]) -> dict[str, str]:
    """The units with a specimen on two scanners that only a hash keeps out of the test split, with that split."""
    scanners = defaultdict(set)
    for slide in slides:
        scanners[slide.specimen].add(slide.scanner)
    return {
        s.unit: s.split for s in slides if s.unit in unsplit and s.split != "test" and len(scanners[s.specimen]) > 1
    }


class Study:
    def __init__(self, config: Config, sheet: Sheet) -> None:
        self.from_features = any(is_feature_file(slide.file) for slide in sheet.slides)  # and so has no pixels
        self.config, self.sheet = with_stored_features(config) if self.from_features else config, sheet
        self.slides = sheet.slides
        self.skipped: list[Slide] = []
        if config.missing_slides == "skip" and not self.makes_files:
            self.skipped = [slide for slide in sheet.slides if not os.path.exists(slide.file)]
            self.slides = [slide for slide in sheet.slides if os.path.exists(slide.file)]
        # Rescans that nothing trains on are all tested. PAD* and the ranking's probe keep the splits that they had.
        self.probe_splits = _spare_rescans(self.slides, sheet.unsplit) if self.trains_nothing else {}
        self.slides = [replace(s, split="test") if s.unit in self.probe_splits else s for s in self.slides]
        template_organ = config.calibration.template_organ.casefold() if config.calibration else ""
        self.templates = [slide for slide in self.slides if slide.organ == template_organ]
        by_scanner = defaultdict(list)
        for slide in self.slides:
            if slide.organ != template_organ:
                by_scanner[slide.scanner].append(slide)
        self.by_scanner: dict[str, list[Slide]] = dict(by_scanner)
        self.task_slides = [slide for slides in by_scanner.values() for slide in slides]
        self.scanners = sorted(by_scanner)
        further_seeds = {f"results/seeds/{seed}": seed for seed in config.seed[1:]}
        self.roots = {"results": config.seed[0], **further_seeds}  # each seed, by the folder of its results
        self._megabytes: dict[str, float] = {}
        self._cohorts: dict[str, Cohort] = {}
        self._shards: dict[str, dict[str, list[Slide]]] = {}
        self.pairs = list(combinations(self.scanners, 2))
        if config.reference in self.scanners:
            self.pairs = [(config.reference, scanner) for scanner in self.scanners if scanner != config.reference]

    @property
    def trains_nothing(self) -> bool:
        """The study is there to test models that the user has trained."""
        models = self.config.models.values()
        return bool(models) and all(model.source for model in models) and not self.config.calibration

    @property
    def makes_files(self) -> bool:
        """Jobs generate or download slides, so what is known of the files changes during a run."""
        return bool(self.config.synthetic or self.config.download)

    def count_absent_slides(self) -> int:
        return sum(not os.path.exists(slide.file) for slide in self.slides) if self.makes_files else 0

    def _coco_digests(self, slides: Iterable[Slide]) -> list[str | None]:
        """Each slide's part of the COCO file. A file that is yet to be made is taken to cover every slide."""
        path = self.config.annotations
        if not path or not os.path.exists(path):
            return [path for _ in slides]
        digests = image_digests(path)
        names = ImageNames(digests)
        return [digests.get(names.find(slide.file) or "") for slide in slides]

    def cohort(self, scanner: str, slides: Sequence[Slide] | None = None) -> Cohort:
        """Files are identified now, so that one replaced while a job runs is still seen as changed afterwards."""
        if slides is None:
            if scanner not in self._cohorts or self.makes_files:
                self._cohorts[scanner] = self.cohort(scanner, self.by_scanner[scanner])
            return self._cohorts[scanner]
        named = [self.config.annotations, *(getattr(slide, column) for slide in slides for column in FILE_COLUMNS)]
        others = {path: identity(path) for path in named if path}  # first, so that a later edit is seen as one
        in_coco = self._coco_digests(slides)
        fingerprint = digest([slide_identity(slide) for slide in slides], in_coco)
        images = {slide.path: image_identity(slide) for slide in slides}
        shapes = {
            slide.path: digest(own, slide.annotation and identity(slide.annotation))
            for slide, own in zip(slides, in_coco, strict=True)
        }
        return Cohort(scanner, tuple(slides), self.config.annotations, fingerprint, images, shapes, others)

    def shards(self, scanner: str) -> dict[str, list[Slide]]:
        """A scanner's slides, grouped by a hash of the specimen. A new slide moves no other, until all groups halve."""
        if scanner not in self._shards:
            slides = self.by_scanner[scanner]
            sizes = Counter(slide.specimen for slide in slides)
            weight = sum(size if size <= MAX_SLIDES_A_SPECIMEN else 1 for size in sizes.values())
            count = 2 ** ((weight - 1) // self.config.compute.slides_per_shard).bit_length()
            groups = defaultdict(list)
            for slide in slides:
                groups[derive_seed("shard", slide.specimen) % count].append(slide)
            self._shards[scanner] = {str(number): groups[number] for number in sorted(groups)}
        return self._shards[scanner]

    def stores_pixels(self, scanner: str) -> bool:
        """Only a model that trains on a scanner's pixels needs them on disk."""
        trained = [model for model in self.models_of(scanner).values() if not model.source]
        return POOLED in self.extractors or any(not model.encoder for model in trained)

    def labelled(self, slides: Sequence[Slide]) -> list[Slide]:
        if not self.classes:
            return []
        return [
            slide
            for slide, in_coco in zip(slides, self._coco_digests(slides), strict=True)
            if in_coco or slide.annotation or (slide.label and class_of(self.classes, slide.label))
        ]

    def megabytes(self, scanner: str) -> float:
        if scanner not in self._megabytes:
            sizes = [size for slide in self.by_scanner[scanner] for size, _ in stamp(slide.file)]
            self._megabytes[scanner] = sum(sizes) / 1e6
        return self._megabytes[scanner]

    def diagnoses(self, slides: Sequence[Slide]) -> dict[str, int]:
        """For each unit that the sheet labels, the number of its last class."""
        found = [(s.unit, name) for s in slides if s.label and (name := class_of(self.classes, s.label))]
        return dict(sorted((unit, list(self.classes).index(name)) for unit, name in found))

    def units(self, scanner: str, split: str | None = None) -> set[str]:
        return {slide.unit for slide in self.by_scanner[scanner] if split in (None, slide.split)}

    @cached_property
    def classes(self) -> Classes:
        labels = {slide.label for slide in self.task_slides if slide.label}
        return self.config.classes or {label: [] for label in sorted(labels)}

    @cached_property
    def trainable(self) -> list[str]:
        """Scanners with labelled training slides. The others are targets only."""
        return [
            scanner
            for scanner in self.scanners
            if any(slide.split == "train" for slide in self.labelled(self.by_scanner[scanner]))
        ]

    @cached_property
    def slide_trainable(self) -> list[str]:
        """Scanners with training slides that the sheet labels as a whole."""
        return [
            scanner
            for scanner in self.scanners
            if self.diagnoses([slide for slide in self.by_scanner[scanner] if slide.split == "train"])
        ]

    def _models_of(self, source: str, level: str, trainable: list[str]) -> dict[str, Model]:
        if self.config.reference not in (None, source):
            return {}
        return {
            name: model
            for name, model in sorted(self.config.models.items())
            if model.level == level and (model.source == source if model.imported else source in trainable)
        }

    def models_of(self, source: str) -> dict[str, Model]:
        """Its patch models. `sources` and `cells` are theirs too."""
        return self._models_of(source, "patch", self.trainable)

    def slide_models_of(self, source: str) -> dict[str, Model]:
        return self._models_of(source, "slide", self.slide_trainable)

    @cached_property
    def slide_sources(self) -> list[str]:
        return [scanner for scanner in self.scanners if self.slide_models_of(scanner)]

    @cached_property
    def slide_cells(self) -> list[tuple[str, str]]:
        return [(source, target) for source in self.slide_sources for target in self.scanners]

    @cached_property
    def slide_encoders(self) -> list[str]:
        """The encoders that must see all of each slide's tissue, for a slide-level model."""
        used = {model.encoder for source in self.slide_sources for model in self.slide_models_of(source).values()}
        return [] if self.from_features else [name for name in self.config.encoders if name in used]

    @cached_property
    def sources(self) -> list[str]:
        return [scanner for scanner in self.scanners if self.models_of(scanner)]

    @cached_property
    def cells(self) -> list[tuple[str, str]]:
        """Each source with every scanner that its models are tested on, itself included."""
        return [(source, target) for source in self.sources for target in self.scanners]

    @cached_property
    def pooled_model(self) -> str | None:
        """The fine-tuned model whose settings the all-scanner extractor takes."""
        tuned = [name for name, model in self.config.models.items() if model.backbone and not model.imported]
        return tuned[0] if tuned and self.trainable else None

    @cached_property
    def too_few_for_pad(self) -> list[str]:
        thin = []
        for scanner in self.scanners:
            splits = {slide.unit: self.probe_splits.get(slide.unit, slide.split) for slide in self.by_scanner[scanner]}
            counts = Counter(splits.values())
            if min(counts["train"], counts["test"]) < MIN_PAD_UNITS:
                thin.append(scanner)
        return thin

    @cached_property
    def extractors(self) -> list[str]:
        available = [*self.config.encoders, *([POOLED] if self.pooled_model else [])]
        chosen = self.config.pad.extractors
        return [] if self.too_few_for_pad else [name for name in available if chosen is None or name in chosen]

    @cached_property
    def matched_pairs(self) -> list[tuple[str, str]]:
        specimens = {name: {slide.specimen for slide in slides} for name, slides in self.by_scanner.items()}
        enabled = self.config.matching.enabled and not self.from_features
        return [(a, b) for a, b in self.pairs if enabled and specimens[a] & specimens[b]]

    def calibration_slides(self, role: str, scanner: str) -> list[Slide]:
        """The rows of one of the calibration's stores: `training`, `template` or `test`."""
        calibration = self.config.calibration
        assert calibration
        if role == "template":
            return [replace(s, label=None, annotation=None) for s in self.templates if s.scanner == scanner]
        organ = calibration.organ.casefold() if calibration.organ else None
        slides = [s for s in self.by_scanner.get(scanner, []) if organ is None or s.organ in (organ, None)]
        if role == "test":
            return [slide for slide in slides if slide.split == "test"]
        if scanner != calibration.source or not calibration.validation_share:
            return [slide for slide in slides if slide.split != "test"]
        tested = {slide.unit for target in calibration.target for slide in self.calibration_slides("test", target)}
        slides = [slide for slide in slides if slide.unit not in tested]
        labels = defaultdict(set)
        for slide in slides:
            labels[slide.unit].add(slide.label)
        shares = {"train": 1 - calibration.validation_share, "val": calibration.validation_share}
        splits = stratified_splits({u: frozenset(v) for u, v in labels.items()}, self.config.split_seed, shares)
        return [replace(slide, split=splits[slide.unit]) for slide in slides]

    def calibration_cohort(self, role: str, scanner: str) -> Cohort:
        cohort = self.cohort(scanner, self.calibration_slides(role, scanner))
        return replace(cohort, coco=None) if role == "template" else cohort

    @cached_property
    def calibrates_a_model(self) -> bool:
        """Without labels, a calibration only translates images and measures how near they come."""
        calibration = self.config.calibration
        return bool(calibration and self.labelled(self.calibration_slides("training", calibration.source)))

    def arms(self, target: str) -> list[str]:
        """The arms that can run for a target, `none` first."""
        assert self.config.calibration
        has_ceiling = self.calibrates_a_model and any(
            s.split == "train" for s in self.labelled(self.calibration_slides("training", target))
        )
        arms = dict.fromkeys([NONE.name, *self.config.calibration.arms])
        return [arm for arm in arms if ARMS[arm].trains_on == "source" or has_ceiling]


def load_study(files: Sequence[str | Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """Faults in the sheet's rows stay in `study.sheet.errors`, so that they can be listed with all others."""
    given = merge_layers(files, overrides)
    try:
        config = validate(given, ", ".join(Path(file).name for file in files))
    except InputError as error:
        raise InputError(*error.problems, *_sheet_errors(given)) from None
    if not os.path.isfile(config.slides):
        raise InputError(f"slides: there is no sheet at {config.slides}.")
    folder = Path(config.folder) if config.folder else None
    return Study(config, read_sheet(Path(config.slides), folder=folder, split_seed=config.split_seed))


def _sheet_errors(given: Mapping[str, Any]) -> list[str]:
    path = Path(str(given.get("slides")))
    try:
        return read_sheet(path).errors if path.is_file() else []
    except InputError as error:
        return error.problems
