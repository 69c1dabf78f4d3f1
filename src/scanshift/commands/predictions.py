"""What patch and slide-level models share in `scanshift predict`: their checks of new slides, and their files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.digests import slug
from scanshift.base.errors import InputError
from scanshift.base.spreadsheets import defuse
from scanshift.base.storage import read_json, whole
from scanshift.models.backbones import Backbone
from scanshift.models.weights import DESCRIPTION, load_backbone
from scanshift.slides.grid import is_precut
from scanshift.slides.reader import SlideReader
from scanshift.study.calibration import Filter
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

MAP_SIDE = 1200
ALL_TISSUE = Filter(min_sharpness=0, max_pen_share=1)
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def encoder_of(description: Mapping[str, Any], folder: Path) -> Backbone:
    """The frozen encoder that the model in `folder` was trained on."""
    wanted = description["encoder"]
    path = folder / wanted["folder"]
    if not (path / DESCRIPTION).is_file() or read_json(path / DESCRIPTION)["sha256"] != wanted["sha256"]:
        raise InputError(f"{folder} needs the encoder that it was trained on, at {os.path.normpath(path)}.")
    return load_backbone(path, description["scaling"])


def require_scale(slide: Slide, patches: Patches) -> None:
    with SlideReader(slide.file, mpp=slide.mpp) as reader:
        if patches.mpp and not reader.mpp and not is_precut(reader, patches):
            raise InputError(f"The slide {slide.path} states no believable µm per pixel. Give it with --mpp.")


def tiles(cells: pd.DataFrame, properties: Iterable[Mapping[str, Any]], origin: tuple[int, int]) -> dict[str, Any]:
    """GeoJSON for QuPath, which counts from a slide's bounds."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [(cell[:2] - origin + cell[2] * SQUARE).tolist()]},
            "properties": {"objectType": "tile", **own},
        }
        for cell, own in zip(cells[["x", "y", "extent"]].to_numpy(), properties, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def write_call(patient: str, called: str, method: str, scores: Mapping[str, float], out: Path) -> None:
    about = {"patient": defuse(patient), "predicted": defuse(called), "method": method}
    rows = [about | {"class": defuse(name), "score": score} for name, score in scores.items()]
    with whole(out / f"{slug(patient)}.patient.csv") as scratch:
        pd.DataFrame(rows).to_csv(scratch, index=False)
