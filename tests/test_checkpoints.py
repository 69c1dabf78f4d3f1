"""Users' own networks, in the forms that training code leaves behind."""

import argparse
import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from stand_ins import saved, stirred, textured
from torch import nn

from scanshift.base.errors import InputError
from scanshift.models.classifier import import_classifier, load_classifier
from scanshift.models.device import CPU, Device
from scanshift.models.inference import run
from scanshift.models.loaders import open_network
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.config_files import merge_layers, validate
from scanshift.study.networks import local_files
from scanshift.study.settings import Encoder, Model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

PATCHES = textured(5, 32)
IMAGES = torch.tensor(PATCHES).permute(0, 3, 1, 2) / 127.5 - 1
HALF = {"mean": [0.5] * 3, "std": [0.5] * 3}
CLASSES = ["normal", "tumor"]


@pytest.fixture(scope="module")
def network():
    return stirred(timm.create_model("test_resnet", num_classes=2)).requires_grad_(False)


@pytest.fixture(scope="module")
def small():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)]
    return stirred(nn.Sequential(*layers)).requires_grad_(False)


def logits(tmp_path, checkpoint, device=CPU, **settings):
    model = Model(checkpoint=str(checkpoint), source="old", **HALF | settings)
    shutil.rmtree(tmp_path / "stored", ignore_errors=True)
    import_classifier(model, CLASSES, 32, tmp_path / "stored")
    return run(load_classifier(tmp_path / "stored"), PATCHES, device)


def prefixed(prefix, tensors):
    return {prefix + name: tensor for name, tensor in tensors.items()}


ARGUMENTS = argparse.Namespace(lr=0.1, data=Path("data"))
WRAPPED = {
    "plain.pt": lambda tensors: tensors,
    "parallel.pth": lambda tensors: {"model": prefixed("module.", tensors), "epoch": 3},
    "compiled.pth": lambda tensors: {"model_state_dict": prefixed("_orig_mod.", tensors), "loss": torch.ones(())},
    "model_best.pth.tar": lambda tensors: {"state_dict": tensors, "args": ARGUMENTS, "metric": np.float64(0.9)},
    "lightning.ckpt": lambda tensors: {
        "state_dict": prefixed("model.", tensors) | {"criterion.weight": torch.ones(2)},
        "hyper_parameters": {"arguments": ARGUMENTS, "weights": np.ones(2)},
        "optimizer_states": [{"state": {0: {"step": torch.ones(())}}}],
    },
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_checkpoint_in_the_usual_wrappers_is_a_classifier_and_an_encoder(name, network, tmp_path):
    torch.save(WRAPPED[name](network.state_dict()), tmp_path / name)
    assert logits(tmp_path, tmp_path / name, network="test_resnet") == pytest.approx(network(IMAGES), rel=1e-3)
    encoder = open_network(Encoder(weights=str(tmp_path / name), architecture="test_resnet", **HALF))
    expected = network.forward_head(network.forward_features(IMAGES), pre_logits=True)
    assert run(encoder, PATCHES, CPU) == pytest.approx(expected, rel=1e-3, abs=1e-4)


class Touching:
    """Unpickling this in the ordinary way would make a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_code_in_a_checkpoint_runs(network, tmp_path):
    torch.save({"state_dict": network.state_dict(), "extra": Touching(tmp_path / "ran")}, tmp_path / "w.pt")
    assert logits(tmp_path, tmp_path / "w.pt", network="test_resnet").shape == (5, 2)
    assert not (tmp_path / "ran").exists()


def cut_short(network, path):
    torch.save(network.state_dict(), path)
    path.write_bytes(path.read_bytes()[:5000])


def deeper(network, path):
    torch.save(network.state_dict() | {"layer4.1.conv1.weight": torch.ones(1)}, path)


def headless(network, path):
    torch.save({name: tensor for name, tensor in network.state_dict().items() if not name.startswith("fc")}, path)


def with_another_head(network, path):
    torch.save(prefixed("net.", network.state_dict()) | {"head.weight": torch.ones(2, 2)}, path)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (torch.save, "whole pickled network"),
        (lambda network, path: torch.jit.trace(network.fc, torch.ones(network.num_features)).save(path), "TorchScript"),
        (cut_short, "cut short"),
        (lambda _, path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda _, path: path.write_text("<!DOCTYPE html>"), "neither safetensors nor a torch checkpoint"),
        (deeper, "differ in depth"),
        (headless, "head is missing"),
        (with_another_head, "'head.weight', that test_resnet has no place for"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(write, cause, network, tmp_path):
    write(network, tmp_path / "w.pt")
    with pytest.raises(InputError, match=cause):
        logits(tmp_path, tmp_path / "w.pt", network="test_resnet")


def test_folders_classify_and_their_labels_set_the_order(network, tmp_path):
    timm.models.save_for_hf(network, tmp_path / "timm", model_config={"label_names": ["Tumor", "Normal"]})
    found = logits(tmp_path, tmp_path / "timm", as_published=False)
    assert found == pytest.approx(network(IMAGES).flip(1), rel=1e-3)
    with pytest.raises(InputError, match="another order"):
        logits(tmp_path, tmp_path / "timm", classes=CLASSES)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=32, id2label={0: "tumor", 1: "normal"}, **sizes)
    (vit := stirred(transformers.ViTForImageClassification(config)).requires_grad_(False)).save_pretrained(
        tmp_path / "hf"
    )
    assert logits(tmp_path, tmp_path / "hf") == pytest.approx(vit(IMAGES).logits.flip(1), abs=1e-4)
    encoder = open_network(Encoder(weights=str(tmp_path / "hf"), **HALF))
    assert run(encoder, PATCHES, CPU) == pytest.approx(vit.vit(IMAGES).last_hidden_state[:, 0], abs=1e-4)


class InFloat(nn.Sequential):
    def forward(self, images):
        return super().forward(images).float(), images.mean()


def export(network, path, dynamic_shapes=None):
    torch.export.save(torch.export.export(network, (IMAGES[:3].contiguous(),), dynamic_shapes=dynamic_shapes), path)
    return path


def test_an_exported_program_from_a_gpu_that_ends_in_float_runs_on_a_cpu_under_bf16(small, tmp_path):
    exported = export(InFloat(small), tmp_path / "cpu.pt2")
    with zipfile.ZipFile(exported) as archive, zipfile.ZipFile(tmp_path / "gpu.pt2", "w") as copy:
        for name in archive.namelist():
            part = archive.read(name)
            copy.writestr(name, part.replace(b'"type": "cpu", "index": null', b'"type": "cuda", "index": 0'))
    assert b'"type": "cuda"' in (tmp_path / "gpu.pt2").read_bytes()
    found = logits(tmp_path, tmp_path / "gpu.pt2", Device(CPU.where, bf16=True))
    assert found == pytest.approx(small(IMAGES), abs=1e-5)


def test_a_program_with_a_bounded_batch_that_ends_in_a_softmax_gives_the_same_probabilities(small, tmp_path):
    bounded = [{0: torch.export.Dim("batch", max=4)}]
    found = logits(tmp_path, export(nn.Sequential(small, nn.Softmax(dim=1)), tmp_path / "m.pt2", bounded))
    assert torch.tensor(found).softmax(dim=1) == pytest.approx(small(IMAGES).softmax(dim=1), abs=1e-5)


def test_a_program_that_was_exported_while_training_is_refused(small, tmp_path):
    with pytest.raises(InputError, match=r"Call `.eval\(\)`"):
        logits(tmp_path, export(nn.Sequential(nn.Dropout(0.9), small), tmp_path / "m.pt2"))


class ChannelsLast(nn.Sequential):
    def forward(self, images):
        return super().forward(images.permute(0, 3, 1, 2))


@pytest.mark.parametrize("channels_last", [False, True])
def test_onnx_with_its_tensors_in_another_file_gives_torchs_outputs(channels_last, small, tmp_path):
    network, example = (ChannelsLast(small).eval(), IMAGES.permute(0, 2, 3, 1)) if channels_last else (small, IMAGES)
    axes = None if channels_last else {"x": {0: "batch"}}
    path = tmp_path / "m.onnx"
    torch.onnx.export(network, (example[:2],), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="tensors", size_threshold=0)
    encoder = Encoder(weights=str(path), **HALF)
    assert local_files(encoder) == [path, tmp_path / "tensors"]
    assert logits(tmp_path, path) == pytest.approx(small(IMAGES), abs=1e-5)
    fetch(encoder, 32, tmp_path / "encoder")
    (tmp_path / "tensors").unlink()
    assert run(load_backbone(tmp_path / "encoder", "normalised"), PATCHES, CPU) == pytest.approx(
        small(IMAGES), abs=1e-5
    )


FACTORY = """
from torch import nn

from our_nets.parts import head


def build(width):
    return nn.Sequential(nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.ReLU(), *head(width))
"""
PARTS = """
from torch import nn


def head(width):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 2)
"""


def test_a_factory_beside_the_study_counts_with_its_imports_and_moves_with_it(small, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    home = tmp_path / "study"
    (home / "our_nets").mkdir(parents=True)
    (home / "our_nets" / "cnn.py").write_text(FACTORY)
    (home / "our_nets" / "parts.py").write_text(PARTS)
    saved(small, home / "w.safetensors")
    own = {"factory": "our_nets.cnn:build", "options": {"width": 4}, **HALF}
    study = {
        "slides": "s.csv",
        "encoders": {"e": own | {"weights": "w.safetensors"}},
        "models": {"m": own | {"checkpoint": "w.safetensors", "source": "old"}},
    }
    (home / "study.yaml").write_text(json.dumps(study))
    config = validate(merge_layers([home / "study.yaml"]), "study")
    assert {file.name for file in local_files(config.models["m"])} == {"w.safetensors", "cnn.py", "parts.py"}
    fetch(config.encoders["e"], 32, home / "encoder")
    import_classifier(config.models["m"], CLASSES, 32, home / "model")
    moved = home.rename(tmp_path / "moved")
    for network in (load_backbone(moved / "encoder", "normalised"), load_classifier(moved / "model")):
        assert run(network, PATCHES, CPU) == pytest.approx(small(IMAGES), abs=1e-5)
    assert sys.modules["our_nets.parts"].__file__.startswith(str(moved))


@pytest.mark.parametrize(
    ("factory", "options", "cause"),
    [
        ("no_such_package.net:build", {}, "needs the module 'no_such_package'"),
        ("collections:OrderedDict", {}, "must give a torch.nn.Module"),
        ("torch.nn:Identity", {}, r"gives \(3, 3, 32, 32\).*Set `pooling`"),
        ("torch.nn:Linear", {"in_features": 7, "out_features": 2}, "fails on 3 patches of 32 px.*`input_size`"),
    ],
)
def test_a_factory_that_gives_no_encoder_says_why(factory, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        fetch(Encoder(factory=factory, options=options), 32, tmp_path / "stored")
