"""Which encoder keeps classes together across scanners."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scanshift.base.rows.features import RankingRow
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings
from scanshift.base.tables import class_codes, select
from scanshift.shift.comparison import features_of, labelled
from scanshift.shift.matched import normalise
from scanshift.stats.classification import balanced_scores, confusions
from scanshift.stats.intervals import estimate, resample_units
from scanshift.study.config import Ranking

QUERIES_A_STEP = 512
MAX_PROBE_PATCHES = 5000


def balanced_cells(frames: Mapping[str, pd.DataFrame], cap: int, seed: int) -> pd.DataFrame | None:
    """Equally many patches of each class on each scanner, over the classes that every scanner has."""
    classes = sorted(set.intersection(*(set(frame["label"]) for frame in frames.values())))
    if len(classes) < 2:
        return None
    cells = [(frame, np.flatnonzero(frame["label"] == name)) for frame in frames.values() for name in classes]
    size = min(cap, *(len(rows) for _, rows in cells))
    return pd.concat([frame.iloc[subset(rows, size, seed)] for frame, rows in cells])


def robustness_index(
    patches: pd.DataFrame, k: int, rng: np.random.Generator, values: np.ndarray | None = None
) -> tuple[float, float, float]:
    """PathoROB's SO / (SO + OS): neighbours of the same class on another scanner, against another class on the same."""
    features = normalise(features_of(patches, values))
    label, scanner, unit = (pd.factorize(patches[column])[0] for column in ("label", "scanner", "unit"))
    counts = np.zeros((2, len(patches)))
    for start in range(0, len(patches), QUERIES_A_STEP):
        rows = slice(start, start + QUERIES_A_STEP)
        distance = np.where(unit[rows, None] == unit, np.inf, -features[rows] @ features.T)
        nearest = np.argpartition(distance, min(k, len(patches)) - 1, axis=1)[:, :k]
        valid = np.isfinite(np.take_along_axis(distance, nearest, axis=1))
        same_class, same_scanner = label[nearest] == label[rows, None], scanner[nearest] == scanner[rows, None]
        counts[:, rows] = (
            (valid & same_class & ~same_scanner).sum(axis=1),
            (valid & ~same_class & same_scanner).sum(axis=1),
        )
    blocks, weights = resample_units(unit, rng)
    by_biology, by_scanner = (weights @ np.bincount(blocks, count) for count in counts)
    with np.errstate(invalid="ignore"):
        return estimate(by_biology / (by_biology + by_scanner), weights.shape[1])


def worst_f1(
    frames: Mapping[str, pd.DataFrame], classes: list[str], rng: np.random.Generator, values: np.ndarray | None = None
) -> RankingRow:
    """Of a linear probe, so that every encoder is judged by the same classifier whether or not a model uses it."""
    cells: list[RankingRow] = []
    for source, frame in frames.items():
        train = frame.iloc[subset(np.flatnonzero(frame["split"] == "train"), MAX_PROBE_PATCHES)]
        if train["label"].nunique() < 2:
            continue
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=2000))
        probe.fit(features_of(train, values).astype(np.float64), class_codes(train["label"], classes))
        for target, other in frames.items():
            if target != source and len(test := select(other, split="test")):
                blocks, weights = resample_units(test["unit"].to_numpy(object), rng)
                parts = (
                    test.iloc[start : start + MAX_PROBE_PATCHES] for start in range(0, len(test), MAX_PROBE_PATCHES)
                )
                predicted = np.concatenate([probe.predict(features_of(part, values)) for part in parts])
                truth = class_codes(test["label"], classes)
                f1 = balanced_scores(confusions(truth, predicted, len(classes), blocks, weights))[1]
                cell: RankingRow = {"worst_source": source, "worst_target": target}
                cell["worst_f1"], cell["worst_f1_low"], cell["worst_f1_high"] = estimate(f1, weights.shape[1])
                cells.append(cell)
    if not cells:
        return {}
    return min(cells, key=lambda cell: cell["worst_f1"])


def rank_encoder(
    frames: Mapping[str, pd.DataFrame],
    classes: list[str],
    settings: Ranking,
    seed: int,
    values: np.ndarray | None = None,
) -> Findings:
    frames = {name: rows for name, frame in frames.items() if len(rows := labelled(frame))}
    row: RankingRow = {}
    if len(frames) >= 2:
        rng = np.random.default_rng(seed)
        row = worst_f1(frames, classes, rng, values)
        if (patches := balanced_cells(frames, settings.max_per_cell, seed)) is not None:
            index = robustness_index(patches, settings.neighbours, rng, values)
            row["robustness_index"], row["robustness_index_low"], row["robustness_index_high"] = index
    return {"ranking": [row]}
