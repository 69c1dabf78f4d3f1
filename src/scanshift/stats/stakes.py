"""The questions of an acceptance test as bets: what is known of each patient before a rescan, and after it.

A question that limits two directions gives two bets. Arrays are patients x bets, and values lie from -1 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logit

from scanshift.stats.calls import Rules, failed_scans, is_major
from scanshift.stats.criteria import ScannerCases
from scanshift.stats.questions import Question

TINY = 1e-6  # a probability of 0 counts as this, on the logit scale


@dataclass(frozen=True)
class Bets:
    """Each array has an entry for each bet."""

    question: np.ndarray  # its number among those asked
    margin: np.ndarray
    needed: np.ndarray  # for a pass; the others are checks
    signed: np.ndarray
    covers_known: np.ndarray
    major_only: np.ndarray
    fail_odds: np.ndarray  # the bets on harm share their 5%, so each must win this many times over

    @classmethod
    def of(cls, asked: Sequence[Question]) -> Self:
        """A check that can cover nobody is no bet."""
        numbers = [n for n, own in enumerate(asked) if own.among.any() or not own.covers_known or not own.is_check]
        question = np.repeat(numbers, [len(asked[n].worst) for n in numbers])
        own = [asked[n] for n in question]
        return cls(
            question,
            margin=np.array([min(each.margin / each.bound, 1 - TINY) for each in own]),
            needed=np.array([not each.is_check for each in own]),
            signed=np.array([each.signed for each in own]),
            covers_known=np.array([each.covers_known for each in own]),
            major_only=np.array([each.major_only for each in own]),
            fail_odds=len(numbers) * np.bincount(question)[question],
        )


class _ByPatient:
    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Outlook(_ByPatient):
    """What the archive tells of each patient."""

    covered: np.ndarray  # 1 or 0, if no call changes
    rise: np.ndarray  # the least upward shift that changes one of their calls, on the scale of `risk_scores`
    fall: np.ndarray


@dataclass(frozen=True)
class Changes(_ByPatient):
    """What a rescan tells of each patient."""

    covered: np.ndarray
    worst: np.ndarray  # a failed scan is a change
    best: np.ndarray  # it is none
    shifts: np.ndarray  # patients x 2: the lowest and the highest among their slides, or NaN


@dataclass(frozen=True)
class Archive:
    """One model's scores on the reference. `patients` numbers each slide's patient among those of all models."""

    cases: ScannerCases
    rules: Rules
    patients: np.ndarray
    n_patients: int

    @classmethod
    def of(cls, cases: ScannerCases, rules: Rules, patients: np.ndarray, n_patients: int) -> Self:
        """The cases' own patients are numbered anew, in the order of `patients`."""
        return cls(replace(cases, units=np.unique(patients, return_inverse=True)[1]), rules, patients, n_patients)

    @cached_property
    def is_probability(self) -> bool:
        return self.rules.tolerance is None and 0 <= self.cases.scores.min() <= self.cases.scores.max() <= 1

    @property
    def by_likeliest(self) -> bool:
        return self.cases.scores.ndim == 2 and not len(self.rules.cutoffs)

    def to_scale(self, values: np.ndarray) -> np.ndarray:
        """A scanner moves probabilities by about as much everywhere on the logit scale, and not on their own."""
        values = values.astype(float)
        return logit(values.clip(TINY, 1 - TINY)) if self.is_probability else values

    def risk_scores(self, scores: np.ndarray) -> np.ndarray:
        """One number a slide. Of class probabilities, the lead of the reference's likeliest class over the next."""
        values = self.to_scale(scores)
        if not self.by_likeliest:
            return values if values.ndim == 1 else values[:, 1]
        called = np.arange(values.shape[1]) == self.cases.calls[:, None]
        return values[called] - np.where(called, -np.inf, values).max(axis=1)

    def _least(self, values: np.ndarray) -> np.ndarray:
        """Over each patient's slides."""
        found = np.full(self.n_patients, np.inf)
        np.fmin.at(found, self.patients, values)
        return found

    def _gaps(self, major_only: bool) -> tuple[np.ndarray, np.ndarray]:
        scores, calls = self.risk_scores(self.cases.scores), self.cases.calls[:, None]
        if self.by_likeliest:
            return np.full(self.n_patients, np.inf), self._least(scores)
        gaps = self.to_scale(self.rules.cutoffs) - scores[:, None]
        above = np.arange(gaps.shape[1]) >= calls
        counts = is_major(calls, np.arange(gaps.shape[1]) + above, self.rules) if major_only else True
        rise, fall = (
            np.where(side & counts, abs(gaps), np.inf).min(axis=1, initial=np.inf) for side in (above, ~above)
        )
        return self._least(rise), self._least(fall)

    @cached_property
    def _present(self) -> np.ndarray:
        return np.unique(self.patients)

    def _means(self, question: Question, values: np.ndarray) -> np.ndarray:
        """Each patient's mean over the cases that the question covers, or 0."""
        patients = self._present if question.by_patient else self.patients
        sums, sizes = (np.bincount(patients, own * question.among, self.n_patients) for own in (values, 1))
        return sums / np.maximum(sizes, 1)

    def outlook(self, asked: Sequence[Question], bets: Bets) -> Outlook:
        """`asked` are the questions with the reference's own scores as the new ones."""
        covered = np.column_stack([self._means(asked[n], np.ones(1)) for n in bets.question])
        gaps = np.where(bets.major_only, *(np.array(self._gaps(major))[..., None] for major in (True, False)))
        return Outlook(covered, gaps[0], gaps[1])

    def changes(self, asked: Sequence[Question], bets: Bets, new: np.ndarray, not_found: np.ndarray) -> Changes:
        """A slide that is `not_found` stands in `new` with its old score, and counts as a change of the margin."""
        lost, slides = (np.bincount(self.cases.units, own) for own in (not_found, np.ones(len(new))))
        covered, worst, best = [], [], []
        for question in (asked[n] for n in np.unique(bets.question)):
            some, every = (lost > 0, lost == slides) if question.by_patient else (not_found, not_found)
            margin, bound = question.margin, question.bound
            for high, low in zip(question.worst, question.best, strict=True):
                high = np.where(every, margin, np.where(some, np.maximum(high, margin), high))
                covered.append(self._means(question, np.ones(1)))
                worst.append(self._means(question, (high / bound).clip(-1, 1)))
                best.append(self._means(question, (np.where(every, margin, low) / bound).clip(-1, 1)))
        shifts = self.risk_scores(new) - self.risk_scores(self.cases.scores)
        shifts[not_found | failed_scans(new)] = np.nan
        extremes = np.column_stack([self._least(shifts), -self._least(-shifts)])
        extremes[np.isinf(extremes)] = np.nan
        return Changes(np.column_stack(covered), np.column_stack(worst), np.column_stack(best), extremes)
