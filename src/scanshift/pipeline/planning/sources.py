"""What a study needs from elsewhere: generated slides, pretrained weights, and users' own models."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.base.file_identity import identity
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names
from scanshift.pipeline.planning.paths import After, Input
from scanshift.pipeline.planning.scale import settled
from scanshift.study.networks import local_files
from scanshift.study.plan import Study
from scanshift.study.settings import Encoder, Loading, Model, Patches
from scanshift.study.sheet import Slide


def study_files(study: Study, slides: Sequence[Slide]) -> list[str]:
    files = [slide.file for slide in slides]
    return [*files, study.config.annotations] if study.config.annotations else files


def files_to_download(study: Study, slides: Sequence[Slide]) -> list[str]:
    if not study.config.download:
        return []
    return [file for file in study_files(study, slides) if not os.path.exists(file)]


def files_to_come(study: Study, slides: Sequence[Slide]) -> list[str]:
    """What other jobs must make before these slides are read. Users' own files count by `Cohort.digest` alone."""
    if study.config.synthetic:
        return [Input(os.path.relpath(file)) for file in study_files(study, slides)]
    return [After(file) for file in files_to_download(study, slides)]


def network_files(network: Loading) -> list[str]:
    """The name and identity of every local file that a network is made of."""
    return [f"{file.name} {identity(str(file))}" for file in local_files(network)]


def network_settings(study: Study, model: str) -> Model:
    """A model's settings without its cut-off and protocol, which change how its scores are read and not the network."""
    return study.config.models[model].model_copy(update={"cutoff": None, "protocol": None})


def each_model(sources: Iterable[str], models_of: Callable[[str], dict[str, Model]], *, imported: bool) -> list[Names]:
    """Each source's models that are the user's own, or each that is trained here."""
    models = [(name, model, source) for source in sources for name, model in models_of(source).items()]
    return [{"model": name, "scanner": source} for name, model, source in models if model.imported == imported]


@dataclass(frozen=True, kw_only=True)
class GenerateCohort(Job):
    rule = "generate_cohort"
    outputs: ClassVar = {}

    slides: list[Slide]
    side: int
    affine_only: bool
    staged: bool | None = None
    coco: str | None
    files: list[str]

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{}] if study.config.synthetic else []

    @classmethod
    def of(cls, study: Study) -> Self:
        assert study.config.synthetic
        files = [os.path.relpath(file) for file in study_files(study, study.slides)]
        return cls(
            slides=study.slides,
            side=study.config.synthetic.side,
            affine_only=study.config.synthetic.imitation == "affine",
            staged=study.config.synthetic.imitation == "staged" or None,
            coco=study.config.annotations,
            files=files,
        )

    @classmethod
    def wildcards(cls) -> list[str]:
        return []

    def all_outputs(self) -> list[str]:
        return self.files


@dataclass(frozen=True, kw_only=True)
class DownloadWeights(Job):
    rule = "download_weights"
    outputs: ClassVar = {"folder": paths.WEIGHTS}

    kind: str
    network: str
    encoder: Encoder
    patch_size: int
    files: list[str]

    @classmethod
    def each(cls, study: Study) -> Iterator[Names]:
        config = study.config
        for name in () if study.from_features else config.encoders:
            yield {"kind": "encoders", "network": name}
        used = {name: model for source in study.sources for name, model in study.models_of(source).items()}
        for name, model in used.items():
            if model.backbone and not model.imported:
                yield {"kind": "models", "network": name}
        if config.calibration and study.calibrates_a_model and config.calibration.classifier.backbone:
            yield {"kind": "calibration", "network": "classifier"}

    @classmethod
    def of(cls, study: Study, kind: str, network: str) -> Self:
        config = study.config
        if kind == "calibration":
            assert config.calibration
            encoder, size = config.calibration.classifier.backbone, config.calibration.patches.size
        elif kind == "models":
            encoder, size = config.models[network].backbone, config.patches.size
        else:
            encoder, size = config.encoders[network], config.patches.size
        assert encoder
        return cls(kind=kind, network=network, encoder=encoder, patch_size=size, files=network_files(encoder))

    def loads(self) -> Encoder:
        return self.encoder


@dataclass(frozen=True, kw_only=True)
class ImportModel(Job):
    rule = "import_model"
    outputs: ClassVar = {"folder": paths.MODEL}

    model: str
    scanner: str
    settings: Model
    classes: list[str]
    patches: Patches
    files: list[str]

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return each_model(study.sources, study.models_of, imported=True)

    @classmethod
    def of(cls, study: Study, root: str, model: str, scanner: str) -> Self:
        settings = network_settings(study, model)
        return cls(
            root=root,
            model=model,
            scanner=scanner,
            settings=settings,
            classes=list(study.classes),
            patches=settled(study),
            files=network_files(settings),
        )

    def loads(self) -> Model:
        return self.settings


JOBS: tuple[type[Job], ...] = (GenerateCohort, DownloadWeights, ImportModel)
