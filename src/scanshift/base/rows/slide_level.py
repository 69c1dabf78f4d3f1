"""Slide-level models"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Cell, Label, OfClass, Specimen


class SlideScore(Cell, OfClass, total=False):
    """Each test slide's score. Of two classes the second has a row, and of more, each."""

    specimen: Specimen
    unit: Annotated[str, "Its patient, or its specimen where no patient is named"]
    path: Annotated[str, "Its file, as the sheet gives it; of several, the first"]
    label: Label
    score: Annotated[float, "The class's probability, or the model's own score. Empty for a scan without tissue"]
    n_patches: Annotated[int, "The patches that the model saw"]


class SlideLevelTables(TypedDict, total=False):
    slide_scores: list[SlideScore]
