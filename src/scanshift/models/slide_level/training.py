"""Training the built-in attention network from slide labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import nn

from scanshift.base.errors import InputError, listing
from scanshift.base.logs import log, progress
from scanshift.base.sampling import subset
from scanshift.base.tables import class_codes
from scanshift.models.attention import GatedAttention
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.slide_level.bags import Bags
from scanshift.models.training import Examples, fit
from scanshift.study.settings import ABMIL, Model

KEPT_BYTES = 2_000_000_000  # of features stay in memory. Further bags are read again for each step


class HeldBags:
    """The bags that training reads again and again. Those without tissue are left out."""

    def __init__(self, bags: Bags, rows: np.ndarray) -> None:
        self.bags = bags
        self.rows: list[int] = []
        self._kept: dict[int, np.ndarray] = {}
        self._moments: list[tuple[np.ndarray, float]] = []  # each bag's mean, and its mean square
        room = KEPT_BYTES
        for row in progress(rows.tolist(), "reading slides' features"):
            features = bags[row].features
            if not len(features):
                continue
            self.rows.append(row)
            self._moments.append((features.mean(axis=0, dtype=float), float(np.square(features).mean(dtype=float))))
            if features.nbytes <= room:
                self._kept[row] = features
                room -= features.nbytes

    def __getitem__(self, number: int) -> np.ndarray:
        row = self.rows[number]
        return self._kept[row] if row in self._kept else self.bags[row].features

    def centre_and_spread(self, numbers: np.ndarray) -> tuple[np.ndarray, float]:
        """Over the patches of these bags, with every slide weighing the same."""
        means, squares = zip(*(self._moments[number] for number in numbers), strict=True)
        centre = np.mean(means, axis=0)
        variance = np.mean(squares) - np.square(centre).mean()
        return centre, float(np.sqrt(variance)) if variance > 0 else 1.0


class ByNumber(nn.Module):
    """Bags differ in size and cannot be stacked, so the training loop feeds their numbers, and this looks them up."""

    def __init__(self, network: GatedAttention, held: HeldBags, bag_size: int | None, seed: int) -> None:
        super().__init__()
        self.network, self.held, self.bag_size = network, held, bag_size
        self.rng = np.random.default_rng(seed)

    def _features(self, number: int) -> np.ndarray:
        features = self.held[number]
        if self.training and self.bag_size:
            return features[subset(np.arange(len(features)), self.bag_size, self.rng)]
        return features

    def forward(self, numbers: torch.Tensor) -> torch.Tensor:
        bags = (self._features(number) for number in numbers[:, 0].long().tolist())
        return self.network(torch.tensor(features, device=numbers.device) for features in bags)


def train_attention(
    bags: Bags, classes: list[str], settings: Model, device: Device, seed: int, what: str = "training"
) -> tuple[Classifier, pd.DataFrame]:
    """Train a gated attention network on the labelled bags of the training split.

    Parameters
    ----------
    bags
        One scanner's bags. Those of the validation split give the history's scores, and test bags are never read.
    classes
        The names in `bags.index["label"]`, in the order of the outputs.
    settings
        Such as `Model(network="abmil", encoder="uni")`.

    Returns
    -------
    The classifier, which `SlideModel.of` applies, and the history of its training.
    """
    device = replace(device, bf16=False)  # the network is small, and a sum over thousands of patches needs the digits
    labels, split = class_codes(bags.index["label"], classes), bags.index["split"].to_numpy()
    held = HeldBags(bags, np.flatnonzero((labels >= 0) & (split != "test")))
    labels, split = labels[held.rows], split[held.rows]
    train, val = (np.flatnonzero(split == name) for name in ("train", "val"))
    if len(found := np.unique(labels[train])) < 2:
        raise InputError(
            f"{what}: the training slides with tissue have the classes {listing(classes[code] for code in found)}, "
            "and two are needed. A slide-level model learns from the sheet's `label` column."
        )
    if missing := [name for code, name in enumerate(classes) if code not in found]:
        log.warning("Warning: %s: no training slide is of the classes %s.", what, listing(missing))

    torch.manual_seed(seed)
    centre, spread = held.centre_and_spread(train)
    network = GatedAttention(len(centre), settings.hidden, len(classes))
    network.centre.copy_(torch.from_numpy(centre))
    network.spread.fill_(spread)
    about = {"kind": ABMIL, "level": "slide", "classes": classes, "n_in": len(centre), "hidden": settings.hidden}
    learner = Classifier(about, ByNumber(network, held, settings.bag_size, seed))
    examples = Examples(np.arange(len(labels), dtype=np.float32)[:, None], labels, train, val)
    history = fit(learner, examples, settings, device, seed, what=what)
    return Classifier(about, network), history
