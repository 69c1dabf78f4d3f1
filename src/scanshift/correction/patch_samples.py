"""A study's patches from the reference and a new scanner, and the corrections that they can fit."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from torch import nn

from scanshift.base.sampling import cap_per_specimen, subset
from scanshift.correction.candidates import ENOUGH_SPARE, Candidate, Sample, Units, candidates_for
from scanshift.correction.features import MAX_ROWS
from scanshift.correction.selection import FEWEST_FOLDS, FOLDS, MIN_PATIENTS
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.slides.arrays import PixelStore
from scanshift.transforms.base import Correction, Level
from scanshift.transforms.pixels import MAX_SIDE, patches_to_fit

MAX_KEPT_PATCHES = 1000
MAX_ENCODED = 2000  # patches of each scanner, where features are not at hand


@dataclass
class PatchSide:
    """One scanner's patches. `index` has their `specimen`, `unit`, `split` and `label`, and `rows` their place."""

    index: pd.DataFrame
    pixels: PixelStore
    rows: np.ndarray
    features: dict[str, np.ndarray] = field(default_factory=dict)  # by encoder, a row for each of `index`
    known: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)  # by encoder, and then by row of `pixels`

    @cached_property
    def units(self) -> np.ndarray:
        return self.index["unit"].to_numpy(object)

    @cached_property
    def tested(self) -> np.ndarray:
        return np.flatnonzero(self.index["split"] == "test")

    def spread(self, count: int) -> np.ndarray:
        """Positions of about `count` patches, as evenly over the specimens as they allow."""
        each = -(-count // max(1, self.index["specimen"].nunique()))
        return cap_per_specimen(self.index, each)

    def encoded(self, name: str, encoder: nn.Module, device: Device, positions: np.ndarray | None = None) -> np.ndarray:
        """The features of some or all patches. Sides that share `known` encode none twice."""
        positions = np.arange(len(self.rows)) if positions is None else positions
        if name in self.features:
            return self.features[name][positions]
        known, rows = self.known.setdefault(name, {}), self.rows[positions].tolist()
        if missing := [row for row in rows if row not in known]:
            found = run(encoder, self.pixels, device, np.array(missing), f"{name} for corrections")
            known.update(zip(missing, found, strict=True))
        return np.stack([known[row] for row in rows])


def matched_sides(index: pd.DataFrame, pairs: PixelStore) -> list[PatchSide]:
    """Both scanners' sides of the patches of `slides.matching.match`."""
    return [PatchSide(index, pairs, 2 * np.arange(len(index)) + side) for side in (0, 1)]


class ScannerPatches:
    """Candidates are made once and keep their fits, so that all of a study's models share them."""

    def __init__(
        self,
        new: PatchSide,
        reference: PatchSide,
        *,
        paired: bool,
        levels: Collection[str] = tuple(Level),
        ready: Collection[Correction] = (),
        methods: Collection[str] | None = None,
    ) -> None:
        """If `paired`, both sides have one index. `ready` are corrections of pixels that need no fit, and `network`."""
        self.new, self.reference, self.paired, self.levels, self.ready = new, reference, paired, levels, ready
        self.methods = methods
        self._of_features: dict[str, list[Candidate]] = {}

    @cached_property
    def never_on(self) -> Units:
        """The test patients, if enough others are there to fit on. One fit then serves every fold."""
        tested = frozenset(unit for side in (self.new, self.reference) for unit in side.units[side.tested])
        needed = max(MIN_PATIENTS, min(ENOUGH_SPARE, len(set(self.new.units[self.new.tested]))))
        enough = all(len(set(side.units) - tested) >= needed for side in (self.new, self.reference))
        return tested if enough else frozenset()

    @property
    def folds(self) -> int:
        return FOLDS if self.never_on else FEWEST_FOLDS

    def _candidates(self, level: Level, values: Iterable[np.ndarray], rows: list[np.ndarray]) -> list[Candidate]:
        """`values` and `rows` are the new scanner's, and then the reference's."""
        new, reference = values
        sample = Sample(new, reference, self.new.units[rows[0]], None if self.paired else self.reference.units[rows[1]])
        found = candidates_for({level: sample}, self.ready if level == Level.PIXELS else (), never_on=self.never_on)
        return [candidate for candidate in found if self.methods is None or candidate.name in self.methods]

    @cached_property
    def of_pixels(self) -> list[Candidate]:
        if Level.PIXELS not in self.levels or not len(self.new.rows) or not len(self.reference.rows):
            return []
        sides, count = (self.new, self.reference), 2 * patches_to_fit(self.new.pixels.shape[1])
        rows = [subset(side.spread(count), MAX_KEPT_PATCHES) for side in sides]
        patches = (
            np.concatenate([batch[:, :MAX_SIDE, :MAX_SIDE].copy() for batch in side.pixels.batches(side.rows[own])])
            for side, own in zip(sides, rows, strict=True)
        )
        return self._candidates(Level.PIXELS, patches, rows)

    def of_features(self, name: str, encoder: nn.Module, device: Device) -> list[Candidate]:
        if Level.FEATURES not in self.levels or not len(self.new.rows) or not len(self.reference.rows):
            return []
        if name not in self._of_features:
            sides = self.new, self.reference
            rows = [side.spread(2 * MAX_ROWS if name in side.features else MAX_ENCODED) for side in sides]
            features = (side.encoded(name, encoder, device, own) for side, own in zip(sides, rows, strict=True))
            self._of_features[name] = self._candidates(Level.FEATURES, features, rows)
        return self._of_features[name]
