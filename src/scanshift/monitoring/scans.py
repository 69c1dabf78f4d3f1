"""One scanner's dated scans, parted into routine cases and control slides."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class DatedScans:
    """A row for each specimen and day, in the order of the days."""

    days: np.ndarray  # counted from 1970-01-01
    specimens: np.ndarray
    batches: np.ndarray  # "" where none is named
    values: np.ndarray  # scans x scores, or scans x features

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, rows: np.ndarray | slice) -> "DatedScans":
        return DatedScans(self.days[rows], self.specimens[rows], self.batches[rows], self.values[rows])

    @cached_property
    def tie_breakers(self) -> np.ndarray:
        """Arbitrary numbers that follow from the specimens' ids, so that they are the same in every run."""
        return pd.util.hash_array(self.specimens, categorize=False) / 2.0**64

    def count_until(self, day: int) -> int:
        return int(np.searchsorted(self.days, day, side="right"))

    def between(self, first: int, last: int) -> "DatedScans":
        return self[self.count_until(first - 1) : self.count_until(last)]


def parted(scans: DatedScans, until: int) -> tuple[DatedScans, DatedScans]:
    """Routine cases, and the scans of control slides: specimens of the baseline that recur on another date.

    A specimen's first scan is a case unless it recurs within the baseline, so a later scan changes no earlier chart.
    """
    codes = pd.factorize(scans.specimens)[0]
    in_baseline = np.bincount(codes, scans.days <= until)[codes]
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return scans[is_first & (in_baseline < 2)], scans[(np.bincount(codes)[codes] > 1) & (in_baseline > 0)]


def day_number(day: date) -> int:
    return int(np.datetime64(day, "D").astype(int))


def date_text(day: int) -> str:
    return str(np.datetime64(int(day), "D"))
