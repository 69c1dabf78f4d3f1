"""Which corrections a study tries in front of its models."""

from typing import Annotated, Literal

from scanshift.study.settings import OneOrMore, Settings


class CorrectionSettings(Settings):
    enabled: bool = True
    """Try corrections for each new scanner that shares test specimens with `reference`, or with a checkpoint's
    `source`."""
    unpaired: bool = False
    """Also for scanners that share none. Such a correction erases a real difference in prevalence, and cannot pass."""
    levels: Annotated[list[Literal["scores", "features", "pixels"]], OneOrMore] = ["scores", "features", "pixels"]
    """What a correction may act on. Leave out what cannot be changed where the model runs."""
