"""The decisions of a study. Their values stand in its tables, and their wording is in `scanshift.report.wording`."""

from collections.abc import Iterable
from enum import StrEnum


class ShiftVerdict(StrEnum):
    """Of a test for shift."""

    SHIFT = "shift"
    NO_EVIDENCE = "no evidence"
    TOO_FEW = "too few specimens"


class Cause(StrEnum):
    COLOUR = "colour"
    SHARPNESS = "sharpness"
    SCALE = "scale"
    ORIENTATION = "orientation"
    CLASS_MIX = "class mix"
    UNEXPLAINED = "unexplained"


def joined_causes(causes: Iterable[Cause]) -> str:
    """As a `cause` column holds them."""
    return " and ".join(causes) or Cause.UNEXPLAINED


def split_causes(cell: object) -> list[Cause]:
    """From a `cause` column, which may be empty."""
    return [Cause(name) for name in cell.split(" and ")] if isinstance(cell, str) else []


class Harm(StrEnum):
    """What is known of a model's loss on another scanner."""

    SHOWN = "shown"
    LARGE_UNSURE = "large and unsure"  # large as measured, but on too few specimens to be shown
    ESTIMATED = "estimated"  # from the model's own confidence or agreement, without labels
    OPEN = "not ruled out"
    RULED_OUT = "ruled out"
