"""What any stored model needs before it is applied to new slides."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scanshift.base.errors import InputError
from scanshift.base.storage import read_json
from scanshift.models.backbones import Backbone
from scanshift.models.weights import DESCRIPTION, load_backbone
from scanshift.slides.grid import is_precut
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide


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
