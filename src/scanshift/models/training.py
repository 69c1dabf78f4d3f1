"""The one training loop: for task models, heads, discriminators and the patient network."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from scanshift.base.errors import InputError, listing
from scanshift.base.logs import log, progress
from scanshift.base.tables import class_codes
from scanshift.models.backbones import IMAGENET
from scanshift.models.classifier import Classifier, mlp, save_classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder, Inputs
from scanshift.models.inference import outputs, to_device
from scanshift.models.preprocessing import with_overrides
from scanshift.models.weights import load_for_training
from scanshift.stats.classification import balanced_scores, confusion
from scanshift.study.settings import Trainable, Training

Augment = Callable[[torch.Tensor], torch.Tensor]
MIN_PIECE = 2  # patches, for batch normalisation


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    labels: np.ndarray  # a class's number for each row of `inputs`
    train: np.ndarray
    val: np.ndarray


def balanced_steps(labels: np.ndarray, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """An epoch's batches, drawn with replacement so that each class is equally likely."""
    weights = 1 / np.bincount(labels[rows])[labels[rows]]
    return rng.choice(rows, (-(-len(rows) // batch_size), batch_size), p=weights / weights.sum())


class Gradients:
    """Those of one batch. When the card's memory runs out, batches are taken in twice as many pieces."""

    def __init__(self, classifier: Classifier, device: Device, what: str) -> None:
        self.classifier, self.device, self.what, self.pieces = classifier, device, what, 1

    def _add(self, inputs: torch.Tensor, targets: torch.Tensor, share: float) -> torch.Tensor:
        with self.device.autocast():
            logits = self.classifier(inputs)
        each = functional.cross_entropy(
            logits.float().transpose(1, 2), targets.expand(len(logits), -1), reduction="none"
        )
        loss = share * each.mean(dim=1)  # one for each restart; their sum keeps the gradients apart
        loss.sum().backward()
        return loss.detach()

    def __call__(self, batch: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Returns each restart's loss."""
        while True:
            self.classifier.zero_grad()
            try:
                pieces = zip(batch.tensor_split(self.pieces), targets.tensor_split(self.pieces), strict=True)
                return torch.stack([self._add(own, wanted, len(own) / len(batch)) for own, wanted in pieces]).sum(dim=0)
            except torch.OutOfMemoryError:
                if len(batch) < 2 * MIN_PIECE * self.pieces:
                    raise
                self.pieces *= 2
                log.warning(
                    "Warning: %s: the card's memory ran out. A batch now has %d pieces.", self.what, self.pieces
                )


def fit(
    classifier: Classifier,
    examples: Examples,
    settings: Training,
    device: Device,
    seed: int,
    *,
    what: str = "training",
    augment: Augment | None = None,
) -> pd.DataFrame:
    """Train in place and return the history. Of several restarts, the best by the last validation F1 stays."""
    rng, feeder = np.random.default_rng(seed), Feeder(examples.inputs, device)
    to_device(classifier, device)
    optimiser = torch.optim.Adam(classifier.parameters(), lr=settings.learning_rate, fused=True)
    gradients = Gradients(classifier, device, what)
    torch.backends.cudnn.benchmark = True  # training has few shapes of batch. Encoding has one for each slide
    scored = examples.val if len(examples.val) else examples.train
    history: list[dict[str, Any]] = []
    for epoch in progress(range(1, settings.epochs + 1), what):
        steps = balanced_steps(examples.labels, examples.train, settings.batch_size, rng)
        targets = torch.from_numpy(examples.labels[steps]).to(device.where)
        batches, losses = feeder.batches(list(steps)), []
        classifier.train()
        for step in progress(range(len(steps)), f"{what}, epoch {epoch}"):
            if settings.schedule == "cosine":
                done = (epoch - 1 + step / len(steps)) / settings.epochs
                optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 + math.cos(math.pi * done)) / 2
            batch = augment(next(batches)) if augment else next(batches)
            losses.append(gradients(batch, targets[step]))
            optimiser.step()
        predicted = outputs(classifier.eval(), feeder, scored, what).argmax(axis=2)
        mean_losses = torch.stack(losses).mean(dim=0).tolist()
        for restart, guesses in enumerate(predicted):
            accuracy, f1 = balanced_scores(confusion(examples.labels[scored], guesses, len(classifier.classes))[None])
            scores = {"loss": mean_losses[restart], "accuracy": accuracy[0], "f1": f1[0]}
            history.append(
                {"epoch": epoch, "restart": restart, "scored_on": "val" if len(examples.val) else "train", **scores}
            )
    table = pd.DataFrame(history)
    best = int(table[table["epoch"] == settings.epochs]["f1"].to_numpy().argmax())
    classifier.keep(best)
    return table.assign(kept=table["restart"] == best)


def labelled_examples(inputs: Inputs, index: pd.DataFrame, classes: list[str], what: str) -> Examples:
    labels = class_codes(index["label"], classes)
    train, val = (np.flatnonzero((labels >= 0) & (index["split"] == split)) for split in ("train", "val"))
    if len(found := np.unique(labels[train])) < 2:
        raise InputError(
            f"{what}: the training patches have the classes {listing(classes[code] for code in found)}, and two are "
            "needed. Check `classes`, `patches.min_label_share` and the splits."
        )
    if missing := [name for code, name in enumerate(classes) if code not in found]:
        log.warning("Warning: %s: no training patch is of the classes %s.", what, listing(missing))
    return Examples(inputs, labels, train, val)


def new_classifier(
    settings: Trainable, shape: tuple[int, ...], classes: list[str], scaling: str, weights: str | Path | None, seed: int
) -> Classifier:
    """`shape` is that of the inputs: features or patches. `weights` is the folder of a network to fine-tune."""
    torch.manual_seed(seed)
    if len(shape) == 2:
        return mlp(shape[1], settings.hidden, classes, settings.restarts)
    common = {"classes": classes, "scaling": scaling}
    if weights:
        backbone = load_for_training(weights, scaling)
        return Classifier({"kind": "tuned", "backbone": backbone.description, **common}, backbone)
    n_in = 3 * (settings.input_size or shape[1]) ** 2
    layers = {"n_in": n_in, "hidden": settings.hidden, "preprocess": with_overrides(IMAGENET, settings)}
    return Classifier({"kind": "pixels", **layers, **common}, restarts=settings.restarts)


def save_trained(classifier: Classifier, history: pd.DataFrame, folder: Path, **about: Any) -> None:
    save_classifier(classifier, folder, **about)
    history.to_csv(folder / "history.csv", index=False)
