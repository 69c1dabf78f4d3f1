"""Training each arm of a calibration, and judging it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, Store, seed_of
from scanshift.pipeline.planning.paths import RESULTS, Input, Pattern
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.translation import arm_store, calibration_of, calibration_store, each_arm, source_store
from scanshift.study.arms import ARMS
from scanshift.study.calibration import ClassifierSettings, Filter
from scanshift.study.cohort import Cohort
from scanshift.study.config import Mmd
from scanshift.study.plan import Study
from scanshift.study.settings import Classes, Patches

CLASSIFIER_WEIGHTS = paths.WEIGHTS.at(kind="calibration", network="classifier")


def _each_target(study: Study) -> list[Names]:
    targets = study.config.calibration.target if study.config.calibration else []
    return [{"target": target} for target in targets]


def _owner(study: Study, arm: str, target: str) -> str:
    """The scanner that an arm's model is filed under."""
    return calibration_of(study).source if ARMS[arm].shared_by_targets else target


def _models(study: Study, folder: Pattern, root: str, target: str) -> dict[str, Input]:
    return {arm: folder.at(root, arm=arm, scanner=_owner(study, arm, target)) for arm in study.arms(target)}


def _source_images(study: Study, root: str, target: str) -> dict[str, Input]:
    """The source's patches as each arm sees them."""
    arms = [arm for arm in study.arms(target) if ARMS[arm].trains_on == "source"]
    return {arm: arm_store(study, root, arm, target).pixels for arm in arms}


def _frozen_networks(study: Study) -> dict[str, Input]:
    classifier = calibration_of(study).classifier
    if not study.config.encoders and classifier.backbone:
        return {classifier.network: CLASSIFIER_WEIGHTS}
    return {name: paths.encoder_weights(name) for name in study.config.encoders}


@dataclass(frozen=True, kw_only=True)
class TrainArm(NetworkJob):
    rule = "train_arm"
    outputs: ClassVar = {"folder": paths.TRAINED_ARM}
    trains = True

    arm: str
    scanner: str
    store: Store
    weights: Input | None
    settings: ClassifierSettings
    classes: list[str]
    diagnoses: dict[str, int]
    scaling: str
    patches: Patches
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        if not study.calibrates_a_model:
            return []
        models = dict.fromkeys((arm.name, _owner(study, arm.name, target)) for arm, target in each_arm(study))
        return [{"arm": arm, "scanner": scanner} for arm, scanner in models]

    @classmethod
    def of(cls, study: Study, root: str, arm: str, scanner: str) -> Self:
        calibration = calibration_of(study)
        trained_on = scanner if ARMS[arm].trains_on == "target" else calibration.source
        return cls(
            root=root,
            arm=arm,
            scanner=scanner,
            store=arm_store(study, root, arm, scanner),
            weights=CLASSIFIER_WEIGHTS if calibration.classifier.backbone else None,
            settings=calibration.classifier,
            classes=list(study.classes),
            diagnoses=study.diagnoses(study.calibration_slides("training", trained_on)),
            scaling=study.config.pixel_scaling,
            patches=settled(study, calibration.patches),
            seed=seed_of(study, root, "classifier"),
        )


@dataclass(frozen=True, kw_only=True)
class AttachFilter(Job):
    rule = "attach_filter"
    outputs: ClassVar = {"folder": paths.ARM_MODEL}
    each = staticmethod(TrainArm.each)

    arm: str
    scanner: str
    trained: Input
    limits: Filter

    @classmethod
    def of(cls, study: Study, root: str, arm: str, scanner: str) -> Self:
        trained = paths.TRAINED_ARM.at(root, arm=arm, scanner=scanner)
        return cls(root=root, arm=arm, scanner=scanner, trained=trained, limits=calibration_of(study).filter)


@dataclass(frozen=True, kw_only=True)
class ScoreArms(NetworkJob):
    rule = "score_arms"
    outputs: ClassVar = {"logits": paths.ARM_LOGITS, "patients": paths.ARM_PATIENTS, "findings": paths.ARM_SCORING}

    target: str
    source: str
    index: Input
    images: dict[str, Input]  # these two by arm
    models: dict[str, Input]
    test_index: Input  # not read: the test slides are scored whole, and must be there
    cohort: Cohort
    patches: Patches
    classes: Classes
    limits: Filter
    diagnoses: dict[str, int]
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return _each_target(study) if study.calibrates_a_model else []

    @classmethod
    def of(cls, study: Study, root: str, target: str) -> Self:
        calibration, cohort = calibration_of(study), study.calibration_cohort("test", target)
        return cls(
            root=root,
            target=target,
            source=calibration.source,
            index=source_store(study).index,
            images=_source_images(study, root, target),
            models=_models(study, paths.ARM_MODEL, root, target),
            test_index=calibration_store("test", target).index,
            cohort=cohort,
            patches=settled(study, calibration.patches),
            classes=study.classes,
            limits=calibration.filter,
            diagnoses=study.diagnoses([*study.calibration_slides("training", calibration.source), *cohort.slides]),
            seed=seed_of(study, root, "classifier"),
        )


@dataclass(frozen=True, kw_only=True)
class EvaluateArms(Job):
    rule = "evaluate_arms"
    outputs: ClassVar = {"findings": paths.ARM_EVALUATION}
    each = staticmethod(ScoreArms.each)

    target: str
    source: str
    logits: Input
    patients: Input
    arms: list[str]
    classes: list[str]
    draws: int
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, study: Study, root: str, target: str) -> Self:
        return cls(
            root=root,
            target=target,
            source=calibration_of(study).source,
            logits=paths.ARM_LOGITS.at(root, target=target),
            patients=paths.ARM_PATIENTS.at(root, target=target),
            arms=study.arms(target),
            classes=list(study.classes),
            draws=study.config.bbsd.draws,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, root, "calibration", target),
        )


@dataclass(frozen=True, kw_only=True)
class AuditArms(Job):
    rule = "audit_arms"
    outputs: ClassVar = {"findings": paths.ARM_AUDIT}
    each = staticmethod(_each_target)

    target: str
    images: dict[str, Input]  # by arm
    stores: dict[str, Store]  # these two by role
    cohorts: dict[str, Cohort]
    cap: int
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, study: Study, target: str) -> Self:
        calibration = calibration_of(study)
        scanners = {"training": calibration.source, "template": target, "test": target}
        return cls(
            target=target,
            images=_source_images(study, RESULTS, target),
            stores={role: calibration_store(role, scanner) for role, scanner in scanners.items()},
            cohorts={role: study.calibration_cohort(role, scanner) for role, scanner in scanners.items()},
            cap=calibration.max_compared,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, RESULTS, "calibration", target),
        )


@dataclass(frozen=True, kw_only=True)
class InspectArms(NetworkJob):
    rule = "inspect_arms"
    outputs: ClassVar = {"findings": paths.ARM_INSPECTION}
    each = staticmethod(_each_target)

    target: str
    source: str
    index: Input
    images: dict[str, Input]  # these two by arm
    models: dict[str, Input]
    test: Store
    encoders: dict[str, Input]
    scaling: str
    mmd: Mmd
    cap: int
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, study: Study, target: str) -> Self:
        calibration = calibration_of(study)
        return cls(
            target=target,
            source=calibration.source,
            index=source_store(study).index,
            images=_source_images(study, RESULTS, target),
            models=_models(study, paths.TRAINED_ARM, RESULTS, target) if study.calibrates_a_model else {},
            test=calibration_store("test", target),
            encoders=_frozen_networks(study),
            scaling=study.config.pixel_scaling,
            mmd=study.config.mmd,
            cap=calibration.max_compared,
            n_resamples=study.config.n_resamples,
            seed=seed_of(study, RESULTS, "calibration", target),
        )


JOBS: tuple[type[Job], ...] = (TrainArm, AttachFilter, ScoreArms, EvaluateArms, AuditArms, InspectArms)
