"""Classifiers, and the folder that one is stored in."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from scanshift.errors import InputError
from scanshift.models.backbones import Backbone, Preprocess
from scanshift.models.weights import (
    DESCRIPTION,
    WEIGHTS,
    blaming,
    from_timm,
    read_tensors,
    save_tensors,
    with_overrides,
)
from scanshift.storage import Findings, read_json, write_json
from scanshift.study.settings import Model

PROGRAM = "model.pt2"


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


class Exported(nn.Module):
    """A program from `torch.export`, which may accept one batch size only."""

    def __init__(self, path: Path, description: dict[str, Any]) -> None:
        super().__init__()
        os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
        self.program = torch.export.load(path)
        name = self.program.graph_signature.user_inputs[0]
        shape = next(node.meta["val"].shape for node in self.program.graph.nodes if node.name == name)
        self.batch, size = (side if isinstance(side, int) else None for side in (shape[0], shape[-1]))
        self.preprocess = Preprocess({"input_size": size, **description}, "normalised")
        self._runners: dict[torch.device, nn.Module] = {}  # not children: a program refuses train() and eval()

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        from torch.export.passes import move_to_device_pass

        if patches.device not in self._runners:
            self._runners[patches.device] = move_to_device_pass(self.program, patches.device).module()
        run, images = self._runners[patches.device], self.preprocess(patches).contiguous()
        size = self.batch or max(2, len(images))
        padded = torch.cat([images, images.new_zeros(-len(images) % size, *images.shape[1:])])
        return torch.cat([run(part) for part in padded.split(size)])[: len(images)]


class Classifier(nn.Module):
    """Gives logits as restarts x patches x classes. `description` is all that is needed to build it again."""

    def __init__(self, description: dict[str, Any], body: nn.Module | None = None, restarts: int = 1) -> None:
        super().__init__()
        self.description = description
        kind, n_classes = description["kind"], len(description["classes"])
        if body is None and kind in ("tuned", "imported"):
            body = Backbone(description["backbone"], description["scaling"])
        elif kind == "pixels":
            body = nn.Sequential(Preprocess(description["preprocess"], description["scaling"]), nn.Flatten())
        self.body = body or nn.Identity()
        self.head = nn.Sequential()
        if kind == "tuned":
            self.head.append(Stacked(1, description["backbone"]["n_features"], n_classes))
        elif kind in ("pixels", "features"):
            n_in, hidden = description["n_in"], description["hidden"]
            self.head.extend([Stacked(restarts, n_in, hidden), nn.ReLU(), Stacked(restarts, hidden, n_classes)])

    @property
    def classes(self) -> list[str]:
        return self.description["classes"]

    @property
    def findings(self) -> Findings:
        """The device that it was trained on."""
        return {"jobs": self.description.get("jobs", [])}

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.body(inputs)[None])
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
    if description["kind"] == "exported":
        return Classifier(description, Exported(folder / PROGRAM, description["preprocess"])).eval()
    classifier = Classifier(description)
    classifier.load_state_dict(load_file(folder / WEIGHTS))
    return classifier.eval()


def import_classifier(model: Model, study_classes: list[str], patch_size: int, folder: Path, **about: Any) -> None:
    """Store a user's trained classifier as if it had been trained here, with its outputs in the study's order."""
    assert model.checkpoint
    own = model.classes or study_classes
    classes = study_classes or own
    description: dict[str, Any] = {
        "classes": classes,
        "order": [own.index(name) for name in classes],
        "scaling": "normalised",
    }
    folder.mkdir()
    with blaming(model.checkpoint), torch.no_grad():
        body: nn.Module
        if model.exported:
            description |= {"kind": "exported", "preprocess": with_overrides({}, model)}
            body = Exported(Path(shutil.copyfile(model.checkpoint, folder / PROGRAM)), description["preprocess"])
        else:
            tensors = read_tensors(model.checkpoint)
            head = from_timm(model.network, model, {}).body.pretrained_cfg["classifier"]
            body = from_timm(model.network, model, {"num_classes": len(tensors[f"{head}.weight"])})
            body.body.load_state_dict(tensors)
            description |= {"kind": "imported", "backbone": body.description}
        outputs = body.eval()(torch.zeros(2, patch_size, patch_size, 3, dtype=torch.uint8)).shape[1]
    if max(outputs, 2) != len(own):
        raise InputError(
            f"{model.checkpoint} has {outputs} outputs, but {len(own)} classes are named. Set its `classes`."
        )
    save_classifier(Classifier(description, body), folder, **about)
