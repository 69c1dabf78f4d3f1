"""What every comparison of two scanners shares."""

from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.rows.common import ShiftTest
from scanshift.base.tables import matrix
from scanshift.stats import PermutationResult


def groups(source: pd.DataFrame, target: pd.DataFrame) -> dict[str, Any]:
    return {"groups_x": source["unit"].to_numpy(object), "groups_y": target["unit"].to_numpy(object)}


def by_specimen(result: PermutationResult, source: pd.DataFrame, target: pd.DataFrame) -> ShiftTest:
    """The columns of a test by specimen."""
    a, b = set(source["unit"]), set(target["unit"])
    return {
        "distance": result.statistic,
        "statistic": result.statistic,
        "p_specimen": result.pvalue,
        "p_floor": result.pvalue_floor,
        "null_q95": result.null_q95,
        "n_paired": len(a & b),
        "n_source_only": len(a - b),
        "n_target_only": len(b - a),
    }


def features_of(frame: pd.DataFrame, values: np.ndarray | None = None) -> np.ndarray:
    """From the frame, or from `values` at its rows' `position`, so that a large table need not be copied."""
    return matrix(frame, "feature") if values is None else values[frame["position"].to_numpy()]


def labelled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["label"].notna()]


def class_mix_distance(source: pd.DataFrame, target: pd.DataFrame) -> float:
    """The share of one scanner's labelled patches that would have to change class to match the other's mix."""
    a, b = (frame["label"].value_counts(normalize=True) for frame in (source, target))
    return float(a.sub(b, fill_value=0).abs().sum() / 2) if len(a) and len(b) else np.nan


def equal_mix(source: pd.DataFrame, target: pd.DataFrame, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Subsets with as many patches of each class on both sides.

    A unit that both scanners have is evened out on its own, so that its two scans stay exchangeable.
    """
    sides = [labelled(source), labelled(target)]
    paired = set(sides[0]["unit"]) & set(sides[1]["unit"])
    cells = [side.groupby([side["unit"].where(side["unit"].isin(paired), ""), "label"]).indices for side in sides]
    chosen: list[list[int]] = [[], []]
    for cell in sorted(cells[0].keys() & cells[1].keys()):
        fewest, seed = min(len(side[cell]) for side in cells), rng.integers(2**32)
        for rows, side in zip(chosen, cells, strict=True):
            rows += np.random.default_rng(seed).permutation(side[cell])[:fewest].tolist()
    return [side.iloc[sorted(rows)] for side, rows in zip(sides, chosen, strict=True)]
