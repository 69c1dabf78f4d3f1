"""Findings that go to the report or the provenance, and into no CSV file."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

OWN_PRECISION = "own"  # of a job whose networks are ONNX files, which fix theirs


class PictureAbout(TypedDict, total=False):
    title: Annotated[str, "Its caption"]
    scanner: Annotated[str, "The scanner of what it shows"]
    specimen: Annotated[str, "The specimen that it shows"]
    source: Annotated[str, "The first scanner of a pair"]
    target: Annotated[str, "The second, or a calibration's target"]
    model: Annotated[str, "The model whose calls it is about"]
    arm: Annotated[str, "A calibration's arm"]
    area: Annotated[Sequence[Sequence[float]], "The part of the slide that it shows, in level-0 pixels"]


class Picture(PictureAbout, total=False):
    """A small image for the report."""

    kind: Annotated[str, "Which block of the report shows it"]
    jpeg: Annotated[str, "The image, in base64"]


class DeviceRow(TypedDict, total=False):
    """Where a network ran."""

    job: Annotated[str, "What it did"]
    scanner: Annotated[str, "The scanner whose side of a comparison it computed, if it is such a job"]
    device: Annotated[str, "The card's name, or `CPU`"]
    precision: Annotated[str, "The precision of its arithmetic"]
    missed_gpu: Annotated[bool, "Whether it wanted a card and found none"]
    torch: Annotated[str, "The version of torch"]


class Attachments(TypedDict, total=False):
    pictures: list[Picture]
    jobs: list[DeviceRow]
