"""A bag is the features of all the tissue in one scan of a specimen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanshift.base.encoded import EncodedPatches
from scanshift.scores.feature_files import FeatureFile, read_features
from scanshift.study.cohort import class_of
from scanshift.study.settings import Classes
from scanshift.study.sheet import Slide
from scanshift.study.sources import BagSource

PLACE = ["x", "y", "extent"]


@dataclass(frozen=True)
class Bag:
    features: np.ndarray  # patches x features, float32. A scan without tissue has no rows
    cells: pd.DataFrame  # each patch's `path`, `x`, `y` and `extent`; NaN where a feature file does not say

    def __len__(self) -> int:
        return len(self.features)


Reader = Callable[[Slide], Bag]  # the patches of one row of the sheet


def _grid_step(coords: np.ndarray) -> float:
    """The usual distance between neighbours in a row, or else in a column. CLAM's files state no patch size."""
    for along, across in ((0, 1), (1, 0)):
        ordered = coords[np.lexsort((coords[:, along], coords[:, across]))]
        steps = np.diff(ordered, axis=0)
        gaps = steps[(steps[:, across] == 0) & (steps[:, along] > 0), along]
        if len(gaps):
            return float(np.median(gaps))
    return np.nan


def bag_of(file: FeatureFile, path: str) -> Bag:
    """Places are in the file's own unit: level-0 pixels for CLAM and TRIDENT, and µm for STAMP."""
    places = np.full((len(file.features), 3), np.nan)
    if file.coords is not None:
        places[:, :2] = file.coords
        stated = file.tile_um if file.coords_unit == "um" else file.extent
        places[:, 2] = stated or _grid_step(places[:, :2])
    return Bag(file.features, pd.DataFrame(places, columns=PLACE).assign(path=path))


def read_feature_file(slide: Slide) -> Bag:
    return bag_of(read_features(slide.file), slide.path)


def joined(parts: list[Bag]) -> Bag:
    filled = [part for part in parts if len(part)] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    cells = pd.concat([part.cells for part in filled], ignore_index=True)
    return Bag(np.concatenate([part.features for part in filled]), cells)


def by_specimen(slides: Iterable[Slide]) -> list[list[Slide]]:
    rows = defaultdict(list)
    for slide in slides:
        rows[slide.specimen].append(slide)
    return [rows[specimen] for specimen in sorted(rows)]


def specimen_label(slides: Iterable[Slide], classes: Classes) -> str | None:
    """The last of `classes` that any of the rows shows, so that one tumour patch makes a tumour slide."""
    shown = {class_of(classes, slide.label) for slide in slides if slide.label}
    return next((name for name in reversed(classes) if name in shown), None)


class Bags:
    """One scanner's bags, each read when it is asked for. Rows of the sheet that share a specimen form one.

    >>> bags = Bags(study.by_scanner["old"], read_feature_file, study.classes)  # doctest: +SKIP
    >>> bags.index.loc[0, "specimen"], bags[0].features.shape  # doctest: +SKIP
    ('case_12', (5210, 1024))
    """

    def __init__(self, slides: Iterable[Slide], read: Reader, classes: Classes | None = None) -> None:
        self.slides, self._read = by_specimen(slides), read
        about = ["scanner", "path", "specimen", "unit", "split"]
        self.index = pd.DataFrame([[getattr(own[0], key) for key in about] for own in self.slides], columns=about)
        self.index["label"] = pd.array([specimen_label(own, classes or {}) for own in self.slides], dtype="string")

    @property
    def scanner(self) -> str:
        return self.slides[0][0].scanner

    def __len__(self) -> int:
        return len(self.slides)

    def __getitem__(self, row: int) -> Bag:
        return joined([self._read(slide) for slide in self.slides[row]])

    def row_of(self, specimen: str) -> int:
        return int(np.flatnonzero(self.index["specimen"] == specimen)[0])


def open_bags(source: BagSource) -> Bags:
    """A study's bags, from its feature files or from its encoder."""
    if source.encoded is None:
        return Bags(source.cohort.slides, read_feature_file, source.classes)
    encoded = EncodedPatches(source.encoded)
    rows_of, cells = encoded.index.groupby("path").indices, encoded.index[["path", *PLACE]]

    def read(slide: Slide) -> Bag:
        rows = rows_of.get(slide.path, np.zeros(0, dtype=int))  # a blank slide has none, nor has one that was skipped
        return Bag(encoded.read(rows), cells.iloc[rows])

    return Bags(source.cohort.slides, read, source.classes)
