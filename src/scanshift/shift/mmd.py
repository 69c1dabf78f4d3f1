"""MMD between two scanners' features, and what is left of it at equal colour or equal class mix."""

import numpy as np
import pandas as pd

from scanshift.base.columns import narrowed
from scanshift.base.rows import features
from scanshift.base.rows.appearance import CauseEvidence
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.storage import Findings, note
from scanshift.base.tables import matrix, select, with_matrix
from scanshift.shift.comparison import by_specimen, class_mix_distance, equal_mix, groups, labelled
from scanshift.stats import PermutationResult
from scanshift.stats.mmd import Kernel
from scanshift.study.config import Mmd

SHARE_RESAMPLES = 499  # enough for the mean of a null distribution


def _kernel(sides: list[pd.DataFrame], settings: Mmd, values: np.ndarray | None) -> Kernel:
    if values is not None:
        x, y = (side["position"].to_numpy() for side in sides)
        return Kernel.of_rows(values, x, y, n_components=settings.components, kernel_width=settings.kernel_width)
    x, y = (matrix(side, "feature") for side in sides)
    return Kernel(x, y, n_components=settings.components, kernel_width=settings.kernel_width)


def mmd_row(
    sides: list[pd.DataFrame],
    settings: Mmd,
    n_resamples: int,
    rng: np.random.Generator,
    values: np.ndarray | None = None,
) -> tuple[features.MmdRow, PermutationResult]:
    kernel = _kernel(sides, settings, values)
    result = kernel.test(**groups(*sides), n_resamples=n_resamples, rng=rng)
    low, high = kernel.interval(**groups(*sides))
    p_patch = kernel.test(n_resamples=settings.patch_resamples, rng=rng).pvalue
    return {**by_specimen(result, *sides), "p_patch": p_patch, "distance_low": low, "distance_high": high}, result


def _share_left(before: PermutationResult, after: PermutationResult) -> float:
    """Of the distance beyond what specimens alone produce."""
    was, left = (result.statistic - result.null_distribution.mean() for result in (before, after))
    return max(0.0, left / was) if was > 1e-9 else np.nan


def compare_features(
    source: pd.DataFrame,
    target: pd.DataFrame,
    recoloured: list[pd.DataFrame] | None = None,
    *,
    settings: Mmd,
    n_resamples: int,
    seed: int,
    values: np.ndarray | None = None,
) -> Findings:
    """`recoloured` holds, for each side, features of some of its rows after colour moments were matched.

    With `values`, the frames hold each row's `position` in it, and no features.
    """
    rng = np.random.default_rng(seed)

    def chosen(frame: pd.DataFrame) -> pd.DataFrame:
        frame = select(frame, split="test") if settings.specimens == "test" else frame
        return frame.iloc[cap_per_specimen(frame, settings.max_per_specimen)]

    def quick(pair: list[pd.DataFrame]) -> PermutationResult:
        return _kernel(pair, settings, values).test(**groups(*pair), n_resamples=SHARE_RESAMPLES, rng=rng)

    sides = [chosen(source), chosen(target)]
    if min(map(len, sides)) < 2:
        return note(
            f"MMD between {source['scanner'].iloc[0]} and {target['scanner'].iloc[0]} needs two patches of each."
        )
    row, whole = mmd_row(sides, settings, n_resamples, rng, values)
    cause: CauseEvidence = {"class_mix_distance": class_mix_distance(*sides)}
    findings: Findings = {"mmd": [row], "causes": [cause]}

    even = equal_mix(sides[0], sides[1], rng)
    if len(even[0]) >= 2:
        even_row, at_equal_mix = mmd_row(even, settings, n_resamples, rng, values)
        findings["mmd_equal_mix"] = [narrowed(features.FeatureTest, even_row)]
        all_labelled = all(side["label"].notna().all() for side in sides)
        cause["left_at_equal_mix"] = _share_left(
            whole if all_labelled else quick([*map(labelled, sides)]), at_equal_mix
        )
    if recoloured:
        before = [side.iloc[again["row"]] for side, again in zip((source, target), recoloured, strict=True)]
        after = [
            with_matrix(side[["unit"]], "feature", matrix(again, "feature"))
            for side, again in zip(before, recoloured, strict=True)
        ]
        cause["left_after_colour"] = _share_left(quick(before), quick(after))
    return findings
