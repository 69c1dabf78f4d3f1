"""Corrections fitted on one real rescan and scored on another: python benchmarks/cytology_corrections.py DATA

docs/results.md says what DATA holds. The slides have no labels, so the model is a probe: it calls the nearest of four
clusters of an encoder's features, found on the Aperio's scan of the slide that the correction is fitted on.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from real_scanners import SIZE, matched_patches
from scipy.special import softmax
from sklearn.cluster import KMeans
from torch import nn

from scanshift.correction.registry import CORRECTIONS
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.settings import Encoder
from scanshift.transforms.base import Level

REFERENCE = "Aperio"
CLUSTERS = 4
PROBES = 10  # each from another start of k-means
ENCODERS = {
    "resnet18": Encoder(weights="resnet18.a1_in1k"),
    "dinov2": Encoder(weights="facebook/dinov2-small", input_size=112),
}

Pair = tuple[np.ndarray, np.ndarray]  # the reference's patches or features, and the new scanner's


def changed(encoder: nn.Module, pixels: list[Pair], features: list[Pair]) -> Iterator[dict[str, object]]:
    """Both lists hold the slide to fit on, and then the one to score."""
    probes = [KMeans(CLUSTERS, n_init=1, random_state=seed).fit(features[0][0]) for seed in range(PROBES)]
    (reference, new), (scored_reference, scored_new) = features

    def scores(probe: KMeans, own: np.ndarray) -> np.ndarray:
        return softmax(-np.square(probe.transform(own).astype(float)) * len(reference) / probe.inertia_, axis=1)

    for method, kind in CORRECTIONS.items():
        if not kind.learns and method != "none":
            continue
        seen = scored_new
        if kind.level == Level.PIXELS:
            seen = run(encoder, kind().fit(pixels[0][1], pixels[0][0]).transform(pixels[1][1]), CPU)
        elif kind.level == Level.FEATURES:
            seen = kind().fit(new, reference, groups=np.zeros(len(new))).transform(scored_new)
        for probe in probes:
            after = scores(probe, seen)
            if kind.level == Level.SCORES:
                after = kind().fit(scores(probe, new), scores(probe, reference)).transform(after)
            yield {"method": method, "changed": np.mean(after.argmax(axis=1) != probe.predict(scored_reference))}


def main(folder: Path, scratch: Path) -> None:
    files = pd.read_csv(folder / "slides.csv").pivot(index="specimen", columns="scanner", values="path").dropna(axis=1)
    pixels = {
        scanner: [matched_patches(folder / row[REFERENCE], folder / row[scanner]) for _, row in files.iterrows()]
        for scanner in files.columns.drop(REFERENCE)
    }
    print("Matched patches:", {scanner: [len(pair[0]) for pair in own] for scanner, own in pixels.items()})
    rows = []
    for name, settings in ENCODERS.items():
        fetch(settings, SIZE, scratch / name)
        encoder = load_backbone(scratch / name, "normalised")
        for scanner, pairs in pixels.items():
            features = [(run(encoder, reference, CPU), run(encoder, new, CPU)) for reference, new in pairs]
            for order in permutations(range(len(pairs)), 2):
                about = {"encoder": name, "scanner": scanner, "fitted on": files.index[order[0]]}
                rows += [
                    about | row for row in changed(encoder, *([own[i] for i in order] for own in (pairs, features)))
                ]
    table = pd.DataFrame(rows)
    for columns in (["encoder", "scanner", "fitted on"], ["encoder", "scanner"]):
        print(table.pivot_table("changed", "method", columns, sort=False).round(3).to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "cytology"), Path(temporary))
