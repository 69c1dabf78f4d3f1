"""The folder of a network: its weights, fetched once so that offline jobs can load them, and its description."""

import shutil
from pathlib import Path

import torch

from scanshift.base.digests import digest, sha256
from scanshift.base.logs import log
from scanshift.base.storage import read_json, whole, write_json
from scanshift.models.backbones import LIBRARIES, Backbone, Description, build_body
from scanshift.models.checkpoints import read_safetensors, save_tensors, without_weights
from scanshift.models.failures import LoadError, blaming
from scanshift.models.loaders import agree, name_of, open_network, trial_patches, try_network
from scanshift.models.programs import Program, restore_program
from scanshift.study.calibration import Filter
from scanshift.study.network_notes import assumption, feeding
from scanshift.study.settings import Encoder

WEIGHTS = "model.safetensors"
DESCRIPTION = "model.json"


def save_backbone(backbone: Backbone, folder: Path) -> Description:
    """Write its weights or its program, and return what `restore_backbone` needs beside them."""
    if isinstance(backbone.body, Program):
        return backbone.description | {"program": backbone.body.save(folder)}
    save_tensors(backbone.body.state_dict(), folder / WEIGHTS)
    return backbone.description


def restore_backbone(description: Description, folder: str | Path, scaling: str) -> Backbone:
    if not LIBRARIES[description["library"]].build:
        return Backbone(description, scaling, restore_program(description["program"], folder)).eval()
    body = without_weights(lambda: build_body(description))
    body.load_state_dict(read_safetensors(Path(folder, WEIGHTS)), assign=True)
    return Backbone(description, scaling, body).eval()


def weights_digest(folder: Path) -> str:
    """The SHA-256 of the folder's one file of weights, or a digest of those of several."""
    digests = [sha256(file) for file in sorted(folder.iterdir()) if file.name != DESCRIPTION]
    return digests[0] if len(digests) == 1 else digest(digests)


@torch.no_grad()
def require_same(reloaded: torch.nn.Module, expected: torch.Tensor, patch_size: int) -> None:
    if not agree(expected, reloaded(trial_patches(patch_size)).float()):
        raise LoadError("its stored copy gives other outputs than it does. Export it as a program, or to ONNX.")


def warn_if_assumed(name: str, description: Description) -> None:
    if text := assumption(name, feeding(description)):
        log.warning("Warning: %s", text)


def fetch(encoder: Encoder, patch_size: int, folder: str | Path) -> None:
    """The folder appears only once it has been loaded again, as a job will, and has given the same features."""
    name, backbone = name_of(encoder), open_network(encoder)
    with blaming(name):
        features = try_network(backbone, patch_size)
    with whole(folder) as scratch:
        scratch.mkdir()
        description = save_backbone(backbone, scratch) | {"n_features": features.shape[1]}
        del backbone  # or the weights would be in memory twice
        origin = {"source": name, "random": encoder.random_weights, "sha256": weights_digest(scratch)}
        write_json(scratch / DESCRIPTION, {"backbone": description, **origin})
        with blaming(name):
            require_same(load_backbone(scratch, "normalised"), features, patch_size)
    warn_if_assumed(name, description)


def load_backbone(folder: str | Path, scaling: str) -> Backbone:
    """The network in a folder that `fetch` wrote. `scaling` is the study's `pixel_scaling`."""
    return restore_backbone(read_json(Path(folder, DESCRIPTION))["backbone"], folder, scaling)


def load_for_training(folder: str | Path, scaling: str) -> Backbone:
    """As `load_backbone`, but after a random start: a seed's new head comes from the draws that follow it."""
    backbone = Backbone(read_json(Path(folder, DESCRIPTION))["backbone"], scaling)
    backbone.body.load_state_dict(read_safetensors(Path(folder, WEIGHTS)))
    return backbone.eval()


def attach_filter(trained: str | Path, limits: Filter, folder: Path) -> None:
    """A copy of a trained arm that names the filter it is tested with, which `scanshift predict` then applies.

    It is a step of its own so that another filter trains nothing again.
    """
    shutil.copytree(trained, folder, copy_function=shutil.copyfile)
    write_json(folder / DESCRIPTION, read_json(folder / DESCRIPTION) | {"filter": limits.model_dump()})
