"""Features of a scanner's patches, with what the search for a shift's cause needs beside them."""

import numpy as np
import pandas as pd
from torch import nn

from scanshift.models.device import Device
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.sampling import cap_per_specimen, subset
from scanshift.slides.appearance import colour_moments, match_moments
from scanshift.slides.pixels import PixelStore
from scanshift.tables import with_matrix

MOMENT_PATCHES = 4000


def encode(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, what: str
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The features, and each stage's pooled activations on a sample."""
    with recording(encoder, subset(np.arange(len(index)), MAX_ACTIVATIONS)) as layers:
        features = run(encoder, pixels, device, what=what)
    return with_matrix(index.drop(columns="turn"), "feature", features), layers


def encode_recoloured(
    encoder: nn.Module, index: pd.DataFrame, pixels: PixelStore, device: Device, max_per_specimen: int
) -> pd.DataFrame:
    """Features of a sample after the scanner's colour moments are set to the reference. `row` is the index's."""
    moments = colour_moments(pixels.batches(subset(np.arange(len(index)), MOMENT_PATCHES)))
    rows = cap_per_specimen(index, max_per_specimen)
    features = [run(encoder, match_moments(batch, *moments), device) for batch in pixels.batches(rows)]
    return with_matrix(pd.DataFrame({"row": rows}), "feature", np.concatenate(features))
