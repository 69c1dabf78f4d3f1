"""Which preprocessing a network gets, and on whose word."""

from typing import Any

from scanshift.study.network_notes import GIVEN
from scanshift.study.presets import Preset
from scanshift.study.settings import Loading


def with_overrides(description: dict[str, Any], loading: Loading) -> dict[str, Any]:
    return description | {key: value for key in ("mean", "std", "input_size") if (value := getattr(loading, key))}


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
