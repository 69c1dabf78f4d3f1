"""Columns that several tables share. A row takes them by inheriting, and its bases' columns come first."""

from typing import Annotated, TypedDict

from scanshift.base.terms import ShiftVerdict

Low = Annotated[float, "Its lower 95% limit"]
High = Annotated[float, "Its upper 95% limit"]
Model = Annotated[str, "The model's name"]
Encoder = Annotated[str, "The frozen encoder's name"]
Scanner = Annotated[str, "The scanner's name"]
Source = Annotated[str, "The reference scanner, which the model was trained or validated on"]
Target = Annotated[str, "The new scanner, which it is tested on"]
First = Annotated[str, "One scanner of the pair"]
Second = Annotated[str, "The other scanner"]
Specimen = Annotated[str, "The specimen's id"]
SlidePath = Annotated[str, "The slide's path, as the sheet gives it"]
Label = Annotated[str | None, "The true class, where it is known"]
Patches = Annotated[int, "The number of patches"]
Units = Annotated[int, "The number of patients, or of specimens where no patient is named"]
PatchP = Annotated[float, "The p-value with patches taken as independent, as papers report it. Not for decisions"]
SpecimenP = Annotated[float, "The raw p-value from permuting whole units"]

# `class` is a keyword, so the rows that have this column inherit it.
OfClass = TypedDict("OfClass", {"class": Annotated[str | None, "The class; `(all)` is all together"]}, total=False)


class Cell(TypedDict, total=False):
    model: Model
    source: Source
    target: Target


CELL = ["model", "source", "target"]


class Pair(TypedDict, total=False):
    source: First
    target: Second


class EncoderPair(TypedDict, total=False):
    encoder: Encoder
    source: First
    target: Second


class StatisticColumns(TypedDict, total=False):
    distance: Annotated[float, "KS distance, chi-squared, or the unbiased MMD², which can be slightly negative"]
    p_patch: PatchP
    p_specimen: SpecimenP
    verdict: Annotated[
        ShiftVerdict, "`shift` if `p_adjusted` is at most `alpha`; `too few specimens` if it could not be"
    ]
    p_adjusted: Annotated[float, "`p_specimen` after Holm's adjustment within its family"]
    p_floor: Annotated[float, "The smallest p that the design allows"]


NullQuantile = Annotated[float, "The statistic that the choice of specimens alone stays under 95% of the time"]


class ShiftTest(StatisticColumns, total=False):
    statistic: Annotated[float, "What was permuted. For BBSD, the largest KS distance over classes on all patches"]
    null_q95: NullQuantile
    n_paired: Annotated[int, "Units on both scanners"]
    n_source_only: Annotated[int, "Units on the source alone"]
    n_target_only: Annotated[int, "Units on the target alone"]
