"""From the scores of a patient's patches to a prediction for the patient."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from scanshift.base.tables import class_codes
from scanshift.models.classifier import Classifier, mlp
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.training import Examples, fit
from scanshift.study.settings import Training

Scores = Mapping[str, np.ndarray]  # the logits of each patient's patches

FOLDER = "patient"  # inside a patch classifier's folder
BINS = 32
HIDDEN = 32
REPLICATES = 32  # resamples of each patient's patches: held-out patients are few
TRAINING = Training(epochs=30, learning_rate=3e-3)
FOLDS = 5


def by_patient(index: pd.DataFrame, logits: np.ndarray) -> dict[str, np.ndarray]:
    return {str(unit): logits[rows] for unit, rows in index.groupby("unit").indices.items()}


def patient_labels(index: pd.DataFrame, classes: Sequence[str], diagnoses: Mapping[str, int]) -> dict[str, int]:
    """The last class among a patient's patches and sheet labels. Patients with neither are left out."""
    seen = pd.Series(class_codes(index["label"], classes)).groupby(index["unit"].to_numpy()).max()
    last = {str(unit): max(int(code), diagnoses.get(str(unit), -1)) for unit, code in seen.items()}
    return {unit: code for unit, code in last.items() if code >= 0}


def histograms(logits: np.ndarray) -> np.ndarray:
    """For each class but the first, the share of patches in each bin of its score."""
    bins = np.minimum((softmax(logits, axis=1)[:, 1:] * BINS).astype(int), BINS - 1)
    return np.concatenate([np.bincount(column, minlength=BINS) for column in bins.T]) / len(logits)


def _inputs(patients: Sequence[np.ndarray]) -> np.ndarray:
    """Each bin is summed with those above it, or a few patients could not teach that bins have neighbours.

    The root lifts the small share of patches that a lesion may be.
    """
    shares = np.reshape([histograms(logits) for logits in patients], (len(patients), -1, BINS))
    return np.sqrt(shares[..., ::-1].cumsum(axis=2)).reshape(len(patients), -1).astype(np.float32)


def fit_patient_network(scores: Scores, labels: Mapping[str, int], classes: list[str], seed: int) -> Classifier:
    """`scores` must be held out: those of training patches are overconfident."""
    rng = np.random.default_rng(seed)
    drawn = [rng.choice(scores[unit], len(scores[unit])) for unit in labels for _ in range(REPLICATES)]
    inputs, rows = _inputs(drawn), np.arange(len(drawn))
    torch.manual_seed(seed)
    network = mlp(inputs.shape[1], HIDDEN, classes)
    examples = Examples(inputs, np.repeat(list(labels.values()), REPLICATES), rows, rows[:0])
    fit(network, examples, TRAINING, CPU, seed, what="patient network")
    return network


def patient_logits(network: Classifier, scores: Scores) -> dict[str, np.ndarray]:
    return dict(zip(scores, run(network, _inputs(list(scores.values())), CPU), strict=True))


def cross_fitted(
    own: Scores, tested: Mapping[str, Scores], labels: Mapping[str, int], classes: list[str], seed: int
) -> dict[str, dict[str, np.ndarray]]:
    """Validation patients are what the network is fitted on, so each is judged by one that was fitted without it.

    `tested` holds the same patients' scores on each kind of image. Every class needs two patients.
    """
    counts = np.unique(list(labels.values()), return_counts=True)[1]
    if len(counts) < 2 or counts.min() < 2:
        return {}
    ordered, folds = sorted(labels, key=labels.__getitem__), min(FOLDS, counts.min())
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in tested}
    for held_out in (ordered[fold::folds] for fold in range(folds)):
        others = {unit: label for unit, label in labels.items() if unit not in held_out}
        network = fit_patient_network(own, others, classes, seed)
        for name, scores in tested.items():
            found[name] |= patient_logits(network, {unit: scores[unit] for unit in held_out})
    return found
