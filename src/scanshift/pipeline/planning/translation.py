"""A calibration's patch stores, and the source's images as each arm sees them.

Templates, training and test slides have a store each, so that what a model has seen can be read from the DAG.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, Store, seed_of
from scanshift.pipeline.planning.patches import Pixels, TileJob
from scanshift.pipeline.planning.paths import Input
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.sources import files_to_come
from scanshift.study.arms import ARMS, ArmRecord, Images
from scanshift.study.calibration import Calibration, Gan
from scanshift.study.plan import Study


def calibration_of(study: Study) -> Calibration:
    assert study.config.calibration
    return study.config.calibration


def each_arm(study: Study) -> Iterator[tuple[ArmRecord, str]]:
    """With its target."""
    for target in study.config.calibration.target if study.config.calibration else []:
        for name in study.arms(target):
            yield ARMS[name], target


def calibration_store(role: str, scanner: str) -> Store:
    return Store(
        paths.CALIBRATION_INDEX.at(role=role, scanner=scanner), paths.CALIBRATION_PIXELS.at(role=role, scanner=scanner)
    )


def source_store(study: Study) -> Store:
    return calibration_store("training", calibration_of(study).source)


def template_pixels(arm: str, target: str) -> Input:
    """The only way by which a test slide reaches training: as the same-organ arm's template, as in the paper."""
    role = ARMS[arm].template
    assert role
    return calibration_store(role, target).pixels


def arm_store(study: Study, root: str, arm: str, target: str) -> Store:
    """The images that an arm trains and validates on."""
    record, source = ARMS[arm], source_store(study)
    if record.trains_on == "target":
        return calibration_store("training", target)
    if record.images is Images.CYCLEGAN:
        return Store(source.index, paths.TRANSLATED.at(root, arm=arm, target=target))
    if record.images is Images.NORMALISER:
        return Store(source.index, paths.NORMALISED.at(arm=arm, target=target))
    return source


def each_store(study: Study) -> list[Names]:
    stores = []
    for arm, target in each_arm(study):
        stores += [("training", calibration_of(study).source), ("template", target), ("test", target)]
        if arm.trains_on == "target":
            stores.append(("training", target))
    return [{"role": role, "scanner": scanner} for role, scanner in dict.fromkeys(stores)]


def _arms_with(study: Study, images: Images) -> list[Names]:
    return [{"arm": arm.name, "target": target} for arm, target in each_arm(study) if arm.images is images]


@dataclass(frozen=True, kw_only=True)
class TileCalibration(TileJob):
    rule = "tile_calibration"
    script = "tile"
    outputs: ClassVar = {"patches": paths.CALIBRATION_INDEX, "findings": paths.CALIBRATION_TILING}
    each = staticmethod(each_store)
    reported = False

    role: str

    @classmethod
    def of(cls, study: Study, scanner: str, role: str = "training") -> Self:
        cohort = study.calibration_cohort(role, scanner)
        return cls(
            role=role,
            scanner=scanner,
            cohort=cohort,
            patches=settled(study, calibration_of(study).patches),
            classes=study.classes,
            all_tissue=True,
            skip_damaged=study.config.damaged_slides == "skip",
            to_come=files_to_come(study, cohort.slides),
        )


@dataclass(frozen=True, kw_only=True)
class PixelsCalibration(Pixels):
    rule = "pixels_calibration"
    script = "pixels"
    outputs: ClassVar = {"pixels": paths.CALIBRATION_PIXELS, "digest": paths.CALIBRATION_DIGEST}
    each = staticmethod(each_store)
    on_demand = False

    role: str

    @classmethod
    def of(cls, study: Study, scanner: str, role: str = "training") -> Self:
        return cls(
            role=role,
            scanner=scanner,
            index=paths.CALIBRATION_INDEX.at(role=role, scanner=scanner),
            cohort=study.calibration_cohort(role, scanner),
            patches=settled(study, calibration_of(study).patches),
        )


@dataclass(frozen=True, kw_only=True)
class FitTranslator(NetworkJob):
    rule = "fit_translator"
    outputs: ClassVar = {"generator": paths.TRANSLATOR, "findings": paths.TRANSLATOR_FIT}
    trains = True

    arm: str
    target: str
    store: Store
    template: Input
    gan: Gan
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return _arms_with(study, Images.CYCLEGAN)

    @classmethod
    def of(cls, study: Study, root: str, arm: str, target: str) -> Self:
        return cls(
            root=root,
            arm=arm,
            target=target,
            store=source_store(study),
            template=template_pixels(arm, target),
            gan=calibration_of(study).gan_of(arm),
            seed=seed_of(study, root, "translator", target),  # not the arm: arms differ by what sets them apart alone
        )


@dataclass(frozen=True, kw_only=True)
class Translate(NetworkJob):
    rule = "translate"
    outputs: ClassVar = {"pixels": paths.TRANSLATED}

    arm: str
    target: str
    pixels: Input
    generator: Input

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return _arms_with(study, Images.CYCLEGAN)

    @classmethod
    def of(cls, study: Study, root: str, arm: str, target: str) -> Self:
        generator = paths.TRANSLATOR.at(root, arm=arm, target=target)
        return cls(root=root, arm=arm, target=target, pixels=source_store(study).pixels, generator=generator)


@dataclass(frozen=True, kw_only=True)
class Normalise(Job):
    rule = "normalise"
    outputs: ClassVar = {"pixels": paths.NORMALISED}

    arm: str
    target: str
    store: Store
    template: Input

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return _arms_with(study, Images.NORMALISER)

    @classmethod
    def of(cls, study: Study, arm: str, target: str) -> Self:
        return cls(arm=arm, target=target, store=source_store(study), template=template_pixels(arm, target))


JOBS: tuple[type[Job], ...] = (TileCalibration, PixelsCalibration, FitTranslator, Translate, Normalise)
