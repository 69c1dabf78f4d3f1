"""Where a job finds patches and features: the paths of other jobs' outputs, and the slides behind them."""

from dataclasses import dataclass, field

from scanshift.study.cohort import Cohort
from scanshift.study.settings import Classes, Patches


class Input(str):
    """The path of another job's output. A job that holds one runs after that job, and again whenever it does."""


class After(str):
    """The path of another job's output that must exist first, but does not shape this job's result."""


@dataclass(frozen=True)
class PatchSource:
    """A scanner's patches, which are decoded from its slides unless they are `stored` for training."""

    index: Input
    cohort: Cohort
    patches: Patches
    stored: After | None = field(repr=False)  # the pixels are the same either way


@dataclass(frozen=True)
class PairSource:
    """Matched patches, which are decoded from the slides unless they are `stored` for the study's patch models."""

    index: Input
    fixed: Cohort
    moving: Cohort
    patches: Patches
    stored: After | None = field(repr=False)


@dataclass(frozen=True)
class Encoded:
    """One encoder's features of a scanner, for `encoded.EncodedPatches`.

    The shards serve all encoders, so a job that holds this follows the index and the weights instead.
    """

    index: Input
    encoder: str
    weights: Input
    made_with: str
    shards: list[After] = field(repr=False)


@dataclass(frozen=True)
class BagSource:
    """Where one encoder's features of all of a scanner's tissue are."""

    cohort: Cohort
    classes: Classes
    encoded: Encoded | None  # None where the sheet's rows are feature files
