"""PAD*: how well a small network tells scanners apart from frozen features."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from scanshift.base.digests import derive_seed
from scanshift.base.rows.features import PadRow
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings, note
from scanshift.base.tables import matrix
from scanshift.models.classifier import mlp
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.training import Examples, fit
from scanshift.shift.pad import pad_scores, scanner_scores
from scanshift.study.config import Pad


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
