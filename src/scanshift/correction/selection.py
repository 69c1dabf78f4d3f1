"""Choosing a correction, with fitting, choosing and scoring each done on other patients."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.sampling import subset
from scanshift.correction.candidates import Candidate, Units
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.scores import has_score
from scanshift.transforms.base import Correction, Level, NoCorrection

FOLDS = 5
FEWEST_FOLDS = 3  # one each to fit, to choose and to score. Each fold costs a pass of the network over all cases
MIN_PATIENTS = FEWEST_FOLDS
ALIKE = 0.05  # two candidates are alike if their squared errors are within this share of each other
CHOOSING_ROWS = 12  # of a patient, in the choices that cross-fitting repeats. Each costs two more passes of the network
NONE = NoCorrection.name

Attempt = tuple[Correction, np.ndarray]  # a fitted correction, and the rows of the new scanner to score behind it
Rescorer = Callable[[Sequence[Attempt]], list[np.ndarray]]  # the model's scores for each attempt


@dataclass(frozen=True)
class Choice:
    winner: Correction  # fitted on everything
    held_out: dict[str, np.ndarray]  # each candidate's scores, from fits that saw no scored patient
    nested: np.ndarray  # each patient's scores behind a correction that was both fitted and chosen without them
    distances: dict[str, float] = field(default_factory=dict)  # without rescans: each candidate's, from the reference
    too_few: bool = False  # patients, to try any correction


def assign_folds(units: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. The order of the rows does not matter."""
    codes, names = pd.factorize(units)
    order = np.argsort([derive_seed("fold", seed, name) for name in names])
    return (np.argsort(order) % folds)[codes]


def simplest_of_the_best(losses: np.ndarray) -> int:
    """The first row within one paired standard error of the best. `losses` is candidates x independent units."""
    excess = losses - losses[losses.mean(axis=1).argmin()]
    errors = excess.std(axis=1, ddof=1) / np.sqrt(losses.shape[1])
    return int(np.flatnonzero(excess.mean(axis=1) <= errors + 1e-12)[0])


def simplest_of_the_alike(errors: np.ndarray) -> int:
    """The first whose error is `ALIKE` the least. With few patients, a standard error would excuse large gaps."""
    return int(np.flatnonzero(errors <= (1 + ALIKE) * errors.min() + 1e-12 * errors.max())[0])


def _some_of_each(patients: np.ndarray) -> np.ndarray:
    """A mask of at most `CHOOSING_ROWS` rows of each patient."""
    kept = np.zeros(len(patients), dtype=bool)
    for rows in pd.Series(patients).groupby(patients).indices.values():
        kept[subset(rows, CHOOSING_ROWS)] = True
    return kept


def _in_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    by_name = {candidate.name: candidate for candidate in [Candidate(NoCorrection()), *candidates]}
    return [by_name[name] for name in CORRECTIONS if name in by_name]


def _held_out_scores(
    candidates: Sequence[Candidate],
    parts: Sequence[tuple[Units, np.ndarray]],
    new: np.ndarray,
    rescore: Rescorer | None,
) -> list[list[np.ndarray]]:
    """For each candidate and each part (patients to leave out, and a mask of rows), scores that hold at those rows.

    Parts that come to the same fit share one pass of the model.
    """
    fits = [[candidate.fitted_without(held_out) for held_out, _ in parts] for candidate in candidates]
    wanted: dict[Correction, np.ndarray] = {}
    for own in fits:
        for fit, (_, rows) in zip(own, parts, strict=True):
            wanted[fit] = wanted.get(fit, False) | rows
    scores = {fit: new.copy() for fit in wanted}
    was_scored = has_score(new)  # a failed scan stays one
    attempts = [(fit, np.flatnonzero(rows & was_scored)) for fit, rows in wanted.items()]
    deep = [(fit, rows) for fit, rows in attempts if fit.level != Level.SCORES and len(rows)]
    if deep and rescore is None:
        raise ValueError("Corrections of features or pixels need `rescore`, which runs the model behind them.")
    for (fit, rows), values in zip(deep, rescore(deep) if rescore else [], strict=True):
        scores[fit][rows] = values
    for fit, rows in attempts:
        if fit.level == Level.SCORES and len(rows):
            scores[fit][rows] = fit.transform(new[rows])
    return [[scores[fit] for fit in own] for own in fits]


def choose_on_rescans(
    candidates: Iterable[Candidate],
    new: np.ndarray,
    units: np.ndarray,
    changed: Callable[[np.ndarray], np.ndarray],
    *,
    rescore: Rescorer | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    helps: Callable[[np.ndarray], bool] | None = None,
) -> Choice:
    """Choose by the held-out error, and estimate what that choice leaves by nested cross-fitting.

    Parameters
    ----------
    candidates
        `none` is added to them.
    new, units
        The model's scores on the new scanner (N, or N x classes), and each row's patient.
    changed
        From any such scores to each row's loss, as `scores.squared_errors` gives it.
    rescore
        Runs the model behind corrections of features or pixels.
    helps
        From the nested scores to whether choosing did any good. If not, `none` wins.
    """
    patients, names = pd.factorize(units)
    if len(names) < MIN_PATIENTS:
        return Choice(NoCorrection(), {NONE: new}, new, too_few=True)
    ordered, folds = _in_order(candidates), min(folds, len(names))
    fold_of = assign_folds(units, folds, seed)
    # One fit without folds i and j scores j when i is the outer fold, and i when j is.
    pairs = list(combinations_with_replacement(range(folds), 2))
    masks = [np.isin(fold_of, pair) for pair in pairs]
    sampled = _some_of_each(patients)
    parts = [
        (frozenset(units[mask]), mask if first == second else mask & sampled)
        for (first, second), mask in zip(pairs, masks, strict=True)
    ]
    scores = _held_out_scores(ordered, parts, new, rescore)

    def gathered(candidate: int, outer: int | None) -> np.ndarray:
        """Each row's score by the fit without its own fold and the `outer` one."""
        joined = new.copy()
        for fold in range(folds):
            other = fold if outer is None else outer
            part = pairs.index((min(fold, other), max(fold, other)))
            joined[fold_of == fold] = scores[candidate][part][fold_of == fold]
        return joined

    def best(outer: int | None) -> int:
        counted = (fold_of != outer) & (sampled | (outer is None))
        weights = counted / np.maximum(np.bincount(patients, counted), 1)[patients]  # each patient weighs the same
        return simplest_of_the_alike(np.array([weights @ changed(gathered(i, outer)) for i in range(len(ordered))]))

    held_out = [gathered(i, None) for i in range(len(ordered))]
    nested = new.copy()
    for fold in range(folds):
        nested[fold_of == fold] = held_out[best(fold)][fold_of == fold]
    by_name = {candidate.name: own for candidate, own in zip(ordered, held_out, strict=True)}
    winner = ordered[best(None)] if helps is None or helps(nested) else ordered[0]
    return Choice(winner.fitted_on_all(), by_name, nested)


def distribution_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The largest gap between two cumulative distributions of scores (Kolmogorov-Smirnov), over all classes."""
    gaps = []
    for first, second in zip(a.reshape(len(a), -1).T, b.reshape(len(b), -1).T, strict=True):
        first, second = np.sort(first), np.sort(second)
        points = np.concatenate([first, second])
        below = [np.searchsorted(own, points, side="right") / len(own) for own in (first, second)]
        gaps.append(np.abs(below[0] - below[1]).max())
    return float(max(gaps))


def choose_on_other_cases(
    candidates: Iterable[Candidate],
    new: np.ndarray,
    units: np.ndarray,
    reference: np.ndarray,
    reference_units: np.ndarray,
    *,
    rescore: Rescorer | None = None,
    seed: int = 0,
) -> Choice:
    """Choose by the distance between held-out patients' scores. It cannot tell a scanner's effect from prevalence."""
    scored = has_score(new)
    folds = min(FOLDS, len(set(units[scored])), len(set(reference_units)))
    if folds < MIN_PATIENTS:
        return Choice(NoCorrection(), {NONE: new}, new, too_few=True)
    ordered = _in_order(candidates)
    fold_of = np.full(len(new), -1)
    fold_of[scored] = assign_folds(units[scored], folds, seed)
    reference_fold_of = assign_folds(reference_units, folds, seed)
    parts = [
        (frozenset(units[fold_of == fold]) | frozenset(reference_units[reference_fold_of == fold]), fold_of == fold)
        for fold in range(folds)
    ]
    held_out = {candidate.name: new.copy() for candidate in ordered}
    distances = np.empty((len(ordered), folds))
    for i, own in enumerate(_held_out_scores(ordered, parts, new, rescore)):
        for fold, (_, rows) in enumerate(parts):
            held_out[ordered[i].name][rows] = own[fold][rows]
            distances[i, fold] = distribution_distance(own[fold][rows], reference[reference_fold_of == fold])
    winner = ordered[simplest_of_the_best(distances)]
    means = dict(zip(held_out, distances.mean(axis=1).tolist(), strict=True))
    return Choice(winner.fitted_on_all(), held_out, held_out[winner.name], means)
