"""The slides, and what the reader must know"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Scanner, SlidePath, Specimen, Units


class SlideFacts(TypedDict, total=False):
    """Each slide, and what became of its grid of patches."""

    scanner: Scanner
    path: SlidePath
    specimen: Specimen
    unit: Annotated[str, "Its patient, or its specimen where no patient is named"]
    split: Annotated[str, "`train`, `val` or `test`"]
    width: Annotated[int, "Of the scanned area, in level-0 pixels"]
    height: Annotated[int, "Of the scanned area"]
    mpp: Annotated[float | None, "Micrometres a pixel"]
    icc: Annotated[bool, "Whether it has an ICC profile"]
    annotated: Annotated[bool, "Whether its patches took their classes from annotations"]
    skipped_shapes: Annotated[int, "Annotations without an area"]
    kept: Annotated[int, "Patches that are used"]
    background: Annotated[int, "Patches dropped as glass"]
    unlabelled: Annotated[int, "Patches dropped for want of a class"]
    over_cap: Annotated[int, "Patches dropped by `patches.max_per_slide`"]
    decoder: Annotated[str, "The library that read it"]
    interpolated: Annotated[bool, "Whether that library interpolated the level that was read"]


class Damaged(TypedDict, total=False):
    """Slides that could not be read, and that `damaged_slides: skip` left out."""

    scanner: Scanner
    path: SlidePath
    specimen: Specimen
    unit: Annotated[str, "Its patient, or its specimen where no patient is named"]
    split: Annotated[str, "`train`, `val` or `test`"]
    reason: Annotated[str, "What the reader said"]


class Quality(TypedDict, total=False):
    """Slides worth a look."""

    scanner: Scanner
    path: SlidePath
    flag: Annotated[str, "`blurred`, `pale` or `giving no patch`"]


class DesignRow(TypedDict, total=False):
    """What each scanner contributes."""

    scanner: Scanner
    slides: Annotated[int, "The number of slides"]
    specimens: Annotated[int, "The number of specimens"]
    units: Units
    shared_units: Annotated[int, "Those that another scanner has too"]
    train: Annotated[int | None, "Units for training"]
    val: Annotated[int | None, "Units for validation"]
    test: Annotated[int | None, "Units for testing"]
    mpp: Annotated[float | None, "The slides' micrometres a pixel"]
    icc: Annotated[int, "Slides with an ICC profile"]


class Note(TypedDict, total=False):
    """Warnings and remarks, as the report shows them."""

    level: Annotated[str, "`warning` or `note`"]
    text: Annotated[str, "The message"]


class CohortTables(TypedDict, total=False):
    slides: list[SlideFacts]
    quality: list[Quality]
    design: list[DesignRow]
    notes: list[Note]
    damaged: list[Damaged]
