"""Writes the study behind docs/slide-level-models.md: python benchmarks/colon_slides.py DATA OUT

docs/results.md says what DATA holds. Each specimen's photographs form one bag, as three imitated scanners show them.
They are encoded once, into a feature file for each scanner and specimen. Then run `scanshift run study.yaml` in OUT.
"""

import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import yaml
from PIL import Image

from scanshift.base.digests import derive_seed
from scanshift.demo.scanners import SCANNERS
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.settings import Encoder
from scanshift.study.splits import stratified_splits

SIDE = 112  # half the photographs' side, so that one core encodes them in minutes
ENCODER = Encoder(weights="facebook/dinov2-small", input_size=SIDE, as_published=False)
SEEN_BY = ["cs2", "nz20", "gt450"]
ADVANCED = ["high_grade_in", "adenocarcinoma"]
SHARES = {"train": 0.5, "val": 0.05, "test": 0.45}  # enough test specimens for a pass to be possible


def rendered(source: Path, scanner: str, out: Path) -> str:
    path = Path("images", scanner, f"{source.parent.name}_{source.stem}.png")
    (out / path).parent.mkdir(parents=True, exist_ok=True)
    small = Image.open(source).convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    rng = np.random.default_rng(derive_seed(path.as_posix()))
    Image.fromarray(SCANNERS[scanner].imitate(np.asarray(small), rng)).save(out / path, compress_level=1)
    return path.as_posix()


def write_images(data: Path, out: Path) -> pd.DataFrame:
    """A specimen is `advanced` if any of its photographs is."""
    images = pd.read_csv(data / "colon" / "images.csv", dtype=str)
    advanced = images["label"].isin(ADVANCED).groupby(images["specimen"]).any()
    images["split"] = images["specimen"].map(stratified_splits(advanced.to_dict(), 0, SHARES))
    images["diagnosis"] = images["specimen"].map(advanced).map({False: "lesser", True: "advanced"})
    sheets = [
        images.assign(path=[rendered(data / "colon" / path, scanner, out) for path in images["path"]], scanner=scanner)
        for scanner in SEEN_BY
    ]
    return pd.concat(sheets, ignore_index=True)


def write_features(images: pd.DataFrame, out: Path) -> pd.DataFrame:
    fetch(ENCODER, SIDE, out / "encoder")
    encoder, rows = load_backbone(out / "encoder", "normalised"), []
    for scanner, own in images.groupby("scanner"):
        features = run(encoder, np.stack([Image.open(out / path) for path in own["path"]]), CPU, what=str(scanner))
        (out / "features" / str(scanner)).mkdir(parents=True, exist_ok=True)
        for (specimen, split, label), members in own.groupby(["specimen", "split", "diagnosis"]).indices.items():
            path = f"features/{scanner}/{specimen}.h5"
            with h5py.File(out / path, "w") as stored:
                stored["features"] = features[members]
            rows.append({"path": path, "scanner": scanner, "specimen": specimen, "split": split, "label": label})
    return pd.DataFrame(rows)


def main(data: Path, out: Path) -> None:
    images = write_images(data, out)
    images.to_csv(out / "slides.csv", index=False)
    write_features(images, out).to_csv(out / "features.csv", index=False)
    study = {
        "slides": "features.csv",
        "classes": {"lesser": [], "advanced": []},
        "models": {"abmil": {"network": "abmil"}},
        "reference": "cs2",
        "seed": [0, 1, 2],
    }
    (out / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
