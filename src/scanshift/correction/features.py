"""Corrections of an encoder's features. They take N x D."""

import numpy as np

from scanshift.base.sampling import subset
from scanshift.transforms.base import Correction, Level, State

MAX_ROWS = 20_000
TUNING_FOLDS = 3
PENALTIES = np.geomspace(1e-3, 1e3, 13)  # in units of the mean variance of a feature
UNTUNED_PENALTY = 1.0  # where a single patient leaves nothing to hold out


class MeanShift(Correction):
    name = "mean_shift"
    description = "a shift of the features"
    level = Level.FEATURES

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        return {"offset": reference.mean(axis=0, dtype=float) - new.mean(axis=0, dtype=float)}

    def transform(self, new: np.ndarray) -> np.ndarray:
        return new + self.state["offset"].astype(np.result_type(new, np.float32))


class _RidgePath:
    """Ridge regressions of the change between scanners on the new scanner's features, for any penalty."""

    def __init__(self, new: np.ndarray, change: np.ndarray) -> None:
        self.centre, self.offset = new.mean(axis=0), change.mean(axis=0)
        centred = new - self.centre
        if len(new) < new.shape[1]:
            _, singular, axes = np.linalg.svd(centred, full_matrices=False)
            self.variances, self.axes = singular**2 / len(new), axes.T
        else:
            self.variances, self.axes = np.linalg.eigh(centred.T @ centred / len(new))
        self.covariances = self.axes.T @ (centred.T @ (change - self.offset)) / len(new)
        self.unit = max(self.variances.sum() / new.shape[1], np.finfo(float).eps)

    def slopes(self, penalty: float) -> np.ndarray:
        """Along `axes`."""
        return self.covariances / (self.variances + penalty * self.unit)[:, None]

    def errors(self, new: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The squared error at each of the PENALTIES."""
        along, left = (new - self.centre) @ self.axes, change - self.offset
        return np.array([np.square(left - along @ self.slopes(penalty)).sum() for penalty in PENALTIES])


def _best_penalty(new: np.ndarray, change: np.ndarray, groups: np.ndarray) -> float:
    folds = np.unique(groups, return_inverse=True)[1] % TUNING_FOLDS
    if folds.max() == 0:
        return UNTUNED_PENALTY
    errors = np.zeros(len(PENALTIES))
    for fold in np.unique(folds):
        held_out = subset(np.flatnonzero(folds == fold), MAX_ROWS // 10)
        errors += _RidgePath(new[folds != fold], change[folds != fold]).errors(new[held_out], change[held_out])
    return float(PENALTIES[errors.argmin()])


class Ridge(Correction):
    """A linear map, shrunk towards a mere shift as far as held-out patients ask for."""

    name = "ridge"
    description = "a ridge map of the features"
    level = Level.FEATURES
    needs_pairs = True

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        rows = subset(np.arange(len(new)), MAX_ROWS)
        own = new[rows].astype(float)
        change = reference[rows] - own
        path = _RidgePath(own, change)
        slopes = path.axes @ path.slopes(_best_penalty(own, change, rows if groups is None else groups[rows]))
        return {"slopes": slopes.astype(np.float32), "offset": (path.offset - path.centre @ slopes).astype(np.float32)}

    def transform(self, new: np.ndarray) -> np.ndarray:
        return new + new @ self.state["slopes"] + self.state["offset"]
