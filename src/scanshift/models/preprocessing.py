"""Which preprocessing a network gets, and on whose word."""

import math
from collections.abc import Mapping
from typing import Any

from scanshift.study.network_notes import GIVEN
from scanshift.study.presets import Preset
from scanshift.study.settings import Loading

FILTERS = {2: "bilinear", 3: "bicubic", "bilinear": "bilinear", "bicubic": "bicubic"}  # by Pillow's number, or name
OVERRIDES = ("mean", "std", "input_size", "crop", "interpolation")
UNCROPPED_FROM = 384  # pixels, in the processors of ConvNeXt and ResNet


def timms_resizing(config: Mapping[str, Any], size: int | None) -> dict[str, Any]:
    """As timm's own transform for a `pretrained_cfg`. `size` is that of a network that takes no other."""
    if not config.get("crop_pct") or not (size or config.get("input_size")):
        return {}
    size = size or config["input_size"][-1]
    whole = max(size, math.floor(size / config["crop_pct"]))
    found = {"input_size": size, "crop": size / whole, "margin": round((whole - size) / 2)}
    return found | {"interpolation": FILTERS.get(config.get("interpolation", "bicubic"))}


def _side(size: Any) -> int | None:
    return min(filter(None, size.values()), default=None) if isinstance(size, dict) else size


def processors_resizing(processor: Mapping[str, Any]) -> dict[str, Any]:
    """As transformers does for a preprocessor_config.json."""
    whole = size = _side(processor.get("size"))
    if not (size and whole and processor.get("do_resize", True)):
        return {}
    if processor.get("crop_pct") and size < UNCROPPED_FROM:
        whole = int(size / processor["crop_pct"])
    elif processor.get("do_center_crop", True):
        size = _side(processor.get("crop_size")) or size
    found = {"input_size": size, "crop": size / max(size, whole)}
    return found | {"interpolation": FILTERS.get(processor.get("resample", 2))}


def with_published(
    description: dict[str, Any], resizing: Mapping[str, Any], loading: Loading, *, classifies: bool
) -> dict[str, Any]:
    """By default, only an encoder that takes any size gets the patch as it is."""
    usual = not loading.random_weights and bool(classifies or description["input_size"])
    follows = usual if loading.as_published is None else loading.as_published
    return description | dict(resizing) if follows else description


def with_overrides(description: dict[str, Any], loading: Loading) -> dict[str, Any]:
    given = {key: value for key in OVERRIDES if (value := getattr(loading, key))}
    if any(given.get(key, description.get(key)) != description.get(key) for key in ("crop", "input_size")):
        description = {key: value for key, value in description.items() if key != "margin"}
    return description | given


def with_preprocessing(description: dict[str, Any], loading: Loading, preset: Preset | None) -> dict[str, Any]:
    """The user's settings win over the preset's, and those over the network's own.

    `description` has the network's `mean` and `std`, and under `preprocessing` where they come from.
    """
    description = dict(description)
    if preset:
        description |= {
            "mean": preset.colours.mean,
            "std": preset.colours.std,
            "preprocessing": f"preset {preset.name}",
            "interpolation": preset.interpolation,
            "crop": preset.crop,
        }
    if loading.mean and loading.std:
        description["preprocessing"] = GIVEN
    if loading.pooling:
        description["pooling"] = loading.pooling
    return with_overrides(description, loading)
