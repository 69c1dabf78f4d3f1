"""Classifiers, and the folder that one is stored in. `KINDS` says how each kind is put together."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import Findings, read_json, write_json
from scanshift.models.attention import GatedAttention
from scanshift.models.backbones import LIBRARIES, Backbone, Description, Preprocess
from scanshift.models.checkpoints import read_safetensors, save_tensors
from scanshift.models.failures import blaming
from scanshift.models.loaders import fixed_side, name_of, open_network, trial_patches, try_network
from scanshift.models.programs import PROGRAM, ExportedProgram, Program
from scanshift.models.slide_level.outputs import TAKEN_FOR_SIGMOIDS, Output, are_sigmoids
from scanshift.models.weights import (
    DESCRIPTION,
    WEIGHTS,
    require_same,
    restore_backbone,
    save_backbone,
    warn_if_assumed,
    weights_digest,
)
from scanshift.study.settings import ABMIL, Model

WILD_LEVELS = (1, 4, -4, 30, -30)  # times a normalised patch, so that a logit will leave the range 0 to 1


class Stacked(nn.Module):
    """Several independent linear layers as one product, so that restarts train together in one pass."""

    def __init__(self, copies: int, n_in: int, n_out: int) -> None:
        super().__init__()
        bound = n_in**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(copies, n_in, n_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(copies, 1, n_out).uniform_(-bound, bound))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.bias, inputs.expand(len(self.weight), -1, -1), self.weight)

    def keep(self, copy: int) -> None:
        self.weight, self.bias = (nn.Parameter(p.detach()[copy : copy + 1].clone()) for p in (self.weight, self.bias))


class Exported(Backbone):
    """A program from `torch.export`, with the preprocessing that `description` gives."""

    def __init__(self, path: Path, description: dict[str, Any]) -> None:
        program = ExportedProgram(path)
        super().__init__({"library": program.library, "input_size": fixed_side(program), **description}, body=program)


def _backbone(description: Description) -> nn.Module:
    return Backbone(description["backbone"], description["scaling"])


def _flat_pixels(description: Description) -> nn.Module:
    return nn.Sequential(Preprocess(description["preprocess"], description["scaling"]), nn.Flatten())


def _attention(description: Description) -> nn.Module:
    return GatedAttention(description["n_in"], description["hidden"], len(description["classes"]))


def _linear_head(description: Description, restarts: int) -> list[nn.Module]:
    return [Stacked(1, description["backbone"]["n_features"], len(description["classes"]))]


def _two_layers(description: Description, restarts: int) -> list[nn.Module]:
    n_in, hidden, n_classes = description["n_in"], description["hidden"], len(description["classes"])
    return [Stacked(restarts, n_in, hidden), nn.ReLU(), Stacked(restarts, hidden, n_classes)]


def _restore_own(description: Description, folder: Path) -> nn.Module:
    return restore_backbone(description["backbone"], folder, description["scaling"])


def _restore_exported(description: Description, folder: Path) -> nn.Module:
    return Exported(folder / PROGRAM, description["preprocess"])


@dataclass(frozen=True)
class ClassifierKind:
    """A classifier is a body and a head. Their weights are stored together, unless the body `restore`s itself."""

    body: Callable[[Description], nn.Module] | None = None
    head: Callable[[Description, int], list[nn.Module]] | None = None  # for a number of restarts
    restore: Callable[[Description, Path], nn.Module] | None = None


KINDS = {
    "tuned": ClassifierKind(_backbone, _linear_head),
    "pixels": ClassifierKind(_flat_pixels, _two_layers),
    "features": ClassifierKind(head=_two_layers),
    ABMIL: ClassifierKind(_attention),
    "own": ClassifierKind(restore=_restore_own),
    # Users' models, as version 0.1 stored them.
    "imported": ClassifierKind(_backbone),
    "exported": ClassifierKind(restore=_restore_exported),
}


def _as_logits(probabilities: torch.Tensor) -> torch.Tensor:
    if probabilities.shape[-1] == 1:
        probabilities = torch.cat([1 - probabilities, probabilities], dim=-1)
    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


class Classifier(nn.Module):
    """Gives logits as restarts x patches x classes. `description` is all that is needed to build it again."""

    def __init__(self, description: dict[str, Any], body: nn.Module | None = None, restarts: int = 1) -> None:
        super().__init__()
        self.description, kind = description, KINDS[description["kind"]]
        if body is None:
            body = kind.body(description) if kind.body else nn.Identity()
        self.body = body
        self.head = nn.Sequential(*kind.head(description, restarts) if kind.head else [])

    @property
    def classes(self) -> list[str]:
        return self.description["classes"]

    @property
    def findings(self) -> Findings:
        """The device that it was trained on."""
        return {"jobs": self.description.get("jobs", [])}

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.body(inputs)[None])
        if self.description.get("output") == Output.SIGMOIDS:
            ordered = logits.float()[..., self.description["order"]]
            return _as_logits(ordered[..., 1:] if len(self.classes) == 2 else ordered)
        if self.description.get("output") == "probabilities":
            logits = _as_logits(logits.float())
        if logits.shape[-1] == 1:  # a binary classifier with one output, for the second class
            logits = torch.cat([torch.zeros_like(logits), logits], dim=-1)
        return logits[..., self.description["order"]] if "order" in self.description else logits

    def keep(self, restart: int) -> None:
        for layer in self.head:
            if isinstance(layer, Stacked):
                layer.keep(restart)


def mlp(n_in: int, hidden: int, classes: list[str], restarts: int = 1) -> Classifier:
    return Classifier({"kind": "features", "n_in": n_in, "hidden": hidden, "classes": classes}, restarts=restarts)


def reference(encoder_folder: str | Path, model_folder: str | Path) -> dict[str, str]:
    """How a head's folder names the frozen encoder that it needs."""
    sha256 = read_json(Path(encoder_folder, DESCRIPTION))["sha256"]
    return {"folder": os.path.relpath(encoder_folder, model_folder), "sha256": sha256}


def save_classifier(classifier: Classifier, folder: Path, **about: Any) -> None:
    folder.mkdir(exist_ok=True)
    save_tensors(classifier.state_dict(), folder / WEIGHTS)
    write_json(folder / DESCRIPTION, classifier.description | about)


def load_classifier(folder: str | Path) -> Classifier:
    folder = Path(folder)
    if not (folder / DESCRIPTION).is_file() or "kind" not in (description := read_json(folder / DESCRIPTION)):
        raise InputError(f"{folder} is not a trained model's folder, such as results/models/MODEL/SCANNER.")
    if description["kind"] not in KINDS:
        raise InputError(f"{folder} holds a model of the kind '{description['kind']}', which cannot be used here.")
    if restore := KINDS[description["kind"]].restore:
        return Classifier(description, restore(description, folder)).eval()
    classifier = Classifier(description)
    classifier.load_state_dict(read_safetensors(folder / WEIGHTS))
    return classifier.eval()


def _own_classes(model: Model, labels: list[str], study_classes: list[str]) -> list[str]:
    """In the order of its outputs. A folder's own `labels` count where they are the study's classes."""
    by_label = {name.casefold(): name for name in model.classes or study_classes}
    stated = [by_label[label.casefold()] for label in labels if label.casefold() in by_label]
    if not stated or len(stated) != len(labels) or sorted(stated) != sorted(by_label.values()):
        return model.classes or study_classes
    if model.classes and model.classes != stated:
        raise InputError(
            f"{model.checkpoint} names its outputs {listing(labels)}, and its `classes` are in another order. "
            "Leave them out."
        )
    return stated


def open_classifier(model: Model, study_classes: list[str], patch_size: int) -> tuple[Classifier, torch.Tensor]:
    """A user's trained classifier with its outputs in the study's order, and what its body gave in a trial."""
    name, body = name_of(model.trained), open_network(model.trained, classifies=True)
    with blaming(name):
        outputs = try_network(body, patch_size)
    own = _own_classes(model, body.description.get("labels") or [], study_classes)
    if max(outputs.shape[1], 2) != len(own):
        raise InputError(f"{name} has {outputs.shape[1]} outputs, but {len(own)} classes are named. Set its `classes`.")
    classes = study_classes or own
    description = {
        "kind": "own",
        "classes": classes,
        "order": [own.index(label) for label in classes],
        "scaling": "normalised",
        "output": _meaning(model, body, outputs, patch_size),
        "backbone": body.description,
    }
    return Classifier(description, body), outputs


@torch.no_grad()
def _ends_in_sigmoids(body: Backbone, patch_size: int) -> bool:
    """Only a program can: timm and transformers give logits."""
    if not isinstance(body.body, Program):
        return False
    images, apply = body.preprocess(trial_patches(patch_size)), LIBRARIES[body.description["library"]].apply
    outputs = torch.cat([apply(body, level * images).float() for level in WILD_LEVELS])
    return are_sigmoids(outputs[outputs.isfinite().all(dim=1)].numpy())


def _meaning(model: Model, body: Backbone, outputs: torch.Tensor, patch_size: int) -> str:
    """A network that ends in a softmax shows it. A sigmoid is inferred, and the report says so."""
    several = outputs.shape[1] > 1
    sum_to_one = several and (outputs >= 0).all() and ((outputs.sum(dim=1) - 1).abs() < 2e-3).all()
    if model.output == Output.LOGITS:
        return Output.LOGITS
    if model.output == "auto" and not sum_to_one:
        if not _ends_in_sigmoids(body, patch_size):
            return Output.LOGITS
        body.description["caution"] = f"{TAKEN_FOR_SIGMOIDS} Confirm it with `output: probabilities`, or say `logits`."
    return Output.SIGMOIDS if several and not sum_to_one else Output.PROBABILITIES


def import_classifier(model: Model, study_classes: list[str], patch_size: int, folder: Path, **about: Any) -> None:
    """Store a user's trained classifier as if it had been trained here, and load it again once."""
    classifier, outputs = open_classifier(model, study_classes, patch_size)
    assert isinstance(classifier.body, Backbone)
    folder.mkdir()
    name = name_of(model.trained)
    description = classifier.description | {"backbone": save_backbone(classifier.body, folder)}
    del classifier  # or the weights would be in memory twice
    write_json(folder / DESCRIPTION, description | {"source": name, "sha256": weights_digest(folder)} | about)
    with blaming(name):
        require_same(load_classifier(folder).body, outputs, patch_size)
    warn_if_assumed(name, description["backbone"])
