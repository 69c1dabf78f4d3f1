"""Seeded subsets of patches."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed

SAMPLED_SPECIMENS = 32  # of a scanner, for what explains a shift and tests none: layers, recolouring, pictures


def cap_per_specimen(index: pd.DataFrame, cap: int | None) -> np.ndarray:
    """Positions of at most `cap` patches of each specimen. Identical scans give identical subsets."""
    chosen = [
        rows[np.random.default_rng(derive_seed("cap", specimen)).permutation(len(rows))[:cap]]
        for specimen, rows in index.groupby("specimen").indices.items()
    ]
    return np.sort(np.concatenate(chosen)) if chosen else np.zeros(0, dtype=int)


def sample_specimens(index: pd.DataFrame, count: int) -> np.ndarray:
    """Positions of all patches of at most `count` specimens. A new specimen seldom changes which."""
    chosen = sorted(index["specimen"].unique(), key=lambda specimen: derive_seed("sample", specimen))[:count]
    return np.flatnonzero(index["specimen"].isin(chosen))


def subset(rows: np.ndarray, cap: int, rng: np.random.Generator | int = 0) -> np.ndarray:
    """At most `cap` of `rows`, in their order."""
    return rows[np.sort(np.random.default_rng(rng).permutation(len(rows))[:cap])]


def with_splits(index: pd.DataFrame, splits: Mapping[str, str]) -> pd.DataFrame:
    """Move the units that `splits` names into other splits."""
    if not splits:
        return index
    return index.assign(split=index["unit"].map(splits).fillna(index["split"]))
