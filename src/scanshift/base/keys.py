"""Keys of costly results. They hold settings, inputs and a stage's version, and no name of a class or module."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import digest
from scanshift.base.file_identity import FOLDER
from scanshift.base.release import __version__

# Raise a number when its stage gives another output for the same key. tests/test_stages.py fails until then.
STAGES = {
    "synthetic": 1,  # generated slides
    "pixels": 1,  # decoding and resampling
    "tile": 1,  # tissue, grid and labels
    "appearance": 1,
    "matching": 1,
    "matched_pixels": 1,
    "weights": 1,  # fetching and restoring a pretrained network
    "import": 1,  # users' own models
    "features": 1,  # what a fixed network gives for patches
    "encoding": 1,  # an encoder's tables, and its recoloured sample
    "feature_files": 1,
    "train": 1,
    "slide_train": 1,
    "translator": 1,
    "normaliser": 1,
    "classifier": 1,  # of a calibration's arm
}
BUILDS_ON = {
    "tile": "pixels",
    "matching": "pixels",
    "matched_pixels": "pixels",
    "features": "weights",
    "encoding": "features",
}
FILE = FOLDER / "keys.json"
BEGUN_BY = ".begun-by-"  # an empty file's name, which outlasts the loss of the records
FIRST_VERSION = "0.1.0"  # whose releases wrote no such file


@dataclass
class StudyKeys:
    """What one results folder adds to its keys."""

    begun_by: str = __version__  # a study keeps the defaults of the release that first ran in its folder
    libraries: dict[str, str] = field(default_factory=dict)  # the versions that its results hold for
    redone: dict[str, str] = field(default_factory=dict)  # a mark for each stage that other libraries outdated
    earlier: dict[str, str] = field(default_factory=dict)  # for a key, what an earlier release stored it under

    def save(self) -> None:
        if read_book(FILE) != vars(self):
            write_book(FILE, vars(self))
        if not (mark := FOLDER.parent / f"{BEGUN_BY}{self.begun_by}").exists():
            mark.touch()


@cache
def _keys_in(home: str) -> StudyKeys:
    results = Path(home, FOLDER.parent)
    if stored := read_book(Path(home, FILE), "begun_by", "libraries", "redone", "earlier"):
        return StudyKeys(stored["begun_by"], stored["libraries"], stored["redone"], stored["earlier"])
    for mark in results.glob(f"{BEGUN_BY}*"):
        return StudyKeys(mark.name.removeprefix(BEGUN_BY))
    has_run = any((results / name).is_dir() for name in ("patches", "weights", "features", "models"))
    return StudyKeys(FIRST_VERSION if has_run else __version__)


def study_keys() -> StudyKeys:
    """Those of the working directory."""
    return _keys_in(os.getcwd())


def members(value: Any) -> dict[str, Any] | None:
    """The fields that count, of a dataclass or of settings. None for anything else."""
    if is_dataclass(value):
        return {own.name: getattr(value, own.name) for own in fields(value) if own.repr}
    return dict(value) if hasattr(value, "model_dump") else None


def plain(value: Any) -> Any:
    """In built-in types. A field that is None is left out, so a new setting changes no key until it is given."""
    if (found := members(value)) is not None:
        return {name: plain(own) for name, own in sorted(found.items()) if own is not None}
    if isinstance(value, Mapping):
        return {name: plain(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [plain(own) for own in value]
    return str(value) if isinstance(value, str) else value


def as_stored(key: str) -> str:
    return study_keys().earlier.get(key, key)


def foundations(stage: str) -> list[str]:
    """A stage, and those that it builds on."""
    return [stage, *foundations(BUILDS_ON[stage])] if stage in BUILDS_ON else [stage]


def stage_key(stage: str) -> str:
    return as_stored(digest([(name, STAGES[name], study_keys().redone.get(name)) for name in foundations(stage)]))


class SettingsKey:
    """Stands for settings among the parts of a cache entry's name."""

    def __init__(self, settings: object) -> None:
        self.key = digest(plain(settings))

    def __repr__(self) -> str:
        return as_stored(self.key)
