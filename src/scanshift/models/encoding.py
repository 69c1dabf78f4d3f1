"""Features of a scanner's patches, with what the search for a shift's cause needs beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from torch import nn

from scanshift.base.encoded import Listed, places_digest
from scanshift.base.keys import stage_key
from scanshift.base.sampling import SAMPLED_SPECIMENS, cap_per_specimen, sample_specimens, subset
from scanshift.base.slide_cache import Entry
from scanshift.base.tables import with_matrix
from scanshift.models.device import Device
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.models.runner import Runner
from scanshift.slides.appearance import colour_moments, match_moments
from scanshift.slides.arrays import PixelStore

MOMENT_PATCHES = 4000


def encode(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, what: str
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The features, and each stage's pooled activations on a sample."""
    with recording(encoder, subset(np.arange(len(index)), MAX_ACTIVATIONS)) as layers:
        features = run(encoder, pixels, device, what=what)
    return with_matrix(index.drop(columns="turn"), "feature", features), layers


def encode_shard(
    encoders: Mapping[str, nn.Module], index: pd.DataFrame, rows: np.ndarray, runner: Runner
) -> list[Listed]:
    """Cache the features of `rows` from every encoder, each registered with `runner`, and list the entries."""
    parts = runner.pixels.parts(rows)
    runner.fill(list(encoders.values()), parts, "encoding")
    return [
        {
            "path": part.paths[0],
            "count": len(part.rows),
            "places": places_digest(index.iloc[part.rows]),
            "entries": {name: runner.name("outputs", encoder, part.key) for name, encoder in encoders.items()},
        }
        for part in parts
    ]


def _recoloured(
    encoder: nn.Module, pixels: PixelStore, device: Device, measured: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    moments = colour_moments(pixels.batches(measured))
    return np.concatenate([run(encoder, match_moments(batch, *moments), device) for batch in pixels.batches(rows)])


def encode_recoloured(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, max_per_specimen: int
) -> pd.DataFrame:
    """Features of a sample after the scanner's colour moments are set to the reference. `row` is the index's."""
    measured, rows = subset(np.arange(len(index)), MOMENT_PATCHES), cap_per_specimen(index, max_per_specimen)
    return with_matrix(pd.DataFrame({"row": rows}), "feature", _recoloured(encoder, pixels, device, measured, rows))


def encode_sample(
    encoder: nn.Module, index: pd.DataFrame, runner: Runner, max_per_specimen: int
) -> tuple[pd.DataFrame, Mapping[str, np.ndarray]]:
    """`encode_recoloured` and each stage's activations, on a few specimens and through the cache."""
    sample, pixels = sample_specimens(index, SAMPLED_SPECIMENS), runner.pixels
    measured, rows = subset(sample, MOMENT_PATCHES), sample[cap_per_specimen(index.iloc[sample], max_per_specimen)]
    name = runner.name("recoloured", encoder, stage_key("encoding"), pixels.key(measured), pixels.key(rows))
    entry = runner.cache.keep(
        name, lambda: Entry(arrays={"values": _recoloured(encoder, pixels, runner.device, measured, rows)})
    )
    recoloured = with_matrix(pd.DataFrame({"row": rows}), "feature", entry.arrays["values"])
    return recoloured, runner.layers(encoder, sample)
