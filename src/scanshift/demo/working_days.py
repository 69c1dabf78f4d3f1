"""A laboratory's calendar and mishaps around given scores, for trying the monitor. All but the scores is generated."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import expit

from scanshift.demo.scores import START
from scanshift.monitoring.scans import DatedScans

BASELINE_CASES, BASELINE_DAYS = 500, 20
LATER_CASES, LATER_DAYS = 1000, 90
HOLIDAYS = (1, 4, 11)  # their lengths in days, each at a random time after the baseline
FAILED = 0.005  # of the scans
ODD_DAYS = 0.4  # the standard deviation of a day's effect on the logits, which is Student's t with 3 degrees
CONTROLS, REPEAT_NOISE = 4, 0.05  # slides scanned on each working day, and the noise of their logits
BAD_CONTROLS, BAD_NOISE = 0.01, 0.5  # the share of their scans that has this noise instead


@dataclass(frozen=True)
class Laboratory:
    a_day: int  # cases on an average working day
    weekends: bool = False  # it is closed on those, and on holidays
    odd_days: bool = False
    noisy_controls: bool = False

    def _calendar(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
        """Its working days, the cases of each, and the baseline's last day."""
        days = np.arange(4 * ceil((BASELINE_CASES + LATER_CASES) / self.a_day) + 2 * LATER_DAYS)
        days = days[days % 7 < 5] if self.weekends else days
        counts = rng.poisson(self.a_day, len(days))
        until = days[max(BASELINE_DAYS - 1, int(np.searchsorted(counts.cumsum(), BASELINE_CASES)))]
        for length in HOLIDAYS if self.weekends else ():
            counts[(days - until - rng.integers(1, LATER_DAYS - length)) // length == 0] = 0
        end = max(until + LATER_DAYS, days[np.searchsorted((counts * (days > until)).cumsum(), LATER_CASES)])
        working = (days <= end) & (counts > 0)
        return days[working], counts[working], int(until)

    def scans(self, rng: np.random.Generator, logits: np.ndarray) -> tuple[DatedScans, np.ndarray, int]:
        """Scored scans, the days of failed ones, and the baseline's last day.

        Cases are drawn from the rows of `logits`: its first column up to that day, and its second afterwards.
        """
        working, counts, until = self._calendar(rng)
        per_day = counts + CONTROLS * self.noisy_controls
        entry = np.repeat(np.arange(len(working)), per_day)
        days, slide = working[entry], np.arange(len(entry)) - (per_day.cumsum() - per_day)[entry] - counts[entry]
        is_control = slide >= 0
        glass = np.argsort(logits[:, 0])[(len(logits) * (np.arange(CONTROLS) + 0.5) / CONTROLS).astype(int)]
        rows = np.where(is_control, glass[slide.clip(min=0)], rng.integers(len(logits), size=len(days)))
        noise = np.where(rng.random(len(days)) < BAD_CONTROLS, BAD_NOISE, REPEAT_NOISE) * is_control
        values = logits[rows, (days > until).astype(int)] + rng.normal(0, noise)
        if self.odd_days:
            values += rng.standard_t(3, len(working))[entry] * ODD_DAYS / np.sqrt(3)
        specimens = np.where(is_control, -1 - slide, np.arange(len(days)))
        scans = DatedScans(START + days, specimens, np.full(len(days), ""), expit(values)[:, None])
        failed = rng.random(len(days)) < FAILED
        return scans[~failed], scans.days[failed], START + until
