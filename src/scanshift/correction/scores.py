"""Corrections of a model's outputs. They take N scores, or N x classes probabilities; a missing score stays missing.

Scores from 0 to 1 are mapped on the logit scale, and others as they are. Each map keeps the order of cases.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from scanshift.base.errors import InputError
from scanshift.transforms.base import Correction, Level, State

MAX_KNOTS = 101
CASES_A_KNOT = 4
TINY = 1e-12


def has_score(scores: np.ndarray) -> np.ndarray:
    """False for each failed scan."""
    return np.isfinite(scores.reshape(len(scores), -1)).all(axis=1)


def _is_probability(scores: np.ndarray) -> bool:
    return not ((scores < 0) | (scores > 1)).any()


def _floor(scores: np.ndarray) -> float:
    """What stands in for a probability of 0: half the least that was seen, so that rounding makes no outlier."""
    gaps = np.minimum(scores, 1 - scores)
    if (gaps > 0).all():
        return TINY
    return max(gaps[gaps > 0].min(initial=0.5) / 2, TINY)


def _as_logits(probabilities: np.ndarray, floor: float | np.ndarray) -> np.ndarray:
    """As N x columns. Class probabilities become logarithms, less their mean."""
    inside = probabilities.clip(floor, 1 - floor)
    if probabilities.ndim == 1:
        return logit(inside)[:, None]
    return np.log(inside) - np.log(inside).mean(axis=1, keepdims=True)


def squared_errors(reference: np.ndarray, new: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From any scores of these cases to each one's squared distance from the reference's, on the scale of the maps.

    A failed scan has none: no correction changes it.
    """
    bounded, floor = _is_probability(reference) and _is_probability(new), _floor(reference.astype(float))

    def scaled(scores: np.ndarray) -> np.ndarray:
        return _as_logits(scores.astype(float), floor) if bounded else scores.reshape(len(scores), -1)

    wanted = scaled(reference)
    return lambda scores: np.nan_to_num(np.square(scaled(scores) - wanted).mean(axis=1))


class ScoreMap(Correction):
    level = Level.SCORES
    bounded = True  # False if other scores of this model are known to lie outside 0 to 1

    @classmethod
    def suited_to(cls, new: np.ndarray, reference: np.ndarray) -> Self:
        unfitted = cls()
        unfitted.bounded = _is_probability(new) and _is_probability(reference)
        return unfitted

    def _unbounded(self, scores: np.ndarray, state: State) -> np.ndarray:
        if "floor" not in state:
            return scores.reshape(len(scores), -1)
        if not _is_probability(scores):
            raise InputError("This correction was fitted on scores from 0 to 1, and some of these lie outside.")
        return _as_logits(scores, state["floor"])

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        scored = [has_score(new), has_score(reference)]
        if paired:
            scored = [scored[0] & scored[1]] * 2
        new, reference = new[scored[0]].astype(float), reference[scored[1]].astype(float)
        if not len(new) or not len(reference):
            raise InputError("No scores are left to fit a correction on: too many scans failed.")
        both = np.concatenate([new, reference])
        state = {"floor": np.array([_floor(both)])} if self.bounded and _is_probability(both) else {}
        return state | self.learn_map(self._unbounded(new, state), self._unbounded(reference, state))

    def transform(self, new: np.ndarray) -> np.ndarray:
        new = np.asarray(new, dtype=float)
        mapped = self.map(self._unbounded(new, self.state)).reshape(new.shape)
        if "floor" not in self.state:
            return mapped
        return expit(mapped) if new.ndim == 1 else softmax(mapped, axis=1)

    def learn_map(self, new: np.ndarray, reference: np.ndarray) -> State:
        raise NotImplementedError

    def map(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def _spread_ratio(new: np.ndarray, reference: np.ndarray) -> np.ndarray:
    own, wanted = new.std(axis=0), reference.std(axis=0)
    return np.divide(wanted, own, out=np.ones_like(own), where=(own > TINY) & (wanted > TINY))


class Line(ScoreMap):
    """Matches mean and spread. Least squares would pull every score towards the mean, and lose the rarer call."""

    name = "line"
    description = "a line through the scores"

    def learn_map(self, new: np.ndarray, reference: np.ndarray) -> State:
        slope = _spread_ratio(new, reference)
        return {"slope": slope, "intercept": reference.mean(axis=0) - slope * new.mean(axis=0)}

    def map(self, values: np.ndarray) -> np.ndarray:
        return self.state["slope"] * values + self.state["intercept"]


class QuantileMap(ScoreMap):
    """Sends each quantile to the reference's. Beyond the outermost it goes on with the `Line`'s slope."""

    name = "quantile"
    description = "a quantile map of the scores"

    def learn_map(self, new: np.ndarray, reference: np.ndarray) -> State:
        count = int(np.clip(min(len(new), len(reference)) // CASES_A_KNOT, 2, MAX_KNOTS))
        levels = (np.arange(count) + 0.5) / count
        return {
            "knots": np.quantile(new, levels, axis=0),
            "values": np.quantile(reference, levels, axis=0),
            "slope": _spread_ratio(new, reference),
        }

    def map(self, values: np.ndarray) -> np.ndarray:
        mapped = np.empty_like(values)
        for column, own in enumerate(values.T):
            knots, tied = np.unique(self.state["knots"][:, column], return_inverse=True)
            heights = np.bincount(tied, self.state["values"][:, column]) / np.bincount(tied)
            beyond = own - own.clip(knots[0], knots[-1])
            mapped[:, column] = np.interp(own, knots, heights) + self.state["slope"][column] * beyond
        return mapped
