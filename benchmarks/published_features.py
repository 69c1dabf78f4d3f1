"""`check --features` against the publishers' own code, on a real slide: python benchmarks/published_features.py SLIDE

The features are made as CLAM makes them: 256 px patches of level 0, read by OpenSlide. It downloads two networks.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import openslide
import timm
import torch
import transformers
import yaml
from PIL import Image
from torchvision import transforms

from scanshift.pipeline.preflight.check import check
from scanshift.pipeline.preflight.feature_match import PATCHES, match_features
from scanshift.study.plan import load_study

SIDE, DINOV2, RESNET = 256, "facebook/dinov2-small", "timm/resnet50.a1_in1k"


def by_transformers(images: list[Image.Image]) -> torch.Tensor:
    given = transformers.AutoImageProcessor.from_pretrained(DINOV2)(images, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(DINOV2)(**given).last_hidden_state[:, 0]


def as_clam(images: list[Image.Image]) -> torch.Tensor:
    colours = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = transforms.Compose([transforms.Resize(224), transforms.ToTensor(), colours])
    network = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, features_only=True, out_indices=(3,)).eval()
    return network(torch.stack(list(map(prepare, images))))[0].mean(dim=(2, 3))


def compare(slide: Path, encode: Callable[[list[Image.Image]], torch.Tensor], encoders: dict[str, object]) -> None:
    with openslide.OpenSlide(slide) as opened, tempfile.TemporaryDirectory() as scratch:
        width, height = opened.dimensions
        grid = [(x, y) for x in range(0, width - SIDE, SIDE) for y in range(0, height - SIDE, SIDE)]
        images = {corner: opened.read_region(corner, 0, (SIDE, SIDE)).convert("RGB") for corner in grid}
        darkest = sorted(grid, key=lambda corner: np.mean(images[corner]))[:PATCHES]
        folder = Path(scratch)
        for scanner in "ab":  # a study needs two
            shutil.copyfile(slide, folder / f"{scanner}{slide.suffix}")
        with h5py.File(folder / "a.h5", "w") as stored, torch.no_grad():
            stored["coords"], stored["features"] = darkest, encode([images[corner] for corner in darkest]).numpy()
        (folder / "slides.csv").write_text(f"path,scanner,specimen\na{slide.suffix},a,1\nb{slide.suffix},b,1\n")
        study = {"slides": "slides.csv", "patches": {"size": SIDE, "mpp": None}, "encoders": encoders}
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        print(*match_features(check(load_study([folder / "study.yaml"])), [folder / "a.h5"]).lines, sep="\n")


if __name__ == "__main__":
    whole_patch = {"weights": DINOV2, "as_published": False}
    compare(Path(sys.argv[1]), by_transformers, {"published": {"weights": DINOV2}, "whole_patch": whole_patch})
    compare(Path(sys.argv[1]), as_clam, {"clam": {"preset": "clam-resnet50", "weights": RESNET}})
