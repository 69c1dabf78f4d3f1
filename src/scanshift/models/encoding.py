"""Features of a scanner's patches, with what the search for a shift's cause needs beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from torch import nn

from scanshift.base.encoded import Listed, places_digest
from scanshift.base.keys import stage_key
from scanshift.base.sampling import SAMPLED_SPECIMENS, cap_per_specimen, sample_specimens, subset
from scanshift.base.slide_cache import Entry, entry_name
from scanshift.base.tables import with_matrix
from scanshift.models.device import Device
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.models.runner import NO_ROWS, Runner
from scanshift.slides.appearance import colour_moments, colour_sums, match_moments, moments_from
from scanshift.slides.arrays import PixelStore
from scanshift.slides.read_ahead import Chunk
from scanshift.slides.streaming import Part

MOMENT_PATCHES = 4000


def encode(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, what: str
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The features, and each stage's pooled activations on a sample."""
    with recording(encoder, subset(np.arange(len(index)), MAX_ACTIVATIONS)) as layers:
        features = run(encoder, pixels, device, what=what)
    return with_matrix(index.drop(columns="turn"), "feature", features), layers


def _colours_name(part: Part) -> str:
    return entry_name("colours", stage_key("encoding"), part.key)


def _fill_and_measure(networks: list[nn.Module], parts: list[Part], sample: np.ndarray, runner: Runner) -> None:
    """Take the `sample`'s colours and layers as it passes, which spares `encode_sample` a second pass."""
    measured = subset(sample, MOMENT_PATCHES)
    sums: dict[int, np.ndarray] = {}

    def observe(chunk: Chunk) -> None:
        chosen = np.flatnonzero(np.isin(chunk.rows, measured))
        sums.update(zip(chunk.rows[chosen].tolist(), colour_sums(chunk.pixels[i] for i in chosen), strict=True))

    runner.observe = observe
    runner.fill(networks, parts, "encoding", layers_of=sample)
    for part in runner.pixels.parts(np.array(sorted(sums), dtype=int)):
        runner.cache.put(_colours_name(part), Entry(arrays={"sums": np.array([sums[row] for row in part.rows])}))


def encode_shard(
    encoders: Mapping[str, nn.Module], index: pd.DataFrame, rows: np.ndarray, runner: Runner, *, sampled: bool = False
) -> list[Listed]:
    """Cache the features of `rows` from every encoder, each registered with `runner`, and list the entries.

    `sampled` says that `encode_sample` follows on this index.
    """
    parts = runner.pixels.parts(rows)
    sample = sample_specimens(index, SAMPLED_SPECIMENS) if sampled else NO_ROWS
    _fill_and_measure(list(encoders.values()), parts, sample, runner)
    return [
        {
            "path": part.paths[0],
            "count": len(part.rows),
            "places": places_digest(index.iloc[part.rows]),
            "entries": {name: runner.name("outputs", encoder, part.key) for name, encoder in encoders.items()},
        }
        for part in parts
    ]


def encode_recoloured(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, max_per_specimen: int
) -> pd.DataFrame:
    """Features of a sample after the scanner's colour moments are set to the reference. `row` is the index's."""
    measured, rows = subset(np.arange(len(index)), MOMENT_PATCHES), cap_per_specimen(index, max_per_specimen)
    moments = colour_moments(pixels.batches(measured))
    features = [run(encoder, match_moments(batch, *moments), device) for batch in pixels.batches(rows)]
    return with_matrix(pd.DataFrame({"row": rows}), "feature", np.concatenate(features))


def _moments(measured: np.ndarray, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    parts = runner.pixels.parts(measured)
    entries = {part.key: runner.cache.get(_colours_name(part)) for part in parts}
    sums = {key: entry.arrays["sums"] for key, entry in entries.items() if entry}
    missing = [part for part in parts if part.key not in sums]
    for part, chunks in runner.pixels.apply(missing, lambda _, batch: colour_sums(batch), "colours", runner.threads):
        sums[part.key] = np.concatenate(chunks)
        runner.cache.put(_colours_name(part), Entry(arrays={"sums": sums[part.key]}))
    return moments_from(np.concatenate([sums[part.key] for part in parts]))


def _recoloured(encoder: nn.Module, measured: np.ndarray, rows: np.ndarray, runner: Runner) -> np.ndarray:
    moments = _moments(measured, runner)
    with runner.pixels.read_ahead([rows], runner.threads) as reading:
        (chunks,) = reading
        features = [run(encoder, match_moments(chunk.pixels, *moments), runner.device) for chunk in chunks]
        reading.refuse_damaged()
    return np.concatenate(features)


def encode_sample(
    encoder: nn.Module, index: pd.DataFrame, runner: Runner, max_per_specimen: int
) -> tuple[pd.DataFrame, Mapping[str, np.ndarray]]:
    """`encode_recoloured` and each stage's activations, on a few specimens and through the cache."""
    sample, pixels = sample_specimens(index, SAMPLED_SPECIMENS), runner.pixels
    measured, rows = subset(sample, MOMENT_PATCHES), sample[cap_per_specimen(index.iloc[sample], max_per_specimen)]
    name = runner.name("recoloured", encoder, stage_key("encoding"), pixels.key(measured), pixels.key(rows))
    entry = runner.cache.keep(name, lambda: Entry(arrays={"values": _recoloured(encoder, measured, rows, runner)}))
    recoloured = with_matrix(pd.DataFrame({"row": rows}), "feature", entry.arrays["values"])
    return recoloured, runner.layers(encoder, sample)
