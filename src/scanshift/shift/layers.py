"""Representation shift layer by layer (Stacke et al. 2020), and 2-D views of representations."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from scanshift.base.rows.features import Layer, Projection
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings
from scanshift.base.tables import Layers
from scanshift.shift.comparison import features_of
from scanshift.stats.distances import wasserstein
from scanshift.stats.mmd import principal_components

PROJECTED = 200  # patches of a scanner


def representation_shift(source: Layers, target: Layers, kind: str) -> Findings:
    """The mean over channels of the Wasserstein distance; `relative` is that over the source's mean sd."""
    rows: list[Layer] = []
    for network, layers in source.items():
        for depth, (layer, values) in enumerate(layers.items(), 1):
            distance, spread = wasserstein(values, target[network][layer]).mean(), values.std(axis=0).mean()
            relative = distance / spread if spread else np.nan
            about: Layer = {"kind": kind, "network": network, "depth": depth, "layer": layer}
            rows.append(about | {"distance": distance, "relative": relative})
    return {"layers": rows}


def _project(vectors: Sequence[np.ndarray], about: Sequence[Projection]) -> list[Projection]:
    """The first two principal components of all scanners' vectors together."""
    points = principal_components(np.concatenate(vectors), 2)
    return [{**row, "x": point[0], "y": point[-1]} for row, point in zip(about, points, strict=True)]


def project_features(frames: Iterable[pd.DataFrame], values: np.ndarray | None = None) -> Findings:
    samples = [frame.iloc[subset(np.arange(len(frame)), PROJECTED)] for frame in frames]
    about: list[Projection] = [
        {"kind": "encoder", "scanner": scanner, "label": label if pd.notna(label) else None}
        for sample in samples
        for scanner, label in zip(sample["scanner"], sample["label"], strict=True)
    ]
    return {"projections": _project([features_of(sample, values) for sample in samples], about)}


def project_models(layers: Mapping[str, Layers]) -> Findings:
    """The last hidden layer of one source's models. `layers` holds their activations on each scanner."""
    rows = []
    for model in next(iter(layers.values())):
        last = {scanner: list(own[model].values())[-1] for scanner, own in layers.items()}
        samples = {scanner: subset(values, PROJECTED) for scanner, values in last.items()}
        about: list[Projection] = [
            {"kind": "model", "network": model, "scanner": name} for name, own in samples.items() for _ in own
        ]
        rows += _project(list(samples.values()), about)
    return {"projections": rows}
