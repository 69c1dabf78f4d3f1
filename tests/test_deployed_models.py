"""The model that is judged is the one that is deployed: its weights, its preprocessing and its outputs."""

import argparse
import collections
import datetime
import enum
import functools
import json
import random
import re
import sys
from pathlib import Path

import folders
import h5py
import numpy as np
import pytest
import timm
import torch
import transformers
import yaml
from lab import ROOT
from PIL import Image
from stand_ins import saved, stirred, textured
from torch import nn

from scanshift.base import keys
from scanshift.cli import main
from scanshift.commands.accept import accept
from scanshift.models.checkpoints import read_tensors
from scanshift.models.classifier import open_classifier
from scanshift.models.device import CPU
from scanshift.models.failures import LoadError
from scanshift.models.inference import run
from scanshift.models.loaders import open_network
from scanshift.models.slide_level.models import open_own_model
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.config_files import merge_layers, validate
from scanshift.study.network_notes import PUBLISHED, assumption, feeding
from scanshift.study.networks import as_begun
from scanshift.study.settings import Encoder, Model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

PATCHES = textured(2, 64)
LAST, AVERAGED = ({"weight": torch.full((2,), value)} for value in (1.0, 2.0))


class Mode(enum.Enum):
    TRAIN = 1


class Settings(dict):
    pass


class Steps(list):
    pass


@pytest.mark.parametrize("options", [{}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": False}])
def test_whatever_a_trainer_keeps_beside_the_tensors_is_passed_over(options, tmp_path):
    layer = nn.Linear(2, 2)
    optimiser = torch.optim.Adam(layer.parameters())
    beside = {
        "model": {"name": "resnet", "depth": 3},
        "config": Settings(path=Path("data"), steps=Steps([1, 2]), modes={Mode.TRAIN: {1, 2}}, crop=slice(1, 2)),
        "args": argparse.Namespace(device=torch.device("cpu"), dtype=torch.float16, began=datetime.datetime.now()),
        "history": collections.defaultdict(list, loss=[torch.ones(()), np.float32(1)], last=collections.deque([1])),
        "scheduler": torch.optim.lr_scheduler.StepLR(optimiser, 1),
        "optimizer": {"state": {0: {"step": torch.ones(())}}},
        "rng": {"torch": torch.get_rng_state(), "numpy": np.random.default_rng(0), "python": random.Random(0)},
        "criterion": nn.CrossEntropyLoss(torch.ones(2)),
        "activation": functools.partial(nn.ReLU, inplace=True),
    }
    torch.save({"weights": dict(layer.named_parameters()), **beside}, tmp_path / "w.pt", **options)
    torch.testing.assert_close(read_tensors(tmp_path / "w.pt"), dict(layer.state_dict()))


@pytest.mark.parametrize(
    ("stored", "entry", "expected"),
    [
        ({"state_dict": LAST, "state_dict_ema": AVERAGED}, None, AVERAGED),
        ({"model": LAST, "model_ema": AVERAGED}, None, AVERAGED),
        ({"model": LAST, "model_ema": None}, None, LAST),
        ({"state_dict": LAST, "state_dict_ema": AVERAGED}, "state_dict", LAST),
        ({"model": LAST, "ema": LAST}, None, LAST),
        ({"model": LAST, "ema": AVERAGED}, None, "'model', 'ema'.*`entry`"),
        ({"model": LAST, "ema": AVERAGED}, "ema", AVERAGED),
        ({"state_dict": {"net.weight": LAST["weight"], "ema.weight": AVERAGED["weight"]}}, "ema", AVERAGED),
        ({"state_dict": LAST}, "ema", "no `entry` 'ema'"),
    ],
)
def test_of_two_sets_of_weights_timms_choice_is_taken_and_any_other_is_asked(stored, entry, expected, tmp_path):
    torch.save(stored, tmp_path / "w.pt")
    if isinstance(expected, str):
        with pytest.raises(LoadError, match=expected):
            read_tensors(tmp_path / "w.pt", entry)
    else:
        torch.testing.assert_close(read_tensors(tmp_path / "w.pt", entry), expected)


def grey_levels(network, expected):
    """The mean difference between its input and the publisher's."""
    return float(((network.preprocess(torch.tensor(PATCHES)) - expected).abs() * network.preprocess.std).mean())


def side(pixels):
    return {"height": pixels, "width": pixels}


def published_folder(folder, processor):
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=42)
    transformers.Dinov2Model(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return processor(list(PATCHES), return_tensors="pt").pixel_values


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Bit", {"size": {"shortest_edge": 49}, "crop_size": side(42)}),
        ("Bit", {"size": {"shortest_edge": 56}, "crop_size": side(42), "do_center_crop": False}),
        ("ViT", {"size": side(42), "do_rescale": False, "image_mean": [100] * 3, "image_std": [50] * 3}),
        ("ConvNext", {"size": {"shortest_edge": 42}, "crop_pct": 0.875}),
    ],
)
def test_a_hugging_face_network_gets_what_its_processor_gives(kind, options, tmp_path):
    expected = published_folder(tmp_path / "hub", getattr(transformers, f"{kind}ImageProcessor")(**options))
    fetch(Encoder(weights=str(tmp_path / "hub")), 64, tmp_path / "stored")
    stored = load_backbone(tmp_path / "stored", "normalised")
    assert grey_levels(stored, expected) < 0.5 and feeding(stored.description)["preprocessing"] == PUBLISHED


def test_a_study_of_the_first_release_keeps_the_whole_patch_and_says_so(tmp_path, monkeypatch):
    processor = transformers.BitImageProcessor(size={"shortest_edge": 48}, crop_size=side(42))
    expected, settings = published_folder(tmp_path / "hub", processor), Encoder(weights=str(tmp_path / "hub"))
    (tmp_path / "results/weights").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert keys.study_keys().begun_by == keys.FIRST_VERSION
    kept = open_network(as_begun(settings))
    assert {"crop", "interpolation"}.isdisjoint(kept.description) and grey_levels(kept, expected) > 5
    assert "not their resizing or crop" in feeding(kept.description)["preprocessing"]
    assert grey_levels(open_network(as_begun(settings.model_copy(update={"as_published": True}))), expected) < 0.5


@pytest.mark.parametrize(("name", "classifies"), [("test_vit", False), ("test_resnet", True), ("test_resnet", False)])
def test_a_timm_folder_gets_timms_transform_unless_it_is_an_encoder_of_any_size(name, classifies, tmp_path):
    network = timm.create_model(name, num_classes=2)
    config = {key: network.pretrained_cfg[key] for key in ("input_size", "mean", "std", "interpolation")}
    config["crop_pct"] = 0.935  # leaves an odd margin, which timm rounds up
    (tmp_path / "config.json").write_text(json.dumps({"architecture": name, "pretrained_cfg": config}))
    saved(network, tmp_path / "model.safetensors")
    expected = torch.stack([timm.data.create_transform(**config)(Image.fromarray(patch)) for patch in PATCHES])
    opened = open_network(Encoder(weights=str(tmp_path)), classifies=classifies)
    if name == "test_resnet" and not classifies:
        assert feeding(opened.description)["input"] == "the patch as it is"
        opened = open_network(Encoder(weights=str(tmp_path), as_published=True))
    assert grey_levels(opened, expected) < 0.5


def test_clams_resnet_is_timms_without_its_last_stage_and_the_hub_id_stays_whole(tmp_path):
    small, patches = {"layers": [1, 1, 1, 1]}, textured(2, 224)
    network = timm.create_model("resnet50", zero_init_last=False, **small).eval()
    saved(network, file := tmp_path / "resnet.safetensors")
    fetch(Encoder(preset="clam-resnet50", weights=str(file), options=small), 224, tmp_path / "stored")
    stored = load_backbone(tmp_path / "stored", "normalised")
    with torch.no_grad():
        images = stored.preprocess(torch.tensor(patches))
        expected = network.forward_intermediates(images, indices=[3], intermediates_only=True)[0].mean(dim=(2, 3))
    assert expected.shape[1] == 1024 and run(stored, patches, CPU) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert list(stored.stages())[-1] == "layer3"
    assert Encoder(weights="clam-resnet50").recipe.without_stage and not Encoder(weights="timm/resnet50.tv_in1k").recipe


class Sigmoids(nn.Module):
    def __init__(self, outputs=2):
        super().__init__()
        self.outputs = outputs

    def forward(self, given):
        """Of patches, or of one slide's features."""
        if given.ndim == 4:
            return given.mean(dim=(2, 3))[:, : self.outputs].sigmoid()
        return given.reshape(-1, given.shape[-1]).mean(0)[: self.outputs].sigmoid()


SIGMOIDS = f"{__name__}:Sigmoids"


@pytest.mark.parametrize(("positive", "changed"), [(None, 1), ("a", 0)])
def test_a_cutoff_meets_a_slide_models_sigmoid_as_it_is(positive, changed, tmp_path):
    for scanner, logits in (("old", [-3, -1]), ("new", [-1, 1])):  # a softmax of these hardly moves
        for number in range(12):
            np.save(folders.placed(tmp_path / scanner / f"{number}.npy"), np.tile([*logits, 0, 0, 0.0], (3, 1)))
    found = accept(tmp_path, reference="old", factory=SIGMOIDS, classes=["a", "b"], positive=positive, cutoff=0.5)
    assert len(found.tables["changed_calls"]) == 12 * changed and "sigmoid" in " ".join(found.tables["notes"]["text"])


def test_in_a_study_sigmoids_follow_the_order_of_its_classes():
    own = {"factory": SIGMOIDS, "source": "old", "classes": ["b", "a"]}
    model, _ = open_own_model(Model(level="slide", **own), ["a", "b"], 5)
    values = np.array([[0.9, 0.8]])
    assert model.as_scores(values) == [0.9] and torch.tensor(model.as_logits(values)).softmax(1)[0, 1] == pytest.approx(
        0.9
    )


@pytest.mark.parametrize(("outputs", "declared"), [(1, "auto"), (2, "auto"), (2, "probabilities")])
def test_a_patch_models_sigmoid_gets_no_second_one(outputs, declared):
    settings = {"options": {"outputs": outputs}, "mean": [0.5] * 3, "std": [0.5] * 3, "output": declared}
    classifier, _ = open_classifier(Model(factory=SIGMOIDS, source="old", **settings), ["a", "b"], 64)
    expected = Sigmoids(outputs)(torch.tensor(PATCHES).permute(0, 3, 1, 2) / 127.5 - 1)[:, -1]
    assert torch.tensor(run(classifier, PATCHES, CPU)).softmax(1)[:, 1] == pytest.approx(expected, abs=1e-5)
    assert bool(assumption("it", feeding(classifier.description["backbone"]))) == (declared == "auto")


def block(page, language, word):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return next(own for own in blocks if word in own)


PUBLISHERS = """import torch

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.head = torch.nn.Conv2d(3, 6, 32, 32), torch.nn.Linear(6, 2)

    def encode_image(self, images, proj_contrast=True, normalize=True):
        features = self.stem(images).tanh().mean(dim=(2, 3))
        return self.head(features) if proj_contrast or normalize else features

    def forward(self, images):
        return self.head(self.encode_image(images, False, False))

def create_model_from_pretrained(name, checkpoint_path):
    model = Network()
    model.load_state_dict(torch.load(checkpoint_path)["model"])
    return model, None

ctranspath = Network
"""


@pytest.mark.parametrize("name", ["conch", "ctranspath"])
def test_the_manuals_recipes_give_the_publishers_features(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    for module in ("conch/open_clip_custom.py", "ctran.py"):
        folders.text(module, PUBLISHERS)
    exec(PUBLISHERS, publishers := {})
    network = stirred(publishers["Network"]())
    network.head = nn.Identity() if name == "ctranspath" else network.head
    torch.save({"model": network.state_dict()}, "ctranspath.pth")
    if name == "conch":
        folders.text("conch_encoder.py", block("encoders.md", "python", name))
    else:
        exec(block("encoders.md", "python", name), {})
    study = block("encoders.md", "yaml", f"{name}:").replace(
        "/models/conch/pytorch_model.bin", f"{tmp_path}/ctranspath.pth"
    )
    folders.text("study.yaml", f"slides: s.csv\n{study}")
    settings = validate(merge_layers([tmp_path / "study.yaml"]), "study").encoders[name]
    fetch(settings, 64, tmp_path / "stored")
    size = settings.input_size or 224
    transform = timm.data.create_transform(
        size, interpolation=settings.interpolation, crop_pct=1, mean=settings.mean, std=settings.std
    )
    expected = network.encode_image(torch.stack([transform(Image.fromarray(patch)) for patch in PATCHES]), False, False)
    assert run(load_backbone("stored", "normalised"), PATCHES, CPU) == pytest.approx(expected.detach(), abs=5e-3)


@pytest.fixture
def checked(tmp_path, monkeypatch, capsys):
    """Runs `check --features` on a file that another pipeline made, with timm and Pillow, of the slide on `new`."""
    monkeypatch.chdir(tmp_path)
    pixels = {"old": folders.GRAINY[::-1].copy(), "new": folders.GRAINY}
    for scanner, own in pixels.items():
        folders.slide(f"{scanner}/case.tif", own)
    folders.text("slides.csv", "path,scanner,specimen\nold/case.tif,old,case\nnew/case.tif,new,case\n")
    small = {"img_size": 32, "depth": 1}
    network = stirred(timm.create_model("test_vit", num_classes=0, global_pool="", **small))
    saved(network, "vit.safetensors")
    corners = np.array([(x, y) for x in range(64, 192, 32) for y in range(64, 192, 32)])
    images = torch.tensor(np.stack([pixels["new"][y : y + 32, x : x + 32] for x, y in corners])).permute(0, 3, 1, 2)
    features = network(images / 127.5 - 1)[:, 0].detach().half().numpy()

    def run_check(tool, mpp=0.5, **changes):
        with h5py.File(folders.placed("features/new/case.h5"), "w") as stored:
            stored["features"], stored["coords"] = features, corners * (0.5 if tool == "STAMP" else 1)
            stored.attrs.update({"extractor": "vit", "tile_size_um": 16} if tool == "STAMP" else {})
        encoder = {"weights": "vit.safetensors", "architecture": "test_vit", "options": small, "pooling": "class_token"}
        encoder |= {"mean": [0.5] * 3, "std": [0.5] * 3} | changes
        study = {"slides": "slides.csv", "patches": {"size": 32, "mpp": mpp}, "encoders": {"vit": encoder}}
        folders.text("study.yaml", yaml.safe_dump(study))
        try:
            main(["check", "study.yaml", "--features", "features/new/case.h5"])
        except SystemExit as stop:
            return stop.code, "".join(capsys.readouterr())
        return 0, capsys.readouterr().out

    return run_check


@pytest.mark.parametrize("tool", ["CLAM", "STAMP"])
def test_check_proves_that_an_encoder_gives_the_users_features(checked, tool):
    status, told = checked(tool)
    assert status == 0 and "1.0000" in told and "give your features: 'vit'" in told


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"pooling": "class_and_mean"}, "{pooling: class_token}"),
        (
            {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
            "{mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}",
        ),
        ({"crop": 0.8}, "{crop: 1.0}"),
        ({"mpp": 1.0}, "cover 32 level-0 pixels, and the study's 64"),
    ],
)
def test_check_names_what_keeps_an_encoder_from_the_users_features(checked, changes, advice):
    status, told = checked("CLAM", **changes)
    assert status == 3 and advice in told


def test_a_file_of_no_slide_in_the_study_is_refused(checked):
    checked("CLAM")
    with pytest.raises(SystemExit, match="2"):
        main(["check", "study.yaml", "--features", str(Path("features/new/case.h5").rename("case.h5"))])
