"""Corrections fitted on one real rescan and scored on another: python benchmarks/cytology_corrections.py DATA CACHE

docs/results.md says what DATA holds. The slides have no labels, so the models are probes: linear heads along random
directions in which the features of the fitted slide vary, each cut at its median on the reference's scan of the scored
slide. Half the patches then lie on each side, which is a harsh test. CACHE keeps features, so a run can resume.
"""

import argparse
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from colon_corrections import kept
from real_scanners import matched_patches

from scanshift.base.digests import digest
from scanshift.correction.directions import main_directions, without
from scanshift.correction.network import PixelNetwork
from scanshift.correction.registry import CORRECTIONS
from scanshift.models.backbones import Backbone
from scanshift.models.device import CPU, Device
from scanshift.models.inference import run
from scanshift.models.weights import fetch, load_backbone
from scanshift.slides.offset_pixels import moved
from scanshift.study.settings import Encoder
from scanshift.transforms.base import Level

REFERENCE = "Aperio"
SIZE, N_PATCHES = 112, 160
HEADS = 256
OFFSETS = (0.25, 1.0)  # pixels
DIRECTIONS = 4
ENCODERS = {
    "resnet18": Encoder(weights="resnet18.a1_in1k"),
    "dinov2": Encoder(weights="facebook/dinov2-small", input_size=SIZE, as_published=False),
}
FITTED = {name: kind for name, kind in CORRECTIONS.items() if kind.learns}


class Rescans:
    """Matched patches of two slides, each as the reference's and the new scanner's. The first is fitted on."""

    def __init__(self, fitted: np.ndarray, scored: np.ndarray, folder: Path, network: PixelNetwork) -> None:
        self.fitted, self.scored, self.folder, self.network = fitted, scored, folder, network

    def corrected(self, method: str) -> np.ndarray:
        unfitted = self.network if method == PixelNetwork.name else FITTED[method]()
        return kept(self.folder / f"{method}.npy", lambda: unfitted.fit(*self.fitted[::-1]).transform(self.scored[1]))

    def offset(self, size: float) -> np.ndarray:
        angles = np.random.default_rng(0).uniform(0, 2 * np.pi, len(self.scored[0]))
        return np.stack(list(map(moved, self.scored[0], size * np.column_stack([np.cos(angles), np.sin(angles)]))))


def changed(rescans: Rescans, encoder: Backbone, folder: Path) -> Iterator[tuple[str, float]]:
    """The share of calls that change behind each method, over all heads."""

    def features(patches: np.ndarray) -> np.ndarray:
        return kept(folder / f"{digest(patches.tobytes())}.npy", partial(run, encoder, patches, CPU))

    (reference, new), (wanted, seen) = ([features(side) for side in pair] for pair in (rescans.fitted, rescans.scored))
    heads = (reference - reference.mean(axis=0)).T @ np.random.default_rng(0).normal(size=(len(reference), HEADS))

    def share(scores: np.ndarray, before: np.ndarray = wanted @ heads) -> float:
        cutoffs = np.median(before, axis=0)
        return float(np.mean((scores > cutoffs) != (before > cutoffs)))

    yield "none", share(seen @ heads)
    for method, kind in FITTED.items():
        if kind.level == Level.SCORES:
            scores = kind().fit(new @ heads, reference @ heads).transform(seen @ heads)
        elif kind.level == Level.FEATURES:
            scores = kind().fit(new, reference, groups=np.zeros(len(new))).transform(seen) @ heads
        else:
            scores = features(rescans.corrected(method)) @ heads
        yield method, share(scores)
    blind = without(heads.T, main_directions([new - reference])[:DIRECTIONS]).T
    yield f"heads without {DIRECTIONS} directions", share(seen @ blind, wanted @ blind)
    for size in OFFSETS:
        yield f"the reference, moved by {size:g} px", share(features(rescans.offset(size)) @ heads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=list(ENCODERS))
    parser.add_argument("--bf16", action="store_true", help="train in bf16, which some processors do twice as fast")
    args = parser.parse_args()
    folder = args.data / "cytology"
    files = pd.read_csv(folder / "slides.csv").pivot(index="specimen", columns="scanner", values="path").dropna(axis=1)

    @cache
    def encoder(name: str) -> Backbone:
        if not (args.cache / name).exists():
            fetch(ENCODERS[name], SIZE, args.cache / name)
        return load_backbone(args.cache / name, "normalised")

    def pairs(scanner: str, specimen: int) -> np.ndarray:
        slides = [folder / files[own][specimen] for own in (REFERENCE, scanner)]
        path = args.cache / "pairs" / f"{scanner}_{specimen}.npy"
        return kept(path, lambda: np.stack(matched_patches(*slides, SIZE, N_PATCHES)))

    rows = []
    for scanner in files.columns.drop(REFERENCE):
        for fitted, scored in (files.index, files.index[::-1]):
            network = PixelNetwork.tuned_on([encoder("resnet18")], Device(CPU.where, args.bf16))
            kept_in = args.cache / "corrected" / f"{scanner}_{scored}"
            rescans = Rescans(pairs(scanner, fitted), pairs(scanner, scored), kept_in, network)
            for name in args.encoders:
                shares = changed(rescans, encoder(name), args.cache / "features" / name)
                rows += [(name, scanner, fitted, method, 100 * share) for method, share in shares]
    table = pd.DataFrame(rows, columns=["encoder", "scanner", "fitted on", "method", "changed"])
    for columns in (["encoder", "scanner", "fitted on"], ["encoder", "scanner"]):
        print(table.pivot_table("changed", "method", columns, sort=False).round(1).to_string())


if __name__ == "__main__":
    main()
