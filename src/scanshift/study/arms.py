"""The arms of a calibration: one record each, which the workflow, the analyses and the report all read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal


class Images(StrEnum):
    """How an arm's training images are made from the scans."""

    UNTOUCHED = "untouched"
    CYCLEGAN = "cyclegan"  # by a network, so once for each seed
    NORMALISER = "normaliser"  # by the stain normaliser of the arm's name, the same for all seeds


@dataclass(frozen=True)
class ArmRecord:
    name: str
    images: Images = Images.UNTOUCHED
    trains_on: Literal["source", "target"] = "source"
    """Whose labelled slides the classifier sees."""
    template: Literal["template", "test"] | None = None
    """The target's patch store that the source's images are made to resemble."""
    gan_changes: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Keys that replace those of `calibration.gan`."""
    also_validated_on: str | None = None
    """Another arm, on whose validation images the classifier is tested too."""
    by_default: bool = True
    """It runs where `calibration.arms` is not given."""

    @property
    def open_to_leakage(self) -> bool:
        """Test slides shape the training images."""
        return self.template == "test"

    @property
    def shared_by_targets(self) -> bool:
        """Nothing of a target enters the model, so one serves them all."""
        return self.trains_on == "source" and self.template is None


NONE = ArmRecord("none", also_validated_on="cross_organ")
CROSS_ORGAN = ArmRecord("cross_organ", Images.CYCLEGAN, template="template", also_validated_on="none")
SAME_ORGAN = ArmRecord("same_organ", Images.CYCLEGAN, template="test")
NO_RECONSTRUCTION = ArmRecord(
    "no_reconstruction",
    Images.CYCLEGAN,
    template="template",
    gan_changes={"reconstruction_weight": 0},
    by_default=False,
)
REINHARD = ArmRecord("reinhard", Images.NORMALISER, template="template")
MACENKO = ArmRecord("macenko", Images.NORMALISER, template="template")
CEILING = ArmRecord("ceiling", trains_on="target")

ARMS = {arm.name: arm for arm in (NONE, CROSS_ORGAN, SAME_ORGAN, NO_RECONSTRUCTION, REINHARD, MACENKO, CEILING)}


def arms_made_by(images: Images) -> tuple[str, ...]:
    return tuple(arm.name for arm in ARMS.values() if arm.images is images)


def images_name(source: str, arm: str) -> str:
    """The source's images as an arm sees them."""
    return source if arm == NONE.name else f"{source}+{arm}"


def template_name(target: str) -> str:
    return f"{target} template"
