"""The smallest study that passes through every costly stage. It imports only names that release 3f3063a had."""

import h5py
import numpy as np
import pandas as pd
import timm
import yaml
from safetensors.numpy import save_file

from scanshift.demo.cohort import generate
from scanshift.study.sheet import read_sheet

SMALL = {"depth": 1, "embed_dim": 8, "num_heads": 1}
VIT = {"input_size": 16, "options": SMALL}
BRISK = {"epochs": 2, "batch_size": 8, "learning_rate": 0.01}
STUDY = {
    "slides": "slides.csv",
    "annotations": "shapes.json",
    "reference": "cs2",
    "classes": {"benign": ["Dermis", "Epidermis"], "SCC": []},
    "patches": {"size": 16, "mpp": 4.0, "max_per_slide": 4},
    "encoders": {"tiny": {"weights": "test_vit", "random_weights": True, **VIT}},
    "models": {
        "head": {"network": "mlp", "encoder": "tiny", "hidden": 4, **BRISK},
        "tuned": {"network": "test_vit", "random_weights": True, **VIT, **BRISK},
        "own": {"network": "test_vit", "checkpoint": "own.safetensors", "source": "cs2", **VIT},
        "slide": {"network": "abmil", "encoder": "tiny", "hidden": 4, **BRISK},
    },
    "n_resamples": 99,
    "bbsd": {"draws": 3},
    "mmd": {"patch_resamples": 19},
    "pad": {"epochs": 1, "hidden": 4},
    "matching": {"max_per_specimen": 2},
    "correction": {"enabled": False},
    "calibration": {
        "source": "cs2",
        "target": "gt450",
        "template_organ": "lung",
        "arms": ["none", "cross_organ", "reinhard"],
        "patches": {"size": 16, "mpp": 4.0, "max_per_slide": 4},
        "gan": {"width": 4, "discriminator_width": 4, "crop": 16, "batch_size": 2, "max_steps": 4, "check_every": 2},
        "classifier": {"network": "test_vit", "random_weights": True, **VIT, **BRISK},
        "max_compared": 20,
    },
}
ROWS = [
    {"path": f"{split}{i}_{scanner}.tif", "scanner": scanner, "specimen": f"{split}{i}", "split": split}
    | {"label": ["benign", "SCC"][i % 2], "organ": "skin"}
    for scanner in ("cs2", "gt450")
    for split, count in (("train", 4), ("val", 2), ("test", 2))
    for i in range(count)
] + [{"path": "lung_gt450.tif", "scanner": "gt450", "specimen": "lung", "organ": "Lung"}]


def write(folder):
    pd.DataFrame(ROWS).to_csv(folder / "slides.csv", index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    slides = read_sheet(folder / "slides.csv").slides
    generate(slides, 80, str(folder / "shapes.json"))
    rng, network = np.random.default_rng(0), timm.create_model("test_vit", num_classes=2, img_size=16, **SMALL)
    weights = {name: rng.normal(0, 0.3, own.shape).astype("f4") for name, own in network.state_dict().items()}
    save_file(weights, folder / "own.safetensors")


FEATURE_STUDY = {
    "slides": "slides.csv",
    "reference": "cs2",
    "classes": {"benign": [], "SCC": []},
    "patches": {"max_per_slide": 4},
    "models": {
        "trained": {"network": "abmil", "hidden": 4, **BRISK},
        "own": {"level": "slide", "factory": "mean_features:Mean", "source": "cs2"},
    },
    "n_resamples": 99,
    "correction": {"enabled": False},
}
FACTORY = """import torch


class Mean(torch.nn.Module):
    def forward(self, bag):
        return bag.reshape(-1, bag.shape[-1]).mean(0, keepdim=True)[:, :2]
"""


def write_features(folder):
    """The same for the stages that start from feature files."""
    rows = pd.DataFrame(ROWS[:-1]).drop(columns="organ")
    rows["path"] = rows["path"].str.replace(".tif", ".h5")
    rows.to_csv(folder / "slides.csv", index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(FEATURE_STUDY, sort_keys=False))
    (folder / "mean_features.py").write_text(FACTORY)
    rng = np.random.default_rng(0)
    for path in rows["path"]:
        with h5py.File(folder / path, "w") as file:
            file["features"] = rng.normal(size=(6, 8)).astype("f4")
