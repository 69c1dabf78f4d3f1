"""Representation shift layer by layer (Stacke et al. 2020), and 2-D views of representations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanshift.sampling import subset
from scanshift.stats.distances import wasserstein
from scanshift.stats.mmd import principal_components
from scanshift.storage import Findings
from scanshift.tables import Layers

PROJECTED = 200  # patches of a scanner


def representation_shift(source: Layers, target: Layers, kind: str) -> Findings:
    """The mean over channels of the Wasserstein distance; `relative` is that over the source's mean sd."""
    rows = []
    for network, layers in source.items():
        for depth, (layer, values) in enumerate(layers.items(), 1):
            distance, spread = wasserstein(values, target[network][layer]).mean(), values.std(axis=0).mean()
            relative = distance / spread if spread else np.nan
            rows.append({"kind": kind, "network": network, "depth": depth, "layer": layer, "distance": distance, "relative": relative})
    return {"layers": rows}


def project(samples: Mapping[str, np.ndarray], labels: Mapping[str, pd.Series] | None = None) -> Findings:
    """The first two principal components of all scanners' vectors together."""
    chosen = {scanner: subset(np.arange(len(values)), PROJECTED) for scanner, values in samples.items()}
    points = principal_components(np.concatenate([samples[name][rows] for name, rows in chosen.items()]), 2)
    about = [
        {"scanner": name, "label": labels[name].iloc[row] if labels and pd.notna(labels[name].iloc[row]) else None}
        for name, rows in chosen.items()
        for row in rows
    ]
    return {"projections": [{**row, "x": point[0], "y": point[-1]} for row, point in zip(about, points, strict=True)]}
