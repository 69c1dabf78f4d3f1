"""Comparing sets of patches by their colour, sharpness and other measurements."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from scanshift.base.digests import derive_seed
from scanshift.base.rows.appearance import Contrast, Moments, Value
from scanshift.base.rows.cohort import Quality
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings
from scanshift.base.tables import ALL
from scanshift.shift.comparison import groups
from scanshift.stats import rank_sum_test
from scanshift.stats.distances import circular_mean, circular_wasserstein, unwrap, wasserstein

Sets = Mapping[str, pd.DataFrame]  # each with `unit`, `label`, and a column for each metric

RGB = ["red", "green", "blue"]
VIOLIN_PATCHES = 300
BLURRED = 0.5  # a slide with less than this share of its scanner's median sharpness is flagged
PALE = 0.4  # and likewise of its distance from white


def _by_class(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {ALL: frame} | {str(name): rows for name, rows in frame.groupby("label")}


def moments(frame: pd.DataFrame, metrics: Sequence[str]) -> Iterator[Moments]:
    """Each metric's mean and sd, overall and by class."""
    for label, rows in _by_class(frame).items():
        for metric in metrics:
            values = rows[metric].to_numpy()
            mean = circular_mean(values) if metric == "hue" else values.mean()
            sd = (unwrap(values, mean) if metric == "hue" else values).std()
            yield {"class": label, "metric": metric, "mean": mean, "sd": sd}


def patch_values(frame: pd.DataFrame, metrics: Sequence[str]) -> Iterator[tuple[str | None, Value]]:
    """Each metric on a sample of patches, with the patch's class."""
    for row in frame.iloc[subset(np.arange(len(frame)), VIOLIN_PATCHES)].to_dict("records"):
        label = row["label"] if pd.notna(row["label"]) else None
        for metric in metrics:
            yield label, {"metric": metric, "value": row[metric]}


def _contrast(a: pd.DataFrame, b: pd.DataFrame, metric: str, n_resamples: int, seed: int) -> Contrast:
    x, y = a[metric].to_numpy(), b[metric].to_numpy()
    if metric == "hue":
        distance, centre = circular_wasserstein(x, y), circular_mean(np.concatenate([x, y]))
        x, y = unwrap(x, centre), unwrap(y, centre)
    else:
        distance = float(wasserstein(x, y))
    return {
        "metric": metric,
        "wasserstein": distance,
        "difference": y.mean() - x.mean(),
        "p_patch": stats.ranksums(x, y).pvalue,
        "p_specimen": rank_sum_test(x, y, **groups(a, b), n_resamples=n_resamples, rng=seed).pvalue,
    }


def contrasts(sets: Sets, metrics: Sequence[str], n_resamples: int, seed: int) -> Iterator[tuple[str, str, Contrast]]:
    """Wasserstein distances and rank-sum tests for each pair of sets, overall and by class."""
    classes = {name: _by_class(frame) for name, frame in sets.items()}
    for a, b in combinations(sets, 2):
        for label in [label for label in classes[a] if label in classes[b]]:
            for metric in metrics:
                row = _contrast(classes[a][label], classes[b][label], metric, n_resamples, derive_seed(seed, a, b))
                yield a, b, {"class": label, **row}


def compare_scanners(sets: Sets, metrics: Sequence[str], n_resamples: int, seed: int) -> Findings:
    return {"appearance_tests": list(compare_sets(sets, metrics, ("source", "target"), n_resamples, seed))}


def summarise(sets: Sets, metrics: Sequence[str], key: str) -> Iterator[Any]:
    """`moments` of several sets, each named in a column of the caller's choice."""
    for name, frame in sets.items():
        yield from ({key: name, **row} for row in moments(frame, metrics))


def sample_values(sets: Sets, metrics: Sequence[str], key: str) -> Iterator[Any]:
    """`patch_values` of several sets, likewise."""
    for name, frame in sets.items():
        yield from ({key: name, "class": label, **row} for label, row in patch_values(frame, metrics))


def compare_sets(
    sets: Sets, metrics: Sequence[str], keys: tuple[str, str], n_resamples: int, seed: int
) -> Iterator[Any]:
    """`contrasts`, likewise."""
    for a, b, row in contrasts(sets, metrics, n_resamples, seed):
        yield {keys[0]: a, keys[1]: b, **row}


def colour_distance(a: pd.DataFrame, b: pd.DataFrame) -> float:
    """The mean Wasserstein distance between patches' mean red, green and blue, on a scale of 0 to 1."""
    return float(wasserstein(*(frame[RGB].to_numpy() for frame in (a, b))).mean())


def colour_distances(tests: pd.DataFrame) -> pd.Series:
    """`colour_distance` by source and target, from the table of tests."""
    own = tests[(tests["class"] == ALL) & tests["metric"].isin(RGB)]
    return own.groupby(["source", "target"])["wasserstein"].mean()


def odd_slides(frame: pd.DataFrame) -> Iterator[Quality]:
    """Slides that are far blurrier or paler than their scanner's others."""
    slides = frame.assign(darkness=1 - frame["brightness"]).groupby("path")[["sharpness", "darkness"]].median()
    for flag, column, share in (("blurred", "sharpness", BLURRED), ("pale", "darkness", PALE)):
        odd = slides.index[slides[column] < share * slides[column].median()]
        for path in odd:
            yield {"path": path, "flag": flag}


def describe_scanner(values: pd.DataFrame, metrics: Sequence[str]) -> Findings:
    scanner = values["scanner"].iloc[0]
    return {
        "appearance": list(summarise({scanner: values}, metrics, "scanner")),
        "appearance_patches": list(sample_values({scanner: values}, metrics, "scanner")),
        "quality": [{"scanner": scanner, **row} for row in odd_slides(values)],
    }
