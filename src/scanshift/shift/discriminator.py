"""PAD*: how well a small network tells scanners apart from frozen features."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from scanshift.base.digests import derive_seed
from scanshift.base.rows.features import PadRow, PadScanner
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings, note
from scanshift.base.tables import matrix
from scanshift.models.classifier import mlp
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.training import Examples, fit
from scanshift.stats.classification import balanced_scores, confusion, confusions
from scanshift.stats.intervals import estimate, resample_units
from scanshift.study.config import Pad


def pad_scores(
    truth: np.ndarray, predicted: np.ndarray, units: np.ndarray, n_scanners: int, rng: np.random.Generator
) -> PadRow:
    """1 where every patch's scanner is recognised, and about 0 where the discriminator guesses."""
    blocks, weights = resample_units(units, rng)
    matrices = confusions(truth, predicted, n_scanners, blocks, weights)
    accuracy, f1 = balanced_scores(matrices)
    missed = 1 - np.diag(matrices[0]) / matrices[0].sum(axis=1)
    pad, low, high = estimate(1 - (1 - accuracy) / (1 - 1 / n_scanners), weights.shape[1])
    return {
        "pad": pad,
        "pad_low": low,
        "pad_high": high,
        "error": 1 - accuracy[0],
        "macro_f1": f1[0],
        "fnr_sd": missed.std(ddof=1),
        "n_patches": len(truth),
        "n_units": weights.shape[1],
    }


def scanner_scores(truth: np.ndarray, predicted: np.ndarray, scanners: Sequence[str]) -> list[PadScanner]:
    counts = confusion(truth, predicted, len(scanners))
    return [
        {
            "scanner": name,
            "fnr": 1 - hit / true,
            "fdr": 1 - hit / said if said else np.nan,
            "f1": 2 * hit / (true + said),
        }
        for name, hit, true, said in zip(scanners, np.diag(counts), counts.sum(axis=1), counts.sum(axis=0), strict=True)
    ]


def _discriminate(
    frames: Mapping[str, pd.DataFrame], scanners: Sequence[str], settings: Pad, device: Device, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true scanner, the predicted one and the unit of each test patch."""
    seed = derive_seed(seed, *scanners)
    parts = []
    for split in ("train", "val", "test"):
        rows = [np.flatnonzero(frames[name]["split"] == split) for name in scanners]
        fewest = min(map(len, rows))
        parts += [frames[name].iloc[subset(own, fewest, seed)] for name, own in zip(scanners, rows, strict=True)]
    labels = np.concatenate([np.full(len(part), i % len(scanners)) for i, part in enumerate(parts)])
    splits, units = (np.concatenate([part[key].to_numpy() for part in parts]) for key in ("split", "unit"))
    features = np.concatenate([matrix(part, "feature") for part in parts])
    train, val, test = (np.flatnonzero(splits == split) for split in ("train", "val", "test"))
    if settings.standardise:
        features = (features - features[train].mean(axis=0)) / (features[train].std(axis=0) + 1e-6)
    torch.manual_seed(seed)
    network = mlp(features.shape[1], settings.hidden, list(scanners))
    fit(network, Examples(features, labels, train, val), settings, device, seed, what="discriminator")
    return labels[test], run(network, features, device, test).argmax(axis=1), units[test]


def pad(frames: Mapping[str, pd.DataFrame], settings: Pad, device: Device, seed: int) -> Findings:
    """The multi-class PAD* over all scanners, and the pairwise one of each pair."""
    scanners = sorted(frames)
    for name in scanners:
        if not {"train", "test"} <= set(frames[name]["split"]):
            return note(f"PAD* was skipped: the training or test slides of {name} gave no patch.")
    rng = np.random.default_rng(seed)
    truth, predicted, units = everyone = _discriminate(frames, scanners, settings, device, seed)
    rows: list[PadRow] = [{"kind": "multi", **pad_scores(truth, predicted, units, len(scanners), rng)}]
    for pair in combinations(scanners, 2):
        outcome = _discriminate(frames, pair, settings, device, seed) if len(scanners) > 2 else everyone
        scores = pad_scores(*outcome, 2, np.random.default_rng(derive_seed(seed, *pair)))
        rows.append({"kind": "pairwise", "source": pair[0], "target": pair[1], **scores})
    return {"pad": rows, "pad_scanners": scanner_scores(truth, predicted, scanners)}
