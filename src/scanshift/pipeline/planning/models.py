"""Task models and their predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, Store, seed_of
from scanshift.pipeline.planning.patches import PatchSource, patches_of, store_of
from scanshift.pipeline.planning.paths import Input
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.sources import each_model, network_settings
from scanshift.study.config import POOLED
from scanshift.study.plan import Study
from scanshift.study.settings import Model, Patches


@dataclass(frozen=True)
class Trained:
    """A model's folder, and the encoder whose features it reads, if any."""

    folder: Input
    encoder: str | None
    imported: bool  # and so outlasts changes to the slides, which makes its outputs worth caching


def trained(model: Model, root: str, name: str, source: str) -> Trained:
    return Trained(paths.MODEL.at(root, model=name, scanner=source), model.encoder, bool(model.source))


def trained_on(study: Study, root: str, source: str) -> dict[str, Trained]:
    return {name: trained(model, root, name, source) for name, model in study.models_of(source).items()}


def directions_of(model: Model, scanner: str) -> Input | None:
    if not model.remove_directions:
        return None
    if not model.encoder:
        raise InputError("`remove_directions` acts on an encoder's features. Give the model an `encoder`.")
    return paths.DIRECTIONS.at(encoder=model.encoder, scanner=scanner)


def each_cell(study: Study) -> list[Names]:
    return [{"source": source, "target": target} for source, target in study.cells]


def features_by_scanner(study: Study, encoder: str) -> dict[str, Input]:
    return {scanner: paths.FEATURES.at(encoder=encoder, scanner=scanner) for scanner in study.scanners}


@dataclass(frozen=True, kw_only=True)
class TrainingJob(NetworkJob):
    """A head has `features` and its `encoder`. Any other model has `stores`, and `weights` if it is fine-tuned."""

    trains = True

    settings: Model
    classes: list[str]
    patches: Patches
    scaling: str
    seed: int
    features: Input | None = None
    encoder: Input | None = None
    stores: tuple[Store, ...] = ()
    weights: Input | None = None
    directions: Input | None = None


@dataclass(frozen=True, kw_only=True)
class Train(TrainingJob):
    rule = "train"
    outputs: ClassVar = {"folder": paths.MODEL}

    model: str
    scanner: str

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return each_model(study.sources, study.models_of, imported=False)

    @classmethod
    def of(cls, study: Study, root: str, model: str, scanner: str) -> Self:
        settings = network_settings(study, model)
        encoder = settings.encoder
        return cls(
            root=root,
            model=model,
            scanner=scanner,
            settings=settings,
            classes=list(study.classes),
            patches=settled(study),
            scaling=study.config.pixel_scaling,
            seed=seed_of(study, root, "train", model),  # not the scanner: two scanners' models differ by data alone
            features=paths.FEATURES.at(encoder=encoder, scanner=scanner) if encoder else None,
            encoder=paths.encoder_weights(encoder) if encoder and not study.from_features else None,
            directions=directions_of(settings, scanner),
            stores=() if encoder else (store_of(scanner),),
            weights=paths.WEIGHTS.at(kind="models", network=model) if settings.backbone else None,
        )


@dataclass(frozen=True, kw_only=True)
class TrainPooled(TrainingJob):
    rule = "train_pooled"
    script = "train"
    outputs: ClassVar = {"folder": paths.POOLED_MODEL}

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [{}] if POOLED in study.extractors else []

    @classmethod
    def of(cls, study: Study, root: str) -> Self:
        assert study.pooled_model
        return cls(
            root=root,
            settings=network_settings(study, study.pooled_model),
            classes=list(study.classes),
            patches=settled(study),
            scaling=study.config.pixel_scaling,
            seed=derive_seed(study.roots[root], "train", None),
            stores=tuple(store_of(scanner) for scanner in study.scanners),
            weights=paths.WEIGHTS.at(kind="models", network=study.pooled_model),
        )


@dataclass(frozen=True, kw_only=True)
class EncodePooled(NetworkJob):
    rule = "encode_pooled"
    outputs: ClassVar = {"findings": paths.POOLED_ENCODING}
    each = staticmethod(TrainPooled.each)

    model: Input
    stores: dict[str, Store]

    @classmethod
    def of(cls, study: Study, root: str) -> Self:
        stores = {scanner: store_of(scanner) for scanner in study.scanners}
        return cls(root=root, model=paths.POOLED_MODEL.at(root), stores=stores)

    def features(self, scanner: str) -> str:
        return str(paths.POOLED_FEATURES.at(self.root, scanner=scanner))

    def all_outputs(self) -> list[str]:
        return [self.output("findings"), *map(self.features, self.stores)]


@dataclass(frozen=True, kw_only=True)
class Predict(NetworkJob):
    rule = "predict"
    outputs: ClassVar = {"logits": paths.LOGITS, "layers": paths.MODEL_LAYERS, "findings": paths.PREDICTION}
    each = staticmethod(each_cell)

    source: str
    target: str
    models: dict[str, Trained]
    patches: PatchSource | None  # None in a study from feature files
    features: dict[str, Input]  # the target's, by encoder

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        models = trained_on(study, root, source)
        encoders = [model.encoder for model in models.values() if model.encoder]
        features = {encoder: paths.FEATURES.at(encoder=encoder, scanner=target) for encoder in encoders}
        patches = None if study.from_features else patches_of(study, target)
        return cls(root=root, source=source, target=target, models=models, patches=patches, features=features)


JOBS: tuple[type[Job], ...] = (Train, TrainPooled, Predict, EncodePooled)
