"""Corrections together with the data that they are fitted on, so that they can be fitted without any patients."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scanshift.correction.network import PixelNetwork
from scanshift.correction.registry import CORRECTIONS
from scanshift.transforms.base import Correction, Level

Units = frozenset[object]

ENOUGH_SPARE = 20  # patients outside the test split, with whom a fit does not need the test patients


def among(units: np.ndarray, wanted: Collection[object]) -> np.ndarray:
    return pd.Index(units).isin(wanted)


@dataclass(frozen=True)
class Sample:
    """Scores, features or patches of both scanners, with each row's patient."""

    new: np.ndarray
    reference: np.ndarray
    units: np.ndarray  # of `new`
    reference_units: np.ndarray | None = None  # None where row i of both shows the same tissue

    @property
    def paired(self) -> bool:
        return self.reference_units is None

    @cached_property
    def patients(self) -> Units:
        return frozenset(self.units) | frozenset(() if self.reference_units is None else self.reference_units)

    def without(self, held_out: Units) -> "Sample":
        kept = ~among(self.units, held_out)
        if self.reference_units is None:
            return Sample(self.new[kept], self.reference[kept], self.units[kept])
        others = ~among(self.reference_units, held_out)
        return Sample(self.new[kept], self.reference[others], self.units[kept], self.reference_units[others])


class Candidate:
    """A kind of correction, whose fits are kept, so that several models can share them."""

    def __init__(self, correction: Correction, sample: Sample | None = None, *, never_on: Units = frozenset()) -> None:
        """While candidates are compared, no fit sees the patients `never_on`. Only the winner's last fit does."""
        self.name, self.level = correction.name, correction.level
        self._unfitted, self._sample, self._never_on = correction, sample, never_on
        self._fits: dict[Units, Correction] = {}

    def _fit(self, held_out: Units) -> Correction:
        if self._sample is None:
            return self._unfitted
        held_out &= self._sample.patients  # others change nothing, so their fits are the same
        if held_out not in self._fits:
            own = self._sample.without(held_out)
            fresh = copy(self._unfitted)
            if len(own.new) and len(own.reference):
                self._fits[held_out] = fresh.fit(own.new, own.reference, paired=own.paired, groups=own.units)
            else:
                self._fits[held_out] = CORRECTIONS["none"]()
        return self._fits[held_out]

    def fitted_without(self, held_out: Units) -> Correction:
        """With nothing left to fit on, it is no correction."""
        return self._fit(held_out | self._never_on)

    def fitted_apart_from(self, patients: Units) -> Correction:
        """A fit that saw none of `patients`, taken from those at hand if possible: the one that saw most others."""
        unseen = patients & self._sample.patients if self._sample else frozenset()
        at_hand = [held_out for held_out in self._fits if unseen <= held_out]
        return self._fits[min(at_hand, key=len)] if at_hand else self.fitted_without(patients)

    def fitted_on_all(self) -> Correction:
        return self._fit(frozenset())


def candidates_for(
    samples: Mapping[Level, Sample], ready: Iterable[Correction] = (), *, never_on: Units = frozenset()
) -> list[Candidate]:
    """Each correction that `samples` can fit, and those that come `ready` made.

    `network` is costly, and so is among them only if it is given in `ready`, unfitted and tuned on its encoders.
    With enough patients beside `never_on`, it is fitted on those alone, and the fit that was judged is the one kept.
    """
    given = {correction.name: correction for correction in ready}
    found = [Candidate(correction) for correction in given.values() if correction.name != PixelNetwork.name]
    for name, kind in CORRECTIONS.items():
        sample = samples.get(kind.level)
        if not kind.learns or sample is None or (kind.needs_pairs and not sample.paired):
            continue
        if kind is not PixelNetwork:
            found.append(Candidate(kind.suited_to(sample.new, sample.reference), sample, never_on=never_on))
        elif name in given:
            has_enough = len(sample.patients - never_on) >= ENOUGH_SPARE
            found.append(Candidate(given[name], sample.without(never_on) if has_enough else sample, never_on=never_on))
    return found
