"""What changes when the same tissue is seen through two scanners."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from scanshift.base.rows.matched import Agreement, AgreementCurve, Retrieval
from scanshift.base.storage import Findings
from scanshift.scores.calls import centred
from scanshift.stats.calls import calls_of
from scanshift.stats.intervals import mean_estimate, share_estimate

TOP = (1, 10)
SHARPENINGS = np.geomspace(0.01, 1000, 36)


def drop_curve(home: np.ndarray, away: np.ndarray) -> list[AgreementCurve]:
    """The accuracy lost if the probabilities at home were the truth, and their mean confidence, at each temperature.

    A change of mind on a doubtful patch costs less than one on a clear patch. The temperature at which confidence
    equals the accuracy at home is chosen later, where that accuracy is known.
    """
    gaps = home.astype(np.float64) - home.max(axis=1, keepdims=True)
    rows: list[AgreementCurve] = []
    for sharpening in SHARPENINGS:
        truth = softmax(gaps * sharpening / max(-gaps.mean(), 1e-12), axis=1)
        confidence, kept = truth.max(axis=1).mean(), truth[np.arange(len(away)), away.argmax(axis=1)].mean()
        rows.append({"confidence": confidence, "drop": confidence - kept})
    return rows


def agreement(
    index: pd.DataFrame, home: np.ndarray, away: np.ndarray, rng: np.random.Generator, cutoff: float | None = None
) -> Findings:
    """From a model's logits on matched, held-out patches of its source and of a target.

    A prediction that does not change cannot change accuracy, so the upper limit of disagreement bounds that change.
    """
    before, after = (softmax(logits.astype(np.float64), axis=1) for logits in (home, away))
    predicted = calls_of(before, cutoff)
    agrees = predicted == calls_of(after, cutoff)
    change = (after - before)[np.arange(len(index)), predicted]  # in the score of the class predicted at home
    units = index["unit"].to_numpy(object)
    row: Agreement = {"n_patches": len(index), "n_units": len(set(units))}
    row["agreement"], row["agreement_low"], row["agreement_high"] = share_estimate(agrees, units, rng)
    row["score_change"], row["score_change_low"], row["score_change_high"] = mean_estimate(change, units, rng, (-1, 1))
    row["accuracy_bound"] = 1 - row["agreement_low"]
    places = index[["specimen", "path", "x", "y", "extent"]].assign(agrees=agrees, score_change=change)
    curve = drop_curve(centred(home, cutoff), centred(away, cutoff))
    return {"agreement": [row], "disagreement": places.to_dict("records"), "agreement_curve": curve}


def normalise(features: np.ndarray) -> np.ndarray:
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)


def retrieval(index: pd.DataFrame, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Findings:
    """Each patch looks for its match among all other patches of its specimen, on both scanners."""
    first, second = normalise(first.astype(np.float64)), normalise(second.astype(np.float64))
    ranks, candidates = np.zeros((len(index), 2)), np.zeros(len(index))
    for rows in index.groupby("specimen").indices.values():
        both = np.concatenate([first[rows], second[rows]])
        similarity = both @ both.T
        np.fill_diagonal(similarity, -np.inf)
        to_match = similarity[np.arange(len(both)), np.roll(np.arange(len(both)), len(rows))]
        ranks[rows] = (similarity >= to_match[:, None]).sum(axis=1).reshape(2, -1).T  # ties count against
        candidates[rows] = len(both) - 1
    units = index["unit"].to_numpy(object)
    nearest, among_ten = ((ranks <= k).mean(axis=1) for k in TOP)
    row: Retrieval = {"candidates": candidates.mean(), "n_patches": len(index), "n_units": len(set(units))}
    row["cosine"], row["cosine_low"], row["cosine_high"] = mean_estimate((first * second).sum(axis=1), units, rng)
    row["top1"], row["top1_low"], row["top1_high"] = mean_estimate(nearest, units, rng)
    row["top10"], row["top10_low"], row["top10_high"] = mean_estimate(among_ten, units, rng)
    return {"retrieval": [row]}
