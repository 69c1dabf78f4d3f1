"""Black-box shift detection: do a model's outputs differ between its source and a target?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from scanshift.base.columns import narrowed
from scanshift.base.digests import derive_seed
from scanshift.base.rows.outputs import BbsdClass, BbsdRow, OutputTest
from scanshift.base.storage import Findings, merge, tagged
from scanshift.base.tables import matrix, select
from scanshift.scores.calls import calls_in
from scanshift.shift.comparison import by_specimen, equal_mix, groups
from scanshift.shift.estimates import thresholded_confidence
from scanshift.shift.performance import performance
from scanshift.stats import chi2_test, ks_test
from scanshift.stats.classification import log_odds

QUANTILES = np.linspace(0, 1, 41)


def _ks_distance(a: np.ndarray, b: np.ndarray) -> int:
    """Of two samples of one size, in observations."""
    a, b, both = np.sort(a), np.sort(b), np.concatenate([a, b])
    return int(np.abs(np.searchsorted(a, both, side="right") - np.searchsorted(b, both, side="right")).max())


def _by_patch(x: np.ndarray, y: np.ndarray, draws: int, rng: np.random.Generator) -> tuple[float, float]:
    """As published: the median KS distance and p over draws of the larger sample down to the smaller.

    The p falls as the distance grows, so only the draws in the middle need one.
    """
    small, large = sorted((x, y), key=len)
    samples = [large] if len(x) == len(y) else [rng.choice(large, len(small), replace=False) for _ in range(draws)]
    samples.sort(key=lambda sample: _ks_distance(small, sample))
    middle = samples[(len(samples) - 1) // 2 : len(samples) // 2 + 1]
    results = [stats.ks_2samp(small, sample, axis=None) for sample in middle]
    return float(np.median([r.statistic for r in results])), float(np.median([r.pvalue for r in results]))


def soft(
    home: pd.DataFrame, away: pd.DataFrame, classes: list[str], draws: int, n_resamples: int, rng: np.random.Generator
) -> tuple[BbsdRow, list[BbsdClass]]:
    """The row of the test, and one for each class."""
    x, y = (log_odds(matrix(frame, "logit")) for frame in (home, away))
    seed = rng.integers(2**32)  # the same draws for every class
    each: list[BbsdClass] = []
    for k, name in enumerate(classes):
        distance, p = _by_patch(x[:, k], y[:, k], draws, np.random.default_rng(seed))
        each.append({"class": name, "distance": distance, "p_patch": min(1.0, p * len(classes))})
    result = ks_test(x, y, **groups(home, away), n_resamples=n_resamples, rng=rng)
    most_shifted = min(each, key=lambda row: (row["p_patch"], -row["distance"]))
    return {**by_specimen(result, home, away), **most_shifted}, each


def hard(
    home: pd.DataFrame, away: pd.DataFrame, n_resamples: int, rng: np.random.Generator, cutoff: float | None = None
) -> OutputTest:
    x, y = (calls_in(frame, cutoff) for frame in (home, away))
    result = chi2_test(x, y, **groups(home, away), n_resamples=n_resamples, rng=rng)
    freedom = len(np.union1d(x, y)) - 1
    p_patch = stats.chi2.sf(result.statistic, freedom) if freedom else 1.0
    return {**by_specimen(result, home, away), "p_patch": p_patch}


def compare_outputs(
    home: pd.DataFrame,
    away: pd.DataFrame,
    classes: list[str],
    *,
    draws: int,
    n_resamples: int,
    seed: int,
    cutoff: float | None = None,
) -> Findings:
    """Everything that one model's logits on its source (`home`) and on a target (`away`) tell.

    With two classes, calls are made at `cutoff`. Without one, the likeliest class is called.
    """
    validation, home, away = select(home, split="val"), select(home, split="test"), select(away, split="test")
    rng = np.random.default_rng(seed)
    row, each = soft(home, away, classes, draws, n_resamples, rng)
    findings: Findings = {
        "bbsd": [row],
        "bbsd_classes": each,
        "bbsd_hard": [hard(home, away, n_resamples, rng, cutoff)],
    }
    scores = np.quantile(softmax(matrix(away, "logit").astype(float), axis=1)[:, -1], QUANTILES)
    findings["score_quantiles"] = [
        {"class": classes[-1], "quantile": q, "score": s} for q, s in zip(QUANTILES, scores, strict=True)
    ]
    even = equal_mix(home, away, rng)
    if len(even[0]):
        at_equal_mix, _ = soft(even[0], even[1], classes, draws, n_resamples, rng)
        findings["bbsd_equal_mix"] = [narrowed(OutputTest, at_equal_mix)]
    return merge(
        [
            findings,
            performance(home, away, classes, rng, cutoff),
            thresholded_confidence(validation, home, away, classes, cutoff),
        ]
    )


def compare_models(
    home: pd.DataFrame,
    away: pd.DataFrame,
    classes: dict[str, list[str]],
    *,
    draws: int,
    n_resamples: int,
    seed: int,
    cutoffs: Mapping[str, float | None] | None = None,
) -> Findings:
    """`classes` gives those of each model. Frames hold all models' logits, padded to the widest."""
    parts = []
    for model, names in classes.items():
        unused = [f"logit_{k}" for k in range(len(names), max(map(len, classes.values())))]
        x, y = (select(frame, model=model).drop(columns=unused) for frame in (home, away))
        own_seed, cutoff = derive_seed(seed, model), cutoffs[model] if cutoffs else None
        findings = compare_outputs(x, y, names, draws=draws, n_resamples=n_resamples, seed=own_seed, cutoff=cutoff)
        parts.append(tagged(findings, model=model))
    return merge(parts)
