"""Encoders and models on the same tissue from two scanners."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.encoded import EncodedPatches
from scanshift.base.storage import Findings, merge, tagged
from scanshift.base.tables import matrix, with_matrix
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.runner import Runner
from scanshift.shift.matched import agreement, retrieval
from scanshift.slides.arrays import PixelStore
from scanshift.slides.matched_pixels import pair_rows
from scanshift.slides.offset_pixels import LEAST_OFFSET, OffsetPixels
from scanshift.slides.streaming import Stream

ABOUT = ["specimen", "unit", "label", "path", "x", "y", "extent"]


class FirstSideKnown:
    """An encoder's features of matched pairs, for `Runner.earlier`.

    The first patch of a pair is one of its scanner's own, and was encoded with those. Only its match is new.
    """

    def __init__(self, index: pd.DataFrame, encoded: EncodedPatches) -> None:
        self.encoded, self.own_rows = encoded, encoded.rows_at(index)

    def find(self, rows: np.ndarray, batch: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        features = self.encoded.read(self.own_rows[rows // 2])
        is_new = rows % 2 == 1
        for match in np.flatnonzero(is_new[1:]) + 1:
            # Rounding follows a batch's size, and identical scans must give identical features.
            is_new[match] = not np.array_equal(batch[match], batch[match - 1])
        if is_new.any():
            features[is_new] = encode(batch[is_new])
        return features


def run_on_matched(
    index: pd.DataFrame,
    pairs: PixelStore,
    encoders: Iterable[tuple[str, Backbone]],
    models: Mapping[str, Mapping[str, tuple[Classifier, str | None]]],
    device: Device,
    *,
    retrieve: bool,
    seed: int,
    runner: Runner | None = None,
    as_scanned: tuple[pd.DataFrame, Stream] | None = None,
    residuals: Mapping[str, float] | None = None,
    encoded: Mapping[str, EncodedPatches] | None = None,
) -> tuple[pd.DataFrame, Findings]:
    """Each model's logits on the test patches, and the encoders' retrieval.

    `models` has both scanners, in the order of each pair's patches, and with each model its encoder's name. The frame
    has a row for each `model`, `source` and patch, with `source_k` on the model's own scanner and `target_k` on the
    other. Networks that are registered with `runner` go through its cache. Where the scans do not lie alike,
    `as_scanned` has the index and the patches that the models see in place of `pairs`. With the `residuals` of
    registration, by `path`, the frame also has `floor_k`: on the model's own scanner, moved by that much. `encoded` has
    the features of the first scanner's own patches by encoder, which `runner` then does not compute again.
    """

    def on_pairs(network: Backbone | Classifier, rows: np.ndarray | None, name: str) -> np.ndarray:
        what = f"{name} on matched patches"
        return runner.outputs(network, rows, what) if runner else run(network, pairs, device, rows, what)

    def on_tested(network: Backbone | Classifier, name: str) -> np.ndarray:
        if as_scanned is None:
            return on_pairs(network, rows, name)
        what, pixels = f"{name} on matched patches, as scanned", as_scanned[1]
        return scanned.outputs(network, rows, what) if scanned else run(network, pixels, device, rows, what)

    def on_offset(network: Backbone | Classifier, side: int, name: str) -> np.ndarray:
        assert offset
        what, own = f"{name} on offset patches", rows[side::2]
        return runner.over(offset).outputs(network, own, what) if runner else run(network, offset, device, own, what)

    first, second = models
    scanned = runner.over(as_scanned[1]) if runner and as_scanned else None
    judged = as_scanned[0] if as_scanned else index
    held_out = judged[judged["split"] == "test"]
    read = {encoder for trained in models.values() for _, encoder in trained.values()}
    rows = pair_rows(held_out.index.to_numpy())
    offset = None
    if residuals is not None and (held_out["path"].map(residuals) >= LEAST_OFFSET).any():
        seen = as_scanned[1] if as_scanned else pairs
        assert isinstance(seen, Stream)
        offset = OffsetPixels(judged, seen, residuals)
    parts, frames, features, offset_features = [], [], {}, {}
    for name, encoder in encoders if len(index) else []:
        for own, cells in ((runner, index), (scanned, judged)):
            if own and encoded:
                own.earlier[encoder] = FirstSideKnown(cells, encoded[name])
        if retrieve:
            both = on_pairs(encoder, None, name)
            found = retrieval(index, both[::2], both[1::2], np.random.default_rng(derive_seed(seed, name)))
            parts.append(tagged(found, encoder=name, source=first, target=second))
        if len(rows) and name in read:
            features[name] = both[rows] if retrieve and not as_scanned else on_tested(encoder, name)
        for side, trained in enumerate(models.values() if offset else []):
            if any(own == name for _, own in trained.values()):
                offset_features[name, side] = on_offset(encoder, side, name)
    for side, (source, target) in enumerate([(first, second), (second, first)] if len(rows) else []):
        for name, (classifier, encoder_name) in models[source].items():
            logits = run(classifier, features[encoder_name], device) if encoder_name else on_tested(classifier, name)
            frame = with_matrix(
                held_out[ABOUT].assign(model=name, source=source, target=target), "source", logits[side::2]
            )
            frame = with_matrix(frame, "target", logits[1 - side :: 2])
            floor = logits[side::2]
            if offset and encoder_name:
                floor = run(classifier, offset_features[encoder_name, side], device)
            elif offset:
                floor = on_offset(classifier, side, name)
            frames.append(frame if residuals is None else with_matrix(frame, "floor", floor))
    nothing = pd.DataFrame(columns=[*ABOUT, "model", "source", "target"])
    return pd.concat(frames) if frames else nothing, merge(parts)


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
    """`run_on_matched`, and each model's agreement in its likeliest class. A study judges that at its cut-off."""
    logits, findings = run_on_matched(index, pairs, encoders, models, device, retrieve=retrieve, seed=seed)
    parts = [findings]
    for (source, target, name), own in logits.groupby(["source", "target", "model"], sort=False):
        before, after = (matrix(own.dropna(axis="columns", how="all"), side) for side in ("source", "target"))
        found = agreement(own, before, after, np.random.default_rng(derive_seed(seed, name)))
        parts.append(tagged(found, model=name, source=source, target=target))
    return merge(parts)
