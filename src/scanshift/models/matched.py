"""Encoders and models on the same tissue from two scanners."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from scanshift.analysis.matched import agreement, retrieval
from scanshift.digests import derive_seed
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.slides.pixels import PixelStore
from scanshift.storage import Findings, merge, tagged


def score_matched(
    index: pd.DataFrame,
    pairs: PixelStore,
    encoders: Iterable[tuple[str, Backbone]],
    models: Mapping[str, Mapping[str, tuple[Classifier, str | None]]],
    device: Device,
    *,
    retrieve: bool,
    seed: int,
) -> Findings:
    """`models` has both scanners, in the order of each pair's patches, and with each model its encoder's name."""
    first, second = models
    held_out = index[index["split"] == "test"]
    rows = (2 * held_out.index.to_numpy()[:, None] + [0, 1]).ravel()
    parts, features = [], {}
    for name, encoder in encoders if len(index) else []:
        if retrieve:
            encoded = run(encoder, pairs, device, what=f"{name} on matched patches")
            found = retrieval(index, encoded[::2], encoded[1::2], np.random.default_rng(derive_seed(seed, name)))
            parts.append(tagged(found, encoder=name, source=first, target=second))
            features[name] = encoded[rows]
        elif len(rows):
            features[name] = run(encoder, pairs, device, rows)
    for side, (source, target) in enumerate([(first, second), (second, first)] if len(rows) else []):
        for name, (classifier, encoder_name) in models[source].items():
            logits = (
                run(classifier, features[encoder_name], device)
                if encoder_name
                else run(classifier, pairs, device, rows)
            )
            rng = np.random.default_rng(derive_seed(seed, name))
            found = agreement(held_out, logits[side::2], logits[1 - side :: 2], rng)
            parts.append(tagged(found, model=name, source=source, target=target))
    return merge(parts)
